// Fast path: inflates the pixels of an ordinary PNG in one libdeflate call, much faster than zlib
// by rows. Unusual or invalid files are left to libpng, which reports the error.
#include "core/base/memory.h"
#include "core/base/numbers.h"
#include "io/image/image.h"
#include "io/image/pixels.h"
#include "io/image/png_chunk.h"

// The file and its filtered rows are in memory along with the image, so their size is limited.
enum { MAX_BUFFER_BYTES = 256 << 20 };

static bool has_type(const uint8_t *chunk, const char *type) {
    return memcmp(chunk + 4, type, 4) == 0;
}

static bool is_text_chunk(const uint8_t *chunk) {
    return has_type(chunk, "tEXt") || has_type(chunk, "zTXt") || has_type(chunk, "iTXt");
}

// Concatenates the zlib stream at the start of `bytes`, and returns its size. Returns 0 unless all
// chunks are intact, and are IDAT, then any text, then IEND.
static int64_t join_chunks(uint8_t *bytes, int64_t size) {
    int64_t joined_size = 0;
    bool is_after_data = false;
    for (int64_t offset = 0; offset + CHUNK_FRAME_BYTES <= size;) {
        const uint8_t *chunk = bytes + offset;
        const int64_t length = load_big_endian(chunk);
        offset += CHUNK_FRAME_BYTES + length;
        if (offset > size || compute_chunk_checksum(chunk, length) !=
                                 load_big_endian(chunk + CHUNK_HEAD_BYTES + length))
            return 0;
        if (has_type(chunk, "IEND"))
            return length ? 0 : joined_size;
        if (is_text_chunk(chunk)) {
            is_after_data = true;
            continue;
        }
        if (is_after_data || !has_type(chunk, "IDAT"))
            return 0;
        memmove(bytes + joined_size, chunk + CHUNK_HEAD_BYTES, length);
        joined_size += length;
    }
    return 0;
}

static bool inflate_exactly(const uint8_t *stream, int64_t size, uint8_t *out,
                            int64_t expected_size) {
    // libdeflate does not enforce a declared window of less than 32 KiB.
    if (size == 0 || stream[0] != 0x78)
        return false;
    struct libdeflate_decompressor *inflater = libdeflate_alloc_decompressor();
    size_t consumed_size = 0;
    const bool ok =
        inflater && libdeflate_zlib_decompress_ex(inflater, stream, size, out, expected_size,
                                                  &consumed_size, nullptr) == LIBDEFLATE_SUCCESS;
    libdeflate_free_decompressor(inflater);
    return ok && (int64_t)consumed_size == size;
}

// `lines` has a scratch line before the first. Each line begins with its filter type.
static bool unfilter_lines(uint8_t *lines, const Raster *raster, Array *image) {
    const int64_t line_bytes = raster_get_row_bytes(raster) + 1;
    memset(lines, 0, line_bytes);
    for (int64_t first_row = 0; first_row < raster->height; first_row += UNFILTER_ROWS) {
        const int64_t count = min64(UNFILTER_ROWS, raster->height - first_row);
        if (!png_unfilter(raster, lines + (first_row + 1) * line_bytes, count))
            return false;
        for (int64_t y = first_row; y < first_row + count; y++)
            image_set_row(image, raster, y, lines + (y + 1) * line_bytes + 1);
    }
    return true;
}

bool png_inflate(const Input *input, int64_t first_chunk, const Raster *raster, Array *image) {
    const int64_t size = input->size - first_chunk, line_bytes = raster_get_row_bytes(raster) + 1;
    if (size > MAX_BUFFER_BYTES || raster->height > MAX_BUFFER_BYTES / line_bytes)
        return false;
    Error ignored;
    uint8_t *chunks = memory_alloc(size, 1, &ignored);
    uint8_t *lines = memory_alloc(raster->height + 1, line_bytes, &ignored);
    const bool ok = chunks && lines && input_read(input, first_chunk, chunks, size, &ignored) &&
                    inflate_exactly(chunks, join_chunks(chunks, size), lines + line_bytes,
                                    raster->height * line_bytes) &&
                    unfilter_lines(lines, raster, image);
    memory_free(chunks);
    memory_free(lines);
    return ok;
}
