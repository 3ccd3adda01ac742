#include "io/file/byte_source.h"

#include "core/base/memory.h"

typedef struct {
    ByteSource source;
    Input input;
} FileSource;

static bool file_read(ByteSource *self, void *bytes, int64_t count, Error *err) {
    const Input *input = &((FileSource *)self)->input;
    const int64_t offset = input->size - self->remaining;
    self->remaining -= count;
    return input_read(input, offset, bytes, count, err);
}

static void file_destroy(ByteSource *self) {
    input_close(&((FileSource *)self)->input);
    memory_free(self);
}

ByteSource *byte_source_open(const Input *input, Error *err) {
    FileSource *file = memory_alloc(1, sizeof *file, err);
    if (!file)
        return nullptr;
    if (!input_copy(&file->input, input, err)) {
        file_destroy(&file->source);
        return nullptr;
    }
    file->source = (ByteSource){.read = file_read,
                                .destroy = file_destroy,
                                .name = file->input.name,
                                .remaining = input->size,
                                .is_seekable = true};
    return &file->source;
}
