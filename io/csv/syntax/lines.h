// Splits text into lines, and a line into cells.
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "core/base/error.h"
#include "io/csv/syntax/cell.h"

typedef struct {
    Span all;
    char newline;
    bool is_tab_separated; // a line of tabs is then a row of empty cells
    bool skips_empty_rows; // a line of only separators is not a row
    bool has_blank_rows;   // a blank line is the empty cell of a single column
    // From this position on, a line that begins with # or % is a row if a number follows
    // `label_separator` in it. nullptr if all such lines are comments.
    const char *labels_begin;
    char label_separator;
    // Positions of quoted line breaks that were replaced by spaces, for line numbering; owned.
    const char **joined_breaks;
    int joined_break_count;
} Text;

// Detects the newline character, and skips a UTF-8 byte-order mark. Borrows `bytes`.
Text text_from_bytes(const char *bytes, int64_t size);

// Move `*line` to the next or previous line, without its terminator. Return false if there is none.
// A null span starts the iteration at the first or last line.
bool text_next_line(const Text *text, Span *line);
bool text_previous_line(const Text *text, Span *line);
// Like the two above, but skip blank lines and comments.
bool text_next_row(const Text *text, Span *line);
bool text_previous_row(const Text *text, Span *line);

// Returns the 1-based number of `line`. Takes linear time, so it is meant for messages.
int64_t text_get_line_number(const Text *text, Span line);

// Removes leading and trailing spaces, tabs and carriage returns.
Span span_trim(Span span);

// Whether `text` begins with a spreadsheet error value, such as #DIV/0!.
bool is_spreadsheet_error(Span text);

// Whether a digit follows any signs, decimal marks, quotes, spaces, dollar signs, < and >.
bool span_starts_with_number(Span text);
bool line_has_number_after(Span line, char separator);
// Whether the line has separators and nothing else.
bool line_is_empty_row(Span line);

// False for blank lines and comments, unless the settings of `text` make them rows.
bool line_is_row(const Text *text, Span line);
// Returns the text after the comment character, or an empty span if `line` is not a comment.
Span line_get_comment(Span line);

// Zero-initialize it, and reuse it for each line.
typedef struct {
    Span *cells; // trimmed and unquoted; valid until the next split
    int64_t count, capacity;
    bool has_invalid_quotes; // `cells` is then incomplete
    char *unquoted;          // storage for the cells of a line that has quotes
    int64_t unquoted_used, unquoted_capacity;
} Row;

// Splits `line` into `row`. A `separator` of ' ' matches any run of spaces and tabs.
bool row_split(Row *row, Span line, char separator, Error *err);
// Like row_split, but a quote is an ordinary character.
[[nodiscard]] bool row_split_unquoted(Row *row, Span line, char separator, Error *err);
// Returns an empty span if `column` is past the last cell.
Span row_get_cell(const Row *row, int64_t column);
// Returns the number of cells, excluding trailing empty ones.
int64_t row_get_nonempty_width(const Row *row);
void row_free(Row *row);

// Writes `text` as a quoted cell, with no NUL, and returns the length. `quoted` must hold
// 2 * strlen(text) + 2 bytes.
size_t quote_cell(char *quoted, const char *text);
