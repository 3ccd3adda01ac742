#include "io/nifti/extensions.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/base/memory.h"
#include "core/base/numbers.h"
#include "io/file/bytes.h"
#include "io/nifti/format.h"

// An extension begins with its size and its code, each of 32 bits.
enum { EXTENDER_BYTES = 4, PREFIX_BYTES = 8, ALIGNMENT = 16, COMMENT_CODE = 6 };
enum { ORIGIN_BYTES = 192 };

static const char origin_tag[] = "gsig origin:";

void nifti_retain_header(const unsigned char *bytes, int64_t count, Dataset *dataset) {
    char *text = malloc(2 * count + 1);
    for (int64_t i = 0; text && i < count; i++)
        sprintf(text + 2 * i, "%02x", bytes[i]);
    dataset->source.header = dataset_adopt_json(dataset, json_pack("{ss}", "nifti", text));
    free(text);
}

int64_t nifti_get_retained_header(const Dataset *dataset, int64_t first, unsigned char *bytes,
                                  int64_t size) {
    const json_t *retained = json_object_get(dataset->source.header, "nifti");
    const int64_t count = (int64_t)json_string_length(retained) / 2;
    for (int64_t i = first; i < min64(count, first + size); i++) {
        const char *pair = json_string_value(retained) + 2 * i;
        bytes[i - first] = (unsigned char)strtol((char[]){pair[0], pair[1], 0}, nullptr, 16);
    }
    return count;
}

// Returns false, and leaves `origin` unchanged, for any other extension.
static bool parse_origin(const unsigned char *content, int64_t size, NiftiOrigin *origin) {
    char text[ORIGIN_BYTES + 1] = "";
    memcpy(text, content, min64(size, ORIGIN_BYTES));
    if (strncmp(text, origin_tag, strlen(origin_tag)) != 0)
        return false;
    double values[2 * NIFTI_SPACE_AXES];
    const char *cursor = text + strlen(origin_tag);
    for (int i = 0; i < COUNT_OF(values); i++) {
        char *end = nullptr;
        values[i] = strtod(cursor, &end);
        if (end == cursor || !(fabs(values[i]) < 1e30))
            return false;
        cursor = end;
    }
    memcpy(origin->start, values, sizeof origin->start);
    memcpy(origin->translation, values + NIFTI_SPACE_AXES, sizeof origin->translation);
    return true;
}

static void write_prefix(unsigned char *extension, int64_t size, uint32_t code) {
    const uint32_t prefix[] = {(uint32_t)size, code};
    memcpy(extension, prefix, sizeof prefix);
}

bool nifti_load_extensions(const Dataset *dataset, NiftiExtensions *extensions, Error *err) {
    const int64_t count = nifti_get_retained_header(dataset, 0, nullptr, 0);
    unsigned char *bytes = memory_alloc_zeroed(count + NIFTI2_HEADER_BYTES + ORIGIN_BYTES, 1, err);
    *extensions = (NiftiExtensions){.bytes = bytes};
    if (!bytes)
        return false;
    nifti_get_retained_header(dataset, 0, bytes, count);
    const bool is_big_endian = bytes[0] == 0;
    const int64_t header_bytes = load_32(bytes, is_big_endian);
    if (!nifti_get_version(bytes) || !bytes[header_bytes])
        return true;
    // The retained extensions are compacted to the front of the buffer.
    for (int64_t offset = header_bytes + EXTENDER_BYTES; offset + PREFIX_BYTES <= count;) {
        const unsigned char *extension = bytes + offset;
        const int64_t size = load_32(extension, is_big_endian);
        const uint32_t code = load_32(extension + 4, is_big_endian);
        if (size == 0 || size % ALIGNMENT != 0 || offset + size > count)
            break;
        offset += size;
        if (parse_origin(extension + PREFIX_BYTES, size - PREFIX_BYTES, &extensions->origin))
            continue;
        memmove(bytes + extensions->size, extension, size);
        write_prefix(bytes + extensions->size, size, code);
        extensions->size += size;
    }
    return true;
}

void nifti_append_origin(NiftiExtensions *extensions, const NiftiOrigin *origin) {
    const double *start = origin->start;
    const double *translation = origin->translation;
    if (start[0] == 0 && start[1] == 0 && start[2] == 0)
        return;
    unsigned char *extension = memset(extensions->bytes + extensions->size, 0, ORIGIN_BYTES);
    const int length = snprintf((char *)extension + PREFIX_BYTES, ORIGIN_BYTES - PREFIX_BYTES,
                                "%s %.12g %.12g %.12g %.12g %.12g %.12g", origin_tag, start[0],
                                start[1], start[2], translation[0], translation[1], translation[2]);
    const int64_t size = round_up(PREFIX_BYTES + length + 1, ALIGNMENT);
    write_prefix(extension, size, COMMENT_CODE);
    extensions->size += size;
}

double nifti_origin_get_start(const NiftiOrigin *origin, const double translation[NIFTI_SPACE_AXES],
                              int number) {
    // NIfTI-1 rounds the affine to single precision.
    for (int row = 0; row < NIFTI_SPACE_AXES; row++)
        if (!(fabs(translation[row] - origin->translation[row]) <= 1e-6 * fabs(translation[row])))
            return 0;
    return origin->start[number - 1];
}
