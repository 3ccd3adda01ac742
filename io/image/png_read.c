#include <png.h>

#include "core/base/memory.h"
#include "io/file/bytes.h"
#include "io/image/image.h"
#include "io/image/png_chunk.h"

enum { READ_BYTES = 1 << 18 };

// libpng initializes two row buffers before it reads any pixel, so the width is limited.
enum { MAX_WIDTH = 1 << 22 };

typedef struct {
    const Input *input;
    bool is_indexed;
    int64_t offset;
    uint32_t checksum; // of the current chunk, as far as it has been read
    uint8_t *rows;     // one row, or all of an interlaced image; from memory_alloc
    Error *err;
} PngReader;

static void handle_error(png_structp png, png_const_charp cause) {
    const PngReader *reader = png_get_error_ptr(png);
    error_set(reader->err, ERROR_FAILURE, "is a damaged PNG: %s", cause);
    png_longjmp(png, 1);
}

static void ignore_warning(png_structp png, png_const_charp cause) {
    (void)png;
    (void)cause;
}

static void read_bytes(png_structp png, png_bytep bytes, size_t count) {
    PngReader *reader = png_get_io_ptr(png);
    if (!input_read(reader->input, reader->offset, bytes, (int64_t)count, reader->err))
        png_longjmp(png, 1);
    reader->offset += (int64_t)count;
    // libpng would use zlib's CRC-32, which is several times slower than libdeflate's.
    const png_uint_32 location = png_get_io_state(png) & PNG_IO_MASK_LOC;
    if (location == PNG_IO_CHUNK_HDR)
        reader->checksum = compute_chunk_checksum(bytes, 0);
    else if (location == PNG_IO_CHUNK_DATA)
        reader->checksum = libdeflate_crc32(reader->checksum, bytes, count);
    else if (location == PNG_IO_CHUNK_CRC && load_big_endian(bytes) != reader->checksum)
        png_chunk_error(png, "CRC error");
}

// Only the chunks that make up the pixels are parsed, and any fault in them is an error.
static void configure_decoder(png_structp png) {
    png_set_keep_unknown_chunks(png, PNG_HANDLE_CHUNK_NEVER, nullptr, -1);
    png_set_crc_action(png, PNG_CRC_QUIET_USE, PNG_CRC_QUIET_USE); // read_bytes verifies them
    png_set_benign_errors(png, 0);
    png_set_user_limits(png, PNG_UINT_31_MAX, PNG_UINT_31_MAX);
    png_set_chunk_malloc_max(png, 0);
    png_set_compression_buffer_size(png, READ_BYTES);
}

static bool has_color_palette(png_structp png, png_infop info) {
    png_colorp colors = nullptr;
    int count = 0;
    png_get_PLTE(png, info, &colors, &count);
    for (int i = 0; i < count; i++)
        if (colors[i].red != colors[i].green || colors[i].green != colors[i].blue)
            return true;
    return false;
}

static bool decode_image(png_structp png, png_infop info, PngReader *reader, Dataset *dataset) {
    configure_decoder(png);
    png_read_info(png, info);
    Raster raster = {.width = png_get_image_width(png, info),
                     .height = png_get_image_height(png, info)};
    const int64_t stored_size = multiply_sizes(raster.height, (int64_t)png_get_rowbytes(png, info));
    if (stored_size < 0 || stored_size / DEFLATE_MAX_RATIO > reader->input->size)
        return image_fail_truncated(&raster, reader->err);
    if (raster.width > MAX_WIDTH)
        return fail(reader->err, "is too wide: gsig reads a PNG of up to %d pixels a row",
                    MAX_WIDTH);
    const bool needs_expansion = png_get_bit_depth(png, info) < 8 ||
                                 png_get_color_type(png, info) == PNG_COLOR_TYPE_PALETTE ||
                                 png_get_valid(png, info, PNG_INFO_tRNS);
    const bool has_palette = png_get_color_type(png, info) == PNG_COLOR_TYPE_PALETTE;
    if (has_palette && reader->is_indexed)
        png_set_packing(png);
    else
        png_set_expand(png);
    const int pass_count = png_set_interlace_handling(png);
    png_read_update_info(png, info);
    raster.channel_count = png_get_channels(png, info);
    raster.bits = png_get_bit_depth(png, info);

    const int64_t row_bytes = raster_get_row_bytes(&raster),
                  buffered_row_count = pass_count > 1 ? raster.height : 1;
    Array *image = image_create(dataset, &raster, reader->err);
    dataset->source.has_palette =
        has_palette && !reader->is_indexed && has_color_palette(png, info);
    // libpng has stopped after the header of the first IDAT chunk.
    if (image && !needs_expansion && pass_count == 1 &&
        png_inflate(reader->input, reader->offset - CHUNK_HEAD_BYTES, &raster, image))
        return true;
    reader->rows = image ? memory_alloc(buffered_row_count, row_bytes, reader->err) : nullptr;
    if (!reader->rows)
        return false;
    for (int pass = 1; pass <= pass_count; pass++) {
        for (int64_t y = 0; y < raster.height; y++) {
            uint8_t *row = reader->rows + y % buffered_row_count * row_bytes;
            png_read_row(png, row, nullptr);
            if (pass == pass_count)
                image_set_row(image, &raster, y, row);
        }
    }
    png_read_end(png, nullptr);
    return true;
}

static bool try_decode(png_structp png, png_infop info, PngReader *reader, Dataset *dataset) {
    if (setjmp(png_jmpbuf(png)))
        return false;
    return decode_image(png, info, reader, dataset);
}

bool png_read_dataset(Input *input, const ReadOptions *options, Dataset *dataset, Error *err) {
    PngReader reader = {.input = input, .is_indexed = options->is_indexed, .err = err};
    png_structp png =
        png_create_read_struct(PNG_LIBPNG_VER_STRING, &reader, handle_error, ignore_warning);
    png_infop info = png_create_info_struct(png);
    png_set_read_fn(png, &reader, read_bytes);
    const bool ok = info ? try_decode(png, info, &reader, dataset) : fail(err, "not enough memory");
    png_destroy_read_struct(&png, &info, nullptr);
    memory_free(reader.rows);
    if (!ok)
        return false;
    return png_read_metadata(input, dataset, err);
}
