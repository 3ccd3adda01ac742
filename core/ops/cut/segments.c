#include "core/ops/cut/segments.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "core/base/memory.h"
#include "core/data/array/gather.h"
#include "core/data/dataset/auxiliary_arrays.h"
#include "core/data/lazy/region.h"
#include "core/data/lazy/tiling.h"

static bool find_regular_segments(Segments *self, const SegmentParams *params,
                                  const Coordinates *time, const Context *context, Error *err) {
    double length = 0, overlap = 0;
    const bool is_percentage = strcmp(params->overlap.unit, "%") == 0;
    if (!axis_convert_length(&time->axis, params->every, &length, err) ||
        (!is_percentage && !axis_convert_length(&time->axis, params->overlap, &overlap, err)))
        return false;
    overlap = is_percentage ? length * params->overlap.value / 100 : overlap;
    if (!(round(length) >= 1 && round(length) <= (double)time->count))
        return fail(err, "--every %g%s is %.6g samples, and it has %" PRId64, params->every.value,
                    params->every.unit, length, time->count);
    if (round(length - overlap) < 1)
        return fail(err, "--overlap leaves no step between segments; make it less than --every");
    const int64_t segment_length = llround(length);
    self->hop = llround(length - overlap),
    self->count = (time->count - segment_length) / self->hop + 1;
    self->items = memory_alloc(self->count, sizeof *self->items, err);
    for (int64_t i = 0; self->items && i < self->count; i++)
        self->items[i] = (Segment){i * self->hop, segment_length, i + 1,
                                   coordinates_get(time, i * self->hop), nullptr};
    const int64_t remainder = (time->count - segment_length) % self->hop;
    if (remainder)
        context_log_warning(context,
                            "the last %" PRId64 " of %" PRId64
                            " samples fill no segment, and are left out",
                            remainder, time->count);
    return self->items != nullptr;
}

static bool fail_no_label(const json_t *events, const char *label, Error *err) {
    json_t *seen = json_object();
    char names[400] = "";
    for (size_t i = 0; i < json_array_size(events); i++) {
        const char *event_label =
            json_string_value(json_object_get(json_array_get(events, i), "label"));
        const size_t length = strlen(names);
        if (event_label && *event_label && !json_object_get(seen, event_label) &&
            !json_object_set_new(seen, event_label, json_null()))
            snprintf(names + length, sizeof names - length, "%s%s", length ? ", " : "",
                     event_label);
    }
    json_decref(seen);
    return fail(err, "no event has the label '%s'; %s%s", label,
                names[0] ? "the labels are " : "they have none", names);
}

// Sets `first` and `end` in samples from the start of the axis, not rounded to integers.
static bool get_event_range(const json_t *event, const Coordinates *time, double *first,
                            double *end, Error *err) {
    const char *unit = json_string_value(json_object_get(event, "unit"));
    if (unit && strcmp(unit, "samples") == 0) {
        *first = json_number_value(json_object_get(event, "time"));
        *end = *first + json_number_value(json_object_get(event, "duration"));
        return true;
    }
    const double ratio = unit ? unit_get_ratio(unit, time->unit) : 1;
    if (ratio == 0)
        return fail(err, "its events are in %s, and its time in %s%s", unit,
                    axis_get_unit_name(&time->axis),
                    time->unit[0] ? "" : "; give a rate with --fs");
    const double event_start = json_number_value(json_object_get(event, "time")) * ratio,
                 duration = json_number_value(json_object_get(event, "duration")) * ratio,
                 step = axis_get_step(&time->axis);
    *first = unit_round((event_start - time->axis.start) / step);
    *end = unit_round((event_start + duration - time->axis.start) / step);
    return true;
}

static bool find_event_segments(Segments *self, const SegmentParams *params,
                                const Coordinates *time, const Context *context, Error *err) {
    const Interval *span = &params->span;
    double start_offset = 0, end_offset = 0;
    self->items = memory_alloc((int64_t)json_array_size(params->events), sizeof *self->items, err);
    if (!self->items || !axis_convert_length(&time->axis, span->low, &start_offset, err) ||
        !axis_convert_length(&time->axis, span->high, &end_offset, err))
        return false;
    start_offset = ceil(start_offset), end_offset = ceil(end_offset);
    if (span->has_high && end_offset <= start_offset)
        return fail(err, "--span %s holds no sample", span->text);
    int64_t requested_count = 0;
    for (size_t i = 0; i < json_array_size(params->events); i++) {
        const json_t *event = json_array_get(params->events, i);
        json_t *label = json_object_get(event, "label");
        double event_start = 0, end = 0;
        if (params->label &&
            !(json_is_string(label) && !strcmp(json_string_value(label), params->label)))
            continue;
        if (!get_event_range(event, time, &event_start, &end, err))
            return false;
        requested_count++;
        // Events of one duration give segments of one length.
        const double first = round(event_start) + start_offset,
                     length = (span->has_high ? end_offset : round(unit_round(end - event_start))) -
                              start_offset;
        if (!span->has_high && !(end > event_start))
            return fail(err,
                        "event %" PRId64 " has no duration; give one with --span, such as "
                        "--span=-0.2s:1s",
                        requested_count);
        if (first >= 0 && first + fmax(length, 1) <= (double)time->count)
            self->items[self->count++] =
                (Segment){(int64_t)first, (int64_t)fmax(length, 1), requested_count,
                          axis_get_coordinate(&time->axis, round(event_start)),
                          json_string_length(label) ? label : nullptr};
    }
    if (requested_count == 0)
        return params->label ? fail_no_label(params->events, params->label, err)
                             : fail(err, "there are no events to cut at");
    if (self->count == 0)
        return fail(
            err, "no segment of the %" PRId64 " lies inside its time, from %.10g to %.10g %s",
            requested_count, time->axis.start,
            axis_get_coordinate(&time->axis, (double)time->count), axis_get_unit_name(&time->axis));
    self->start_offset = (int64_t)start_offset;
    if (self->count < requested_count)
        context_log_warning(context,
                            "%" PRId64 " of %" PRId64 " segments pass an end, and are left out",
                            requested_count - self->count, requested_count);
    return true;
}

bool segments_find(Segments *self, const SegmentParams *params, Dataset *dataset,
                   const Context *context, Error *err) {
    *self = (Segments){};
    if (dataset_has_subbands(dataset))
        return fail(err, "the bands of a dwt have different rates; cut segments before the dwt, or "
                         "take one band with --array");
    dataset_clear_transform(dataset);
    Coordinates time;
    if (!axes_require(&dataset_get_main(dataset)->axes, "time", &self->time_axis_index, err) ||
        !coordinates_init(&time, dataset, dataset_get_main(dataset), self->time_axis_index, err))
        return false;
    const Role role = time.axis.role;
    for (int i = dataset->count - 1; i >= 0; i--)
        if (i != dataset->main_index && axes_find(&dataset->arrays[i].axes, role) >= 0)
            dataset_remove(dataset, i);
    return (params->events ? find_event_segments : find_regular_segments)(self, params, &time,
                                                                          context, err);
}

static Box get_segment_box(const Segments *self, const Segment *segment, const Array *array) {
    Box box = {.shape = array->shape};
    box.first[self->time_axis_index] = segment->first,
    box.shape.size[self->time_axis_index] = segment->count;
    return box;
}

// Copies `count` segments of equal length consecutively into `out`, whose shape is set.
static bool copy_segments(const Segments *self, const Segment *segments, int64_t count,
                          Array *array, Array *out, Error *err) {
    if (array->producer && !array->producer->is_computed && array_has_random_access(array)) {
        bool ok = array_alloc(out, err);
        for (int64_t i = 0; ok && i < count; i++) {
            const Box box = get_segment_box(self, &segments[i], array);
            ok = array_read_region(
                array, &box, (char *)out->data + i * (array_get_byte_count(out) / count), err);
        }
        if (!ok)
            array_free(out);
        return ok;
    }
    const Box box = get_segment_box(self, &(Segment){.count = segments->count}, array);
    View view = view_from_box(&box, &array->shape);
    int64_t *start_indices = memory_alloc(count, sizeof *start_indices, err);
    for (int64_t i = 0; start_indices && i < count; i++)
        start_indices[i] = segments[i].first;
    const bool ok =
        start_indices &&
        view_add_indexed_axis(&view, start_indices, count,
                              shape_get_stride(&array->shape, self->time_axis_index), err) &&
        array_gather(array, &view, out, err);
    memory_free(start_indices);
    return ok;
}

// The time coordinates of a segment are relative to its event.
static Array get_segment_layout(const Segments *self, const Segment *segment, const Array *array) {
    Array out = array_get_layout(array);
    Axis *time = &out.axes.items[self->time_axis_index];
    out.shape.size[self->time_axis_index] = segment->count;
    time->start = 0, time->dimension = nullptr, time->role = ROLE_TIME;
    time->start = axis_get_coordinate(time, (double)self->start_offset);
    for (int axis = 0; axis < self->time_axis_index; axis++)
        if (out.axes.items[axis].role == ROLE_NONE)
            out.axes.items[axis].role = ROLE_CHANNEL;
    out.may_have_missing_values |= out.has_missing_values;

    return out;
}

// Regular segments have a start and a step. Others list the times of their events.
static bool make_segment_axis(const Segments *self, Dataset *dataset, Axis *axis, Error *err) {
    const Axis time = dataset_get_main(dataset)->axes.items[self->time_axis_index];
    *axis = (Axis){.role = ROLE_SEGMENT,
                   .positions = self->hop ? COORDINATES_UNIFORM : COORDINATES_EXPLICIT};
    unit_set(axis->unit, time.unit);
    if (self->hop) {
        axis->start = time.start, axis->rate = time.rate, axis->step = time.step;
        axis_resample(axis, 0, (double)self->hop);
        return true;
    }
    json_t *labels = dataset_adopt_json(dataset, json_array());
    Array *times =
        dataset_alloc(dataset, role_names[ROLE_SEGMENT], DTYPE_F64, (Shape){1, {self->count}}, err);
    if (!times)
        return false;
    for (int64_t i = 0; i < self->count; i++) {
        json_t *label = self->items[i].label;
        ((double *)times->data)[i] = self->items[i].time;
        json_array_append_new(labels, label ? json_copy(label) : json_string(""));
        axis->labels = label ? labels : axis->labels;
    }
    times->axes.items[0] = *axis;
    unit_set(times->axes.values.unit, time.unit);
    return true;
}

bool segments_stack(const Segments *self, Dataset *dataset, Error *err) {
    const Array *main = dataset_get_main(dataset);
    for (int64_t i = 1; i < self->count; i++)
        if (self->items[i].count != self->items[0].count)
            return fail(err,
                        "its segments differ in length; give one with --span, or a file to each "
                        "with {segment} in -o");
    if (axes_find(&main->axes, ROLE_SEGMENT) >= 0 || main->shape.ndim == MAX_DIMS)
        return fail(err, "it has no room for another segment axis; reduce or cut one away first");
    Axis axis;
    if (!make_segment_axis(self, dataset, &axis, err))
        return false;
    Array *array = dataset_get_main(dataset), out = get_segment_layout(self, self->items, array);
    memmove(out.shape.size + 1, out.shape.size, out.shape.ndim++ * sizeof out.shape.size[0]);
    out.shape.size[0] = self->count;
    axes_insert(&out.axes, 0, axis);
    if (!copy_segments(self, self->items, self->count, array, &out, err))
        return false;
    array_free(array);
    *array = out;
    dataset->source.events = nullptr;
    return true;
}

bool segments_extract(const Segments *self, int64_t index, Dataset *dataset,
                      Dataset *segment_dataset, Error *err) {
    *segment_dataset = (Dataset){.main_index = dataset->main_index,
                                 .source = dataset->source,
                                 .labels = json_incref(dataset->labels)};
    segment_dataset->source.events = nullptr;
    for (Array *array = dataset->arrays; array < dataset->arrays + dataset->count; array++) {
        Array *copy = dataset_add(segment_dataset, array->name, array->dtype, array->shape, err);
        if (!copy)
            return false;
        const bool is_main = array == dataset_get_main(dataset);
        const View full_view = view_from_box(&(Box){.shape = array->shape}, &array->shape);
        copy->axes = array->axes;
        if (is_main)
            *copy = get_segment_layout(self, &self->items[index], array);
        if (!(is_main ? copy_segments(self, &self->items[index], 1, array, copy, err)
                      : array_gather(array, &full_view, copy, err)))
            return false;
    }
    return true;
}
