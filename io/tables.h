// Converts a table for output formats that have no columns.
#pragma once

#include "io/format.h"

// Converts `table` in place to the form that `format` stores: columns, a matrix, or its label
// array. Fails if `format` supports none.
bool table_convert_for_format(Dataset *table, const Format *format, const WriteOptions *options,
                              Error *err);

// Sets a usage error saying that `format` cannot store a table, and returns false.
bool table_fail_format(const Format *format, Error *err);
