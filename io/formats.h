// The format table.
#pragma once

#include "io/format.h"

// nullptr-terminated. `write` is nullptr in a read-only format, and `read` in a write-only one.
extern const Format *const formats[];

// Matches `name` against format names and extensions, ignoring case. Returns nullptr if none
// matches.
const Format *format_find_by_name(const char *name);

// Returns the format for the extension of `path`, or nullptr.
const Format *format_find_by_extension(const char *path);

// Detects the format from the content of `input`. Returns nullptr if it is unsupported; `err` then
// names the likely file type.
const Format *format_detect(const Input *input, Error *err);
