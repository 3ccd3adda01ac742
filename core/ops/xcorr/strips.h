// Divides the result into strips, for the sliding window sums of zncc.
#pragma once

#include "core/ops/xcorr/pairs.h"

typedef struct {
    int64_t row_count, column_count; // of a full strip
    int64_t span;                    // the columns of A that it reads
    int64_t y_count, x_count, count;
} StripGrid;

// A strip grows with the window, so that initializing its sums costs no more than sliding them.
static inline StripGrid plan_strips(const Pairs *pairs, int64_t row_count, int64_t span) {
    const int64_t halo = pairs->b[AXIS_LAST] - 1;
    StripGrid strips;
    strips.y_count = ceil_div(pairs->out[1], max64(row_count, pairs->b[1]));
    strips.row_count = ceil_div(pairs->out[1], strips.y_count);
    strips.column_count = min64(pairs->out[AXIS_LAST], max64(span - halo, halo));
    strips.x_count = ceil_div(pairs->out[AXIS_LAST], strips.column_count);
    strips.span = strips.column_count + halo;
    strips.count = pairs->plane_count * pairs->out[0] * strips.y_count * strips.x_count;
    return strips;
}

typedef struct {
    int64_t plane, z, y, start; // `start` is the index of its first element in the result
    int64_t row_count, column_count;
    int64_t left, span; // the columns of A that it reads
} WindowStrip;

PORTABLE WindowStrip get_strip(const Pairs *pairs, const StripGrid *strips, int64_t index) {
    const int64_t x = index % strips->x_count * strips->column_count,
                  slice = index / strips->x_count / strips->y_count;
    WindowStrip strip;
    strip.plane = slice / pairs->out[0], strip.z = slice % pairs->out[0];
    strip.y = index / strips->x_count % strips->y_count * strips->row_count;
    strip.start = (slice * pairs->out[1] + strip.y) * pairs->out[AXIS_LAST] + x;
    strip.row_count = min64(strips->row_count, pairs->out[1] - strip.y);
    strip.column_count = min64(strips->column_count, pairs->out[AXIS_LAST] - x);
    strip.left = x + pairs->lag[AXIS_LAST],
    strip.span = strip.column_count + pairs->b[AXIS_LAST] - 1;
    return strip;
}
