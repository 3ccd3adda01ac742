// Elementary functions of Real, for *.simd.c files. Loops over these single-precision versions
// vectorise, unlike calls to the C library.
#pragma once

#include <float.h>
#include <tgmath.h>

#include "core/cpu/vector.h"

#define real_pow pow
#define real_atan2 atan2
#define real_sin sin
#define real_cos cos

#ifdef REAL_IS_DOUBLE
#define real_hypot hypot
#define real_exp exp
#define real_log log
#define real_log_of_normal log
#define real_log10 log10
#else

INLINE float real_hypot(float x, float y) {
    return (float)sqrt((double)x * x + (double)y * y);
}

INLINE float float_from_bits(int32_t bits) {
    float value = 0;
    memcpy(&value, &bits, sizeof value);
    return value;
}

// Splits x into 2^exponent * m with m near 1, and uses log m = 2 atanh((m - 1) / (m + 1)).
INLINE float compute_normal_log(float x, float exponent_bias, float log_of_2, float log_of_e) {
    enum { SQRT_HALF_BITS = 0x3f3504f3, FRACTION_BITS = 23 };
    int32_t bits = 0;
    memcpy(&bits, &x, sizeof bits);
    const int32_t exponent = (bits - SQRT_HALF_BITS) >> FRACTION_BITS;
    const float m = float_from_bits(bits - exponent * (1 << FRACTION_BITS));
    const float s = (m - 1) / (m + 1), q = s * s;
    const float polynomial =
        s * (2 + q * (2.F / 3 + q * (2.F / 5 + q * (2.F / 7 + q * (2.F / 9)))));
    return ((float)exponent - exponent_bias) * log_of_2 + polynomial * log_of_e;
}

INLINE float compute_scaled_log(float x, float log_of_2, float log_of_e) {
    const bool is_denormal = x < FLT_MIN;
    const float value = compute_normal_log(fabs(is_denormal ? x * 0x1p24F : x),
                                           is_denormal ? 24 : 0, log_of_2, log_of_e);
    return x > 0 ? (x <= FLT_MAX ? value : x) : x == 0 ? -INFINITY : NAN;
}

// Requires a positive, normal `x`.
INLINE float real_log_of_normal(float x) {
    return compute_normal_log(x, 0, (float)M_LN2, 1);
}

INLINE float real_log(float x) {
    return compute_scaled_log(x, (float)M_LN2, 1);
}

INLINE float real_log10(float x) {
    return compute_scaled_log(x, (float)(M_LN2 * M_LOG10E), (float)M_LOG10E);
}

// Applies 2^exponent as two factors, so that each is representable as a float.
INLINE float real_exp(float x) {
    const float low = x > -105 ? x : -105, clamped = low < 89 ? low : 89;
    const int32_t exponent = (int32_t)(clamped * (float)M_LOG2E + 256.5F) - 256;
    const float ln2_high = 0x1.62ep-1F, ln2_low = (float)(M_LN2 - 0x1.62ep-1);
    const float r = clamped - (float)exponent * ln2_high - (float)exponent * ln2_low;
    const float tail = 1.F / 24 + r * (1.F / 120 + r * (1.F / 720 + r * (1.F / 5040)));
    const float polynomial = 1 + r * (1 + r * (0.5F + r * (1.F / 6 + r * tail)));
    const int32_t half_exponent = exponent >> 1;
    const float value = polynomial * float_from_bits((half_exponent + 127) << 23) *
                        float_from_bits((exponent - half_exponent + 127) << 23);
    return isnan(x) ? x : value;
}

#endif
