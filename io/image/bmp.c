// Uncompressed Windows bitmaps.
#include <stdlib.h>

#include "core/base/memory.h"
#include "core/base/numbers.h"
#include "io/file/bytes.h"
#include "io/image/image.h"

// Offsets of the header's fields. The masks are red, green, blue and alpha.
enum {
    DATA_OFFSET = 10,
    INFO_HEADER_OFFSET = 14,
    WIDTH_OFFSET = 18,
    HEIGHT_OFFSET = 22,
    DEPTH_OFFSET = 28,
    COMPRESSION_OFFSET = 30
};
enum { MASKS_OFFSET = 54 };

enum { MIN_HEADER_BYTES = 40, HEADER_BYTES_WITH_ALPHA = 56, UNCOMPRESSED = 0, BIT_FIELDS = 3 };

typedef struct {
    Raster raster;                 // without samples
    const uint8_t *palette, *rows; // (color_count, 4), and (height, row_bytes)
    int64_t color_count, row_bytes;
    int depth; // bits per pixel
    bool is_top_down;
    uint32_t masks[RASTER_MAX_CHANNELS]; // for a depth above 8
} Bitmap;

static int64_t read_int32(const uint8_t *bytes) {
    return (int32_t)load_32(bytes, false);
}

static bool is_gray_palette(const Bitmap *bitmap) {
    for (int64_t i = 0; i < bitmap->color_count; i++) {
        const uint8_t *color = bitmap->palette + 4 * i;
        if (color[0] != color[1] || color[0] != color[2])
            return false;
    }
    return true;
}

// Without masks, some programs store alpha in the fourth byte of a pixel, and others padding.
static bool is_fourth_byte_alpha(const Bitmap *bitmap) {
    const uint8_t *rows = bitmap->rows;
    for (int64_t i = 3; i < bitmap->raster.height * bitmap->row_bytes; i += 4)
        if (rows[i] != rows[3] || (rows[i] != 0 && rows[i] != UINT8_MAX))
            return true;
    return false;
}

static void set_default_masks(Bitmap *bitmap) {
    const int bit_count = bitmap->depth == 16 ? 5 : 8;
    for (int channel = 0; channel < 3; channel++)
        bitmap->masks[channel] = ((1U << bit_count) - 1) << (2 - channel) * bit_count;
    bitmap->masks[3] = 0xff000000;
    bitmap->raster.channel_count = bitmap->depth == 32 && is_fourth_byte_alpha(bitmap) ? 4 : 3;
}

static bool parse_masks(const uint8_t *bytes, Bitmap *bitmap, Error *err) {
    if (bitmap->rows - bytes < MASKS_OFFSET + 12)
        return fail(err, "is a damaged BMP: the pixels overlap the color masks");
    const bool has_alpha = read_int32(bytes + INFO_HEADER_OFFSET) >= HEADER_BYTES_WITH_ALPHA &&
                           read_int32(bytes + MASKS_OFFSET + 12) != 0;
    bitmap->raster.channel_count = has_alpha ? 4 : 3;
    for (int channel = 0; channel < bitmap->raster.channel_count; channel++) {
        const uint32_t mask = load_32(bytes + MASKS_OFFSET + 4 * channel, false);
        const uint32_t maximum = mask ? mask >> __builtin_ctz(mask) : 0;
        if (maximum == 0 || maximum > UINT8_MAX || (maximum & (maximum + 1)) != 0)
            return fail(err, "is a BMP whose mask %#x is not 1 to 8 adjacent bits", mask);
        bitmap->masks[channel] = mask;
    }
    return true;
}

// Fails unless the file holds every row that the header declares.
static bool parse_header(const uint8_t *bytes, int64_t size, Bitmap *bitmap, Error *err) {
    const int64_t header_bytes = read_int32(bytes + INFO_HEADER_OFFSET);
    if (header_bytes < MIN_HEADER_BYTES)
        return fail(err, "is an OS/2 BMP; convert it to PNG");
    if (size < INFO_HEADER_OFFSET + header_bytes)
        return fail(err, "is truncated");
    const int64_t offset = read_int32(bytes + DATA_OFFSET);
    const int64_t compression = read_int32(bytes + COMPRESSION_OFFSET);
    const int depth = bytes[DEPTH_OFFSET] | bytes[DEPTH_OFFSET + 1] << 8;
    const Raster raster = {.width = read_int32(bytes + WIDTH_OFFSET),
                           .height = llabs(read_int32(bytes + HEIGHT_OFFSET)),
                           .bits = 8};
    if (compression != UNCOMPRESSED && compression != BIT_FIELDS)
        return fail(err, "is a compressed BMP; convert it to PNG");
    if (depth != 1 && depth != 4 && (depth % 8 || depth < 8 || depth > 32))
        return fail(err, "is a BMP of %d bits a pixel; convert it to PNG", depth);
    if (raster.width < 1 || offset < INFO_HEADER_OFFSET + header_bytes)
        return fail(err, "is a damaged BMP: its header is inconsistent");
    if (raster.height == 0)
        return fail(err, "is a BMP with no pixels");
    const int64_t row_bytes = ceil_div(raster.width * depth, 32) * 4;
    const int64_t stored_size = multiply_sizes(raster.height, row_bytes);
    if (stored_size < 0 || stored_size > size - offset)
        return image_fail_truncated(&raster, err);

    *bitmap = (Bitmap){.raster = raster,
                       .palette = bytes + INFO_HEADER_OFFSET + header_bytes,
                       .rows = bytes + offset,
                       .row_bytes = row_bytes,
                       .depth = depth,
                       .is_top_down = read_int32(bytes + HEIGHT_OFFSET) < 0};
    if (depth <= 8) {
        bitmap->color_count = min64((offset - INFO_HEADER_OFFSET - header_bytes) / 4, 1 << depth);
        bitmap->raster.channel_count = is_gray_palette(bitmap) ? 1 : 3;
        return true;
    }
    if (compression == BIT_FIELDS)
        return parse_masks(bytes, bitmap, err);
    set_default_masks(bitmap);
    return true;
}

// Writes one channel of a row. False if a pixel's index is beyond the palette.
static bool decode_indexed_row(const Bitmap *bitmap, const uint8_t *row, int channel,
                               uint8_t *restrict samples) {
    const int depth = bitmap->depth;
    for (int64_t x = 0; x < bitmap->raster.width; x++) {
        const uint64_t bit = x * depth;
        const int index =
            depth == 8 ? row[x] : row[bit / 8] >> (8 - depth - bit % 8) & ((1 << depth) - 1);
        if (index >= bitmap->color_count)
            return false;
        samples[x] = bitmap->palette[4 * index + 2 - channel];
    }
    return true;
}

// Writes one channel of a row. A field of under 8 bits expands by repeating its bits.
static void decode_masked_row(const Bitmap *bitmap, const uint8_t *row, int channel,
                              uint8_t *restrict samples) {
    const uint32_t mask = bitmap->masks[channel];
    const int shift = __builtin_ctz(mask);
    const int bit_count = __builtin_popcount(mask);
    const int pixel_bytes = bitmap->depth / 8;
    if (bit_count == 8 && shift % 8 == 0 && shift < bitmap->depth) {
        for (int64_t x = 0; x < bitmap->raster.width; x++)
            samples[x] = row[x * pixel_bytes + shift / 8];
        return;
    }
    for (int64_t x = 0; x < bitmap->raster.width; x++) {
        uint32_t pixel = 0;
        for (int byte = 0; byte < pixel_bytes; byte++)
            pixel |= (uint32_t)row[x * pixel_bytes + byte] << 8 * byte;
        uint32_t sample = (pixel & mask) >> shift << (8 - bit_count);
        for (int filled_bits = bit_count; filled_bits < 8; filled_bits *= 2)
            sample |= sample >> filled_bits;
        samples[x] = (uint8_t)sample;
    }
}

static bool decode_pixels(const Bitmap *bitmap, Dataset *dataset, Error *err) {
    const Raster *raster = &bitmap->raster;
    Array *image = image_create(dataset, raster, err);
    if (!image)
        return false;
    int64_t invalid_row_count = 0;
#pragma omp parallel for reduction(+ : invalid_row_count) if (array_get_element_count(image) >     \
                                                                  1 << 20)
    for (int64_t y = 0; y < raster->height; y++) {
        const int64_t stored_y = bitmap->is_top_down ? y : raster->height - 1 - y;
        const uint8_t *row = bitmap->rows + stored_y * bitmap->row_bytes;
        for (int channel = 0; channel < raster->channel_count; channel++) {
            uint8_t *samples =
                (uint8_t *)image->data + (channel * raster->height + y) * raster->width;
            if (bitmap->depth <= 8)
                invalid_row_count += !decode_indexed_row(bitmap, row, channel, samples);
            else
                decode_masked_row(bitmap, row, channel, samples);
        }
    }
    return invalid_row_count == 0 || fail(err, "is a damaged BMP: a pixel is not in its palette");
}

static bool check_trailer(const uint8_t *bytes, int64_t size, Error *err) {
    enum { FILE_SIZE_OFFSET = 2 };
    const int64_t end = load_32(bytes + FILE_SIZE_OFFSET, false);
    if (end > INFO_HEADER_OFFSET && end + INFO_HEADER_OFFSET < size &&
        memcmp(bytes + end, "BM", 2) == 0)
        return image_fail_multiple_frames(end, err);
    return true;
}

bool bmp_read(Input *input, const ReadOptions *options, Dataset *dataset, Error *err) {
    if (options->is_indexed && input->head[DEPTH_OFFSET] <= 8)
        return fail(err, "--indexed is for PNG and TIFF; save it as one of those");
    uint8_t *bytes = input_load(input, err);
    if (!bytes)
        return false;
    Bitmap bitmap = {};
    bool ok = parse_header(bytes, input->size, &bitmap, err);
    if (ok)
        ok = check_trailer(bytes, input->size, err);
    if (ok)
        ok = decode_pixels(&bitmap, dataset, err);
    memory_free(bytes);
    return ok;
}
