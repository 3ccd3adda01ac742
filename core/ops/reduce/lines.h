// Selects the axes of a statistic, and arranges their elements as lines.
#pragma once

#include "core/data/axes/coordinates.h"
#include "core/ops/reduce/kernels.h"

// For each axis, the number of input elements per result element; 0 if the axis is not reduced.
typedef struct {
    int64_t bin[MAX_DIMS];
} Grouping;

// Parses a `list` such as "time", "y,x" or "all". Each named axis is reduced entirely. `file` is
// ignored unless the array has that axis.
bool grouping_parse(const char *list, const Array *array, Grouping *grouping, Error *err);
bool axis_list_has_file(const char *list);

// The result has the same ndim as `shape`.
Shape grouping_get_result_shape(const Shape *shape, const Grouping *grouping);
// Sets `lines`, and returns whether the memory layout already makes each group a line.
bool grouping_get_lines(const Shape *shape, const Grouping *grouping, Lines *lines);
// Makes each group a line, with a copy on `device` if necessary. A copy omits the elements of
// incomplete bins, and has the shape of `lines`.
bool arrange_lines(Array *array, const Grouping *grouping, Device device, Lines *lines, Error *err);
