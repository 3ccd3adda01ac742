// Writes a ZIP archive of uncompressed, undated members to an output that need not be seekable.
// libarchive's writer is limited by zlib's CRC-32, which is several times slower than libdeflate's.
#pragma once

#include "core/data/array/array.h"
#include "io/file/output.h"

enum { ZIP_DIRECTORY_SIGNATURE = 0x02014b50, ZIP_MAX_NAME = MAX_NAME + sizeof ".npy" };

typedef struct {
    char name[ZIP_MAX_NAME];
    int64_t offset, size;
    uint32_t checksum;
} ZipMember;

// The caller sets `output` and `members`, and zeroes the rest.
typedef struct {
    Output *output;
    ZipMember *members; // an element for each member that will be added
    int member_count;
    int64_t offset;
} ZipWriter;

// Starts a member, whose `size` bytes follow through zip_write.
[[nodiscard]] bool zip_add_member(ZipWriter *zip, const char *name, int64_t size, Error *err);
[[nodiscard]] bool zip_write(ZipWriter *zip, const void *bytes, int64_t count, Error *err);
// Writes the central directory, without which a reader rejects the archive.
[[nodiscard]] bool zip_finish(ZipWriter *zip, Error *err);
