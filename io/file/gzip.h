// Reads and writes gzip streams.
#pragma once

#include "io/file/byte_source.h"
#include "io/file/output.h"

bool input_is_gzip(const Input *input);

// Fills `out` with the first `size` bytes of the input, inflated if it is gzip, and pads with
// zeros. `size` is at most INPUT_HEAD_BYTES.
void gzip_peek(const Input *input, void *out, size_t size);

// The caller sets `remaining` to the expected size. The checksum is verified when it reaches 0.
ByteSource *gzip_source_open(const Input *input, Error *err);

// Replaces the contents of a gzip input with all its members, inflated into memory.
[[nodiscard]] bool gzip_inflate_in_memory(Input *input, Error *err);

// Initialize `output`, and zero the other members.
typedef struct {
    Output *output;
    uint32_t checksum;
    int64_t bytes;
} GzipWriter;

// Compresses blocks in parallel. The output does not depend on the thread count.
bool gzip_write(GzipWriter *writer, const void *bytes, int64_t count, Error *err);
bool gzip_finish(GzipWriter *writer, Error *err);
