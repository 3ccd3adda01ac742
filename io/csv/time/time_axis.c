// Derives the unit, rate and start of an axis from a time column.
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "core/base/log.h"
#include "core/base/memory.h"
#include "core/base/numbers.h"
#include "core/data/statistics/quantile.h"
#include "io/csv/syntax/column_names.h"
#include "io/csv/syntax/value_units.h"
#include "io/csv/table.h"
#include "io/csv/time/calendar.h"
#include "io/csv/time/iso8601.h"
#include "io/csv/time/timestamps.h"
#include "io/file/encoding.h"

// Copies an unknown unit in brackets, as in "age (kyr)", to `time->unit`.
static void read_bracketed_unit(Span name, Axis *time) {
    while (name.begin < name.end && *name.begin != '(' && *name.begin != '[')
        name.begin++;
    static const char *const time_scales[] = {"utc",   "gmt",   "local", "unix",
                                              "posix", "epoch", nullptr};
    const Span word = span_consume_word(&name);
    if (span_length(word) > 0 && !span_matches_any(word, time_scales))
        unit_set_if_valid(time->unit, word.begin, span_length(word));
}

// Finds the unit in "angle (gon)" or "depth_m".
static void find_coordinate_unit(Span name, Axis *axis) {
    read_bracketed_unit(name, axis);
    span_consume_word(&name);
    const Span word = span_consume_word(&name);
    if (span_length(word) > 0 && is_unit_symbol(word))
        unit_set_if_valid(axis->unit, word.begin, span_length(word));
}

// Returns the counts per second. Loggers count milli-, micro- or nanoseconds since 1970, which
// would be implausible dates as seconds.
static double infer_epoch_scale(double timestamp) {
    static const double scales[] = {1e3, 1e6, 1e9}, year_2001 = 1e9, year_2096 = 4e9;
    for (int i = 0; i < COUNT_OF(scales); i++)
        if (timestamp >= year_2001 * scales[i] && timestamp < year_2096 * scales[i])
            return scales[i];
    return 1;
}

// Sets `time->unit`, and returns the number of column counts per axis unit.
static double find_unit(const Table *table, int64_t column, Axis *time) {
    if (table->columns[column].kind == CELL_TIMESTAMP) {
        time->is_unit_assumed = false;
        return 1;
    }
    if (table->options->time_scale)
        return 1 / table->options->time_scale;
    const Span name = row_get_cell(&table->names, column);
    const Span declared = table_get_declared_unit(table, column);
    if (table->coordinate_name.begin) {
        unit_set(time->unit, unnamed_unit);
        if (declared.begin)
            unit_set_if_valid(time->unit, declared.begin, span_length(declared));
        else
            find_coordinate_unit(name, time);
        time->is_unit_assumed = strcmp(time->unit, unnamed_unit) == 0;
        return 1;
    }
    const Span heading = time_unit_find_in_text(declared) ? declared : name;
    const Unit *unit = time_unit_find_in_text(heading);
    if (unit)
        snprintf(time->unit, sizeof time->unit, "%s", unit->base_unit);
    else
        read_bracketed_unit(name, time);
    time->is_unit_assumed = !unit && !time->unit[0];
    if (!time->is_unit_assumed)
        return unit ? unit->per_unit / parse_unit_factor(heading) : 1;
    return infer_epoch_scale(table->columns[column].values[0]);
}

static bool check_finite(Table *table, int64_t column, Error *err) {
    int64_t row = 0;
    while (row < table->row_count && isfinite(table->columns[column].values[row]))
        row++;
    if (row == table->row_count)
        return true;
    const Span line = table_get_row_line(table, row);
    if (!row_split(&table->row, line, table->separator, err))
        return false;
    const Span cell = row_get_cell(&table->row, column);
    error_set(err, ERROR_FAILURE,
              "time in %s is %s%.*s; correct it, or use --time none --fs RATE to ignore time",
              format_column_label(table, column).text, span_length(cell) ? "" : "empty",
              SPAN_ARGS(cell));
    return table_locate(table, line, err);
}

bool table_fail_uneven(Table *table, const char *subject, int64_t column, int64_t row,
                       const char *advice, Error *err) {
    const Span previous_line = table_get_row_line(table, row - 1);
    const Span line = table_get_row_line(table, row);
    char previous_text[48];
    if (!row_split(&table->row, previous_line, table->separator, err))
        return false;
    snprintf(previous_text, sizeof previous_text, "%.*s",
             SPAN_ARGS(row_get_cell(&table->row, column)));
    if (!row_split(&table->row, line, table->separator, err))
        return false;
    error_set(err, ERROR_FAILURE, "%s in %s is uneven: it goes from %s to %.*s; %s", subject,
              format_column_label(table, column).text, previous_text,
              SPAN_ARGS(row_get_cell(&table->row, column)), advice);
    return table_locate(table, line, err);
}

void table_set_timing(const Table *table, int64_t column, Timing timing, Axis *time) {
    if (!time->unit[0])
        unit_set(time->unit, "s");
    const char *requested_unit = table->options->time_unit;
    const char *unit = requested_unit && time->is_unit_assumed ? requested_unit : time->unit;
    const bool is_in_seconds = strcmp(unit, "s") == 0;
    time->rate = timing.rate, time->start = timing.start;
    log_warning("%s: %s is %s: %.10g %s%s, from %.14g %s", table->name,
                format_column_label(table, column).text,
                table->coordinate_name.begin ? "the axis" : "time", time->rate,
                is_in_seconds ? "Hz" : "per ", is_in_seconds ? "" : unit, time->start, unit);
}

static void reverse_rows(Table *table) {
    table->is_reversed = true;
    for (const Column *column = table->columns; column < table->columns + table->column_count;
         column++)
        for (int64_t low = 0, high = table->row_count - 1; column->values && low < high;
             low++, high--) {
            const double swapped = column->values[low];
            column->values[low] = column->values[high], column->values[high] = swapped;
        }
}

// Adds a day at each midnight to times of day that have no date.
static void unwrap_midnights(double *timestamps, int64_t count) {
    double day_count = 0;
    for (int64_t i = 1; i < count && timestamps[0] >= 0 && timestamps[0] < SECONDS_PER_DAY; i++) {
        day_count +=
            timestamps[i] < SECONDS_PER_DAY && timestamps[i] + day_count * SECONDS_PER_DAY <
                                                   timestamps[i - 1] - SECONDS_PER_DAY * 0.75;
        timestamps[i] += day_count * SECONDS_PER_DAY;
    }
}

static bool is_decreasing(const double *timestamps, int64_t count) {
    int64_t i = 1;
    while (i < count && timestamps[i] < timestamps[i - 1])
        i++;
    return i == count;
}

// Whether rows with equal timestamps may be interleaved sensors: a column is text, or repeats with
// the same period.
static bool has_interleaved_sensors(const Table *table, const double *timestamps) {
    int64_t period = 1;
    while (timestamps[period] == timestamps[0])
        period++;
    for (const Column *column = table->columns; column < table->columns + table->column_count;
         column++) {
        bool is_periodic = column->values && period > 1 && column->values[0] != column->values[1];
        for (int64_t row = period; is_periodic && row < table->row_count; row++)
            is_periodic = column->values[row] == column->values[row - period];
        if (is_periodic || column->kind == CELL_TEXT)
            return true;
    }
    return false;
}

static bool find_median_step(const double *timestamps, int64_t count, double *step, Error *err) {
    double *steps = memory_alloc(count - 1, sizeof *steps, err);
    if (!steps)
        return false;
    for (int64_t i = 1; i < count; i++)
        steps[i - 1] = timestamps[i] - timestamps[i - 1];
    *step = quantile(steps, count - 1, 0.5);
    memory_free(steps);
    return true;
}

// A time column and its scale.
typedef struct {
    int64_t column;
    double *timestamps;
    double per_unit; // counts per axis unit
    Calendar calendar;
} TimeColumn;

static bool plan_grid(Table *table, const TimeColumn *time_column, double step, Timing *timing,
                      Error *err) {
    double *timestamps = time_column->timestamps, step_count = 0;
    const int64_t last = table->row_count - 1;
    for (int64_t row = 1; row <= last; row++) {
        if (timestamps[row] < timestamps[row - 1] ||
            (step == 0 && timestamps[row] == timestamps[row - 1]))
            return table_fail_uneven(table, "time", time_column->column, row,
                                     "--regrid needs it to rise", err);
        step_count += step > 0 ? round((timestamps[row] - timestamps[row - 1]) / step) : 0;
    }
    // The total span gives a more precise step than any single difference.
    const double default_rate = fmax(step_count, 1) * time_column->per_unit /
                                (timestamps[last] - timestamps[0]),
                 requested_rate = table->options->grid_rate;
    *timing =
        (Timing){requested_rate ? requested_rate
                                : timestamps_round_rate(default_rate, 0.01 / fmax(step_count, 1)),
                 timestamps[0] / time_column->per_unit};
    for (int64_t row = 0; row <= last; row++)
        timestamps[row] /= time_column->per_unit;
    table->uneven_times = timestamps;
    return true;
}

// Distinguishes an exact clock with dropped samples from packets that arrive in bursts.
static bool has_exact_steps(const double *timestamps, int64_t count, double step) {
    int64_t exact_count = 0;
    for (int64_t i = 1; i < count; i++)
        exact_count += fabs(timestamps[i] - timestamps[i - 1] - step) < step / 100;
    return exact_count > count * 8 / 10;
}

// Fits `timing` to uneven timestamps. `timing->rate` stays 0 if samples are missing.
static bool fit_timing(Table *table, const TimeColumn *time_column, Axis *time, Timing *timing,
                       Error *err) {
    const double *timestamps = time_column->timestamps;
    const int64_t row_count = table->row_count;
    if (time_column->calendar.unit_seconds &&
        calendar_fit_monthly_timing(&time_column->calendar, timestamps, row_count, timing)) {
        unit_set(time->unit, "year");
        return true;
    }
    double step = 0;
    if (!find_median_step(timestamps, row_count, &step, err))
        return false;
    if (table->options->should_regrid)
        return plan_grid(table, time_column, step, timing, err);

    const bool is_in_seconds = !time->unit[0] || strcmp(time->unit, "s") == 0;
    double declared_rate = 0;
    if (is_in_seconds && !table_find_declared_rate(table, &declared_rate, err))
        return false;
    const double mean_rate = (double)(row_count - 1) * time_column->per_unit /
                             (timestamps[row_count - 1] - timestamps[0]);
    const double residual_range =
        timestamps_get_residual_range(timestamps, row_count) / time_column->per_unit;
    const ColumnLabel name = format_column_label(table, time_column->column);
    // With more jitter than this, in steps, treating the samples as uniform would distort the
    // signal.
    const double max_jitter = 0.24;
    if (timestamps_are_jittered(timestamps, row_count, step) &&
        residual_range * mean_rate < max_jitter) {
        *timing = timestamps_fit_timing(timestamps, row_count, time_column->per_unit);
        log_warning(
            "%s: the stamps of %s jitter by %.2g of a step, and are taken as even; --regrid "
            "interpolates",
            table->name, name.text, residual_range * mean_rate);
    } else if (fabs(declared_rate / mean_rate - 1) < 0.02 &&
               !has_exact_steps(timestamps, row_count, step)) {
        *timing = (Timing){declared_rate, timestamps[0] / time_column->per_unit};
        log_warning(
            "%s: the stamps of %s stray by %.3g steps, so the header's rate is taken; --regrid "
            "follows the stamps",
            table->name, name.text, residual_range * mean_rate);
    } else if (timestamps_are_quantized(timestamps, row_count) &&
               !has_interleaved_sensors(table, timestamps)) {
        *timing = timestamps_fit_quantized_timing(timestamps, row_count, time_column->per_unit);
        log_warning(
            "%s: the stamps of %s repeat, and are taken as rounded; --time none --fs RATE ignores "
            "them",
            table->name, name.text);
    }
    return true;
}

// Matches the first word of "Date", "DateTime" or "date_utc".
static bool is_named_date(Span name) {
    return span_matches_any(span_consume_word(&name),
                            (const char *const[]){"date", "datetime", nullptr});
}

// In a column with a name such as "date", numbers may be YYYYMMDD or spreadsheet serial days.
static Calendar find_calendar(Table *table, TimeColumn *time_column, Axis *time) {
    const Column *column = &table->columns[time_column->column];
    Calendar calendar = {.unit_seconds = column->kind == CELL_TIMESTAMP};
    const bool has_no_unit = column->kind == CELL_NUMBER && time->is_unit_assumed &&
                             time_column->per_unit == 1 && !table->coordinate_name.begin;
    const bool may_be_digits = has_no_unit && !table->options->time_unit;
    if (may_be_digits &&
        calendar_convert_timestamp_digits(time_column->timestamps, table->row_count)) {
        time->is_unit_assumed = false;
        return (Calendar){.unit_seconds = 1};
    }
    const bool has_date_numbers =
        has_no_unit &&
        (is_named_date(row_get_cell(&table->names, time_column->column)) ||
         (may_be_digits && calendar_has_date_digits(time_column->timestamps, table->row_count)));
    if (has_date_numbers)
        calendar = calendar_convert_date_numbers(time_column->timestamps, table->row_count);
    if (calendar.unit_seconds &&
        (has_date_numbers ||
         (column->values == table->dates &&
          calendar_has_integer_days(time_column->timestamps, table->row_count)))) {
        time_column->per_unit = SECONDS_PER_DAY / calendar.unit_seconds;
        unit_set(time->unit, "day"), time->is_unit_assumed = false;
    }
    return calendar;
}

// Whether `number` is in 1982 to 2050 as a spreadsheet serial day, a MATLAB datenum or a Julian
// date.
static bool is_recent_day_number(double number) {
    static const double origins[] = {0, 693960, 2415018.5};
    const double first_day = 30000, last_day = 55000;
    for (int i = 0; i < COUNT_OF(origins); i++)
        if (number >= origins[i] + first_day && number <= origins[i] + last_day)
            return true;
    return false;
}

// Whether `timing` fits day numbers at a common logging interval. gsig writes seconds in a column
// named "time", so for that name only intervals of up to an hour match.
static bool resembles_day_numbers(Timing timing, bool is_named_time_exactly) {
    static const double intervals[] = {1,     2,     5,     10,    15,    20,    30,   60,
                                       120,   300,   600,   900,   1200,  1800,  3600, 7200,
                                       10800, 14400, 21600, 43200, 86400, 604800};
    const double hour = 3600;
    const double interval = SECONDS_PER_DAY / timing.rate;
    if (!is_recent_day_number(timing.start) || (is_named_time_exactly && interval > 1.5 * hour))
        return false;
    for (int i = 0; i < COUNT_OF(intervals); i++)
        if (fabs(interval / intervals[i] - 1) < 2e-3)
            return true;
    return false;
}

// Numbers without a unit are taken as seconds. Fails if their magnitude suggests another unit.
static bool check_assumed_seconds(const Table *table, int64_t column, Timing timing, Error *err) {
    const ReadOptions *options = table->options;
    if (options->grid_rate || options->time_unit || options->time_scale)
        return true;
    const bool is_named_time_exactly =
        span_equals_ignoring_case(row_get_cell(&table->names, column), "time");
    const double step_days = 1 / timing.rate / SECONDS_PER_DAY;
    const bool has_integer_day_step = fabs(step_days - round(step_days)) < 1e-6;
    if (resembles_day_numbers(timing, is_named_time_exactly))
        error_set(err, ERROR_FAILURE,
                  "%s starts at %.10g, which may count seconds or a spreadsheet's days; add "
                  "--time-unit s or --time-unit day",
                  format_column_label(table, column).text, timing.start);
    else if (timing.start > 1e10 || (timing.rate < 1e-6 && !has_integer_day_step))
        error_set(err, ERROR_FAILURE,
                  "%s has no unit, and is too large for seconds; give the seconds in one count, "
                  "such as --time-scale 1e-9",
                  format_column_label(table, column).text);
    else
        return true;
    return table_locate(table, table->first_row, err);
}

bool table_read_time_axis(Table *table, int64_t column, Axis *time, Error *err) {
    TimeColumn time_column = {.column = column, .timestamps = table->columns[column].values};
    table->columns[column].is_axis = true;
    if (table->row_count < 2)
        return fail(err, "one row of time gives no rate; use --time none");
    if (!check_finite(table, column, err))
        return false;
    if (!table_read_hhmmss(table, column, err))
        return false;
    if (table->columns[column].kind == CELL_TIMESTAMP)
        unwrap_midnights(time_column.timestamps, table->row_count);
    if (is_decreasing(time_column.timestamps, table->row_count)) {
        reverse_rows(table);
        log_warning(
            "%s: its rows run from the newest, and are read from the last; --time none keeps "
            "their order",
            table->name);
    }
    Axis axis = *time;
    time_column.per_unit = find_unit(table, column, &axis);
    time_column.calendar = find_calendar(table, &time_column, &axis);

    Timing timing = {};
    const int64_t uneven_row = timestamps_find_uneven(time_column.timestamps, table->row_count);
    const bool may_be_monthly = time_column.per_unit != 1 && time_column.calendar.unit_seconds;
    if (may_be_monthly && calendar_fit_monthly_timing(&time_column.calendar, time_column.timestamps,
                                                      table->row_count, &timing))
        unit_set(axis.unit, "year");
    else if (!uneven_row && !(table->options->should_regrid && table->options->grid_rate))
        timing =
            timestamps_fit_timing(time_column.timestamps, table->row_count, time_column.per_unit);
    else if (!fit_timing(table, &time_column, &axis, &timing, err))
        return false;
    if (timing.rate == 0 && uneven_row)
        return table_fail_uneven(
            table, table->coordinate_name.begin ? "the axis" : "time", column, uneven_row,
            time_column.timestamps[uneven_row] <= time_column.timestamps[uneven_row - 1]
                ? "use --time none --fs RATE to ignore it"
                : "use --regrid to interpolate, or --time none --fs RATE to ignore it",
            err);
    if (!isnormal(timing.rate) || !isfinite(timing.start))
        return fail(err, "%s gives no usable rate; use --time none --fs RATE",
                    format_column_label(table, column).text);
    if (axis.is_unit_assumed && time_column.per_unit == 1 && !table->coordinate_name.begin &&
        !check_assumed_seconds(table, column, timing, err))
        return false;
    // An axis in days starts at 1970, whatever the notation of the dates.
    if (strcmp(axis.unit, "day") == 0)
        timing.start -= time_column.calendar.epoch_offset;
    *time = axis;
    table_set_timing(table, column, timing, time);
    return true;
}

bool table_regrid(Table *table, int64_t channel_count, const Axis *time, Array *array, Error *err) {
    enum { MAX_GROWTH_FACTOR = 1000 };
    const double *timestamps = table->uneven_times;
    const int64_t row_count = table->row_count;
    const double step_count =
        floor((timestamps[row_count - 1] - timestamps[0]) * time->rate + 1e-6);
    if (step_count > (double)row_count * MAX_GROWTH_FACTOR)
        return fail(err,
                    "--regrid would make %.3g samples of %" PRId64
                    ", and the limit is %d times as many; give a lower --fs",
                    step_count, row_count, MAX_GROWTH_FACTOR);
    const int64_t count = (int64_t)step_count + 1;
    Buffer *buffer =
        buffer_alloc(DEVICE_CPU, multiply_sizes(channel_count, count), sizeof(double), err);
    if (!buffer)
        return false;
    double *resampled = buffer_get_address(buffer);
    for (const Column *column = table->columns;
         table->options->ignores_fill && column < table->columns + table->column_count; column++)
        for (int64_t row = 0; column->values && !column->is_axis && row < row_count; row++)
            column->values[row] =
                column->values[row] == table->options->nodata ? NAN : column->values[row];
    for (int64_t i = 0, row = 0; i < count; i++) {
        const double sample_time = (double)i / time->rate;
        while (row + 2 < row_count && timestamps[row + 1] - timestamps[0] <= sample_time)
            row++;
        const double step = timestamps[row + 1] - timestamps[row],
                     weight =
                         step > 0 ? (sample_time - (timestamps[row] - timestamps[0])) / step : 1;
        for (int64_t column = 0, channel = 0; column < table->column_count; column++) {
            const double *values = table->columns[column].values;
            if (values && !table->columns[column].is_axis)
                resampled[channel++ * count + i] =
                    weight < 1e-9       ? values[row]
                    : weight > 1 - 1e-9 ? values[row + 1]
                                        : values[row] + weight * (values[row + 1] - values[row]);
        }
    }
    log_warning("%s: %" PRId64 " rows are interpolated to %" PRId64 " samples", table->name,
                row_count, count);
    array_free(array);
    array_set_buffer(array, buffer);
    table->row_count = count;
    return true;
}
