#include "pipeline/run/missing_values.h"

#include <inttypes.h>

#include "core/base/log.h"
#include "core/data/lazy/tiling.h"
#include "core/data/missing/missing.h"
#include "core/ops/calc/evaluate.h"

bool detect_missing_values(const char *subject, Array *array, Error *err) {
    const bool were_intended = array->has_missing_values;
    int64_t count = 0;
    if (!missing_count_values(array, &count, err))
        return false;
    if (count && !were_intended)
        log_warning_on(subject,
                       "%" PRId64 " of the %" PRId64
                       " values of its result are NaN or infinite, and count as missing",
                       count, array_get_element_count(array));
    return true;
}

static bool replace_missing_with_nan(Array *array, const Context *context, Error *err) {
    Context local_context = *context;
    local_context.device = array_get_device(array),
    local_context.precision = dtype_get_precision(array->dtype);
    return array_prefers_tiles(array, local_context.device)
               ? array_apply_expression(array, "where(a-a==0, a, nan)", &local_context, err)
               : missing_convert_to_nan(array, err);
}

bool mark_missing_values(const Context *context, Dataset *dataset, Error *err) {
    for (Array *array = dataset->arrays; array < dataset->arrays + dataset->count; array++) {
        if (!detect_missing_values(context->subject, array, err))
            return false;
        if (array->may_have_missing_values && array->has_missing_values &&
            !replace_missing_with_nan(array, context, err))
            return false;
    }
    return true;
}

bool reject_missing_values(const char *operator_name, Dataset *dataset, Error *err) {
    for (Array *array = dataset->arrays; array < dataset->arrays + dataset->count; array++) {
        const bool were_retained = array->has_missing_values;
        if (!missing_count_values(array, &(int64_t){0}, err))
            return false;
        if (array->has_missing_values)
            return fail(err, "%s cannot work around missing values; %s", operator_name,
                        were_retained && !array->may_have_missing_values
                            ? "use --missing interpolate or zero"
                            : "put calc -e 'where(a-a==0, a, 0)' before it, to make them 0");
    }
    return true;
}
