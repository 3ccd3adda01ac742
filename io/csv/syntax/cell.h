// Parses one cell of a text table.
#pragma once

// The bytes [begin, end) of the text, not NUL-terminated.
typedef struct {
    const char *begin, *end;
} Span;

// The arguments for printf's "%.*s", truncated to 40 bytes for messages.
#define SPAN_ARGS(span) (int)(span_length(span) < 40 ? span_length(span) : 40), (span).begin

static inline long span_length(Span span) {
    return span.end - span.begin;
}

bool span_contains(Span span, char byte);
bool span_starts_with(Span span, const char *prefix);

bool spans_are_equal(Span a, Span b);

bool span_equals_ignoring_case(Span span, const char *word);
// Ignores case. `words` is nullptr-terminated.
bool span_matches_any(Span span, const char *const *words);

typedef enum {
    CELL_EMPTY, // also a missing-value token, such as NA
    CELL_TEXT,
    CELL_TIMESTAMP, // ISO 8601; its value is in seconds since 1970
    CELL_NUMBER,
} CellKind;

static inline bool is_value_kind(CellKind kind) {
    return kind >= CELL_TIMESTAMP;
}

typedef struct {
    char decimal; // '.' or ','
    // if true, the other character in "1,234" or "1.234" can only group thousands
    bool is_certain;
} NumberFormat;

static inline char get_other_separator(char decimal) {
    return decimal == '.' ? ',' : '.';
}

static inline const char *get_separator_name(char mark) {
    return mark == '.' ? "point" : "comma";
}

// Whether `cell` is a spreadsheet's #N/A, in any of the common languages.
bool is_not_available(Span cell);

// Parses minutes and seconds, as in "1:30.25". Without decimals, "1:30" could also be hours.
[[nodiscard]] bool cell_parse_minutes(Span cell, double *seconds);

// Classifies `cell`, and sets `*value` to the nearest double, or to NaN if it is empty or text.
CellKind cell_parse(Span cell, NumberFormat number_format, double *value);
bool cell_is_number(Span cell, NumberFormat number_format);
// Whether `cell` is a number with either decimal mark.
bool cell_may_be_number(Span cell);
