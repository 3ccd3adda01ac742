// Writes one image, as the primary HDU. This needs no library, so it can stream into a pipe.
#include <string.h>

#include "core/base/memory.h"
#include "core/base/numbers.h"
#include "io/file/bytes.h"
#include "io/file/gzip.h"
#include "io/fits/cards.h"
#include "io/fits/fits.h"
#include "io/fits/header.h"

// A plain file is byte-swapped in a buffer that stays in the cache. gzip needs a larger one to
// compress in parallel. Both are multiples of every element size.
enum { PLAIN_BUFFER_BYTES = 32 * FITS_BLOCK_BYTES, GZIP_BUFFER_BYTES = 1024 * FITS_BLOCK_BYTES };

typedef struct {
    GzipWriter gzip;
    bool is_compressed;
    DType dtype;
    char *buffer;
    int64_t capacity, used_bytes;
} Writer;

static bool flush_buffer(Writer *self, Error *err) {
    const int64_t count = self->used_bytes;
    self->used_bytes = 0;
    if (count == 0)
        return true;
    return self->is_compressed ? gzip_write(&self->gzip, self->buffer, count, err)
                               : output_write(self->gzip.output, self->buffer, count, err);
}

static bool finish_block(Writer *self, char pad_byte, Error *err) {
    const int64_t end = round_up(self->used_bytes, FITS_BLOCK_BYTES);
    memset(self->buffer + self->used_bytes, pad_byte, end - self->used_bytes);
    self->used_bytes = end;
    return flush_buffer(self, err);
}

static bool write_cards(Writer *self, const json_t *cards, Error *err) {
    for (size_t index = 0; index < json_array_size(cards); index++) {
        const char *card = cards_get(cards, index);
        char *out = memset(self->buffer + self->used_bytes, ' ', CARD_BYTES);
        for (int i = 0; i < CARD_BYTES && card[i]; i++)
            out[i] = (char)(card[i] >= ' ' && card[i] <= '~' ? card[i] : '?');
        self->used_bytes += CARD_BYTES;
        if (self->used_bytes == self->capacity && !flush_buffer(self, err))
            return false;
    }
    return finish_block(self, ' ', err);
}

static bool write_chunk(void *state, const Chunk *chunk, Error *err) {
    Writer *self = state;
    const int size = dtype_get_size(self->dtype);
    const bool flips_sign_bit = fits_needs_offset(self->dtype);
    for (int64_t byte_offset = 0, total_bytes = chunk->count * size; byte_offset < total_bytes;) {
        const int64_t bytes = min64(total_bytes - byte_offset, self->capacity - self->used_bytes);
        char *out =
            memcpy(self->buffer + self->used_bytes, (const char *)chunk->data + byte_offset, bytes);
        swap_bytes(out, bytes, size);
        for (int64_t offset = 0; flips_sign_bit && offset < bytes; offset += size)
            out[offset] ^= (char)0x80;
        byte_offset += bytes;
        self->used_bytes += bytes;
        if (self->used_bytes == self->capacity && !flush_buffer(self, err))
            return false;
    }
    return true;
}

static bool write_hdu(Writer *self, Dataset *dataset, Error *err) {
    json_t *header = fits_make_header(dataset, self->gzip.output->name, err);
    if (!header)
        return false;
    const bool ok = write_cards(self, header, err);
    json_decref(header);
    if (!ok)
        return false;
    if (!array_stream(dataset_get_main(dataset), write_chunk, self, err))
        return false;
    if (!finish_block(self, 0, err))
        return false;
    return self->is_compressed ? gzip_finish(&self->gzip, err) : true;
}

static bool write_file(Output *output, bool is_compressed, Dataset *dataset, Error *err) {
    const Array *array = dataset_get_main(dataset);
    if (dtype_is_complex(array->dtype) || array->shape.ndim == 0)
        return fail(err, "FITS holds real arrays, not %s %s; use -o FILE.nc",
                    dtype_names[array->dtype], format_shape(&array->shape).text);
    Writer writer = {.gzip.output = output,
                     .is_compressed = is_compressed,
                     .dtype = array->dtype,
                     .capacity = is_compressed ? GZIP_BUFFER_BYTES : PLAIN_BUFFER_BYTES};
    writer.buffer = memory_alloc(writer.capacity, 1, err);
    if (!writer.buffer)
        return false;
    const bool ok = write_hdu(&writer, dataset, err);
    memory_free(writer.buffer);
    return ok;
}

bool fits_write_image(Output *output, const WriteOptions *, Dataset *dataset, Error *err) {
    return write_file(output, false, dataset, err);
}

bool fits_write_gz(Output *output, const WriteOptions *, Dataset *dataset, Error *err) {
    return write_file(output, true, dataset, err);
}
