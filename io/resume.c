#include "io/resume.h"

#include <fcntl.h>
#include <lzma.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "io/file/input.h"

static const char attribute_name[] = "user.gsig.recipe";
static const char sidecar_directory[] = ".gsig-resume";

static bool stat_regular_file(const char *path, struct stat *status) {
    return !is_standard_stream(path) && stat(path, status) == 0 && S_ISREG(status->st_mode);
}

bool io_is_complete_file(const char *path, const Format *format) {
    struct stat status; // Checked first, since opening a FIFO would wait for its writer.
    if (!format->is_complete || !stat_regular_file(path, &status))
        return false;
    Input input;
    Error ignored = {};
    const bool is_complete = input_open(&input, path, &ignored) && format->probe(&input) &&
                             format->is_complete(&input, &ignored);
    input_close(&input);
    return is_complete;
}

void resume_record_command_hash(int fd, uint64_t command_hash) {
    fsetxattr(fd, attribute_name, &command_hash, sizeof command_hash, 0);
}

uint64_t resume_hash_text(uint64_t hash, const char *text) {
    return lzma_crc64((const uint8_t *)text, strlen(text) + 1, hash);
}

uint64_t resume_hash_file_version(uint64_t hash, const char *path) {
    struct stat status;
    if (hash == 0 || !stat_regular_file(path, &status))
        return 0;
    // cp -p, rsync and tar set the mtime, but no program can set the ctime.
    const int64_t fields[] = {status.st_size, status.st_mtim.tv_sec, status.st_mtim.tv_nsec,
                              status.st_ctim.tv_sec, status.st_ctim.tv_nsec};
    return lzma_crc64((const uint8_t *)fields, sizeof fields, hash) | 1;
}

// An extended attribute survives a rename and an overwrite in place, so the record also covers the
// output's name, size and mtime. Returns false if there is nothing to record.
static bool bind_to_output(const char *path, Provenance *provenance) {
    struct stat status;
    if (provenance->state_hash == 0 || !stat_regular_file(path, &status))
        return false;
    const int64_t fields[] = {status.st_size, status.st_mtim.tv_sec, status.st_mtim.tv_nsec};
    const uint64_t hash = resume_hash_text(provenance->state_hash, basename(path));
    provenance->state_hash = lzma_crc64((const uint8_t *)fields, sizeof fields, hash);
    return true;
}

// Returns -1 on failure. With O_CREAT in `flags`, creates the sidecar directory too.
static int open_sidecar(const char *path, int flags) {
    char resolved[PATH_MAX];
    if (!realpath(path, resolved))
        return -1;
    const char *name = basename(resolved);
    char directory[PATH_MAX];
    const int length = snprintf(directory, sizeof directory, "%.*s%s", (int)(name - resolved),
                                resolved, sidecar_directory);
    if (length >= PATH_MAX)
        return -1;
    if (flags & O_CREAT)
        mkdir(directory, ACCESSPERMS);
    const int directory_fd = open(directory, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (directory_fd < 0)
        return -1;
    const int fd =
        openat(directory_fd, name, flags | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, DEFFILEMODE);
    close(directory_fd);
    return fd;
}

static uint64_t hash_linked_file(uint64_t hash, uint64_t version) {
    return lzma_crc64((const uint8_t *)&version, sizeof version, hash);
}

static void store_record(const char *path, const char *record, size_t size, bool allows_sidecar) {
    if (setxattr(path, attribute_name, record, size, 0) == 0 || !allows_sidecar)
        return;
    const int fd = open_sidecar(path, O_WRONLY | O_CREAT | O_TRUNC);
    if (fd < 0)
        return;
    // An incomplete record matches no output.
    [[maybe_unused]] const ssize_t written = write(fd, record, size);
    close(fd);
}

// A record is a Provenance, followed by the NUL-terminated path of each linked file.
void resume_record_provenance(const char *path, Provenance provenance, json_t *linked_files,
                              bool allows_sidecar) {
    if (!bind_to_output(path, &provenance))
        return;
    size_t size = sizeof provenance;
    const char *linked_path = nullptr;
    json_t *version = nullptr;
    json_object_foreach(linked_files, linked_path, version) {
        if (json_integer_value(version) == 0)
            return;
        provenance.state_hash =
            hash_linked_file(provenance.state_hash, json_integer_value(version));
        size += strlen(linked_path) + 1;
    }
    char *record = malloc(size);
    if (!record)
        return;
    char *end = mempcpy(record, &provenance, sizeof provenance);
    json_object_foreach(linked_files, linked_path, version) {
        end = stpcpy(end, linked_path) + 1;
    }
    store_record(path, record, size, allows_sidecar);
    free(record);
}

typedef struct {
    Provenance provenance; // fields that were not recorded are 0
    char *bytes;           // followed by a NUL; from calloc, or nullptr
    ssize_t size;
} Record;

static Record read_attribute(const char *path) {
    Record record = {};
    const ssize_t capacity = getxattr(path, attribute_name, nullptr, 0);
    if (capacity > 0)
        record.bytes = calloc(capacity + sizeof(Provenance), 1);
    if (record.bytes)
        record.size = getxattr(path, attribute_name, record.bytes, capacity);
    return record;
}

static Record read_sidecar(const char *path) {
    enum { MAX_RECORD_BYTES = 64 << 20 };
    Record record = {};
    const int fd = open_sidecar(path, O_RDONLY);
    if (fd < 0)
        return record;
    struct stat status;
    if (fstat(fd, &status) == 0 && status.st_size <= MAX_RECORD_BYTES)
        record.bytes = calloc(status.st_size + sizeof(Provenance), 1);
    if (record.bytes)
        record.size = read(fd, record.bytes, status.st_size);
    close(fd);
    return record;
}

// Falls back to the sidecar: the attribute holds only the command hash if the full record did not
// fit.
static Record read_record(const char *path) {
    Record record = read_attribute(path);
    const Record sidecar =
        record.size < (ssize_t)sizeof(Provenance) ? read_sidecar(path) : (Record){};
    if (sidecar.size >= (ssize_t)sizeof(Provenance)) {
        free(record.bytes);
        record = sidecar;
    } else {
        free(sidecar.bytes);
    }
    if (record.bytes)
        memcpy(&record.provenance, record.bytes, sizeof(Provenance));
    return record;
}

bool resume_is_up_to_date(const char *path, Provenance provenance) {
    if (!bind_to_output(path, &provenance))
        return false;
    const Record record = read_record(path);
    for (ssize_t offset = sizeof(Provenance); offset < record.size;) {
        const char *linked_path = record.bytes + offset;
        provenance.state_hash =
            hash_linked_file(provenance.state_hash, resume_hash_file_version(1, linked_path));
        offset += (ssize_t)strlen(linked_path) + 1;
    }
    free(record.bytes);
    return record.provenance.command_hash == provenance.command_hash &&
           record.provenance.state_hash == provenance.state_hash;
}

bool resume_is_output_of(const char *path, uint64_t command_hash) {
    const Record record = read_record(path);
    free(record.bytes);
    return record.provenance.command_hash == command_hash;
}
