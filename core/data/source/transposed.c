#include "core/data/source/transposed.h"

void dataset_record_transposition(Dataset *dataset, const Axes *before) {
    const Axes *axes = &dataset_get_main(dataset)->axes;
    bool is_permuted = false;
    for (int index = 0; index < axes->ndim; index++)
        is_permuted |= axes->items[index].role != before->items[index].role;
    if (!is_permuted || !dataset->source.header)
        return;
    // The header may be shared with another dataset, so it is copied.
    json_t *header = json_copy(dataset->source.header);
    json_object_set_new(header, "transposed", json_true());
    dataset->source.header = dataset_adopt_json(dataset, header);
}

bool dataset_is_transposed(const Dataset *dataset) {
    return json_is_true(json_object_get(dataset->source.header, "transposed"));
}
