// Reads a table with a signal in each row by rewriting its text with a signal in each column.
#include <string.h>

#include "core/base/log.h"
#include "core/base/memory.h"
#include "io/csv/syntax/column_names.h"
#include "io/csv/table.h"

// The rows are signals if the first is labelled as time, or if they are few and very long.
static bool has_signal_rows(const Table *table, const Row *rows, int row_count) {
    enum { MAX_CHANNELS = 16, MIN_ASPECT_RATIO = 32, MIN_WIDTH = 4 };
    const int64_t width = row_get_nonempty_width(&rows[0]);
    for (int i = 0; i < row_count; i++)
        if (rows[i].has_invalid_quotes || row_get_nonempty_width(&rows[i]) > width ||
            rows[i].count < width)
            return false;
    if (table->columns[0].kind == CELL_TEXT && is_named_time(row_get_cell(&rows[0], 0)))
        return width >= MIN_WIDTH;
    const bool has_timestamps =
        table->columns[0].kind == CELL_TIMESTAMP || cell_may_be_date(row_get_cell(&rows[0], 0));
    return !has_timestamps && row_count <= MAX_CHANNELS && width >= MIN_ASPECT_RATIO * row_count;
}

static char *append_quoted_cell(char *cursor, Span cell) {
    *cursor++ = '"';
    for (const char *byte = cell.begin; byte < cell.end; byte++) {
        if (*byte == '"')
            *cursor++ = '"';
        *cursor++ = *byte;
    }
    *cursor++ = '"';
    return cursor;
}

static bool rewrite_text(Table *table, const Row *rows, int row_count, Error *err) {
    const int64_t width = row_get_nonempty_width(&rows[0]);
    // Each byte may be doubled, and each cell gains two quotes and a separator.
    const int64_t capacity =
        2 * (table->last_row.end - table->first_row.begin) + 3 * width * row_count;
    char *text = memory_alloc(capacity, 1, err);
    if (!text)
        return false;
    char *cursor = text;
    for (int64_t column = 0; column < width; column++) {
        for (int i = 0; i < row_count; i++) {
            cursor = append_quoted_cell(cursor, rows[i].cells[column]);
            *cursor++ = i == row_count - 1 ? '\n' : ',';
        }
    }
    memory_free(table->decoded);
    memory_free(table->text.joined_breaks);
    memory_free(table->columns);
    table->decoded = text;
    table->text = text_from_bytes(text, cursor - text);
    table->columns = nullptr;
    table->column_count = 0;
    table->first_row = table->last_row = table->ambiguous_header = (Span){};
    table->separator = ',';
    table->tail_count = SAMPLE_ROW_COUNT;
    table->is_transposed = true;
    log_warning("%s: each row is read as a signal", table->name);
    return table_find_layout(table, err);
}

bool table_transpose_signal_rows(Table *table, Error *err) {
    if (table_is_matrix(table) || table->options->is_linear_system || table->names.count > 0 ||
        table->first_row.begin == table->last_row.begin)
        return true;
    Span lines[SAMPLE_ROW_COUNT] = {table->first_row};
    int row_count = 1;
    for (Span line = table->first_row; line.begin < table->last_row.begin; row_count++) {
        if (row_count == SAMPLE_ROW_COUNT || !text_next_row(&table->text, &line))
            return true;
        lines[row_count] = line;
    }
    Row rows[SAMPLE_ROW_COUNT] = {};
    bool ok = true;
    for (int i = 0; ok && i < row_count; i++)
        ok = row_split(&rows[i], lines[i], table->separator, err);
    if (ok && has_signal_rows(table, rows, row_count))
        ok = rewrite_text(table, rows, row_count, err);
    for (int i = 0; i < row_count; i++)
        row_free(&rows[i]);
    return ok;
}
