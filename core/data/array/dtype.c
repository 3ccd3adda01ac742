#include "core/data/array/dtype.h"

#include <math.h>
#include <stddef.h>
#include <string.h>

#include "core/base/memory.h"
#include "core/base/numbers.h"

const char *const dtype_names[] = {"uint8",     "int8",       "uint16", "int16",   "uint32",
                                   "int32",     "uint64",     "int64",  "float32", "float64",
                                   "complex64", "complex128", nullptr};

static const struct {
    char kind;
    int size;
    double lowest, highest; // integer range; 64-bit limits are the nearest doubles within it
} traits[DTYPE_COUNT] = {
    [DTYPE_U8] = {'u', 1, 0, UINT8_MAX},
    [DTYPE_I8] = {'i', 1, INT8_MIN, INT8_MAX},
    [DTYPE_U16] = {'u', 2, 0, UINT16_MAX},
    [DTYPE_I16] = {'i', 2, INT16_MIN, INT16_MAX},
    [DTYPE_U32] = {'u', 4, 0, UINT32_MAX},
    [DTYPE_I32] = {'i', 4, INT32_MIN, INT32_MAX},
    [DTYPE_U64] = {'u', 8, 0, 0x1.fffffffffffffp63},
    [DTYPE_I64] = {'i', 8, -0x1p63, 0x1.fffffffffffffp62},
    [DTYPE_F32] = {'f', 4, 0, 0},
    [DTYPE_F64] = {'f', 8, 0, 0},
    [DTYPE_C64] = {'c', 8, 0, 0},
    [DTYPE_C128] = {'c', 16, 0, 0},
};

int dtype_get_size(DType dtype) {
    return traits[dtype].size;
}

char dtype_get_kind(DType dtype) {
    return traits[dtype].kind;
}

DType dtype_from_kind(char kind, int64_t bits) {
    DType dtype = 0;
    while (dtype < DTYPE_COUNT &&
           (dtype_get_kind(dtype) != kind || 8 * dtype_get_size(dtype) != bits))
        dtype++;
    return dtype;
}

bool dtype_is_complex(DType dtype) {
    return traits[dtype].kind == 'c';
}

bool dtype_is_integer(DType dtype) {
    return traits[dtype].kind == 'u' || traits[dtype].kind == 'i';
}

Precision dtype_get_precision(DType dtype) {
    const bool fits_float = dtype_get_size(dtype) <= 2 || dtype == DTYPE_F32 || dtype == DTYPE_C64;
    return fits_float ? PRECISION_SINGLE : PRECISION_DOUBLE;
}

DType precision_get_real_dtype(Precision precision) {
    return precision == PRECISION_DOUBLE ? DTYPE_F64 : DTYPE_F32;
}

DType precision_get_complex_dtype(Precision precision) {
    return precision == PRECISION_DOUBLE ? DTYPE_C128 : DTYPE_C64;
}

// A conversion passes through doubles, a cache-sized chunk at a time.
enum { CHUNK_SIZE = 512 };

// Expands LOOP with the C type of one component, and the number of components per element.
#define FOR_DTYPE(dtype, LOOP)                                                                     \
    switch (dtype) {                                                                               \
    case DTYPE_U8:                                                                                 \
        LOOP(uint8_t, 1);                                                                          \
        break;                                                                                     \
    case DTYPE_I8:                                                                                 \
        LOOP(int8_t, 1);                                                                           \
        break;                                                                                     \
    case DTYPE_U16:                                                                                \
        LOOP(uint16_t, 1);                                                                         \
        break;                                                                                     \
    case DTYPE_I16:                                                                                \
        LOOP(int16_t, 1);                                                                          \
        break;                                                                                     \
    case DTYPE_U32:                                                                                \
        LOOP(uint32_t, 1);                                                                         \
        break;                                                                                     \
    case DTYPE_I32:                                                                                \
        LOOP(int32_t, 1);                                                                          \
        break;                                                                                     \
    case DTYPE_U64:                                                                                \
        LOOP(uint64_t, 1);                                                                         \
        break;                                                                                     \
    case DTYPE_I64:                                                                                \
        LOOP(int64_t, 1);                                                                          \
        break;                                                                                     \
    case DTYPE_F32:                                                                                \
        LOOP(float, 1);                                                                            \
        break;                                                                                     \
    case DTYPE_F64:                                                                                \
        LOOP(double, 1);                                                                           \
        break;                                                                                     \
    case DTYPE_C64:                                                                                \
        LOOP(float, 2);                                                                            \
        break;                                                                                     \
    default:                                                                                       \
        LOOP(double, 2);                                                                           \
        break;                                                                                     \
    }

static void convert_to_doubles(double *values, const void *in, DType dtype, int64_t count) {
#define WIDEN(type, component_count)                                                               \
    for (int64_t i = 0; i < count; i++)                                                            \
    values[i] = (double)((const type *)in)[i * (component_count)]
    FOR_DTYPE(dtype, WIDEN)
}

static void convert_to_floats(float *floats, const void *in, DType dtype, int64_t count) {
#define TO_FLOATS(type, component_count)                                                           \
    for (int64_t i = 0; i < count; i++)                                                            \
    floats[i] = (float)(double)((const type *)in)[i * (component_count)]
    FOR_DTYPE(dtype, TO_FLOATS)
}

static void convert_from_doubles(void *out, DType dtype, const double *values, int64_t count) {
#define NARROW(type, component_count)                                                              \
    for (int64_t i = 0; i < count; i++)                                                            \
    ((type *)out)[i * (component_count)] = (type)values[i]
    FOR_DTYPE(dtype, NARROW)
}

static int64_t round_and_clip(double *values, DType dtype, int64_t count) {
    const double lowest = traits[dtype].lowest, highest = traits[dtype].highest;
    // Adding and subtracting the constant rounds values below 2^51. Unlike rint, it always
    // vectorises.
    const double rounding_constant = dtype_get_size(dtype) < 8 ? 0x1.8p52 : 0;
    for (int64_t i = 0; rounding_constant == 0 && i < count; i++)
        values[i] = rint(values[i]);
    double clipped_count = 0;
#pragma omp simd reduction(+ : clipped_count)
    for (int64_t i = 0; i < count; i++) {
        const double rounded = values[i] + rounding_constant - rounding_constant;
        const double lower_clamped = rounded > lowest ? rounded : lowest;
        values[i] = lower_clamped < highest ? lower_clamped : highest;
        clipped_count += values[i] != rounded ? 1 : 0;
    }
    return (int64_t)clipped_count;
}

static int64_t convert_chunk(void *out, DType out_type, const void *in, DType in_type,
                             int64_t count) {
    if (out_type == DTYPE_F32) {
        convert_to_floats(out, in, in_type, count);
        return 0;
    }
    double scratch[CHUNK_SIZE], *values = out_type == DTYPE_F64 ? out : scratch;
    convert_to_doubles(values, in, in_type, count);
    if (out_type == DTYPE_F64)
        return 0;
    const int64_t clipped_count =
        dtype_is_integer(out_type) ? round_and_clip(values, out_type, count) : 0;
    convert_from_doubles(out, out_type, values, count);
    return clipped_count;
}

int64_t dtype_convert(void *out, DType out_type, const void *in, DType in_type, int64_t count) {
    if (in_type == out_type) {
        memory_copy(out, in, count * dtype_get_size(in_type));
        return 0;
    }
    if (dtype_is_complex(in_type) && dtype_is_complex(out_type)) {
        in_type = precision_get_real_dtype(dtype_get_precision(in_type));
        out_type = precision_get_real_dtype(dtype_get_precision(out_type));
        count *= 2;
    } else if (dtype_is_complex(out_type)) {
        memset(out, 0, count * dtype_get_size(out_type));
    }
    if (count <= CHUNK_SIZE) // entering even an idle parallel loop costs more than a few elements
        return convert_chunk(out, out_type, in, in_type, count);
    int64_t clipped_count = 0;
#pragma omp parallel for reduction(+ : clipped_count) if (count > 1 << 18)
    for (int64_t first = 0; first < count; first += CHUNK_SIZE)
        clipped_count += convert_chunk((char *)out + first * dtype_get_size(out_type), out_type,
                                       (const char *)in + first * dtype_get_size(in_type), in_type,
                                       min64(CHUNK_SIZE, count - first));
    return clipped_count;
}
