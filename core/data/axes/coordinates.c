#include "core/data/axes/coordinates.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/base/memory.h"
#include "core/data/array/read_doubles.h"
#include "core/data/axes/model_calendar.h"
#include "core/data/axes/sample_axis.h"

static const char *get_name_in_file(const Axis *axis) {
    return json_string_value(json_object_get(axis->dimension, "name"));
}

static bool matches_default_name(const Axes *axes, int axis_index, const char *name) {
    const int reverse_index = axes->ndim - 1 - axis_index;
    if (reverse_index == 0 && strcmp(name, "time") == 0 &&
        axis_is_sample_axis(&axes->items[axis_index]))
        return true;
    return axes->items[axis_index].role == ROLE_NONE &&
           ((reverse_index < 3 && strcmp(name, role_names[ROLE_X - reverse_index]) == 0) ||
            (reverse_index == 0 && strcmp(name, "time") == 0) ||
            (reverse_index > 0 && axis_index == 0 && strcmp(name, "channel") == 0));
}

int axes_find_by_name(const Axes *axes, const char *name) {
    char *end = nullptr;
    const long number = strtol(name, &end, 10);
    if (end > name && !*end)
        return number < -axes->ndim || number >= axes->ndim
                   ? -1
                   : (int)(number < 0 ? number + axes->ndim : number);
    for (int axis_index = axes->ndim - 1; axis_index >= 0; axis_index--) {
        const Axis *axis = &axes->items[axis_index];
        if ((axis->role && strcmp(name, role_names[axis->role]) == 0) ||
            (get_name_in_file(axis) && strcmp(name, get_name_in_file(axis)) == 0))
            return axis_index;
    }
    for (int axis_index = axes->ndim - 1; axis_index >= 0; axis_index--)
        if (matches_default_name(axes, axis_index, name))
            return axis_index;
    return -1;
}

AxisName axes_get_name(const Axes *axes, int axis_index) {
    const Axis *axis = &axes->items[axis_index];
    const char *preferred_name = axis->role ? role_names[axis->role] : get_name_in_file(axis);
    AxisName name;
    if (preferred_name && axes_find_by_name(axes, preferred_name) == axis_index)
        snprintf(name.text, sizeof name.text, "%s", preferred_name);
    else
        snprintf(name.text, sizeof name.text, "%d", axis_index);
    return name;
}

bool axes_require(const Axes *axes, const char *name, int *axis_index, Error *err) {
    *axis_index = axes_find_by_name(axes, name);
    if (*axis_index >= 0)
        return true;
    char names[MAX_DIMS * (MAX_NAME + 2)] = "";
    bool has_unnamed = false;
    for (int i = 0, length = 0; i < axes->ndim; i++) {
        length += sprintf(names + length, "%s%s", i ? ", " : "", axes_get_name(axes, i).text);
        has_unnamed |= axes->items[i].role == ROLE_NONE;
    }
    return fail(err, "it has no axis '%.60s'; %s%.800s%s", name,
                axes->ndim == 0   ? "it is a lone number"
                : axes->ndim == 1 ? "its axis is "
                                  : "its axes are ",
                names, has_unnamed ? ", and --axes names them" : "");
}

static bool is_one_based(const Coordinates *self) {
    return role_get_family(self->axis.role) == FAMILY_BATCH && !self->unit[0] &&
           !self->nonuniform_values;
}

bool coordinates_init(Coordinates *self, const Dataset *dataset, const Array *array, int axis_index,
                      Error *err) {
    *self = (Coordinates){.axis = array->axes.items[axis_index],
                          .name = axes_get_name(&array->axes, axis_index),
                          .count = array->shape.size[axis_index]};
    Axis *axis = &self->axis;
    if (axis->positions != COORDINATES_UNIFORM) {
        Array *list = dataset_find(dataset, role_names[axis->role]);
        if (!list || !shape_equal(&list->shape, &(Shape){1, {self->count}}))
            return fail(err, "it has no array '%s' with the %" PRId64 " coordinates of that axis",
                        role_names[axis->role], self->count);
        if (!array_load(list, err))
            return false;
        self->list = list;
    }
    unit_set(self->unit, axis->unit);
    const json_t *nonuniform_values = json_object_get(axis->dimension, "values");
    if (!axis->unit[0] && axis->start >= 0 &&
        axis_get_coordinate(axis, (double)(self->count - 1)) <=
            (double)json_array_size(nonuniform_values) - 1) {
        const char *unit = json_string_value(
            json_object_get(json_object_get(axis->dimension, "attributes"), "units"));
        self->nonuniform_values = nonuniform_values;
        unit_set(self->unit, unit ? unit : "");
    }
    if (is_one_based(self))
        axis->start = 1, axis->step = axis->rate = 0;
    return true;
}

// Interpolates between two entries: linearly, or geometrically on a logarithmic axis.
static double interpolate_list(const Coordinates *self, double position) {
    const int64_t before = (int64_t)position;
    const double fraction = position - (double)before;
    double neighbors[2];
    array_read_doubles(self->list, before, fraction == 0 ? 1 : 2, neighbors);
    if (fraction == 0)
        return neighbors[0];
    return self->axis.positions == COORDINATES_LOGARITHMIC
               ? neighbors[0] * pow(neighbors[1] / neighbors[0], fraction)
               : neighbors[0] + fraction * (neighbors[1] - neighbors[0]);
}

double coordinates_interpolate(const Coordinates *self, double position) {
    const double coordinate =
        axis_get_coordinate(&self->axis, self->list ? interpolate_list(self, position) : position);
    if (!self->nonuniform_values)
        return coordinate;
    const double before =
                     json_number_value(json_array_get(self->nonuniform_values, (size_t)coordinate)),
                 after = json_number_value(
                     json_array_get(self->nonuniform_values, (size_t)ceil(coordinate)));
    return before + (coordinate - floor(coordinate)) * (after - before);
}

double coordinates_get(const Coordinates *self, int64_t index) {
    return is_one_based(self) ? (double)index + 1 : coordinates_interpolate(self, (double)index);
}

bool axes_make_uniform(const Dataset *dataset, const Array *array, Axes *axes, Error *err) {
    *axes = array->axes;
    const int axis_index = axes_find(axes, ROLE_FREQ);
    const Array *list = dataset_find(dataset, "freq");
    if (axis_index < 0 || axes->items[axis_index].positions != COORDINATES_EXPLICIT || !list ||
        array_get_element_count(list) < 2 ||
        !shape_equal(&list->shape, &(Shape){1, {array->shape.size[axis_index]}}))
        return true;
    Coordinates coordinates;
    if (!coordinates_init(&coordinates, dataset, array, axis_index, err))
        return false;
    const double first = coordinates_get(&coordinates, 0),
                 step = (coordinates_get(&coordinates, coordinates.count - 1) - first) /
                        (double)(coordinates.count - 1);
    for (int64_t i = 1; i < coordinates.count; i++)
        if (!(fabs(coordinates_get(&coordinates, i) - first - (double)i * step) <
              1e-3 * fabs(step)))
            return true;
    Axis *axis = &axes->items[axis_index];
    axis->positions = COORDINATES_UNIFORM, axis->start = first, axis->step = step, axis->rate = 0;
    return true;
}

static bool is_unitless(const Interval *interval) {
    return !interval->is_coordinate && !interval->low.unit[0] && !interval->high.unit[0];
}

// Returns whether a unitless number is an index. A frequency is a coordinate, and a lag is in
// samples.
static bool selects_by_index(const Axis *axis) {
    return axis->role != ROLE_FREQ && role_get_family(axis->role) != FAMILY_LAG;
}

static bool fail_outside(const Coordinates *self, const Interval *interval, const char *problem,
                         Error *err) {
    const bool is_index = is_unitless(interval) && selects_by_index(&self->axis);
    const int origin = role_get_family(self->axis.role) == FAMILY_BATCH;
    const double first = is_index ? origin : coordinates_get(self, 0),
                 last = is_index ? (double)(self->count - 1 + origin)
                                 : coordinates_get(self, self->count - 1);
    return fail(err, "%s %s its %s axis, which %s from %.8g to %.8g%s%s", interval->text, problem,
                self->name.text, is_index ? "counts" : "runs", fmin(first, last), fmax(first, last),
                !self->unit[0] ? ""
                : is_index     ? "; a coordinate takes its unit, "
                               : " ",
                self->unit);
}

// Converts bound `side` of `interval` (0 low, 1 high) to an index or a coordinate, as `is_index`
// says.
static bool resolve_bound(const Coordinates *self, const Interval *interval, int side,
                          bool *is_index, double *value, Error *err) {
    const Axis *axis = &self->axis;
    const Measure measure = side ? interval->high : interval->low;
    *is_index = !measure.unit[0] && !interval->is_coordinate && selects_by_index(axis);
    *value = measure.value;
    if (!measure.unit[0] && !interval->is_coordinate && role_get_family(axis->role) == FAMILY_LAG)
        *value *= axis_get_step(axis);
    if (*is_index) {
        const int origin = role_get_family(axis->role) == FAMILY_BATCH;
        if (*value != floor(*value))
            return fail(err, "%g is no whole number of elements along %s%s%s", *value,
                        self->name.text, self->unit[0] ? "; a coordinate takes its unit, " : "",
                        self->unit);
        if (origin && *value == 0)
            return fail(err, "%ss count from 1, not 0", role_names[axis->role]);
        *value += *value < 0 ? (double)self->count : -origin;
    }
    if (!measure.unit[0])
        return true;
    // The CF conventions allow many spellings of degrees.
    const bool is_degrees = strcmp(measure.unit, "deg") == 0 && strncmp(self->unit, "deg", 3) == 0;
    const double ratio = is_degrees ? 1 : axis_get_unit_ratio(axis, measure.unit, self->unit);
    *value *= ratio;
    Axis uniform_axis = *axis;
    uniform_axis.positions = COORDINATES_UNIFORM;
    unit_set(uniform_axis.unit, self->unit);
    return is_degrees || axis_convert_length(&uniform_axis, measure, &(double){0}, err);
}

// Returns a margin that keeps rounding errors from moving `bound` past an element equal to it.
static double get_tolerance(const Coordinates *self, double bound) {
    const double step = self->count > 1 ? coordinates_get(self, 1) - coordinates_get(self, 0) : 0;
    return 4 * DBL_EPSILON * fabs(bound) +
           (self->list || self->nonuniform_values ? 1e-9 * fabs(bound) : 1e-6 * fabs(step));
}

static int64_t find_nearest_nonperiodic(const Coordinates *self, double target) {
    const double first = coordinates_get(self, 0);
    if (self->count == 1)
        return fabs(target - first) <= 1e-3 * fabs(first) ? 0 : -1;
    if (!self->list && !self->nonuniform_values) {
        const double index = round((target - first) / (coordinates_get(self, 1) - first));
        return index >= 0 && index < (double)self->count ? (int64_t)index : -1;
    }
    int64_t best = 0;
    for (int64_t i = 1; i < self->count; i++)
        if (fabs(coordinates_get(self, i) - target) < fabs(coordinates_get(self, best) - target))
            best = i;
    const double coordinate = coordinates_get(self, best);
    const double before = best > 0 ? fabs(coordinates_get(self, best - 1) - coordinate) : 0,
                 after = best < self->count - 1 ? fabs(coordinates_get(self, best + 1) - coordinate)
                                                : 0;
    return fabs(target - coordinate) <= fmax(before, after) / 2 ? best : -1;
}

// Finds the nearest element on an axis that may be periodic.
static int64_t find_nearest(const Coordinates *self, double coordinate) {
    int64_t index = find_nearest_nonperiodic(self, coordinate);
    if (index >= 0 || !coordinates_are_longitudes(self))
        return index;
    const double west = fmin(coordinates_get(self, 0), coordinates_get(self, self->count - 1));
    const double wrapped = longitude_wrap(coordinate, west);
    index = find_nearest_nonperiodic(self, wrapped);
    return index >= 0 ? index : find_nearest_nonperiodic(self, wrapped - 360);
}

void index_range_simplify(IndexRange *range) {
    for (int64_t i = 1; range->indices && i < range->count; i++)
        if (range->indices[i] != range->indices[0] + i)
            return;
    if (range->indices && range->count > 0)
        range->first = range->indices[0];
    memory_free(range->indices);
    range->indices = nullptr;
}

// Sets the index range [first, end), which may exceed the axis, or else `range->indices`.
static bool find_range(const Coordinates *self, const Interval *interval, double *first,
                       double *end, IndexRange *range, Error *err) {
    double bounds[2] = {-INFINITY, INFINITY};
    for (int side = 0; side < 2; side++) {
        bool is_index = false;
        double value = 0;
        if (!(side ? interval->has_high : interval->has_low))
            continue;
        if (!resolve_bound(self, interval, side, &is_index, &value, err))
            return false;
        *(!is_index ? &bounds[side]
          : side    ? end
                    : first) = value - (is_index ? 0 : get_tolerance(self, value));
    }
    if (coordinates_are_longitudes(self) && longitude_range_wraps(self, bounds[0], bounds[1]))
        return longitude_select_range(self, bounds[0], bounds[1], range, err);
    if (!self->list && !self->nonuniform_values) {
        const double step = axis_get_step(&self->axis);
        for (int side = 0; side < 2; side++)
            if (isfinite(bounds[side]))
                *(side == (step > 0) ? end : first) =
                    ceil((bounds[side] - self->axis.start) / step);
        return true;
    }
    range->indices = memory_alloc(self->count, sizeof *range->indices, err);
    for (int64_t i = 0; range->indices && i < self->count; i++)
        if ((double)i >= *first && (double)i < *end && coordinates_get(self, i) >= bounds[0] &&
            coordinates_get(self, i) < bounds[1])
            range->indices[range->count++] = i;
    return range->indices != nullptr;
}

bool coordinates_find(const Coordinates *self, const Interval *interval, bool requires_inside,
                      IndexRange *range, Error *err) {
    const double count = (double)self->count;
    double first = 0, end = count;
    *range = (IndexRange){};
    if (!interval->is_range) {
        bool is_index = false;
        if (!resolve_bound(self, interval, 0, &is_index, &first, err))
            return false;
        first = is_index ? first : (double)find_nearest(self, first);
        if (!(first >= 0 && first < count))
            return fail_outside(self, interval, "is outside", err);
        *range = (IndexRange){.first = (int64_t)first, .count = 1};
        return true;
    }
    if (!find_range(self, interval, &first, &end, range, err))
        return false;
    if (!range->indices) {
        range->first = (int64_t)fmin(fmax(first, 0), count);
        range->count = (int64_t)fmin(fmax(end, 0), count) - range->first;
    }
    index_range_simplify(range);
    if (requires_inside && (first < 0 || end > count) && !range->indices)
        return fail_outside(self, interval, "reaches outside", err);
    return range->count > 0 || fail_outside(self, interval, "selects nothing of", err);
}
