#include "core/ops/cwt/spline.h"

#include <string.h>

Spline spline_make(int tap_count) {
    // De Boor's recurrence on polynomials in u = t - 1/2. Index 0 of each axis is a zero border.
    double weights[SPLINE_MAX_TAPS + 1][SPLINE_MAX_TAPS + 1] = {[1][1] = 1};
    for (int order = 2; order <= tap_count; order++)
        for (int j = order; j >= 1; j--)
            for (int p = order; p >= 1; p--)
                weights[j][p] = ((order - j + 0.5) * weights[j - 1][p] + weights[j - 1][p - 1] +
                                 (j - 0.5) * weights[j][p] - weights[j][p - 1]) /
                                (order - 1);
    Spline spline = {.tap_count = tap_count, .halving = {ldexp(1, -tap_count)}};
    for (int j = 0; j < tap_count / 2; j++)
        memcpy(spline.powers[j], &weights[j + 1][1], sizeof spline.powers[j]);
    for (int k = 1; k <= tap_count; k++)
        spline.halving[k] = spline.halving[k - 1] * (tap_count + 1 - k) / k;
    return spline;
}

Track track_make(double numerator, double denominator, double offset, int64_t count) {
    enum { COARSE_BITS = 18 }; // leaves 35 for the index
    int exponent = 0;
    const double mantissa = frexp(numerator / denominator, &exponent);
    const double coarse = ldexp(round(ldexp(mantissa, COARSE_BITS)), exponent - COARSE_BITS);
    return (Track){.coarse = coarse,
                   .fine = (numerator - coarse * denominator) / denominator,
                   .offset = offset,
                   .count = count};
}
