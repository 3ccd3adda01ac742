// Finds the values, such as -9999, with which loggers mark a missing sample.
#include <float.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "core/base/log.h"
#include "core/base/numbers.h"
#include "io/csv/table.h"

// All nines, as in -999, 9999 or -99.99; the marker of well logs or of a Campbell logger; the limit
// of an integer type; an instrument's overload; or the fill value of a climate archive. 32767 is
// absent, because it is the first tap of a fixed-point impulse.
static bool is_conventional_marker(double value) {
    static const double large_markers[] = {1e20, 1e30, 9.96921e36, 9.9e37, FLT_MAX};
    for (int i = 0; i < COUNT_OF(large_markers); i++)
        if (fabs(fabs(value) / large_markers[i] - 1) < 0.002)
            return true;
    static const double exact_markers[] = {-99,        -999.25,   -6999,      -7999,
                                           -INT16_MAX, INT16_MIN, UINT16_MAX, INT32_MIN,
                                           -INT32_MAX, INT32_MAX, UINT32_MAX};
    for (int i = 0; i < COUNT_OF(exact_markers); i++)
        if (value == exact_markers[i])
            return true;
    char text[32];
    snprintf(text, sizeof text, "%.12g", fabs(value));
    return fabs(value) > 99 && strspn(text, "9.") == strlen(text);
}

typedef struct {
    double min, max;
    int64_t count;
} ValueRange;

// NaN, and the values that equal either of `excluded`, do not count.
static ValueRange find_range(const double *values, int64_t count, const double excluded[2]) {
    ValueRange range = {INFINITY, -INFINITY, 0};
    for (int64_t i = 0; i < count; i++) {
        const double value = values[i];
        if (isnan(value) || value == excluded[0] || value == excluded[1])
            continue;
        range.min = value < range.min ? value : range.min;
        range.max = value > range.max ? value : range.max;
        range.count++;
    }
    return range;
}

// This pass covers every value of every file, so it is vectorised and runs on all threads. NaN
// fails both comparisons.
static ValueRange find_extremes(const double *values, int64_t count) {
    enum { MIN_PARALLEL_COUNT = 1 << 17 };
    double min = INFINITY, max = -INFINITY;
#pragma omp parallel for simd reduction(min : min)                                                 \
    reduction(max : max) if (parallel : count >= MIN_PARALLEL_COUNT)
    for (int64_t i = 0; i < count; i++) {
        min = values[i] < min ? values[i] : min;
        max = values[i] > max ? values[i] : max;
    }
    return (ValueRange){.min = min, .max = max};
}

// A sentinel is a conventional marker whose distance from the other values exceeds their range.
// Sets `sentinels` to those at the low and the high end, or to NaN.
static void find_sentinels(const double *values, int64_t count, double sentinels[2]) {
    enum { MIN_OTHERS_FOR_POSITIVE = 3 }; // 999 is also an ordinary value
    const ValueRange all = find_extremes(values, count);
    sentinels[0] = is_conventional_marker(all.min) ? all.min : NAN;
    sentinels[1] = is_conventional_marker(all.max) ? all.max : NAN;
    if (isnan(sentinels[0]) && isnan(sentinels[1]))
        return;
    const ValueRange others = find_range(values, count, sentinels);
    const double distances[2] = {others.min - sentinels[0], sentinels[1] - others.max};
    for (int side = 0; side < 2; side++)
        if (!(distances[side] > others.max - others.min) ||
            (sentinels[side] > 0 && others.count < MIN_OTHERS_FOR_POSITIVE))
            sentinels[side] = NAN;
}

static bool replace_sentinels(const Table *table, int64_t column, double *values, int64_t count,
                              const double sentinels[2], Error *err) {
    const ReadOptions *options = table->options;
    bool is_reported = false;
    for (int64_t i = 0; i < count; i++) {
        if (values[i] != sentinels[0] && values[i] != sentinels[1])
            continue;
        if (!options->allows_missing) {
            error_set(err, ERROR_FAILURE,
                      "%s holds %.12g, which marks a missing value; use --missing interpolate, "
                      "zero or keep, or --nodata none to read it as data",
                      format_column_label(table, column < 0 ? i : column).text, values[i]);
            return table_locate(table, table_get_row_line(table, column < 0 ? 0 : i), err);
        }
        if (!is_reported)
            log_warning("%s: %.12g marks a missing value; --nodata none reads it as data",
                        table->name, values[i]);
        is_reported = true;
        values[i] = NAN;
    }
    return true;
}

bool table_replace_sentinels(const Table *table, int64_t column, double *values, int64_t count,
                             Error *err) {
    if (table->options->ignores_fill || table->options->is_linear_system)
        return true;
    // One marker may hide another at the same end of the range, as -9999 does -999.
    for (;;) {
        double sentinels[2];
        find_sentinels(values, count, sentinels);
        if (isnan(sentinels[0]) && isnan(sentinels[1]))
            return true;
        if (!replace_sentinels(table, column, values, count, sentinels, err))
            return false;
    }
}
