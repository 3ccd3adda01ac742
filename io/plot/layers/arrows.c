#include "io/plot/layers/arrows.h"

#include <math.h>
#include <stdio.h>

#include "core/data/statistics/quantile.h"

// Arrows up to this quantile of the lengths do not overlap the next arrow.
static const double REFERENCE_QUANTILE = 0.95;
static const double REFERENCE_LENGTH = 0.9, THICKNESS = 0.08; // in pitches
static const double MIN_PITCH = 14; // in pixels; denser fields are subsampled

ArrowGrid arrows_choose_grid(const FigureLayout *layout, double spacing, double *lengths,
                             int64_t count, double min_length) {
    const double reference_length = fmax(
        min_length,
        count ? select_rank(lengths, count, (int64_t)(REFERENCE_QUANTILE * (double)count)) : 1);
    const double stride = ceil(MIN_PITCH / spacing);
    // Limit the pitch, so that a sparse field does not get oversized arrows.
    const double pitch = fmin(stride * spacing, fmax(MIN_PITCH, layout->canvas.width / 20.0));
    return (ArrowGrid){reference_length, stride, pitch,
                       REFERENCE_LENGTH * pitch / reference_length};
}

StrokeStyle arrows_get_stroke(const ArrowGrid *arrows, Color color, Rect panel) {
    return (StrokeStyle){THICKNESS * arrows->pitch, color, panel};
}

// Returns the number of the form {1, 2, 5} * 10^n with the ratio to `value` nearest 1.
static double round_to_nice_number(double value) {
    const double power = pow(10, floor(log10(value))), mantissa = value / power;
    return power * (mantissa < sqrt(2)    ? 1
                    : mantissa < sqrt(10) ? 2
                    : mantissa < sqrt(50) ? 5
                                          : 10);
}

void arrows_draw_legend(FigureLayout *layout, const ArrowGrid *arrows, const char *unit,
                        Color color, Color invalid_color) {
    const double magnitude = round_to_nice_number(arrows->reference_length),
                 length = magnitude * arrows->gain;
    char name[96];
    const int name_length = snprintf(name, sizeof name, "%g %.15s", magnitude, unit);
    if (arrows->stride > 1)
        snprintf(name + name_length, sizeof name - name_length, ", 1 in %g shown",
                 arrows->stride * arrows->stride);
    const LegendEntry entries[] = {
        {.name = name, .color = color, .arrow_length = length},
        {.name = "Invalid", .color = invalid_color, .arrow_length = length}};
    layout_draw_legend(layout, entries, invalid_color ? 2 : 1);
}
