#include "core/ops/cwt/result.h"

#include "core/data/axes/time_frequency.h"

static bool has_two_planes(const Dataset *dataset) {
    return json_is_true(json_object_get(dataset->transform, "complex_input"));
}

static Shape get_source_shape(const Dataset *dataset) {
    return time_frequency_get_source_shape(dataset, "cfs", has_two_planes(dataset));
}

static void assign_axes(Dataset *dataset) {
    const bool has_listed_rows = json_is_true(json_object_get(dataset->transform, "listed_rows"));
    time_frequency_assign_axes(
        dataset,
        &(TimeFrequency){
            "cfs", make_value_axis(&dataset->source.axes.values, transform_get_quantity(dataset)),
            has_listed_rows ? COORDINATES_EXPLICIT : COORDINATES_LOGARITHMIC,
            transform_get_count(dataset, "step"), has_two_planes(dataset)});
}

static void update_after_cut(Dataset *dataset) {
    time_frequency_update_after_cut(dataset, transform_get_count(dataset, "step"),
                                    has_two_planes(dataset));
}

const ResultKind cwt_result = {.name = "cwt",
                               .inverse = "icwt",
                               .is_searchable = true,
                               .has_residual = true,
                               .get_source_shape = get_source_shape,
                               .assign_axes = assign_axes,
                               .update_after_cut = update_after_cut};
