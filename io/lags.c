#include "io/lags.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "core/base/numbers.h"
#include "core/ops/xcorr/results.h"

int lags_get_axis_count(const Dataset *dataset) {
    const json_int_t dims = json_integer_value(json_object_get(dataset->transform, "dims"));
    const Array *data = dataset_get_main(dataset);
    const bool is_correlation = dataset->kind == &xcorr_result && strcmp(data->name, "data") == 0;
    return is_correlation && dims > 0 && dims <= min64(XCORR_MAX_DIMS, data->shape.ndim) ? (int)dims
                                                                                         : 0;
}

static bool read_axis(Lags *lags, int axis, Dataset *dataset, Error *err) {
    const char *name = role_names[xcorr_get_lag_role(lags->dims, lags->dims - 1 - axis)];
    const Shape *shape = &lags->data->shape;
    const int64_t count = shape->size[shape->ndim - lags->dims + axis];
    Array *array = dataset_find(dataset, name);
    if (!array || !shape_equal(&array->shape, &(Shape){1, {count}}))
        return fail(err, "a correlation of %s needs %" PRId64 " lags in the array '%s'",
                    format_shape(shape).text, count, name);
    if (!array_cast(array, DTYPE_I64, err))
        return false;
    const int64_t *values = array->data;
    for (int64_t i = 1; i < count; i++)
        if (values[i - 1] == INT64_MAX || values[i] != values[i - 1] + 1)
            return fail(err, "'%s' must rise in steps of 1, but goes from %" PRId64 " to %" PRId64,
                        name, values[i - 1], values[i]);
    lags->first[axis] = values[0];
    lags->count[axis] = count;
    lags->plane_size *= count;
    return true;
}

bool lags_read(Lags *lags, Dataset *dataset, Error *err) {
    *lags = (Lags){
        .data = dataset_get_main(dataset), .dims = lags_get_axis_count(dataset), .plane_size = 1};
    for (int axis = 0; axis < lags->dims; axis++)
        if (!read_axis(lags, axis, dataset, err))
            return false;
    lags->plane_count = array_get_element_count(lags->data) / lags->plane_size;
    return true;
}
