// The records are those of PKWARE's APPNOTE.TXT, section 4.3.
#include "io/numpy/zip_writer.h"

#include <libdeflate.h>
#include <stdio.h>

#include "core/base/numbers.h"

enum { BLOCK_BYTES = 1 << 20 }; // still in the CPU's cache when the write follows the checksum
enum { ZIP_VERSION = 20, ZIP64_VERSION = 45, UNIX_HOST = 3 << 8 };

typedef struct {
    unsigned char bytes[128 + ZIP_MAX_NAME];
    int size;
} Record;

// Appends a little-endian field. A value that overflows it becomes all ones, which refers a reader
// to the ZIP64 field.
static void append_field(Record *record, int size, int64_t value) {
    const bool overflows = size < 8 && value >> 8 * size != 0;
    for (int i = 0; i < size; i++)
        record->bytes[record->size++] = overflows ? UINT8_MAX : (uint8_t)(value >> 8 * i);
}

static bool write_record(ZipWriter *zip, const Record *record, Error *err) {
    zip->offset += record->size;
    return output_write(zip->output, record->bytes, record->size, err);
}

static bool requires_zip64(const ZipMember *member) {
    return max64(member->offset, member->size) >= UINT32_MAX;
}

// Writes a member's local header, or else its header in the central directory.
static bool write_header(ZipWriter *zip, const ZipMember *member, bool is_local, Error *err) {
    enum { HAS_DATA_DESCRIPTOR = 8, JANUARY_1_1980 = 0x21, REGULAR_FILE_MODE = 0100644 };
    const bool is_zip64 = requires_zip64(member);
    const int version = is_zip64 ? ZIP64_VERSION : ZIP_VERSION;
    const int zip64_bytes = is_local ? 16 : 24;
    Record record = {};
    append_field(&record, 4, is_local ? 0x04034b50 : ZIP_DIRECTORY_SIGNATURE);
    if (!is_local)
        append_field(&record, 2, UNIX_HOST | version);
    append_field(&record, 2, version);
    append_field(&record, 2, HAS_DATA_DESCRIPTOR);
    append_field(&record, 4, 0); // compression method and time
    append_field(&record, 2, JANUARY_1_1980);
    append_field(&record, 4, member->checksum);
    append_field(&record, 4, is_zip64 ? UINT32_MAX : member->size);
    append_field(&record, 4, is_zip64 ? UINT32_MAX : member->size);
    append_field(&record, 2, (int64_t)strlen(member->name));
    append_field(&record, 2, is_zip64 ? 4 + zip64_bytes : 0);
    if (!is_local) {
        append_field(&record, 6, 0); // comment length, disk number and internal attributes
        append_field(&record, 4, (int64_t)REGULAR_FILE_MODE << 16);
        append_field(&record, 4, is_zip64 ? UINT32_MAX : member->offset);
    }
    for (const char *letter = member->name; *letter; letter++)
        append_field(&record, 1, (unsigned char)*letter);
    if (is_zip64) {
        append_field(&record, 2, 1); // the ID of the ZIP64 extra field
        append_field(&record, 2, zip64_bytes);
        append_field(&record, 8, member->size);
        append_field(&record, 8, member->size);
        if (!is_local)
            append_field(&record, 8, member->offset);
    }
    return write_record(zip, &record, err);
}

// Ends the current member, if there is one.
static bool write_data_descriptor(ZipWriter *zip, Error *err) {
    if (zip->member_count == 0)
        return true;
    const ZipMember *member = &zip->members[zip->member_count - 1];
    const int size_bytes = requires_zip64(member) ? 8 : 4;
    Record record = {};
    append_field(&record, 4, 0x08074b50);
    append_field(&record, 4, member->checksum);
    append_field(&record, size_bytes, member->size);
    append_field(&record, size_bytes, member->size);
    return write_record(zip, &record, err);
}

bool zip_add_member(ZipWriter *zip, const char *name, int64_t size, Error *err) {
    if (!write_data_descriptor(zip, err))
        return false;
    ZipMember *member = &zip->members[zip->member_count++];
    *member = (ZipMember){.offset = zip->offset, .size = size};
    snprintf(member->name, sizeof member->name, "%s", name);
    return write_header(zip, member, true, err);
}

bool zip_write(ZipWriter *zip, const void *bytes, int64_t count, Error *err) {
    ZipMember *member = &zip->members[zip->member_count - 1];
    for (int64_t written_count = 0; written_count < count; written_count += BLOCK_BYTES) {
        const char *block = (const char *)bytes + written_count;
        const int64_t length = min64(BLOCK_BYTES, count - written_count);
        member->checksum = libdeflate_crc32(member->checksum, block, length);
        if (!output_write(zip->output, block, length, err))
            return false;
    }
    zip->offset += count;
    return true;
}

// Appends the ZIP64 end of central directory record, and its locator.
static void append_zip64_end(Record *record, const ZipWriter *zip, int64_t directory_offset) {
    append_field(record, 4, 0x06064b50);
    append_field(record, 8, 44); // the size of the fields that follow
    append_field(record, 2, UNIX_HOST | ZIP64_VERSION);
    append_field(record, 2, ZIP64_VERSION);
    append_field(record, 8, 0); // disk numbers
    append_field(record, 8, zip->member_count);
    append_field(record, 8, zip->member_count);
    append_field(record, 8, zip->offset - directory_offset);
    append_field(record, 8, directory_offset);

    append_field(record, 4, 0x07064b50);
    append_field(record, 4, 0); // disk number
    append_field(record, 8, zip->offset);
    append_field(record, 4, 1); // disk count
}

bool zip_finish(ZipWriter *zip, Error *err) {
    if (!write_data_descriptor(zip, err))
        return false;
    const int64_t directory_offset = zip->offset;
    for (int i = 0; i < zip->member_count; i++)
        if (!write_header(zip, &zip->members[i], false, err))
            return false;
    Record record = {};
    if (directory_offset >= UINT32_MAX || zip->member_count >= UINT16_MAX)
        append_zip64_end(&record, zip, directory_offset);
    append_field(&record, 4, 0x06054b50);
    append_field(&record, 4, 0); // disk numbers
    append_field(&record, 2, zip->member_count);
    append_field(&record, 2, zip->member_count);
    append_field(&record, 4, zip->offset - directory_offset);
    append_field(&record, 4, directory_offset);
    append_field(&record, 2, 0); // comment length
    return write_record(zip, &record, err);
}
