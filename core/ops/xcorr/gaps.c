#include "core/ops/xcorr/gaps.h"

#include <math.h>

// Differences from the first valid element make a constant plane exactly 0.
static void split_plane(double *values, double *squares, double *mask, int64_t size) {
    double first = NAN, sum = 0, count = 0;
    for (int64_t i = 0; i < size && !isfinite(first); i++)
        first = values[i];
    for (int64_t i = 0; i < size; i++) {
        mask[i] = isfinite(values[i]) ? 1 : 0;
        values[i] = mask[i] ? values[i] - first : 0;
        sum += values[i], count += mask[i];
    }
    const double mean = sum / fmax(count, 1);
    for (int64_t i = 0; i < size; i++) {
        values[i] -= mask[i] * mean;
        squares[i] = values[i] * values[i];
    }
}

bool masked_operand_make(MaskedOperand *self, const Array *array, int64_t plane_count,
                         Device device, Error *err) {
    *self = (MaskedOperand){.has_missing_values = array->has_missing_values};
    double *data[MASKED_ARRAY_COUNT];
    for (int i = 0; i < MASKED_ARRAY_COUNT; i++) {
        self->arrays[i] = (Array){.dtype = DTYPE_F64, .shape = array->shape};
        if (!array_alloc(&self->arrays[i], err))
            return false;
        data[i] = self->arrays[i].data;
    }
    dtype_convert(data[MASKED_VALUES], DTYPE_F64, array->data, array->dtype,
                  array_get_element_count(array));
    const int64_t size = array_get_element_count(array) / plane_count;
#pragma omp parallel for if (plane_count > 1)
    for (int64_t first = 0; first < plane_count * size; first += size)
        split_plane(data[MASKED_VALUES] + first, data[MASKED_SQUARES] + first,
                    data[MASKED_VALIDITY] + first, size);
    for (int i = 0; i < MASKED_ARRAY_COUNT; i++) {
        self->at[i] = array_move_to_device(&self->arrays[i], DTYPE_F64, device, err);
        if (!self->at[i])
            return false;
    }
    return true;
}

void masked_operand_free(MaskedOperand *self) {
    for (int i = 0; i < MASKED_ARRAY_COUNT; i++)
        array_free(&self->arrays[i]);
}
