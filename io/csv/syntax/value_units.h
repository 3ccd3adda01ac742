// Units in column names, as in "v (mV)", and in cells, as in "40%".
#pragma once

#include "io/csv/syntax/cell.h"

// Whether `text` is a common unit symbol, or a product or quotient of such symbols.
bool is_unit_symbol(Span text);

// Removes a trailing "[unit]", or a trailing "(unit)" that is_unit_symbol accepts, from `name`.
// Returns the unit, or an empty span if there is none.
Span strip_name_unit(Span *name);

// Parses a number that has a unit symbol after it or a currency symbol before it. Returns the
// symbol, or an empty span if `cell` has another form.
Span parse_quantity(Span cell, NumberFormat number_format, double *value);
