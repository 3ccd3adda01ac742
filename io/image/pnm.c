// Binary PGM and PPM.
#include <ctype.h>
#include <inttypes.h>

#include "core/base/memory.h"
#include "core/base/numbers.h"
#include "io/image/image.h"

typedef struct {
    const uint8_t *bytes; // the complete file
    int64_t size;
    Raster raster; // as the header declares it, without samples
    int64_t maxval;
    int64_t data_offset;
    int64_t trailing_bytes; // bytes after the image
} PnmFile;

// Parses the next header number and advances `*offset`. Returns -1 if there is none or it is too
// large.
static int64_t parse_next_number(const PnmFile *file, int64_t *offset) {
    const uint8_t *bytes = file->bytes;
    for (bool is_in_comment = false; *offset < file->size; ++*offset) {
        is_in_comment = bytes[*offset] == '#' ||
                        (is_in_comment && bytes[*offset] != '\n' && bytes[*offset] != '\r');
        if (!is_in_comment && !isspace(bytes[*offset]))
            break;
    }
    int64_t number = -1;
    for (; *offset < file->size && isdigit(bytes[*offset]) && number <= INT32_MAX; ++*offset)
        number = max64(number, 0) * 10 + bytes[*offset] - '0';
    return number <= INT32_MAX ? number : -1;
}

static bool parse_header(PnmFile *file, Error *err) {
    Raster *raster = &file->raster;
    int64_t offset = 2;
    raster->width = parse_next_number(file, &offset);
    raster->height = parse_next_number(file, &offset);
    file->maxval = parse_next_number(file, &offset);
    if (offset == file->size)
        return fail(err, "is truncated");
    if (raster->width < 0 || raster->height < 0 || file->maxval < 1 || file->maxval > UINT16_MAX ||
        !isspace(file->bytes[offset]))
        return fail(err, "is a damaged PNM: its header is not a width, a height and a maximum");
    raster->channel_count = file->bytes[1] == '5' ? 1 : 3;
    raster->bits = file->maxval > UINT8_MAX ? 16 : 8;
    const int64_t stored_size = multiply_sizes(raster->height, raster_get_row_bytes(raster));
    if (stored_size < 0 || stored_size >= file->size - offset)
        return image_fail_truncated(raster, err);
    if (stored_size == 0)
        return fail(err, "is a PNM with no pixels");
    file->data_offset = offset + 1;
    file->trailing_bytes = file->size - offset - 1 - stored_size;
    // Every sample would be read one byte early.
    if (file->trailing_bytes > 0 && file->bytes[offset] == '\r' && file->bytes[offset + 1] == '\n')
        return fail(err, "is a damaged PNM: its header ends in CR LF, as if written as text");
    return true;
}

// Scales depths below 8 bits to full range, as in a PNG. Deeper samples are measurements, and are
// unchanged.
static bool apply_maxval(Array *image, int64_t maxval, Error *err) {
    uint8_t *samples_8 = image->data;
    const uint16_t *samples_16 = image->data;
    const int64_t count =
        maxval == UINT8_MAX || maxval == UINT16_MAX ? 0 : array_get_element_count(image);
    for (int64_t i = 0; i < count; i++) {
        const int sample = image->dtype == DTYPE_U8 ? samples_8[i] : samples_16[i];
        if (sample > maxval)
            return fail(err, "is a damaged PNM: it holds %d, above its maximum of %" PRId64, sample,
                        maxval);
        if (image->dtype == DTYPE_U8)
            samples_8[i] = (uint8_t)((sample * UINT8_MAX + maxval / 2) / maxval);
    }
    return true;
}

static bool decode_pixels(const PnmFile *file, Dataset *dataset, Error *err) {
    const Raster *raster = &file->raster;
    Array *image = image_create(dataset, raster, err);
    if (!image)
        return false;
    const uint8_t *rows = file->bytes + file->data_offset;
#pragma omp parallel for if (array_get_element_count(image) > 1 << 20)
    for (int64_t y = 0; y < raster->height; y++)
        image_set_row(image, raster, y, rows + y * raster_get_row_bytes(raster));
    return apply_maxval(image, file->maxval, err);
}

// Netpbm allows several images in one file, and nothing else after the pixels.
static bool check_trailer(const PnmFile *file, Error *err) {
    const int64_t end = file->size - file->trailing_bytes;
    int64_t offset = end;
    while (offset < file->size && isspace(file->bytes[offset]))
        offset++;
    if (file->trailing_bytes <= 2 || offset == file->size)
        return true;
    if (file->bytes[offset] == 'P' && isdigit(file->bytes[offset + 1]))
        return image_fail_multiple_frames(end, err);
    return fail(err, "is a damaged PNM: it has %" PRId64 " bytes more than its header declares",
                file->trailing_bytes);
}

bool pnm_read(Input *input, const ReadOptions *, Dataset *dataset, Error *err) {
    uint8_t *bytes = input_load(input, err);
    if (!bytes)
        return false;
    PnmFile file = {.bytes = bytes, .size = input->size};
    bool ok = parse_header(&file, err);
    if (ok)
        ok = check_trailer(&file, err);
    if (ok)
        ok = decode_pixels(&file, dataset, err);
    memory_free(bytes);
    return ok;
}
