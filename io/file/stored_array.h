// Arrays that a file stores as consecutive elements, as in npy, npz, raw and NIfTI.
#pragma once

#include "core/data/array/array.h"
#include "io/file/byte_source.h"
#include "io/file/output.h"

// How the stored elements differ from an Array's.
typedef struct {
    bool is_big_endian;
    bool is_float16;       // float16, for an array of float32
    bool is_fortran_order; // the first axis varies fastest
} Encoding;

// Returns the stored size of `array` in bytes, or -1 on overflow.
int64_t stored_get_byte_count(const Array *array, Encoding encoding);
// Whether `array` is large enough to be read lazily.
bool stored_is_deferred(const Array *array, Encoding encoding);

// Fills an array whose dtype and shape are set.
bool stored_load(Array *array, Encoding encoding, ByteSource *source, Error *err);
// Like stored_load, but a deferred array becomes a produced array. Takes ownership of `source`,
// even on failure.
bool stored_attach(Array *array, Encoding encoding, ByteSource *source, Error *err);

// Writes the elements without a header.
bool stored_write(Output *output, Array *array, Error *err);
