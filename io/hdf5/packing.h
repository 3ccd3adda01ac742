// The CF attributes that map stored numbers to values and missing values. HDF5 files use them too.
// Attributes are a JSON object of strings and of arrays of numbers.
#pragma once

#include <jansson.h>

#include "core/data/array/dtype.h"

enum { MAX_FILL_COUNT = 32 };

typedef struct {
    DType dtype;   // of the values
    bool unpacks;  // the stored numbers are read as `dtype`, and passed to packing_apply
    double scale;  //
    double offset; //
    double wrap;   // added to a negative number of an _Unsigned variable
    double fills[MAX_FILL_COUNT]; // stored numbers, then NaN
    double valid_min;             // after `wrap`
    double valid_max;             //
} Packing;

// Adds an attribute whose type in the file is `dtype`.
void attributes_set_numbers(json_t *attributes, const char *name, DType dtype, const double *values,
                            int64_t count);
// Adds a text attribute. If CF defines `name` as numeric and `text` parses as numbers, adds those
// instead.
void attributes_set_text(json_t *attributes, const char *name, const char *text);
// Returns the text of attribute `name`, or "" if there is none.
const char *attributes_get_text(const json_t *attributes, const char *name);

// `default_fill` applies if there is no _FillValue, and may be NaN. It does not make an integer
// variable unpack. With `ignores_fill`, no value is missing.
Packing packing_from_attributes(const json_t *attributes, DType stored, double default_fill,
                                bool ignores_fill);

// Converts `count` stored numbers of type `packing->dtype` in place.
void packing_apply(const Packing *packing, void *values, int64_t count);
