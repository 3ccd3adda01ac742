#include "io/plot/layout/axis.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

#include "core/base/numbers.h"

enum { MIN_PREFIX_EXPONENT = -15, MAX_PREFIX_EXPONENT = 15 };

// `exponent` must be a multiple of 3 from MIN_PREFIX_EXPONENT to MAX_PREFIX_EXPONENT.
static const char *get_si_prefix(int exponent) {
    static const char *const prefixes[] = {"f", "p", "n", "µ", "m", "", "k", "M", "G", "T", "P"};
    return prefixes[(exponent - MIN_PREFIX_EXPONENT) / 3];
}

// Returns the multiple of 3, e, for which the positive `value` / 10^e is in [1, 1000).
static int get_engineering_exponent(double value) {
    return 3 * (int)floor(log10(value) / 3 + 1e-9);
}

static int get_prefix_exponent(double value) {
    return (int)max64(MIN_PREFIX_EXPONENT,
                      min64(get_engineering_exponent(value), MAX_PREFIX_EXPONENT));
}

static Range divide_range(Range range, double unit) {
    return (Range){range.low / unit, range.high / unit};
}

static double get_max_magnitude(Range range) {
    return fmax(fabs(range.low), fabs(range.high));
}

static bool is_in_seconds(const Axis *time) {
    return strcmp(time->unit, "s") == 0;
}

static const char *get_time_unit_name(const Axis *time) {
    return time->unit[0] ? time->unit : "sample";
}

// Unit names take a plural ("years", "days"); symbols ("ms", "h", "min") do not.
static const char *get_plural_suffix(const char *unit) {
    const size_t length = strlen(unit);
    return (length > 3 && unit[length - 1] != 's') || strcmp(unit, "day") == 0 ? "s" : "";
}

typedef struct {
    double size; // in the source's unit of time
    char name[48];
} TimeUnit;

static TimeUnit choose_time_unit(const Axis *time, Range range) {
    TimeUnit unit = {.size = 1};
    const double span = range.high - range.low;
    if (is_in_seconds(time)) {
        if (span >= 10 * 86400)
            return (TimeUnit){86400, "days"};
        if (span >= 3 * 3600)
            return (TimeUnit){3600, "h"};
        if (span >= 600)
            return (TimeUnit){60, "min"};
        const int exponent = (int)min64(get_prefix_exponent(get_max_magnitude(range)), 0);
        unit.size = pow(10, exponent);
        snprintf(unit.name, sizeof unit.name, "%ss", get_si_prefix(exponent));
        return unit;
    }
    const char *name = get_time_unit_name(time);
    const bool needs_exponent = get_max_magnitude(range) >= 1e5 || get_max_magnitude(range) < 1e-3;
    const int exponent = needs_exponent ? get_engineering_exponent(get_max_magnitude(range)) : 0;
    unit.size = pow(10, exponent);
    snprintf(unit.name, sizeof unit.name, "%s%s%s%s",
             exponent ? format_power_of_ten(exponent).text : "", exponent ? " " : "", name,
             get_plural_suffix(name));
    return unit;
}

bool plot_axis_init_time(PlotAxis *axis, const char *name, const Axis *time, int64_t column_count,
                         const AxisMetrics *metrics, Error *err) {
    // With more samples than pixels, the axis extends to the end of the last sample. Otherwise the
    // first and last samples lie on its ends.
    const int64_t interval_count =
        (double)column_count > metrics->length ? column_count : max64(column_count - 1, 1);
    const double span =
        (double)interval_count * (time->step ? time->step : 1) / (time->rate ? time->rate : 1);
    if (span < MIN_SPAN || !isfinite(time->start + span))
        return fail(err, "a rate of %g from time %g makes no time axis", axis_get_rate(time),
                    time->start);
    // Timestamps differ only in their last digits, so they are shown relative to the start. The
    // threshold is higher for other units, so that calendar years stay absolute.
    const bool is_relative = fabs(time->start) > span * (is_in_seconds(time) ? 1e3 : 1e5);
    const double first = is_relative ? 0 : time->start;
    const Range range = {first, first + span};
    const TimeUnit unit = choose_time_unit(time, range);
    ticks_choose_linear(&axis->ticks, divide_range(range, unit.size),
                        time->unit[0] ? 0 : 1 / unit.size, metrics);
    if (is_relative)
        snprintf(axis->title, sizeof axis->title, "%s from %s%.15g%s (%s)", name,
                 time->start < 0 ? "−" : "", fabs(time->start), is_in_seconds(time) ? " s" : "",
                 unit.name);
    else
        snprintf(axis->title, sizeof axis->title, "%s (%s)", name, unit.name);
    return true;
}

void plot_axis_init_pixels(PlotAxis *axis, const char *name, Range range,
                           const AxisMetrics *metrics) {
    snprintf(axis->title, sizeof axis->title, "%s (px)", name);
    const double margin = range.low == range.high ? 0.5 : 0;
    ticks_choose_linear(&axis->ticks, (Range){range.low - margin, range.high + margin}, 1, metrics);
    if (!metrics->is_horizontal)
        plot_axis_flip(axis);
}

void plot_axis_flip(PlotAxis *axis) {
    for (int i = 0; i < axis->ticks.count; i++)
        axis->ticks.items[i].position = 1 - axis->ticks.items[i].position;
}

// Returns 0 (Hz) for audio frequencies. Otherwise uses the SI prefix of `range.high`, or the next
// smaller one if `range.low` needs it.
static int choose_frequency_exponent(Range range) {
    if (range.high >= 0.1 && range.high < (range.low < 100 ? 1e5 : 1e4) && range.low < 1e3)
        return 0;
    const int exponent = get_prefix_exponent(range.high);
    const Range scaled_range = divide_range(range, pow(10, exponent));
    const bool needs_smaller_prefix =
        scaled_range.low < 0.01 && scaled_range.high < 100 && exponent > MIN_PREFIX_EXPONENT;
    return needs_smaller_prefix ? exponent - 3 : exponent;
}

static void set_logarithmic_ticks(Ticks *ticks, Range range, const AxisMetrics *metrics) {
    if (range.low < range.high) {
        ticks_choose_logarithmic(ticks, range, metrics);
        return;
    }
    char label[32];
    snprintf(label, sizeof label, "%.4g", range.low);
    ticks->count = 0;
    ticks_add(ticks, 0.5, label);
}

void plot_axis_init_frequency(PlotAxis *axis, const Axis *time, Range range,
                              const AxisMetrics *metrics) {
    if (is_in_seconds(time)) {
        const int exponent = choose_frequency_exponent(range);
        range = divide_range(range, pow(10, exponent));
        snprintf(axis->title, sizeof axis->title, "Frequency (%sHz)", get_si_prefix(exponent));
    } else {
        snprintf(axis->title, sizeof axis->title, "Frequency (cycles/%s)",
                 get_time_unit_name(time));
    }
    set_logarithmic_ticks(&axis->ticks, range, metrics);
}

void plot_axis_init_period(PlotAxis *axis, const Axis *time, Range frequencies,
                           const AxisMetrics *metrics) {
    const Range periods = {1 / frequencies.high, 1 / frequencies.low};
    const TimeUnit unit = choose_time_unit(time, (Range){0, sqrt(periods.low * periods.high)});
    snprintf(axis->title, sizeof axis->title, "Period (%s)", unit.name);
    set_logarithmic_ticks(&axis->ticks, divide_range(periods, unit.size), metrics);
    plot_axis_flip(axis);
}

// Sets `ticks`, and returns whether their labels fit in VALUE_LABEL_WIDTH.
static bool try_linear_ticks(Ticks *ticks, Range range, const AxisMetrics *metrics) {
    ticks_choose_linear(ticks, range, 0, metrics);
    return ticks_get_max_label_width(ticks, metrics) <= VALUE_LABEL_WIDTH * metrics->text_size;
}

void plot_axis_init_values(PlotAxis *axis, const char *title, Range range,
                           const AxisMetrics *metrics) {
    snprintf(axis->title, sizeof axis->title, "%s", title);
    if (try_linear_ticks(&axis->ticks, range, metrics))
        return;
    char offset_text[40] = "", factor_text[40] = "";
    const double span = range.high - range.low;
    if (get_max_magnitude(range) > 100 * span) {
        const double granularity = pow(10, ceil(log10(span)));
        const double offset = granularity * round((range.low + span / 2) / granularity);
        range = (Range){range.low - offset, range.high - offset};
        snprintf(offset_text, sizeof offset_text, " %s %.14g", offset < 0 ? "+" : "−",
                 fabs(offset));
    }
    if (!try_linear_ticks(&axis->ticks, range, metrics)) {
        const int exponent = get_engineering_exponent(get_max_magnitude(range));
        ticks_choose_linear(&axis->ticks, divide_range(range, pow(10, exponent)), 0, metrics);
        if (exponent)
            snprintf(factor_text, sizeof factor_text, " (×%s)", format_power_of_ten(exponent).text);
    }
    snprintf(axis->title, sizeof axis->title, "%.72s%s%s", title, offset_text, factor_text);
}

void plot_axis_init_angles(PlotAxis *axis, const char *title, const AxisMetrics *metrics) {
    static const char *const labels[] = {"−π", "−π/2", "0", "π/2", "π"};
    snprintf(axis->title, sizeof axis->title, "%s", title);
    axis->ticks.count = 0;
    const int stride = metrics->length < 8 * metrics->text_size ? 2 : 1;
    for (int i = 0; i < COUNT_OF(labels); i += stride)
        ticks_add(&axis->ticks, (double)i / (COUNT_OF(labels) - 1), labels[i]);
}
