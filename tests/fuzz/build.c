// Builds files from fuzzed bytes, with valid checksums, which mutation alone would not produce.
#include <archive.h>
#include <archive_entry.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
#include <zlib.h>

#include "core/base/numbers.h"
#include "io/image/png_chunk.h"
#include "io/numpy/npy.h"
#include "tests/fuzz/fuzz.h"

static Bytes skip_bytes(Bytes bytes, size_t count) {
    return (Bytes){bytes.data + count, bytes.size - count};
}

void write_raw_bytes(Bytes input, int fd) {
    require(write(fd, input.data, input.size) == (ssize_t)input.size, "cannot write the file");
}

static void write_chunk(const void *type, Bytes data, uint32_t checksum, int fd) {
    uint8_t header[CHUNK_HEAD_BYTES], trailer[sizeof checksum];
    memcpy(store_big_endian(header, data.size), type, 4);
    store_big_endian(trailer, checksum ? checksum : crc32(crc32(0, type, 4), data.data, data.size));
    write_raw_bytes((Bytes){header, sizeof header}, fd);
    write_raw_bytes(data, fd);
    write_raw_bytes((Bytes){trailer, sizeof trailer}, fd);
}

static void write_rows(Bytes rows, int fd) {
    uLongf size = compressBound(rows.size);
    uint8_t *deflated = malloc(size);
    require(deflated && compress2(deflated, &size, rows.data, rows.size, Z_BEST_SPEED) == Z_OK,
            "cannot deflate");
    write_chunk("IDAT", (Bytes){deflated, size}, 0, fd);
    free(deflated);
}

void build_image(Bytes input, int fd) {
    enum { SIGNATURE_BYTES = 8 };
    const bool is_png = input.size >= SIGNATURE_BYTES && memcmp(input.data + 1, "PNG", 3) == 0;
    const size_t verbatim_size = is_png ? SIGNATURE_BYTES : input.size;
    write_raw_bytes((Bytes){input.data, verbatim_size}, fd);
    Bytes remainder = skip_bytes(input, verbatim_size);
    while (remainder.size >= CHUNK_FRAME_BYTES &&
           load_big_endian(remainder.data) <= remainder.size - CHUNK_FRAME_BYTES) {
        const uint8_t *type = remainder.data + 4;
        const Bytes data = {remainder.data + CHUNK_HEAD_BYTES, load_big_endian(remainder.data)};
        if (memcmp(type, "rows", 4) == 0)
            write_rows(data, fd);
        else
            write_chunk(type, data, load_big_endian(data.data + data.size), fd);
        remainder = skip_bytes(remainder, CHUNK_FRAME_BYTES + data.size);
    }
    write_raw_bytes(remainder, fd);
}

// Returns the bytes of `remainder` before `delimiter`, or all of them if it is absent, and advances
// `remainder` past the delimiter.
static Bytes split_prefix(Bytes *remainder, const char *delimiter) {
    const uint8_t *found = memmem(remainder->data, remainder->size, delimiter, strlen(delimiter));
    const Bytes prefix = {remainder->data,
                          found ? (size_t)(found - remainder->data) : remainder->size};
    *remainder = skip_bytes(*remainder, prefix.size + (found ? strlen(delimiter) : 0));
    return prefix;
}

// Returns a malloc'ed copy of `npy`. In version 1, the header length is set to that of the first
// line.
static uint8_t *copy_and_fix_npy(Bytes npy) {
    enum { VERSION_OFFSET = 6, LENGTH_OFFSET = 8, HEADER_OFFSET = 10 };
    uint8_t *copy = malloc(npy.size + 1);
    require(copy != nullptr, "out of memory");
    memcpy(copy, npy.data, npy.size);
    if (npy.size > HEADER_OFFSET && copy[VERSION_OFFSET] == 1) {
        Bytes remainder = skip_bytes(npy, HEADER_OFFSET);
        const uint16_t length = split_prefix(&remainder, "\n").size + 1;
        memcpy(copy + LENGTH_OFFSET, &length, sizeof length);
    }
    return copy;
}

void build_numpy(Bytes input, int fd) {
    uint8_t *npy = copy_and_fix_npy(input);
    write_raw_bytes((Bytes){npy, input.size}, fd);
    free(npy);
}

static void add_member(struct archive *zip, Bytes name, Bytes content) {
    char path[2 * MAX_NAME];
    snprintf(path, sizeof path, "%.*s.npy", (int)min64(MAX_NAME, (int64_t)name.size), name.data);
    struct archive_entry *entry = archive_entry_new();
    archive_entry_set_pathname(entry, path);
    archive_entry_set_mode(entry, AE_IFREG | 0644);
    archive_entry_set_size(entry, (int64_t)content.size);
    if (archive_write_header(zip, entry) == ARCHIVE_OK)
        archive_write_data(zip, content.data, content.size);
    archive_entry_free(entry);
}

static void add_meta(struct archive *zip, Bytes text) {
    const NpyPrefix prefix = npy_make_prefix('U', (int64_t)text.size, &(Shape){});
    const size_t size = prefix.length + text.size * sizeof(uint32_t);
    uint8_t *npy = malloc(size);
    require(npy != nullptr, "out of memory");
    dtype_convert(mempcpy(npy, prefix.bytes, prefix.length), DTYPE_U32, text.data, DTYPE_U8,
                  (int64_t)text.size);
    add_member(zip, (Bytes){(const uint8_t *)"meta", strlen("meta")}, (Bytes){npy, size});
    free(npy);
}

void build_npz(Bytes input, int fd) {
    struct archive *zip = archive_write_new();
    require(archive_write_set_format_zip(zip) == ARCHIVE_OK &&
                archive_write_zip_set_compression_store(zip) == ARCHIVE_OK &&
                archive_write_set_bytes_in_last_block(zip, 1) == ARCHIVE_OK &&
                archive_write_open_fd(zip, fd) == ARCHIVE_OK,
            "cannot begin an archive");
    add_meta(zip, split_prefix(&input, "\n@"));
    while (input.size > 0) {
        Bytes member = split_prefix(&input, "\n@");
        const Bytes name = split_prefix(&member, "=");
        uint8_t *npy = copy_and_fix_npy(member);
        add_member(zip, name, (Bytes){npy, member.size});
        free(npy);
    }
    archive_write_free(zip);
}
