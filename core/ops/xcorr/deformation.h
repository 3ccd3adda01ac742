// The positions of windows in a frame, and the interpolation of the field between their centres.
#pragma once

#include "core/ops/xcorr/backend.h"

// Returns the offset in the frame of `row` of the window `square` of `window_batch`.
PORTABLE int64_t get_window_row_start(const FlowGrid *grid, const WindowBatch *window_batch,
                                      int64_t square, int64_t row) {
    const int64_t area =
        min64(window_batch->first + square, grid->row_count * grid->column_count - 1);
    return (area / grid->column_count * grid->step + window_batch->inset + row) * grid->width +
           area % grid->column_count * grid->step + window_batch->inset;
}

// The position of a pixel between two adjacent window centres. The field is extrapolated linearly
// to the edges of the outer windows, and is constant beyond.
typedef struct {
    int64_t before, after;
    double fraction; // the weight of `after`
} InterpolationSpan;

PORTABLE InterpolationSpan find_interpolation_span(const FlowGrid *grid, int64_t count,
                                                   int64_t pixel) {
    const int64_t last = (count - 1) * grid->step + grid->window - 1;
    const double position =
        ((double)min64(max64(0, pixel - grid->margin), last) - (double)(grid->window - 1) / 2) /
        (double)grid->step;
    const int64_t before = max64(0, min64((int64_t)position, count - 2));
    const InterpolationSpan span = {before, min64(before + 1, count - 1),
                                    position - (double)before};
    return span;
}

PORTABLE double interpolate_field(const FlowGrid *grid, const double *component,
                                  InterpolationSpan y, InterpolationSpan x) {
    const double *above = component + 2 * y.before * grid->column_count,
                 *below = component + 2 * y.after * grid->column_count;
    const double top =
        above[2 * x.before] + x.fraction * (above[2 * x.after] - above[2 * x.before]);
    const double bottom =
        below[2 * x.before] + x.fraction * (below[2 * x.after] - below[2 * x.before]);
    return top + y.fraction * (bottom - top);
}
