// atan2 without branches or calls, so that a loop of it vectorises.
#pragma once

#include <tgmath.h>

#include "core/cpu/vector.h"

// (atan(t) / t - 1) / t^2 in powers of t^2, interpolated at Chebyshev nodes up to t = tan(pi / 8).
// The relative error of atan is 2e-9, or 5e-18 in double.
static const Real arctangent_coefficients[] = {
#ifdef REAL_IS_DOUBLE
    -0.3333333333333333,  0.1999999999999552,  -0.14285714284666542, 0.11111111015256361,
    -0.09090904578123903, 0.07692183190826087, -0.06664511447381948, 0.0585814891280221,
    -0.0508544973794026,  0.03923165829558718, -0.01917688711906225,
#else
    -0.333333318f, 0.199995405f, -0.142639556f, 0.107437315f, -0.0645192821f,
#endif
};

// Requires that |re| + |im| does not overflow. Signed zeros are handled as in atan2.
INLINE Real compute_phase(Real re, Real im) {
    const Real x = fabs(re), y = fabs(im), smaller = y > x ? x : y, larger = y > x ? y : x;
    // Beyond pi / 8, the angle is measured from the diagonal.
    const bool is_near_diagonal = smaller > larger * (Real)(M_SQRT2 - 1);
    const Real numerator = is_near_diagonal ? smaller - larger : smaller,
               denominator = is_near_diagonal ? smaller + larger : larger;
    const Real t = x + y == 0 ? 0 : numerator / denominator, square = t * t;
    Real sum = 0;
#pragma GCC unroll 16
    for (int p = COUNT_OF(arctangent_coefficients) - 1; p >= 0; p--)
        sum = sum * square + arctangent_coefficients[p];
    Real angle = t + t * square * sum + (is_near_diagonal ? (Real)M_PI_4 : 0);
    angle = y > x ? (Real)M_PI_2 - angle : angle;
    angle = copysign((Real)1, re) < 0 ? (Real)M_PI - angle : angle;
    return copysign(angle, im);
}
