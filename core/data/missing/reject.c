// Rejects missing values as they are read, and reports the position of the first.
#include <inttypes.h>
#include <math.h>
#include <stddef.h>
#include <stdio.h>
#include <string.h>

#include "core/base/memory.h"
#include "core/data/lazy/executor.h"
#include "core/data/missing/find.h"
#include "core/data/missing/missing.h"

// An in-place operator that only checks its tiles.
typedef struct {
    LocalOperator local;
    char name[MAX_NAME];
    bool is_result;  // computed from finite data, so a missing value is an overflow
    bool has_nodata; // NaN may have replaced a no-data value
    bool is_stream;
    int64_t row_count;  // the channel count of a signal; 0 for any other array
    int64_t first;      // the index in the input of the first selected sample
    int64_t channels[]; // (row_count): one-based input channels; 0 for a single channel
} FiniteCheck;

// `element` indexes `reals`, and is at `row` and `column` of the array.
static bool fail_missing(const FiniteCheck *check, Reals reals, int64_t element, int64_t row,
                         int64_t column, Error *err) {
    if (check->is_result)
        return fail_overflow(reals.precision, err);
    char location[sizeof(ShapeText) + MAX_NAME + 32];
    const Shape *shape = &check->local.output_shape;
    const int64_t channel = check->row_count ? check->channels[row] : 0;
    const int length = channel ? sprintf(location, "channel %" PRId64 ", ", channel) : 0;
    if (check->row_count)
        sprintf(location + length, "sample %" PRId64, check->first + column);
    else
        sprintf(location, "element %s of %s",
                format_element_index(shape, row * shape_get_last_size(shape) + column).text,
                check->name);
    const bool is_nan =
        isnan(real_get(reals.data, reals.precision, element * reals.component_count)) ||
        isnan(real_get(reals.data, reals.precision, (element + 1) * reals.component_count - 1));
    return fail(err, "%s is %s; use --missing interpolate, zero or keep", location,
                !is_nan             ? "infinite"
                : check->has_nodata ? "the no-data value (unless --nodata none)"
                                    : "NaN");
}

// The missing element of a tile with the lowest column, or the number of elements if there is none.
static int64_t find_earliest_missing(Reals reals, const Shape *shape) {
    const int64_t length = shape_get_last_size(shape);
    int64_t earliest = shape_get_element_count(shape);
    int64_t finite_count = length;
    for (int64_t start = 0; start < shape_get_element_count(shape); start += length) {
        const int64_t index = find_missing(reals, start, start + finite_count);
        if (index < start + finite_count) {
            earliest = index;
            finite_count = index - start;
        }
    }
    return earliest;
}

// For a stream, reports the earliest sample, so that the message does not depend on the tile size.
static bool check_tile(LocalOperator *local, const Tile *tile, const Tile *, Error *err) {
    const FiniteCheck *check = (FiniteCheck *)local;
    const Box *box = &tile->box;
    const Reals reals = make_reals(tile->data, local->input_dtype);
    int64_t index = find_first_missing(reals, shape_get_element_count(&box->shape));
    if (index == shape_get_element_count(&box->shape))
        return true;
    if (check->is_stream)
        index = find_earliest_missing(reals, &box->shape);
    const int64_t length = shape_get_last_size(&box->shape);
    const Region2D region = box_get_region2d(box, &local->output_shape, index - index % length);
    return fail_missing(check, reals, index, region.first_row, region.first_column + index % length,
                        err);
}

// Returns 0 unless `array` is a signal. The rows of one channel of a 3-D array are not channels.
static int64_t count_signal_rows(const Dataset *dataset, const Array *array,
                                 const Selection *origin) {
    const int64_t row_count = dataset_get_row_count(dataset);
    const bool is_signal = array == dataset_get_main(dataset) && !dataset->transform &&
                           array->shape.ndim <= 2 && !axes_are_spatial_grid(&array->axes) &&
                           (!origin->channels || row_count == origin->channel_count);
    return is_signal || array_is_stream(array) ? row_count : 0;
}

static bool check_array(Dataset *dataset, Array *array, const Selection *origin, bool is_result,
                        Error *err) {
    // A buffer stays on the GPU, unless a missing element must be located.
    if (array_get_address(array) && array_get_device(array) != DEVICE_CPU) {
        const Reals reals = make_reals(array_get_address(array), array->dtype);
        bool has_missing = false;
        if (!find_missing_on(array_get_device(array), reals, array_get_element_count(array),
                             &has_missing, err))
            return false;
        if (!has_missing)
            return true;
        if (!array_load(array, err))
            return false;
    }
    const int64_t row_count = count_signal_rows(dataset, array, origin);
    FiniteCheck *check =
        local_create((int64_t)(sizeof *check + row_count * sizeof check->channels[0]), array,
                     array->dtype, DEVICE_CPU, err);
    if (!check)
        return false;
    check->local.compute_tile = check_tile;
    memcpy(check->name, array->name, sizeof check->name);
    check->is_result = is_result;
    check->has_nodata = dataset->source.has_nodata;
    check->is_stream = array_is_stream(array);
    check->row_count = row_count;
    check->first = origin->first;
    for (int64_t row = 0; row < row_count; row++)
        check->channels[row] = origin->channels         ? origin->channels[row] + 1
                               : array->shape.ndim == 2 ? row + 1
                                                        : 0;
    if (!array->data)
        return executor_attach(&check->local, array, err);
    const Tile array_tile = {{.shape = array->shape}, array->data};
    const bool ok = check_tile(&check->local, &array_tile, &array_tile, err);
    local_destroy(&check->local);
    return ok;
}

bool missing_reject(Dataset *dataset, const Selection *origin, Error *err) {
    const bool is_pcm = array_is_stream(dataset_get_main(dataset)) && dataset->source.bits &&
                        !dataset->source.is_floating_point;
    for (Array *array = dataset->arrays; !is_pcm && array < dataset->arrays + dataset->count;
         array++)
        if (!dtype_is_integer(array->dtype) && !array->may_have_missing_values &&
            !check_array(dataset, array, origin, false, err))
            return false;
    return true;
}

bool missing_reject_overflow(Dataset *dataset, Error *err) {
    // In a table, columns other than "value" may validly be infinite.
    for (Array *array = dataset->arrays; array < dataset->arrays + dataset->count; array++)
        if (!dtype_is_integer(array->dtype) && !array->has_missing_values &&
            !array->may_have_missing_values &&
            (!dataset->column_count || strcmp(array->name, "value") == 0) &&
            !check_array(dataset, array, &(Selection){}, true, err))
            return false;
    return true;
}
