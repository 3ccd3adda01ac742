#include "io/csv/read/fast_path.h"

#include <stddef.h>

#include "io/csv/numbers/parse.h"
#include "io/csv/time/iso8601.h"

typedef struct {
    const char *end;
    char separator, newline, decimal;
    char unquoted_decimal; // 0 if the decimal mark is also the separator
} Syntax;

static Syntax get_syntax(const Table *table, const char *end) {
    const char decimal = table->number_format.decimal;
    return (Syntax){.end = end,
                    .separator = table->separator,
                    .newline = table->text.newline,
                    .decimal = decimal,
                    .unquoted_decimal = (char)(decimal == table->separator ? 0 : decimal)};
}

static inline bool has_byte_at(const Syntax *syntax, const char *cursor, char byte) {
    return cursor < syntax->end && *cursor == byte;
}

static inline const char *skip_padding(const Syntax *syntax, const char *cursor) {
    while (cursor < syntax->end &&
           (*cursor == ' ' || (*cursor == '\t' && syntax->separator != '\t')))
        cursor++;
    return cursor;
}

// Returns the start of the next cell, or nullptr if no separator follows.
static inline const char *skip_separator(const Syntax *syntax, const char *cursor) {
    const char *next = skip_padding(syntax, cursor);
    if (syntax->separator == ' ')
        return next > cursor ? next : nullptr;
    return has_byte_at(syntax, next, syntax->separator) && syntax->separator != NO_SEPARATOR
               ? skip_padding(syntax, next + 1)
               : nullptr;
}

static inline const char *skip_line_ending(const Syntax *syntax, const char *cursor) {
    for (; cursor < syntax->end; cursor++) {
        if (*cursor == syntax->newline)
            return cursor + 1;
        if (*cursor != '\r' && *cursor != syntax->separator && *cursor != ' ' && *cursor != '\t')
            return nullptr;
    }
    return cursor;
}

__attribute__((always_inline)) static inline const char *
parse_value(const Syntax *syntax, const char *cursor, CellKind kind, double *value) {
    const bool is_quoted = has_byte_at(syntax, cursor, '"');
    if (is_quoted)
        cursor++;
    if (kind == CELL_NUMBER)
        cursor = number_scan(cursor, syntax->end,
                             (char)(is_quoted ? syntax->decimal : syntax->unquoted_decimal), value);
    else
        cursor =
            iso8601_scan(cursor, syntax->end, (char)(is_quoted ? 0 : syntax->separator), value);
    if (!is_quoted)
        return cursor;
    return cursor && has_byte_at(syntax, cursor, '"') ? cursor + 1 : nullptr;
}

// Returns nullptr for text that could begin a comment, or a unit of the previous cell.
static inline const char *skip_text_cell(const Syntax *syntax, const char *cursor) {
    if (cursor == syntax->end || *cursor == '#' || *cursor == '%' || *cursor == '(' ||
        *cursor == '[')
        return nullptr;
    const bool is_quoted = *cursor == '"';
    const char terminator = (char)(is_quoted ? '"' : syntax->separator);
    for (cursor += is_quoted; cursor < syntax->end && *cursor != terminator && *cursor != '"' &&
                              (unsigned char)*cursor >= ' ';)
        cursor++;
    return !is_quoted ? cursor : has_byte_at(syntax, cursor, '"') ? cursor + 1 : nullptr;
}

// Returns where the next line begins, or nullptr.
static inline const char *parse_row(const Syntax *syntax, const Column *column,
                                    const Column *last_column, const char *cursor, int64_t row) {
    for (cursor = skip_padding(syntax, cursor); cursor; column++) {
        if (column->values)
            cursor = parse_value(syntax, cursor, column->kind, &column->values[row]);
        else if (column->kind == CELL_TEXT)
            cursor = skip_text_cell(syntax, cursor);
        if (!cursor)
            break;
        if (column == last_column)
            return skip_line_ending(syntax, cursor);
        cursor = skip_separator(syntax, cursor);
    }
    return nullptr;
}

int64_t fast_path_read_rows(const Table *table, Span *text, int64_t first_row) {
    const Syntax syntax = get_syntax(table, text->end);
    const Column *columns = table->columns, *last_column = columns + table->column_count - 1;
    const char *cursor = text->begin;
    int64_t row = first_row;
    for (const char *next;
         cursor < syntax.end && (next = parse_row(&syntax, columns, last_column, cursor, row));
         row++)
        cursor = next;
    text->begin = cursor;
    return row - first_row;
}

int64_t fast_path_read_long_row(const Table *table, Span line, double *values) {
    const Syntax syntax = get_syntax(table, line.end);
    int64_t count = 0;
    for (const char *cursor = skip_padding(&syntax, line.begin); cursor;) {
        const char *end = parse_value(&syntax, cursor, CELL_NUMBER, &values[count]);
        if (!end)
            return count > 0 && skip_line_ending(&syntax, cursor) ? count : 0;
        count++;
        cursor = skip_separator(&syntax, end);
        if (!cursor && skip_line_ending(&syntax, end))
            return count;
    }
    return 0;
}
