// Quantizes an array of any real type to PNG samples.
#include <math.h>
#include <string.h>

#include "core/base/numbers.h"
#include "core/data/array/read_doubles.h"
#include "core/data/axes/channels.h"
#include "io/clipping.h"
#include "io/image/image.h"
#include "io/image/pixels.h"

enum { PARALLEL_SAMPLES = 1 << 18 };

// A sample is (value - low) * gain.
typedef struct {
    double low, gain;
} Levels;

void image_find_extremes(const Array *array, int64_t element_count, double extremes[2]) {
    double low = INFINITY, high = -INFINITY;
#pragma omp parallel for reduction(min : low)                                                      \
    reduction(max : high) if (element_count > PARALLEL_SAMPLES)
    for (int64_t first = 0; first < element_count; first += READ_CHUNK_SIZE) {
        double values[READ_CHUNK_SIZE];
        const int64_t count = min64(READ_CHUNK_SIZE, element_count - first);
        array_read_doubles(array, first, count, values);
        for (int64_t i = 0; i < count; i++) {
            low = values[i] < low ? values[i] : low;
            high = values[i] > high ? values[i] : high;
        }
    }
    extremes[0] = low;
    extremes[1] = high;
}

bool image_has_fractional_alpha(const Array *array, int64_t alpha_first) {
    const int64_t count = array_get_element_count(array) - alpha_first;
    const Array alpha = {.dtype = array->dtype,
                         .data = (char *)array->data + alpha_first * dtype_get_size(array->dtype)};
    double extremes[2];
    image_find_extremes(&alpha, count, extremes);
    return count > 0 && extremes[1] < FRACTION_LIMIT;
}

bool image_check_visible(const double extremes[2], double gain, Error *err) {
    if (extremes[0] == extremes[1] || fmax(-extremes[0], extremes[1]) * gain >= 0.5)
        return true;
    return fail(err, "the values, %g to %g, would all be rounded to 0; --rescale stretches them",
                extremes[0], extremes[1]);
}

// Returns the bit depth that defines full scale for the values, or 0 if there is none.
static int get_source_depth(const Dataset *dataset) {
    const DType dtype = dataset_get_main(dataset)->dtype;
    const int bits = dataset->source.bits;
    if (axes_are_spatial_grid(dataset_get_source_axes(dataset)) && (bits == 8 || bits == 16))
        return bits;
    return dtype == DTYPE_U8 ? 8 : dtype == DTYPE_U16 ? 16 : 0;
}

static double get_full_scale(int bits) {
    return (1 << bits) - 1;
}

// Returns the number of clipped samples.
static int round_samples(const Array *array, int64_t first, int64_t count, Levels levels, int bits,
                         uint16_t *restrict samples) {
    const bool is_unscaled = levels.low == 0 && levels.gain == 1;
    const int max_value = (int)get_full_scale(bits);
    if (is_unscaled && array->dtype == DTYPE_F32)
        return get_pixel_kernels(PRECISION_SINGLE)
            ->round((float *)array->data + first, count, max_value, samples);
    if (is_unscaled && array->dtype == DTYPE_U16 && bits == 16) {
        memcpy(samples, (uint16_t *)array->data + first, count * sizeof *samples);
        return 0;
    }
    if (is_unscaled && array->dtype == DTYPE_U8) {
        const uint8_t *bytes = (uint8_t *)array->data + first;
        for (int64_t i = 0; i < count; i++)
            samples[i] = bytes[i];
        return 0;
    }
    // Scaled here, where no fused multiply-add can make the result depend on the processor.
    double values[PIXEL_CHUNK];
    array_read_doubles(array, first, count, values);
    for (int64_t i = 0; i < count; i++)
        values[i] = (values[i] - levels.low) * levels.gain;
    return get_pixel_kernels(PRECISION_DOUBLE)->round(values, count, max_value, samples);
}

static int64_t fill_samples(const Array *array, const Levels levels[], Raster *raster) {
    const int64_t pixel_count = raster->width * raster->height;
    const int64_t stride = raster->channel_count * raster->bits / 8;
    int64_t clipped_count = 0;
#pragma omp parallel for reduction(+ : clipped_count) if (array_get_element_count(array) >         \
                                                              PARALLEL_SAMPLES)
    for (int64_t first = 0; first < pixel_count; first += PIXEL_CHUNK) {
        const int64_t count = min64(PIXEL_CHUNK, pixel_count - first);
        uint16_t samples[RASTER_MAX_CHANNELS * PIXEL_CHUNK];
        for (int64_t channel = 0; channel < raster->channel_count; channel++)
            clipped_count +=
                round_samples(array, channel * pixel_count + first, count, levels[channel],
                              raster->bits, samples + channel * PIXEL_CHUNK);
        get_pixel_kernels(PRECISION_SINGLE)
            ->interleave(raster, samples, count, raster->samples + first * stride);
    }
    return clipped_count;
}

static void measure_clipping(const Array *array, const Levels levels[], const Raster *raster,
                             Clipping *clipping) {
    const int64_t pixel_count = raster->width * raster->height;
    const int color_count = raster->channel_count < 3 ? 1 : 3;
    double magnitude_sum = 0, excess_sum = 0;
#pragma omp parallel for reduction(+ : magnitude_sum,                                              \
                                       excess_sum) if (pixel_count > PARALLEL_SAMPLES)
    for (int64_t first = 0; first < pixel_count; first += READ_CHUNK_SIZE) {
        const int64_t count = min64(READ_CHUNK_SIZE, pixel_count - first);
        Clipping chunk = {.low = clipping->low, .high = clipping->high};
        for (int channel = 0; channel < color_count; channel++) {
            double values[READ_CHUNK_SIZE];
            array_read_doubles(array, channel * pixel_count + first, count, values);
            for (int64_t i = 0; i < count; i++)
                values[i] = (values[i] - levels[channel].low) * levels[channel].gain;
            clipping_measure(&chunk, values, count);
        }
        magnitude_sum += chunk.magnitude_sum;
        excess_sum += chunk.excess_sum;
    }
    clipping->magnitude_sum = magnitude_sum;
    clipping->excess_sum = excess_sum;
}

// Whether the last channel is written without clipping.
static bool is_opacity(const Array *array, const Raster *raster, Levels alpha) {
    const int64_t pixel_count = raster->width * raster->height;
    const int64_t offset =
        (array_get_element_count(array) - pixel_count) * dtype_get_size(array->dtype);
    const Array plane = {.dtype = array->dtype, .data = (char *)array->data + offset};
    double extremes[2];
    image_find_extremes(&plane, pixel_count, extremes);
    return extremes[0] * alpha.gain > -0.5 &&
           extremes[1] * alpha.gain < get_full_scale(raster->bits) + 0.5;
}

// A PNG of 2 or 4 channels can only be grey or RGB with alpha. Four unnamed channels are RGBA by
// convention, if the last has the range of an opacity.
static bool check_alpha(const Dataset *dataset, const Raster *raster, const Levels levels[],
                        Error *err) {
    const int last_index = raster->channel_count - 1;
    const json_t *names = axes_get_channel_names(dataset_get_source_axes(dataset));
    const char *last_name = json_string_value(json_array_get(names, last_index));
    if (raster->channel_count % 2 == 1 || (last_name && strcmp(last_name, "alpha") == 0))
        return true;
    const bool is_unnamed = !last_name && !dataset->source.bits;
    if (is_unnamed && raster->channel_count == RASTER_MAX_CHANNELS &&
        is_opacity(dataset_get_main(dataset), raster, levels[last_index]))
        return true;
    return fail(err,
                "the last of the %d channels is not alpha, and would become transparency in a "
                "PNG; choose 1 or 3 with --channel, or use -o FILE.tif",
                raster->channel_count);
}

static bool select_levels(const Dataset *dataset, bool rescale, const Raster *raster,
                          Levels levels[RASTER_MAX_CHANNELS], Error *err) {
    const Array *array = dataset_get_main(dataset);
    const int depth = get_source_depth(dataset), color_count = raster->channel_count < 3 ? 1 : 3;
    const int64_t alpha_first = color_count * raster->width * raster->height;
    const double full_scale = get_full_scale(raster->bits);
    const bool is_float_source = !depth && !dtype_is_integer(array->dtype);
    const bool may_be_fractions = is_float_source || dataset->source.is_fractional;
    Levels color = {.gain = depth ? full_scale / get_full_scale(depth) : 1};
    Levels alpha = color;
    if (!depth && may_be_fractions && image_has_fractional_alpha(array, alpha_first))
        alpha.gain = full_scale;

    double extremes[2] = {};
    if (rescale || may_be_fractions)
        image_find_extremes(array, alpha_first, extremes);
    const double span = extremes[1] - extremes[0];
    if (rescale && !isfinite(span))
        return fail(err, "the values are too large for --rescale");
    if (rescale && span > 0) {
        color = (Levels){.low = extremes[0], .gain = full_scale / span};
    } else if (may_be_fractions && extremes[1] < FRACTION_LIMIT) {
        color.gain = full_scale;
        if (!image_check_visible(extremes, color.gain, err))
            return false;
    }
    for (int channel = 0; channel < RASTER_MAX_CHANNELS; channel++)
        levels[channel] = channel < color_count ? color : alpha;
    return true;
}

// Counts and labels have no overshoot. Integers wider than the source's pixels come from cdf53.
static bool has_exact_values(const Dataset *dataset) {
    const DType dtype = dataset_get_main(dataset)->dtype;
    const bool is_widened =
        dataset->source.bits > 0 && dataset->source.bits < 8 * dtype_get_size(dtype);
    return dtype_is_integer(dtype) && !dataset->source.is_filtered && !is_widened;
}

bool image_quantize(Dataset *dataset, const WriteOptions *options, const char *output_name,
                    Raster *raster, Error *err) {
    Array *array = dataset_get_main(dataset);
    const Shape *shape = &array->shape;
    const int depth = get_source_depth(dataset);
    *raster = (Raster){.width = shape_get_last_size(shape),
                       .height = shape->size[shape->ndim - 2],
                       .channel_count = shape->ndim == 3 ? (int)shape->size[0] : 1,
                       .bits = options->bits ? options->bits : (int)max64(depth, 8)};
    if (!array_load(array, err) || !raster_alloc(raster, err))
        return false;
    Levels levels[RASTER_MAX_CHANNELS];
    if (!select_levels(dataset, options->rescale, raster, levels, err))
        return false;
    if (!check_alpha(dataset, raster, levels, err))
        return false;
    Clipping clipping = {.high = get_full_scale(raster->bits),
                         .sample_count = array_get_element_count(array),
                         .clipped_count = fill_samples(array, levels, raster),
                         .is_requested = options->bits != 0,
                         .is_exact = has_exact_values(dataset)};
    if (clipping.clipped_count)
        measure_clipping(array, levels, raster, &clipping);
    return clipping_check(&clipping, output_name, "-o FILE.tif", err);
}
