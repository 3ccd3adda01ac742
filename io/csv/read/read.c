// Reads a text table into a dataset.
#include <ctype.h>
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "core/base/log.h"
#include "core/base/memory.h"
#include "core/base/numbers.h"
#include "io/csv/table.h"
#include "io/csv/write/write.h"
#include "io/file/input.h"
#include "io/format.h"

static bool is_text(const Input *input) {
    if (input_has_utf16_mark(input))
        return true;
    for (int64_t i = 0; i < min64(input->size, INPUT_HEAD_BYTES); i++)
        if (input->head[i] < ' ' && (input->head[i] < '\t' || input->head[i] > '\r'))
            return false;
    return true;
}

static bool csv_is_complete(const Input *input, Error *err) {
    return input_has_trailing_magic(input, 1, "\n", 1, err);
}

static void warn_of_unread_column(const Table *table, int64_t column) {
    const CellKind kind = table->columns[column].kind;
    const Span name = row_get_cell(&table->names, column);
    if (is_value_kind(kind) || (kind == CELL_EMPTY && span_length(name) == 0))
        return;
    log_warning("%s: %s %s, and is left out", table->name, format_column_label(table, column).text,
                kind == CELL_EMPTY ? "holds no numbers" : "holds text");
}

static void warn_of_omissions(const Table *table) {
    if (table->ambiguous_header.begin)
        log_warning("%s: the data begin at line %" PRId64
                    "; the lines above are taken for a header",
                    table->name, text_get_line_number(&table->text, table->first_row));
    for (int64_t i = 0; i < table->column_count; i++)
        warn_of_unread_column(table, i);
}

// Compacts the data columns in `values`, overwriting those that became axes.
static void pack_data(const Table *table, double *values) {
    int64_t count = 0;
    for (int64_t i = 0; i < table->column_count; i++) {
        if (!column_is_data(&table->columns[i]))
            continue;
        double *destination = values + count++ * table->row_count;
        if (destination != table->columns[i].values)
            memmove(destination, table->columns[i].values, table->row_count * sizeof *values);
    }
}

static bool make_matrix(Array *array, int64_t row_count, int64_t column_count, Error *err) {
    const double *by_column = array->data;
    Array matrix = {.dtype = DTYPE_F64, .shape = {2, {row_count, column_count}}};
    double *by_row = array_alloc_on(&matrix, DEVICE_CPU, err);
    if (!by_row)
        return false;
    enum { BLOCK_ROW_COUNT = 8 }; // these rows share a cache line in each column
    for (int64_t block_start = 0; block_start < row_count; block_start += BLOCK_ROW_COUNT)
        for (int64_t column = 0; column < column_count; column++)
            for (int64_t row = block_start; row < min64(block_start + BLOCK_ROW_COUNT, row_count);
                 row++)
                by_row[row * column_count + column] = by_column[column * row_count + row];
    array_move_elements(array, &matrix);
    return true;
}

// Runs after the axes are chosen, because --missing applies only to data columns, not to time.
static bool check_no_missing_values(const Table *table, Error *err) {
    if (!table->has_empty_cells || table->options->allows_missing)
        return true;
    int64_t row = table->row_count, column = 0;
    for (int64_t i = 0; i < table->column_count; i++) {
        for (int64_t candidate_row = 0; column_is_data(&table->columns[i]) && candidate_row < row;
             candidate_row++) {
            if (isnan(table->columns[i].values[candidate_row])) {
                row = candidate_row;
                column = i;
            }
        }
    }
    if (row == table->row_count)
        return true;
    error_set(err, ERROR_FAILURE, "%s is empty or NaN; use --missing interpolate, zero or keep",
              format_column_label(table, column).text);
    return table_locate(table, table_get_row_line(table, row), err);
}

// Inferring the layout of a very long row would cost several times more than reading it. A
// preceding line that is far too short to name the columns is a title.
static bool is_one_long_row(Table *table) {
    enum { LONG_ROW_BYTES = 4096, MIN_ROW_TO_TITLE_RATIO = 64 };
    const Span row = table->tail[0];
    if (table->tail_count < 1 || table->tail_count > 2 || span_length(row) < LONG_ROW_BYTES)
        return false;
    if (table->tail_count == 2) {
        const Span title = table->tail[1];
        if (span_length(title) > span_length(row) / MIN_ROW_TO_TITLE_RATIO ||
            !isalpha((unsigned char)*title.begin))
            return false;
        table->ambiguous_header = title;
    }
    table->first_row = table->last_row = row;
    return true;
}

static void warn_of_wide_table(const Table *table, int64_t channel_count) {
    enum { MAX_TYPICAL_CHANNELS = 16 };
    if (table->names.count == 0 && channel_count > MAX_TYPICAL_CHANNELS &&
        channel_count > table->row_count)
        log_warning("%s: read as %" PRId64 " channels of %" PRId64
                    " samples; --dims 2 keeps the rows as rows",
                    table->name, channel_count, table->row_count);
}

static bool read_long_row(Table *table, Array *array, Error *err) {
    if (!table_read_long_row(table, array, err))
        return false;
    array->axes = make_signal_axes(array->shape.ndim, make_time_axis(0, ""));
    warn_of_omissions(table);
    return table_replace_sentinels(table, -1, array->data, array_get_element_count(array), err);
}

static bool read_rows(Table *table, Array *array, Error *err) {
    table_skip_empty_rows(table);
    if (!table_read_rows(table, array, err))
        return false;
    return !table_keep_blank_cells(table) || table_read_rows(table, array, err);
}

static bool read_records(Table *table, Dataset *dataset, Error *err) {
    Dataset records = {};
    const bool ok = table_read_records(table, &records, err);
    dataset_free(dataset);
    *dataset = records;
    return ok;
}

// Makes a signal or a matrix of the columns that were read into the main array.
static bool arrange_samples(Table *table, Dataset *dataset, Error *err) {
    const bool is_matrix = table_is_matrix(table);
    Array *array = dataset_get_main(dataset);
    Axis time = make_time_axis(0, "");
    if (!table_find_time(table, table->options->time_column, !is_matrix, &time, err))
        return false;
    if (!check_no_missing_values(table, err))
        return false;
    int64_t channel_count = 0;
    for (int64_t i = 0; i < table->column_count; i++) {
        if (!column_is_data(&table->columns[i]))
            continue;
        if (!table_replace_sentinels(table, i, table->columns[i].values, table->row_count, err))
            return false;
        channel_count++;
    }
    if (!table->uneven_times)
        pack_data(table, array->data);
    else if (!table_regrid(table, channel_count, &time, array, err))
        return false;
    warn_of_omissions(table);
    if (channel_count == 0)
        return fail(err, "has no column of numbers besides time");
    if (is_matrix) {
        array->axes = (Axes){.ndim = 2}; // its last axis is not time
        return make_matrix(array, table->row_count, channel_count, err);
    }
    warn_of_wide_table(table, channel_count);
    array->shape = channel_count == 1 ? (Shape){1, {table->row_count}}
                                      : (Shape){2, {channel_count, table->row_count}};
    if (table->coordinate_name.begin && unit_get_dimension(time.unit) == DIMENSION_LENGTH)
        time.role = ROLE_X;
    array->axes = make_signal_axes(array->shape.ndim, time);
    return table_describe_channels(table, dataset, &array->axes, err);
}

static bool read_table(Table *table, Dataset *dataset, Error *err) {
    const bool is_matrix = table_is_matrix(table);
    Array *array = dataset_add(dataset, "data", DTYPE_F64, (Shape){}, err);
    if (!array)
        return false;
    if (!table_find_rows(table, err))
        return false;
    if (!table_find_comment_like_labels(table, err))
        return false;
    if ((is_matrix || !is_one_long_row(table)) && !table_find_layout(table, err))
        return false;
    if (!table_check_number_format(table, err))
        return false;
    if (!table_transpose_signal_rows(table, err))
        return false;
    if (table->first_row.begin == table->last_row.begin && table->names.count == 0 && !is_matrix)
        return read_long_row(table, array, err);
    if (!read_rows(table, array, err))
        return false;
    table_drop_totals(table);
    if (table_has_records(table))
        return read_records(table, dataset, err);
    return arrange_samples(table, dataset, err);
}

static bool csv_read(Input *input, const ReadOptions *options, Dataset *dataset, Error *err) {
    Table table;
    const bool ok = table_open(&table, input, options, err) && read_table(&table, dataset, err);
    table_close(&table);
    return ok;
}

const Format csv_format = {
    .name = "csv",
    .supports_non_finite = true,
    .extensions = (const char *const[]){"csv", "txt", nullptr},
    .is_text = true,
    .supports_mosaic = true,
    .can_write_stream = true,
    .probe = is_text,
    .is_complete = csv_is_complete,
    .read = csv_read,
    .use = USE_TEXT,
    .table = TABLE_COLUMNS,
    .write = csv_write_dataset,
};
