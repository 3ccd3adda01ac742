#include "core/data/source/calibrate.h"

#include "core/data/array/reals.h"

bool dataset_calibrate(Dataset *dataset, double gain, double offset, Error *err) {
    Array *array = dataset_get_main(dataset);
    const Precision precision = dtype_get_precision(array->dtype);
    if (!array_cast(array, precision_get_real_dtype(precision), err))
        return false;
    for (int64_t i = 0, count = array_get_element_count(array); i < count; i++)
        real_set(array->data, precision, i, real_get(array->data, precision, i) * gain + offset);
    Source *source = &dataset->source;
    source->bits = dtype_get_size(array->dtype) * 8, source->is_floating_point = true,
    source->has_signed_pixels = false;
    return true;
}
