#include "io/csv/time/timestamps.h"

#include <float.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

// Rounded steps of 2 and 3 ticks can be one rate. Steps of 1 and 2 ticks could be lost samples.
static const double max_step_ratio = 1.6;
// In steps: the jitter that is always tolerated, and the upper limit including rounding error.
static const double allowed_jitter = 0.01, max_error = 0.5;

enum { MIN_STEP_COUNT = 8 }; // to distinguish jitter or rounding from gaps

bool timestamps_are_increasing(const double *timestamps, int64_t count) {
    int64_t increase_count = 0, decrease_count = 0;
    for (int64_t i = 1; i < count; i++) {
        increase_count += timestamps[i] > timestamps[i - 1];
        decrease_count += timestamps[i] < timestamps[i - 1];
    }
    return increase_count > (count - 1) / 2 && decrease_count <= count / 100;
}

static double get_max_magnitude(const double *timestamps, int64_t count) {
    return fmax(fabs(timestamps[0]), fabs(timestamps[count - 1]));
}

static double get_mean_step(const double *timestamps, int64_t count) {
    return (timestamps[count - 1] - timestamps[0]) / (double)(count - 1);
}

// Returns the place value of the last digit. Only the highest decade is examined, where %g keeps
// the fewest decimals.
static double find_decimal_resolution(const double *timestamps, int64_t count,
                                      double min_resolution) {
    const double decade = pow(10, floor(log10(get_max_magnitude(timestamps, count))));
    double resolution = decade;
    for (int64_t i = 0; i < count && resolution > min_resolution; i++) {
        const double timestamp = fabs(timestamps[i]);
        while (timestamp >= decade && resolution > min_resolution &&
               fabs(timestamp - rint(timestamp / resolution) * resolution) >
                   32 * DBL_EPSILON * timestamp)
            resolution /= 10;
    }
    return resolution;
}

typedef struct {
    double min, max; // of the residuals from the line through the end points
    int64_t worst_index;
} Residuals;

static Residuals compute_residuals(const double *timestamps, int64_t count) {
    const double step = get_mean_step(timestamps, count);
    Residuals residuals = {};
    for (int64_t i = 1; i < count; i++) {
        const double residual = timestamps[i] - timestamps[0] - (double)i * step;
        if (residual >= residuals.min && residual <= residuals.max)
            continue;
        if (fabs(residual) > fmax(residuals.max, -residuals.min))
            residuals.worst_index = i;
        residuals.min = fmin(residuals.min, residual);
        residuals.max = fmax(residuals.max, residual);
    }
    return residuals;
}

int64_t timestamps_find_uneven(const double *timestamps, int64_t count) {
    const double mean = get_mean_step(timestamps, count);
    double min_step = INFINITY, max_step = 0, worst_error = -1;
    int64_t worst_index = 1;
    for (int64_t i = 1; i < count; i++) {
        const double step = timestamps[i] - timestamps[i - 1];
        if (!(step > 0) || isinf(step))
            return i;
        min_step = step < min_step ? step : min_step;
        max_step = step > max_step ? step : max_step;
        if (fabs(step - mean) > worst_error * (1 + allowed_jitter)) {
            worst_error = fabs(step - mean);
            worst_index = i;
        }
    }
    const double jitter = allowed_jitter * mean;
    const double rounding = find_decimal_resolution(timestamps, count, jitter) +
                            2 * FLT_EPSILON * get_max_magnitude(timestamps, count);
    const double tolerance = fmin(rounding + jitter, max_error * mean);
    if (max_step > max_step_ratio * min_step)
        return worst_index;
    const Residuals residuals = compute_residuals(timestamps, count);
    return fmax(residuals.max, -residuals.min) > tolerance ? residuals.worst_index : 0;
}

static double round_to_digits(double value, int digits) {
    char text[32];
    snprintf(text, sizeof text, "%.*e", digits - 1, value);
    return strtod(text, nullptr);
}

static double round_within_tolerance(double value, double tolerance) {
    for (int digits = 1; digits < DBL_DECIMAL_DIG; digits++)
        if (fabs(round_to_digits(value, digits) - value) <= tolerance)
            return round_to_digits(value, digits);
    return value;
}

// Users choose a round rate (44100 Hz) or a round step (3 ms). The step wins only if it has over
// two digits fewer.
static double round_rate(double rate, double tolerance) {
    for (int digits = 1; digits < DBL_DECIMAL_DIG; digits++) {
        const double by_rate = round_to_digits(rate, digits);
        if (fabs(by_rate - rate) <= tolerance)
            return by_rate;
        const double by_step = digits > 2 ? 1 / round_to_digits(1 / rate, digits - 2) : 0;
        if (digits > 2 && fabs(by_step - rate) <= tolerance)
            return by_step;
    }
    return rate;
}

Timing timestamps_fit_timing(const double *timestamps, int64_t count, double per_unit) {
    const Residuals residuals = compute_residuals(timestamps, count);
    const double error =
        residuals.max - residuals.min + 2 * DBL_EPSILON * get_max_magnitude(timestamps, count);
    const double rate = per_unit / get_mean_step(timestamps, count);
    return (Timing){.rate =
                        round_rate(rate, rate * error / (timestamps[count - 1] - timestamps[0])),
                    .start = round_within_tolerance(timestamps[0] / per_unit, error / per_unit)};
}

double timestamps_round_rate(double rate, double relative_tolerance) {
    return round_rate(rate, rate * relative_tolerance);
}

double timestamps_get_residual_range(const double *timestamps, int64_t count) {
    const Residuals residuals = compute_residuals(timestamps, count);
    return residuals.max - residuals.min;
}

bool timestamps_are_jittered(const double *timestamps, int64_t count, double median_step) {
    for (int64_t i = 1; i < count; i++)
        if (!(fabs(timestamps[i] - timestamps[i - 1] - median_step) < median_step * 0.49))
            return false;
    return count >= MIN_STEP_COUNT &&
           timestamps_get_residual_range(timestamps, count) < 0.8 * median_step;
}

// The indices of the first and last timestamps that differ from their predecessor. Those are
// accurate to one step.
typedef struct {
    int64_t first, last, count;
} Changes;

static Changes find_changes(const double *timestamps, int64_t count) {
    Changes changes = {};
    for (int64_t i = 1; i < count; i++)
        if (timestamps[i] != timestamps[i - 1])
            changes = (Changes){changes.count ? changes.first : i, i, changes.count + 1};
    return changes;
}

bool timestamps_are_quantized(const double *timestamps, int64_t count) {
    const Changes changes = find_changes(timestamps, count);
    // A few repeats are duplicate rows, or the end of daylight saving time.
    const int64_t repeat_count = count - 1 - changes.count;
    if (changes.count < MIN_STEP_COUNT || repeat_count < MIN_STEP_COUNT ||
        changes.count > count * 9 / 10)
        return false;
    const double resolution = (timestamps[count - 1] - timestamps[0]) / (double)changes.count,
                 rows_per_tick =
                     (double)(changes.last - changes.first) / (double)(changes.count - 1);
    bool is_even = resolution > 0 && (double)changes.first <= rows_per_tick + 1 &&
                   (double)(count - changes.last) <= rows_per_tick + 1;
    for (int64_t i = changes.first, tick_count = 0; is_even && i <= changes.last; i++)
        if (timestamps[i] != timestamps[i - 1])
            is_even = fabs((timestamps[i] - timestamps[i - 1]) / resolution - 1) < allowed_jitter &&
                      fabs((double)(i - changes.first) - (double)tick_count++ * rows_per_tick) < 2;
    return is_even;
}

Timing timestamps_fit_quantized_timing(const double *timestamps, int64_t count, double per_unit) {
    const Changes changes = find_changes(timestamps, count);
    const double step_count = (double)(changes.last - changes.first);
    return (Timing){
        timestamps_round_rate(step_count * per_unit /
                                  (timestamps[changes.last] - timestamps[changes.first]),
                              1 / step_count),
        timestamps[0] / per_unit};
}

double timestamps_get_rounded_step(const double *values, int64_t count, double epsilon) {
    return count < 2 ? 1
                     : round_within_tolerance(get_mean_step(values, count),
                                              2 * epsilon * get_max_magnitude(values, count) /
                                                  (double)(count - 1));
}
