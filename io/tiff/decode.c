// The pixels of one page of a TIFF.
#include <omp.h>
#include <unistd.h>

#include "core/base/memory.h"
#include "core/base/numbers.h"
#include "core/data/array/strided.h"
#include "io/image/pixels.h"
#include "io/tiff/tags.h"
#include "io/tiff/tiff.h"

// A strip or a tile.
typedef struct {
    int64_t width, height;
    int64_t sample_count; // the planes that it fills
    int bits;             // of a stored sample
    int64_t row_bytes;
    int64_t file_shift; // bytes added to the offsets in the tags
    char *pixels;       // (height, row_bytes); doubled with `file_shift`, for the stored bytes
    bool is_indexed;
    uint8_t lookup_table[3][UINT8_MAX + 1]; // the value of each index, for each plane
} Block;

static void fill_lookup_table(TIFF *tiff, bool keeps_stored_values, Block *block) {
    const int max_index = (1 << block->bits) - 1,
              photometric = get_uint16_tag(tiff, TIFFTAG_PHOTOMETRIC);
    if (keeps_stored_values && photometric != PHOTOMETRIC_MINISBLACK) {
        for (int index = 0; index <= max_index; index++)
            block->lookup_table[0][index] = (uint8_t)index;
        return;
    }
    uint16_t *map[3] = {};
    if (photometric == PHOTOMETRIC_PALETTE &&
        TIFFGetField(tiff, TIFFTAG_COLORMAP, &map[0], &map[1], &map[2])) {
        // A palette has 16 bits, but some writers fill only the low 8.
        int shift = 0;
        for (int index = 0; index <= max_index; index++)
            shift = (map[0][index] | map[1][index] | map[2][index]) > UINT8_MAX ? 8 : shift;
        for (int color = 0; color < 3; color++)
            for (int index = 0; index <= max_index; index++)
                block->lookup_table[color][index] = (uint8_t)(map[color][index] >> shift);
        return;
    }
    const bool is_inverted = photometric == PHOTOMETRIC_MINISWHITE;
    for (int index = 0; index <= max_index; index++)
        block->lookup_table[0][is_inverted ? max_index - index : index] =
            (uint8_t)(index * UINT8_MAX / max_index);
}

static void expand_indices(char *out, const char *in, int64_t count, int bits,
                           const uint8_t *lookup_table) {
    for (int64_t i = 0, bit = 0; i < count; i++, bit += bits)
        out[i] =
            (char)lookup_table[(uint8_t)in[bit / 8] >> (8 - bits - bit % 8) & ((1 << bits) - 1)];
}

// Returns the Raster for deinterleaving 8-bit rows into planes with a stride of `plane_bytes`.
static Raster make_raster(const Page *page, const Block *block, int64_t plane_bytes) {
    return (Raster){.width = page->width,
                    .height = plane_bytes / page->width,
                    .channel_count = (int)block->sample_count,
                    .bits = 8};
}

static bool read_block(TIFF *tiff, const Block *block, int64_t index, int64_t bytes) {
    if (TIFFIsTiled(tiff))
        return TIFFReadEncodedTile(tiff, index, block->pixels, bytes) == bytes;
    if (!block->file_shift)
        return TIFFReadEncodedStrip(tiff, index, block->pixels, bytes) == bytes;
    char *stored = block->pixels + bytes;
    const int64_t offset = (int64_t)TIFFGetStrileOffset(tiff, index) + block->file_shift;
    return pread(TIFFFileno(tiff), stored, bytes, offset) == bytes &&
           TIFFReadFromUserBuffer(tiff, index, stored, bytes, block->pixels, bytes);
}

// Blocks are numbered in row-major order, and then by sample if the planes are separate.
static bool decode_block(TIFF *tiff, const Page *page, const Block *block, int64_t index,
                         char *planes, int64_t plane_bytes, Error *err) {
    const int64_t x_block_count = ceil_div(page->width, block->width);
    const int64_t y_block_count = ceil_div(page->height, block->height),
                  size = dtype_get_size(page->dtype);
    const int64_t left = index % x_block_count * block->width,
                  top = index / x_block_count % y_block_count * block->height;
    const int64_t row_count = min64(block->height, page->height - top);
    const int64_t column_count = min64(block->width, page->width - left);
    const int64_t expected_bytes =
        (TIFFIsTiled(tiff) ? block->height : row_count) * block->row_bytes;
    if (!tiff_check_status(tiff, read_block(tiff, block, index, expected_bytes), err))
        return false;
    // Without compression, libtiff reads past the end of a block that is too short.
    if (get_uint16_tag(tiff, TIFFTAG_COMPRESSION) == COMPRESSION_NONE &&
        TIFFGetStrileByteCount(tiff, index) < (uint64_t)expected_bytes)
        return fail(err, "is a damaged TIFF: it holds fewer pixels than its header says");
    char *corner = planes + index / x_block_count / y_block_count * plane_bytes +
                   (top * page->width + left) * size;
    // Full-width 8-bit rows are deinterleaved with the SIMD kernel that PNG uses.
    const bool is_raster = !block->is_indexed && size == 1 && x_block_count == 1 &&
                           block->sample_count <= RASTER_MAX_CHANNELS;
    const Raster raster = make_raster(page, block, plane_bytes);
    for (int64_t y = 0; y < row_count; y++) {
        const char *row = block->pixels + y * block->row_bytes;
        if (is_raster) {
            get_pixel_kernels(PRECISION_SINGLE)
                ->deinterleave(&raster, (const uint8_t *)row, corner + y * page->width);
            continue;
        }
        for (int64_t sample = 0; sample < block->sample_count; sample++) {
            char *out = corner + sample * plane_bytes + y * page->width * size;
            if (block->is_indexed)
                expand_indices(out, row, column_count, block->bits, block->lookup_table[sample]);
            else
                copy_strided(out, size, row + sample * size, block->sample_count * size,
                             column_count, size);
        }
    }
    return true;
}

// Returns whether the page is stored as contiguous, uncompressed 8-bit rows.
static bool is_contiguous_raster(TIFF *tiff, const Page *page, const Block *block) {
    if (block->is_indexed || block->bits != 8 || block->sample_count != page->sample_count ||
        block->sample_count > RASTER_MAX_CHANNELS ||
        get_uint16_tag(tiff, TIFFTAG_FILLORDER) != FILLORDER_MSB2LSB ||
        tiff_page_get_contiguous_bytes(tiff) != page->height * block->row_bytes)
        return false;
    for (int64_t strip = 0; strip < page->height / block->height; strip++)
        if ((int64_t)TIFFGetStrileByteCount(tiff, strip) != block->height * block->row_bytes)
            return false;
    return true;
}

// Reads the rows in parallel, which libtiff cannot do.
static bool read_contiguous_raster(TIFF *tiff, const Page *page, const Block *block, char *planes,
                                   int64_t plane_bytes, Error *err) {
    enum { THREAD_BUFFER_BYTES = 256 << 10 };
    const int64_t row_count = ceil_div(THREAD_BUFFER_BYTES, block->row_bytes);
    const int64_t offset = (int64_t)TIFFGetStrileOffset(tiff, 0) + block->file_shift;
    const int fd = TIFFFileno(tiff);
    const Raster raster = make_raster(page, block, plane_bytes);
    uint8_t *buffers = memory_alloc(omp_get_max_threads() * row_count, block->row_bytes, err);
    if (!buffers)
        return false;
    bool ok = true;
#pragma omp parallel for reduction(&& : ok)
    for (int64_t top = 0; top < page->height; top += row_count) {
        uint8_t *thread_buffer = buffers + omp_get_thread_num() * row_count * block->row_bytes;
        const int64_t count = min64(row_count, page->height - top),
                      bytes = count * block->row_bytes;
        ok = ok && pread(fd, thread_buffer, bytes, offset + top * block->row_bytes) == bytes;
        for (int64_t y = 0; ok && y < count; y++)
            get_pixel_kernels(PRECISION_SINGLE)
                ->deinterleave(&raster, thread_buffer + y * block->row_bytes,
                               planes + (top + y) * page->width);
    }
    memory_free(buffers);
    return ok || fail(err, "is truncated or damaged: its pixels cannot be read");
}

bool tiff_page_decode(TIFF *tiff, const Page *page, int64_t shift, char *planes,
                      int64_t plane_bytes, Error *err) {
    if (is_jpeg_ycbcr(tiff))
        TIFFSetField(tiff, TIFFTAG_JPEGCOLORMODE, JPEGCOLORMODE_RGB);
    const bool is_tiled = TIFFIsTiled(tiff), uses_lookup = is_indexed(tiff);
    Block block = {.width = is_tiled ? get_uint32_tag(tiff, TIFFTAG_TILEWIDTH) : page->width,
                   .height = is_tiled
                                 ? get_uint32_tag(tiff, TIFFTAG_TILELENGTH)
                                 : min64(get_uint32_tag(tiff, TIFFTAG_ROWSPERSTRIP), page->height),
                   .sample_count = uses_lookup || is_interleaved(tiff) ? page->sample_count : 1,
                   .bits = uses_lookup ? get_uint16_tag(tiff, TIFFTAG_BITSPERSAMPLE)
                                       : dtype_get_size(page->dtype) * 8,
                   .file_shift = shift,
                   .is_indexed = uses_lookup};
    if (block.width < 1 || block.height < 1)
        return fail(err, "is a damaged TIFF: its strips or tiles have no size");
    const int64_t count = ceil_div(page->width, block.width) *
                          ceil_div(page->height, block.height) *
                          (page->sample_count / block.sample_count);
    if (uses_lookup)
        fill_lookup_table(tiff, page->keeps_stored_values, &block);
    block.row_bytes =
        ceil_div(block.width * (uses_lookup ? 1 : block.sample_count) * block.bits, 8);
    enum { MIN_PARALLEL_BYTES = 16 << 20 };
    if (page->height * block.row_bytes >= MIN_PARALLEL_BYTES &&
        is_contiguous_raster(tiff, page, &block))
        return read_contiguous_raster(tiff, page, &block, planes, plane_bytes, err);
    block.pixels = memory_alloc(block.height * (shift ? 2 : 1), block.row_bytes, err);
    bool ok = block.pixels != nullptr;
    for (int64_t index = 0; ok && index < count; index++)
        ok = decode_block(tiff, page, &block, index, planes, plane_bytes, err);
    memory_free(block.pixels);
    return ok;
}
