// SIMD kernels over the pixels of a row.
#pragma once

#include "core/data/array/dtype.h"
#include "io/image/raster.h"

typedef enum { FILTER_NONE, FILTER_SUB, FILTER_UP, FILTER_AVERAGE, FILTER_PAETH } PngFilter;

enum { PIXEL_CHUNK = 512, UNFILTER_ROWS = 8 };

// Calls an inlined function with a number from 1 to 4 as a constant, so that its loops vectorise.
#define WITH_CONSTANT(function, number, ...)                                                       \
    ((number) == 1   ? function(1, __VA_ARGS__)                                                    \
     : (number) == 2 ? function(2, __VA_ARGS__)                                                    \
     : (number) == 3 ? function(3, __VA_ARGS__)                                                    \
                     : function(4, __VA_ARGS__))

// Built for each instruction set.
typedef struct {
    // Rounds at most PIXEL_CHUNK `reals` of the kernels' precision to [0, max_value], and returns
    // the number clipped. NaN counts as clipped, and becomes 0.
    int (*round)(const void *reals, int64_t count, int max_value, uint16_t *samples);
    // Interleaves (channels, PIXEL_CHUNK) `samples` into `count` pixels in the layout of `raster`.
    void (*interleave)(const Raster *raster, const uint16_t *samples, int64_t count,
                       uint8_t *pixels);
    // Deinterleaves `row`, in the layout of `raster`, into that row of each plane of an array.
    void (*deinterleave)(const Raster *raster, const uint8_t *row, void *first_plane);
    // `bytes` is the size of a row, and `pixel_bytes` that of a pixel.
    void (*filter_paeth)(const uint8_t *row, const uint8_t *above, int64_t bytes,
                         int64_t pixel_bytes, uint8_t *out);
} PixelKernels;

const PixelKernels *get_pixel_kernels(Precision precision);

// Unfilters up to UNFILTER_ROWS `lines` in place, each a filter type byte and a row. An unfiltered
// line must precede them. Returns false for an invalid filter type.
bool png_unfilter(const Raster *raster, uint8_t *lines, int64_t count);
