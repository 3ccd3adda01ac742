#include "io/numpy/zip.h"

#include <archive.h>
#include <archive_entry.h>
#include <errno.h>
#include <inttypes.h>
#include <libdeflate.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "core/base/memory.h"
#include "core/base/numbers.h"
#include "io/file/bytes.h"
#include "io/numpy/zip_writer.h"

enum { READ_BYTES = 1 << 17 };

// Each reader keeps its own offset, so that several can share one open file.
typedef struct {
    ZipReader zip;
    struct archive *archive;
    Input input;
    int64_t offset;
    uint32_t checksum; // of the bytes read from the current member
    char block[READ_BYTES];
} Reader;

static la_ssize_t read_block(struct archive *archive, void *state, const void **block) {
    Reader *reader = state;
    const ssize_t count = pread(reader->input.fd, reader->block, READ_BYTES, reader->offset);
    if (count < 0)
        archive_set_error(archive, errno, "%s", strerror(errno));
    else
        reader->offset += count;
    *block = reader->block;
    return count;
}

static la_int64_t seek_input(struct archive *archive, void *state, la_int64_t offset, int whence) {
    (void)archive;
    Reader *reader = state;
    int64_t base = whence == SEEK_CUR ? reader->offset : 0;
    if (whence == SEEK_END)
        base = reader->input.size;
    if (offset < -base || offset > reader->input.size - base)
        return ARCHIVE_FATAL;
    reader->offset = base + offset;
    return reader->offset;
}

static bool fail_damaged(const Reader *reader, Error *err) {
    const char *cause = archive_error_string(reader->archive);
    if (!cause)
        cause = "a member ends in the wrong place";
    const char *member = reader->zip.member;
    return fail(err, "is damaged%s%s: %.*s", *member ? " at " : "", member,
                (int)strcspn(cause, "\n"), cause);
}

// libarchive does not expose a member's CRC-32, so this searches the file backwards for a central
// directory header that has it. Only for a damaged member does the search go beyond the directory.
static bool verify_checksum(const Reader *reader, Error *err) {
    enum { CRC_OFFSET = 16, PREFIX_BYTES = CRC_OFFSET + 4, WINDOW_BYTES = 1 << 14 };
    char window[WINDOW_BYTES];
    for (int64_t end = reader->input.size; end >= PREFIX_BYTES;) {
        const int64_t size = min64(end, WINDOW_BYTES);
        if (!input_read(&reader->input, end - size, window, size, err))
            return false;
        for (int64_t i = size - PREFIX_BYTES; i >= 0; i--)
            if (load_32(window + i, false) == ZIP_DIRECTORY_SIGNATURE &&
                load_32(window + i + CRC_OFFSET, false) == reader->checksum)
                return true;
        end -= size - (PREFIX_BYTES - 1);
    }
    return fail(err, "is damaged at %s: ZIP bad CRC: 0x%" PRIx32 " is not in the directory",
                reader->zip.member, reader->checksum);
}

static bool member_read(ByteSource *self, void *bytes, int64_t count, Error *err) {
    Reader *reader = (Reader *)self;
    if (count > self->remaining)
        return fail(err, "is truncated");
    // Each block is still in the CPU's cache when its checksum is computed.
    for (int64_t read_count = 0; read_count < count; read_count += READ_BYTES) {
        char *block = (char *)bytes + read_count;
        const int64_t length = min64(READ_BYTES, count - read_count);
        if (archive_read_data(reader->archive, block, length) != length)
            return fail_damaged(reader, err);
        reader->checksum = libdeflate_crc32(reader->checksum, block, length);
    }
    self->remaining -= count;
    if (self->remaining > 0)
        return true;
    // libarchive compares the member's sizes only on a read past its end.
    char extra_byte = 0;
    if (archive_read_data(reader->archive, &extra_byte, 1) != 0)
        return fail_damaged(reader, err);
    return verify_checksum(reader, err);
}

static void reader_destroy(ByteSource *self) {
    Reader *reader = (Reader *)self;
    archive_read_free(reader->archive);
    input_close(&reader->input);
    memory_free(reader);
}

static bool reader_start(Reader *reader, Error *err) {
    reader->archive = archive_read_new();
    if (!reader->archive || archive_read_support_format_zip_seekable(reader->archive) != ARCHIVE_OK)
        return fail(err, "not enough memory");
    // libarchive uses zlib's CRC-32, which is several times slower than libdeflate's.
    archive_read_set_format_option(reader->archive, "zip", "ignorecrc32", "1");
    archive_read_set_seek_callback(reader->archive, seek_input);
    if (archive_read_open(reader->archive, reader, nullptr, read_block, nullptr) != ARCHIVE_OK)
        return fail(err, "is truncated: the ZIP directory at its end is missing");
    return true;
}

ZipReader *zip_open(const Input *input, Error *err) {
    Reader *reader = memory_alloc_zeroed(1, sizeof *reader, err);
    if (!reader)
        return nullptr;
    if (!input_copy(&reader->input, input, err) || !reader_start(reader, err)) {
        reader_destroy(&reader->zip.source);
        return nullptr;
    }
    reader->zip = (ZipReader){
        .source = {.read = member_read, .destroy = reader_destroy, .name = reader->input.name},
        .index = -1};
    return &reader->zip;
}

// A large member is read lazily, or never, so its declared size is checked here. Only the format
// name reveals the compression method.
static bool is_plausible_size(const Reader *reader, int64_t member_bytes) {
    const char *method = archive_format_name(reader->archive);
    if (strstr(method, "uncompressed"))
        return member_bytes <= reader->input.size;
    return !strstr(method, "deflation") || member_bytes / DEFLATE_MAX_RATIO <= reader->input.size;
}

bool zip_next_member(ZipReader *zip, Error *err) {
    Reader *reader = (Reader *)zip;
    struct archive_entry *entry = nullptr;
    const int status = archive_read_next_header(reader->archive, &entry);
    zip->member[0] = '\0';
    zip->index++;
    reader->checksum = 0;
    if (status == ARCHIVE_EOF)
        return true;
    const char *name = status >= ARCHIVE_WARN ? archive_entry_pathname(entry) : nullptr;
    if (status >= ARCHIVE_WARN && (!name || !name[0]))
        return fail(err, "the name of member %d is not plain ASCII; rename it", zip->index + 1);
    if (status != ARCHIVE_OK)
        return fail_damaged(reader, err);
    snprintf(zip->member, sizeof zip->member, "%s", name);
    zip->source.remaining = archive_entry_size(entry);
    return is_plausible_size(reader, zip->source.remaining) ||
           fail(err, "is damaged: it cannot hold the %s declared for %s",
                format_size(zip->source.remaining).text, zip->member);
}
