// Pairs the elements of one axis by their coordinates.
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "core/base/memory.h"
#include "core/data/axes/coordinates.h"
#include "core/data/axes/index_entry.h"
#include "core/data/axes/value_units.h"
#include "pipeline/input/describe.h"
#include "pipeline/match/steps.h"

// Relative tolerances for rounding error in files. Headers give pixel sizes to few digits.
static const double COORDINATE_TOLERANCE = 1e-6, PIXEL_SIZE_TOLERANCE = 1e-4;
// The largest offset, in elements, at which two elements are at the same position.
static const double OFFSET_TOLERANCE = 0.02;

typedef struct {
    const MatchRule *rule;
    Coordinates reference, other;
    double ratio, shift; // other * ratio + shift is in the unit and epoch of the reference
} AxisPair;

static bool is_listed(const Coordinates *coordinates) {
    return coordinates->list || coordinates->nonuniform_values;
}

// An axis without coordinates only counts its elements.
static bool has_coordinates(const Coordinates *coordinates) {
    const Axis *axis = &coordinates->axis;
    return coordinates->unit[0] || is_listed(coordinates) || (axis->dimension && axis->step != 0);
}

static const char *get_attribute(const Axis *axis, const char *name) {
    const json_t *attributes = json_object_get(axis->dimension, "attributes");
    const char *text = json_string_value(json_object_get(attributes, name));
    return text ? text : "";
}

// Returns the epoch of a CF time axis in seconds of its calendar, or NaN.
static double parse_epoch(const Axis *axis) {
    struct tm date = {};
    const char *rest =
        strptime(strstr(get_attribute(axis, "units"), " since "), " since %Y-%m-%d", &date);
    if (!rest)
        return NAN;
    rest += strspn(rest, " T");
    double seconds = 0;
    for (int scale = 3600; scale > 0 && *rest; scale /= 60) {
        char *end = nullptr;
        seconds += scale * strtod(rest, &end);
        rest = end + (*end == ':');
    }
    // A time zone other than UTC.
    if (strpbrk(rest, "123456789"))
        return NAN;
    const char *calendar = get_attribute(axis, "calendar");
    if (strcmp(calendar, "360_day") == 0)
        return seconds + 86400.0 * (360 * date.tm_year + 30 * date.tm_mon + date.tm_mday);
    const bool is_noleap = strcmp(calendar, "noleap") == 0 || strcmp(calendar, "365_day") == 0;
    if (is_noleap || strcmp(calendar, "all_leap") == 0 || strcmp(calendar, "366_day") == 0) {
        seconds += 86400.0 * (is_noleap ? 365 : 366) * date.tm_year;
        date.tm_year = is_noleap ? 70 : 72;
    }
    return seconds + (double)timegm(&date);
}

static bool find_epoch_shift(AxisPair *pair, Error *err) {
    const char *reference = strstr(get_attribute(&pair->reference.axis, "units"), " since ");
    const char *other = strstr(get_attribute(&pair->other.axis, "units"), " since ");
    // The reader gives calendar months as absolute years.
    if (!reference || !other || strcmp(reference, other) == 0 || pair->rule->ignores_epoch ||
        strcmp(pair->reference.unit, "year") == 0)
        return true;
    const double seconds = parse_epoch(&pair->other.axis) - parse_epoch(&pair->reference.axis);
    const double units_per_second = unit_get_ratio("s", pair->reference.unit);
    pair->shift = seconds * units_per_second;
    if (seconds == 0 || (isfinite(seconds) && units_per_second > 0))
        return true;
    return fail(err, "time counts%.80s in %s and%.80s in %s; save both with one epoch", reference,
                pair->rule->reference_name, other, pair->rule->other_name);
}

static bool find_conversion(AxisPair *pair, Error *err) {
    const Coordinates *reference = &pair->reference;
    const Coordinates *other = &pair->other;
    if (!reference->unit[0] || !other->unit[0] || reference->axis.is_unit_assumed ||
        other->axis.is_unit_assumed)
        return true;
    pair->ratio = value_unit_get_ratio(other->unit, reference->unit);
    if (pair->ratio == 0)
        return fail(err, "axis %s is in %s in %s and in %s in %s; save both with one unit",
                    reference->name.text, reference->unit, pair->rule->reference_name, other->unit,
                    pair->rule->other_name);
    return pair->rule->mode == MATCH_KERNEL || find_epoch_shift(pair, err);
}

static double get_other_coordinate(const AxisPair *pair, int64_t index) {
    return coordinates_get(&pair->other, index) * pair->ratio + pair->shift;
}

// A bsearch comparator, where `key` points to a coordinate and its tolerance.
static int compare_with_tolerance(const void *key, const void *entry) {
    const double *range = key;
    const double difference = range[0] - ((const IndexEntry *)entry)->coordinate;
    return (difference > range[1]) - (difference < -range[1]);
}

// The tolerance is relative to the coordinate, and limited to a fraction of the step to the
// neighbouring element.
static double get_tolerance(const Coordinates *coordinates, int64_t index) {
    const double coordinate = coordinates_get(coordinates, index);
    const double step = fabs(coordinates_get(coordinates, index > 0 ? index - 1 : 1) - coordinate);
    return fmin(COORDINATE_TOLERANCE * (fabs(coordinate) + step), OFFSET_TOLERANCE * step);
}

static bool have_equal_coordinates(const AxisPair *pair) {
    if (pair->reference.count != pair->other.count)
        return false;
    for (int64_t i = 0; i < pair->reference.count; i++)
        if (fabs(coordinates_get(&pair->reference, i) - get_other_coordinate(pair, i)) >
            get_tolerance(&pair->reference, i))
            return false;
    return true;
}

// Looks up each reference coordinate in the other axis, also shifted by `period` in each direction.
// Sets axis->indices if all are found. Sets `*missing_index` to the first that is not found, or to
// -1.
static bool find_indices(const AxisPair *pair, double period, AxisMatch *axis,
                         int64_t *missing_index, Error *err) {
    *missing_index = -1;
    if (have_equal_coordinates(pair))
        return true;
    const int64_t other_count = pair->other.count;
    IndexEntry *entries = memory_alloc(other_count, sizeof *entries, err);
    int64_t *indices =
        entries ? memory_alloc(pair->reference.count, sizeof *indices, err) : nullptr;
    if (!indices) {
        memory_free(entries);
        return false;
    }
    for (int64_t i = 0; i < other_count; i++)
        entries[i] = (IndexEntry){get_other_coordinate(pair, i), i};
    qsort(entries, other_count, sizeof *entries, compare_index_entries);
    for (int64_t i = 0; *missing_index < 0 && i < pair->reference.count; i++) {
        const double shifts[] = {0, -period, period};
        const double tolerance = get_tolerance(&pair->reference, i) + COORDINATE_TOLERANCE * period;
        const IndexEntry *entry = nullptr;
        for (int j = 0; !entry && j < 3; j++) {
            const double key[] = {coordinates_get(&pair->reference, i) + shifts[j], tolerance};
            entry = bsearch(key, entries, other_count, sizeof *entries, compare_with_tolerance);
        }
        if (entry)
            indices[i] = entry->index;
        else
            *missing_index = i;
    }
    memory_free(entries);
    if (*missing_index >= 0) {
        memory_free(indices);
        return true;
    }
    axis->indices = indices;
    axis->index_count = pair->reference.count;
    return true;
}

static bool match_lists(const AxisPair *pair, AxisMatch *axis, Error *err) {
    const MatchRule *rule = pair->rule;
    const bool is_frequency = pair->reference.axis.role == ROLE_FREQ;
    // The shapes differ, which the caller reports.
    if (pair->reference.count != pair->other.count)
        return true;
    int64_t missing_index = -1;
    if (!find_indices(pair, 0, axis, &missing_index, err))
        return false;
    if (missing_index < 0)
        return true;
    return fail(err, "%s has the %s %.10g, which %s lacks; %s", rule->reference_name,
                is_frequency ? "frequency" : pair->reference.name.text,
                coordinates_get(&pair->reference, missing_index), rule->other_name,
                is_frequency ? "give both one rate with resample, and transform both alike"
                             : "cut both to the same coordinates");
}

static bool fail_rates(const AxisPair *pair, Error *err) {
    const MatchRule *rule = pair->rule;
    const Axis *reference = &pair->reference.axis;
    const Axis *other = &pair->other.axis;
    if (rule->mode == MATCH_KERNEL)
        return fail(err,
                    "%s: its sample rate is %s and the input's is %s; make a copy with 'gsig "
                    "resample --rate %.12g'",
                    rule->other_name, format_sample_rate(other).text,
                    format_sample_rate(reference).text, axis_get_rate(reference));
    const bool is_stack = rule->mode == MATCH_STACK;
    const Axis *current = is_stack ? other : reference;
    const Axis *expected = is_stack ? reference : other;
    return fail(err,
                "its sample rate is %s and that of %s is %s; begin the chain with 'resample --rate "
                "%.12g then'",
                current->unit[0] ? format_sample_rate(current).text : "unknown",
                is_stack ? rule->reference_name : rule->other_name,
                expected->unit[0] ? format_sample_rate(expected).text : "unknown",
                axis_get_rate(expected));
}

static bool check_steps(const AxisPair *pair, Error *err) {
    const MatchRule *rule = pair->rule;
    const Coordinates *reference = &pair->reference;
    const Coordinates *other = &pair->other;
    const double step = fabs(axis_get_step(&reference->axis));
    const double other_step = fabs(axis_get_step(&other->axis));
    const double difference = fabs(other_step * pair->ratio / step - 1);
    if (reference->axis.role == ROLE_TIME || other->axis.role == ROLE_TIME) {
        const double drift = difference * (double)other->count;
        return (difference <= COORDINATE_TOLERANCE && drift <= OFFSET_TOLERANCE) ||
               fail_rates(pair, err);
    }
    if (difference <= PIXEL_SIZE_TOLERANCE)
        return true;
    return fail(err,
                "axis %s has a step of %.6g %s in %s and %.6g %s in %s; resample both to one grid, "
                "or %s to pair them by index",
                reference->name.text, step, reference->unit, rule->reference_name, other_step,
                other->unit, rule->other_name,
                rule->mode == MATCH_KERNEL ? "convert the kernel to npy" : "give --spacing");
}

static bool check_offset(const AxisPair *pair, double offset, Error *err) {
    const MatchRule *rule = pair->rule;
    const bool is_time = pair->reference.axis.role == ROLE_TIME;
    if (rule->mode == MATCH_LAGS || rule->crops)
        return true;
    // An operand is always cropped in time.
    const double cropped = is_time && rule->mode == MATCH_ELEMENTS ? round(offset) : 0;
    if (fabs(offset - cropped) <= OFFSET_TOLERANCE)
        return true;
    return fail(err, "along %s, %s starts %.10g samples %s %s; give %s%s to pair them by index",
                pair->reference.name.text, rule->other_name, unit_round(fabs(offset)),
                offset > 0 ? "after" : "before", rule->reference_name,
                rule->mode == MATCH_ELEMENTS ? "--common to pair the nearest samples, or " : "",
                is_time ? "--t0 0" : "--spacing");
}

static bool ignores_origin(const AxisPair *pair) {
    const Role role = pair->reference.axis.role;
    if (role == ROLE_TIME)
        return pair->rule->ignores_time_origin;
    return role_get_family(role) == FAMILY_SPACE && pair->rule->ignores_space_origin;
}

static bool match_even_axes(const AxisPair *pair, AxisMatch *axis, Error *err) {
    if (!check_steps(pair, err))
        return false;
    if (pair->rule->mode == MATCH_KERNEL)
        return true;
    const double step = axis_get_step(&pair->reference.axis);
    axis->is_reversed = (step < 0) != (axis_get_step(&pair->other.axis) < 0);
    if (ignores_origin(pair))
        return true;
    const double start = get_other_coordinate(pair, axis->is_reversed ? pair->other.count - 1 : 0);
    axis->offset = (start - pair->reference.axis.start) / step;
    axis->has_offset = true;
    if (!(fabs(axis->offset) < 0x1p52))
        return fail(err, "along %s, %s and %s start %g samples apart, which is out of range",
                    pair->reference.name.text, pair->rule->reference_name, pair->rule->other_name,
                    axis->offset);
    return check_offset(pair, axis->offset, err);
}

// Unless both axes have coordinates, each `start` is an index into the array that the axis was cut
// from.
static bool match_indices(const AxisPair *pair, AxisMatch *axis, Error *err) {
    const MatchRule *rule = pair->rule;
    const Axis *reference = &pair->reference.axis;
    const Axis *other = &pair->other.axis;
    const bool is_time = reference->role == ROLE_TIME && other->role == ROLE_TIME;
    if (is_time && rule->mode == MATCH_STACK && !reference->unit[0] != !other->unit[0])
        return fail_rates(pair, err);
    if (rule->mode == MATCH_KERNEL || ignores_origin(pair) || !(is_time || rule->crops))
        return true;
    const double offset =
        other->start / axis_get_step(other) - reference->start / axis_get_step(reference);
    axis->offset = fabs(offset) < 0x1p52 ? round(offset) : 0;
    return check_offset(pair, axis->offset, err);
}

static bool is_longitude(const Coordinates *coordinates) {
    return strncmp(coordinates->unit, "degree", strlen("degree")) == 0 &&
           coordinates->axis.role == ROLE_X;
}

bool match_coordinates(const MatchContext *context, AxisMatch *axis, Error *err) {
    const MatchRule *rule = context->rule;
    const Match *match = context->match;
    const Axis *reference = &match->reference.axes.items[axis->reference_axis];
    const Axis *other = &match->other.axes.items[axis->other_axis];
    if (role_get_family(reference->role) == FAMILY_BATCH ||
        role_get_family(other->role) == FAMILY_BATCH ||
        match->reference.shape.size[axis->reference_axis] == 1 ||
        match->other.shape.size[axis->other_axis] == 1)
        return true;
    const bool is_sliding = rule->mode == MATCH_LAGS || rule->mode == MATCH_KERNEL;
    const bool is_sliding_axis = match->reference.shape.ndim - axis->reference_axis <= rule->dims;
    // The frames of two movies pair in order.
    const bool is_frame_axis = reference->role == ROLE_TIME &&
                               axes_find(&match->reference.axes, ROLE_X) > axis->reference_axis;
    if (is_sliding &&
        (!is_sliding_axis || is_frame_axis || reference->positions != COORDINATES_UNIFORM ||
         other->positions != COORDINATES_UNIFORM ||
         (reference->role && other->role && reference->role != other->role)))
        return true;

    AxisPair pair = {.rule = rule, .ratio = 1};
    if (!coordinates_init(&pair.reference, context->reference, &match->reference,
                          axis->reference_axis, err))
        return false;
    if (!coordinates_init(&pair.other, context->other, &match->other, axis->other_axis, err))
        return false;
    if (match->is_georeferenced[axis->reference_axis])
        return match_even_axes(&pair, axis, err);
    if (!has_coordinates(&pair.reference) || !has_coordinates(&pair.other))
        return match_indices(&pair, axis, err);
    if (!find_conversion(&pair, err))
        return false;
    if (!is_sliding && is_longitude(&pair.reference) && pair.reference.count == pair.other.count) {
        int64_t missing_index = -1;
        if (!find_indices(&pair, 360, axis, &missing_index, err))
            return false;
        if (missing_index < 0)
            return true;
    }
    if (is_listed(&pair.reference) || is_listed(&pair.other))
        return rule->mode == MATCH_KERNEL || match_lists(&pair, axis, err);
    if (reference->role == ROLE_FREQ && !is_sliding)
        return match_lists(&pair, axis, err);
    return match_even_axes(&pair, axis, err);
}
