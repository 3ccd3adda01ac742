// Element types, and conversion between them.
#pragma once

#include <stdint.h>

typedef enum {
    DTYPE_U8,
    DTYPE_I8,
    DTYPE_U16,
    DTYPE_I16,
    DTYPE_U32,
    DTYPE_I32,
    DTYPE_U64,
    DTYPE_I64,
    DTYPE_F32,
    DTYPE_F64,
    DTYPE_C64,
    DTYPE_C128,
    DTYPE_COUNT,
} DType;

typedef enum { PRECISION_SINGLE, PRECISION_DOUBLE } Precision;

// NumPy's names, in DType's order, ending in nullptr.
extern const char *const dtype_names[];

int dtype_get_size(DType dtype);
// Returns NumPy's kind character: 'u', 'i', 'f' or 'c'.
char dtype_get_kind(DType dtype);
// Returns the dtype with `kind` and `bits`, or DTYPE_COUNT if there is none.
DType dtype_from_kind(char kind, int64_t bits);
bool dtype_is_complex(DType dtype);
bool dtype_is_integer(DType dtype);

// Returns the lowest precision that represents `dtype`.
Precision dtype_get_precision(DType dtype);
DType precision_get_real_dtype(Precision precision);
DType precision_get_complex_dtype(Precision precision);

static inline DType get_float_dtype(bool is_complex, Precision precision) {
    return is_complex ? precision_get_complex_dtype(precision)
                      : precision_get_real_dtype(precision);
}

// Returns `dtype` or, for an integer type, the real type of its precision.
static inline DType dtype_to_float(DType dtype) {
    return get_float_dtype(dtype_is_complex(dtype), dtype_get_precision(dtype));
}

// Returns the number of reals in one element.
static inline int dtype_get_component_count(DType dtype) {
    return dtype_is_complex(dtype) ? 2 : 1;
}

// Returns the size of one real, in bytes.
static inline int get_real_size(Precision precision) {
    return dtype_get_size(precision_get_real_dtype(precision));
}

// Converts `count` elements. Integers are rounded and clipped (the return value counts the clipped
// ones), a real number gains a zero imaginary part, and a complex one keeps its real part.
int64_t dtype_convert(void *out, DType out_type, const void *in, DType in_type, int64_t count);
