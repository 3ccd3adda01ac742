#include "io/csv/write/joined.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "core/base/memory.h"
#include "io/csv/numbers/print.h"
#include "io/csv/syntax/lines.h"
#include "io/file/output.h"
#include "io/table_columns.h"

enum { BUFFER_BYTES = 1 << 16 };

static const char channel_column[] = "channel,", first_channel[] = "1,";

struct JoinedTable {
    const char *path;
    Output *output;
    json_t *columns, *channel_names; // from the first part; nullptr before it
    ColumnSource *sources;           // (columns), for the part that was last accepted
    bool has_channel;
    size_t buffered_size;
    char buffer[BUFFER_BYTES];
};

static void close_output(Output *output) {
    if (output)
        output_close(output);
    memory_free(output);
}

static bool open_output(JoinedTable *self, Error *err) {
    self->output = memory_alloc(1, sizeof *self->output, err);
    return self->output && output_open(self->output, self->path, err);
}

JoinedTable *joined_open(const char *path, Error *err) {
    JoinedTable *self = memory_alloc_zeroed(1, sizeof *self, err);
    if (!self)
        return nullptr;
    self->path = path;
    if (open_output(self, err))
        return self;
    joined_close(self);
    return nullptr;
}

static bool flush_buffer(JoinedTable *self, Error *err) {
    const size_t buffered_size = self->buffered_size;
    self->buffered_size = 0;
    return output_write(self->output, self->buffer, (int64_t)buffered_size, err);
}

// `length` must not exceed BUFFER_BYTES, which no cell or row does.
static bool write_bytes(JoinedTable *self, const char *text, size_t length, Error *err) {
    if (self->buffered_size + length > BUFFER_BYTES && !flush_buffer(self, err))
        return false;
    memcpy(self->buffer + self->buffered_size, text, length);
    self->buffered_size += length;
    return true;
}

static bool write_text(JoinedTable *self, const char *text, Error *err) {
    return write_bytes(self, text, strlen(text), err);
}

static const char *skip_channel_column(const char *csv) {
    const size_t length = strlen(channel_column);
    return csv + (strncmp(csv, channel_column, length) == 0 ? length : 0);
}

void table_part_describe(TablePart *part, const Dataset *table) {
    json_decref(part->columns);
    json_decref(part->channel_names);
    part->columns = columns_describe(table);
    const Axes *source = &table->source.axes;
    const int axis = axes_find(source, ROLE_CHANNEL);
    part->channel_names = axis == 0 ? json_deep_copy(source->items[axis].labels) : nullptr;
}

void table_part_free(TablePart *part) {
    memory_free(part->csv);
    json_decref(part->columns);
    json_decref(part->channel_names);
    *part = (TablePart){};
}

bool joined_check_part(const JoinedTable *self, const TablePart *part, Error *err) {
    if (!self->columns)
        return true;
    if (!columns_match(self->columns, part->columns, self->sources, err))
        return false;
    return self->has_channel || skip_channel_column(part->csv) == part->csv ||
           self->output->target[0] ||
           fail(err,
                "it has several channels, and the header is out already with no such column; use "
                "-o FILE.csv, or --channel 1");
}

// Rewrites the output so far with a `channel` column after the first cell of each row.
static bool insert_channel_column(JoinedTable *self, Error *err) {
    Output *old_output = self->output;
    bool ok = open_output(self, err), is_quoted = false, is_inserted = false, is_header = true;
    char block[BUFFER_BYTES];
    for (ssize_t offset = 0, count;
         ok && (count = pread(old_output->fd, block, sizeof block, offset)); offset += count) {
        ok = count > 0 || output_fail(old_output, err);
        for (const char *cursor = block; ok && cursor < block + count; cursor++) {
            is_quoted ^= *cursor == '"';
            const bool should_insert = !is_quoted && !is_inserted && *cursor == ',';
            ok = write_bytes(self, cursor, 1, err) &&
                 (!should_insert ||
                  write_text(self, is_header ? channel_column : first_channel, err));
            is_inserted |= should_insert;
            if (!is_quoted && *cursor == '\n')
                is_inserted = is_header = false;
        }
    }
    close_output(old_output);
    self->has_channel = true;
    return ok;
}

static bool write_header(JoinedTable *self, const TablePart *part, Error *err) {
    const char *csv = part->csv;
    self->has_channel = skip_channel_column(csv) != csv;
    self->columns = json_deep_copy(part->columns);
    self->channel_names = json_incref(part->channel_names);
    const int count = (int)json_array_size(self->columns);
    self->sources = memory_alloc(count + 1, sizeof *self->sources, err);
    if (!self->sources)
        return false;
    for (int i = 0; i < count; i++)
        self->sources[i] = (ColumnSource){.index = i, .scale = 1};
    return write_text(self, "file,", err) && write_bytes(self, csv, strcspn(csv, "\n") + 1, err);
}

// Prefixes ./ to a path whose first character a spreadsheet would take for a formula.
static size_t format_file_cell(char cell[2 * PATH_MAX + 16], const char *file) {
    char path[PATH_MAX + 2];
    snprintf(path, sizeof path, "%s%s", strchr("=+-@ \t\r\n", file[0]) ? "./" : "", file);
    const size_t size = strpbrk(path, ",;\"\t\r\n#%") ? quote_cell(cell, path)
                                                      : (size_t)(stpcpy(cell, path) - cell);
    cell[size] = ',';
    return size + 1;
}

// Returns the comma or newline that ends a cell.
static const char *find_cell_end(const char *cell) {
    for (bool is_quoted = false; *cell && (is_quoted || (*cell != ',' && *cell != '\n')); cell++)
        is_quoted ^= *cell == '"';
    return cell;
}

static const char *find_cell(const char *row, int index) {
    for (int i = 0; i < index; i++)
        row = find_cell_end(row) + 1;
    return row;
}

static bool write_scaled_cell(JoinedTable *self, const char *cell, double scale, Error *err) {
    const char *end = find_cell_end(cell);
    if (scale == 1 || cell == end)
        return write_bytes(self, cell, end - cell, err);
    // A complex number has two parts, and ends in j.
    for (const char *cursor = cell; cursor < end;) {
        char *rest = nullptr;
        const double value = strtod(cursor, &rest) * scale;
        if (rest == cursor)
            return write_bytes(self, cursor, end - cursor, err);
        char text[MAX_PRINTED_BYTES];
        snprintf(text, sizeof text, cursor == cell ? "%.15g" : "%+.15g", value);
        if (!write_text(self, text, err))
            return false;
        cursor = rest;
    }
    return true;
}

// Returns, for each channel of `part`, its number in the first part. Returns nullptr unless both
// have the same distinct names in different orders.
static json_t *renumber_channels(const JoinedTable *self, const TablePart *part) {
    const size_t count = json_array_size(part->channel_names);
    if (!count || count != json_array_size(self->channel_names) ||
        json_equal(part->channel_names, self->channel_names))
        return nullptr;
    json_t *unused = json_object();
    json_t *numbers = json_array();
    for (size_t i = 0; i < count; i++)
        json_object_set_new_nocheck(unused,
                                    json_string_value(json_array_get(self->channel_names, i)),
                                    json_integer((json_int_t)i + 1));
    for (size_t i = 0; i < count; i++) {
        const char *name = json_string_value(json_array_get(part->channel_names, i));
        json_array_append(numbers, json_object_get(unused, name));
        json_object_del(unused, name);
    }
    json_decref(unused);
    if (json_array_size(numbers) == count)
        return numbers;
    json_decref(numbers);
    return nullptr;
}

// Writes the first cell of a row, with its comma.
static bool write_channel_cell(JoinedTable *self, const char *row, const json_t *numbers,
                               Error *err) {
    const json_t *number = json_array_get(numbers, strtoul(row, nullptr, 10) - 1);
    if (!number)
        return write_bytes(self, row, find_cell(row, 1) - row, err);
    char text[MAX_PRINTED_BYTES];
    snprintf(text, sizeof text, "%lld,", (long long)json_integer_value(number));
    return write_text(self, text, err);
}

// `cells` points after the channel cell, if there is one.
static bool write_converted_cells(JoinedTable *self, const char *cells, Error *err) {
    const size_t count = json_array_size(self->columns);
    for (size_t i = 0; i < count; i++) {
        const ColumnSource source = self->sources[i];
        if (source.index >= 0 &&
            !write_scaled_cell(self, find_cell(cells, source.index), source.scale, err))
            return false;
        if (!write_text(self, i + 1 < count ? "," : "\n", err))
            return false;
    }
    return true;
}

static bool needs_conversion(const JoinedTable *self, const TablePart *part) {
    const int count = (int)json_array_size(self->columns);
    for (int i = 0; i < count; i++)
        if (self->sources[i].index != i || self->sources[i].scale != 1)
            return true;
    return (int)json_array_size(part->columns) != count;
}

// A quoted label may contain a newline.
static const char *find_next_row(const char *row) {
    const char *end = strchr(row, '\n');
    if (!memchr(row, '"', end - row))
        return end + 1;
    end = find_cell_end(row);
    while (*end == ',')
        end = find_cell_end(end + 1);
    return end + 1;
}

static bool write_rows(JoinedTable *self, const char *file, const TablePart *part,
                       const json_t *channel_numbers, Error *err) {
    const bool has_channel = skip_channel_column(part->csv) != part->csv;
    const bool is_converted = needs_conversion(self, part);
    char prefix[2 * PATH_MAX + 16];
    size_t size = format_file_cell(prefix, file);
    if (self->has_channel && !has_channel)
        size = stpcpy(prefix + size, first_channel) - prefix;
    for (const char *row = find_next_row(part->csv); row < part->csv + part->bytes;) {
        const char *next_row = find_next_row(row);
        if (!write_bytes(self, prefix, size, err))
            return false;
        if (has_channel && !write_channel_cell(self, row, channel_numbers, err))
            return false;
        const char *cells = find_cell(row, has_channel);
        if (is_converted ? !write_converted_cells(self, cells, err)
                         : !write_bytes(self, cells, next_row - cells, err))
            return false;
        row = next_row;
    }
    return flush_buffer(self, err);
}

bool joined_add_part(JoinedTable *self, const char *file, const TablePart *part, Error *err) {
    if (!self->columns && !write_header(self, part, err))
        return false;
    if (skip_channel_column(part->csv) != part->csv && !self->has_channel &&
        !insert_channel_column(self, err))
        return false;
    columns_adopt_units(self->columns, part->columns, self->sources);
    columns_report_changes(self->columns, part->columns, self->sources, file);
    json_t *channel_numbers = renumber_channels(self, part);
    const bool ok = write_rows(self, file, part, channel_numbers, err);
    json_decref(channel_numbers);
    return ok;
}

bool joined_commit(JoinedTable *self, Error *err) {
    return output_commit(self->output, err);
}

void joined_close(JoinedTable *self) {
    if (!self)
        return;
    close_output(self->output);
    json_decref(self->columns);
    json_decref(self->channel_names);
    memory_free(self->sources);
    memory_free(self);
}
