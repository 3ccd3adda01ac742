// Reads the values of a table whose layout is known. A large table is partitioned, one partition
// per thread. Each reserves a row per line, and the unused rows are compacted afterwards.
#include <inttypes.h>
#include <omp.h>
#include <string.h>

#include "core/base/numbers.h"
#include "core/base/runtime.h"
#include "io/csv/read/fast_path.h"
#include "io/csv/syntax/value_units.h"

enum { MIN_PARTITION_BYTES = 1 << 20, MAX_PARTITIONS = 32 };

typedef struct {
    Span text;                          // complete lines
    int64_t first_row_index, row_count; // position in the columns, and rows filled
    Row row;                            // scratch
    bool has_empty_cells, has_skipped_lines;
    bool has_unexpected_value; // a column that was inferred to be empty has a value
    Span rejected_line;        // the line that `err` describes
    Error err;
} Partition;

static int64_t count_bytes(Span text, char byte) {
    enum { BLOCK_BYTES = 240 }; // so that a byte can hold the count, and the loop is vectorised
    int64_t count = 0;
    for (; span_length(text) >= BLOCK_BYTES; text.begin += BLOCK_BYTES) {
        unsigned char block_count = 0;
        for (int i = 0; i < BLOCK_BYTES; i++)
            block_count += text.begin[i] == byte;
        count += block_count;
    }
    for (; text.begin < text.end; text.begin++)
        count += *text.begin == byte;
    return count;
}

static bool fail_cell(const Table *table, int64_t column, CellKind expected_kind, Span cell,
                      Error *err) {
    if (expected_kind == CELL_NUMBER && !table->options->decimal && cell_may_be_number(cell))
        return fail(err,
                    "%s holds '%.*s', but other numbers have a decimal %s; correct it, or use "
                    "--decimal point or --decimal comma",
                    format_column_label(table, column).text, SPAN_ARGS(cell),
                    get_separator_name(table->number_format.decimal));
    return fail(err, "%s holds '%.*s', which is not a %s; correct it, or delete the line",
                format_column_label(table, column).text, SPAN_ARGS(cell),
                expected_kind == CELL_TIMESTAMP ? "time stamp" : "number");
}

// Returns a hint for rows of unequal length, which may be one column of numbers that contain the
// separator.
static const char *get_single_column_hint(const Table *table) {
    return table->names.count < 2 && cell_may_be_number(span_trim(table->first_row)) &&
                   cell_may_be_number(span_trim(table->last_row))
               ? "; if each line is one number, use --separator none"
               : "";
}

// Every cell of the column must have its unit symbol: "40%" and "0.4" would differ in scale.
static bool read_quantity(const Table *table, int64_t index, Span cell, double *value, Error *err) {
    const char *expected = table->columns[index].unit_symbol;
    const Span symbol = parse_quantity(cell, table->number_format, value);
    if (spans_are_equal(symbol, (Span){expected, expected + strlen(expected)}))
        return true;
    return fail(err, "%s holds '%.*s', but its other cells are numbers in %s; correct it",
                format_column_label(table, index).text, SPAN_ARGS(cell), expected);
}

static bool read_cell(const Table *table, Partition *partition, int64_t index, Error *err) {
    const Column *column = &table->columns[index];
    if (index >= partition->row.count && !table->text.has_blank_rows)
        return fail(err, "the row ends before %s%s", format_column_label(table, index).text,
                    get_single_column_hint(table));
    const Span cell = row_get_cell(&partition->row, index);
    double value = 0;
    const CellKind kind = cell_parse(cell, table->number_format, &value);
    column->values[partition->first_row_index + partition->row_count] = value;

    partition->has_empty_cells |= kind == CELL_EMPTY;
    if (column->unit_symbol[0] && kind != CELL_EMPTY && !span_equals_ignoring_case(cell, "nan"))
        return read_quantity(table, index, cell,
                             &column->values[partition->first_row_index + partition->row_count],
                             err);
    // NaN in a timestamp column is a missing value.
    return kind == column->kind || kind == CELL_EMPTY || span_equals_ignoring_case(cell, "nan") ||
           fail_cell(table, index, column->kind, cell, err);
}

static bool check_unread_cell(const Table *table, Partition *partition, int64_t index, Error *err) {
    if (index < table->column_count && table->columns[index].kind == CELL_TEXT)
        return true;
    double value = 0;
    const CellKind kind = cell_parse(partition->row.cells[index], table->number_format, &value);
    // A named column may contain occasional remarks.
    if (index < max64(table->column_count, table->names.count)) {
        partition->has_unexpected_value |= is_value_kind(kind);
        return true;
    }
    return kind == CELL_EMPTY ||
           fail(err, "the row goes on to %s, where other rows end at column %" PRId64 "%s",
                format_column_label(table, index).text, table->column_count,
                get_single_column_hint(table));
}

static bool split_checked(const Table *table, Row *row, Span line, Error *err) {
    return row_split(row, line, table->separator, err) &&
           (!row->has_invalid_quotes ||
            fail(err, "a quote is misplaced, or not closed on its line"));
}

static bool read_row(const Table *table, Partition *partition, Span line, Error *err) {
    if (!split_checked(table, &partition->row, line, err))
        return false;
    for (int64_t i = 0; i < table->column_count; i++)
        if (table->columns[i].values && !read_cell(table, partition, i, err))
            return false;
    for (int64_t i = 0; i < partition->row.count; i++)
        if ((i >= table->column_count || !table->columns[i].values) &&
            !check_unread_cell(table, partition, i, err))
            return false;
    return true;
}

// Between the rows of a single column, ##### is a number that did not fit its cell.
static bool is_overflow_cell(const Table *table, Span line) {
    line = span_trim(line);
    return table->column_count == 1 && span_length(line) > 2 &&
           count_bytes(line, '#') == span_length(line);
}

static void read_partition(const Table *table, Partition *partition) {
    Span rest = partition->text;
    bool has_symbols = false;
    for (int64_t i = 0; i < table->column_count; i++)
        has_symbols |= table->columns[i].unit_symbol[0] != '\0';
    while (!partition->rejected_line.begin) {
        if (!has_symbols)
            partition->row_count += fast_path_read_rows(
                table, &rest, partition->first_row_index + partition->row_count);
        if (span_length(rest) == 0)
            break;
        const char *newline = memchr(rest.begin, table->text.newline, span_length(rest));
        const Span line = {rest.begin, newline ? newline : rest.end};
        if (!line_is_row(&table->text, line) && !is_overflow_cell(table, line))
            partition->has_skipped_lines = true;
        else if (read_row(table, partition, line, &partition->err))
            partition->row_count++;
        else
            partition->rejected_line = line;
        rest.begin = newline ? newline + 1 : rest.end;
    }
    row_free(&partition->row);
}

static int partition_text(const Table *table, Partition *partitions) {
    const Span all = {table->first_row.begin, table->last_row.end};
    const int count = (int)max64(1, min64(span_length(all) / MIN_PARTITION_BYTES,
                                          min64(omp_get_max_threads(), MAX_PARTITIONS)));
    const char *cursor = all.begin;
    for (int i = 0; i < count; i++) {
        const char *target = cursor + (all.end - cursor) / (count - i);
        const char *newline = memchr(target, table->text.newline, all.end - target);
        partitions[i] = (Partition){.text = {cursor, newline ? newline + 1 : all.end}};
        cursor = partitions[i].text.end;
    }
    return count;
}

// A row has a separator or a newline for each column, which bounds the memory by the file size. One
// extra row holds the partial values of a rejected row.
static int64_t get_row_capacity(const Table *table, Span text, int64_t channel_count) {
    const bool is_unterminated = span_length(text) > 0 && text.end[-1] != table->text.newline;
    return min64(count_bytes(text, table->text.newline) + is_unterminated,
                 (span_length(text) + 1) / channel_count + 1);
}

static bool allocate_values(Table *table, Partition *partitions, int part_count, Array *array,
                            Error *err) {
    int64_t channel_count = 0, capacities[MAX_PARTITIONS], stride = 0;
    for (int64_t i = 0; i < table->column_count; i++)
        channel_count += is_value_kind(table->columns[i].kind);
    if (channel_count == 0)
        return fail(err, "holds no rows of numbers");
#pragma omp parallel for if (part_count > 1)
    for (int i = 0; i < part_count; i++)
        capacities[i] = get_row_capacity(table, partitions[i].text, channel_count);
    for (int i = 0; i < part_count; i++) {
        partitions[i].first_row_index = stride;
        stride += capacities[i];
    }
    array_free(array);
    array->shape = (Shape){2, {channel_count, stride}};
    if (!array_alloc(array, err))
        return false;
    double *values = array->data;
    for (int64_t i = 0; i < table->column_count; i++) {
        table->columns[i].values = is_value_kind(table->columns[i].kind) ? values : nullptr;
        values += table->columns[i].values ? stride : 0;
    }
    return true;
}

static void append_partition(Table *table, const Partition *partition) {
    for (int64_t i = 0; partition->first_row_index > table->row_count && i < table->column_count;
         i++) {
        double *values = table->columns[i].values;
        if (values)
            memmove(values + table->row_count, values + partition->first_row_index,
                    partition->row_count * sizeof *values);
    }
    table->row_count += partition->row_count;
    table->has_empty_cells |= partition->has_empty_cells;
    table->has_skipped_lines |= partition->has_skipped_lines;
}

static bool read_partitions(Table *table, Array *array, bool *has_unexpected_value, Error *err) {
    Partition partitions[MAX_PARTITIONS];
    const int count = partition_text(table, partitions);
    if (!allocate_values(table, partitions, count, array, err))
        return false;
    Call *call = runtime_get_call();
#pragma omp parallel for if (count > 1)
    for (int i = 0; i < count; i++) {
        JOIN_CALL(call);
        Partition local_partition = partitions[i]; // a copy avoids false sharing
        read_partition(table, &local_partition);
        partitions[i] = local_partition;
    }
    table->row_count = 0;
    for (int i = 0; i < count; i++) {
        if (partitions[i].rejected_line.begin) {
            *err = partitions[i].err;
            return table_locate(table, partitions[i].rejected_line, err);
        }
        append_partition(table, &partitions[i]);
        *has_unexpected_value |= partitions[i].has_unexpected_value;
    }
    return true;
}

bool table_read_rows(Table *table, Array *array, Error *err) {
    bool has_unexpected_value = false;
    return read_partitions(table, array, &has_unexpected_value, err) &&
           (!has_unexpected_value || (table_infer_kinds_from_all_rows(table, err) &&
                                      read_partitions(table, array, &has_unexpected_value, err)));
}

static bool read_long_row_by_cell(Table *table, Array *array, Error *err) {
    Row *row = &table->row;
    if (!split_checked(table, row, table->first_row, err))
        return false;
    row->count = row_get_nonempty_width(row);
    array->shape.size[0] = row->count;
    for (int64_t i = 0; i < row->count; i++) {
        const CellKind kind =
            cell_parse(row->cells[i], table->number_format, (double *)array->data + i);
        if (kind == CELL_EMPTY && !table->options->allows_missing)
            return fail(err, "%s is empty; use --missing interpolate, zero or keep",
                        format_column_label(table, i).text);
        if (kind != CELL_EMPTY && kind != CELL_NUMBER)
            return fail_cell(table, i, CELL_NUMBER, row->cells[i], err);
    }
    return true;
}

bool table_read_long_row(Table *table, Array *array, Error *err) {
    const Span line = table->first_row;
    int64_t capacity = count_bytes(line, table->separator) + 1;
    if (table->separator == ' ')
        capacity += count_bytes(line, '\t') + count_bytes(line, '\r');
    else if (span_contains(line, '"')) // libcsv also ends a cell at a carriage return
        capacity += count_bytes(line, '\r');
    array->shape = (Shape){1, {capacity}};
    if (!array_alloc(array, err))
        return false;
    array->shape.size[0] = fast_path_read_long_row(table, line, array->data);
    return array->shape.size[0] > 0 || read_long_row_by_cell(table, array, err) ||
           table_locate(table, line, err);
}
