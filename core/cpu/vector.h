// The real and vector types of a *.simd.c file, for the level and precision being compiled.
#pragma once

#include <stdint.h>
#include <string.h>

#include "core/base/numbers.h"

#define SIMD_JOIN(name, suffix) name##_##suffix
#define SIMD_EXPAND(name, suffix) SIMD_JOIN(name, suffix)
#define SIMD_VARIANT(name) SIMD_EXPAND(name, SIMD_SUFFIX)

#if defined(__AVX512F__)
#define VECTOR_BYTES 64
#elif defined(__AVX2__)
#define VECTOR_BYTES 32
#else
#define VECTOR_BYTES 16
#endif

#ifdef REAL_IS_DOUBLE
typedef double Real;
typedef int64_t RealBits;
#define REAL_PRECISION PRECISION_DOUBLE
#else
typedef float Real;
typedef int32_t RealBits;
#define REAL_PRECISION PRECISION_SINGLE
#endif

typedef struct {
    Real re, im;
} Complex;

enum { LANES = VECTOR_BYTES / sizeof(Real) };

typedef Real Vector __attribute__((vector_size(VECTOR_BYTES)));
typedef RealBits Mask __attribute__((vector_size(VECTOR_BYTES)));

// Forces inlining, so that constant arguments specialise the loops of a helper.
#define INLINE static inline __attribute__((always_inline))

// Keeps the compiler from loading a vector again for each of its uses.
#ifdef __x86_64__
#define KEEP_IN_REGISTER(vector) __asm__("" : "+v"(vector))
#else
#define KEEP_IN_REGISTER(vector) (void)(vector)
#endif

// Precedes a loop whose iterations access different elements. Unlike `omp simd`, it allows structs.
#ifdef __clang__
#define INDEPENDENT_ITERATIONS // clang's pragma warns if vectorisation fails
#else
#define INDEPENDENT_ITERATIONS _Pragma("GCC ivdep")
#endif

INLINE Complex times(Complex a, Complex b) {
    return (Complex){a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re};
}

INLINE Vector vector_load(const Real *source) {
    Vector vector;
    memcpy(&vector, source, sizeof vector);
    return vector;
}

INLINE void vector_store(Real *destination, Vector vector) {
    memcpy(destination, &vector, sizeof vector);
}

// Zeroes the lanes of `vector` where `mask` is false.
INLINE Vector vector_apply_mask(Mask mask, Vector vector) {
    return (Vector)(mask & (Mask)vector);
}

// The indices that interleave two vectors, from lane `first` of each.
#define ZIP_1(first) (first), LANES + (first)
#define ZIP_2(first) ZIP_1(first), ZIP_1((first) + 1)
#define ZIP_4(first) ZIP_2(first), ZIP_2((first) + 2)
#define ZIP_8(first) ZIP_4(first), ZIP_4((first) + 4)
#ifdef REAL_IS_DOUBLE
#define LANE_COUNT (VECTOR_BYTES / 8)
#else
#define LANE_COUNT (VECTOR_BYTES / 4)
#endif
#if LANE_COUNT == 2
#define ZIP ZIP_1
#elif LANE_COUNT == 4
#define ZIP ZIP_2
#elif LANE_COUNT == 8
#define ZIP ZIP_4
#else
#define ZIP ZIP_8
#endif

#ifdef __clang__
#define VECTOR_SHUFFLE(a, b, ...) __builtin_shufflevector(a, b, __VA_ARGS__)
#else
#define VECTOR_SHUFFLE(a, b, ...) __builtin_shuffle(a, b, (Mask){__VA_ARGS__})
#endif

// Stores a[0], b[0], a[1], b[1] and so on: 2 * LANES values.
INLINE void vector_store_interleaved(Real *destination, Vector a, Vector b) {
    vector_store(destination, VECTOR_SHUFFLE(a, b, ZIP(0)));
    vector_store(destination + LANES, VECTOR_SHUFFLE(a, b, ZIP(LANES / 2)));
}
