#include <math.h>

#include "core/data/axes/coordinates.h"

static bool is_uniform(const Coordinates *coordinates, double step) {
    bool matches_step = step > 0;
    for (int64_t i = 2; matches_step && i < coordinates->count; i++)
        matches_step = fabs(coordinates_get(coordinates, i) - coordinates_get(coordinates, 0) -
                            (double)i * step) <= 1e-6 * step;
    return matches_step;
}

// Stores the coordinates in the same form as those of a NetCDF dimension.
Axis make_nonuniform_axis(Role role, const char *unit, json_t *values, Dataset *dataset) {
    json_t *dimension =
        json_pack("{ss s{ss} so ss sf sf}", "name", role_names[role], "attributes", "units", unit,
                  "values", values, "unit", "", "start", 0., "step", 1.);
    return (Axis){.role = role, .dimension = dataset_adopt_json(dataset, dimension)};
}

static Axis make_inline_axis(const Coordinates *coordinates, Dataset *dataset) {
    const double first = coordinates_get(coordinates, 0),
                 last = coordinates_get(coordinates, coordinates->count - 1),
                 step =
                     coordinates->count > 1 ? (last - first) / (double)(coordinates->count - 1) : 1;
    Axis axis = {.role = coordinates->axis.role};
    if (is_uniform(coordinates, step)) {
        axis.start = first, axis.step = step;
        unit_set(axis.unit, coordinates->unit);
        return axis;
    }
    json_t *values = json_array();
    for (int64_t i = 0; i < coordinates->count; i++)
        json_array_append_new(values, json_real(coordinates_get(coordinates, i)));
    return make_nonuniform_axis(axis.role, coordinates->unit, values, dataset);
}

bool dataset_inline_coordinate_arrays(Dataset *dataset, Error *err) {
    Array *array = dataset_get_main(dataset);
    for (int axis_index = 0; axis_index < array->shape.ndim; axis_index++) {
        Axis *axis = &array->axes.items[axis_index];
        Coordinates coordinates;
        if (axis->positions == COORDINATES_UNIFORM)
            continue;
        if (role_get_family(axis->role) == FAMILY_BATCH)
            *axis = (Axis){.role = axis->role, .labels = axis->labels};
        else if (coordinates_init(&coordinates, dataset, array, axis_index, err))
            *axis = make_inline_axis(&coordinates, dataset);
        else
            return false;
    }
    return true;
}
