#include "io/meta/axes_json.h"
#include "core/base/names.h"

#include <math.h>
#include <string.h>

static const char *const position_names[] = {"even", "listed", "logarithmic", nullptr};

static json_t *nonzero_to_json(double value) {
    return value != 0 ? json_real(value) : nullptr;
}

static json_t *axis_to_json(const Axis *axis) {
    return json_pack("{ss* ss* so* so* so* ss* sO* sO*}",                                      //
                     "name", axis->role ? role_names[axis->role] : nullptr,                    //
                     "unit", axis->unit[0] ? axis->unit : nullptr,                             //
                     "start", nonzero_to_json(axis->start),                                    //
                     "step", nonzero_to_json(axis->step),                                      //
                     "rate", nonzero_to_json(axis->rate),                                      //
                     "positions", axis->positions ? position_names[axis->positions] : nullptr, //
                     "labels", axis->labels, "dimension", axis->dimension);
}

json_t *axes_to_json(const Axes *axes) {
    json_t *list = json_array();
    for (int i = 0; i < axes->ndim; i++)
        json_array_append_new(list, axis_to_json(&axes->items[i]));
    return list;
}

json_t *values_to_json(const ValueAxis *values) {
    if (!values->quantity && !values->unit[0])
        return nullptr;
    return json_pack("{ss ss*}", "quantity", quantity_names[values->quantity], "unit",
                     values->unit[0] ? values->unit : nullptr);
}

bool is_list_of_strings(const json_t *list) {
    for (size_t i = 0; i < json_array_size(list); i++)
        if (!json_is_string(json_array_get(list, i)))
            return false;
    return json_is_array(list);
}

// Returns 0 if `name` is nullptr, and -1 if it is not in `names`.
static int find_name_index(const char *name, const char *const *names) {
    return name ? name_list_find(names, name) : 0;
}

static bool axis_from_json(json_t *object, Dataset *dataset, Axis *axis) {
    const char *name = nullptr, *unit = "", *positions = nullptr;
    json_t *labels = nullptr, *dimension = nullptr;
    if (json_unpack(object, "{s?s s?s s?F s?F s?F s?s s?o s?o}", "name", &name, "unit", &unit,
                    "start", &axis->start, "step", &axis->step, "rate", &axis->rate, "positions",
                    &positions, "labels", &labels, "dimension", &dimension))
        return false;
    const int role = find_name_index(name, role_names),
              position_kind = find_name_index(positions, position_names);
    if (role < 0 || position_kind < 0 || strlen(unit) >= MAX_UNIT ||
        (axis->step < 0 && role_get_family(role) != FAMILY_SPACE) || axis->rate < 0 ||
        (labels && !is_list_of_strings(labels)))
        return false;
    axis->role = role, axis->positions = position_kind;
    axis->labels = dataset_adopt_json(dataset, json_incref(labels));
    axis->dimension = dataset_adopt_json(dataset, json_incref(dimension));
    unit_set(axis->unit, unit);
    return isfinite(axis_get_rate(axis)) && axis_get_rate(axis) != 0;
}

static bool values_from_json(json_t *object, ValueAxis *values) {
    const char *name = nullptr, *unit = "";
    if (json_unpack(object, "{s?s s?s}", "quantity", &name, "unit", &unit) ||
        find_name_index(name, quantity_names) < 0 || strlen(unit) >= MAX_UNIT)
        return false;
    values->quantity = find_name_index(name, quantity_names);
    unit_set(values->unit, unit);
    return true;
}

bool axes_from_json(const json_t *list, const json_t *values, Dataset *dataset, Axes *axes) {
    if (!json_is_array(list) || json_array_size(list) > MAX_DIMS)
        return false;
    *axes = (Axes){.ndim = (int)json_array_size(list)};
    for (int i = 0; i < axes->ndim; i++)
        if (!axis_from_json(json_array_get(list, i), dataset, &axes->items[i]))
            return false;
    return !values || values_from_json((json_t *)values, &axes->values);
}

json_t *axis_order_to_json(const AxisOrder *order) {
    json_t *names = json_array();
    for (int i = 0; i < order->count; i++)
        json_array_append_new(names, json_string(role_names[order->roles[i]]));
    return names;
}

AxisOrder axis_order_from_json(const json_t *names) {
    if (!is_list_of_strings(names) || json_array_size(names) > MAX_DIMS)
        return (AxisOrder){};
    AxisOrder order = {.count = (int)json_array_size(names)};
    for (int i = 0; i < order.count; i++) {
        const int role = name_list_find(role_names, json_string_value(json_array_get(names, i)));
        if (role < 0)
            return (AxisOrder){};
        order.roles[i] = role;
    }
    return order;
}
