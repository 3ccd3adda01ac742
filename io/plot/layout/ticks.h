// Tick selection: as many round values as fit on an axis without overlapping labels.
#pragma once

#include "io/plot/draw/text.h"

enum { MAX_TICK_COUNT = 128 };

typedef struct {
    double position; // from 0 at the low end to 1 at the high end
    char label[40];  // empty for a minor tick
} Tick;

typedef struct {
    Tick items[MAX_TICK_COUNT];
    int count;
} Ticks;

typedef struct {
    double low, high;
} Range;

// An axis range must be finite and at least this long, so that it can be subdivided.
#define MIN_SPAN 1e-290

// Fails if `limits.high - limits.low` is not finite.
bool range_check_finite(Range limits, Error *err);

// The font, length and orientation of an axis, which determine how many labels fit.
typedef struct {
    const Font *font;
    double text_size, length; // in pixels
    bool is_horizontal;
} AxisMetrics;

// No two ticks are closer than `min_step`.
void ticks_choose_linear(Ticks *ticks, Range range, double min_step, const AxisMetrics *metrics);
// `range` must be positive.
void ticks_choose_logarithmic(Ticks *ticks, Range range, const AxisMetrics *metrics);
void ticks_add(Ticks *ticks, double position, const char *label);

// Returns the width in pixels.
double ticks_get_max_label_width(const Ticks *ticks, const AxisMetrics *metrics);

typedef struct {
    char text[24];
} PowerText;

// Returns text such as "10⁻⁶".
PowerText format_power_of_ten(int exponent);
