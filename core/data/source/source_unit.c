#include "core/data/source/source_unit.h"

// The header may be shared with another dataset, so it is copied.
void dataset_invalidate_source_unit(Dataset *dataset) {
    if (!dataset->source.header)
        return;
    json_t *header = json_copy(dataset->source.header);
    json_object_set_new(header, "stale_unit", json_true());
    dataset->source.header = dataset_adopt_json(dataset, header);
}

bool dataset_is_source_unit_valid(const Dataset *dataset) {
    return !json_is_true(json_object_get(dataset->source.header, "stale_unit"));
}
