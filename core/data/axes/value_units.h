// Conversion between units of values, such as mV and uV, or km/h and m s-1.
#pragma once

// Returns the factor that converts a value in `from` to `to`, or 0 if they are not proportional. A
// unit is a product of powers of symbols, each with an optional SI prefix. An unknown symbol equals
// only itself.
double value_unit_get_ratio(const char *from, const char *to);
// Whether the unit is K, degrees Celsius or degrees Fahrenheit, in a common spelling.
bool value_unit_is_temperature(const char *unit);
