#include "pipeline/input/underflow.h"

#include <math.h>

#include "core/base/memory.h"
#include "core/base/numbers.h"
#include "core/data/lazy/region.h"
#include "core/data/lazy/tiling.h"

enum { PROBE_LENGTH = 1024, BLOCK_LENGTH = 1 << 16, MAX_CHANNELS = 512 };
// The square of this magnitude is 80 dB above the smallest normal float.
static const float MIN_SAFE_MAGNITUDE = 1e-15F;

// The array as `row_count` rows of `length` elements, with the largest magnitude seen in each.
typedef struct {
    Dataset *dataset;
    int64_t row_count, length;
    float *maxima;
} UnderflowSearch;

// Reads up to `count` elements of each row from index `first`. Returns how many; 0 on failure.
static int64_t read_rows(const UnderflowSearch *search, int64_t first, int64_t count, float *values,
                         Error *err) {
    Array *array = dataset_get_main(search->dataset);
    Box box = box_from_columns(&array->shape, first, count);
    if (search->row_count == 1)
        box = box_from_range(&array->shape, first, count);
    return array_read_region(array, &box, values, err)
               ? shape_get_element_count(&box.shape) / search->row_count
               : 0;
}

static int64_t update_maxima(const UnderflowSearch *search, int64_t first, int64_t count,
                             Error *err) {
    const int64_t floats_per_row =
        count * dtype_get_component_count(dataset_get_main(search->dataset)->dtype);
    float *values = memory_alloc_zeroed(search->row_count * floats_per_row, sizeof *values, err);
    const int64_t actual_count = values ? read_rows(search, first, count, values, err) : 0;
    for (int64_t row = 0; actual_count > 0 && row < search->row_count; row++)
        for (int64_t i = 0; i < floats_per_row; i++)
            search->maxima[row] =
                fmaxf(search->maxima[row], fabsf(values[row * floats_per_row + i]));
    memory_free(values);
    return actual_count;
}

static bool has_underflowing_row(const UnderflowSearch *search) {
    for (int64_t row = 0; row < search->row_count; row++)
        if (search->maxima[row] > 0 && search->maxima[row] < MIN_SAFE_MAGNITUDE)
            return true;
    return false;
}

static bool search_rows(const UnderflowSearch *search, Error *err) {
    for (int64_t half = 0; half < 2; half++) {
        const int64_t first = half * (search->length / 2);
        if (!update_maxima(search, first, min64(PROBE_LENGTH, search->length - first), err))
            return false;
    }
    // The probes may have sampled only the tail of a larger signal, so the rest is searched too.
    const int64_t block_length = max64(1, BLOCK_LENGTH / search->row_count);
    for (int64_t first = 0; first < search->length && has_underflowing_row(search);) {
        const int64_t count =
            update_maxima(search, first, min64(block_length, search->length - first), err);
        if (count == 0)
            return false;
        first += count;
    }
    return true;
}

bool detect_underflow(Dataset *dataset, bool *may_underflow, Error *err) {
    const Array *array = dataset_get_main(dataset);
    const bool can_reread =
        array_get_address(array) ||
        (array->producer && !array->producer->is_computed && array_has_random_access(array) &&
         (!array_is_stream(array) || dataset->source.is_floating_point));
    if ((array->dtype != DTYPE_F32 && array->dtype != DTYPE_C64) || !can_reread ||
        dataset->column_count || array_get_element_count(array) < 1 || array->shape.ndim == 0 ||
        array->axes.values.quantity == QUANTITY_POWER)
        return true;
    const bool has_channels = array->shape.ndim == 2 && array->axes.items[0].role == ROLE_CHANNEL &&
                              array->shape.size[0] <= MAX_CHANNELS;
    UnderflowSearch search = {dataset, .row_count = array_is_stream(array) || has_channels
                                                        ? dataset_get_row_count(dataset)
                                                        : 1};
    search.length = array_get_element_count(array) / search.row_count;
    search.maxima = memory_alloc_zeroed(search.row_count, sizeof *search.maxima, err);
    const bool ok = search.maxima && search_rows(&search, err);
    *may_underflow = ok && has_underflowing_row(&search);
    memory_free(search.maxima);
    return ok;
}
