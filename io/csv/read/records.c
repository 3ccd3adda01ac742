// Reads a CSV whose rows are records, such as peaks or events, as a table and not as a signal.
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "core/data/dataset/table.h"
#include "io/csv/syntax/column_names.h"
#include "io/csv/syntax/value_units.h"
#include "io/csv/table.h"
#include "io/file/encoding.h"

// Returns the values of the column with that name, or nullptr.
static const double *find_values(const Table *table, const char *name) {
    for (int64_t i = 0; i < table->column_count; i++) {
        Span cell = row_get_cell(&table->names, i);
        strip_name_unit(&cell);
        if (span_equals_ignoring_case(cell, name))
            return table->columns[i].values;
    }
    return nullptr;
}

static bool is_consecutive(const double *values, int64_t count) {
    for (int64_t i = 1; i < count; i++)
        if (values[i] != values[i - 1] + 1)
            return false;
    return count > 1;
}

bool table_has_records(const Table *table) {
    const ReadOptions *options = table->options;
    if (table_is_matrix(table) || options->time_column || options->should_regrid ||
        options->channels || options->grid_rate)
        return false;
    const bool has_begin =
        find_values(table, "begin") || find_values(table, "onset") || find_values(table, "start");
    const bool has_end =
        find_values(table, "end") || find_values(table, "duration") || find_values(table, "stop");
    if (has_begin && has_end)
        return true;
    const double *index = find_values(table, "index"), *time = find_values(table, "time");
    const bool has_value = find_values(table, "value");
    if (index && has_value)
        return !is_consecutive(index, table->row_count);
    if (time && table->row_count > 1 && !timestamps_find_uneven(time, table->row_count))
        return false;
    const bool has_position = find_values(table, "y") && find_values(table, "x");
    return (has_value && find_values(table, "freq")) ||
           (has_position && (has_value || find_values(table, "label")));
}

// Appends the cells of a text column to `labels`, and sets `values` to the 1-based row numbers.
static bool read_labels(Table *table, int64_t column, json_t *labels, double *values, Error *err) {
    Span line = table->first_row;
    for (int64_t row = 0; row < table->row_count; row++) {
        if (!row_split(&table->row, line, table->separator, err))
            return false;
        const Span cell = strip_formula_guard(row_get_cell(&table->row, column));
        if (json_array_append_new(labels, json_stringn(cell.begin, span_length(cell))) != 0) {
            table_fail_encoding(column, err);
            return table_locate(table, line, err);
        }
        values[row] = (double)(row + 1);
        text_next_row(&table->text, &line);
    }
    return true;
}

static bool add_column(Table *table, int64_t index, Dataset *dataset, Error *err) {
    const Column *column = &table->columns[index];
    const Span cell = strip_formula_guard(row_get_cell(&table->names, index));
    if (!is_utf8(cell.begin, span_length(cell)))
        return table_fail_encoding(index, err);
    char name[MAX_NAME];
    snprintf(name, sizeof name, "%.*s", (int)span_length(cell), cell.begin);
    if (!name[0] || span_length(cell) >= MAX_NAME || dataset_find(dataset, name))
        snprintf(name, sizeof name, "column%" PRId64, index + 1);
    double *values = table_add_column(dataset, name, DTYPE_F64, table->row_count, err);
    if (!values)
        return false;
    Axes *axes = &dataset->arrays[dataset->column_count - 1].axes;
    if (column->kind == CELL_NUMBER) {
        const Span unit = table_get_declared_unit(table, index);
        if (unit.begin)
            unit_set_if_valid(axes->values.unit, unit.begin, span_length(unit));
        memcpy(values, column->values, table->row_count * sizeof *values);
        return true;
    }
    axes->ndim = 1;
    axes->items[0].labels = dataset_adopt_json(dataset, json_array());
    return read_labels(table, index, axes->items[0].labels, values, err);
}

bool table_read_records(Table *table, Dataset *dataset, Error *err) {
    for (int64_t i = 0; i < table->column_count; i++)
        if (!add_column(table, i, dataset, err))
            return false;
    return true;
}
