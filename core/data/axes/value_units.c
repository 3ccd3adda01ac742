#include "core/data/axes/value_units.h"

#include <ctype.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/base/numbers.h"
#include "core/data/axes/units.h"

typedef struct {
    const char *symbol;
    double scale;
    const char *base;
} Alias;

static const Alias aliases[] = {
    {"volt", 1, "V"},
    {"volts", 1, "V"},
    {"Volt", 1, "V"},
    {"Volts", 1, "V"},
    {"millivolt", 1e-3, "V"},
    {"millivolts", 1e-3, "V"},
    {"microvolt", 1e-6, "V"},
    {"microvolts", 1e-6, "V"},
    {"bar", 1e5, "Pa"},
    {"mbar", 1e2, "Pa"},
    {"millibar", 1e2, "Pa"},
    {"millibars", 1e2, "Pa"},
    {"dbar", 1e4, "Pa"},
    {"atm", 101325, "Pa"},
    {"ft", 0.3048, "m"},
    {"kelvin", 1, "K"},
    {"Kelvin", 1, "K"},
    {"degK", 1, "K"},
    {"°C", 1, "degC"},
    {"deg_C", 1, "degC"},
    {"degrees_C", 1, "degC"},
    {"Celsius", 1, "degC"},
    {"celsius", 1, "degC"},
    {"degree_Celsius", 1, "degC"},
    {"°F", 1, "degF"},
    {"deg", M_PI / 180, "rad"},
    {"°", M_PI / 180, "rad"},
    {"degree", M_PI / 180, "rad"},
    {"degrees", M_PI / 180, "rad"},
    {"degree_north", M_PI / 180, "rad"},
    {"degrees_north", M_PI / 180, "rad"},
    {"degree_east", M_PI / 180, "rad"},
    {"degrees_east", M_PI / 180, "rad"},
    {"arcmin", M_PI / 10800, "rad"},
    {"arcsec", M_PI / 648000, "rad"},
};

static const Alias prefixes[] = {
    {"f", 1e-15, ""}, {"p", 1e-12, ""}, {"n", 1e-9, ""}, {"u", 1e-6, ""}, {"µ", 1e-6, ""},
    {"μ", 1e-6, ""},  {"m", 1e-3, ""},  {"c", 1e-2, ""}, {"d", 1e-1, ""}, {"h", 1e2, ""},
    {"k", 1e3, ""},   {"M", 1e6, ""},   {"G", 1e9, ""},  {"T", 1e12, ""},
};

// The symbols that take a prefix.
static const char *const bases[] = {"V", "A",   "W",   "Wh",  "J",   "N",   "Pa", "T",  "g",  "m",
                                    "s", "K",   "Hz",  "Jy",  "eV",  "S",   "F",  "H",  "L",  "l",
                                    "Ω", "ohm", "Ohm", "mol", "rad", "Gal", "Sv", "Gy", "Bq", "lx"};

typedef struct {
    char base[MAX_UNIT];
    long exponent;
} UnitFactor;

// Each factor takes at least one character of one of two units.
typedef struct {
    UnitFactor factors[2 * MAX_UNIT];
    int count;
    double scale;
} UnitProduct;

// Returns the symbol without its prefix, and sets `scale` to the size of the symbol in that unit.
static const char *resolve_symbol(const char *symbol, double *scale) {
    for (int i = 0; i < COUNT_OF(aliases); i++) {
        *scale = aliases[i].scale;
        if (strcmp(symbol, aliases[i].symbol) == 0)
            return aliases[i].base;
    }
    static const char *const standard_units[] = {"s", "m", "Hz"};
    for (int i = 0; i < COUNT_OF(standard_units); i++) {
        *scale = unit_get_ratio(symbol, standard_units[i]);
        if (*scale > 0)
            return standard_units[i];
    }
    for (int i = 0; i < COUNT_OF(prefixes); i++) {
        const size_t length = strlen(prefixes[i].symbol);
        if (strncmp(symbol, prefixes[i].symbol, length) != 0)
            continue;
        *scale = prefixes[i].scale;
        for (int j = 0; j < COUNT_OF(bases); j++)
            if (strcmp(symbol + length, bases[j]) == 0)
                return bases[j];
    }
    *scale = 1;
    return symbol;
}

static void multiply_symbol(UnitProduct *product, const char *symbol, long exponent) {
    double scale = 1;
    const char *base = resolve_symbol(symbol, &scale);
    product->scale *= pow(scale, (double)exponent);
    int index = 0;
    while (index < product->count && strcmp(product->factors[index].base, base) != 0)
        index++;
    if (index == product->count)
        snprintf(product->factors[product->count++].base, MAX_UNIT, "%s", base);
    product->factors[index].exponent += exponent;
}

// Reads ^2, **2, ², 2 or -1. Returns 1 if there is no exponent.
static long parse_exponent(const char **cursor) {
    if (strncmp(*cursor, "²", strlen("²")) == 0) {
        *cursor += strlen("²");
        return 2;
    }
    const char *digits = *cursor + strspn(*cursor, "^*");
    if (!isdigit((unsigned char)digits[*digits == '-']))
        return 1;
    char *end = nullptr;
    const long exponent = strtol(digits, &end, 10);
    *cursor = end;
    return max64(-9, min64(9, exponent));
}

static size_t get_symbol_length(const char *text) {
    const size_t length = strcspn(text, " */.^()-0123456789");
    const char *square = strstr(text, "²");
    return square && square < text + length ? (size_t)(square - text) : length;
}

// Multiplies by unit^power. Returns false for a unit that is not a product of powers.
static bool multiply_unit(UnitProduct *product, const char *unit, long power) {
    const char *cursor = unit + (strncmp(unit, "1/", 2) == 0);
    while (*cursor) {
        cursor += strspn(cursor, " *.");
        const long sign = *cursor == '/' ? -1 : 1;
        cursor += strspn(cursor, "/ ");
        const bool is_group = *cursor == '(';
        cursor += is_group;
        const size_t length = is_group ? strcspn(cursor, ")") : get_symbol_length(cursor);
        if (length == 0 || (is_group && !cursor[length]))
            return false;
        char text[MAX_UNIT];
        snprintf(text, sizeof text, "%.*s", (int)length, cursor);
        cursor += length + is_group;
        const long exponent = power * sign * parse_exponent(&cursor);
        if (!is_group)
            multiply_symbol(product, text, exponent);
        else if (!multiply_unit(product, text, exponent))
            return false;
    }
    return true;
}

double value_unit_get_ratio(const char *from, const char *to) {
    if (strcmp(from, to) == 0)
        return 1;
    if (!from[0] || !to[0] || strlen(from) >= MAX_UNIT || strlen(to) >= MAX_UNIT)
        return 0;
    UnitProduct quotient = {.scale = 1};
    if (!multiply_unit(&quotient, from, 1) || !multiply_unit(&quotient, to, -1))
        return 0;
    for (int i = 0; i < quotient.count; i++)
        if (quotient.factors[i].exponent != 0)
            return 0;
    const double rounded = unit_round(quotient.scale);
    return fabs(rounded / quotient.scale - 1) < 1e-15 ? rounded : quotient.scale;
}

bool value_unit_is_temperature(const char *unit) {
    double scale = 1;
    const char *base = resolve_symbol(unit, &scale);
    return strcmp(base, "K") == 0 || strcmp(base, "degC") == 0 || strcmp(base, "degF") == 0;
}
