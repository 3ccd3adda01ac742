// Formats numbers exactly as printf does, but faster. Each function returns the length of `text`.
#pragma once

#include <stdint.h>

enum { MAX_PRINTED_BYTES = 32 }; // required capacity of `text`

// Uses %.15g if that round-trips, and otherwise %.17g.
int format_double_digits(char *text, double value);
// Uses %.9g, which always round-trips.
int format_float_digits(char *text, float value);
int format_unsigned_digits(char *text, uint64_t value);
int format_signed_digits(char *text, int64_t value);
