#pragma once

#include "io/csv/write/joined.h"
#include "io/format.h"

// Writes a table, a signal or a 1-D correlation with a header and a column per channel, and any
// other array as rows without a header.
bool csv_write_dataset(Output *output, const WriteOptions *options, Dataset *dataset, Error *err);

// Appends the CSV text of `table` to `part->csv`.
bool csv_print_table(TablePart *part, Dataset *table, Error *err);
