#include "pipeline/input/describe.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

#include "core/base/log.h"
#include "core/base/numbers.h"
#include "core/data/axes/sample_axis.h"
#include "core/data/axes/time_axis.h"
#include "core/data/dataset/reorder.h"
#include "core/data/source/redeclared.h"
#include "core/data/source/transposed.h"
#include "io/csv/syntax/column_names.h"
#include "io/file/path.h"
#include "io/image/image.h"

bool rates_are_equal(double a, double b) {
    return fabs(a - b) <= 1e-9 * b;
}

RateText format_sample_rate(const Axis *time) {
    RateText out;
    const bool is_hertz = strcmp(time->unit, "s") == 0;
    snprintf(out.text, sizeof out.text, "%.12g %s%s", axis_get_rate(time), is_hertz ? "Hz" : "per ",
             is_hertz ? "" : time->unit);
    return out;
}

// An axis retains its coordinates if its role is unchanged or remains spatial. An operand with
// fewer axes uses the last names.
static bool apply_axis_names(const Settings *settings, Dataset *dataset, Error *err) {
    Array *array = dataset_get_main(dataset);
    const RoleList *roles = &settings->axes;
    const int ndim = array->shape.ndim, skipped_count = roles->count - ndim;
    if (skipped_count < 0 || (skipped_count > 0 && !settings->read.is_operand))
        return fail(err, "--axes names %d ax%cs, and its shape is %s", roles->count,
                    roles->count == 1 ? 'i' : 'e', format_shape(&array->shape).text);
    const int old_time_index = axes_find(&array->axes, ROLE_TIME);
    const Axis time = *axes_get_from_end(&array->axes, ndim - 1 - old_time_index);
    for (int i = 0; i < ndim; i++) {
        Axis *axis = &array->axes.items[i];
        const Role role = roles->items[skipped_count + i];
        if (role != axis->role &&
            (role_get_family(role) != FAMILY_SPACE || role_get_family(axis->role) != FAMILY_SPACE))
            *axis =
                (Axis){.labels = role_get_family(role) == FAMILY_BATCH ? axis->labels : nullptr};
        if (role == ROLE_TIME && i != old_time_index && time.unit[0])
            return fail(err, "its time is axis %d of %s already, not axis %d; leave out --axes",
                        old_time_index + 1, format_shape(&array->shape).text, i + 1);

        axis->role = role;
    }
    if (axes_find(&array->axes, ROLE_CHANNEL) >= 0)
        array->axes.values.labels = nullptr;
    return true;
}

static void set_time_unit(Dataset *dataset, const char *unit) {
    Axis *time = dataset_get_time_axis(dataset);
    unit_set(time->unit, unit);
    time->is_unit_assumed = false;
    if (dataset->kind && dataset->kind->assign_axes)
        dataset->kind->assign_axes(dataset);
}

static bool apply_rate(const char *path, Measure rate, Dataset *dataset, Error *err) {
    const Axis *time = dataset_get_time_axis(dataset);
    const bool differs = !time->unit[0] || !rates_are_equal(axis_get_rate(time), rate.value) ||
                         (rate.unit[0] && strcmp(time->unit, "s") != 0);
    if (dataset->transform)
        return !differs || fail(err, "--fs cannot change the rate of coefficients; give it to %s",
                                dataset_get_transform_name(dataset));
    if (differs && time->unit[0])
        log_warning("%s: using --fs %.10g in place of the file's rate, %.10g",
                    get_input_display_name(path), rate.value, axis_get_rate(time));
    dataset_set_rate(dataset, rate.value);
    if (rate.unit[0])
        set_time_unit(dataset, "s");
    return true;
}

static bool apply_time_unit(const Settings *settings, Dataset *dataset, Error *err) {
    const Axis *time = dataset_get_time_axis(dataset);
    const char *unit = settings->time_unit;
    if (!time->unit[0])
        return fail(err, "it has no sample rate for --time-unit to name; add --fs");
    const Unit *known_unit = time_unit_find_by_name((Span){unit, unit + strlen(unit)});
    if (known_unit && known_unit->per_unit == 1)
        unit = known_unit->base_unit;
    if (settings->rate.unit[0] && strcmp(unit, "s") != 0)
        return fail_usage(
            err, "--fs is in Hz, so time is in seconds; leave out its unit, or --time-unit");
    if (settings->rate.value == 0 && !time->is_unit_assumed && strcmp(unit, time->unit) != 0)
        return fail(err, "it gives its own unit of time, and --time-unit does not convert; leave "
                         "that out, or add --fs");
    if (!time->is_unit_assumed && !dataset->transform && unit_get_ratio(time->unit, unit) > 0)
        dataset_get_time_axis(dataset)->start *= unit_get_ratio(time->unit, unit);
    set_time_unit(dataset, unit);
    return true;
}

static bool apply_t0(Measure t0, bool is_operand, Dataset *dataset, Error *err) {
    const Axes *axes = dataset_get_source_axes(dataset);
    Axis *time = dataset_get_time_axis(dataset);
    if (axes_find(axes, ROLE_TIME) < 0 && axes_get_family(axes) != FAMILY_UNNAMED &&
        !axis_is_sample_axis(axes_get_from_end(axes, 0)))
        return is_operand ||
               fail(err, "it has no time axis for --t0 to start; name one with --axes");
    if (!time->unit[0])
        return fail(err, "it has no sample rate to go with --t0; add --fs");
    const double ratio = t0.unit[0] ? unit_get_ratio(t0.unit, time->unit) : 1;
    time->start = ratio >= 1 ? t0.value * ratio : t0.value / unit_get_ratio(time->unit, t0.unit);
    return (ratio > 0 && isfinite(time->start)) ||
           fail(err, "--t0 %g%s is no time in %s", t0.value, t0.unit, time->unit);
}

// The last axes of an unnamed array become spatial axes.
static bool apply_spacing(const Settings *settings, Array *array, Error *err) {
    const SpacingList *steps = &settings->spacing;
    Axes *axes = &array->axes;
    if (axes_get_family(axes) == FAMILY_UNNAMED) {
        const int requested_dims = steps->count > 1 ? steps->count : settings->read.dims;
        const int64_t dims =
            min64(requested_dims ? requested_dims : axes_count_operation_dims(axes),
                  min64(axes->ndim, 3));
        for (int reverse_index = 0; reverse_index < dims; reverse_index++)
            axes->items[axes->ndim - 1 - reverse_index] = (Axis){.role = ROLE_X - reverse_index};
        // Spatial axes have no sample rate, so --fs applies to the frame axis.
        if (settings->rate.value > 0 && axes->ndim == dims + 1 && axes->items[0].role == ROLE_NONE)
            axes->items[0].role = ROLE_TIME;
    }

    int count = 0;
    const int max_count =
        settings->read.dims ? (int)max64(settings->read.dims, steps->count) : MAX_DIMS;
    for (int i = axes->ndim - 1; i >= 0 && count < max_count; i--) {
        if (role_get_family(axes->items[i].role) != FAMILY_SPACE)
            continue;
        const Measure *step = &steps->items[max64(0, steps->count - ++count)];
        Axis *axis = &axes->items[i];
        const double first = axis->start / (axis->step ? axis->step : 1);
        *axis = (Axis){
            .role = axis->role, .step = step->value, .start = unit_round(first * step->value)};
        unit_set(axis->unit, step->unit);
    }
    axes_unify_spatial_units(axes);
    if (settings->read.is_operand && count < steps->count)
        return true;
    if (count == 0)
        return fail(err, "it has no axis of space for --spacing; name them with --axes");
    return steps->count == 1 || steps->count == count ||
           fail(err, "--spacing gives %d steps, and it has %d ax%cs of space", steps->count, count,
                count == 1 ? 'i' : 'e');
}

// Converts event times from `old_axis` to `time`, so that each event stays at the same sample.
static void rescale_events(json_t *events, const Axis *old_axis, const Axis *time) {
    const double scale = axis_get_step(time) / axis_get_step(old_axis);
    for (size_t i = 0;
         (scale != 1 || time->start != old_axis->start) && i < json_array_size(events); i++) {
        json_t *event = json_array_get(events, i);
        const double event_time = json_number_value(json_object_get(event, "time")),
                     duration = json_number_value(json_object_get(event, "duration"));
        json_object_set_new(event, "time",
                            json_real(time->start + (event_time - old_axis->start) * scale));
        json_object_set_new(event, "duration", json_real(duration * scale));
    }
}

// Copies the main array's axes to each array that matched `old_axes`, such as dy and dx of a flow
// field.
static void propagate_axes(Dataset *dataset, const Axes *old_axes) {
    const Array *main = dataset_get_main(dataset);
    if (dataset->transform || dataset->column_count || dataset->is_main_explicit)
        return;
    for (Array *array = dataset->arrays; array < dataset->arrays + dataset->count; array++) {
        bool is_compatible = array != main && shape_equal(&array->shape, &main->shape);
        for (int i = 0; is_compatible && i < main->shape.ndim; i++)
            is_compatible = array->axes.items[i].role == old_axes->items[i].role &&
                            array->axes.items[i].positions == COORDINATES_UNIFORM;
        if (is_compatible)
            memcpy(array->axes.items, main->axes.items, sizeof array->axes.items);
    }
}

static bool is_unnamed_array(const Dataset *dataset) {
    const Axes *axes = &dataset_get_main(dataset)->axes;
    return !dataset->transform && !dataset->column_count && axes->ndim > 0 &&
           axes_get_family(axes) == FAMILY_UNNAMED && axes_count_operation_dims(axes) == axes->ndim;
}

// An unnamed array of shape (height, width, 3 or 4) is a color image, unless an option declares its
// axes.
static void infer_color_axes(const Settings *settings, Dataset *dataset) {
    Array *array = dataset_get_main(dataset);
    const Shape *shape = &array->shape;
    const ReadOptions *read = &settings->read;
    const bool is_described = settings->axes.count || settings->rate.value > 0 || read->is_matrix ||
                              (read->dims && !(read->is_operand && read->dims == 2));
    if (is_described || !is_unnamed_array(dataset) || dtype_is_complex(array->dtype) ||
        shape->ndim != 3 || shape->size[2] < 3 || shape->size[2] > RASTER_MAX_CHANNELS ||
        min64(shape->size[0], shape->size[1]) <= RASTER_MAX_CHANNELS)
        return;
    array->axes.items[0] = (Axis){.role = ROLE_Y};
    array->axes.items[1] = (Axis){.role = ROLE_X};
    array->axes.items[2] = (Axis){
        .role = ROLE_CHANNEL,
        .labels = dataset_adopt_json(dataset, image_make_channel_names((int)shape->size[2]))};
    array->axes.values.labels = nullptr;
}

// With --dims 2 or 3, --fs gives the frame rate of an unnamed array, not the sample rate of its
// rows.
static void infer_frame_axes(const Settings *settings, Dataset *dataset) {
    Axes *axes = &dataset_get_main(dataset)->axes;
    const int dims = settings->read.dims;
    if (settings->rate.value == 0 || dims < 2 || dims > min64(3, axes->ndim) ||
        settings->read.is_matrix || !is_unnamed_array(dataset))
        return;
    for (int i = 0; i < dims; i++)
        axes->items[axes->ndim - 1 - i].role = ROLE_X - i;
    if (axes->ndim > dims)
        axes->items[axes->ndim - 1 - dims].role = ROLE_TIME;
}

bool describe_input(const char *path, const Settings *settings, Dataset *dataset, Error *err) {
    const char *axis_option = settings->axes.count      ? "axes"
                              : settings->spacing.count ? "spacing"
                              : settings->has_t0        ? "t0"
                                                        : nullptr;
    if (axis_option && dataset->transform)
        return fail(err,
                    "--%s cannot change the axes of a result; give it to the command that made it",
                    axis_option);
    const Axis old_time_axis = *dataset_get_time_axis(dataset);
    const Axes original_axes = dataset_get_main(dataset)->axes;
    if ((settings->axes.count && !apply_axis_names(settings, dataset, err)) ||
        (settings->spacing.count && !apply_spacing(settings, dataset_get_main(dataset), err)))
        return false;
    if (axis_option)
        propagate_axes(dataset, &original_axes);
    dataset_record_redeclared_axes(dataset, &original_axes);
    const Axes named_axes = dataset_get_main(dataset)->axes;
    if (settings->axes.count && !dataset_order_axes(dataset, err))
        return false;
    dataset_record_transposition(dataset, &named_axes);
    infer_color_axes(settings, dataset);
    infer_frame_axes(settings, dataset);
    const Axes ordered_axes = dataset_get_main(dataset)->axes;
    if (settings->rate.value > 0 && !apply_rate(path, settings->rate, dataset, err))
        return false;
    if ((settings->time_unit && !apply_time_unit(settings, dataset, err)) ||
        (settings->has_t0 && !apply_t0(settings->t0, settings->read.is_operand, dataset, err)))
        return false;
    if (settings->rate.value > 0 || settings->time_unit || settings->has_t0)
        propagate_axes(dataset, &ordered_axes);
    dataset_record_redeclared_axes(dataset, &ordered_axes);
    rescale_events(dataset->source.events, &old_time_axis, dataset_get_time_axis(dataset));
    return true;
}
