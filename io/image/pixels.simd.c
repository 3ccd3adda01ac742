#include "io/image/pixels.h"
#include "core/cpu/vector.h"
#include "io/image/paeth.h"

static int round_reals(const void *reals, int64_t count, int max_value,
                       uint16_t *restrict samples) {
    // Adding and subtracting this constant rounds, and unlike rint it vectorises everywhere.
    const Real rounding_offset = sizeof(Real) == sizeof(double) ? 0x1.8p52 : 0x1.8p23,
               max_real = (Real)max_value;
    // Prefetches the next chunk, because the hardware prefetcher stops at every page.
    for (size_t byte = 0; byte < count * sizeof(Real); byte += 64)
        __builtin_prefetch((const char *)reals + count * sizeof(Real) + byte);
    int clipped_count = 0;
    for (int64_t i = 0; i < count; i++) {
        const Real rounded = ((const Real *)reals)[i] + rounding_offset - rounding_offset;
        const Real nonnegative = rounded > 0 ? rounded : 0,
                   clamped = nonnegative < max_real ? nonnegative : max_real;
        clipped_count += clamped != rounded;
        samples[i] = (uint16_t)(int32_t)clamped;
    }
    return clipped_count;
}

INLINE void interleave_fixed(int64_t channel_count, int bits, const uint16_t *restrict samples,
                             int64_t count, uint8_t *restrict pixels) {
    for (int64_t x = 0; bits == 8 && x < count; x++)
        for (int64_t channel = 0; channel < channel_count; channel++)
            pixels[x * channel_count + channel] = (uint8_t)samples[channel * PIXEL_CHUNK + x];
    for (int64_t x = 0; bits == 16 && x < count; x++)
        for (int64_t channel = 0; channel < channel_count; channel++) {
            const uint16_t sample = samples[channel * PIXEL_CHUNK + x];
            const uint16_t swapped = (uint16_t)(sample << 8 | sample >> 8);
            memcpy(pixels + 2 * (x * channel_count + channel), &swapped, sizeof swapped);
        }
}

static void interleave_pixels(const Raster *raster, const uint16_t *samples, int64_t count,
                              uint8_t *pixels) {
    WITH_CONSTANT(interleave_fixed, raster->channel_count, raster->bits, samples, count, pixels);
}

INLINE void deinterleave_fixed(int64_t channel_count, const Raster *raster,
                               const uint8_t *restrict row, void *restrict planes) {
    const int64_t width = raster->width, plane_size = width * raster->height;
    if (raster->bits == 8) {
        INDEPENDENT_ITERATIONS
        for (int64_t x = 0; x < width; x++)
            for (int64_t channel = 0; channel < channel_count; channel++)
                ((uint8_t *)planes)[channel * plane_size + x] = row[x * channel_count + channel];
        return;
    }
    INDEPENDENT_ITERATIONS
    for (int64_t x = 0; x < width; x++)
        for (int64_t channel = 0; channel < channel_count; channel++) {
            uint16_t swapped = 0;
            memcpy(&swapped, row + 2 * (x * channel_count + channel), sizeof swapped);
            ((uint16_t *)planes)[channel * plane_size + x] =
                (uint16_t)(swapped << 8 | swapped >> 8);
        }
}

static void deinterleave_pixels(const Raster *raster, const uint8_t *row, void *first_plane) {
    WITH_CONSTANT(deinterleave_fixed, raster->channel_count, raster, row, first_plane);
}

static void filter_paeth(const uint8_t *row, const uint8_t *above, int64_t bytes,
                         int64_t pixel_bytes, uint8_t *restrict out) {
    for (int64_t i = 0; i < pixel_bytes; i++)
        out[i] = row[i] - above[i];
    for (int64_t i = pixel_bytes; i < bytes; i++)
        out[i] = row[i] - predict_paeth(row[i - pixel_bytes], above[i], above[i - pixel_bytes]);
}

const PixelKernels SIMD_VARIANT(pixel_tables) = {.round = round_reals,
                                                 .interleave = interleave_pixels,
                                                 .deinterleave = deinterleave_pixels,
                                                 .filter_paeth = filter_paeth};
