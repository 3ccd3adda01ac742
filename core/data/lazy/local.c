#include "core/data/lazy/local.h"

#include "core/base/memory.h"
#include "core/base/numbers.h"
#include "core/data/array/broadcast.h"

void *local_create(int64_t size, const Array *array, DType dtype, Device device, Error *err) {
    LocalOperator *local = memory_alloc_zeroed(1, size, err);
    if (!local)
        return nullptr;
    *local = (LocalOperator){.device = device,
                             .input_dtype = dtype,
                             .output_dtype = dtype,
                             .output_shape = array->shape,
                             .in_place = IN_PLACE_ALWAYS};
    for (int reverse_index = 0; reverse_index < MAX_DIMS; reverse_index++)
        local->halos[reverse_index] = (Halo){.output_step = 1, .input_step = 1};
    return local;
}

void local_destroy(LocalOperator *local) {
    if (local->destroy)
        local->destroy(local);
    memory_free(local);
}

// Returns how far the reflection at a mirrored edge may extend beyond an ordinary input range.
static int64_t get_mirror_margin(const LocalOperator *local, const Halo *halo) {
    const bool is_mirror =
        local->boundary == BOUNDARY_SYMMETRIC || local->boundary == BOUNDARY_REFLECT;
    const int64_t size = halo->before + halo->after;
    return is_mirror && size > 0 ? size + 1 : 0;
}

// Clips [first, end) to an axis of `length`, and includes every index that the boundary maps it to.
static void clip_range(const LocalOperator *local, const Halo *halo, int64_t length, int64_t *first,
                       int64_t *end) {
    const int64_t margin = get_mirror_margin(local, halo);
    if (length == UNKNOWN_LENGTH) {
        *end = max64(*end, margin ? 1 - *first : 1);
        *first = max64(0, *first - margin);
        return;
    }
    if (local->boundary == BOUNDARY_PERIODIC && halo->before + halo->after > 0) {
        if (*end - *first >= length) {
            *first = 0;
            *end = length;
        }
        return;
    }
    const int64_t lowest = margin ? min64(*first, 2 * length - *end - 1) : *first;
    const int64_t highest = margin ? max64(*end, 1 - *first) : *end;
    *first = max64(0, min64(lowest, length - 1));
    *end = min64(length, max64(highest, *first + 1));
}

Box local_get_input_box(const LocalOperator *local, const Shape *input, const Box *output) {
    Box box = {.shape.ndim = input->ndim};
    for (int reverse_index = 0; reverse_index < input->ndim; reverse_index++) {
        const Halo *halo = &local->halos[reverse_index];
        const int axis = input->ndim - 1 - reverse_index;
        const int64_t output_first = output->first[output->shape.ndim - 1 - reverse_index];
        const int64_t output_end =
            output_first + output->shape.size[output->shape.ndim - 1 - reverse_index];
        int64_t first = output_first / halo->output_step * halo->input_step - halo->before;
        int64_t end = ceil_div(output_end, halo->output_step) * halo->input_step + halo->after;
        clip_range(local, halo, input->size[axis], &first, &end);
        box.first[axis] = first;
        box.shape.size[axis] = end - first;
    }
    return box;
}

Shape local_get_input_shape(const LocalOperator *local, const Shape *input, const Shape *output) {
    Shape shape = *input;
    for (int reverse_index = 0; reverse_index < input->ndim; reverse_index++) {
        const Halo *halo = &local->halos[reverse_index];
        const int64_t step_count =
            ceil_div(output->size[output->ndim - 1 - reverse_index], halo->output_step);
        int64_t *size = &shape.size[input->ndim - 1 - reverse_index];
        *size = min64(*size, step_count * halo->input_step + halo->before + halo->after);
    }
    return shape;
}

int64_t local_get_overlap(const LocalOperator *local, const Shape *input, int reverse_index) {
    const Halo *halo = &local->halos[reverse_index];
    const int64_t length = shape_get_size_from_end(input, reverse_index);
    int64_t margin = get_mirror_margin(local, halo);
    if (length != UNKNOWN_LENGTH) {
        const int64_t growth =
            shape_get_size_from_end(&local->output_shape, reverse_index) - length;
        margin = min64(margin, max64(1, 2 * growth + halo->after - halo->before));
    }
    // Two regions may share a step of several outputs.
    const int64_t shared_step = halo->output_step > 1 ? halo->input_step : 0;
    return halo->before + halo->after + margin + shared_step;
}
