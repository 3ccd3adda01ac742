// Recognises time, coordinate and unit words in column names.
#pragma once

#include "io/csv/syntax/cell.h"

// Returns the next word and advances `text`; empty if there is none. A capital begins a word, as in
// "TimeMs".
Span span_consume_word(Span *text);

typedef struct {
    double per_unit;       // number of this unit per `base_unit`
    const char *base_unit; // unit of the resulting time axis
    const char *const names[9];
} Unit;

// Returns nullptr if `word` is not a time unit.
const Unit *time_unit_find_by_name(Span word);
// Returns the first time unit among the words of `text`, or nullptr.
const Unit *time_unit_find_in_text(Span text);
bool is_time_unit(Span word);
// Returns the multiple of a unit of time in "time (100 ns)" or "10^-3 s", or 1 if there is none.
double parse_unit_factor(Span text);

bool is_named_time(Span name);
// Whether `name` is an independent variable other than time, such as depth or wavelength.
bool is_named_coordinate(Span name);
// The unit of such an axis if the file declares none.
extern const char unnamed_unit[];
// Whether `name` is empty, or a default that a program generates.
bool is_placeholder_name(Span name);

// Whether a spreadsheet would evaluate `name` as a formula, ignoring leading apostrophes. The
// writer prefixes such a name with an apostrophe, and the reader removes it.
bool may_be_formula(Span name);
// Removes the apostrophe that was written before such a name.
Span strip_formula_guard(Span name);
