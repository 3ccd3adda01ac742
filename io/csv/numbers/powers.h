// Products with powers of ten in 128 bits, for converting between decimal and binary.
#pragma once

#include <stdint.h>

typedef unsigned __int128 Uint128;

// bits * 2^exponent, with the top bit set.
typedef struct {
    Uint128 bits;
    int exponent;
} ExtendedFloat;

enum { MAX_POWER = 345 };

// Returns significand * 10^power, for significand > 0 and |power| <= MAX_POWER. The lowest 20 bits
// may be inexact.
ExtendedFloat multiply_by_power_of_ten(uint64_t significand, int power);

// Sets `*rounded` to the integer nearest to bits / 2^shift, for `shift` from 64 to 127. Returns
// false if it is so near a tie that the inexact bits could change it.
static inline bool round_shifted(Uint128 bits, int shift, uint64_t *rounded) {
    const uint64_t fraction = (uint64_t)(bits >> (shift - 64)), half = UINT64_C(1) << 63;
    const uint64_t tolerance = 1 << 20;
    *rounded = (uint64_t)(bits >> shift) + (fraction >> 63);
    return fraction - (half - tolerance) > 2 * tolerance;
}
