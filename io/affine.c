#include "io/affine.h"

#include <math.h>
#include <stdlib.h>

#include "core/base/memory.h"
#include "core/base/numbers.h"
#include "io/file/bytes.h"
#include "io/nifti/extensions.h"

// Sizes and offsets in bytes. The three offsets of the qform follow its quaternion.
typedef struct {
    int header_size, real_size, code_size;
    int pixdim, units, qform_code, quaternion, srow;
} HeaderLayout;

enum { NIFTI1_SIZE = 348, NIFTI2_SIZE = 540 };
static const HeaderLayout nifti1_layout = {NIFTI1_SIZE, 4, 2, 76, 123, 252, 256, 280};
static const HeaderLayout nifti2_layout = {NIFTI2_SIZE, 8, 4, 104, 500, 344, 352, 400};

typedef struct {
    unsigned char bytes[NIFTI2_SIZE];
    const HeaderLayout *layout;
    bool is_big_endian;
} Header;

static bool decode_header(const Dataset *dataset, Header *header) {
    const json_t *text = json_object_get(dataset->source.header, "nifti");
    const int64_t size = min64((int64_t)json_string_length(text) / 2, NIFTI2_SIZE);
    for (int64_t i = 0; i < size; i++) {
        const char *digits = json_string_value(text) + 2 * i;
        header->bytes[i] = (unsigned char)strtol((char[]){digits[0], digits[1], 0}, nullptr, 16);
    }
    header->is_big_endian = header->bytes[0] == 0;
    const bool is_nifti2 = load_32(header->bytes, header->is_big_endian) == NIFTI2_SIZE;
    header->layout = is_nifti2 ? &nifti2_layout : &nifti1_layout;
    return size >= header->layout->header_size;
}

static double read_real(const Header *header, int offset, int64_t index) {
    const unsigned char *field = header->bytes + offset + index * header->layout->real_size;
    if (header->layout == &nifti2_layout) {
        const uint64_t bits = load_64(field, header->is_big_endian);
        double value = 0;
        memcpy(&value, &bits, sizeof value);
        return value;
    }
    const uint32_t bits = load_32(field, header->is_big_endian);
    float value = 0;
    memcpy(&value, &bits, sizeof value);
    return value;
}

static int read_low_byte(const Header *header, int offset, int size) {
    return header->bytes[header->is_big_endian ? offset + size - 1 : offset];
}

static void read_sform(const Header *header, Affine *affine) {
    for (int row = 0; row < 3; row++) {
        for (int column = 0; column < 3; column++)
            affine->directions[column][row] =
                read_real(header, header->layout->srow, 4 * row + column);
        affine->origin[row] = read_real(header, header->layout->srow, 4 * row + 3);
    }
}

static void read_qform(const Header *header, Affine *affine) {
    const int offset = header->layout->quaternion;
    const double b = read_real(header, offset, 0);
    const double c = read_real(header, offset, 1);
    const double d = read_real(header, offset, 2);
    // A remainder within the rounding of float32 means a rotation by 180 degrees.
    const double remainder = 1 - b * b - c * c - d * d;
    const double a = remainder < 1e-7 ? 0 : sqrt(remainder);
    const double qfac = read_real(header, header->layout->pixdim, 0) < 0 ? -1 : 1;
    *affine = (Affine){
        .directions = {{a * a + b * b - c * c - d * d, 2 * (b * c + a * d), 2 * (b * d - a * c)},
                       {2 * (b * c - a * d), a * a + c * c - b * b - d * d, 2 * (c * d + a * b)},
                       {qfac * 2 * (b * d + a * c), qfac * 2 * (c * d - a * b),
                        qfac * (a * a + d * d - b * b - c * c)}}};
    for (int row = 0; row < 3; row++)
        affine->origin[row] = read_real(header, offset, 3 + row);
}

static double get_millimetres_per_unit(const Header *header) {
    enum { SPACE_UNIT_MASK = 7, UNIT_METER = 1, UNIT_MICRON = 3 };
    const int size = header->layout == &nifti2_layout ? 4 : 1;
    const int unit = read_low_byte(header, header->layout->units, size) & SPACE_UNIT_MASK;
    if (unit == UNIT_METER)
        return 1e3;
    return unit == UNIT_MICRON ? 1e-3 : 1;
}

// Reads the start coordinate of each axis, in the header's unit. It is nonzero in a crop that gsig
// wrote.
static bool read_axis_starts(const Dataset *dataset, const double translation[3],
                             double starts[3]) {
    NiftiExtensions extensions;
    if (!nifti_load_extensions(dataset, &extensions, &(Error){}))
        return false;
    for (int axis = 0; axis < 3; axis++)
        starts[axis] = nifti_origin_get_start(&extensions.origin, translation, axis + 1);
    memory_free(extensions.bytes);
    return true;
}

bool dataset_get_affine(const Dataset *dataset, Affine *affine) {
    Header header = {};
    if (!decode_header(dataset, &header))
        return false;
    const HeaderLayout *layout = header.layout;
    if (read_low_byte(&header, layout->qform_code + layout->code_size, layout->code_size))
        read_sform(&header, affine);
    else if (read_low_byte(&header, layout->qform_code, layout->code_size))
        read_qform(&header, affine);
    else
        return false;
    double starts[3];
    if (!read_axis_starts(dataset, affine->origin, starts))
        return false;
    for (int axis = 0; axis < 3; axis++) {
        double *direction = affine->directions[axis];
        const double length = hypot(direction[0], hypot(direction[1], direction[2]));
        if (!isnormal(length))
            return false;
        for (int row = 0; row < 3; row++) {
            direction[row] /= length;
            affine->origin[row] -= starts[axis] * direction[row];
        }
    }
    for (int row = 0; row < 3; row++)
        affine->origin[row] *= get_millimetres_per_unit(&header);
    return true;
}
