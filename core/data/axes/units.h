// Units of time, length and frequency, and numbers that have one.
#pragma once

enum { MAX_UNIT = 16 };

typedef enum { DIMENSION_UNKNOWN, DIMENSION_TIME, DIMENSION_LENGTH, DIMENSION_FREQUENCY } Dimension;

// A number with an optional unit, as the user specifies it.
typedef struct {
    double value;
    char unit[MAX_UNIT]; // empty for a unitless number
} Measure;

Dimension unit_get_dimension(const char *unit);
// Returns the canonical symbol, such as "um" for "micron" and "µm". An unknown unit is unchanged.
const char *unit_get_symbol(const char *unit);
// Returns the factor that converts a value in `from` to `to`, or 0 if they are incompatible.
double unit_get_ratio(const char *from, const char *to);
// Rounds to 12 significant digits: 0.6, where 3 * 0.2 gives 0.6000000000000001.
double unit_round(double value);

// Returns the shortest decimal of a value that was stored as a float: 2.2 for 2.2000000477.
double unit_round_single(double value);
