#include "io/csv/syntax/column_names.h"

#include <ctype.h>
#include <stddef.h>
#include <string.h>

#include "core/base/numbers.h"
#include "io/csv/numbers/parse.h"

static const Unit units[] = {
    {1, "s", {"s", "sec", "secs", "second", "seconds", "sek", "sekunden"}},
    {1e3, "s", {"ms", "msec", "millis", "millisecond", "milliseconds"}},
    {1e6, "s", {"us", "µs", "μs", "\xb5s", "usec", "micros", "microsecond", "microseconds"}},
    {1e9, "s", {"ns", "nsec", "nanosecond", "nanoseconds"}},
    {1e12, "s", {"ps", "picosecond", "picoseconds"}},
    {1e15, "s", {"fs", "fsec", "femtosecond", "femtoseconds"}},
    {1.0 / 60, "s", {"min", "mins", "minute", "minutes", "minuten"}},
    {1.0 / 3600, "s", {"h", "hr", "hrs", "hour", "hours", "stunden"}},
    {1, "day", {"d", "day", "days", "jd", "mjd", "bjd", "hjd"}},
    {1.0 / 7, "day", {"week", "weeks"}},
    {1, "month", {"month", "months"}},
    {1, "year", {"yr", "year", "years"}},
};

const Unit *time_unit_find_by_name(Span word) {
    for (int i = 0; i < COUNT_OF(units); i++)
        if (span_matches_any(word, units[i].names))
            return &units[i];
    return nullptr;
}

bool is_time_unit(Span word) {
    return time_unit_find_by_name(word) != nullptr;
}

static bool is_letter(char byte) {
    return isalpha((unsigned char)byte) || (unsigned char)byte >= 0x80;
}

Span span_consume_word(Span *text) {
    while (text->begin < text->end && !is_letter(*text->begin))
        text->begin++;
    Span word = {text->begin, text->begin};
    while (word.end < text->end && is_letter(*word.end) &&
           !(word.end - word.begin > 1 && isupper((unsigned char)word.end[0]) &&
             islower((unsigned char)word.end[-1])))
        word.end++;
    // "timems" and "TIMESEC" are two words; "times" and "timed" are not.
    const long prefix_size = (long)strlen("time");
    if (span_length(word) > prefix_size + 1) {
        const Span prefix = {word.begin, word.begin + prefix_size};
        if (span_equals_ignoring_case(prefix, "time") && is_time_unit((Span){prefix.end, word.end}))
            word = prefix;
    }
    text->begin = word.end;
    return word;
}

const Unit *time_unit_find_in_text(Span text) {
    for (Span word = span_consume_word(&text); span_length(word) > 0;
         word = span_consume_word(&text))
        if (time_unit_find_by_name(word) && !span_starts_with(text, "=") &&
            !span_starts_with(text, " =")) // "fs=100"
            return time_unit_find_by_name(word);
    return nullptr;
}

// Parses "100", "1e-3", "1/100" or "10^-3". Returns nullptr if `text` begins with no such number.
static const char *scan_factor(Span text, double *factor) {
    const char *end = number_scan(text.begin, text.end, '.', factor);
    if (!end || end == text.end || (*end != '^' && *end != '/'))
        return end;
    const bool is_power = *end == '^';
    double operand = 1;
    end = number_scan(end + 1, text.end, '.', &operand);
    *factor = is_power ? pow(*factor, operand) : *factor / operand;
    return end;
}

double parse_unit_factor(Span text) {
    for (const char *cursor = text.begin; cursor < text.end; cursor++) {
        const bool begins_unit = cursor == text.begin || strchr("([/", cursor[-1]);
        if (!begins_unit)
            continue;
        double factor = 1;
        const char *digits = cursor + (*cursor == 'x' || *cursor == '*');
        const char *end = scan_factor((Span){digits, text.end}, &factor);
        if (!end || !isnormal(factor) || factor < 0)
            continue;
        Span rest = {end, text.end};
        while (span_starts_with(rest, " ") || span_starts_with(rest, "*"))
            rest.begin++;
        if (span_length(rest) > 0 && is_letter(*rest.begin) &&
            is_time_unit(span_consume_word(&rest)))
            return factor;
    }
    return 1;
}

// Excludes "T", which is often a temperature, and "min" and "h", which are ambiguous too.
bool is_named_time(Span name) {
    static const char *const words[] = {"time",    "times",  "timestamp", "datetime",
                                        "elapsed", "hhmmss", nullptr};
    static const char *const exact_names[] = {"sec",  "seconds", "milliseconds", "year",
                                              "date", "X_Value", nullptr};
    Span rest = name;
    const Span word = span_consume_word(&rest);
    const bool is_short_form = span_equals_ignoring_case(word, "t") && *word.begin == 't' &&
                               (span_length(rest) == 0 || time_unit_find_in_text(rest));
    Span after_word = rest;
    const bool is_date_and_time = span_equals_ignoring_case(word, "date") &&
                                  span_equals_ignoring_case(span_consume_word(&after_word), "time");
    return is_short_form || is_date_and_time || span_matches_any(word, words) ||
           span_matches_any(name, exact_names);
}

const char unnamed_unit[] = "unit";

bool is_named_coordinate(Span name) {
    static const char *const words[] = {
        "depth",     "distance", "position", "height",     "altitude",   "elevation",
        "chainage",  "radius",   "angle",    "wavelength", "wavenumber", "freq",
        "frequency", "energy",   "z",        "tiefe",      nullptr};
    return span_matches_any(span_consume_word(&name), words);
}

// Oscilloscopes call their axis "X", and pandas calls a column with no name "Unnamed: 0".
bool is_placeholder_name(Span name) {
    static const char *const words[] = {"", "x", "unnamed", nullptr};
    return span_matches_any(span_consume_word(&name), words);
}

bool may_be_formula(Span name) {
    while (name.begin < name.end && *name.begin == '\'')
        name.begin++;
    return span_length(name) > 1 && strchr("=+-@\t\r", *name.begin) &&
           !cell_is_number(name, (NumberFormat){'.', false});
}

Span strip_formula_guard(Span name) {
    name.begin += may_be_formula(name) && *name.begin == '\'';
    return name;
}
