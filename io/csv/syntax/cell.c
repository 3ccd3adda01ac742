#include "io/csv/syntax/cell.h"

#include <math.h>
#include <string.h>
#include <strings.h>

#include "io/csv/numbers/parse.h"
#include "io/csv/time/iso8601.h"

enum { GROUP_DIGITS = 3 };

bool span_contains(Span span, char byte) {
    return memchr(span.begin, byte, span_length(span)) != nullptr;
}

bool span_starts_with(Span span, const char *prefix) {
    const size_t length = strlen(prefix);
    return (size_t)span_length(span) >= length && memcmp(span.begin, prefix, length) == 0;
}

bool spans_are_equal(Span a, Span b) {
    return span_length(a) == span_length(b) &&
           (span_length(a) == 0 || memcmp(a.begin, b.begin, span_length(a)) == 0);
}

bool span_equals_ignoring_case(Span span, const char *word) {
    const size_t length = strlen(word);
    return (size_t)span_length(span) == length &&
           (length == 0 || strncasecmp(span.begin, word, length) == 0);
}

bool span_matches_any(Span span, const char *const *words) {
    for (; *words; words++)
        if (span_equals_ignoring_case(span, *words))
            return true;
    return false;
}

static int get_sign_length(Span cell) {
    return span_length(cell) > 0 && (*cell.begin == '-' || *cell.begin == '+');
}

static bool parse_non_finite(Span cell, double *value) {
    const Span word = {cell.begin + get_sign_length(cell), cell.end};
    const bool is_nan = span_equals_ignoring_case(word, "nan");
    if (!is_nan && !span_equals_ignoring_case(word, "inf") &&
        !span_equals_ignoring_case(word, "infinity"))
        return false;
    *value = is_nan ? NAN : *cell.begin == '-' ? -INFINITY : INFINITY;
    return true;
}

static int match_prefix(const char *cursor, const char *end, const char *prefix) {
    const int length = (int)strlen(prefix);
    return end - cursor >= length && memcmp(cursor, prefix, length) == 0 ? length : 0;
}

// Returns the length of a thousands separator at `cursor`, or 0: a space of any width, an
// apostrophe, or whichever of . and , is not `decimal`.
static int get_group_separator_length(const char *cursor, const char *end, char decimal) {
    static const char *const separators[] = {" ",      "'",      "\u00a0", "\u202f",
                                             "\u2009", "\u2019", nullptr};
    int length = cursor < end && *cursor == get_other_separator(decimal);
    for (const char *const *mark = separators; !length && *mark; mark++)
        length = match_prefix(cursor, end, *mark);
    return length;
}

static int copy_digits(const char **cursor, const char *end, char **destination) {
    int count = 0;
    for (; *cursor < end && is_digit(**cursor); count++)
        *(*destination)++ = *(*cursor)++;
    return count;
}

// Parses a number that has thousands separators or a Unicode minus sign.
static bool parse_typeset(Span cell, NumberFormat number_format, double *value) {
    char normalized[MAX_NUMBER_BYTES], *destination = normalized;
    if (span_length(cell) >= MAX_NUMBER_BYTES)
        return false;
    const int minus_length = match_prefix(cell.begin, cell.end, "\u2212");
    const char *first = cell.begin + minus_length + get_sign_length(cell), *cursor = first;
    if (cursor > cell.begin)
        *destination++ = (char)(minus_length ? '-' : *cell.begin);
    const int leading_digit_count = copy_digits(&cursor, cell.end, &destination);
    const char *mark = cursor;
    int group_count = 0;
    for (int length; (length = get_group_separator_length(cursor, cell.end, number_format.decimal));
         group_count++) {
        const bool is_same_separator = *cursor == *mark;
        cursor += length;
        if (!is_same_separator || copy_digits(&cursor, cell.end, &destination) != GROUP_DIGITS)
            return false;
    }
    if (group_count == 0
            ? !minus_length
            : leading_digit_count == 0 || leading_digit_count > GROUP_DIGITS || *first == '0')
        return false;
    const bool has_fraction = cursor < cell.end && *cursor == number_format.decimal;
    if (group_count == 1 && *mark == get_other_separator(number_format.decimal) && !has_fraction &&
        !number_format.is_certain)
        return false;
    destination = mempcpy(destination, cursor, cell.end - cursor);
    return number_scan(normalized, destination, number_format.decimal, value) == destination;
}

// Fortran omits the letter E before a three-digit exponent: 1.5-120.
static bool parse_bare_exponent(Span cell, char decimal, double *value) {
    enum { EXPONENT_BYTES = sizeof "-120" - 1 };
    const long length = span_length(cell) - EXPONENT_BYTES;
    char normalized[MAX_NUMBER_BYTES];
    if (length < 1 || span_length(cell) >= MAX_NUMBER_BYTES ||
        !span_contains((Span){cell.begin, cell.begin + length}, decimal) ||
        !get_sign_length((Span){cell.begin + length, cell.end}) || cell.begin[length + 1] == '0')
        return false;
    memcpy(normalized, cell.begin, length);
    normalized[length] = 'e';
    const char *end = mempcpy(normalized + length + 1, cell.begin + length, EXPONENT_BYTES);
    return number_scan(normalized, end, decimal, value) == end;
}

// pandas writes a duration as "1 days 02:03:04.5", and a negative one as "-1 days +23:59:59".
static bool parse_timedelta(Span cell, double *seconds) {
    double days = 0;
    const char *cursor = number_scan(cell.begin, cell.end, 0, &days);
    if (!cursor || !span_starts_with((Span){cursor, cell.end}, " days "))
        return false;
    cursor += strlen(" days ");
    cursor += span_starts_with((Span){cursor, cell.end}, "+");
    if (cursor == cell.end || iso8601_scan(cursor, cell.end, 0, seconds) != cell.end)
        return false;
    *seconds += days * SECONDS_PER_DAY;
    return true;
}

bool cell_parse_minutes(Span cell, double *seconds) {
    double minutes = 0;
    const char *colon = number_scan(cell.begin, cell.end, 0, &minutes);
    if (!colon || colon == cell.end || *colon != ':' || !is_digit(*cell.begin))
        return false;
    const char decimal = span_contains(cell, ',') ? ',' : '.';
    if (!span_contains(cell, decimal) ||
        number_scan(colon + 1, cell.end, decimal, seconds) != cell.end)
        return false;
    *seconds += 60 * minutes;
    return true;
}

bool is_not_available(Span cell) {
    static const char *const spellings[] = {"#N/A", "#NV",  "#N/D",  "#N/B",
                                            "#I/T", "#Н/Д", "#BRAK", nullptr};
    return span_matches_any(cell, spellings);
}

static bool is_missing_value(Span cell) {
    static const char *const words[] = {"",     "NA",  "N/A", "null", "None",
                                        "<NA>", "NaT", "--",  "\\N",  nullptr};
    return span_matches_any(cell, words) || is_not_available(cell);
}

CellKind cell_parse(Span cell, NumberFormat number_format, double *value) {
    if (span_length(cell) > 0) {
        if (number_scan(cell.begin, cell.end, number_format.decimal, value) == cell.end)
            return CELL_NUMBER;
        if (iso8601_scan(cell.begin, cell.end, 0, value) == cell.end ||
            parse_timedelta(cell, value) ||
            (number_format.decimal == '.' && !span_contains(cell, ',') &&
             cell_parse_minutes(cell, value)))
            return CELL_TIMESTAMP;
        if (parse_non_finite(cell, value) || parse_typeset(cell, number_format, value) ||
            parse_bare_exponent(cell, number_format.decimal, value))
            return CELL_NUMBER;
    }
    *value = NAN;
    return is_missing_value(cell) ? CELL_EMPTY : CELL_TEXT;
}

bool cell_is_number(Span cell, NumberFormat number_format) {
    double value = 0;
    return cell_parse(cell, number_format, &value) == CELL_NUMBER;
}

bool cell_may_be_number(Span cell) {
    return cell_is_number(cell, (NumberFormat){'.', true}) ||
           cell_is_number(cell, (NumberFormat){',', true});
}
