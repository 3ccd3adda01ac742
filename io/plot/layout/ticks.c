#include "io/plot/layout/ticks.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

#include "core/base/numbers.h"

// In ems: the minimum distance between the centres of stacked labels, and the minimum gap between
// horizontal ones.
static const double STACKED_PITCH = 1.35, SIDE_GAP = 1.2;
// In ems: the preferred minimum distance between linear ticks, even if closer labels would fit.
static const double PREFERRED_PITCH = 3.2;
static const double MINOR_PITCH = 0.14;
enum { MAX_LINEAR_STEPS = 11 };

typedef struct {
    Range range;
    bool is_logarithmic;
    const AxisMetrics *metrics;
} TickScale;

bool range_check_finite(Range limits, Error *err) {
    return isfinite(limits.high - limits.low) ||
           fail(err, "the values are too large to plot; show a part with --clim");
}

PowerText format_power_of_ten(int exponent) {
    static const char *const superscripts[] = {"⁰", "¹", "²", "³", "⁴", "⁵", "⁶", "⁷", "⁸", "⁹"};
    char digits[12];
    snprintf(digits, sizeof digits, "%d", exponent);
    PowerText out = {"10"};
    for (const char *digit = digits; *digit; digit++) {
        const size_t length = strlen(out.text);
        snprintf(out.text + length, sizeof out.text - length, "%s",
                 *digit == '-' ? "⁻" : superscripts[*digit - '0']);
    }
    return out;
}

void ticks_add(Ticks *ticks, double position, const char *label) {
    if (ticks->count == MAX_TICK_COUNT)
        return;
    Tick *tick = &ticks->items[ticks->count++];
    tick->position = position;
    snprintf(tick->label, sizeof tick->label, "%s", label);
}

double ticks_get_max_label_width(const Ticks *ticks, const AxisMetrics *metrics) {
    double max_width = 0;
    for (int i = 0; i < ticks->count; i++)
        max_width = fmax(max_width, text_measure_width(metrics->font, ticks->items[i].label,
                                                       metrics->text_size));
    return max_width;
}

// Skips a `value` that is more than half a pixel outside the range.
static void add_value(Ticks *ticks, const TickScale *scale, double value, const char *label) {
    const double low = scale->range.low, high = scale->range.high;
    const double position = scale->is_logarithmic ? (log(value) - log(low)) / (log(high) - log(low))
                                                  : (value - low) / (high - low);
    if (fabs(position - 0.5) <= 0.5 + 0.5 / scale->metrics->length)
        ticks_add(ticks, fmin(fmax(position, 0), 1), label);
}

// All `ticks` must have labels and be in increasing order.
static bool can_fit_labels(const Ticks *ticks, const AxisMetrics *metrics) {
    const double pitch = metrics->is_horizontal ? ticks_get_max_label_width(ticks, metrics) +
                                                      SIDE_GAP * metrics->text_size
                                                : STACKED_PITCH * metrics->text_size;
    for (int i = 1; i < ticks->count; i++)
        if ((ticks->items[i].position - ticks->items[i - 1].position) * metrics->length < pitch)
            return false;
    return ticks->count < MAX_TICK_COUNT;
}

static void add_multiples(Ticks *ticks, const TickScale *scale, double step, int decimal_count) {
    const double first = floor(scale->range.low / step);
    for (int i = 0; i <= MAX_LINEAR_STEPS + 2; i++) {
        const double value = (first + i) * step;
        char label[sizeof ticks->items[0].label];
        snprintf(label, sizeof label, "%s%.*f", value < 0 ? "−" : "", decimal_count, fabs(value));
        add_value(ticks, scale, value, label);
    }
}

// Tries steps of 1, 2 and 5 times a power of ten, finest first. A step that fits but is below
// PREFERRED_PITCH is replaced by the next only if that has at least three labels.
static void choose_multiples(Ticks *ticks, const TickScale *scale, double min_step) {
    static const int mantissas[] = {1, 2, 5};
    const AxisMetrics *metrics = scale->metrics;
    const double span = scale->range.high - scale->range.low;
    const double finest_step = fmax(span / MAX_LINEAR_STEPS, min_step);
    const int first_exponent = (int)floor(log10(finest_step));
    ticks->count = 0;
    for (int i = 0; i < 4 * COUNT_OF(mantissas); i++) {
        const int exponent = first_exponent + i / COUNT_OF(mantissas);
        const double step = mantissas[i % COUNT_OF(mantissas)] * pow(10, exponent);
        if (step < finest_step)
            continue;
        Ticks candidate;
        candidate.count = 0;
        add_multiples(&candidate, scale, step, exponent < 0 ? -exponent : 0);
        if (ticks->count > 0 && candidate.count < 3)
            return;
        if (!can_fit_labels(&candidate, metrics))
            continue;
        *ticks = candidate;
        if (step / span * metrics->length >= PREFERRED_PITCH * metrics->text_size)
            return;
    }
}

void ticks_choose_linear(Ticks *ticks, Range range, double min_step, const AxisMetrics *metrics) {
    choose_multiples(ticks, &(TickScale){.range = range, .metrics = metrics}, min_step);
}

// Ticks are placed at each of `digits` times a power of ten, in every `stride`-th decade.
typedef struct {
    const char *digits;
    int stride;
} LogTickPattern;

static void add_pattern(Ticks *ticks, const TickScale *scale, LogTickPattern pattern,
                        bool has_labels) {
    const Range range = scale->range;
    const bool uses_exponents = range.low < 1e-4 || range.high >= 1e6;
    const int last = (int)ceil(log10(range.high));
    for (int exponent = (int)floor(log10(range.low)); exponent <= last; exponent++)
        for (const char *digit = pattern.digits; *digit && exponent % pattern.stride == 0;
             digit++) {
            const double value = (*digit - '0') * pow(10, exponent);
            char label[sizeof ticks->items[0].label] = "";
            if (has_labels && !uses_exponents)
                snprintf(label, sizeof label, "%.*f", exponent < 0 ? -exponent : 0, value);
            else if (has_labels && *digit == '1')
                snprintf(label, sizeof label, "%s", format_power_of_ten(exponent).text);
            else if (has_labels)
                snprintf(label, sizeof label, "%c×%s", *digit, format_power_of_ten(exponent).text);
            add_value(ticks, scale, value, label);
        }
}

void ticks_choose_logarithmic(Ticks *ticks, Range range, const AxisMetrics *metrics) {
    const TickScale scale = {.range = range, .is_logarithmic = true, .metrics = metrics};
    const double decade_count = log10(range.high) - log10(range.low);
    if (decade_count < 1) {
        choose_multiples(ticks, &scale, 0);
        // On a short axis, linear multiples cluster at the high end and leave the low end without
        // ticks.
        if (ticks->count > 2 || decade_count < log10(5))
            return;
    }
    // For more than five decades, only powers of ten are labelled.
    LogTickPattern pattern = {.digits = decade_count <= 5 ? "125" : "1", .stride = 1};
    for (;;) {
        ticks->count = 0;
        add_pattern(ticks, &scale, pattern, true);
        if (can_fit_labels(ticks, metrics))
            break;
        if (strlen(pattern.digits) > 1)
            pattern.digits = decade_count < 2 && strlen(pattern.digits) > 2 ? "13" : "1";
        else
            pattern.stride++;
    }
    const double min_minor_spacing = log10(10.0 / 9) / decade_count * metrics->length;
    const bool shows_all_digits =
        min_minor_spacing >= MINOR_PITCH * metrics->text_size && decade_count <= 10;
    add_pattern(ticks, &scale, (LogTickPattern){shows_all_digits ? "123456789" : "1", 1}, false);
}
