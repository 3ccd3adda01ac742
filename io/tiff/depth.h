// The bit depth of a TIFF's samples, and the conversion of an array's values to it.
#pragma once

#include "io/clipping.h"
#include "io/format.h"

typedef struct {
    DType input_dtype, output_dtype;
    double low, gain, base; // a sample is (value - low) * gain + base
    int64_t alpha_first;    // elements from this index are only multiplied by `alpha_gain`
    double alpha_gain;
    bool may_be_fractions; // floats to be rounded, whose range was not measured beforehand
    double max_value;      // the running maximum, while `may_be_fractions` is set
    Clipping clipping;
} DepthConversion;

// The first `color_count` elements are not alpha. --rescale loads the array.
bool depth_choose(DepthConversion *depth, Dataset *dataset, const WriteOptions *options,
                  int64_t color_count, Error *err);
// `chunk` must lie within one channel.
void depth_convert(DepthConversion *depth, const Chunk *chunk, void *samples);
// Call after the last chunk. Reports clipping, and fails if the conversion destroyed the data.
[[nodiscard]] bool depth_check(const DepthConversion *depth, const char *output_name, Error *err);
