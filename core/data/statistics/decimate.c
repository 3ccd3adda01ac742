#include "core/data/statistics/decimate.h"

#include <math.h>
#include <string.h>

#include "core/data/lazy/tiling.h"

typedef struct {
    DType dtype;
    DecimateMode mode;
    int64_t length, width;
    double *pixels;
} Decimator;

static double find_max_magnitude(const char *data, DType dtype, int64_t count) {
    enum { CHUNK_SIZE = 256 };
    double max_magnitude = 0;
    for (int64_t first = 0; first < count; first += CHUNK_SIZE) {
        double values[CHUNK_SIZE][2];
        const int64_t length = min64(CHUNK_SIZE, count - first);
        dtype_convert(values, DTYPE_C128, data + first * dtype_get_size(dtype), dtype, length);
        for (int64_t i = 0; i < length; i++)
            // avoids most calls of hypot
            if (fabs(values[i][0]) + fabs(values[i][1]) > max_magnitude)
                max_magnitude = fmax(max_magnitude, hypot(values[i][0], values[i][1]));
    }
    return max_magnitude;
}

static void update_extremes(const char *data, DType dtype, int64_t count, double extremes[2]) {
    enum { CHUNK_SIZE = 256 };
    for (int64_t first = 0; first < count; first += CHUNK_SIZE) {
        double values[CHUNK_SIZE];
        const int64_t length = min64(CHUNK_SIZE, count - first);
        dtype_convert(values, DTYPE_F64, data + first * dtype_get_size(dtype), dtype, length);
        for (int64_t i = 0; i < length; i++) {
            extremes[0] = values[i] < extremes[0] ? values[i] : extremes[0];
            extremes[1] = values[i] > extremes[1] ? values[i] : extremes[1];
        }
    }
}

static bool decimate_chunk(void *state, const Chunk *chunk, Error *err) {
    (void)err;
    const Decimator *decimator = state;
    const int64_t length = decimator->length, width = decimator->width;
    const int size = dtype_get_size(decimator->dtype);
    for (int64_t offset = 0; offset < chunk->count;) {
        const int64_t row = (chunk->first + offset) / length,
                      column = (chunk->first + offset) % length;
        const int64_t pixel = get_pixel_index(column, width, length);
        const int64_t end = get_pixel_start(pixel + 1, width, length);
        const int64_t count = min64(end - column, chunk->count - offset);
        const int64_t middle = (get_pixel_start(pixel, width, length) + end) / 2 - column;
        const char *data = (const char *)chunk->data + offset * size;
        double *out = &decimator->pixels[row * width + pixel];
        if (decimator->mode == DECIMATE_MAX_MAGNITUDE)
            *out = fmax(*out, find_max_magnitude(data, decimator->dtype, count));
        else if (decimator->mode == DECIMATE_EXTREMES)
            update_extremes(data, decimator->dtype, count, out + row * width + pixel);
        else if (middle >= 0 && middle < count)
            dtype_convert(out, DTYPE_F64, data + middle * size, decimator->dtype, 1);
        offset += count;
    }
    return true;
}

bool array_decimate(Array *array, int64_t width, DecimateMode mode, double *pixels, Error *err) {
    const Fusions *fusions = array->producer ? array->producer->fusions : nullptr;
    if (mode == DECIMATE_MAX_MAGNITUDE && fusions && fusions->decimate_max_magnitude)
        return fusions->decimate_max_magnitude(array->producer, width, pixels, err);

    Decimator decimator = {.dtype = array->dtype,
                           .mode = mode,
                           .length = shape_get_last_size(&array->shape),
                           .width = width,
                           .pixels = pixels};
    const int64_t count = array_get_element_count(array) / decimator.length * width;
    memset(pixels, 0, count * sizeof *pixels);
    for (int64_t i = 0; mode == DECIMATE_EXTREMES && i < count; i++)
        pixels[2 * i] = INFINITY, pixels[2 * i + 1] = -INFINITY;
    if (array_is_computed_on(array, array_get_device(array)) &&
        (mode == DECIMATE_MAX_MAGNITUDE || !dtype_is_complex(array->dtype)))
        return decimate_strips(array, width, mode, pixels, err);
    return array_stream(array, decimate_chunk, &decimator, err);
}
