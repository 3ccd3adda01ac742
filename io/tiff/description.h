// TIFF defines only a list of pages. Programs declare the axes in the first page's description:
// ImageJ as lines of text, OME as XML, and tifffile as JSON.
#pragma once

#include <stdio.h>

#include "io/tiff/curve.h"
#include "io/tiff/tiff.h"

// The page axes precede the sample, height and width axes.
enum { MAX_PAGE_AXES = MAX_DIMS - 2 };

typedef struct {
    Shape shape;               // of the pages, in the file's order
    Axis items[MAX_PAGE_AXES]; //
    Axis y, x;
    double gain, offset;   // value = stored * gain + offset; gain is 0 if uncalibrated
    Curve curve;           // replaces `gain` and `offset`, if set
    json_t *channel_names; // or nullptr; owned
    json_t *gsig_axes;     // the array's complete axes, if gsig wrote the file; owned
} PageAxes;

static inline void page_axes_add(PageAxes *axes, int64_t size, Axis axis) {
    axes->items[axes->shape.ndim] = axis;
    axes->shape.size[axes->shape.ndim++] = size;
}

// Returns an axis with a spacing of `step` in `unit`. It is uncalibrated if `step` is out of range
// or `unit` does not match `role`. Time is converted to seconds.
static inline Axis make_calibrated_axis(Role role, double step, const char *unit) {
    Axis axis = {.role = role};
    const bool is_time = role == ROLE_TIME;
    if (!(step > 1e-30 && step < 1e30) ||
        unit_get_dimension(unit) != (is_time ? DIMENSION_TIME : DIMENSION_LENGTH))
        return axis;
    axis.step = is_time ? unit_round(step * unit_get_ratio(unit, "s")) : step;
    unit_set(axis.unit, is_time ? "s" : unit_get_symbol(unit));
    return axis;
}

// The array being written, and the format of its pages.
typedef struct {
    const Array *array;
    const Page *page;
} PageLayout;

// These return the size and the axis with `role`; 1 and an unnamed axis if there is none.
static inline int64_t page_layout_get_size(const PageLayout *layout, Role role) {
    const int axis_index = axes_find(&layout->array->axes, role);
    return axis_index < 0 ? 1 : layout->array->shape.size[axis_index];
}

static inline const Axis *page_layout_get_axis(const PageLayout *layout, Role role) {
    const Axes *axes = &layout->array->axes;
    return axes_get_from_end(axes, axes->ndim - 1 - axes_find(axes, role));
}

void imagej_read(const char *description, TIFF *tiff, PageAxes *axes);
bool imagej_supports_layout(const PageLayout *layout);
void imagej_print(const PageLayout *layout, FILE *out);

bool ome_supports_layout(const PageLayout *layout);
void ome_print(const PageLayout *layout, FILE *out);

bool tifffile_read(const char *description, const Page *page, PageAxes *axes, Error *err);
void tifffile_print(const PageLayout *layout, FILE *out);
