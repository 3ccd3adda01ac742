// A chunk of a PNG: a length, a type, the data, and a checksum of those two.
#pragma once

#include <libdeflate.h>
#include <stdint.h>
#include <string.h>

#include "io/file/bytes.h"

enum { CHUNK_HEAD_BYTES = 8, CHUNK_FRAME_BYTES = CHUNK_HEAD_BYTES + 4 };

static inline uint32_t load_big_endian(const uint8_t *bytes) {
    return load_32(bytes, true);
}

// Returns the address after the stored value.
static inline uint8_t *store_big_endian(uint8_t *bytes, uint32_t value) {
    const uint32_t swapped = __builtin_bswap32(value);
    return mempcpy(bytes, &swapped, sizeof swapped);
}

static inline uint32_t compute_chunk_checksum(const uint8_t *chunk, int64_t length) {
    return libdeflate_crc32(0, chunk + 4, length + 4);
}

// Writes the length, `type` and checksum around the data that end at `end`. Returns the end of the
// chunk.
static inline uint8_t *finish_png_chunk(uint8_t *chunk, const char *type, uint8_t *end) {
    const int64_t length = end - chunk - CHUNK_HEAD_BYTES;
    memcpy(store_big_endian(chunk, (uint32_t)length), type, 4);
    return store_big_endian(end, compute_chunk_checksum(chunk, length));
}
