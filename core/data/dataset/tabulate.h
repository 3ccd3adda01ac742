// Converts an array to a table, for text output.
#pragma once

#include "core/data/dataset/dataset.h"

// Makes one row per element, with a coordinate column for each axis and then `value`. With
// `includes_labels`, labelled channel and segment axes also get a label column.
bool dataset_tabulate(Dataset *dataset, bool includes_labels, Error *err);

// On entry, the first column of `table`, `channel`, numbers all the planes of `batch`. If `source`
// has segments, renumbers it within each segment, and inserts the column `segment` after it.
bool table_separate_segments(Dataset *table, Dataset *source, Shape batch, Error *err);
