// Decimates a computed array to pixels, strip by strip, on the device that computes it.
#pragma once

#include <math.h>

#include "core/base/numbers.h"
#include "core/data/array/array.h"

typedef enum {
    DECIMATE_MAX_MAGNITUDE, // the largest magnitude that a pixel covers
    DECIMATE_MIDDLE,        // the (real) element at a pixel's middle, for phases
    DECIMATE_EXTREMES,      // the minimum and maximum real element: two values per pixel
} DecimateMode;

// Returns the first of `count` points that `pixel` of `width` covers. Pixels are contiguous.
PORTABLE int64_t get_pixel_start(int64_t pixel, int64_t width, int64_t count) {
    return pixel * count / width;
}

// The inverse of get_pixel_start, for width <= count.
PORTABLE int64_t get_pixel_index(int64_t point, int64_t width, int64_t count) {
    return ((point + 1) * width - 1) / count;
}

// A packed region, and the pixels that it overlaps. Both pointers are on the device.
typedef struct {
    const void *values;
    DType dtype;
    bool has_missing_values;
    DecimateMode mode;
    Region2D region;
    int64_t length, width; // the elements in a full row, and the pixels of the figure
    int64_t first_pixel, pixel_count;
    double *extremes; // (rows, pixel_count, 2): of values, or of complex magnitudes
} Decimation;

// Gets the range [first, end) of `job->values` that `item`, one pixel of one row, covers.
PORTABLE void decimation_get_range(const Decimation *job, int64_t item, int64_t *first,
                                   int64_t *end) {
    const int64_t pixel = job->first_pixel + item % job->pixel_count,
                  first_column = job->region.first_column;
    int64_t range_start = get_pixel_start(pixel, job->width, job->length);
    int64_t range_end = get_pixel_start(pixel + 1, job->width, job->length);
    if (job->mode == DECIMATE_MIDDLE)
        range_start = (range_start + range_end) / 2, range_end = range_start + 1;
    const int64_t start = item / job->pixel_count * job->region.column_count - first_column;
    *first = start + max64(range_start, first_column),
    *end = start + min64(range_end, first_column + job->region.column_count);
}

// For complex64, returns the squared magnitude, which has the same order and avoids a slow sqrt.
PORTABLE double decimation_get_value(const void *values, DType dtype, int64_t index) {
    if (dtype == DTYPE_C128)
        return hypot(((const double *)values)[2 * index], ((const double *)values)[2 * index + 1]);
    if (dtype != DTYPE_C64)
        return dtype == DTYPE_F32 ? ((const float *)values)[index]
                                  : ((const double *)values)[index];
    const double re = ((const float *)values)[2 * index],
                 im = ((const float *)values)[2 * index + 1];
    return re * re + im * im;
}

bool decimate_on_gpu(const Decimation *job, Error *err);

// Like array_decimate. `pixels` must be initialised to the identity of `mode`.
bool decimate_strips(Array *array, int64_t width, DecimateMode mode, double *pixels, Error *err);
