// Window extraction and frame deformation on the CPU.
#pragma once

#include "core/cpu/vector.h"
#include "core/ops/xcorr/deformation.h"
#include "core/ops/xcorr/resample.h"

static bool extract_windows(const FlowGrid *grid, const WindowBatch *window_batch,
                            const void *frame, void *out, Error *err) {
    (void)err;
#pragma omp parallel for
    for (int64_t square = 0; square < window_batch->count; square++) {
        const Real *src = (const Real *)frame + get_window_row_start(grid, window_batch, square, 0);
        for (int64_t row = 0; row < window_batch->side; row++)
            memcpy((Real *)out + (square * window_batch->side + row) * window_batch->side,
                   src + row * grid->width, window_batch->side * sizeof *src);
    }
    return true;
}

enum { TILE_WIDTH = 256, TILE_HEIGHT = 16 };

// The source coordinates of the pixels in one row of a tile.
typedef struct {
    double y[TILE_WIDTH], x[TILE_WIDTH];
} SourceCoordinates;

// Vectorized interpolate_frame for `count` pixels whose knots are inside the frame and advance by
// one column per pixel. `pixel` points to the first pixel's knot KNOTS_BEFORE along both axes.
static void resample_run(const Real *pixel, int64_t width, const double *y, const double *x,
                         int64_t count, Real *restrict out) {
    const double top = floor(y[0]), left = floor(x[0]);
    for (int i = 0; i < count; i++) {
        Real y_weights[KNOT_COUNT], x_weights[KNOT_COUNT], sum = 0;
        compute_knot_weights((Real)(y[i] - top), y_weights);
        compute_knot_weights((Real)(x[i] - (left + i)), x_weights);
#pragma GCC unroll 6
        for (int j = 0; j < KNOT_COUNT; j++) {
            const Real *line = pixel + (j - KNOTS_BEFORE) * width - KNOTS_BEFORE;
            Real row_sum = 0;
#pragma GCC unroll 6
            for (int64_t k = 0; k < KNOT_COUNT; k++)
                row_sum += x_weights[k] * (line[i + k] - pixel[i]);
            sum += y_weights[j] * row_sum;
        }
        out[i] = pixel[i] + sum;
    }
}

// The integer part of a smooth field is constant over long runs, which are vectorized.
static void resample_row(const FlowGrid *grid, const Real *frame, const SourceCoordinates *src,
                         int64_t count, Real *out) {
    const int64_t after = KNOT_COUNT - KNOTS_BEFORE - 1;
    for (int64_t first = 0, end = 1; first < count; first = end++) {
        const int64_t y = (int64_t)floor(src->y[first]), x = (int64_t)floor(src->x[first]);
        if (min64(y, x) < KNOTS_BEFORE || y + after >= grid->height || x + after >= grid->width) {
            out[first] = interpolate_frame(grid, frame, src->y[first], src->x[first]);
            continue;
        }
        while (end < min64(count, first + grid->width - after - x) && (int64_t)src->y[end] == y &&
               (int64_t)src->x[end] == x + end - first)
            end++;
        resample_run(frame + y * grid->width + x, grid->width, src->y + first, src->x + first,
                     end - first, out + first);
    }
}

static void deform_tile(const FlowGrid *grid, const double *field, const Real *frame, int64_t top,
                        int64_t left, Real *out) {
    const int64_t count = min64(TILE_WIDTH, grid->width - left);
    InterpolationSpan x_span[TILE_WIDTH];
    for (int64_t i = 0; i < count; i++)
        x_span[i] = find_interpolation_span(grid, grid->column_count, left + i);
    for (int64_t y = top; y < min64(grid->height, top + TILE_HEIGHT); y++) {
        const InterpolationSpan y_span = find_interpolation_span(grid, grid->row_count, y);
        SourceCoordinates src;
        for (int64_t i = 0; i < count; i++) {
            src.y[i] = (double)y + interpolate_field(grid, field, y_span, x_span[i]);
            src.x[i] = (double)(left + i) + interpolate_field(grid, field + 1, y_span, x_span[i]);
        }
        resample_row(grid, frame, &src, count, out + y * grid->width + left);
    }
}

static bool deform_frame(const FlowGrid *grid, const double *field, const void *frame, void *out,
                         Error *err) {
    (void)err;
#pragma omp parallel for collapse(2)
    for (int64_t top = 0; top < grid->height; top += TILE_HEIGHT)
        for (int64_t left = 0; left < grid->width; left += TILE_WIDTH)
            deform_tile(grid, field, frame, top, left, out);
    return true;
}
