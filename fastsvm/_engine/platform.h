/* What Cython cannot say about the machine: atomics, hints and processor features. */
#pragma once
#include <stddef.h>
#include <sys/mman.h>

#define atomic_get(p) __atomic_load_n(p, __ATOMIC_SEQ_CST)
#define atomic_set(p, v) __atomic_store_n(p, v, __ATOMIC_SEQ_CST)
#define atomic_add(p, v) __atomic_fetch_add(p, v, __ATOMIC_SEQ_CST)
#define atomic_swap(p, v) __atomic_exchange_n(p, v, __ATOMIC_SEQ_CST)
#define prefetch(p) __builtin_prefetch(p)

#if defined(__x86_64__)
#define spin_pause() __builtin_ia32_pause()
#elif defined(__aarch64__)
#define spin_pause() __asm__ volatile("isb") /* "yield" does nothing on most cores */
#else
#define spin_pause() ((void)0)
#endif

#if defined(__x86_64__)
#define cpu_has(feature) (__builtin_cpu_supports(feature) != 0)
#else
#define cpu_has(feature) 0
#endif
#define cpu_has_avx2() (cpu_has("avx2") && cpu_has("fma"))
#define cpu_has_avx512() \
    (cpu_has("avx512f") && cpu_has("avx512dq") && cpu_has("avx512bw") && cpu_has("avx512vl"))

#if defined(MADV_HUGEPAGE)
#define prefer_huge_pages(p, size) ((void)madvise(p, size, MADV_HUGEPAGE))
#else
#define prefer_huge_pages(p, size) ((void)0)
#endif
