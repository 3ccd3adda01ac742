// Convolves the coefficients of a transform, and preserves their names and coordinates.
#include <string.h>

#include "core/data/dataset/auxiliary_arrays.h"
#include "core/data/dataset/peers.h"
#include "core/ops/conv/conv.h"

static bool has_listed_axis(const Array *array, int dims) {
    for (int reverse_index = 0; reverse_index < dims; reverse_index++)
        if (axes_get_from_end(&array->axes, reverse_index)->positions != COORDINATES_UNIFORM)
            return true;
    return false;
}

static bool convolve_main(const ConvParams *params, Dataset *dataset, const Context *context,
                          Error *err) {
    if (dataset_get_main(dataset)->has_missing_values)
        return conv_run_with_missing_values(params, dataset, context, err);
    return conv_run(params, dataset, context, err);
}

// Replaces one array of the dataset with its convolution, under the same name.
static bool convolve_array(const ConvParams *params, const Dataset *dataset, Array *array,
                           const Context *context, Error *err) {
    const Array input = *array;
    Dataset values = {.source = dataset->source};
    Array *moved = dataset_add(&values, "", input.dtype, input.shape, err);
    if (!moved)
        return false;
    values.labels = json_incref(dataset->labels);
    *moved = array_move(array);
    const bool ok = convolve_main(params, &values, context, err);
    if (ok) {
        *array = array_move(dataset_get_main(&values));
        memcpy(array->name, input.name, sizeof array->name);
    }
    dataset_free(&values);
    return ok;
}

static int count_peers(const Dataset *dataset) {
    int peer_count = 0;
    for (int i = 0; i < dataset->count; i++)
        peer_count += array_is_peer(dataset, &dataset->arrays[i]);
    return peer_count;
}

bool conv_run_with_auxiliary_arrays(const ConvParams *params, Dataset *dataset,
                                    const Context *context, Error *err) {
    Array *main = dataset_get_main(dataset);
    if (!has_listed_axis(main, main->shape.ndim) && count_peers(dataset) == 1)
        return convolve_main(params, dataset, context, err);
    if (params->mode != CONV_SAME &&
        has_listed_axis(main,
                        context->dims ? context->dims : axes_count_operation_dims(&main->axes)))
        return fail(err, "--mode %s would leave its rows with no coordinates; use --mode same",
                    conv_mode_names[params->mode]);
    // The main array is last, since its shape identifies its peers.
    for (Array *array = dataset->arrays; array < dataset->arrays + dataset->count; array++) {
        if (array == main || !array_is_peer(dataset, array))
            continue;
        if (!convolve_array(params, dataset, array, context, err))
            return false;
    }
    if (!convolve_array(params, dataset, main, context, err))
        return false;
    dataset_drop_unrelated_arrays(dataset);
    return true;
}
