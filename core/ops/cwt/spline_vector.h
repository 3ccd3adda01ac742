// B-spline weights for a SIMD vector of points.
#pragma once

#include "core/cpu/vector.h"
#include "core/ops/cwt/spline.h"

enum { TAP_COUNT = sizeof(Real) == sizeof(double) ? SPLINE_TAPS_DOUBLE : SPLINE_TAPS_SINGLE };

typedef struct {
    Real coefficients[TAP_COUNT / 2][TAP_COUNT];
} SplinePowers;

INLINE SplinePowers spline_convert_powers(const Spline *spline) {
    SplinePowers powers;
    for (int j = 0; j < TAP_COUNT / 2; j++)
        for (int p = 0; p < TAP_COUNT; p++)
            powers.coefficients[j][p] = (Real)spline->powers[j][p];
    return powers;
}

INLINE void spline_compute_weights(const SplinePowers *powers, Vector t,
                                   Vector weights[TAP_COUNT]) {
    const Vector u = t - (Real)0.5, square = u * u;
#pragma GCC unroll 8
    for (int j = 0; j < TAP_COUNT / 2; j++) {
        const Real *coefficients = powers->coefficients[j];
        Vector even = square * coefficients[TAP_COUNT - 2] + coefficients[TAP_COUNT - 4];
        Vector odd = square * coefficients[TAP_COUNT - 1] + coefficients[TAP_COUNT - 3];
        for (int p = TAP_COUNT - 6; p >= 0; p -= 2) {
            even = even * square + coefficients[p];
            odd = odd * square + coefficients[p + 1];
        }
        weights[j] = even + u * odd;
        weights[TAP_COUNT - 1 - j] = even - u * odd;
    }
}
