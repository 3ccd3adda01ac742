#include "io/csv/write/write.h"

#include <ctype.h>
#include <inttypes.h>
#include <math.h>
#include <omp.h>
#include <stdlib.h>
#include <string.h>

#include "core/base/log.h"
#include "core/base/memory.h"
#include "core/base/numbers.h"
#include "core/base/runtime.h"
#include "core/data/axes/channels.h"
#include "core/data/axes/sample_axis.h"
#include "core/data/axes/time_axis.h"
#include "core/data/dataset/table.h"
#include "io/csv/numbers/print.h"
#include "io/csv/syntax/column_names.h"
#include "io/csv/syntax/lines.h"
#include "io/csv/syntax/value_units.h"
#include "io/file/output.h"
#include "io/lags.h"

enum { BUFFER_BYTES = 1 << 16, MAX_CELL_BYTES = 2 * MAX_PRINTED_BYTES };

typedef struct {
    Output *output;
    TablePart *part; // if not nullptr, receives the text instead of `output`
    const Dataset *dataset;
    const Array *array;
    const Lags *lags;  // replaces the times of a 1-D correlation; otherwise nullptr
    bool quotes_names; // set if a name could be read as a number
    int buffered_size;
    char text[BUFFER_BYTES + MAX_CELL_BYTES];
} Printer;

static bool emit_text(const Printer *printer, const char *text, size_t length, Error *err) {
    TablePart *part = printer->part;
    if (!part)
        return output_write(printer->output, text, (int64_t)length, err);
    if (part->bytes + length >= part->capacity) {
        const size_t capacity = 2 * (part->bytes + length) + 1;
        char *new_buffer = memory_alloc((int64_t)capacity, 1, err);
        if (!new_buffer)
            return false;
        if (part->csv)
            memcpy(new_buffer, part->csv, part->bytes);
        memory_free(part->csv);
        part->csv = new_buffer, part->capacity = capacity;
    }
    *(char *)mempcpy(part->csv + part->bytes, text, length) = '\0';
    part->bytes += length;
    return true;
}

static bool flush_buffer(Printer *printer, Error *err) {
    const int buffered_size = printer->buffered_size;
    printer->buffered_size = 0;
    return emit_text(printer, printer->text, buffered_size, err);
}

// Commits the `length` bytes just printed into the buffer, and appends a comma or a newline.
static bool end_cell(Printer *printer, int length, bool ends_row, Error *err) {
    printer->buffered_size += length;
    printer->text[printer->buffered_size++] = ends_row ? '\n' : ',';
    return printer->buffered_size < BUFFER_BYTES || flush_buffer(printer, err);
}

static int print_real(char *text, const void *reals, int index, bool is_single) {
    return is_single ? format_float_digits(text, ((const float *)reals)[index])
                     : format_double_digits(text, ((const double *)reals)[index]);
}

static int print_complex(char *text, const void *parts, bool is_single) {
    int length = print_real(text, parts, 0, is_single);
    const double imaginary = is_single ? ((const float *)parts)[1] : ((const double *)parts)[1];
    if (!signbit(imaginary))
        text[length++] = '+';
    length += print_real(text + length, parts, 1, is_single);
    text[length] = 'j';
    return length + 1;
}

static int print_element(char *text, DType dtype, const void *elements, int64_t index) {
    const void *element = (const char *)elements + index * dtype_get_size(dtype);
    switch (dtype) {
    case DTYPE_U64:
        return format_unsigned_digits(text, *(const uint64_t *)element);
    case DTYPE_I64:
        return format_signed_digits(text, *(const int64_t *)element);
    case DTYPE_F32:
    case DTYPE_F64:
        return print_real(text, element, 0, dtype == DTYPE_F32);
    case DTYPE_C64:
    case DTYPE_C128:
        return print_complex(text, element, dtype == DTYPE_C64);
    default: {
        int64_t integer = 0;
        dtype_convert(&integer, DTYPE_I64, element, dtype, 1);
        return format_signed_digits(text, integer);
    }
    }
}

static bool write_element(Printer *printer, const void *elements, int64_t index, bool ends_row,
                          Error *err) {
    char *text = printer->text + printer->buffered_size;
    return end_cell(printer, print_element(text, printer->array->dtype, elements, index), ends_row,
                    err);
}

// Writes `value` followed by a comma.
static bool write_double(Printer *printer, double value, Error *err) {
    return end_cell(printer, format_double_digits(printer->text + printer->buffered_size, value),
                    false, err);
}

static bool write_name(Printer *printer, const char *name, bool ends_row, Error *err) {
    const size_t capacity = 2 * strlen(name) + 4;
    char *text = memory_alloc((int64_t)capacity, 2, err);
    if (!text)
        return false;
    char *quoted_text = text + capacity;
    const Span name_span = {name, name + strlen(name)};
    const size_t length = sprintf(text, "%s%s", may_be_formula(name_span) ? "'" : "", name);
    const bool is_unquoted = !printer->quotes_names && !strpbrk(name, ",;\t\"\r\n#%");
    const size_t size = is_unquoted ? length : quote_cell(quoted_text, text);
    const bool ok = flush_buffer(printer, err) &&
                    emit_text(printer, is_unquoted ? text : quoted_text, size, err) &&
                    end_cell(printer, 0, ends_row, err);
    memory_free(text);
    return ok;
}

// Writes "name (unit)". Square brackets mark a unit that the reader would not recognise.
static bool write_name_with_unit(Printer *printer, const char *name, const char *unit,
                                 bool ends_row, Error *err) {
    const Span unit_span = {unit, unit + strlen(unit)};
    Span name_span = {name, name + strlen(name)};
    if (!unit[0] || spans_are_equal(strip_name_unit(&name_span), unit_span))
        return write_name(printer, name, ends_row, err);
    const size_t size = strlen(name) + strlen(unit) + sizeof " ()";
    char *text = memory_alloc((int64_t)size, 1, err);
    if (!text)
        return false;
    snprintf(text, size, is_unit_symbol(unit_span) ? "%s (%s)" : "%s [%s]", name, unit);
    const bool ok = write_name(printer, text, ends_row, err);
    memory_free(text);
    return ok;
}

static bool has_numeric_name(const json_t *names) {
    for (size_t i = 0; i < json_array_size(names); i++) {
        const char *name = json_string_value(json_array_get(names, i));
        char *end = nullptr;
        strtod(name, &end);
        if (end > name && (!*end || isdigit((unsigned char)end[-1])))
            return true;
    }
    return false;
}

// An axis that a CSV named, such as depth, keeps that name.
static bool write_axis_name(Printer *printer, const char *unit, Error *err) {
    const json_t *header = json_object_get(printer->dataset->source.header, "csv");
    const char *name = json_string_value(json_object_get(header, "axis"));
    if (name)
        return write_name_with_unit(printer, name, strcmp(unit, unnamed_unit) ? unit : "", false,
                                    err);
    char label[MAX_NAME];
    snprintf(label, sizeof label, "time (%s)", unit);
    return write_name(printer, strcmp(unit, "s") == 0 ? "time" : label, false, err);
}

static bool write_header(Printer *printer, const Dataset *dataset, int64_t channel_count,
                         Error *err) {
    const char *unit = dataset_get_sample_axis(dataset)->unit;
    const json_t *names = axes_get_channel_names(dataset_get_source_axes(dataset));
    printer->quotes_names = has_numeric_name(names);
    char label[MAX_NAME];
    const bool has_time_column = !printer->lags && unit[0];
    if (has_time_column && !write_axis_name(printer, unit, err))
        return false;
    if (printer->lags &&
        (!write_name(printer, "lag", false, err) || !write_name(printer, "seconds", false, err)))
        return false;
    const char *single_channel_name = printer->lags ? "value" : printer->array->name;
    const bool has_names =
        (int64_t)json_array_size(names) == channel_count && (channel_count > 1 || !printer->lags);
    for (int64_t channel = 0; channel < channel_count; channel++) {
        snprintf(label, sizeof label, "ch%" PRId64, channel + 1);
        const char *name = channel_count == 1 ? single_channel_name : label;
        if (has_names)
            name = json_string_value(json_array_get(names, channel));
        if (!write_name_with_unit(printer, name, printer->array->axes.values.unit,
                                  channel == channel_count - 1, err))
            return false;
    }
    return true;
}

static bool write_samples(void *state, const TimeBlock *block, Error *err) {
    Printer *printer = state;
    const Axis *time_axis = dataset_get_sample_axis(printer->dataset);
    const double rate = axis_get_rate(time_axis);
    const int64_t channel_count = dataset_get_row_count(printer->dataset);
    const double start = printer->lags ? (double)printer->lags->first[0] : time_axis->start * rate;
    bool ok = block->first > 0 || write_header(printer, printer->dataset, channel_count, err);
    for (int64_t i = 0; ok && i < block->count; i++) {
        // Time is kept in samples: with one division, a start on the sample grid gives short
        // timestamps.
        const double time = start + (double)(block->first + i);
        if (printer->lags)
            ok = write_double(printer, time, err);
        if (ok && (printer->lags || time_axis->unit[0]))
            ok = write_double(printer, time / rate, err);
        for (int64_t channel = 0; ok && channel < channel_count; channel++)
            ok = write_element(printer, block->data, channel * block->stride + i,
                               channel == channel_count - 1, err);
    }
    return ok;
}

static bool write_rows(void *state, const Chunk *chunk, Error *err) {
    Printer *printer = state;
    const Shape *shape = &printer->array->shape;
    const int64_t width = shape->ndim > 1 ? shape_get_last_size(shape) : 1;
    for (int64_t i = 0; i < chunk->count; i++)
        if (!write_element(printer, chunk->data, i, (chunk->first + i + 1) % width == 0, err))
            return false;
    return true;
}

static bool write_table_header(Printer *printer, const Dataset *table, Error *err) {
    for (int i = 0; i < table->column_count; i++)
        if (!write_name(printer, table->arrays[i].name, i == table->column_count - 1, err))
            return false;
    return true;
}

enum { CELLS_PER_BLOCK = 1 << 14 };

// Threads format blocks of rows in parallel, and write them in order.
static bool write_rows_in_parallel(Printer *printer, const Dataset *table, Error *err) {
    const int64_t row_count = table_get_row_count(table),
                  rows_per_block = ceil_div(CELLS_PER_BLOCK, table->column_count);
    const int64_t capacity = rows_per_block * table->column_count * (MAX_CELL_BYTES + 1);
    const int thread_count =
        (int)max64(1, min64(omp_get_max_threads(), memory_get_available_bytes() / 4 / capacity));
    char *texts = memory_alloc(thread_count, capacity, err);
    if (!texts)
        return false;
    bool ok = flush_buffer(printer, err);
    Call *call = runtime_get_call();
#pragma omp parallel for ordered schedule(static, 1) num_threads(thread_count)
    for (int64_t first = 0; first < row_count; first += rows_per_block) {
        JOIN_CALL(call);
        char *text = texts + omp_get_thread_num() * capacity, *end = text;
        for (int64_t row = first; row < min64(row_count, first + rows_per_block); row++)
            for (int i = 0; i < table->column_count; i++) {
                end += print_element(end, table->arrays[i].dtype, table->arrays[i].data, row);
                *end++ = i == table->column_count - 1 ? '\n' : ',';
            }
#pragma omp ordered
        ok = ok && emit_text(printer, text, end - text, err);
    }
    memory_free(texts);
    return ok;
}

static bool write_table_rows(Printer *printer, Dataset *table, Error *err) {
    bool ok = true, has_labels = false;
    for (int i = 0; ok && i < table->column_count; i++) {
        ok = array_load(&table->arrays[i], err);
        has_labels |= table->arrays[i].axes.items[0].labels != nullptr;
    }
    if (ok && !has_labels && !printer->part &&
        table_get_row_count(table) * table->column_count > 2 * CELLS_PER_BLOCK)
        return write_rows_in_parallel(printer, table, err);
    for (int64_t row = 0, row_count = table_get_row_count(table); ok && row < row_count; row++) {
        for (int i = 0; ok && i < table->column_count; i++) {
            printer->array = &table->arrays[i];
            const char *label =
                json_string_value(json_array_get(printer->array->axes.items[0].labels, row));
            ok = label ? write_name(printer, label, i == table->column_count - 1, err)
                       : write_element(printer, printer->array->data, row,
                                       i == table->column_count - 1, err);
        }
    }
    return ok;
}

static bool write_table(Printer *printer, Dataset *table, Error *err) {
    return write_table_header(printer, table, err) && write_table_rows(printer, table, err) &&
           flush_buffer(printer, err);
}

bool csv_print_table(TablePart *part, Dataset *table, Error *err) {
    return write_table(&(Printer){.part = part}, table, err);
}

// Whether the CSV has a column for each row of the main array.
static bool is_signal(const Dataset *dataset) {
    const Axes *axes = &dataset_get_main(dataset)->axes;
    return !dataset->transform && axes->ndim <= 2 && axes->items[0].role != ROLE_FREQ &&
           (axis_is_sample_axis(axes_get_from_end(axes, 0)) ||
            (axes->ndim == 0 && dataset_get_sample_axis(dataset)->unit[0]));
}

bool csv_write_dataset(Output *output, const WriteOptions *options, Dataset *dataset, Error *err) {
    (void)options;
    Array *array = dataset_get_main(dataset);
    Printer printer = {.output = output, .dataset = dataset, .array = array};
    if (dataset->column_count)
        return write_table(&printer, dataset, err);
    if (lags_get_axis_count(dataset) == 1) {
        Lags lags;
        printer.lags = &lags;
        return lags_read(&lags, dataset, err) &&
               dataset_stream_blocks(dataset, write_samples, &printer, err) &&
               flush_buffer(&printer, err);
    }
    const bool is_signal_layout = is_signal(dataset);
    if (!is_signal_layout && !array_resolve_length(array, err))
        return false;
    if (array->shape.ndim > 2)
        log_warning("%s: the %s of %s is written as one matrix under another", output->name,
                    format_shape(&array->shape).text, array->name);
    const bool ok = is_signal_layout ? dataset_stream_blocks(dataset, write_samples, &printer, err)
                                     : array_stream(array, write_rows, &printer, err);
    return ok && flush_buffer(&printer, err);
}
