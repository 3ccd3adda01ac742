#include "io/csv/syntax/value_units.h"

#include <string.h>

#include "io/csv/numbers/parse.h"
#include "io/csv/syntax/lines.h"

static const char *const currencies[] = {"$", "€", "£", "¥", nullptr};

// The comparison is case-sensitive: mV is not MV.
static bool equals_any(Span text, const char *const *words) {
    for (; *words; words++)
        if ((size_t)span_length(text) == strlen(*words) && span_starts_with(text, *words))
            return true;
    return false;
}

static bool is_simple_symbol(Span text) {
    static const char *const prefixes[] = {"",  "f", "p", "n", "u", "µ", "μ",
                                           "m", "c", "h", "k", "M", "G", nullptr};
    static const char *const bases[] = {"V",  "A",  "W",  "J",   "N",   "Pa",  "bar", "Hz",   "T",
                                        "g",  "m",  "s",  "K",   "S",   "F",   "l",   "L",    "Ω",
                                        "Wh", "eV", "Jy", "mol", "rad", "Ohm", "ohm", nullptr};
    static const char *const unprefixed[] = {
        "%",      "‰",   "°",   "°C",  "°F",  "C",   "degC", "degF", "deg",   "dB",
        "dBm",    "dBV", "ppm", "ppb", "psi", "rpm", "mmHg", "Volt", "Volts", "count",
        "counts", "px",  "ft",  "in",  "min", "h",   "sec",  "day",  "lx",    nullptr};
    if (equals_any(text, unprefixed) || equals_any(text, currencies))
        return true;
    for (const char *const *prefix = prefixes; *prefix; prefix++)
        if (span_starts_with(text, *prefix) &&
            equals_any((Span){text.begin + strlen(*prefix), text.end}, bases))
            return true;
    return false;
}

static Span strip_exponent(Span factor) {
    const long superscript_size = (long)strlen("²");
    if (span_length(factor) > superscript_size) {
        const Span suffix = {factor.end - superscript_size, factor.end};
        if (span_equals_ignoring_case(suffix, "²") || span_equals_ignoring_case(suffix, "³"))
            factor.end = suffix.begin;
    }
    const char *caret = memchr(factor.begin, '^', span_length(factor));
    if (caret)
        factor.end = caret;
    return factor;
}

bool is_unit_symbol(Span text) {
    const char *factor = text.begin;
    for (const char *cursor = text.begin; cursor < text.end; cursor++) {
        if (*cursor != '/' && *cursor != '*')
            continue;
        if (!is_simple_symbol(strip_exponent((Span){factor, cursor})))
            return false;
        factor = cursor + 1;
    }
    return factor < text.end && is_simple_symbol(strip_exponent((Span){factor, text.end}));
}

Span strip_name_unit(Span *name) {
    if (span_length(*name) == 0 || (name->end[-1] != ')' && name->end[-1] != ']'))
        return (Span){};
    const bool is_square = name->end[-1] == ']';
    const char *bracket = memrchr(name->begin, is_square ? '[' : '(', span_length(*name));
    if (!bracket || bracket == name->begin)
        return (Span){};
    const Span unit = span_trim((Span){bracket + 1, name->end - 1});
    // In "x[0]" and "x[left]" the brackets hold a subscript.
    const bool is_declared =
        is_square && bracket[-1] == ' ' && span_length(unit) > 0 && !cell_may_be_number(unit);
    if (!is_declared && !is_unit_symbol(unit))
        return (Span){};
    *name = span_trim((Span){name->begin, bracket});
    return unit;
}

static Span parse_currency(Span cell, NumberFormat number_format, double *value) {
    const bool is_negative = span_starts_with(cell, "-");
    cell.begin += is_negative;
    for (const char *const *currency = currencies; *currency; currency++) {
        if (!span_starts_with(cell, *currency))
            continue;
        const Span symbol = {cell.begin, cell.begin + strlen(*currency)};
        if (cell_parse(span_trim((Span){symbol.end, cell.end}), number_format, value) !=
            CELL_NUMBER)
            break;
        if (is_negative)
            *value = -*value;
        return symbol;
    }
    return (Span){};
}

Span parse_quantity(Span cell, NumberFormat number_format, double *value) {
    enum { MAX_SYMBOL_BYTES = 12 };
    static const char *const spaces[] = {" ", "\u00a0", "\u202f", nullptr};
    const Span currency = parse_currency(cell, number_format, value);
    if (currency.begin)
        return currency;
    for (long size = 1; size <= MAX_SYMBOL_BYTES && size < span_length(cell); size++) {
        const Span number = {cell.begin, cell.end - size};
        // A symbol follows a digit, and begins with neither a digit nor a mark. Testing this first
        // keeps the symbol search away from ordinary numbers.
        if (!is_digit(number.end[-1]) || strchr("0123456789.,;\t|:-", *number.end))
            continue;
        Span symbol = {number.end, cell.end};
        for (const char *const *space = spaces; *space; space++)
            if (span_starts_with(symbol, *space))
                symbol.begin += strlen(*space);
        // "3A" is more often a label than a current.
        const bool is_label =
            size == 1 && *number.end != '%' && !span_contains(number, number_format.decimal);
        if (!is_label && cell_parse(number, number_format, value) == CELL_NUMBER &&
            is_unit_symbol(symbol))
            return symbol;
    }
    return (Span){};
}
