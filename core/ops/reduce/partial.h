// The accumulator of a reduction, in double precision. NaN values are skipped.
#pragma once

#include <math.h>

#include "core/base/numbers.h"

typedef enum {
    STATISTIC_SUM,
    STATISTIC_RMS,
    STATISTIC_MIN,
    STATISTIC_MAX,
    STATISTIC_ARGMAX,
    STATISTIC_STD,   // the secondary result is the mean
    STATISTIC_TREND, // the least-squares intercept; the secondary result is the slope
    STATISTIC_MEAN,  // accumulated as a sum
    STATISTIC_MEDIAN,
    STATISTIC_ITC, // the mean of values scaled to unit magnitude
} Statistic;

enum { PARTIAL_FIELDS = 5 };

// A zero-initialised Partial is empty. With x a value and t its position:
// - SUM, RMS, MIN, MAX: `a` is the sum of x or of its square, or the extreme.
// - ARGMAX: `a` is the largest x, and `b` is its t.
// - STD: `a` is a shift near the mean; `b` and `c` are the sums of x - a and of its square.
// - TREND: `a`, `b`, `c` and `d` are the sums of x, x t, t and t^2.
typedef struct {
    double count, a, b, c, d;
} Partial;

PORTABLE Statistic get_accumulator_kind(Statistic statistic) {
    return statistic == STATISTIC_MEAN ? STATISTIC_SUM : statistic;
}

// Returns how many fields of a Partial `statistic` uses.
PORTABLE int partial_get_field_count(Statistic statistic) {
    return statistic == STATISTIC_TREND    ? 5
           : statistic == STATISTIC_STD    ? 4
           : statistic == STATISTIC_ARGMAX ? 3
                                           : 2;
}

// In memory, each field is a separate row, and the row stride is `pitch`.
PORTABLE Partial partial_load(Statistic statistic, const double *source, int64_t pitch) {
    const int field_count = partial_get_field_count(statistic);
    const Partial partial = {source[0], source[pitch], field_count > 2 ? source[2 * pitch] : 0,
                             field_count > 3 ? source[3 * pitch] : 0,
                             field_count > 4 ? source[4 * pitch] : 0};
    return partial;
}

PORTABLE void partial_store(Statistic statistic, double *destination, int64_t pitch,
                            Partial partial) {
    const int field_count = partial_get_field_count(statistic);
    destination[0] = partial.count, destination[pitch] = partial.a;
    if (field_count > 2)
        destination[2 * pitch] = partial.b;
    if (field_count > 3)
        destination[3 * pitch] = partial.c;
    if (field_count > 4)
        destination[4 * pitch] = partial.d;
}

// `t` must increase between calls. The code has no branches, so that loops vectorise.
PORTABLE Partial partial_add(Statistic statistic, Partial p, double x, double t) {
    const bool is_valid = x == x, is_first = is_valid & (p.count == 0);
    const double value = is_valid ? x : 0;
    // This does not test `is_first`: GCC 16 does not vectorise an unrolled chain of those
    // selections.
    if (statistic == STATISTIC_STD)
        p.a = p.count == 0 ? value : p.a;
    p.count += is_valid ? 1 : 0;
    if (statistic == STATISTIC_SUM || statistic == STATISTIC_RMS) {
        p.a += statistic == STATISTIC_SUM ? value : value * value;
    } else if (statistic == STATISTIC_STD) {
        const double deviation = is_valid ? x - p.a : 0;
        p.b += deviation, p.c += deviation * deviation;
    } else if (statistic == STATISTIC_TREND) {
        const double position = is_valid ? t : 0;
        p.a += value, p.b += value * t, p.c += position, p.d += position * t;
    } else {
        const bool is_new_extreme = is_first | (statistic == STATISTIC_MIN ? x < p.a : x > p.a);
        p.a = is_new_extreme ? x : p.a, p.b = is_new_extreme ? t : p.b;
    }
    return p;
}

PORTABLE Partial partial_merge(Statistic statistic, Partial p, Partial q) {
    const double count = p.count + q.count;
    if (statistic == STATISTIC_STD) {
        // Both are shifted to their common mean, to avoid cancellation in later sums.
        const double anchor = p.count > 0 ? p.a : q.a, divisor = count > 0 ? count : 1;
        const double mean = anchor + (p.b + q.b + q.count * (q.a - anchor)) / divisor;
        const double p_shift = p.count > 0 ? p.a - mean : 0, q_shift = q.count > 0 ? q.a - mean : 0;
        p.c +=
            q.c + p_shift * (2 * p.b + p.count * p_shift) + q_shift * (2 * q.b + q.count * q_shift);
        p.b += q.b + p.count * p_shift + q.count * q_shift, p.a = mean;
    } else if (statistic >= STATISTIC_MIN && statistic <= STATISTIC_ARGMAX) {
        const bool is_more_extreme = statistic == STATISTIC_MIN ? q.a < p.a : q.a > p.a;
        const bool is_earlier_tie = (statistic == STATISTIC_ARGMAX) & (q.a == p.a) & (q.b < p.b);
        const bool is_new_extreme =
            (q.count > 0) & ((p.count == 0) | is_more_extreme | is_earlier_tie);
        p.a = is_new_extreme ? q.a : p.a, p.b = is_new_extreme ? q.b : p.b;
    } else {
        p.a += q.a, p.b += q.b, p.c += q.c, p.d += q.d;
    }
    p.count = count;
    return p;
}

PORTABLE double partial_get_secondary(Statistic statistic, Partial p) {
    if (statistic == STATISTIC_STD)
        return p.a + p.b / p.count;
    const double position_variation = p.d - p.c * p.c / p.count;
    return p.count > 1 && position_variation > 0 ? (p.b - p.a * p.c / p.count) / position_variation
                                                 : 0;
}

// For an empty partial, every statistic but the sum is NaN.
PORTABLE double partial_get_result(Statistic statistic, Partial p) {
    const double variance = (p.c - p.b * p.b / p.count) / p.count;
    switch (statistic) {
    case STATISTIC_SUM:
        return p.a;
    case STATISTIC_MEAN:
        return p.a / p.count;
    case STATISTIC_RMS:
        return sqrt(p.a / p.count);
    case STATISTIC_STD:
        return sqrt(variance < 0 ? 0 : variance);
    case STATISTIC_TREND:
        return (p.a - partial_get_secondary(statistic, p) * p.c) / p.count;
    default:
        return p.count == 0 ? NAN : statistic == STATISTIC_ARGMAX ? p.b : p.a;
    }
}
