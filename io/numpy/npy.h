// The header of NumPy's array format, which is also that of each member of an npz.
#pragma once

#include "io/file/stored_array.h"

typedef struct {
    char kind;         // NumPy's kind character; 'V' for records
    int64_t item_size; // the number after the kind character
    Shape shape;
    Encoding encoding;
    bool is_numeric; // whether gsig has a dtype for it
    DType dtype;
} NpyHeader;

// Leaves `source` at the first element, and checks that a numeric array fills its remaining bytes.
bool npy_read_header(ByteSource *source, NpyHeader *header, Error *err);
// Describes the elements of a non-numeric array for messages, such as "Python objects".
const char *npy_describe_contents(const NpyHeader *header);

typedef struct {
    char bytes[320];
    int length;
} NpyPrefix;

// Returns the magic and header for little-endian elements in C order.
NpyPrefix npy_make_prefix(char kind, int64_t item_size, const Shape *shape);
