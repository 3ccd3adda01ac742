#include "io/meta/format1.h"

#include <string.h>

#include "core/base/numbers.h"
#include "core/data/axes/channels.h"
#include "io/meta/axes_json.h"

static const char *const content_names[] = {"array", "signal", "image", "volume"};

json_t *meta_get_field(const json_t *meta, const char *key) {
    json_t *value = json_object_get(meta, key);
    return json_is_null(value) ? nullptr : value;
}

bool meta_fail_field(const char *key, const char *expected, Error *err) {
    return fail(err, "\"%s\" in its meta is not %s", key, expected);
}

static Content get_content(const Axes *axes) {
    if (axes_are_spatial_grid(axes))
        return axes_are_volume(axes) ? CONTENT_VOLUME : CONTENT_IMAGE;
    const bool is_signal = axes_get_family(axes) == FAMILY_TIME &&
                           axes_count_operation_dims(axes) == 1 &&
                           axes_get_from_end(axes, 0)->role == ROLE_TIME;
    return is_signal ? CONTENT_SIGNAL : CONTENT_ARRAY;
}

static int get_summary_dims(const Axes *axes) {
    const int dims = axes_count_operation_dims(axes);
    return get_content(axes) == CONTENT_ARRAY && dims < axes->ndim ? dims : 0;
}

// The axis that "rate", "start" and "time_unit" describe.
static Axis *get_summary_time(const Dataset *dataset) {
    Axes *axes = dataset_get_source_axes(dataset);
    const Role last = axes_get_from_end(axes, 0)->role;
    if (axes->ndim > 0 && (last == ROLE_TIME || last == ROLE_NONE))
        return &axes->items[axes->ndim - 1];
    return (Axis *)&dataset->source.frame_time;
}

void summary_encode(const Dataset *dataset, json_t *meta) {
    const Axes *axes = dataset_get_source_axes(dataset);
    const Axis *time_axis = get_summary_time(dataset);
    const int dims = get_summary_dims(axes);
    json_object_update_new(
        meta,
        json_pack("{ss so* so? sf ss sO?}",                    //
                  "content", content_names[get_content(axes)], //
                  "dims", dims ? json_integer(dims) : nullptr, //
                  "rate",
                  time_axis->unit[0] ? json_real(axis_get_rate(time_axis)) : nullptr, //
                  "start", time_axis->start,                                          //
                  "time_unit", time_axis->unit[0] ? time_axis->unit : "s",            //
                  "channel_names", axes_get_channel_names(axes)));
}

static bool decode_content(const json_t *value, Content *content) {
    for (int i = 0; json_is_string(value) && i < COUNT_OF(content_names); i++) {
        if (strcmp(json_string_value(value), content_names[i]) == 0) {
            *content = (Content)i;
            return true;
        }
    }
    return false;
}

bool summary_decode(const json_t *meta, Summary *summary, Error *err) {
    const json_t *content = meta_get_field(meta, "content"), *dims = meta_get_field(meta, "dims"),
                 *rate = meta_get_field(meta, "rate"), *start = meta_get_field(meta, "start"),
                 *unit = meta_get_field(meta, "time_unit");
    *summary = (Summary){.names = meta_get_field(meta, "channel_names")};
    if (summary->names && !is_list_of_strings(summary->names))
        return meta_fail_field("channel_names", "a list of strings", err);
    if (content && !decode_content(content, &summary->content))
        return meta_fail_field("content", "\"array\", \"signal\", \"image\" or \"volume\"", err);
    if (dims && (json_integer_value(dims) < 1 || json_integer_value(dims) > MAX_DIMS))
        return meta_fail_field("dims", "a number of axes", err);
    if (rate && json_number_value(rate) <= 0)
        return meta_fail_field("rate", "a positive number", err);
    if (start && !json_is_number(start))
        return meta_fail_field("start", "a number", err);
    if (unit && (!json_is_string(unit) || json_string_length(unit) >= MAX_UNIT))
        return meta_fail_field("time_unit", "a short string", err);

    summary->dims = summary->content == CONTENT_ARRAY ? (int)json_integer_value(dims) : 0;
    summary->time_axis = make_time_axis(json_number_value(rate),
                                        json_string_length(unit) ? json_string_value(unit) : "s");
    summary->time_axis.start = json_number_value(start);
    summary->time_axis.is_unit_assumed = !unit;
    return true;
}

static int get_content_dims(Content content) {
    return content == CONTENT_VOLUME ? 3 : content == CONTENT_IMAGE ? 2 : 1;
}

int summary_get_min_ndim(const Summary *summary) {
    return summary->dims
               ? summary->dims + 1
               : get_content_dims(summary->content) + (json_array_size(summary->names) > 1);
}

static void set_time_axis(const Summary *summary, Axis *axis) {
    const bool is_unnamed = summary->content == CONTENT_ARRAY;
    *axis = summary->time_axis;
    axis->role = is_unnamed && !axis->unit[0] ? ROLE_NONE : ROLE_TIME;
}

Axes summary_get_axes(const Summary *summary, int ndim) {
    Axes axes = {.ndim = ndim};
    if (summary->content >= CONTENT_IMAGE)
        axes = make_spatial_axes(ndim, get_content_dims(summary->content));
    else if (summary->content == CONTENT_SIGNAL)
        axes = make_signal_axes(ndim, summary->time_axis);
    else if (ndim)
        set_time_axis(summary, &axes.items[ndim - 1]);
    for (int axis = 0; summary->dims && axis < ndim - summary->dims; axis++)
        axes.items[axis].role = axis ? ROLE_CHANNEL : ROLE_KERNEL;
    axes_set_channel_names(&axes, summary->names);
    return axes;
}

static bool matches_summary(const Summary *summary, const Axes *axes) {
    return get_content(axes) == summary->content && get_summary_dims(axes) == summary->dims;
}

// Files of 1.1.0 count a movie as a volume, a line of each frame as an image, and a matrix with a
// rate as an unnamed array.
bool summary_matches_axes(const Summary *summary, const Axes *axes) {
    if (matches_summary(summary, axes))
        return true;
    const int time_index = axes->ndim - get_content_dims(summary->content);
    if (time_index < 0 || axes->items[time_index].role != ROLE_TIME)
        return false;
    Axes legacy_axes = *axes;
    legacy_axes.items[time_index].role = summary->content == CONTENT_ARRAY ? ROLE_NONE : ROLE_Z;
    return matches_summary(summary, &legacy_axes);
}

bool summary_override_axes(const Summary *summary, Dataset *dataset) {
    Axes *axes = dataset_get_source_axes(dataset);
    dataset->source.frame_time = (Axis){};
    Axis *time_axis = get_summary_time(dataset);
    const Axis *declared_time = &summary->time_axis;
    const bool is_time_edited = strcmp(time_axis->unit, declared_time->unit) != 0 ||
                                time_axis->start != declared_time->start ||
                                axis_get_rate(time_axis) != axis_get_rate(declared_time);
    if (is_time_edited)
        set_time_axis(summary, time_axis);

    if (!axes->items[0].labels && json_array_size(summary->names) == 1)
        axes->values.labels = summary->names;
    const json_t *names = axes_get_channel_names(axes);
    const bool are_names_edited = names != summary->names && !json_equal(names, summary->names);
    if (are_names_edited)
        axes_set_channel_names(axes, summary->names);
    return are_names_edited || (is_time_edited && time_axis != &dataset->source.frame_time);
}
