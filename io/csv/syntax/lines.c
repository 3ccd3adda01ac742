#include "io/csv/syntax/lines.h"

#include <string.h>

#include "core/base/memory.h"

static bool is_blank(char byte) {
    return byte == ' ' || byte == '\t' || byte == '\r';
}

Span span_trim(Span span) {
    while (span.begin < span.end && is_blank(*span.begin))
        span.begin++;
    while (span.begin < span.end && is_blank(span.end[-1]))
        span.end--;
    return span;
}

Text text_from_bytes(const char *bytes, int64_t size) {
    static const char byte_order_mark[] = "\xef\xbb\xbf";
    Text text = {.all = {bytes, bytes + size}, .newline = memchr(bytes, '\n', size) ? '\n' : '\r'};
    if (span_starts_with(text.all, byte_order_mark))
        text.all.begin += strlen(byte_order_mark);
    return text;
}

bool text_next_line(const Text *text, Span *line) {
    if (line->end == text->all.end)
        return false;
    const char *begin = line->end ? line->end + 1 : text->all.begin;
    const char *end = memchr(begin, text->newline, text->all.end - begin);
    *line = (Span){begin, end ? end : text->all.end};
    return true;
}

bool text_previous_line(const Text *text, Span *line) {
    if (line->begin == text->all.begin)
        return false;
    const char *end = line->begin ? line->begin - 1 : text->all.end;
    const char *previous_newline = memrchr(text->all.begin, text->newline, end - text->all.begin);
    *line = (Span){previous_newline ? previous_newline + 1 : text->all.begin, end};
    return true;
}

// Error values are translated, but keep their form: #VALUE!, #WERT!, #¡DIV/0!, #NOM?.
bool is_spreadsheet_error(Span text) {
    if (!span_starts_with(text, "#"))
        return false;
    Span cell = {text.begin, text.begin + 1};
    while (cell.end < text.end && !strchr(",;|\t\r ", *cell.end))
        cell.end++;
    if (is_not_available(cell) || span_equals_ignoring_case(cell, "#DIV/0!"))
        return true;
    const bool ends_cell = cell.end == text.end || *cell.end != ' ';
    bool is_overflow = span_length(cell) > 2;
    bool is_upper_case = span_length(cell) > 3;
    for (const char *cursor = cell.begin + 1; cursor < cell.end; cursor++) {
        is_overflow &= *cursor == '#';
        is_upper_case &= *cursor != '#' && (*cursor < 'a' || *cursor > 'z');
    }
    // A cell that is too narrow shows #####. Without a number after it, it is a comment.
    if (is_overflow)
        return ends_cell && cell.end < text.end && line_has_number_after(text, *cell.end);
    return ends_cell && is_upper_case && (cell.end[-1] == '!' || cell.end[-1] == '?');
}

// `line` must be trimmed. Spreadsheet error values also begin with #, but belong to data rows.
static bool is_comment(Span line) {
    return span_length(line) > 0 && (*line.begin == '#' || *line.begin == '%') &&
           !is_spreadsheet_error(line);
}

Span line_get_comment(Span line) {
    line = span_trim(line);
    return is_comment(line) ? span_trim((Span){line.begin + 1, line.end}) : (Span){};
}

bool span_starts_with_number(Span text) {
    while (text.begin < text.end && *text.begin && strchr("+-.\" $<>", *text.begin))
        text.begin++;
    return text.begin < text.end && *text.begin >= '0' && *text.begin <= '9';
}

bool line_has_number_after(Span line, char separator) {
    for (; line.begin < line.end; line.begin++)
        if (*line.begin == separator && span_starts_with_number((Span){line.begin + 1, line.end}))
            return true;
    return false;
}

bool line_is_empty_row(Span line) {
    bool has_separator = false;
    for (; line.begin < line.end; line.begin++) {
        const char byte = *line.begin;
        if (byte == ',' || byte == ';' || byte == '\t' || byte == '|')
            has_separator = true;
        else if (byte != '"' && !is_blank(byte))
            return false;
    }
    return has_separator;
}

static bool has_comment_like_label(const Text *text, Span line) {
    if (!text->labels_begin || line.begin < text->labels_begin)
        return false;
    if (span_starts_with(line, "# ") ||
        (text->label_separator == ' ' && span_starts_with(line, "% ")))
        return false;
    return line_has_number_after(line, text->label_separator);
}

bool line_is_row(const Text *text, Span line) {
    if (text->skips_empty_rows && line_is_empty_row(line))
        return false;
    const Span trimmed = span_trim(line);
    if (span_length(trimmed) > 0)
        return !is_comment(trimmed) || has_comment_like_label(text, trimmed);
    return text->has_blank_rows || (text->is_tab_separated && span_contains(line, '\t'));
}

bool text_next_row(const Text *text, Span *line) {
    while (text_next_line(text, line))
        if (line_is_row(text, *line))
            return true;
    return false;
}

bool text_previous_row(const Text *text, Span *line) {
    while (text_previous_line(text, line))
        if (line_is_row(text, *line))
            return true;
    return false;
}

int64_t text_get_line_number(const Text *text, Span line) {
    int64_t number = 1;
    for (int i = 0; i < text->joined_break_count; i++)
        number += text->joined_breaks[i] < line.begin;
    while (text_previous_line(text, &line))
        number++;
    return number;
}

// Counts every cell, but stores it only if it fits in `row->capacity`.
static void add_cell(Row *row, Span cell) {
    if (row->count < row->capacity)
        row->cells[row->count] = span_trim(cell);
    row->count++;
}

static void split_at_separators(Row *row, Span line, char separator) {
    for (const char *end; (end = memchr(line.begin, separator, span_length(line)));
         line.begin = end + 1)
        add_cell(row, (Span){line.begin, end});
    add_cell(row, line);
}

// A word in brackets stays with the one before it, as in "Time (s)".
static void split_at_spaces(Row *row, Span line) {
    for (line = span_trim(line); line.begin < line.end; line = span_trim(line)) {
        const char *end = line.begin;
        while (end < line.end &&
               (!is_blank(*end) || (end + 1 < line.end && (end[1] == '(' || end[1] == '['))))
            end++;
        add_cell(row, (Span){line.begin, end});
        line.begin = end;
    }
}

// Skips the blanks that pad a cell. A blank that is the separator is not padding.
static const char *skip_padding(const char *cursor, const char *end, char separator) {
    while (cursor < end && is_blank(*cursor) && (*cursor != separator || separator == ' '))
        cursor++;
    return cursor;
}

static bool is_separator(char byte, char separator) {
    return separator == ' ' ? is_blank(byte) : byte == separator;
}

// Adds the quoted cell at `cursor`. Returns what follows the closing quote; null if there is none.
static const char *add_quoted_cell(Row *row, const char *cursor, const char *end) {
    const char *const begin = row->unquoted + row->unquoted_used;
    for (cursor++; cursor < end; cursor++) {
        if (*cursor == '"') {
            cursor++;
            if (cursor == end || *cursor != '"') {
                add_cell(row, (Span){begin, row->unquoted + row->unquoted_used});
                return cursor;
            }
        }
        row->unquoted[row->unquoted_used++] = *cursor;
    }
    return nullptr;
}

// Adds the cells of a line by RFC 4180. False if a quote is unclosed, or lies inside a cell.
static bool add_cells_with_quotes(Row *row, Span line, char separator) {
    for (const char *cursor = line.begin;; cursor++) {
        cursor = skip_padding(cursor, line.end, separator);
        if (cursor == line.end && separator == ' ')
            return true;
        if (cursor < line.end && *cursor == '"') {
            cursor = add_quoted_cell(row, cursor, line.end);
            if (!cursor)
                return false;
            if (separator != ' ')
                cursor = skip_padding(cursor, line.end, separator);
        } else {
            const char *const begin = cursor;
            while (cursor < line.end && *cursor != '"' && !is_separator(*cursor, separator))
                cursor++;
            add_cell(row, (Span){begin, cursor});
        }
        if (cursor == line.end)
            return true;
        if (!is_separator(*cursor, separator))
            return false;
    }
}

static bool split_quoted(Row *row, Span line, char separator, Error *err) {
    const int64_t length = span_length(line);
    if (length > row->unquoted_capacity) {
        memory_free(row->unquoted);
        row->unquoted = memory_alloc(length, 2, err);
        row->unquoted_capacity = row->unquoted ? 2 * length : 0;
        if (!row->unquoted)
            return false;
    }
    row->unquoted_used = 0;
    row->has_invalid_quotes = !add_cells_with_quotes(row, line, separator);
    return true;
}

// Arduino's serial monitor prefixes a line with a timestamp and an arrow. Advances `line` past
// both, and returns the timestamp or an empty span.
static Span consume_serial_timestamp(Span *line) {
    static const char arrow[] = " -> ";
    enum { TIMESTAMP_BYTES = sizeof "10:15:00.000" - 1 };
    if (span_length(*line) < TIMESTAMP_BYTES + (long)strlen(arrow) || line->begin[2] != ':' ||
        memcmp(line->begin + TIMESTAMP_BYTES, arrow, strlen(arrow)) != 0)
        return (Span){};
    const Span timestamp = {line->begin, line->begin + TIMESTAMP_BYTES};
    line->begin = timestamp.end + strlen(arrow);
    return timestamp;
}

static bool split_line(Row *row, Span line, char separator, bool has_quotes, Error *err) {
    const Span timestamp = consume_serial_timestamp(&line);
    for (;;) {
        row->count = 0;
        row->has_invalid_quotes = false;
        if (timestamp.begin)
            add_cell(row, timestamp);
        if (has_quotes) {
            if (!split_quoted(row, line, separator, err))
                return false;
        } else if (separator == ' ') {
            split_at_spaces(row, line);
        } else {
            split_at_separators(row, line, separator);
        }
        if (row->count <= row->capacity)
            return true;
        memory_free(row->cells);
        row->cells = memory_alloc(row->count, sizeof *row->cells, err);
        row->capacity = row->cells ? row->count : 0;
        if (!row->cells)
            return false;
    }
}

static Span strip_single_quotes(Span cell) {
    if (span_length(cell) < 2 || cell.begin[0] != '\'' || cell.end[-1] != '\'')
        return cell;
    return span_trim((Span){cell.begin + 1, cell.end - 1});
}

bool row_split(Row *row, Span line, char separator, Error *err) {
    const bool has_quotes = span_contains(line, '"');
    if (!split_line(row, line, separator, has_quotes, err))
        return false;
    // PhysioNet puts names, units and times in single quotes.
    if (!has_quotes && span_starts_with(line, "'"))
        for (int64_t i = 0; i < row->count; i++)
            row->cells[i] = strip_single_quotes(row->cells[i]);
    return true;
}

bool row_split_unquoted(Row *row, Span line, char separator, Error *err) {
    return split_line(row, line, separator, false, err);
}

Span row_get_cell(const Row *row, int64_t column) {
    static const char empty[] = "";
    return column < row->count ? row->cells[column] : (Span){empty, empty};
}

int64_t row_get_nonempty_width(const Row *row) {
    int64_t width = row->count;
    while (width > 0 && span_length(row->cells[width - 1]) == 0)
        width--;
    return width;
}

void row_free(Row *row) {
    memory_free(row->cells);
    memory_free(row->unquoted);
    *row = (Row){};
}

size_t quote_cell(char *quoted, const char *text) {
    size_t length = 0;
    quoted[length++] = '"';
    for (; *text; text++) {
        if (*text == '"')
            quoted[length++] = '"';
        quoted[length++] = *text;
    }
    quoted[length++] = '"';
    return length;
}
