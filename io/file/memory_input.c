#include "io/file/memory_input.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "core/base/memory.h"
#include "core/base/numbers.h"

static bool fail_allocation(int64_t size, Error *err) {
    memory_record_allocation_failure();
    return fail(err, "not enough memory for a decoded copy of at least %s", format_size(size).text);
}

bool memory_file_create(MemoryFile *file, Error *err) {
    *file = (MemoryFile){.fd = memfd_create("gsig-input", MFD_CLOEXEC),
                         .capacity = memory_get_available_bytes()};
    if (file->fd < 0)
        return fail(err, "cannot create a file in memory: %s", strerror(errno));
    return true;
}

bool memory_file_append(MemoryFile *file, const void *bytes, int64_t count, Error *err) {
    if (file->size + count > file->capacity || pwrite(file->fd, bytes, count, file->size) != count)
        return fail_allocation(file->size + count, err);
    file->size += count;
    return true;
}

void memory_file_close(MemoryFile *file) {
    if (file->fd >= 0)
        close(file->fd);
    file->fd = -1;
}

bool input_replace_contents(Input *input, MemoryFile *file, Error *err) {
    close(input->fd);
    input->fd = file->fd;
    input->size = file->size;
    file->fd = -1;
    memset(input->head, 0, sizeof input->head);
    return input_read(input, 0, input->head, min64(input->size, sizeof input->head), err);
}

static bool copy_padded(const Input *input, int64_t size, MemoryFile *file, Error *err) {
    if (size > file->capacity || !input_copy_range(input, 0, input->size, file->fd))
        return fail_allocation(size, err);
    if (ftruncate(file->fd, size) != 0 || lseek(file->fd, 0, SEEK_SET) != 0)
        return fail_allocation(size, err);
    file->size = size;
    return true;
}

bool input_pad_in_memory(Input *input, int64_t size, Error *err) {
    MemoryFile file;
    bool ok = memory_file_create(&file, err);
    if (ok)
        ok = copy_padded(input, size, &file, err);
    if (ok)
        ok = input_replace_contents(input, &file, err);
    memory_file_close(&file);
    return ok;
}
