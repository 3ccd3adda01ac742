// Byte-order helpers and limits shared by the binary formats.
#pragma once

#include <endian.h>
#include <stdint.h>
#include <string.h>

// The maximum compression ratio of deflate, which bounds the size that a valid file can declare.
enum { DEFLATE_MAX_RATIO = 1032 };

// Loads an integer from an address of any alignment.
static inline uint32_t load_32(const void *bytes, bool is_big_endian) {
    uint32_t stored = 0;
    memcpy(&stored, bytes, sizeof stored);
    return is_big_endian ? be32toh(stored) : le32toh(stored);
}

static inline uint64_t load_64(const void *bytes, bool is_big_endian) {
    uint64_t stored = 0;
    memcpy(&stored, bytes, sizeof stored);
    return is_big_endian ? be64toh(stored) : le64toh(stored);
}

// Reverses the byte order of each word. `word_size` is 1, 2, 4 or 8.
static inline void swap_bytes(void *words, int64_t bytes, int word_size) {
    char *cursor = words, *const end = cursor + bytes;
    for (uint16_t word; word_size == 2 && cursor < end; cursor += 2)
        memcpy(&word, cursor, 2), word = __builtin_bswap16(word), memcpy(cursor, &word, 2);
    for (uint32_t word; word_size == 4 && cursor < end; cursor += 4)
        memcpy(&word, cursor, 4), word = __builtin_bswap32(word), memcpy(cursor, &word, 4);
    for (uint64_t word; word_size == 8 && cursor < end; cursor += 8)
        memcpy(&word, cursor, 8), word = __builtin_bswap64(word), memcpy(cursor, &word, 8);
}
