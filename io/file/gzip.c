#include "io/file/gzip.h"

#include <libdeflate.h>
#include <string.h>
#include <zlib.h>

#include "core/base/memory.h"
#include "core/base/numbers.h"
#include "io/file/bytes.h"
#include "io/file/memory_input.h"

enum { WINDOW_BITS = 15, WITH_GZIP_HEADER = 16 };

bool input_is_gzip(const Input *input) {
    return input_has_magic(input, 0, "\x1f\x8b");
}

void gzip_peek(const Input *input, void *out, size_t size) {
    if (!input_is_gzip(input)) {
        memcpy(out, input->head, size);
        return;
    }
    z_stream stream = {.next_in = (Bytef *)input->head,
                       .avail_in = min64(input->size, INPUT_HEAD_BYTES),
                       .next_out = memset(out, 0, size),
                       .avail_out = size};
    if (inflateInit2(&stream, WINDOW_BITS + WITH_GZIP_HEADER) == Z_OK)
        inflate(&stream, Z_SYNC_FLUSH);
    inflateEnd(&stream);
}

typedef struct {
    ByteSource source;
    Input input;
    int64_t offset;
    z_stream stream;
    bool has_member_ended; // with a valid checksum; another member may follow
    uint32_t checksum;     // CRC-32 of the current member's output so far
    unsigned char compressed[1 << 16];
} GzipSource;

static bool fail_damaged(Error *err) {
    return fail(err, "is damaged: it does not decompress");
}

static bool verify_trailer(GzipSource *self, Error *err) {
    unsigned char trailer[8];
    const int64_t member_end = self->offset - self->stream.avail_in;
    if (!input_read(&self->input, member_end - (int64_t)sizeof trailer, trailer, sizeof trailer,
                    err))
        return false;
    if (load_32(trailer, false) != self->checksum ||
        load_32(trailer + 4, false) != (uint32_t)self->stream.total_out)
        return fail_damaged(err);
    self->checksum = 0;
    self->has_member_ended = true;
    return true;
}

// Inflates up to `count` bytes, stopping at the end of a member, and sets `*inflated_count`.
static bool inflate_partial(GzipSource *self, void *bytes, int64_t count, int64_t *inflated_count,
                            Error *err) {
    z_stream *stream = &self->stream;
    if (stream->avail_in == 0) {
        stream->next_in = self->compressed;
        stream->avail_in = min64(sizeof self->compressed, self->input.size - self->offset);
        if (!input_read(&self->input, self->offset, self->compressed, stream->avail_in, err))
            return false;
        self->offset += stream->avail_in;
    }
    if (self->has_member_ended)
        inflateReset(stream);
    self->has_member_ended = false;
    // zlib's CRC-32 is several times slower than libdeflate's, which verify_trailer compares.
    inflateValidate(stream, false);
    stream->next_out = bytes;
    stream->avail_out = min64(count, INT32_MAX);
    const int status = inflate(stream, Z_NO_FLUSH);
    *inflated_count = stream->next_out - (Bytef *)bytes;
    self->checksum = libdeflate_crc32(self->checksum, bytes, *inflated_count);
    if (status == Z_STREAM_END)
        return verify_trailer(self, err);
    if (status == Z_BUF_ERROR)
        return fail(err, "is truncated");
    return status == Z_OK || fail_damaged(err);
}

static bool gzip_read(ByteSource *source, void *bytes, int64_t count, Error *err) {
    GzipSource *self = (GzipSource *)source;
    int64_t inflated_count = 0;
    for (int64_t offset = 0; offset < count; offset += inflated_count)
        if (!inflate_partial(self, (char *)bytes + offset, count - offset, &inflated_count, err))
            return false;
    source->remaining -= count;
    for (char discarded[4096]; source->remaining == 0 && !self->has_member_ended;)
        if (!inflate_partial(self, discarded, sizeof discarded, &inflated_count, err))
            return false;
    return true;
}

static void gzip_destroy(ByteSource *source) {
    inflateEnd(&((GzipSource *)source)->stream);
    input_close(&((GzipSource *)source)->input);
    memory_free(source);
}

ByteSource *gzip_source_open(const Input *input, Error *err) {
    GzipSource *self = memory_alloc_zeroed(1, sizeof *self, err);
    if (!self)
        return nullptr;
    const bool ok = input_copy(&self->input, input, err) &&
                    (inflateInit2(&self->stream, WINDOW_BITS + WITH_GZIP_HEADER) == Z_OK ||
                     fail(err, "not enough memory"));
    self->source = (ByteSource){.read = gzip_read,
                                .destroy = gzip_destroy,
                                .name = self->input.name,
                                .remaining = INT64_MAX};
    if (!ok)
        gzip_destroy(&self->source);
    return ok ? &self->source : nullptr;
}

// Bytes after a member that do not begin another, such as tape padding, are ignored.
static bool has_ended(const GzipSource *self) {
    const int64_t offset = self->offset - self->stream.avail_in;
    unsigned char next = 0;
    return self->has_member_ended &&
           !(input_read(&self->input, offset, &next, 1, &(Error){}) && next == 0x1f);
}

static bool inflate_members(GzipSource *self, MemoryFile *file, Error *err) {
    char buffer[1 << 16];
    while (!has_ended(self)) {
        int64_t count = 0;
        if (!inflate_partial(self, buffer, sizeof buffer, &count, err))
            return false;
        if (!memory_file_append(file, buffer, count, err))
            return false;
    }
    return true;
}

bool gzip_inflate_in_memory(Input *input, Error *err) {
    ByteSource *source = gzip_source_open(input, err);
    if (!source)
        return false;
    MemoryFile file;
    bool ok = memory_file_create(&file, err);
    if (ok)
        ok = inflate_members((GzipSource *)source, &file, err);
    if (ok)
        ok = input_replace_contents(input, &file, err);
    memory_file_close(&file);
    source->destroy(source);
    return ok;
}

enum {
    BLOCK_BYTES = 1 << 17,
    BLOCK_CAPACITY = BLOCK_BYTES + BLOCK_BYTES / 4,
    BATCH_BLOCK_COUNT = 32
};

// The output ends on a byte boundary, so that blocks can be concatenated. Returns its size, or 0 if
// allocation fails.
static int64_t deflate_block(const void *bytes, int64_t count, void *out) {
    z_stream stream = {
        .next_in = (Bytef *)bytes, .avail_in = count, .next_out = out, .avail_out = BLOCK_CAPACITY};
    if (deflateInit2(&stream, Z_BEST_SPEED, Z_DEFLATED, -WINDOW_BITS, 8, Z_DEFAULT_STRATEGY) ==
        Z_OK)
        deflate(&stream, Z_SYNC_FLUSH);
    deflateEnd(&stream);
    return BLOCK_CAPACITY - stream.avail_out;
}

bool gzip_write(GzipWriter *writer, const void *bytes, int64_t count, Error *err) {
    static const char header[] = {0x1f, (char)0x8b, Z_DEFLATED, 0, 0, 0, 0, 0, 0, 3};
    char *compressed =
        memory_alloc(min64(BATCH_BLOCK_COUNT, ceil_div(count, BLOCK_BYTES)), BLOCK_CAPACITY, err);
    bool ok = compressed &&
              (writer->bytes > 0 || output_write(writer->output, header, sizeof header, err));
    for (int64_t offset = 0; ok && offset < count;
         offset += (int64_t)BATCH_BLOCK_COUNT * BLOCK_BYTES) {
        const int64_t block_count = min64(BATCH_BLOCK_COUNT, ceil_div(count - offset, BLOCK_BYTES));
        int64_t sizes[BATCH_BLOCK_COUNT];
#pragma omp parallel for schedule(dynamic) if (block_count > 1)
        for (int64_t i = 0; i < block_count; i++)
            sizes[i] = deflate_block((const char *)bytes + offset + i * BLOCK_BYTES,
                                     min64(BLOCK_BYTES, count - offset - i * BLOCK_BYTES),
                                     compressed + i * BLOCK_CAPACITY);
        for (int64_t i = 0; ok && i < block_count; i++)
            ok = (sizes[i] > 0 || fail(err, "not enough memory")) &&
                 output_write(writer->output, compressed + i * BLOCK_CAPACITY, sizes[i], err);
    }
    writer->checksum = libdeflate_crc32(writer->checksum, bytes, count);
    writer->bytes += count;
    memory_free(compressed);
    return ok;
}

bool gzip_finish(GzipWriter *writer, Error *err) {
    static const char last_block[] = {3, 0};
    const uint32_t trailer[] = {writer->checksum, (uint32_t)writer->bytes};
    return output_write(writer->output, last_block, sizeof last_block, err) &&
           output_write(writer->output, trailer, sizeof trailer, err);
}
