// Adds the table columns that convert positions to times, frequencies, lags and lengths.
#pragma once

#include "core/data/dataset/dataset.h"
#include "core/ops/detect/field.h"

enum { MIN_PARALLEL_ROWS = 1 << 15 };

// Returns the name of the position column of `axis`.
const char *get_axis_column_name(const Field *field, int axis);
// Returns the column name for the first element of a region's bounding box or, with `is_last`, the
// last.
const char *get_edge_column_name(const Field *field, int axis, bool is_last);

// The following functions read the `channel` and position columns of `table`. `source` is the
// dataset that was searched.

// Adds `time` along the last axis; after xcorr it is the time of the lag. For a spectrum, adds
// `freq` instead.
bool add_time(Dataset *table, Dataset *source, const Field *field, Error *err);
// Adds `time` unless it exists, `freq`, the lags, and lengths such as `y_um`, where the axes define
// them.
bool add_coordinates(Dataset *table, Dataset *source, const Field *field, Error *err);
// Adds the extents of regions, after add_coordinates: `area_um2`; `begin` and `end` in time; `low`
// and `high` in frequency.
bool add_extents(Dataset *table, Dataset *source, const Field *field, Error *err);
