// Turns a file's no-data value into NaN.
#include <float.h>
#include <math.h>

#include "core/base/numbers.h"
#include "core/data/array/read_doubles.h"
#include "core/data/array/reals.h"
#include "core/data/missing/missing.h"

bool missing_replace_nodata(Dataset *dataset, double value, bool is_per_pixel, Error *err) {
    Array *array = dataset_get_main(dataset);
    if (dtype_is_complex(array->dtype))
        return fail(err, "--nodata is for real numbers, and these are complex");
    if (!array_make_writable(array, err))
        return false;
    const Precision precision = dtype_get_precision(array->dtype);
    // Files seldom store -FLT_MAX with all its digits.
    const bool is_lowest_float = array->dtype == DTYPE_F32 && fabs(value / FLT_MAX + 1) < 2e-3;
    const double stored = is_lowest_float             ? -FLT_MAX
                          : array->dtype == DTYPE_F32 ? (float)value
                                                      : value;
    for (int64_t first = 0, count = array_get_element_count(array); first < count;
         first += READ_CHUNK_SIZE) {
        double values[READ_CHUNK_SIZE];
        const int64_t length = min64(READ_CHUNK_SIZE, count - first);
        array_read_doubles(array, first, length, values);
        for (int64_t i = 0; i < length; i++) {
            if (values[i] != stored && !(is_lowest_float && values[i] == (float)value))
                continue;
            if (!array_cast(array, precision_get_real_dtype(precision), err))
                return false;
            real_set(array->data, precision, first + i, NAN);
        }
    }
    const int64_t count = array_get_element_count(array),
                  pixel_count = is_per_pixel ? count / array->shape.size[0] : 0;
    for (int64_t pixel = 0; !dtype_is_integer(array->dtype) && pixel < pixel_count; pixel++) {
        bool is_all_missing = true;
        for (int64_t index = pixel; index < count; index += pixel_count)
            is_all_missing &= isnan(real_get(array->data, precision, index)) != 0;
        for (int64_t index = pixel; !is_all_missing && index < count; index += pixel_count)
            if (isnan(real_get(array->data, precision, index)))
                real_set(array->data, precision, index, stored);
    }
    return true;
}
