// Recognises a row of sums or means by its values, whatever its label is.
#include <inttypes.h>
#include <math.h>

#include "core/base/log.h"
#include "core/base/numbers.h"
#include "io/csv/table.h"

enum { MIN_SUMMED_ROWS = 6, MIN_AVERAGED_ROWS = 8 };

// Whether the last value exceeds twice each of the SAMPLE_ROW_COUNT values before it, which is rare
// for a sample.
static bool is_last_dominant(const double *values, int64_t count) {
    const double limit = fabs(values[count - 1]) / 2;
    int nonzero_count = 0;
    for (int64_t i = max64(0, count - 1 - SAMPLE_ROW_COUNT); i < count - 1; i++) {
        if (fabs(values[i]) >= limit)
            return false;
        nonzero_count += fabs(values[i]) > 0;
    }
    return isfinite(limit) && nonzero_count >= MIN_SUMMED_ROWS;
}

static bool is_last_sum(const double *values, int64_t count) {
    double sum = 0, magnitude = 0;
    for (int64_t i = 0; i < count - 1; i++) {
        if (isnan(values[i]))
            continue;
        sum += values[i];
        magnitude += fabs(values[i]);
    }
    return isfinite(sum) && fabs(values[count - 1] - sum) <= 1e-7 * magnitude;
}

static bool is_last_row_empty(const Table *table) {
    for (int64_t i = 0; i < table->column_count; i++)
        if (table->columns[i].values && !isnan(table->columns[i].values[table->row_count - 1]))
            return false;
    return true;
}

static bool has_sum_row(const Table *table) {
    bool has_dominant = false;
    for (int64_t i = 0; i < table->column_count; i++)
        has_dominant |= table->columns[i].values &&
                        is_last_dominant(table->columns[i].values, table->row_count);
    if (!has_dominant)
        return false;
    for (int64_t i = 0; i < table->column_count; i++) {
        const double *values = table->columns[i].values;
        if (values && !isnan(values[table->row_count - 1]) &&
            !is_last_sum(values, table->row_count))
            return false;
    }
    return true;
}

// Returns the place value of the last nonzero digit of `value`, which is finite and not 0.
static double find_resolution(double value) {
    enum { MAX_DIGITS = 12 }; // beyond them, the order of summation matters
    double resolution = pow(10, floor(log10(fabs(value))));
    for (int i = 1; i < MAX_DIGITS && fabs(remainder(value, resolution)) > 1e-14 * fabs(value); i++)
        resolution /= 10;
    return resolution;
}

// Estimates the probability that a sample is as near the mean of the others as the last value is.
// Returns NaN if the last value is not that mean, to its digits.
static double estimate_mean_probability(const double *values, int64_t count) {
    const double last = values[count - 1];
    if (!isnormal(last))
        return isinf(last) ? NAN : 1;
    double sum = 0, deviation = 0;
    int64_t value_count = 0;
    for (int64_t i = 0; i < count - 1; i++) {
        if (isnan(values[i]))
            continue;
        sum += values[i];
        deviation += fabs(values[i] - last);
        value_count++;
    }
    const double resolution = find_resolution(last);
    if (value_count < MIN_AVERAGED_ROWS ||
        !(fabs(sum / (double)value_count - last) <= 0.501 * resolution))
        return NAN;
    // Complete periods of a sinusoid begin and end at their mean.
    if (fabs(last - values[0]) < resolution || fabs(last - values[count - 2]) < resolution)
        return 1;
    return fmin(1, resolution * (double)value_count / deviation);
}

static bool has_mean_row(const Table *table) {
    const double max_probability = 1e-6;
    double probability = 1;
    int match_count = 0;
    for (int64_t i = 0; i < table->column_count; i++) {
        if (!table->columns[i].values)
            continue;
        const double column_probability =
            estimate_mean_probability(table->columns[i].values, table->row_count);
        if (isnan(column_probability))
            return false;
        probability *= column_probability;
        match_count += column_probability < 1;
    }
    return match_count >= 2 && probability < max_probability;
}

void table_drop_totals(Table *table) {
    if (table->row_count <= MIN_SUMMED_ROWS || table->options->is_linear_system ||
        table_is_matrix(table))
        return;
    const bool has_sums = has_sum_row(table);
    if (!has_sums && (table->column_count < 2 || !has_mean_row(table)))
        return;
    log_warning("%s: line %" PRId64 " holds the %s of the columns, and is skipped", table->name,
                text_get_line_number(&table->text, table->last_row), has_sums ? "sums" : "means");
    do
        table->row_count--;
    while (is_last_row_empty(table));
}
