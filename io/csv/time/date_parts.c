// Dates that are split over columns, as weather stations and buoys write them.
#include <math.h>
#include <time.h>

#include "io/csv/table.h"

enum { YEAR, MONTH, DAY, HOUR, MINUTE, SECOND, PART_COUNT };

static const struct {
    double min, max;
    const char *const names[6];
} parts[PART_COUNT] = {
    [YEAR] = {1000, 9999, {"year", "yr", "yyyy", "yy"}},
    [MONTH] = {1, 12, {"month", "mon", "mo", "mm"}},
    [DAY] = {1, 31, {"day", "dy", "dd"}},
    [HOUR] = {0, 24, {"hour", "hr", "hh"}},
    [MINUTE] = {0, 59, {"minute", "min", "mn", "mm"}},
    [SECOND] = {0, 60, {"second", "sec", "ss"}},
};

static bool is_date_part(const Table *table, int64_t column, int part) {
    if (column >= table->column_count || table->columns[column].kind != CELL_NUMBER ||
        !span_matches_any(row_get_cell(&table->names, column), parts[part].names))
        return false;
    const double *values = table->columns[column].values;
    for (int64_t row = 0; row < table->row_count; row++) {
        const bool is_in_range = values[row] >= parts[part].min && values[row] <= parts[part].max;
        if (!is_in_range || (part < HOUR && values[row] != floor(values[row])))
            return false;
    }
    return true;
}

static void join_columns(Column *columns, int part_count, int64_t row_count) {
    static const double unit_seconds[PART_COUNT] = {[HOUR] = 3600, [MINUTE] = 60, [SECOND] = 1};
    for (int64_t row = 0; row < row_count; row++) {
        struct tm date = {.tm_year = (int)columns[YEAR].values[row] - 1900,
                          .tm_mon = (int)columns[MONTH].values[row] - 1,
                          .tm_mday = (int)columns[DAY].values[row]};
        double seconds = (double)timegm(&date);
        for (int part = HOUR; part < part_count; part++)
            seconds += columns[part].values[row] * unit_seconds[part];
        columns[part_count - 1].values[row] = seconds;
    }
    columns[part_count - 1].kind = CELL_TIMESTAMP;
    for (int part = 0; part < part_count - 1; part++)
        columns[part].is_axis = true;
}

void table_join_date_parts(Table *table) {
    if (table->options->time_column)
        return;
    for (int64_t first = 0; first < table->column_count; first++) {
        int part_count = 0;
        while (part_count < PART_COUNT && is_date_part(table, first + part_count, part_count))
            part_count++;
        if (part_count > DAY) {
            join_columns(&table->columns[first], part_count, table->row_count);
            return;
        }
    }
}
