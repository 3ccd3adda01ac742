// The start of a MAT file, which is parsed without matio.
#pragma once

#include "io/file/input.h"

enum {
    MAT_HEADER_BYTES = 128,
    MAT_VERSION_OFFSET = 124,
    MAT_ENDIAN_OFFSET = 126,
    MAT4_HEADER_BYTES = 20
};

typedef enum { MAT_VERSION_NONE, MAT_VERSION_4, MAT_VERSION_5, MAT_VERSION_7_3 } MatVersion;

// Returns MAT_VERSION_NONE if `input` is not a MAT file.
MatVersion mat_get_version(const Input *input);

typedef enum { MAT4_NUMERIC, MAT4_TEXT, MAT4_SPARSE, MAT4_CLASS_COUNT } Mat4Class;

// The fields that precede a variable's name in version 4.
typedef struct {
    Mat4Class class_code;
    int number_bytes;
    int64_t row_count, column_count, component_count, name_bytes;
} Mat4Header;

// Returns false unless `bytes` begin with a valid header and name. Reads MAT4_HEADER_BYTES +
// MAX_NAME bytes.
bool mat4_parse_header(const unsigned char *bytes, Mat4Header *header);
