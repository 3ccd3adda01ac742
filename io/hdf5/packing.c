#include "io/hdf5/packing.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "core/base/names.h"
#include "core/base/numbers.h"
#include "core/data/array/reals.h"

// The number of fill values that are compared in the main pass, which is enough for most files.
enum { INLINE_FILL_COUNT = 4 };

// Set if scale_factor or add_offset is a float64, which JSON does not distinguish from a float32.
static const char double_packing_key[] = "_DoublePacking";

void attributes_set_numbers(json_t *attributes, const char *name, DType dtype, const double *values,
                            int64_t count) {
    json_t *list = json_array();
    for (int64_t i = 0; i < count; i++) {
        if (dtype_is_integer(dtype) && fabs(values[i]) < 0x1p63)
            json_array_append_new(list, json_integer((json_int_t)values[i]));
        else if (isfinite(values[i]))
            json_array_append_new(list, json_real(values[i]));
        else
            json_array_append_new(list, json_null());
    }
    json_object_set_new(attributes, name, list);
    if (dtype == DTYPE_F64 &&
        (strcmp(name, "scale_factor") == 0 || strcmp(name, "add_offset") == 0))
        json_object_set_new(attributes, double_packing_key, json_true());
}

void attributes_set_text(json_t *attributes, const char *name, const char *text) {
    static const char *const numeric_names[] = {"scale_factor",  "add_offset",  "_FillValue",
                                                "missing_value", "valid_range", "valid_min",
                                                "valid_max",     nullptr};
    double values[MAX_FILL_COUNT];
    int count = 0;
    const char *cursor = text;
    while (name_list_find(numeric_names, name) >= 0 && count < MAX_FILL_COUNT) {
        char *end = nullptr;
        values[count] = strtod(cursor, &end);
        if (end == cursor)
            break;
        count++;
        cursor = end + strspn(end, ", ");
    }
    if (count == 0 || *cursor) {
        json_object_set_new(attributes, name, json_string(text));
        return;
    }
    attributes_set_numbers(attributes, name, strpbrk(text, ".eE") ? DTYPE_F64 : DTYPE_I64, values,
                           count);
}

const char *attributes_get_text(const json_t *attributes, const char *name) {
    const char *text = json_string_value(json_object_get(attributes, name));
    return text ? text : "";
}

// Returns nullptr unless element `index` of attribute `name` is a finite number.
static const json_t *get_number(const json_t *attributes, const char *name, size_t index) {
    const json_t *number = json_array_get(json_object_get(attributes, name), index);
    return json_is_number(number) ? number : nullptr;
}

static int add_fills(Packing *packing, int count, const json_t *list, DType stored) {
    for (size_t i = 0; i < json_array_size(list) && count < MAX_FILL_COUNT; i++) {
        const json_t *number = json_array_get(list, i);
        double fill = json_number_value(number);
        // The fill value of an _Unsigned variable may be given as the unsigned number.
        if (fill >= packing->wrap / 2 && fill < packing->wrap)
            fill -= packing->wrap;
        if (json_is_number(number))
            packing->fills[count++] = stored == DTYPE_F32 ? (float)fill : fill;
    }
    return count;
}

// CF gives the limits as stored numbers. Floating-point limits of packed integers, as in NCEP's
// reanalyses, are unpacked values.
static void set_limit(Packing *packing, const json_t *limit, bool is_upper, DType stored) {
    if (!limit)
        return;
    double value = json_number_value(limit);
    if (dtype_is_integer(stored) && json_is_real(limit) && packing->scale != 0) {
        value = round((value - packing->offset) / packing->scale);
        is_upper = is_upper != (packing->scale < 0);
    } else if (stored == DTYPE_F32) {
        value = (float)value;
    } else if (value < 0) {
        value += packing->wrap;
    }
    if (is_upper)
        packing->valid_max = value;
    else
        packing->valid_min = value;
}

static void set_valid_range(Packing *packing, const json_t *attributes, DType stored) {
    const bool has_range = json_array_size(json_object_get(attributes, "valid_range")) == 2;
    set_limit(packing, get_number(attributes, has_range ? "valid_range" : "valid_min", 0), false,
              stored);
    set_limit(packing, get_number(attributes, has_range ? "valid_range" : "valid_max", has_range),
              true, stored);
    if (packing->valid_min > packing->valid_max) {
        packing->valid_min = -INFINITY;
        packing->valid_max = INFINITY;
    }
}

Packing packing_from_attributes(const json_t *attributes, DType stored, double default_fill,
                                bool ignores_fill) {
    Packing packing = {.dtype = stored, .scale = 1, .valid_min = -INFINITY, .valid_max = INFINITY};
    for (int i = 0; i < MAX_FILL_COUNT; i++)
        packing.fills[i] = NAN;
    if (dtype_is_complex(stored))
        return packing;
    const json_t *scale = get_number(attributes, "scale_factor", 0);
    const json_t *offset = get_number(attributes, "add_offset", 0);
    if (scale)
        packing.scale = json_number_value(scale);
    packing.offset = json_number_value(offset);
    const int bits = 8 * dtype_get_size(stored);
    if (dtype_get_kind(stored) == 'i' &&
        !strcasecmp(attributes_get_text(attributes, "_Unsigned"), "true")) {
        packing.wrap = ldexp(1, bits);
        packing.dtype = dtype_from_kind('u', bits);
    }
    packing.unpacks = scale || offset;
    if (!ignores_fill) {
        const json_t *fill_value = json_object_get(attributes, "_FillValue");
        int count = add_fills(&packing, 0, fill_value, stored);
        count = add_fills(&packing, count, json_object_get(attributes, "missing_value"), stored);
        set_valid_range(&packing, attributes, stored);
        packing.unpacks |= count > 0 || isfinite(packing.valid_min) || isfinite(packing.valid_max);
        if (!fill_value && count < MAX_FILL_COUNT && !isnan(default_fill) && packing.wrap == 0) {
            packing.fills[count] = default_fill;
            packing.unpacks |= !dtype_is_integer(stored);
        }
    }
    // As in xarray, the values are float64 if the packing is.
    if (json_object_get(attributes, double_packing_key))
        packing.dtype = DTYPE_F64;
    else if (packing.unpacks)
        packing.dtype = dtype_to_float(stored);
    packing.unpacks |= packing.dtype == DTYPE_F64 && stored != DTYPE_F64;
    return packing;
}

// Numbers that are read as float32 are exact in it, so they are compared at twice the vector width.
static void mask_floats(const Packing *packing, float *values, int64_t count) {
    float fills[INLINE_FILL_COUNT];
    for (int fill = 0; fill < INLINE_FILL_COUNT; fill++)
        fills[fill] = (float)packing->fills[fill];
    const float negated_wrap = (float)-packing->wrap; // subtracting 0 keeps the sign of -0
    const float valid_min = (float)packing->valid_min;
    const float valid_max = (float)packing->valid_max;
    for (int64_t i = 0; i < count; i++) {
        const float number = values[i] - (values[i] < 0 ? negated_wrap : 0);
        int is_missing = (number < valid_min) | (number > valid_max);
        for (int fill = 0; fill < INLINE_FILL_COUNT; fill++)
            is_missing |= values[i] == fills[fill];
        values[i] = is_missing ? NAN : number;
    }
}

static void unpack_floats(const Packing packing, float *values, int64_t count) {
    enum { BLOCK_LENGTH = 4096 }; // both passes stay in the L1 cache
    const bool is_scaled = packing.scale != 1 || packing.offset != 0;
    for (int64_t first = 0; first < count; first += BLOCK_LENGTH) {
        const int64_t end = min64(first + BLOCK_LENGTH, count);
        mask_floats(&packing, values + first, end - first);
        for (int64_t i = first; is_scaled && i < end; i++)
            values[i] = (float)(values[i] * packing.scale + packing.offset);
    }
}

static void unpack_doubles(const Packing packing, double *values, int64_t count) {
    for (int64_t i = 0; i < count; i++) {
        const double stored = values[i];
        const double number = stored + (stored < 0 ? packing.wrap : 0);
        bool is_missing = number < packing.valid_min;
        is_missing |= number > packing.valid_max;
        for (int fill = 0; fill < INLINE_FILL_COUNT; fill++)
            is_missing |= stored == packing.fills[fill];
        values[i] = is_missing ? NAN : number * packing.scale + packing.offset;
    }
}

void packing_apply(const Packing *packing, void *values, int64_t count) {
    const Precision precision = dtype_get_precision(packing->dtype);
    for (int fill = INLINE_FILL_COUNT; fill < MAX_FILL_COUNT && !isnan(packing->fills[fill]);
         fill++)
        for (int64_t i = 0; i < count; i++)
            if (real_get(values, precision, i) == packing->fills[fill])
                real_set(values, precision, i, NAN);
    if (packing->dtype == DTYPE_F32)
        unpack_floats(*packing, values, count);
    else
        unpack_doubles(*packing, values, count);
}
