// Selects the time column of a table.
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/base/log.h"
#include "core/base/numbers.h"
#include "io/csv/syntax/column_names.h"
#include "io/csv/syntax/value_units.h"
#include "io/csv/table.h"
#include "io/csv/time/iso8601.h"
#include "io/csv/time/timestamps.h"

enum {
    NO_COLUMN = -1,
    MIN_ROWS_TO_INFER = 4,
    MIN_ROWS_IF_UNEVEN = 8, // fewer values may increase by chance
};

static bool is_time(const Table *table, int64_t column) {
    const CellKind kind = table->columns[column].kind;
    return kind == CELL_TIMESTAMP ||
           (kind == CELL_NUMBER && is_named_time(row_get_cell(&table->names, column)));
}

static bool has_time_unit(const Table *table, int64_t column) {
    return time_unit_find_in_text(row_get_cell(&table->names, column)) ||
           time_unit_find_in_text(table_get_declared_unit(table, column));
}

static bool has_length_unit(const Table *table, int64_t column) {
    Span declared = table_get_declared_unit(table, column);
    Span name = row_get_cell(&table->names, column);
    if (span_length(declared) == 0 &&
        span_equals_ignoring_case(span_consume_word(&name), "x")) // "x_mm"
        declared = span_consume_word(&name);
    char unit[MAX_UNIT] = "";
    if (declared.begin)
        snprintf(unit, sizeof unit, "%.*s", SPAN_ARGS(declared));
    return unit_get_dimension(unit) == DIMENSION_LENGTH;
}

// Returns the first row whose step differs from the first step, or 0 if there is none.
static int64_t find_step_change(const double *values, int64_t count) {
    for (int64_t i = 2; i < count; i++)
        if (values[i] - values[i - 1] != values[1] - values[0])
            return i;
    return 0;
}

static bool are_integers(const double *values, int64_t count) {
    for (int64_t i = 0; i < count; i++)
        if (values[i] != rint(values[i]))
            return false;
    return true;
}

// Rigol oscilloscopes number the rows, and give "Start" and "Increment" in the header.
static bool find_setting(const Table *table, const char *name, double *value) {
    for (int64_t i = 0; i < table->names.count; i++)
        if (span_equals_ignoring_case(table->names.cells[i], name))
            return cell_parse(row_get_cell(&table->units, i), table->number_format, value) ==
                       CELL_NUMBER &&
                   isfinite(*value);
    return false;
}

// A column with an unambiguous index name is an index even if it skips values.
static bool is_row_index(const Table *table, int64_t column) {
    static const char *const index_names[] = {"index", "idx", "sample", "row", "frame", nullptr};
    static const char *const possible_index_names[] = {"n",       "no", "nr",   "i",
                                                       "samples", "id", nullptr};
    if (is_time(table, column) || has_time_unit(table, column) || has_length_unit(table, column))
        return false;
    const double *values = table->columns[column].values;
    const Span name = row_get_cell(&table->names, column);
    Span rest = name;
    const Span word = span_consume_word(&rest);
    if (span_matches_any(name, index_names) && table->row_count >= MIN_ROWS_TO_INFER)
        return timestamps_are_increasing(values, table->row_count) &&
               are_integers(values, table->row_count);
    if ((table->row_count > 1 && values[1] != values[0] + 1) ||
        find_step_change(values, table->row_count))
        return false;
    double step = 0;
    return span_matches_any(word, index_names) || span_matches_any(word, possible_index_names) ||
           (is_placeholder_name(name) &&
            (values[0] == 0 || values[0] == 1 || find_setting(table, "Increment", &step)) &&
            table->row_count >= MIN_ROWS_TO_INFER);
}

// An increasing column with another name, such as a swept voltage, is data.
static bool may_be_time(const Table *table, int64_t column) {
    static const char *const words[] = {"age",    "epoch", "zeit", "temps",
                                        "tiempo", "tempo", nullptr};
    const Span name = row_get_cell(&table->names, column);
    Span rest = name;
    return is_placeholder_name(name) || has_time_unit(table, column) ||
           span_matches_any(span_consume_word(&rest), words);
}

// Returns the first data column at or after `first_column`, or NO_COLUMN.
static int64_t find_data_column(const Table *table, int64_t first_column) {
    for (int64_t column = first_column; column < table->column_count; column++)
        if (table->columns[column].values && !table->columns[column].is_axis)
            return column;
    return NO_COLUMN;
}

// Returns the first data column if there are at least two, and otherwise NO_COLUMN.
static int64_t find_leading_column(const Table *table) {
    const int64_t first = find_data_column(table, 0);
    return first != NO_COLUMN && find_data_column(table, first + 1) != NO_COLUMN ? first
                                                                                 : NO_COLUMN;
}

static bool find_requested_column(const Table *table, const char *requested_column, int64_t *column,
                                  Error *err) {
    char *end = nullptr;
    const int64_t number = strtoll(requested_column, &end, 10);
    *column = *end == '\0' && number >= 1 && number <= table->column_count ? number - 1 : NO_COLUMN;
    for (int64_t i = 0; *column == NO_COLUMN && i < table->column_count; i++)
        if (span_equals_ignoring_case(row_get_cell(&table->names, i), requested_column))
            *column = i;
    if (*column == NO_COLUMN)
        return fail(err, "has no column '%s' for --time; give a name or a number up to %" PRId64,
                    requested_column, table->column_count);
    return true;
}

// Prefers an increasing column, since the date in "date,time,value" may be constant.
static int64_t find_named_time_column(const Table *table) {
    int64_t found = NO_COLUMN;
    for (int64_t column = 0; column < table->column_count; column++) {
        if (!is_time(table, column) || table->columns[column].is_axis)
            continue;
        if (timestamps_are_increasing(table->columns[column].values, table->row_count))
            return column;
        if (found == NO_COLUMN)
            found = column;
    }
    return found;
}

static bool is_coordinate(const Table *table, int64_t column) {
    return !is_time(table, column) && (is_named_coordinate(row_get_cell(&table->names, column)) ||
                                       has_length_unit(table, column));
}

// Finds a monotonic leading column such as depth.
static int64_t find_coordinate(const Table *table) {
    const int64_t column = find_leading_column(table);
    if (column == NO_COLUMN || table->row_count < MIN_ROWS_TO_INFER ||
        !is_coordinate(table, column))
        return NO_COLUMN;
    const double *values = table->columns[column].values;
    bool is_decreasing = true;
    for (int64_t row = 1; is_decreasing && row < table->row_count; row++)
        is_decreasing = values[row] < values[row - 1];
    return is_decreasing || timestamps_are_increasing(values, table->row_count) ? column
                                                                                : NO_COLUMN;
}

static int64_t find_increasing_column(const Table *table) {
    const int64_t column = find_leading_column(table);
    if (column == NO_COLUMN || table->row_count < MIN_ROWS_TO_INFER)
        return NO_COLUMN;
    const double *values = table->columns[column].values;
    const bool is_likely_time =
        (timestamps_are_increasing(values, table->row_count) &&
         (table->row_count >= MIN_ROWS_IF_UNEVEN ||
          !timestamps_find_uneven(values, table->row_count))) ||
        (may_be_time(table, column) && timestamps_are_quantized(values, table->row_count));
    if (!is_likely_time)
        return NO_COLUMN;
    if (may_be_time(table, column))
        return column;
    log_warning("%s: %s is read as a channel; if it is time, add --time %" PRId64, table->name,
                format_column_label(table, column).text, column + 1);
    return NO_COLUMN;
}

static void apply_index_column(Table *table, int64_t column, Axis *time) {
    double start = 0, step = 0;
    if (find_setting(table, "Start", &start) && find_setting(table, "Increment", &step) &&
        step > 0 && isnormal(step)) {
        Timing timing = timestamps_fit_timing((double[]){0, step}, 2, 1);
        timing.start = start + table->columns[column].values[0] * step;
        time->is_unit_assumed = true;
        table_set_timing(table, column, timing, time);
    } else {
        log_warning("%s: %s counts the rows, and is left out; --time none keeps it", table->name,
                    format_column_label(table, column).text);
    }
}

// LabVIEW repeats the time before each channel, and archives repeat the date as a decimal year.
static bool is_duplicate_time(const Table *table, int64_t column, int64_t time_column,
                              const Axis *time) {
    if (time_column == NO_COLUMN || !table->columns[column].values || time->rate == 0 ||
        table->uneven_times)
        return false;
    const Span name = row_get_cell(&table->names, column),
               time_name = row_get_cell(&table->names, time_column);
    bool is_duplicate = strcmp(time->unit, "year") == 0
                            ? table->columns[time_column].kind == CELL_TIMESTAMP
                            : span_length(name) > 0 &&
                                  span_length(name) == span_length(time_name) &&
                                  memcmp(name.begin, time_name.begin, span_length(time_name)) == 0;
    for (int64_t row = 0; is_duplicate && row < table->row_count; row++)
        is_duplicate = fabs(table->columns[column].values[row] -
                            axis_get_coordinate(time, (double)row)) <= axis_get_spacing(time);
    return is_duplicate;
}

// Removes the suffix that distinguishes "time2" or "time.1" from "time".
static Span strip_serial_number(Span name) {
    while (name.end > name.begin && strchr("0123456789._ ", name.end[-1]))
        name.end--;
    return name;
}

// A time column that is repeated before each channel must be the same each time.
static bool check_repeated_time(const Table *table, int64_t time_column, const Axis *time,
                                Error *err) {
    if (time_column == NO_COLUMN || table->columns[time_column].kind != CELL_NUMBER ||
        table->uneven_times)
        return true;
    const Span name = strip_serial_number(row_get_cell(&table->names, time_column));
    const double *expected = table->columns[time_column].values;
    const double tolerance =
        (expected[table->row_count - 1] - expected[0]) / (double)(table->row_count - 1) / 2;
    for (int64_t i = time_column + 2; time->rate && i + 1 < table->column_count; i++) {
        if (!is_time(table, i) ||
            !spans_are_equal(name, strip_serial_number(row_get_cell(&table->names, i))))
            continue;
        for (int64_t row = 0; row < table->row_count; row++) {
            if (fabs(table->columns[i].values[row] - expected[row]) <= tolerance)
                continue;
            error_set(err, ERROR_FAILURE,
                      "%s is %.10g where %s is %.10g, so the channels have different times; "
                      "choose with --time and --channel",
                      format_column_label(table, i).text, table->columns[i].values[row],
                      format_column_label(table, time_column).text, expected[row]);
            return table_locate(table, table_get_row_line(table, row), err);
        }
    }
    return true;
}

// Without a rate from elsewhere, a time column that cannot be read would hide gaps.
static bool check_unread_time(const Table *table, Error *err) {
    for (int64_t i = 0; i < table->column_count; i++) {
        if (table->columns[i].kind != CELL_TEXT || !is_named_time(row_get_cell(&table->names, i)))
            continue;
        error_set(err, ERROR_FAILURE,
                  "%s holds times in an unknown form; give their pattern with --time-format, or "
                  "use --time none --fs RATE to ignore them",
                  format_column_label(table, i).text);
        return table_locate(table, table->first_row, err);
    }
    return true;
}

// Excludes the time columns other than `time_column` from the data.
static void exclude_time_columns(Table *table, int64_t time_column, const Axis *time) {
    for (int64_t i = 0; i < table->column_count; i++) {
        Column *column = &table->columns[i];
        const bool is_time_column =
            is_time(table, i) && (column->kind == CELL_TIMESTAMP ||
                                  (!table->options->is_linear_system &&
                                   timestamps_are_increasing(column->values, table->row_count)));
        if (column->is_axis || !(is_time_column || is_duplicate_time(table, i, time_column, time)))
            continue;
        column->is_axis = true;
        log_warning("%s: %s holds time, and is left out", table->name,
                    format_column_label(table, i).text);
    }
}

// pandas leaves the name of its index column empty.
static void exclude_pandas_index(Table *table) {
    const double *values = table->columns->values;
    if (table->names.count < 2 || span_length(row_get_cell(&table->names, 0)) || !values ||
        !are_integers(values, table->row_count))
        return;
    table->columns->is_axis = true;
    log_warning("%s: column 1 has no name, and is left out as an index", table->name);
}

// Adds a date column to the time-of-day column after it, so that time continues past midnight.
static void join_date_and_time(Table *table) {
    for (int64_t i = 1; i < table->column_count; i++) {
        Column *date = &table->columns[i - 1], *time_of_day = &table->columns[i];
        bool is_pair = date->kind == CELL_TIMESTAMP && time_of_day->kind == CELL_TIMESTAMP;
        for (int64_t row = 0; is_pair && row < table->row_count; row++) {
            const double days = date->values[row] / SECONDS_PER_DAY;
            is_pair = !(days - floor(days) > 0) &&
                      !(fabs(time_of_day->values[row]) > 2 * SECONDS_PER_DAY);
        }
        if (!is_pair)
            continue;
        for (int64_t row = 0; row < table->row_count; row++)
            time_of_day->values[row] += date->values[row];
        date->is_axis = true;
        return;
    }
}

// Merges year and month columns, as in climate records, into a decimal year.
static void join_year_and_month(Table *table) {
    for (int64_t i = 1; i < table->column_count; i++) {
        Column *year = &table->columns[i - 1], *month = &table->columns[i];
        if (!year->values || !month->values || table->row_count < 2 ||
            !span_equals_ignoring_case(row_get_cell(&table->names, i - 1), "year") ||
            !span_equals_ignoring_case(row_get_cell(&table->names, i), "month") ||
            !timestamps_find_uneven(year->values, table->row_count))
            continue;
        for (int64_t row = 0; row < table->row_count; row++)
            year->values[row] += (month->values[row] - 1) / 12;
        month->is_axis = true;
    }
}

// Parses a text column as dates if there is no other time column, or if times of day follow it.
static bool find_dates(Table *table, int64_t *column, Error *err) {
    const int64_t named_column = *column;
    for (int64_t i = 0; !table->dates && i < table->column_count; i++) {
        const Column *next =
            i + 1 < table->column_count && table->columns[i + 1].kind == CELL_TIMESTAMP
                ? &table->columns[i + 1]
                : nullptr;
        const double *time_of_day =
            next && fabs(next->values[0]) < 2 * SECONDS_PER_DAY ? next->values : nullptr;
        const bool should_parse =
            table->options->time_format ||
            (table->columns[i].kind == CELL_TEXT &&
             (named_column == NO_COLUMN || (named_column == i + 1 && time_of_day)));
        if (should_parse && !table_read_dates(table, i, time_of_day, err))
            return false;
        if (table->dates) {
            *column = i;
            table->columns[i + (time_of_day != nullptr)].is_axis = true;
        }
    }
    return table->dates || !table->options->time_format ||
           fail(err, "no column is written as --time-format '%s'", table->options->time_format);
}

static bool select_time_column(Table *table, const char *requested_column, bool allows_inference,
                               int64_t *column, Error *err) {
    if (!requested_column) {
        *column = find_named_time_column(table);
        return !allows_inference || find_dates(table, column, err);
    }
    return find_requested_column(table, requested_column, column, err) &&
           ((table->columns[*column].values && !table->options->time_format) ||
            table_read_dates(table, *column, nullptr, err)) &&
           ((table->options->time_format ? table->dates : table->columns[*column].values) ||
            fail(err,
                 "%s holds neither numbers nor dates that gsig can read; give their pattern with "
                 "--time-format",
                 format_column_label(table, *column).text));
}

static bool apply_declared_rate(const Table *table, Axis *time, Error *err) {
    double rate = 0;
    if (!table_find_declared_rate(table, &rate, err))
        return false;
    if (rate == 0)
        return true;
    *time = make_time_axis(rate, "s");
    log_warning("%s: its header gives the rate, %.10g Hz; --time none ignores it", table->name,
                rate);
    return true;
}

static bool read_text_times(Table *table, Error *err) {
    if (table->options->time_format)
        return true;
    if (!row_split(&table->row, table->first_row, table->separator, err))
        return false;
    for (int64_t i = 0; i < table->column_count; i++) {
        if (table->columns[i].kind != CELL_TEXT ||
            !span_contains(row_get_cell(&table->row, i), ':'))
            continue;
        const bool follows_date = i > 0 && cell_may_be_date(row_get_cell(&table->row, i - 1));
        const bool is_dated = cell_may_be_date(row_get_cell(&table->row, i));
        if (!is_dated && (follows_date || is_named_time(row_get_cell(&table->names, i))))
            return table_read_times_of_day(table, i, follows_date, err);
    }
    return true;
}

bool table_find_time(Table *table, const char *requested_column, bool allows_inference, Axis *time,
                     Error *err) {
    if (!read_text_times(table, err))
        return false;
    join_date_and_time(table);
    if (requested_column && strcmp(requested_column, "none") == 0) {
        exclude_time_columns(table, NO_COLUMN, time);
        if (table->options->is_linear_system)
            exclude_pandas_index(table);
        return true;
    }
    table_join_date_parts(table);
    join_year_and_month(table);
    int64_t column = NO_COLUMN;
    if (!select_time_column(table, requested_column, allows_inference, &column, err))
        return false;
    if (column != NO_COLUMN)
        table->columns[column].is_axis = true;

    const int64_t leading_column_index = allows_inference ? find_leading_column(table) : NO_COLUMN;
    const bool has_index = leading_column_index != NO_COLUMN &&
                           (column == NO_COLUMN || leading_column_index < column) &&
                           is_row_index(table, leading_column_index);
    if (has_index)
        table->columns[leading_column_index].is_axis = true;
    if (column == NO_COLUMN && allows_inference)
        column = find_coordinate(table);
    if (column == NO_COLUMN && allows_inference && !has_index)
        column = find_increasing_column(table);
    if (column != NO_COLUMN && is_coordinate(table, column)) {
        table->coordinate_name = row_get_cell(&table->names, column);
        strip_name_unit(&table->coordinate_name);
    }
    if (column != NO_COLUMN && !table_read_time_axis(table, column, time, err))
        return false;
    if (!requested_column && !check_repeated_time(table, column, time, err))
        return false;
    const int64_t uneven_row =
        has_index && column == NO_COLUMN
            ? find_step_change(table->columns[leading_column_index].values, table->row_count)
            : 0;
    if (uneven_row)
        return table_fail_uneven(table, "the index", leading_column_index, uneven_row,
                                 "use --time none --fs RATE to ignore it", err);
    if (has_index)
        apply_index_column(table, leading_column_index, time);
    if (allows_inference && !time->unit[0] && !apply_declared_rate(table, time, err))
        return false;
    if (allows_inference && !time->unit[0] && !table->options->grid_rate &&
        !check_unread_time(table, err))
        return false;
    exclude_time_columns(table, column, time);
    return true;
}
