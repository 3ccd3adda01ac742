// The table of an alignment's shifts.
#pragma once

#include "core/data/dataset/dataset.h"
#include "core/ops/align/shifts.h"

// The columns are those of xcorr --peak, plus `valid`. If `count` > 1, the rows are numbered by
// `frame` from 0 or, with `has_channel_rows`, by `channel` from 1.
bool shifts_tabulate(const Shift *shifts, int64_t count, bool has_channel_rows, int dims,
                     const Dataset *source, Dataset *table, Error *err);
