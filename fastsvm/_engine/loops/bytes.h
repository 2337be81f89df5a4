/* Products of bytes, four to each 32 bits of a vector. Include this after vector.h.
 *
 * The instruction is AVX-512 VNNI's. It is spelt out so that the AVX-512 build needs no flag that
 * would shut out older processors; `simd.BYTE_PRODUCTS` says whether it may run. */
#pragma once

#ifdef __AVX512F__
#define BYTES_BUILT 1
/* `sums` and `with_sign` hold integers, but a cast would make GCC copy them at each step. */
static inline vec add_byte_products(vec sums, ivec plain, vec with_sign) {
    __asm__("vpdpbusd %2, %1, %0" : "+v"(sums) : "v"(plain), "v"(with_sign));
    return sums;
}
#else
#define BYTES_BUILT 0
#define add_byte_products(sums, plain, with_sign) ((void)(plain), sums)
#endif

typedef ireal word __attribute__((may_alias));
#define splat_word(x) ((ireal)(x) - (ivec){0})
#define to_reals(v) __builtin_convertvector(v, vec)
#define TOP_BITS splat_word(0x8080808080808080)
/* The total of the 32-bit sums in each lane. */
#if FASTSVM_BITS == 32
#define lane_totals(v) (v)
#else
#define lane_totals(v) (((v) << 32 >> 32) + ((v) >> 32))
#endif
