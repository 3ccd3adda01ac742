// Converts a comparison mask to bits, so that a *.simd.c file can visit only the matching lanes.
#pragma once

#ifdef __x86_64__
#include <immintrin.h>
#endif

#include "core/cpu/vector.h"

// Bit i of the result is set if lane i of `mask` is true.
INLINE uint64_t get_lane_mask_bits(Mask mask) {
    const bool is_double = sizeof(Real) == sizeof(double);
#if defined(__AVX512F__)
    return is_double ? _mm512_movepi64_mask((__m512i)mask) : _mm512_movepi32_mask((__m512i)mask);
#elif defined(__AVX2__)
    return is_double ? _mm256_movemask_pd((__m256d)mask) : _mm256_movemask_ps((__m256)mask);
#elif defined(__x86_64__)
    return is_double ? _mm_movemask_pd((__m128d)mask) : _mm_movemask_ps((__m128)mask);
#else
    (void)is_double;
    uint64_t bits = 0;
    for (int lane = 0; lane < LANES; lane++)
        bits |= (uint64_t)(mask[lane] & 1) << lane;
    return bits;
#endif
}
