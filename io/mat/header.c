#include "io/mat/header.h"

#include <ctype.h>

#include "core/base/numbers.h"
#include "core/data/array/array.h"
#include "io/file/bytes.h"

enum { MATRIX_TYPE = 14 }; // miMATRIX; the next type is miCOMPRESSED

// The decimal digits of the first word are byte order, 0, number type and class.
bool mat4_parse_header(const unsigned char *bytes, Mat4Header *header) {
    static const int sizes[] = {8, 4, 4, 2, 2, 1};
    const bool is_big_endian = load_32(bytes, false) >= 1000;
    const uint32_t code = load_32(bytes, is_big_endian) - (is_big_endian ? 1000 : 0);
    if (code / 10 >= COUNT_OF(sizes) || code % 10 >= MAT4_CLASS_COUNT)
        return false;
    *header = (Mat4Header){.class_code = code % 10,
                           .number_bytes = sizes[code / 10],
                           .row_count = load_32(bytes + 4, is_big_endian),
                           .column_count = load_32(bytes + 8, is_big_endian),
                           .component_count = load_32(bytes + 12, is_big_endian) + 1L,
                           .name_bytes = load_32(bytes + 16, is_big_endian)};
    const char *name = (const char *)bytes + MAT4_HEADER_BYTES;
    return header->component_count <= 2 && header->name_bytes <= MAX_NAME &&
           isalpha((unsigned char)*name) &&
           (int64_t)strnlen(name, MAX_NAME) == header->name_bytes - 1;
}

MatVersion mat_get_version(const Input *input) {
    const bool is_big_endian = input_has_magic(input, MAT_ENDIAN_OFFSET, "MI");
    const unsigned char *version = input->head + MAT_VERSION_OFFSET;
    if (input_has_magic(input, 0, "MATLAB 7.3 MAT") || input_has_magic(input, 0, "MATLAB 7.0 MAT"))
        return MAT_VERSION_7_3;
    // Other writers use different header text, so the version, byte order and first tag are
    // accepted too.
    if (input_has_magic(input, 0, "MATLAB 5.0 MAT") ||
        ((is_big_endian || input_has_magic(input, MAT_ENDIAN_OFFSET, "IM")) &&
         isprint(input->head[0]) && version[!is_big_endian] == 1 && version[is_big_endian] == 0 &&
         load_32(input->head + MAT_HEADER_BYTES, is_big_endian) - MATRIX_TYPE <= 1))
        return MAT_VERSION_5;
    Mat4Header header;
    return mat4_parse_header(input->head, &header) ? MAT_VERSION_4 : MAT_VERSION_NONE;
}
