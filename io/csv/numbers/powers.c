#include "io/csv/numbers/powers.h"

#include <pthread.h>
#include <stdatomic.h>

static ExtendedFloat powers[2 * MAX_POWER + 1];
static atomic_bool is_initialized;

static ExtendedFloat normalize(Uint128 bits, int exponent) {
    const int shift = __builtin_clzll((uint64_t)(bits >> 64));
    return (ExtendedFloat){bits << shift, exponent - shift};
}

// Each step has a relative error below 2^-123, so every entry's is below 2^-114.
static void initialize_powers(void) {
    ExtendedFloat *one = powers + MAX_POWER;
    *one = (ExtendedFloat){(Uint128)1 << 127, -127};
    for (int i = 1; i <= MAX_POWER; i++) {
        one[i] = normalize(one[i - 1].bits / 16 * 10, one[i - 1].exponent + 4);
        one[-i] = normalize(one[1 - i].bits / 10, one[1 - i].exponent);
    }
    is_initialized = true;
}

ExtendedFloat multiply_by_power_of_ten(uint64_t significand, int power) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    if (!is_initialized)
        pthread_once(&once, initialize_powers);
    const ExtendedFloat factor = powers[MAX_POWER + power];
    const int shift = __builtin_clzll(significand);
    const Uint128 normalized_significand = significand << shift;
    return normalize(normalized_significand * (uint64_t)(factor.bits >> 64) +
                         (normalized_significand * (uint64_t)factor.bits >> 64),
                     factor.exponent + 64 - shift);
}
