// With the Paeth filter, a byte depends on those to its left and above. So eight rows are
// unfiltered as a wavefront, one per SIMD lane, each one pixel behind the row above it.
#include <string.h>

#include "io/image/paeth.h"
#include "io/image/pixels.h"

enum { MAX_PIXEL_BYTES = 8, MIN_SLOW_ROWS = 3 };

#define INLINE static inline __attribute__((always_inline))

// Unfilters bytes [begin, end) of `row`. A constant `pixel_bytes` keeps the left pixel in
// registers.
INLINE void unfilter_fixed(int pixel_bytes, PngFilter filter, uint8_t *restrict row,
                           const uint8_t *restrict above, int64_t begin, int64_t end) {
    uint8_t left[MAX_PIXEL_BYTES] = {}, upper_left[MAX_PIXEL_BYTES] = {};
    for (int i = 0; begin > 0 && i < pixel_bytes; i++)
        left[i] = row[begin - pixel_bytes + i], upper_left[i] = above[begin - pixel_bytes + i];
    for (int64_t offset = begin; offset < end; offset += pixel_bytes)
#pragma GCC unroll 8
        for (int i = 0; i < pixel_bytes; i++) {
            const uint8_t up = above[offset + i];
            left[i] = row[offset + i] += filter == FILTER_SUB ? left[i]
                                         : filter == FILTER_AVERAGE
                                             ? (left[i] + up) / 2
                                             : predict_paeth(left[i], up, upper_left[i]);
            upper_left[i] = up;
        }
}

INLINE void unfilter_range(int pixel_bytes, uint8_t *restrict row, const uint8_t *restrict above,
                           int64_t begin, int64_t end) {
    if (row[-1] == FILTER_SUB)
        unfilter_fixed(pixel_bytes, FILTER_SUB, row, above, begin, end);
    else if (row[-1] == FILTER_AVERAGE)
        unfilter_fixed(pixel_bytes, FILTER_AVERAGE, row, above, begin, end);
    else if (row[-1] == FILTER_PAETH)
        unfilter_fixed(pixel_bytes, FILTER_PAETH, row, above, begin, end);
    else if (row[-1] == FILTER_UP)
        for (int64_t offset = begin; offset < end; offset++)
            row[offset] += above[offset];
}

typedef int16_t Lanes __attribute__((vector_size(2 * UNFILTER_ROWS)));
typedef uint8_t Bytes __attribute__((vector_size(UNFILTER_ROWS)));

#ifdef __clang__
#define SHUFFLE(a, b, ...) __builtin_shufflevector(a, b, __VA_ARGS__)
#else
#define SHUFFLE(a, b, ...) __builtin_shuffle(a, b, (Lanes){__VA_ARGS__})
#endif

INLINE void transpose_block(Lanes *block) {
    for (int round = 0; round < 3; round++) {
        Lanes previous[UNFILTER_ROWS];
        memcpy(previous, block, sizeof previous);
        for (int64_t i = 0; i < 4; i++) {
            block[2 * i] = SHUFFLE(previous[i], previous[i + 4], 0, 8, 1, 9, 2, 10, 3, 11);
            block[2 * i + 1] = SHUFFLE(previous[i], previous[i + 4], 4, 12, 5, 13, 6, 14, 7, 15);
        }
    }
}

// `filter_masks` has a lane mask for each filter type.
INLINE Lanes predict_lanes(const Lanes *filter_masks, Lanes left, Lanes up, Lanes upper_left) {
    Lanes nearest;
#pragma omp simd
    for (int lane = 0; lane < UNFILTER_ROWS; lane++)
        nearest[lane] = predict_paeth(left[lane], up[lane], upper_left[lane]);
    return (nearest & filter_masks[FILTER_PAETH]) | (left & filter_masks[FILTER_SUB]) |
           (up & filter_masks[FILTER_UP]) | ((left + up) >> 1 & filter_masks[FILTER_AVERAGE]);
}

// Unfilters bytes [begin, end) of the first row, and a range one pixel earlier in each later row.
INLINE void unfilter_wavefront(int64_t pixel_bytes, uint8_t *rows, int64_t line_bytes,
                               int64_t begin, int64_t end) {
    const int64_t skewed_stride = line_bytes - pixel_bytes;
    Lanes filter_masks[FILTER_PAETH + 1] = {}, left[MAX_PIXEL_BYTES] = {},
                                      upper_left[MAX_PIXEL_BYTES] = {};
    for (int lane = 0; lane < UNFILTER_ROWS; lane++) {
        filter_masks[rows[lane * line_bytes - 1]][lane] = -1;
        for (int i = 0; i < pixel_bytes; i++) {
            left[i][lane] = rows[lane * skewed_stride + begin - pixel_bytes + i];
            upper_left[i][lane] = rows[lane * skewed_stride + begin - pixel_bytes + i - line_bytes];
        }
    }
    for (int64_t offset = begin, i = 0; offset < end; offset += UNFILTER_ROWS) {
        Lanes block[UNFILTER_ROWS];
        Bytes bytes;
        for (int lane = 0; lane < UNFILTER_ROWS; lane++) {
            memcpy(&bytes, rows + lane * skewed_stride + offset, sizeof bytes);
            block[lane] = __builtin_convertvector(bytes, Lanes);
        }
        transpose_block(block);
#pragma GCC unroll 8
        for (int x = 0; x < UNFILTER_ROWS; x++, i = i + 1 == pixel_bytes ? 0 : i + 1) {
            const Lanes up = SHUFFLE((Lanes){}, left[i], 7, 8, 9, 10, 11, 12, 13, 14) |
                             (Lanes){rows[offset + x - line_bytes]};
            left[i] = block[x] =
                (block[x] + predict_lanes(filter_masks, left[i], up, upper_left[i])) & 0xff;
            upper_left[i] = up;
        }
        transpose_block(block);
        for (int lane = 0; lane < UNFILTER_ROWS; lane++) {
            bytes = __builtin_convertvector(block[lane], Bytes);
            memcpy(rows + lane * skewed_stride + offset, &bytes, sizeof bytes);
        }
    }
}

INLINE void unfilter_rows(int pixel_bytes, uint8_t *rows, int64_t line_bytes, int64_t count,
                          bool uses_wavefront) {
    const int64_t bytes = line_bytes - 1, begin = (int64_t)UNFILTER_ROWS * pixel_bytes,
                  end = bytes / begin * begin;
    uses_wavefront &= end > begin;
    for (int64_t y = 0; y < count; y++)
        unfilter_range(pixel_bytes, rows + y * line_bytes, rows + (y - 1) * line_bytes, 0,
                       uses_wavefront ? begin - y * pixel_bytes : bytes);
    if (!uses_wavefront)
        return;
    unfilter_wavefront(pixel_bytes, rows, line_bytes, begin, end);
    for (int64_t y = 0; y < count; y++)
        unfilter_range(pixel_bytes, rows + y * line_bytes, rows + (y - 1) * line_bytes,
                       end - y * pixel_bytes, bytes);
}

bool png_unfilter(const Raster *raster, uint8_t *lines, int64_t count) {
    const int64_t line_bytes = raster_get_row_bytes(raster) + 1;
    int slow_row_count = 0;
    for (int64_t y = 0; y < count; y++) {
        if (lines[y * line_bytes] > FILTER_PAETH)
            return false;
        slow_row_count += lines[y * line_bytes] >= FILTER_AVERAGE;
    }
    const bool uses_wavefront = count == UNFILTER_ROWS && slow_row_count >= MIN_SLOW_ROWS;
    const int pixel_bytes = raster->channel_count * raster->bits / 8;
    if (pixel_bytes == 8)
        unfilter_rows(8, lines + 1, line_bytes, count, uses_wavefront);
    else if (pixel_bytes == 6)
        unfilter_rows(6, lines + 1, line_bytes, count, uses_wavefront);
    else
        WITH_CONSTANT(unfilter_rows, pixel_bytes, lines + 1, line_bytes, count, uses_wavefront);
    return true;
}
