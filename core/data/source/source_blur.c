#include "core/data/source/source_blur.h"

SourceBlur dataset_get_source_blur(const Dataset *dataset) {
    json_t *record = json_object_get(dataset->source.header, "blur");
    SourceBlur blur = {};
    if (record && json_unpack(record, "[FF]", &blur.x_variance, &blur.y_variance) != 0)
        return (SourceBlur){.is_unknown = true};
    return blur;
}

void dataset_add_source_blur(Dataset *dataset, SourceBlur blur) {
    if (!dataset->source.header ||
        axes_get_family(dataset_get_source_axes(dataset)) != FAMILY_SPACE)
        return;
    const SourceBlur previous = dataset_get_source_blur(dataset);
    json_t *record = nullptr;
    if (!previous.is_unknown && !blur.is_unknown)
        record = json_pack("[ff]", previous.x_variance + blur.x_variance,
                           previous.y_variance + blur.y_variance);
    // The header may be shared with another dataset, so it is copied.
    json_t *header = json_copy(dataset->source.header);
    json_object_set_new(header, "blur", record ? record : json_string("unknown"));
    dataset->source.header = dataset_adopt_json(dataset, header);
}
