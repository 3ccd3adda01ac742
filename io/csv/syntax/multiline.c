// Joins the lines of a quoted cell that holds line breaks, so that each row is one line.
#include <errno.h>
#include <string.h>
#include <sys/mman.h>

#include "core/base/memory.h"
#include "core/base/numbers.h"
#include "io/csv/table.h"

// Only the start of a large file is searched, which covers its header. A later multi-line cell is
// rejected as an unclosed quote.
enum { SEARCH_BYTES = 1 << 18, MAX_CELL_BYTES = 2048, MAX_JOINS = 1 << 14 };

static bool is_cell_boundary(char byte) {
    return byte != '\0' && strchr(",;\t|\r\n", byte);
}

// Returns the quote that closes the cell opened at `opening`, or nullptr.
static const char *find_closing_quote(const char *opening, const char *end) {
    const char *limit = opening + min64(end - opening, MAX_CELL_BYTES);
    for (const char *cursor = opening + 1; cursor < limit; cursor++) {
        if (*cursor != '"')
            continue;
        if (cursor + 1 == end || is_cell_boundary(cursor[1]))
            return cursor;
        if (cursor[1] != '"')
            break;
        cursor++;
    }
    return nullptr;
}

// Between tabs a quote may be text, so a line of numbers after it is another row.
static bool spans_tab_rows(Span cell, char newline) {
    const char *line_break = memchr(cell.begin, newline, span_length(cell));
    const Span rest = {line_break + 1, cell.end};
    return span_starts_with_number(rest) && span_contains(rest, '\t');
}

static bool prepare_joins(Table *table, Error *err) {
    const int64_t size = min64(table->mapped_size, SEARCH_BYTES + 2 * MAX_CELL_BYTES);
    if (mprotect(table->mapped, size, PROT_READ | PROT_WRITE) != 0)
        return fail(err, "cannot join the lines of a quoted cell: %s", strerror(errno));
    table->text.joined_breaks = memory_alloc(MAX_JOINS, sizeof *table->text.joined_breaks, err);
    return table->text.joined_breaks != nullptr;
}

static void join_cell(Text *text, Span cell) {
    for (char *cursor = (char *)cell.begin;
         cursor < cell.end && text->joined_break_count < MAX_JOINS; cursor++) {
        if (*cursor == text->newline)
            text->joined_breaks[text->joined_break_count++] = cursor;
        if (*cursor == '\n' || *cursor == '\r')
            *cursor = ' ';
    }
}

bool table_join_quoted_lines(Table *table, Error *err) {
    Text *text = &table->text;
    const char *cursor = text->all.begin;
    const char *limit = cursor + min64(span_length(text->all), SEARCH_BYTES);
    while (cursor < limit) {
        const char *opening = memchr(cursor, '"', limit - cursor);
        if (!opening)
            break;
        const bool begins_cell = opening == text->all.begin || is_cell_boundary(opening[-1]);
        const char *closing = begins_cell ? find_closing_quote(opening, text->all.end) : nullptr;
        cursor = (closing ? closing : opening) + 1;
        const Span cell = {opening, cursor};
        if (!span_contains(cell, text->newline) || spans_tab_rows(cell, text->newline))
            continue;
        if (!text->joined_breaks && !prepare_joins(table, err))
            return false;
        join_cell(text, cell);
    }
    return true;
}
