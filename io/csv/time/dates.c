// Dates in text that is not ISO 8601, through strptime.
#include <ctype.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "core/base/memory.h"
#include "core/base/numbers.h"
#include "io/csv/table.h"
#include "io/csv/time/calendar.h"
#include "io/csv/time/iso8601.h"

static const char *const date_patterns[] = {
    "%d.%m.%Y",    "%d/%m/%Y",   "%m/%d/%Y", "%d-%m-%Y",  "%m-%d-%Y",      "%Y.%m.%d",
    "%Y-%m-%d",    "%Y/%m/%d",   "%d %b %Y", "%d-%b-%Y",  "%b %d, %Y",     "%b %d %Y",
    "%Y-%m",       "%Y/%m",      "%m/%Y",    "%b %Y",     "%d.%m.%y",      "%d/%m/%y",
    "%m/%d/%y",    "%d-%b-%y",   "%d %b %y", "%d %b, %Y", "%a, %b %d, %Y", "%a, %d %b %Y",
    "%a %b %d %Y", "%a %d %b %Y"};
static const char *const time_patterns[] = {
    "", " %H:%M:%S", " %H:%M", " %I:%M:%S %p", " %I:%M %p", ", %H:%M:%S", ", %I:%M:%S %p"};

enum { PATTERN_BYTES = 32, PATTERN_COUNT = COUNT_OF(date_patterns) * COUNT_OF(time_patterns) };

static void format_pattern(char pattern[PATTERN_BYTES], int index) {
    snprintf(pattern, PATTERN_BYTES, "%s%s", date_patterns[index / COUNT_OF(time_patterns)],
             time_patterns[index % COUNT_OF(time_patterns)]);
}

// Returns seconds since 1970, or NaN if `cell` does not match `pattern`. A fraction may follow the
// seconds.
static double parse_date(Span cell, const char *pattern) {
    char text[80];
    snprintf(text, sizeof text, "%.*s", (int)min64(span_length(cell), sizeof text), cell.begin);
    struct tm date = {.tm_year = 72, .tm_mday = 1}; // a leap year, for patterns without a year
    char *rest = strptime(text, pattern, &date);
    const bool ends_with_seconds =
        strlen(pattern) > 1 && strchr("ST", pattern[strlen(pattern) - 1]);
    const double fraction = rest && *rest == '.' && ends_with_seconds ? strtod(rest, &rest) : 0;
    const int day = date.tm_mday;
    const double utc_offset = (double)date.tm_gmtoff, seconds = (double)timegm(&date);
    // %Y also accepts two digits, which would make the field order ambiguous.
    return rest && !*rest && date.tm_mday == day && date.tm_year > 100 - 1900
               ? seconds - utc_offset + fraction
               : NAN;
}

bool cell_may_be_date(Span cell) {
    if (span_length(cell) == 0 ||
        (!isdigit((unsigned char)cell.end[-1]) && tolower((unsigned char)cell.end[-1]) != 'm'))
        return false;
    for (int i = 0; i < PATTERN_COUNT; i++) {
        char pattern[PATTERN_BYTES];
        format_pattern(pattern, i);
        if (!isnan(parse_date(cell, pattern)))
            return true;
    }
    return false;
}

// Sets `*parsed_count` to the number of rows before the first that does not match `pattern`.
static bool parse_column(Table *table, int64_t column, const char *pattern,
                         const double *times_of_day, double *timestamps, int64_t *parsed_count,
                         Error *err) {
    Span line = table->first_row;
    for (*parsed_count = 0; *parsed_count < table->row_count;
         ++*parsed_count, text_next_row(&table->text, &line)) {
        if (!row_split(&table->row, line, table->separator, err))
            return false;
        const double date = parse_date(row_get_cell(&table->row, column), pattern);
        if (isnan(date))
            break;
        timestamps[*parsed_count] = date + (times_of_day ? times_of_day[*parsed_count] : 0);
    }
    return true;
}

// Returns 2 if `timestamps` are evenly spaced, 1 if monotonic, and otherwise 0. Reverses them in
// place if the first is later than the last.
static int score_timestamps(double *timestamps, int64_t count) {
    for (int64_t i = 0, is_decreasing = timestamps[0] > timestamps[count - 1];
         is_decreasing && i < count / 2; i++) {
        const double swapped = timestamps[i];
        timestamps[i] = timestamps[count - 1 - i], timestamps[count - 1 - i] = swapped;
    }
    for (int64_t i = 1; i < count; i++)
        if (timestamps[i] < timestamps[i - 1])
            return 0;
    return 1 + (count > 1 && (!timestamps_find_uneven(timestamps, count) ||
                              calendar_fit_monthly_timing(&(Calendar){.unit_seconds = 1},
                                                          timestamps, count, &(Timing){})));
}

// Leaves `best_pattern` empty if no pattern matches every row. Fails if day and month are
// ambiguous.
static bool find_pattern(Table *table, int64_t column, const double *times_of_day,
                         double *timestamps, char best_pattern[PATTERN_BYTES], Error *err) {
    int best_score = -1;
    char tied_pattern[PATTERN_BYTES] = "";
    double best_first = 0, best_last = 0;
    int64_t max_parsed_count = 0;
    for (int i = 0; i < PATTERN_COUNT; i++) {
        char pattern[PATTERN_BYTES];
        format_pattern(pattern, i);
        int64_t parsed_count = 0;
        if (!parse_column(table, column, pattern, times_of_day, timestamps, &parsed_count, err))
            return false;
        max_parsed_count = max64(max_parsed_count, parsed_count);
        if (parsed_count < table->row_count)
            continue;
        const int score = score_timestamps(timestamps, parsed_count);
        if (score > best_score) {
            memcpy(best_pattern, pattern, sizeof pattern);
            tied_pattern[0] = '\0';
            best_score = score;
            best_first = timestamps[0];
            best_last = timestamps[parsed_count - 1];
        } else if (score == best_score &&
                   (timestamps[0] != best_first || timestamps[parsed_count - 1] != best_last)) {
            memcpy(tied_pattern, pattern, sizeof pattern);
        }
    }
    // A late mismatch, such as a row of totals, would otherwise be read as a sample.
    if (max_parsed_count > table->row_count / 2 && max_parsed_count < table->row_count) {
        error_set(err, ERROR_FAILURE,
                  "%s holds no date like those above it; correct it, or delete the line",
                  format_column_label(table, column).text);
        return table_locate(table, table_get_row_line(table, max_parsed_count), err);
    }
    if (tied_pattern[0]) {
        error_set(err, ERROR_FAILURE,
                  "the dates of %s may be day first or month first; add --time-format '%s' or '%s'",
                  format_column_label(table, column).text, best_pattern, tied_pattern);
        return table_locate(table, table->first_row, err);
    }
    return true;
}

bool table_read_dates(Table *table, int64_t column, const double *times_of_day, Error *err) {
    // Python's trailing .%f is removed, since parse_date always accepts a fraction.
    char pattern[128];
    const char *requested_pattern = table->options->time_format,
               *decimals = requested_pattern ? strstr(requested_pattern, ".%f") : nullptr;
    if (decimals && !decimals[3])
        snprintf(pattern, sizeof pattern, "%.*s", (int)(decimals - requested_pattern),
                 requested_pattern),
            requested_pattern = pattern;
    char detected_pattern[PATTERN_BYTES] = "";
    int64_t parsed_count = 0;
    double *timestamps = memory_alloc(table->row_count, sizeof *timestamps, err);
    bool ok = timestamps &&
              (requested_pattern ||
               find_pattern(table, column, times_of_day, timestamps, detected_pattern, err)) &&
              (!(requested_pattern || detected_pattern[0]) ||
               parse_column(table, column, requested_pattern ? requested_pattern : detected_pattern,
                            times_of_day, timestamps, &parsed_count, err));
    if (ok && parsed_count > 0 && parsed_count < table->row_count) {
        error_set(err, ERROR_FAILURE, "'%.*s' is not written as --time-format '%s'",
                  SPAN_ARGS(row_get_cell(&table->row, column)), requested_pattern);
        ok = table_locate(table, table_get_row_line(table, parsed_count), err);
    }
    if (ok && parsed_count > 0)
        table->columns[column] =
            (Column){.kind = CELL_TIMESTAMP, .values = table->dates = timestamps};
    else
        memory_free(timestamps);
    return ok;
}

bool table_read_times_of_day(Table *table, int64_t column, bool follows_date, Error *err) {
    if (!row_split(&table->row, table->first_row, table->separator, err))
        return false;
    const bool has_fraction = span_contains(row_get_cell(&table->row, column), '.');
    const char *const patterns[] = {"%I:%M:%S %p", "%I:%M %p", has_fraction ? "%M:%S" : "%H:%M"};
    const int pattern_count = COUNT_OF(patterns) - (!has_fraction && !follows_date);
    double *seconds = memory_alloc(table->row_count, sizeof *seconds, err);
    if (!seconds)
        return false;
    table->times_of_day = seconds;
    for (int i = 0; i < pattern_count; i++) {
        int64_t row_count = 0;
        if (!parse_column(table, column, patterns[i], nullptr, seconds, &row_count, err))
            return false;
        if (row_count < table->row_count)
            continue;
        // Removes the default date that parse_date adds, and the rounding error that it causes.
        for (int64_t row = 0; row < table->row_count; row++)
            seconds[row] = round(fmod(seconds[row], SECONDS_PER_DAY) * 1e6) / 1e6;
        table->columns[column] = (Column){.kind = CELL_TIMESTAMP, .values = seconds};
        break;
    }
    return true;
}
