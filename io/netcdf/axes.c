// Conversion between NetCDF dimensions and axes. Axis.dimension stores what Axis cannot represent,
// for use on output:
// - name, attributes: those of the coordinate variable
// - values: its coordinates, if they are nonuniform
// - unit, start, step, count: those of the axis when it was read
#include <float.h>
#include <math.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

#include "core/base/memory.h"
#include "core/base/numbers.h"
#include "io/csv/time/timestamps.h"
#include "io/netcdf/netcdf.h"

static Role infer_role(const char *name, const json_t *attributes) {
    static const struct {
        const char *name;
        Role role;
    } aliases[] = {{"t", ROLE_TIME},  {"valid_time", ROLE_TIME}, {"frequency", ROLE_FREQ},
                   {"lon", ROLE_X},   {"longitude", ROLE_X},     {"degrees_east", ROLE_X},
                   {"lat", ROLE_Y},   {"latitude", ROLE_Y},      {"degrees_north", ROLE_Y},
                   {"depth", ROLE_Z}, {"height", ROLE_Z},        {"altitude", ROLE_Z},
                   {"lev", ROLE_Z},   {"level", ROLE_Z},         {"band", ROLE_CHANNEL}};
    const char *units = attributes_get_text(attributes, "units");
    const char *const hints[] = {name, attributes_get_text(attributes, "axis"),
                                 attributes_get_text(attributes, "standard_name"), units};
    for (const char *const *hint = hints; hint < hints + COUNT_OF(hints); hint++) {
        for (Role role = ROLE_TIME; role_names[role]; role++)
            if (strcasecmp(*hint, role_names[role]) == 0)
                return role;
        for (int i = 0; i < COUNT_OF(aliases); i++)
            if (strcasecmp(*hint, aliases[i].name) == 0)
                return aliases[i].role;
    }
    return strstr(units, " since ") ? ROLE_TIME : ROLE_NONE;
}

AxisUnit netcdf_parse_unit(Role role, const char *units) {
    AxisUnit unit = {.ticks_per_unit = 1};
    const char *since = strstr(units, " since ");
    const size_t length = since ? (size_t)(since - units) : strlen(units);
    if (length < MAX_UNIT && strcmp(units, "samples") != 0 && strcmp(units, "1") != 0)
        memcpy(unit.name, units, length);
    unit_set(unit.name, unit_get_symbol(unit.name));
    const double per_second = unit_get_ratio("s", unit.name);
    if (role == ROLE_TIME && per_second > unit_get_ratio("s", "day"))
        unit = (AxisUnit){"s", per_second};
    return unit;
}

bool netcdf_is_uniform(const double *values, int64_t count, nc_type type) {
    const double step = count > 1 ? (values[count - 1] - values[0]) / (double)(count - 1) : 1;
    const double tolerance = (type == NC_FLOAT ? FLT_EPSILON : DBL_EPSILON) *
                             fmax(fabs(values[0]), fabs(values[count - 1]));
    bool is_uniform = isnormal(step) && isfinite(values[0]);
    for (int64_t i = 1; is_uniform && i < count; i++)
        is_uniform = fabs(values[i] - values[0] - (double)i * step) <=
                     fmin(fabs(step) * 1e-3 + 2 * tolerance, fabs(step) / 4);
    return is_uniform;
}

void netcdf_set_uniform_axis(Axis *axis, const double *values, int64_t count, nc_type type) {
    const char *units =
        attributes_get_text(json_object_get(axis->dimension, "attributes"), "units");
    const AxisUnit unit = netcdf_parse_unit(axis->role, units);
    unit_set(axis->unit, unit.name);
    axis->start =
        (type == NC_FLOAT ? unit_round_single(values[0]) : values[0]) / unit.ticks_per_unit;
    const double step =
        timestamps_get_rounded_step(values, count, type == NC_FLOAT ? FLT_EPSILON : DBL_EPSILON);
    axis->is_unit_assumed = axis->role == ROLE_TIME && !*units && step != 1;
    if (axis->is_unit_assumed)
        unit_set(axis->unit, "s");
    if (axis->role == ROLE_TIME && axis->unit[0] && count > 1)
        axis->rate = timestamps_fit_timing(values, count, unit.ticks_per_unit).rate;
    else
        axis->step = step / unit.ticks_per_unit;
}

void netcdf_list_coordinates(Axis *axis, const double *values, int64_t count) {
    json_t *list = json_array();
    for (int64_t i = 0; i < count; i++)
        json_array_append_new(list, isfinite(values[i]) ? json_real(values[i]) : json_null());
    json_object_set_new(axis->dimension, "values", list);
}

static bool read_coordinates(AxisReader *reader, const NetcdfVariable *coordinate, Axis *axis,
                             Error *err) {
    Array array = {};
    bool ok = netcdf_attach_array(reader->catalog, reader->input, coordinate, true, &array, err);
    if (ok)
        ok = array_cast(&array, DTYPE_F64, err);
    if (ok) {
        double *values = array.data;
        const int64_t count = array_get_element_count(&array);
        const bool is_decreasing = values[count - 1] < values[0];
        if (axis->role == ROLE_TIME && count > 1)
            ok = netcdf_set_time_axis(reader, axis, values, count, coordinate->type, err);
        else if (netcdf_is_uniform(values, count, coordinate->type) &&
                 (!is_decreasing || role_get_family(axis->role) == FAMILY_SPACE))
            netcdf_set_uniform_axis(axis, values, count, coordinate->type);
        else
            netcdf_list_coordinates(axis, values, count);
    }
    array_free(&array);
    return ok;
}

// Returns the coordinate variable named after dimension `index` plus `suffix`, or nullptr.
static const NetcdfVariable *find_coordinate(const AxisReader *reader,
                                             const NetcdfVariable *variable, int index,
                                             const char *suffix) {
    char name[NC_MAX_NAME + sizeof NETCDF_LABELS];
    snprintf(name, sizeof name, "%s%s", variable->dimension_names[index], suffix);
    const NetcdfVariable *found = netcdf_find_variable(reader->catalog, variable, name);
    if (!found || found->shape.ndim != 1 + (found->type == NC_CHAR) ||
        found->dimensions[0] != variable->dimensions[index])
        return nullptr;
    return found;
}

static bool read_labels(const AxisReader *reader, const NetcdfVariable *labels, Axis *axis,
                        Error *err) {
    axis->labels =
        dataset_adopt_json(reader->dataset, netcdf_read_labels(reader->catalog, labels, err));
    return axis->labels != nullptr;
}

static bool read_axis(AxisReader *reader, const NetcdfVariable *variable, int index, Axes *axes,
                      Error *err) {
    const char *name = variable->dimension_names[index];
    const NetcdfVariable *coordinate = find_coordinate(reader, variable, index, "");
    json_t *attributes = coordinate ? json_incref(coordinate->attributes) : json_object();
    Axis *axis = &axes->items[index];
    *axis = (Axis){.role = infer_role(name, attributes)};
    for (int previous_index = 0;
         previous_index < index && role_get_family(axis->role) != FAMILY_BATCH; previous_index++)
        if (axes->items[previous_index].role == axis->role)
            axis->role = ROLE_NONE;
    axis->dimension = dataset_adopt_json(
        reader->dataset, json_pack("{ss so}", "name", name, "attributes", attributes));
    if (!axis->dimension)
        return fail(err, "is a damaged NetCDF file: the name of a dimension is not UTF-8");
    if (!coordinate)
        return true;
    if (coordinate->type == NC_STRING || coordinate->type == NC_CHAR) {
        if (role_get_family(axis->role) != FAMILY_BATCH)
            axis->role = ROLE_CHANNEL;
        return read_labels(reader, coordinate, axis, err);
    }
    if (netcdf_type_to_dtype(coordinate->type) == DTYPE_COUNT || variable->shape.size[index] == 0)
        return true;
    if (axis->role == ROLE_TIME)
        reader->resampling.axis_index = index;
    if (!read_coordinates(reader, coordinate, axis, err))
        return false;
    const NetcdfVariable *labels = find_coordinate(reader, variable, index, NETCDF_LABELS);
    if (axis->role == ROLE_SEGMENT && labels && labels->type == NC_STRING)
        return read_labels(reader, labels, axis, err);
    return true;
}

static double get_signed_step(const Axis *axis) {
    return axis_get_coordinate(&(Axis){.step = axis->step, .rate = axis->rate}, 1);
}

bool netcdf_read_axes(AxisReader *reader, const NetcdfVariable *variable, Array *array,
                      Error *err) {
    Axes *axes = &array->axes;
    for (int index = 0; index < axes->ndim; index++) {
        if (!read_axis(reader, variable, index, axes, err))
            return false;
        const Axis *axis = &axes->items[index];
        json_object_update_new(axis->dimension,
                               json_pack("{ss sf sf sI}", "unit", axis->unit, "start", axis->start,
                                         "step", get_signed_step(axis), "count",
                                         (json_int_t)variable->shape.size[index]));
    }
    // In (time, other) data, the second axis, such as stations or sensors, is the channel axis.
    if (axes->ndim == 2 && axes->items[0].role == ROLE_TIME && axes->items[1].role == ROLE_NONE)
        axes->items[1].role = ROLE_CHANNEL;
    return true;
}

bool netcdf_is_axis_unchanged(const Axis *axis, int64_t count) {
    const json_t *original = axis->dimension;
    return json_integer_value(json_object_get(original, "count")) == count &&
           json_number_value(json_object_get(original, "start")) == axis->start &&
           json_number_value(json_object_get(original, "step")) == get_signed_step(axis);
}

json_t *netcdf_restore_axis(const Axis *axis, int64_t count, double *coordinates) {
    const json_t *original = axis->dimension, *values = json_object_get(original, "values");
    json_t *attributes = json_object_get(original, "attributes");
    if (!attributes || strcmp(attributes_get_text(original, "unit"), axis->unit) != 0)
        return nullptr;
    const double start = json_number_value(json_object_get(original, "start")),
                 step = json_number_value(json_object_get(original, "step")),
                 ticks_per_unit =
                     netcdf_parse_unit(axis->role, attributes_get_text(attributes, "units"))
                         .ticks_per_unit,
                 last = (double)json_array_size(values) - 1;
    for (int64_t i = 0; i < count; i++) {
        const double coordinate = axis_get_coordinate(axis, (double)i),
                     raw_index = (coordinate - start) / step;
        const double index =
            fabs(raw_index - round(raw_index)) < 1e-6 ? round(raw_index) : raw_index;
        if (values && !(index >= 0 && index <= last))
            return nullptr;
        const double left_value =
            values ? json_number_value(json_array_get(values, (size_t)index)) : 0;
        const double ticks = coordinate * ticks_per_unit;
        coordinates[i] =
            values
                ? left_value + (index - floor(index)) *
                                   (json_number_value(json_array_get(values, (size_t)ceil(index))) -
                                    left_value)
            : fabs(ticks - round(ticks)) <= 4 * DBL_EPSILON * fabs(ticks) ? round(ticks)
            : axis->role == ROLE_TIME                                     ? ticks
                                                                          : unit_round(ticks);
    }
    return attributes;
}
