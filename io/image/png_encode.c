// Strips of rows are filtered and compressed in parallel. Each is a chunk of the file, and together
// they are one zlib stream.
#include <libdeflate.h>
#include <string.h>
#include <zlib.h>

#include "core/base/memory.h"
#include "core/base/numbers.h"
#include "core/base/runtime.h"
#include "io/file/output.h"
#include "io/image/deflate.h"
#include "io/image/image.h"
#include "io/image/pixels.h"
#include "io/image/png_chunk.h"

enum {
    STRIP_BYTES = 1 << 16, // fixed, so that the file does not depend on the number of threads
    MAX_ROW_BYTES = 1 << 30,
    IHDR_BYTES = 13,
};

static const uint8_t signature[] = {0x89, 'P', 'N', 'G', '\r', '\n', 0x1a, '\n'};
static const uint8_t zlib_header[] = {0x78, 0x01};
static const uint8_t final_block[] = {0x03, 0x00}; // empty, in the fixed code

typedef struct {
    int64_t filtered_size, chunk_size; // bytes before deflate, and in the file
    uint32_t checksum;                 // Adler-32 of the filtered bytes
} Strip;

typedef struct {
    const Raster *raster;
    Texture texture;
    int64_t strip_rows, strip_count;
    int64_t chunk_capacity; // in bytes
    Strip *strips;          // (strip_count)
    uint8_t *chunks;        // (strip_count, chunk_capacity)
} Encoder;

static void filter_row(const Encoder *encoder, int64_t y, uint8_t *restrict out) {
    const Raster *raster = encoder->raster;
    const int64_t bytes = raster_get_row_bytes(raster),
                  pixel_bytes = raster->channel_count * raster->bits / 8;
    const uint8_t *row = raster->samples + y * bytes;
    *out++ = encoder->texture == TEXTURE_NOISY ? FILTER_NONE : FILTER_PAETH;
    if (encoder->texture == TEXTURE_NOISY)
        memcpy(out, row, bytes);
    else if (y == 0)
        for (int64_t i = 0; i < bytes; i++)
            out[i] = row[i] - (i < pixel_bytes ? 0 : row[i - pixel_bytes]);
    else
        get_pixel_kernels(PRECISION_SINGLE)
            ->filter_paeth(row, row - bytes, bytes, pixel_bytes, out);
}

static void compress_strip(const Encoder *encoder, int64_t index, uint8_t *filtered,
                           ByteRun *runs) {
    const int64_t first_row = index * encoder->strip_rows,
                  line_bytes = raster_get_row_bytes(encoder->raster) + 1;
    const int64_t row_count = min64(encoder->strip_rows, encoder->raster->height - first_row);
    for (int64_t y = 0; y < row_count; y++)
        filter_row(encoder, first_row + y, filtered + y * line_bytes);
    uint8_t *chunk = encoder->chunks + index * encoder->chunk_capacity;
    uint8_t *end = mempcpy(chunk + CHUNK_HEAD_BYTES, zlib_header, index ? 0 : sizeof zlib_header);
    end += deflate_strip(filtered, row_count * line_bytes, runs, end);
    encoder->strips[index] =
        (Strip){.filtered_size = row_count * line_bytes,
                .chunk_size = finish_png_chunk(chunk, "IDAT", end) - chunk,
                .checksum = libdeflate_adler32(1, filtered, row_count * line_bytes)};
}

static bool compress_strips(Encoder *encoder, Error *err) {
    const int64_t line_bytes = raster_get_row_bytes(encoder->raster) + 1;
    if (line_bytes > MAX_ROW_BYTES)
        return fail(err, "a row of %s is too long for a PNG", format_size(line_bytes).text);
    encoder->strip_rows = min64(ceil_div(STRIP_BYTES, line_bytes), encoder->raster->height);
    encoder->strip_count = ceil_div(encoder->raster->height, encoder->strip_rows);
    const int64_t bytes = encoder->strip_rows * line_bytes;
    encoder->chunk_capacity =
        CHUNK_FRAME_BYTES + (int64_t)sizeof zlib_header + deflate_get_max_size(bytes);
    encoder->strips = memory_alloc(encoder->strip_count, sizeof(Strip), err);
    encoder->chunks = memory_alloc(encoder->strip_count, encoder->chunk_capacity, err);
    if (!encoder->strips || !encoder->chunks)
        return false;
    bool ok = true;
    Call *call = runtime_get_call();
#pragma omp parallel reduction(&& : ok) if (encoder->strip_count > 4)
    {
        JOIN_CALL(call);
        Error allocation_error;
        uint8_t *filtered = memory_alloc(bytes, 1, &allocation_error);
        ByteRun *runs =
            memory_alloc(deflate_get_max_run_count(bytes), sizeof *runs, &allocation_error);
        ok = filtered && runs;
#pragma omp for schedule(dynamic)
        for (int64_t index = 0; index < encoder->strip_count; index++)
            if (ok)
                compress_strip(encoder, index, filtered, runs);
        memory_free(filtered);
        memory_free(runs);
    }
    return ok || fail(err, "not enough memory to compress a PNG");
}

static bool write_header(Output *output, const Raster *raster, Error *err) {
    static const uint8_t color_types[] = {0, 4, 2, 6};
    uint8_t head[sizeof signature + CHUNK_FRAME_BYTES + IHDR_BYTES];
    uint8_t *chunk = mempcpy(head, signature, sizeof signature);
    uint8_t *end = store_big_endian(chunk + CHUNK_HEAD_BYTES, (uint32_t)raster->width);
    end = store_big_endian(end, (uint32_t)raster->height);
    const uint8_t rest[5] = {(uint8_t)raster->bits, color_types[raster->channel_count - 1]};
    finish_png_chunk(chunk, "IHDR", mempcpy(end, rest, sizeof rest));
    return output_write(output, head, sizeof head, err);
}

static bool write_strips(Output *output, const Encoder *encoder, Error *err) {
    uint32_t checksum = 1;
    for (int64_t index = 0; index < encoder->strip_count; index++) {
        const Strip *strip = &encoder->strips[index];
        checksum = (uint32_t)adler32_combine(checksum, strip->checksum, strip->filtered_size);
        if (!output_write(output, encoder->chunks + index * encoder->chunk_capacity,
                          strip->chunk_size, err))
            return false;
    }
    uint8_t tail[CHUNK_FRAME_BYTES + sizeof final_block + sizeof checksum + CHUNK_FRAME_BYTES];
    uint8_t *end = mempcpy(tail + CHUNK_HEAD_BYTES, final_block, sizeof final_block);
    end = finish_png_chunk(tail, "IDAT", store_big_endian(end, checksum));
    finish_png_chunk(end, "IEND", end + CHUNK_HEAD_BYTES);
    return output_write(output, tail, sizeof tail, err);
}

bool png_encode(Output *output, const Raster *raster, Texture texture, const Dataset *source,
                Error *err) {
    if (raster->width < 1 || raster->height < 1)
        return fail(err, "a PNG cannot be empty");
    Encoder encoder = {.raster = raster, .texture = texture};
    bool ok = compress_strips(&encoder, err);
    if (ok)
        ok = write_header(output, raster, err);
    if (ok && source)
        ok = png_write_metadata(output, source, err);
    if (ok)
        ok = write_strips(output, &encoder, err);
    memory_free(encoder.strips);
    memory_free(encoder.chunks);
    return ok;
}
