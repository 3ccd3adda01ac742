#include "core/data/source/redeclared.h"

static json_t *get_record(const Dataset *dataset, Role role) {
    return json_object_get(json_object_get(dataset->source.header, "redeclared"), role_names[role]);
}

static json_t *encode_coordinates(const Axis *axis) {
    return json_pack("[ffs]", axis->start, axis_get_step(axis), axis->unit);
}

static bool decode_coordinates(json_t *json, Axis *axis) {
    const char *unit = nullptr;
    if (json_unpack(json, "[FFs]", &axis->start, &axis->step, &unit) != 0)
        return false;
    unit_set(axis->unit, unit);
    return true;
}

Axis dataset_get_header_axis(const Dataset *dataset, const Axis *axis) {
    const json_t *record = get_record(dataset, axis->role);
    Axis declared = {};
    Axis original = {.role = axis->role, .positions = axis->positions};
    if (!decode_coordinates(json_object_get(record, "declared"), &declared))
        return *axis;
    if (!decode_coordinates(json_object_get(record, "original"), &original))
        return *axis;
    const Sampling sampling = axis_get_sampling(axis, &declared);
    axis_resample(&original, sampling.first, sampling.stride);
    return original;
}

// A new step in the header's own kind of unit corrects the header, and needs no record.
static bool needs_record(const Dataset *dataset, const Axis *before, const Axis *after) {
    if (after->role != ROLE_TIME && role_get_family(after->role) != FAMILY_SPACE)
        return false;
    if (get_record(dataset, before->role))
        return true;
    if (!before->unit[0] && !after->unit[0])
        return before->start != after->start || axis_get_step(before) != axis_get_step(after);
    return unit_get_ratio(before->unit, after->unit) == 0;
}

void dataset_record_redeclared_axes(Dataset *dataset, const Axes *before) {
    if (!dataset->source.header || dataset->transform)
        return;
    const Axes *axes = &dataset_get_main(dataset)->axes;
    json_t *records = json_object();
    for (int index = 0; index < axes->ndim; index++) {
        const Axis *axis = &axes->items[index];
        if (!needs_record(dataset, &before->items[index], axis))
            continue;
        const Axis original = dataset_get_header_axis(dataset, &before->items[index]);
        json_object_set_new(records, role_names[axis->role],
                            json_pack("{so so}", "declared", encode_coordinates(axis), "original",
                                      encode_coordinates(&original)));
    }
    if (json_object_size(records) > 0) {
        // The header may be shared with another dataset, so it is copied.
        json_t *header = json_copy(dataset->source.header);
        json_object_update_missing(records, json_object_get(header, "redeclared"));
        json_object_set(header, "redeclared", records);
        dataset->source.header = dataset_adopt_json(dataset, header);
    }
    json_decref(records);
}
