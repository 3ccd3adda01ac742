// Replaces missing values with zeros or by linear interpolation.
#include <math.h>

#include "core/base/numbers.h"
#include "core/data/array/broadcast.h"
#include "core/data/missing/find.h"
#include "core/data/missing/missing.h"

const char *const missing_names[] = {"refuse", "zero", "interpolate", "keep", nullptr};

// Elements first + i * stride.
typedef struct {
    Reals reals;
    int64_t first, stride, length;
} Line;

// Fills elements [first, end) of `line` by interpolating between their two neighbours.
static void interpolate_run(Line line, int64_t first, int64_t end) {
    const Reals reals = line.reals;
    const int64_t before = first > 0 ? first - 1 : end, after = end < line.length ? end : first - 1;
    for (int component = 0; component < reals.component_count; component++) {
        const int64_t origin = line.first * reals.component_count + component,
                      step = line.stride * reals.component_count;
        const double low = real_get(reals.data, reals.precision, origin + before * step);
        const double high = real_get(reals.data, reals.precision, origin + after * step);
        for (int64_t i = first; i < end; i++) {
            const double fraction = (double)(i - first + 1) / (double)(end - first + 1);
            real_set(reals.data, reals.precision, origin + i * step, low + (high - low) * fraction);
        }
    }
}

// Skips lines that have no finite value. Returns the number of filled elements.
static int64_t interpolate_axis(Reals reals, int64_t count, int64_t stride, int64_t length,
                                bool extends_ends) {
    int64_t filled_count = 0;
    for (int64_t index = 0; (index = find_missing(reals, index, count)) < count; index++) {
        const int64_t first = index / stride % length;
        const Line line = {reals, index - first * stride, stride, length};
        if (first > 0 && is_missing(reals, index - stride))
            continue;
        int64_t end = first;
        while (end < length && is_missing(reals, line.first + end * stride))
            end++;
        if (end - first == length || (!extends_ends && (first == 0 || end == length)))
            continue;
        interpolate_run(line, first, end);
        filled_count += end - first;
    }
    return filled_count;
}

static bool fill_array(Array *array, MissingPolicy policy, int dims, int64_t *filled_count,
                       Error *err) {
    const Reals reals = make_reals(array->data, array->dtype);
    const int64_t count = array_get_element_count(array);
    if (policy != MISSING_INTERPOLATE) {
        for (int64_t index = 0; (index = find_missing(reals, index, count)) < count; index++) {
            for (int component = 0; component < reals.component_count; component++)
                real_set(reals.data, reals.precision, index * reals.component_count + component,
                         policy == MISSING_KEEP ? NAN : 0);
            array->has_missing_values = policy == MISSING_KEEP;
            ++*filled_count;
        }
        return true;
    }
    // The first or last row of a matrix with unnamed axes may be a channel, so it is not
    // extrapolated.
    int64_t stride = 1;
    for (int reverse_index = 0; reverse_index < dims;
         stride *= shape_get_size_from_end(&array->shape, reverse_index++))
        *filled_count += interpolate_axis(
            reals, count, stride, shape_get_size_from_end(&array->shape, reverse_index),
            reverse_index == 0 || axes_are_spatial_grid(&array->axes));
    return find_missing(reals, 0, count) == count ||
           fail(err, "a whole channel is missing, so nothing can be interpolated; leave it out "
                     "with --channel, or use --missing zero");
}

bool missing_fill(Dataset *dataset, MissingPolicy policy, int dims, int64_t *filled_count,
                  Error *err) {

    for (int i = 0; i < dataset->count; i++) {
        Array *array = &dataset->arrays[i];
        if (!array_make_writable(array, err) ||
            (!dtype_is_integer(array->dtype) &&
             !fill_array(array, policy, dims ? dims : axes_count_operation_dims(&array->axes),
                         filled_count, err)))
            return false;
    }
    return true;
}

bool missing_convert_to_nan(Array *array, Error *err) {
    return array_make_writable(array, err) &&
           fill_array(array, MISSING_KEEP, 0, &(int64_t){0}, err);
}
