// Interpolates a frame between its pixels.
#pragma once

#include <math.h>

#include "core/base/real_generic.h"
#include "core/ops/xcorr/backend.h"

// Particles are two or three pixels wide, so cubic interpolation would bias them towards integer
// positions.
enum { KNOT_COUNT = 6, KNOTS_BEFORE = KNOT_COUNT / 2 - 1 };

// Writes the Lagrange weights for the point at `offset` after knot KNOTS_BEFORE.
REAL_GENERIC void compute_knot_weights(Real offset, Real *weights) {
    const Real d0 = offset + 2, d1 = offset + 1, d2 = offset, d3 = offset - 1, d4 = offset - 2,
               d5 = offset - 3;
    const Real left = d0 * d1, middle = d2 * d3, right = d4 * d5;
    weights[0] = d1 * middle * right * (Real)(-1.0 / 120);
    weights[1] = d0 * middle * right * (Real)(1.0 / 24);
    weights[2] = left * d3 * right * (Real)(-1.0 / 12);
    weights[3] = left * d2 * right * (Real)(1.0 / 12);
    weights[4] = left * middle * d5 * (Real)(-1.0 / 24);
    weights[5] = left * middle * d4 * (Real)(1.0 / 120);
}

// Edge pixels are replicated outside the frame. Interpolating differences keeps a constant region
// exactly constant.
REAL_GENERIC Real interpolate_frame(const FlowGrid *grid, const Real *frame, double y, double x) {
    const double floor_y = floor(y), floor_x = floor(x);
    Real y_weights[KNOT_COUNT], x_weights[KNOT_COUNT];
    compute_knot_weights((Real)(y - floor_y), y_weights);
    compute_knot_weights((Real)(x - floor_x), x_weights);
    int64_t rows[KNOT_COUNT], columns[KNOT_COUNT];
    for (int k = 0; k < KNOT_COUNT; k++) {
        rows[k] = min64(max64(0, (int64_t)floor_y - KNOTS_BEFORE + k), grid->height - 1);
        columns[k] = min64(max64(0, (int64_t)floor_x - KNOTS_BEFORE + k), grid->width - 1);
    }
    const Real center_value = frame[rows[KNOTS_BEFORE] * grid->width + columns[KNOTS_BEFORE]];
    Real sum = 0;
    for (int j = 0; j < KNOT_COUNT; j++) {
        const Real *line = frame + rows[j] * grid->width;
        Real row_sum = 0;
        for (int k = 0; k < KNOT_COUNT; k++)
            row_sum += x_weights[k] * (line[columns[k]] - center_value);
        sum += y_weights[j] * row_sum;
    }
    return center_value + sum;
}
