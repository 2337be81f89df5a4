/* More that Cython cannot say about the vectors of vector.h. */
#pragma once
#include <math.h>
#include "vector.h"

#ifdef X86
#define vsqrt(v) X86(sqrt)(v)
#else
static inline vec vsqrt(vec v) { EACH_LANE(k) v[k] = sqrt(v[k]); return v; }
#endif
#define vabs(v) from_bits(bits_of(v) & ~bits_of(-(vec){0}))

#if defined(__AVX512F__)
#define any_positive(v) (MASK_OF(v, (vec){0}, _CMP_GT_OQ) != 0)
#if FASTSVM_BITS == 32
#define MASK_OF _mm512_cmp_ps_mask
#else
#define MASK_OF _mm512_cmp_pd_mask
#endif
#else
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
