#include "io/mat/values.h"

#include "core/base/memory.h"

const char *variable_get_unsupported_reason(const Variable *variable) {
    DType dtype = DTYPE_U8;
    if (mat_get_class_dtype(variable->class_type, &dtype))
        return variable->has_too_many_axes ? "an array of more than 8 axes" : nullptr;
    switch (variable->class_type) {
    case MAT_C_CELL:
        return "a cell array";
    case MAT_C_STRUCT:
        return "a struct";
    case MAT_C_CHAR:
        return "text";
    case MAT_C_SPARSE:
        return "a sparse matrix";
    case MAT_C_FUNCTION:
        return "a function handle";
    default:
        return "an object";
    }
}

DType variable_get_dtype(const Variable *variable) {
    const DType component = variable_get_component_dtype(variable);
    return variable->is_complex ? precision_get_complex_dtype(dtype_get_precision(component))
                                : component;
}

// Complex integers are widened, and another writer may store a class in another type.
static bool fill_array(const MatValues *values, const MatOrder *order, Array *array, Error *err) {
    const bool is_complex = dtype_is_complex(array->dtype);
    const DType component =
        is_complex ? precision_get_real_dtype(dtype_get_precision(array->dtype)) : array->dtype;
    ColumnMajorData columns = {*order, {values->components[0], values->components[1]}};
    char *scratch =
        values->dtype == component ? nullptr : memory_alloc(array_get_byte_count(array), 1, err);
    if (values->dtype != component && !scratch)
        return false;
    for (int i = 0; scratch && i <= is_complex; i++) {
        columns.components[i] = scratch + i * array_get_byte_count(array) / 2;
        dtype_convert(columns.components[i], component, values->components[i], values->dtype,
                      array_get_element_count(array));
    }
    columns_copy_to_array(&columns, array);
    memory_free(scratch);
    return true;
}

bool variable_load(const MatFile *file, const Variable *variable, const MatOrder *order,
                   Array *array, Error *err) {
    if (!mat_check_size(file, variable, err) || !array_alloc(array, err))
        return false;
    MatValues values = {};
    const bool ok =
        array_get_element_count(array) == 0 ||
        (mat_fetch_values(file, variable, &values, err) && fill_array(&values, order, array, err));
    mat_release_values(&values);
    return ok;
}

char *variable_read_text(const MatFile *file, const Variable *variable, Error *err) {
    MatValues values = {};
    const bool ok =
        mat_check_size(file, variable, err) && mat_fetch_values(file, variable, &values, err);
    char *text = ok ? memory_alloc_zeroed(values.count + 1, sizeof "\\u0000", err) : nullptr,
         *end = text;
    for (int64_t i = 0; text && i < values.count; i++) {
        uint16_t code_unit = 0;
        dtype_convert(&code_unit, DTYPE_U16,
                      (char *)values.components[0] + i * dtype_get_size(values.dtype), values.dtype,
                      1);
        if (dtype_get_size(values.dtype) > 1 && code_unit >= 0x80)
            end += sprintf(end, "\\u%04x", code_unit);
        else
            *end++ = (char)code_unit;
    }
    mat_release_values(&values);
    return text;
}
