#include "io/tiff/depth.h"

#include <math.h>
#include <string.h>

#include "core/base/memory.h"
#include "core/base/numbers.h"
#include "core/data/array/read_doubles.h"
#include "io/image/image.h"
#include "io/image/pixels.h"

static DType find_dtype(char kind, int bits, DType default_value) {
    const DType dtype = dtype_from_kind(kind, bits);
    return dtype == DTYPE_COUNT ? default_value : dtype;
}

// Transform coefficients keep their dtype, regardless of the source's pixel type.
static DType get_source_dtype(const Dataset *dataset) {
    const Source *source = &dataset->source;
    const DType array_dtype = dataset_get_main(dataset)->dtype;
    if (dataset->transform || source->is_fractional ||
        dataset_get_main(dataset)->has_missing_values ||
        !axes_are_spatial_grid(&dataset_get_main(dataset)->axes))
        return array_dtype;
    return find_dtype(source->is_floating_point   ? 'f'
                      : source->has_signed_pixels ? 'i'
                                                  : 'u',
                      source->bits, array_dtype);
}

static DType get_requested_dtype(DType source, int bits) {
    if (bits == 8 || bits == 16)
        return find_dtype(dtype_get_kind(source) == 'i' ? 'i' : 'u', bits, source);
    return bits == 0 || dtype_get_size(source) * 8 == bits ? source : find_dtype('f', bits, source);
}

static double get_black_level(DType dtype) {
    return dtype_get_kind(dtype) == 'i' ? -ldexp(1, dtype_get_size(dtype) * 8 - 1) : 0;
}

static double get_white_level(DType dtype) {
    return dtype_is_integer(dtype)
               ? get_black_level(dtype) + ldexp(1, dtype_get_size(dtype) * 8) - 1
               : 1;
}

static bool is_full_range(DType dtype) {
    return dtype == DTYPE_U8 || dtype == DTYPE_U16;
}

static bool rescale_to_range(DepthConversion *depth, Array *array, Error *err) {
    if (!array_load(array, err))
        return false;
    double extremes[2];
    image_find_extremes(array, depth->alpha_first, extremes);
    const double span = extremes[1] - extremes[0];
    if (!isfinite(span))
        return fail(err, "the values are too large for --rescale");
    if (span > 0) {
        depth->low = extremes[0];
        depth->gain =
            (get_white_level(depth->output_dtype) - get_black_level(depth->output_dtype)) / span;
        depth->base = get_black_level(depth->output_dtype);
    }
    return true;
}

// Maps 1 to white, if the values are fractions. An array too large to load is checked while it is
// streamed.
static bool scale_fractions(DepthConversion *depth, Array *array, Error *err) {
    if (!array->data && array_get_byte_count(array) > memory_get_available_bytes() / 2) {
        depth->may_be_fractions = true;
        return true;
    }
    if (!array_load(array, err))
        return false;
    double extremes[2];
    image_find_extremes(array, depth->alpha_first, extremes);
    if (extremes[1] >= FRACTION_LIMIT)
        return true;
    depth->gain = get_white_level(depth->output_dtype);
    if (image_has_fractional_alpha(array, depth->alpha_first))
        depth->alpha_gain = depth->gain;
    return image_check_visible(extremes, depth->gain, err);
}

bool depth_choose(DepthConversion *depth, Dataset *dataset, const WriteOptions *options,
                  int64_t color_count, Error *err) {
    Array *array = dataset_get_main(dataset);
    const DType source = get_source_dtype(dataset);
    DType output_dtype = get_requested_dtype(source, options->bits);
    if (dataset->source.is_filtered && !options->bits && !options->rescale &&
        !dtype_is_integer(array->dtype) && dtype_is_integer(output_dtype))
        output_dtype = array->dtype;
    if (array->has_missing_values && dtype_is_integer(output_dtype))
        return fail(err,
                    "whole numbers cannot hold missing values; use --bits 32 or --missing zero");
    const double gain = is_full_range(source) && is_full_range(output_dtype)
                            ? get_white_level(output_dtype) / get_white_level(source)
                            : 1;
    *depth = (DepthConversion){.input_dtype = array->dtype,
                               .output_dtype = output_dtype,
                               .gain = gain,
                               .alpha_first = color_count,
                               .alpha_gain = gain,
                               .clipping = {.low = get_black_level(output_dtype),
                                            .high = get_white_level(output_dtype),
                                            .sample_count = array_get_element_count(array),
                                            .is_requested = options->bits != 0}};
    if (options->rescale)
        return rescale_to_range(depth, array, err);
    if (dtype_is_integer(source) || !dtype_is_integer(output_dtype))
        return true;
    return scale_fractions(depth, array, err);
}

static void round_floats(DepthConversion *depth, const Chunk *chunk, void *samples) {
    const PixelKernels *kernels = get_pixel_kernels(PRECISION_SINGLE);
    const int max_level = (int)get_white_level(depth->output_dtype);
    for (int64_t converted_count = 0; converted_count < chunk->count;
         converted_count += PIXEL_CHUNK) {
        uint16_t scratch[PIXEL_CHUNK];
        uint16_t *words =
            depth->output_dtype == DTYPE_U16 ? (uint16_t *)samples + converted_count : scratch;
        const int64_t count = min64(PIXEL_CHUNK, chunk->count - converted_count);
        const float *floats = (const float *)chunk->data + converted_count;
        const int clipped_count = kernels->round(floats, count, max_level, words);
        if (clipped_count) {
            double values[PIXEL_CHUNK];
            dtype_convert(values, DTYPE_F64, floats, DTYPE_F32, count);
            clipping_measure(&depth->clipping, values, count);
            depth->clipping.clipped_count += clipped_count;
        }
        for (int64_t i = 0; words == scratch && i < count; i++)
            ((uint8_t *)samples)[converted_count + i] = (uint8_t)scratch[i];
    }
}

void depth_convert(DepthConversion *depth, const Chunk *chunk, void *samples) {
    const bool is_alpha = chunk->first >= depth->alpha_first;
    const double low = is_alpha ? 0 : depth->low, base = is_alpha ? 0 : depth->base;
    const double gain = is_alpha ? depth->alpha_gain : depth->gain;
    if (depth->input_dtype == depth->output_dtype && gain == 1 && low == base) {
        memcpy(samples, chunk->data, chunk->count * dtype_get_size(depth->output_dtype));
        return;
    }
    if (depth->input_dtype == DTYPE_F32 && is_full_range(depth->output_dtype) && gain == 1 &&
        low == 0 && !depth->may_be_fractions) {
        round_floats(depth, chunk, samples);
        return;
    }
    for (int64_t converted_count = 0; converted_count < chunk->count;
         converted_count += READ_CHUNK_SIZE) {
        double values[READ_CHUNK_SIZE];
        const int64_t count = min64(READ_CHUNK_SIZE, chunk->count - converted_count);
        dtype_convert(values, DTYPE_F64,
                      (const char *)chunk->data +
                          converted_count * dtype_get_size(depth->input_dtype),
                      depth->input_dtype, count);
        for (int64_t i = 0; i < count; i++)
            values[i] = (values[i] - low) * gain + base;
        for (int64_t i = 0; depth->may_be_fractions && i < count; i++)
            depth->max_value = fmax(depth->max_value, values[i]);
        depth->may_be_fractions &= depth->max_value < FRACTION_LIMIT;
        const int64_t clipped_count =
            dtype_convert((char *)samples + converted_count * dtype_get_size(depth->output_dtype),
                          depth->output_dtype, values, DTYPE_F64, count);
        if (clipped_count)
            clipping_measure(&depth->clipping, values, count);
        depth->clipping.clipped_count += clipped_count;
    }
}

bool depth_check(const DepthConversion *depth, const char *output_name, Error *err) {
    if (depth->may_be_fractions && depth->max_value > 0)
        return fail(err,
                    "the largest value is %g, and white is %.0f; multiply by that with calc, or "
                    "omit --bits",
                    depth->max_value, get_white_level(depth->output_dtype));
    return clipping_check(&depth->clipping, output_name,
                          depth->input_dtype == DTYPE_F32 ? "--bits 32" : "--bits 64", err);
}
