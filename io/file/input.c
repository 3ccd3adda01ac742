#include "io/file/input.h"

#include <assert.h>
#include <errno.h>
#include <fcntl.h>
#include <omp.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/base/memory.h"
#include "core/base/numbers.h"
#include "core/base/runtime.h"

enum { PIPE_BYTES = 1 << 16 };

static bool fail_reading(Error *err) {
    return fail(err, "cannot read: %s", strerror(errno));
}

// The host may have signal handlers without SA_RESTART.
static ssize_t read_pipe(const Input *input, void *bytes, int64_t count) {
    return TEMP_FAILURE_RETRY(read(input->pipe, bytes, count));
}

bool input_spool(Input *input, int64_t size, Error *err) {
    const int64_t max_size = memory_get_available_bytes();
    char buffer[PIPE_BYTES];
    while (input->pipe >= 0 && input->size < size) {
        const ssize_t count = read_pipe(input, buffer, min64(sizeof buffer, size - input->size));
        if (count < 0)
            return fail_reading(err);
        if (input->size + count > max_size ||
            pwrite(input->fd, buffer, count, input->size) != count)
            return fail(err, "not enough memory to hold more than %s from a pipe; give a file",
                        format_size(input->size).text);
        input->size += count;
        if (count == 0) {
            close(input->pipe);
            input->pipe = -1;
        }
    }
    return true;
}

static bool open_pipe(Input *input, Error *err) {
    input->pipe = input->fd;
    // A pipe buffer of whole blocks lets the writer continue while a block is processed.
    fcntl(input->pipe, F_SETPIPE_SZ, PIPE_CAPACITY);
    input->fd = memfd_create("gsig-input", MFD_CLOEXEC);
    return input->fd >= 0 ? input_spool(input, INPUT_HEAD_BYTES, err) : fail_reading(err);
}

bool input_open(Input *input, const char *path, Error *err) {
    *input = (Input){.name = strdup(get_input_display_name(path)), .fd = -1, .pipe = -1};
    if (!input->name)
        return fail(err, "not enough memory");
    input->fd = is_standard_stream(path)
                    ? duplicate_descriptor(runtime_get_settings()->input_descriptor)
                    : open(path, O_RDONLY | O_CLOEXEC);
    struct stat status;
    if (input->fd < 0 || fstat(input->fd, &status) != 0)
        return fail(err, "%s", strerror(errno));
    if (S_ISDIR(status.st_mode))
        return fail(err, "is a directory, not a file");
    if (S_ISREG(status.st_mode) && status.st_size > 0 && lseek(input->fd, 0, SEEK_CUR) == 0)
        input->size = status.st_size;
    else if (!open_pipe(input, err))
        return false;
    if (input->size == 0)
        return fail(err, "is empty");
    return input_read(input, 0, input->head, min64(input->size, sizeof input->head), err);
}

bool input_copy(Input *copy, const Input *input, Error *err) {
    *copy = *input;
    copy->name = strdup(input->name);
    copy->fd = duplicate_descriptor(input->fd);
    copy->pipe = input->pipe < 0 ? -1 : duplicate_descriptor(input->pipe);
    return (copy->name && copy->fd >= 0 && (input->pipe < 0 || copy->pipe >= 0)) ||
           fail_reading(err);
}

void input_close(Input *input) {
    if (input->fd >= 0)
        close(input->fd);
    if (input->pipe >= 0)
        close(input->pipe);
    free(input->name);
    input->fd = input->pipe = -1;
    input->name = nullptr;
}

static bool read_range(const Input *input, int64_t offset, void *bytes, int64_t count, Error *err) {
    for (int64_t read_count = 0; read_count < count;) {
        const ssize_t length =
            pread(input->fd, (char *)bytes + read_count, count - read_count, offset + read_count);
        if (length < 0)
            return fail_reading(err);
        if (length == 0)
            return fail(err, "is truncated");
        read_count += length;
    }
    return true;
}

// Large reads are parallel: one thread copies from the page cache at a fraction of the memory
// bandwidth.
bool input_read(const Input *input, int64_t offset, void *bytes, int64_t count, Error *err) {
    enum { MIN_BYTES_PER_THREAD = 1 << 20 };
    const int part_count = (int)min64(omp_get_max_threads(), count / MIN_BYTES_PER_THREAD);
    if (part_count < 2)
        return read_range(input, offset, bytes, count, err);
    bool ok = true;
    Call *call = runtime_get_call();
#pragma omp parallel for
    for (int part_index = 0; part_index < part_count; part_index++) {
        JOIN_CALL(call);
        const int64_t first = count / part_count * part_index;
        const int64_t length = part_index + 1 < part_count ? count / part_count : count - first;
        Error thread_error;
        if (!read_range(input, offset + first, (char *)bytes + first, length, &thread_error)) {
#pragma omp critical
            *err = thread_error, ok = false;
        }
    }
    return ok;
}

void *input_load(const Input *input, Error *err) {
    char *bytes = memory_alloc(input->size + 1, 1, err);
    if (!bytes || !input_read(input, 0, bytes, input->size, err)) {
        memory_free(bytes);
        return nullptr;
    }
    bytes[input->size] = '\0';
    return bytes;
}

bool input_read_next(const Input *input, int64_t *offset, void *bytes, int64_t requested,
                     int64_t *count, Error *err) {
    *count = max64(0, min64(requested, input->size - *offset));
    if (!input_read(input, *offset, bytes, *count, err))
        return false;
    for (ssize_t length = 1; input->pipe >= 0 && *count < requested && length > 0;
         *count += length) {
        length = read_pipe(input, (char *)bytes + *count, requested - *count);
        if (length < 0)
            return fail_reading(err);
    }
    *offset += *count;
    return true;
}

bool input_copy_range(const Input *input, int64_t offset, int64_t count, int destination_fd) {
    for (off_t position = offset; position < offset + count;)
        if (sendfile(destination_fd, input->fd, &position, offset + count - position) <= 0)
            return false;
    return true;
}

bool input_has_magic(const Input *input, size_t offset, const char *magic) {
    return memcmp(input->head + offset, magic, strlen(magic)) == 0;
}

bool input_has_trailing_magic(const Input *input, int distance, const char *magic, int count,
                              Error *err) {
    char tail[32];
    assert(count <= (int)sizeof tail);
    return input->size >= distance && input_read(input, input->size - distance, tail, count, err) &&
           memcmp(tail, magic, count) == 0;
}
