// Times of day that are written as the digits hhmmss or hhmm.
#include <math.h>

#include "core/base/memory.h"
#include "io/csv/syntax/column_names.h"
#include "io/csv/table.h"
#include "io/csv/time/iso8601.h"

enum { MIN_ROW_COUNT = 4 };

// Returns the factor that converts the notation named in `heading` to hhmmss, or 0 if none is
// named.
static double find_declared_scale(Span heading) {
    for (Span word = span_consume_word(&heading); span_length(word) > 0;
         word = span_consume_word(&heading)) {
        if (span_equals_ignoring_case(word, "hhmmss"))
            return 1;
        if (span_equals_ignoring_case(word, "hhmm"))
            return 100;
    }
    return 0;
}

// Returns NaN unless `digits` is a time of day.
static double convert_digits(double digits) {
    const double hours = floor(digits / 1e4);
    const double minutes = floor(fmod(digits, 1e4) / 100);
    const double seconds = fmod(digits, 100);
    if (digits < 0 || digits > 240000 || minutes >= 60 || seconds >= 60)
        return NAN;
    return hours * 3600 + minutes * 60 + seconds;
}

static int64_t count_valid_rows(const double *digits, int64_t row_count, double scale) {
    int64_t row = 0;
    while (row < row_count && !isnan(convert_digits(digits[row] * scale)))
        row++;
    return row;
}

// Sets *is_even to whether the digits are evenly spaced as times of day.
static bool test_even_as_times_of_day(const double *digits, int64_t row_count, bool *is_even,
                                      Error *err) {
    double *seconds = memory_alloc(row_count, sizeof *seconds, err);
    if (!seconds)
        return false;
    int day_count = 0;
    for (int64_t row = 0; row < row_count; row++) {
        day_count += row > 0 && digits[row] < digits[row - 1] - 120000;
        seconds[row] = convert_digits(digits[row]) + (double)day_count * SECONDS_PER_DAY;
    }
    *is_even = !timestamps_find_uneven(seconds, row_count);
    memory_free(seconds);
    return true;
}

// Decides whether valid digits with no declared notation are times of day.
static bool infer_hhmmss(Table *table, int64_t column, bool *is_hhmmss, Error *err) {
    const double *digits = table->columns[column].values;
    if (!test_even_as_times_of_day(digits, table->row_count, is_hhmmss, err))
        return false;
    if (!*is_hhmmss || timestamps_find_uneven(digits, table->row_count))
        return true;
    *is_hhmmss = false;
    if (!row_split(&table->row, table->first_row, table->separator, err))
        return false;
    const Span cell = row_get_cell(&table->row, column);
    const double step = digits[1] - digits[0];
    const bool has_six_digits =
        span_length(cell) == 6 && !span_contains(cell, table->number_format.decimal);
    const bool has_minute_steps = digits[0] >= 1e4 && fmod(step, 100) == 0;
    if (step != floor(step) || !(has_six_digits || has_minute_steps))
        return true;
    error_set(err, ERROR_FAILURE,
              "%s starts at %.*s, which may be seconds or hhmmss; add --time-unit s, or name the "
              "column 'time (hhmmss)'",
              format_column_label(table, column).text, SPAN_ARGS(cell));
    return table_locate(table, table->first_row, err);
}

bool table_read_hhmmss(Table *table, int64_t column, Error *err) {
    const ReadOptions *options = table->options;
    if (table->columns[column].kind != CELL_NUMBER || options->time_unit || options->time_scale ||
        table->coordinate_name.begin)
        return true;
    double *values = table->columns[column].values;
    const Span name = row_get_cell(&table->names, column);
    const Span unit = table_get_declared_unit(table, column);
    const double declared_scale = fmax(find_declared_scale(name), find_declared_scale(unit));
    const double scale = fmax(declared_scale, 1);
    const bool has_unit = span_length(unit) > 0 || time_unit_find_in_text(name);
    const bool may_be_hhmmss = is_named_time(name) && !has_unit &&
                               table->row_count >= MIN_ROW_COUNT &&
                               fmax(values[0], values[table->row_count - 1]) >= 100;
    if (!declared_scale && !may_be_hhmmss)
        return true;
    const int64_t valid_count = count_valid_rows(values, table->row_count, scale);
    if (valid_count < table->row_count) {
        if (!declared_scale)
            return true;
        error_set(err, ERROR_FAILURE, "%.10g in %s is not a time of day; correct it",
                  values[valid_count], format_column_label(table, column).text);
        return table_locate(table, table_get_row_line(table, valid_count), err);
    }
    bool is_hhmmss = true;
    if (!declared_scale && !infer_hhmmss(table, column, &is_hhmmss, err))
        return false;
    if (!is_hhmmss)
        return true;
    for (int64_t row = 0; row < table->row_count; row++)
        values[row] = convert_digits(values[row] * scale);
    table->columns[column].kind = CELL_TIMESTAMP;
    return true;
}
