// Loads unsigned 8-bit or 16-bit pixels into a vector of Real.
#pragma once

#include "core/cpu/vector.h"

#if defined(__AVX2__) && !defined(REAL_IS_DOUBLE)
#include <immintrin.h>
#endif

// Uses intrinsics, because the compiler would widen the pixels in several steps.
INLINE Vector vector_load_pixels(const void *pixels, int pixel_bytes) {
#if defined(__AVX512F__) && !defined(REAL_IS_DOUBLE)
    return _mm512_cvtepi32_ps(pixel_bytes == 1 ? _mm512_cvtepu8_epi32(_mm_loadu_si128(pixels))
                                               : _mm512_cvtepu16_epi32(_mm256_loadu_si256(pixels)));
#elif defined(__AVX2__) && !defined(REAL_IS_DOUBLE)
    return _mm256_cvtepi32_ps(pixel_bytes == 1 ? _mm256_cvtepu8_epi32(_mm_loadl_epi64(pixels))
                                               : _mm256_cvtepu16_epi32(_mm_loadu_si128(pixels)));
#else
    Vector vector = {};
    for (int lane = 0; lane < LANES; lane++)
        vector[lane] =
            pixel_bytes == 1 ? ((const uint8_t *)pixels)[lane] : ((const uint16_t *)pixels)[lane];
    return vector;
#endif
}
