#include "io/csv/table.h"

#include <inttypes.h>
#include <stdio.h>

bool table_locate(const Table *table, Span line, Error *err) {
    const int64_t number = text_get_line_number(&table->text, line);
    if (table->is_transposed)
        error_add_location(err, "%s, transposed, line %" PRId64, table->name, number);
    else
        error_add_location(err, "%s:%" PRId64, table->name, number);
    return false;
}

bool table_fail_encoding(int64_t column, Error *err) {
    return fail(err,
                "the text in column %" PRId64
                " is not UTF-8; give the file's encoding, such as --encoding cp1252",
                column + 1);
}

Span table_get_row_line(const Table *table, int64_t row) {
    Span line = table->first_row;
    row = table->is_reversed ? table->row_count - 1 - row : row;
    for (int64_t i = 0; i < row; i++)
        text_next_row(&table->text, &line);
    return line;
}

ColumnLabel format_column_label(const Table *table, int64_t column) {
    const Span name = row_get_cell(&table->names, column);
    ColumnLabel out;
    if (span_length(name) > 0)
        snprintf(out.text, sizeof out.text, "column %" PRId64 " (%.*s)", column + 1,
                 SPAN_ARGS(name));
    else
        snprintf(out.text, sizeof out.text, "column %" PRId64, column + 1);
    return out;
}
