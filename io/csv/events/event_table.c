#include "io/csv/events/event_table.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "core/base/log.h"
#include "core/base/memory.h"
#include "io/csv/events/event_reader.h"
#include "io/csv/events/marker_time.h"
#include "io/csv/syntax/column_names.h"
#include "io/csv/syntax/value_units.h"

static bool set_text(json_t *row, const char *key, int64_t column, Span cell, Error *err) {
    cell = strip_formula_guard(cell);
    if (span_length(cell) == 0)
        return strcmp(key, "file") != 0 ||
               fail(err, "its file is empty; name the file in every row");
    if (json_object_set_new(row, key, json_stringn(cell.begin, span_length(cell))) != 0)
        return table_fail_encoding(column, err);
    return true;
}

// Returns the current row's cell in Adobe Audition's Time Format column, or an empty span.
static Span get_time_format(const EventReader *reader) {
    const EventColumn *column = event_reader_get_column(reader, "time format");
    return column ? row_get_cell(&reader->table.row, column - reader->columns) : (Span){};
}

static bool set_cell(const EventReader *reader, json_t *row, const EventColumn *column,
                     int64_t index, Error *err) {
    const Span cell = row_get_cell(&reader->table.row, index);
    const char *key = column->key;
    if (column->kind == FIELD_TEXT)
        return set_text(row, key, index, cell, err);
    double value = 0;
    const Span format = get_time_format(reader);
    if (column->kind == FIELD_TIME && span_length(cell) > 0 && marker_format_has_rate(format)) {
        if (!marker_time_parse(cell, format, &value, err))
            return false;
        json_object_set_new(row, "unit", json_string("s"));
        json_object_set_new(row, key, json_real(value));
        return true;
    }
    const CellKind kind = cell_parse(cell, reader->table.number_format, &value);
    if (kind == CELL_NUMBER && isfinite(value / column->divisor)) {
        if (key[0] && strcmp(key, "unit") != 0)
            json_object_set_new(row, key, json_real(value / column->divisor));
        return true;
    }
    const bool is_missing = kind == CELL_EMPTY || (kind == CELL_NUMBER && isnan(value));
    const bool is_required =
        strcmp(key, "begin") == 0 || strcmp(key, "time") == 0 || strcmp(key, "file_offset") == 0;
    if (column->kind == FIELD_OTHER || (is_missing && !is_required))
        return true;
    const bool allows_timestamp =
        column->kind == FIELD_TIME && (!reader->unit[0] || strcmp(reader->unit, "s") == 0);
    if (allows_timestamp && (kind == CELL_TIMESTAMP || cell_parse_minutes(cell, &value))) {
        json_object_set_new(row, "unit", json_string("s"));
        json_object_set_new(row, key, json_real(value));
        return true;
    }
    const Unit *unit =
        time_unit_find_by_name(parse_quantity(cell, reader->table.number_format, &value));
    if (allows_timestamp && unit && strcmp(unit->base_unit, "s") == 0 &&
        isfinite(value / unit->per_unit)) {
        json_object_set_new(row, "unit", json_string("s"));
        json_object_set_new(row, key, json_real(value / unit->per_unit));
        return true;
    }
    if (cell_may_be_number(cell) && kind == CELL_TEXT)
        return fail(err, "its %s is '%.*s', but other numbers have a decimal %s; correct it", key,
                    SPAN_ARGS(cell), get_separator_name(reader->table.number_format.decimal));
    return fail(err, "its %s, '%.*s', is not a number%s", key, SPAN_ARGS(cell),
                column->kind == FIELD_TIME ? ", H:MM:SS or an ISO 8601 date" : "");
}

bool event_derive_times(json_t *row, Error *err) {
    json_t *begin = json_object_get(row, "begin");
    const json_t *end = json_object_get(row, "end");
    if (begin)
        json_object_set(row, "time", begin);
    const json_t *time = json_object_get(row, "time");
    if (time && end)
        json_object_set_new(row, "duration",
                            json_real(json_number_value(end) - json_number_value(time)));
    return json_number_value(json_object_get(row, "duration")) >= 0 ||
           fail(err, "it ends before it begins");
}

// In a sequence of files, Raven's times count from the first file, and File Offset from the row's
// file.
static bool apply_file_offset(const EventReader *reader, json_t *row, Error *err) {
    const json_t *file = json_object_get(row, "file");
    json_t *offset = json_object_get(row, "file_offset");
    if (!offset) {
        const json_t *first_file = json_object_get(json_array_get(reader->rows, 0), "file");
        const bool is_raven = event_reader_get_column(reader, "selection") && first_file &&
                              event_reader_get_column(reader, "file")->is_alias;
        return !is_raven || json_equal(file, first_file) ||
               fail(err, "its times run on over several files; export the table from Raven with "
                         "the measurement File Offset");
    }
    const double tolerance = 1e-3; // Raven rounds File Offset to four decimals
    const double shift =
        json_number_value(offset) - json_number_value(json_object_get(row, "time"));
    if (fabs(shift) < tolerance)
        return true;
    if (!file)
        return fail(err, "its times run on over several files; export the table from Raven with "
                         "the measurement Begin File");
    json_object_set(row, "time", offset);
    json_object_set(row, "begin", offset);
    const json_t *end = json_object_get(row, "end");
    if (end)
        json_object_set_new(row, "end", json_real(json_number_value(end) + shift));
    return true;
}

// Raven lists a selection once for each of its views.
static bool is_repeated_selection(EventReader *reader, const json_t *row) {
    const json_t *selection = json_object_get(row, "selection");
    if (!selection)
        return false;
    const char *file = json_string_value(json_object_get(row, "file"));
    char key[512];
    snprintf(key, sizeof key, "%a %a %.400s", json_number_value(selection),
             json_number_value(json_object_get(row, "time")), file ? file : "");
    const bool is_repeated = json_object_get(reader->selections, key) != nullptr;
    json_object_set_new_nocheck(reader->selections, key, json_null());
    return is_repeated;
}

static bool fill_event(EventReader *reader, json_t *row, Error *err) {
    const Table *table = &reader->table;
    const int64_t width = row_get_nonempty_width(&table->row);
    if (width > table->column_count && !reader->header.begin)
        return fail(err, "it has no header; name its columns, such as begin,end,label");
    if (width > table->column_count)
        return fail(err,
                    "the row has %" PRId64 " cells and the header %" PRId64
                    "; put a cell that contains the separator in quotes",
                    width, table->column_count);
    if (reader->unit[0])
        json_object_set_new(row, "unit", json_string(reader->unit));
    for (int64_t i = 0; i < table->column_count; i++)
        if (!set_cell(reader, row, &reader->columns[i], i, err))
            return false;
    if (!event_derive_times(row, err))
        return false;
    return apply_file_offset(reader, row, err);
}

// Audacity gives a label's frequencies on the next line, after a backslash.
static bool read_frequencies(const EventReader *reader, json_t *row, Error *err) {
    const EventColumn low = {.key = "low", .kind = FIELD_FREQUENCY, .divisor = 1};
    const EventColumn high = {.key = "high", .kind = FIELD_FREQUENCY, .divisor = 1};
    if (!set_cell(reader, row, &low, 1, err))
        return false;
    return set_cell(reader, row, &high, 2, err);
}

static bool read_row(EventReader *reader, Span line, Error *err) {
    if (!event_reader_split_row(reader, &reader->table.row, line, err))
        return false;
    json_t *previous = json_array_get(reader->rows, json_array_size(reader->rows) - 1);
    if (previous && !reader->header.begin && span_starts_with(line, "\\"))
        return read_frequencies(reader, previous, err);
    json_t *row = json_object();
    const bool ok = fill_event(reader, row, err);
    if (ok && !is_repeated_selection(reader, row))
        json_array_append(reader->rows, row);
    json_decref(row);
    return ok;
}

// "mean" may be an event label, so a summary row must also contain the mean or the sum of the
// times.
static bool is_summary_row(const EventReader *reader) {
    const Row *cells = &reader->table.row;
    bool has_label = false;
    for (int64_t i = 0; i < cells->count; i++)
        has_label |= is_summary_label(cells->cells[i], true);
    const size_t row_count = json_array_size(reader->rows);
    if (!has_label || row_count < 3)
        return false;
    double sum = 0, time = 0;
    for (size_t i = 0; i < row_count; i++) {
        sum += time;
        time = json_number_value(json_object_get(json_array_get(reader->rows, i), "time"));
    }
    const double first =
        json_number_value(json_object_get(json_array_get(reader->rows, 0), "time"));
    const double mean = sum / (double)(row_count - 1);
    return fabs(time - sum) < 1e-6 * fabs(sum) || fabs(time - mean) < 0.02 * fabs(mean - first);
}

static bool read_rows(EventReader *reader, Error *err) {
    Table *table = &reader->table;
    if (!table_find_rows(table, err))
        return false;
    const bool has_no_rows = table->first_row.end && table->first_row.end >= table->text.all.end;
    if (has_no_rows || !text_next_row(&table->text, &table->first_row))
        return true;
    table->last_row = table->tail[0];
    if (!table_check_number_format(table, err))
        return false;
    Span line = table->first_row;
    do {
        if (!read_row(reader, line, err))
            return table_locate(table, line, err);
    } while (text_next_row(&table->text, &line));
    if (is_summary_row(reader)) {
        json_array_remove(reader->rows, json_array_size(reader->rows) - 1);
        log_warning("%s: line %" PRId64 " summarizes the events, and is skipped", table->name,
                    text_get_line_number(&table->text, table->last_row));
    }
    return true;
}

static bool read_events(EventReader *reader, const Input *input, Error *err) {
    if (!table_open(&reader->table, input, &reader->options, err))
        return false;
    reader->table.has_events = true;
    reader->table.text.skips_empty_rows = true;
    if (!event_reader_find_columns(reader, err))
        return false;
    return read_rows(reader, err);
}

bool event_table_read(const Input *input, const ReadOptions *options, json_t *rows, Error *err) {
    EventReader reader = {.options = {.encoding = options->encoding,
                                      .decimal = options->decimal,
                                      .separator = options->separator},
                          .rows = rows,
                          .selections = json_object()};
    const bool ok = read_events(&reader, input, err);
    json_decref(reader.selections);
    memory_free(reader.columns);
    table_close(&reader.table);
    return ok;
}
