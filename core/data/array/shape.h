// The extents of an array in C order, and rectangular regions of it.
#pragma once

#include <stdint.h>

#include "core/data/axes/axes.h"

// The size of a stream's last axis until the stream has ended.
enum { UNKNOWN_LENGTH = -1 };

typedef struct {
    int ndim;
    int64_t size[MAX_DIMS];
} Shape;

// The number of elements; -1 if it overflows or is unknown.
int64_t shape_get_element_count(const Shape *shape);
// The size of the last axis; 1 for a scalar.
int64_t shape_get_last_size(const Shape *shape);
// The product of the axes before the last.
int64_t shape_get_row_count(const Shape *shape);
bool shape_equal(const Shape *a, const Shape *b);

typedef struct {
    char text[MAX_DIMS * 22 + 4];
} ShapeText;

// Formats a shape as Python does: "(2, 600)" or "(600,)". An unknown length is "?".
ShapeText format_shape(const Shape *shape);
// Formats the multi-index of the flat index `element` in the same way.
ShapeText format_element_index(const Shape *shape, int64_t element);

// A range of indices along each axis.
typedef struct {
    int64_t first[MAX_DIMS];
    Shape shape;
} Box;

// Returns the largest contiguous box that starts at flat index `first` and has at most `max_count`
// elements.
Box box_from_range(const Shape *array_shape, int64_t first, int64_t max_count);
// Converts `element`, a flat index in `box`, to a flat index in the array.
int64_t box_get_element_index(const Box *box, const Shape *array_shape, int64_t element);
// Converts `row`, a row index in `box`, to a row index in the array.
int64_t box_get_row(const Box *box, const Shape *array_shape, int64_t row);
// Returns the length of the runs of elements of `box` that are contiguous in the array.
int64_t box_get_run_length(const Box *box, const Shape *array_shape);
bool box_is_consecutive(const Box *box, const Shape *array_shape);
// Returns the intersection, whose size is 0 along any axis where `a` and `b` do not overlap.
Box box_intersect(const Box *a, const Box *b);
// `box`, with its indices counted from the first element of `origin`.
Box box_make_relative(const Box *box, const Box *origin);
// Returns the box of all rows and of `count` columns from `first`.
Box box_from_columns(const Shape *array_shape, int64_t first, int64_t count);
// Shortens the last axis of `box` to the array's length, if that is known.
void box_clip_to_length(Box *box, const Shape *array_shape);

// A 2-D region of the array reshaped to (product of leading axes, last axis).
typedef struct {
    int64_t first_row, row_count, first_column, column_count;
} Region2D;

static inline int64_t region2d_get_element_count(const Region2D *region) {
    return region->row_count * region->column_count;
}

// Converts `element`, a flat index in `region`, to a flat index in an array of `width` columns.
static inline int64_t region2d_get_element_index(const Region2D *region, int64_t width,
                                                 int64_t element) {
    return (region->first_row + element / region->column_count) * width + region->first_column +
           element % region->column_count;
}

// Returns the largest 2-D region of `box` that starts at its flat index `element`, which is 0 or
// the end of the previous region.
Region2D box_get_region2d(const Box *box, const Shape *array_shape, int64_t element);
// Returns the largest box of `region` that starts at its row `row`.
Box region2d_get_box(const Region2D *region, const Shape *array_shape, int64_t row);
