/* A vector of the widest kind that this build may use, in precision FASTSVM_BITS.
 * The baseline build needs no intrinsics, so it also serves processors other than x86. */
#pragma once
#include <stdint.h>
#ifdef __AVX2__
#include <immintrin.h>
#elif defined(__aarch64__)
#include <arm_neon.h>
#endif

/* The loops rely on constant arguments being folded into their inline helpers. */
#undef CYTHON_INLINE
#define CYTHON_INLINE inline __attribute__((always_inline))

#if FASTSVM_BITS == 32
typedef float real;
typedef int32_t ireal;
#define MANTISSA_BITS 23
#define TYPED(name) name##_ps
#else
typedef double real;
typedef int64_t ireal;
#define MANTISSA_BITS 52
#define TYPED(name) name##_pd
#endif

#if defined(__AVX512F__)
#define VECTOR_BYTES 64
#define X86(name) TYPED(_mm512_##name)
#elif defined(__AVX2__)
#define VECTOR_BYTES 32
#define X86(name) TYPED(_mm256_##name)
#else
#define VECTOR_BYTES 16
#endif
#define LANES (VECTOR_BYTES * 8 / FASTSVM_BITS)
#define LANE_BITS __builtin_ctz(LANES)
#if defined(__AVX512F__) || defined(__aarch64__)
#define REGISTERS 32
#else
#define REGISTERS 16
#endif

typedef real vec __attribute__((vector_size(VECTOR_BYTES)));
typedef ireal ivec __attribute__((vector_size(VECTOR_BYTES)));
typedef real loose_vec __attribute__((vector_size(VECTOR_BYTES), aligned(4), may_alias));
typedef double wide_vec __attribute__((vector_size(LANES * 8), aligned(8), may_alias));

#define load(p) ((vec)*(const loose_vec *)(p))
#define store(p, v) (*(loose_vec *)(p) = (v))
#define add_widened(p, v) (*(wide_vec *)(p) += __builtin_convertvector(v, wide_vec))
#define splat(x) ((real)(x) - (vec){0})
#define lane(v, k) ((v)[k])
#define bits_of(v) ((ivec)(v))
#define from_bits(v) ((vec)(v))
#define EACH_LANE(k) _Pragma("GCC unroll 16") for (int k = 0; k < LANES; k++)

static inline vec lane_numbers(void) { vec r = {0}; EACH_LANE(k) r[k] = k; return r; }

/* a > b ? yes : no */
static inline vec if_greater(vec a, vec b, vec yes, vec no) {
#if defined(__AVX512F__) && FASTSVM_BITS == 32
    return X86(mask_blend)(_mm512_cmp_ps_mask(a, b, _CMP_GT_OQ), no, yes);
#else
    ivec mask = (ivec)(a > b);
    return (vec)((mask & (ivec)yes) | (~mask & (ivec)no));
#endif
}

#ifdef X86
#define madd(a, b, c) X86(fmadd)(a, b, c)
#define vmax(a, b) X86(max)(a, b)
#define vmin(a, b) X86(min)(a, b)
#else
#if defined(__aarch64__) && FASTSVM_BITS == 32
#define madd(a, b, c) ((vec)vfmaq_f32(c, a, b))
#elif defined(__aarch64__)
#define madd(a, b, c) ((vec)vfmaq_f64(c, a, b))
#else
#define madd(a, b, c) ((a) * (b) + (c))
#endif
static inline vec vmax(vec a, vec b) { return if_greater(a, b, a, b); }
static inline vec vmin(vec a, vec b) { return if_greater(b, a, a, b); }
#endif

/* The first n lanes only, where n may exceed LANES. A load gives zeros in the others. */
#ifdef __AVX512F__
#define PART_MASK(n) ((1u << ((n) < LANES ? (n) : LANES)) - 1)
#define load_part(p, n) X86(maskz_loadu)(PART_MASK(n), p)
#define store_part(p, v, n) X86(mask_storeu)(p, PART_MASK(n), v)
#else
static inline vec load_part(const real *p, int64_t n) {
#ifdef X86
    return X86(maskload)(p, (__m256i)(lane_numbers() < splat(n)));
#else
    vec r = {0};
    if (n >= LANES) return load(p);
    EACH_LANE(k) if (k < n) r[k] = p[k];
    return r;
#endif
}
static inline void store_part(real *p, vec v, int64_t n) {
    if (n >= LANES) store(p, v);
    else EACH_LANE(k) if (k < n) p[k] = v[k];
}
#endif

/* Alternate lanes of a and b, from their lower (half = 0) or upper (half = 1) halves. */
#define ZIP_2(k) (k), (k) + LANES
#define ZIP_4(k) ZIP_2(k), ZIP_2((k) + 1)
#define ZIP_8(k) ZIP_4(k), ZIP_4((k) + 2)
#define ZIP_16(k) ZIP_8(k), ZIP_8((k) + 4)
#if LANES == 2
#define ZIP ZIP_2
#elif LANES == 4
#define ZIP ZIP_4
#elif LANES == 8
#define ZIP ZIP_8
#else
#define ZIP ZIP_16
#endif
#ifdef __clang__
#define zip_half(a, b, half) __builtin_shufflevector(a, b, ZIP((half) * LANES / 2))
#else
#define zip_half(a, b, half) __builtin_shuffle(a, b, (ivec){ZIP((half) * LANES / 2)})
#endif
