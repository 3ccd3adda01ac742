#include "core/ops/conv/axes.h"

#include "core/data/array/broadcast.h"

// Returns the index of the input sample that is aligned with the first output sample.
static double get_first_sample(const ConvProblem *problem, int reverse_index) {
    return (double)(problem->box.origin[LAST_AXIS - reverse_index] +
                    problem->history[LAST_AXIS - reverse_index]);
}

Axes conv_get_result_axes(const ConvProblem *problem, const ConvParams *params, Dataset *dataset) {
    const bool is_bank = params->kernel_count > 1;
    Shape output_shape = {.ndim = problem->shape.ndim - is_bank};
    for (int axis = 0; axis < output_shape.ndim; axis++)
        output_shape.size[axis] = problem->shape.size[axis + is_bank];
    Axes axes = broadcast_axes(dataset_get_main(dataset), &output_shape, problem->dims);

    for (int reverse_index = 0; reverse_index < problem->dims; reverse_index++) {
        Axis *axis = &axes.items[axes.ndim - 1 - reverse_index];
        if (axis->positions == COORDINATES_UNIFORM &&
            (axis->role != ROLE_NONE || problem->dims == 1))
            axis_resample(axis, get_first_sample(problem, reverse_index), 1);
        if (shape_get_size_from_end(&output_shape, reverse_index) !=
            shape_get_size_from_end(&dataset_get_main(dataset)->shape, reverse_index))
            axis->labels = nullptr;
    }
    if (!is_bank)
        return axes;

    // Without a role, the next stage would treat a batch axis as a data axis.
    for (int axis = 0; axis < axes.ndim - problem->dims; axis++)
        if (axes.items[axis].role == ROLE_NONE)
            axes.items[axis].role = ROLE_CHANNEL;
    axes_insert(&axes, 0, (Axis){.role = ROLE_KERNEL});
    axes.values.labels = nullptr;
    return axes;
}
