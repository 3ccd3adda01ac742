// Parses a version 3 header to validate its sizes. The library would allocate any size that it
// declares, and return zeros for data missing from a truncated file.
#include <math.h>

#include "core/base/memory.h"
#include "core/base/numbers.h"
#include "io/file/bytes.h"
#include "io/netcdf/netcdf.h"

typedef struct {
    const Input *input;
    int64_t offset;
    int count_bytes; // the width of a count field
    bool has_failed;
} HeaderParser;

static double read_number(HeaderParser *self, int size) {
    unsigned char bytes[8] = {};
    self->has_failed =
        self->has_failed || !input_read(self->input, self->offset, bytes, size, &(Error){});
    self->offset += size;
    return size == 8 ? (double)load_64(bytes, true) : load_32(bytes, true);
}

// Reads a count of items of at least `size` bytes each, which must fit in the rest of the file.
static int64_t read_count(HeaderParser *self, int size) {
    const double count = read_number(self, self->count_bytes);
    self->has_failed |= count * size > (double)(self->input->size - self->offset);
    return self->has_failed ? 0 : (int64_t)count;
}

static void skip_name(HeaderParser *self) {
    const int64_t length = read_count(self, 1);
    self->has_failed |= length > NC_MAX_NAME;
    self->offset += round_up(length, 4);
}

static int read_type_size(HeaderParser *self) {
    const double type = read_number(self, 4);
    self->has_failed |= type < NC_BYTE || type > NC_UINT64;
    return self->has_failed || type == NC_CHAR
               ? 1
               : dtype_get_size(netcdf_type_to_dtype((nc_type)type));
}

static int64_t begin_list(HeaderParser *self) {
    self->offset += 4; // its tag
    return read_count(self, 2 * self->count_bytes);
}

static void skip_attributes(HeaderParser *self) {
    for (int64_t remaining_count = begin_list(self); remaining_count > 0 && !self->has_failed;
         remaining_count--) {
        skip_name(self);
        const int size = read_type_size(self);
        const int64_t count = read_count(self, size);
        self->offset += round_up(count * size, 4);
    }
}

// Returns the file offset at which the last variable ends. The unlimited dimension has a size of 0.
static double compute_data_end(HeaderParser *self, const double *sizes, int64_t dimension_count,
                               double record_count) {
    double end = 0, first_record_end = 0, record_bytes = 0, single_record_bytes = 0;
    for (int64_t remaining_count = begin_list(self); remaining_count > 0 && !self->has_failed;
         remaining_count--) {
        skip_name(self);
        double bytes = 1;
        bool is_record_variable = false;
        for (int64_t remaining_axes = read_count(self, self->count_bytes);
             remaining_axes > 0 && !self->has_failed; remaining_axes--) {
            const double id = read_number(self, self->count_bytes);
            self->has_failed |= id >= (double)dimension_count;
            const double size = self->has_failed ? 1 : sizes[(int64_t)id];
            is_record_variable |= size == 0, bytes *= fmax(size, 1);
        }
        skip_attributes(self);
        bytes *= read_type_size(self);
        self->offset += self->count_bytes;
        double *max_end = is_record_variable ? &first_record_end : &end;
        *max_end = fmax(*max_end, read_number(self, self->input->head[3] == 1 ? 4 : 8) + bytes);
        // If there is only one record variable, its records are not padded.
        if (is_record_variable)
            single_record_bytes = record_bytes == 0 ? bytes : 0,
            record_bytes += 4 * ceil(bytes / 4);
    }
    return record_count > 0
               ? fmax(end, first_record_end +
                               (record_count - 1) *
                                   (single_record_bytes > 0 ? single_record_bytes : record_bytes))
               : end;
}

bool netcdf_check_classic(const Input *input, Error *err) {
    HeaderParser parser = {.input = input, .offset = 4, .count_bytes = input->head[3] == 5 ? 8 : 4};
    const double record_count = read_number(&parser, parser.count_bytes);
    const int64_t dimension_count = begin_list(&parser);
    double *sizes = memory_alloc(dimension_count, sizeof *sizes, err);
    if (!sizes)
        return false;
    for (int64_t i = 0; i < dimension_count && !parser.has_failed; i++) {
        skip_name(&parser);
        sizes[i] = read_number(&parser, parser.count_bytes);
    }
    skip_attributes(&parser);
    const double end = compute_data_end(&parser, sizes, dimension_count, record_count);
    memory_free(sizes);
    if (parser.has_failed)
        return fail(err, "is truncated or damaged: its header runs past its end");
    return end <= (double)input->size ||
           fail(err, "is truncated: it has %.0f of the %.0f bytes that its variables need",
                (double)input->size, end);
}
