/* More that Cython cannot say about the vectors of vector.h: parts of them, and sums across. */
#pragma once
#include <math.h>
#include "vector.h"

/* The first n lanes, for 0 <= n <= LANES. Memory past them is not touched, and loads as zero. */
#if defined(__AVX512F__)
#define load_first(p, n) X86(maskz_loadu)((1u << (n)) - 1, p)
#define store_first(p, n, v) X86(mask_storeu)(p, (1u << (n)) - 1, v)
#elif defined(__AVX2__)
#define load_first(p, n) X86(maskload)(p, (__m256i)(splat(n) > lane_numbers()))
#define store_first(p, n, v) X86(maskstore)(p, (__m256i)(splat(n) > lane_numbers()), v)
#else
static inline vec load_first(const real *p, int n) {
    vec r = {0};
    EACH_LANE(k) if (k < n) r[k] = p[k];
    return r;
}
static inline void store_first(real *p, int n, vec v) { EACH_LANE(k) if (k < n) p[k] = v[k]; }
#endif

#ifdef X86
#define vsqrt(v) X86(sqrt)(v)
#else
static inline vec vsqrt(vec v) { EACH_LANE(k) v[k] = sqrt(v[k]); return v; }
#endif
#define vabs(v) from_bits(bits_of(v) & ~bits_of(-(vec){0}))

#if defined(__AVX512F__)
#define sum_lanes(v) X86(reduce_add)(v)
#define any_positive(v) (MASK_OF(v, (vec){0}, _CMP_GT_OQ) != 0)
#if FASTSVM_BITS == 32
#define MASK_OF _mm512_cmp_ps_mask
#else
#define MASK_OF _mm512_cmp_pd_mask
#endif
#else
static inline real sum_lanes(vec v) { real r = 0; EACH_LANE(k) r += v[k]; return r; }
static inline int any_positive(vec v) { int r = 0; EACH_LANE(k) r |= v[k] > 0; return r; }
#endif

/* Count subnormal numbers as zero on this thread, where they are slow; returns the old mode. */
#if defined(__x86_64__)
#define restore_subnormals(mode) __builtin_ia32_ldmxcsr(mode)
static inline unsigned flush_subnormals(void) {
    unsigned mode = __builtin_ia32_stmxcsr();
    restore_subnormals(mode | 0x8040);
    return mode;
}
#else
#define restore_subnormals(mode) ((void)(mode))
#define flush_subnormals() 0u
#endif
