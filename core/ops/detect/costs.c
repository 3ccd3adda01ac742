// A search reads its data once, which takes the CPU about as long as a transfer to the GPU. So the
// GPU is faster only if the data are already in its memory, or for very many regions.
#include "core/machine.h"
#include "core/ops/detect/detect.h"
#include "core/ops/detect/tiles.h"

// `seconds` is the single-thread time per single-precision element. `sync_count` is the number of
// GPU synchronizations per plane.
static Cost estimate_search_cost(const Dataset *dataset, const Context *context, double seconds,
                                 int sync_count) {
    Field field;
    Error ignored; // the stage reports this error when it runs
    if (!field_describe(dataset, context, &field, &ignored))
        return (Cost){};
    const Array *array = dataset_get_main(dataset);
    const double element_count = (double)array_get_element_count(array);
    const double component_count = dtype_get_component_count(array->dtype);
    const double bytes = element_count * component_count * get_real_size(field.precision);
    return (Cost){
        .cpu = fmax(bytes / 4 * seconds / context_get_thread_count(context),
                    bytes / machine.memory_bytes_per_second),
        .cuda_setup = 0.01,
        .cuda = bytes / machine.gpu_bytes_per_second * 2,
        .cuda_transfer =
            (array_get_device(array) == DEVICE_CUDA ? 0 : estimate_transfer_seconds(bytes)) +
            (double)field.plane_count * sync_count * machine.cuda_wait_seconds};
}

Cost peaks_estimate_cost(const PeaksParams *params, const Dataset *dataset,
                         const Context *context) {
    return estimate_search_cost(dataset, context,
                                params->above.kind == LEVEL_NONE ? 1.2e-9 : 0.9e-9, 0);
}

Cost find_estimate_cost(const Dataset *dataset, const Context *context) {
    return estimate_search_cost(dataset, context, 0.7e-9, 0);
}

Cost regions_estimate_cost(const RegionsParams *params, const Dataset *dataset,
                           const Context *context) {
    const bool is_otsu = params->above.kind == LEVEL_OTSU;
    return estimate_search_cost(dataset, context, is_otsu ? 4.5e-9 : 2e-9, is_otsu ? 3 : 0);
}
