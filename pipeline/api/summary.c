// The summary of a dataset that `gsig info` prints.
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/base/memory.h"
#include "core/data/axes/channels.h"
#include "core/data/axes/time_axis.h"
#include "core/data/dataset/matrices.h"
#include "core/data/dataset/table.h"
#include "io/file/name_json.h"
#include "io/meta/axes_json.h"
#include "io/meta/meta.h"
#include "pipeline/api/dataset.h"
#include "pipeline/api/error.h"
#include "pipeline/input/describe.h"

enum { LABEL_WIDTH = 11 };

__attribute__((format(printf, 3, 4))) static void print_line(FILE *out, const char *label,
                                                             const char *format, ...) {
    fprintf(out, "%-*s", LABEL_WIDTH, label);
    va_list args;
    va_start(args, format);
    vfprintf(out, format, args);
    va_end(args);
    fputc('\n', out);
}

// Prints nothing if `value` is nullptr.
static void print_value(FILE *out, const char *label, const json_t *value) {
    if (!value)
        return;
    fprintf(out, "%-*s", LABEL_WIDTH, label);
    json_dumpf(value, out, JSON_EMBED | JSON_REAL_PRECISION(12));
    fputc('\n', out);
}

// Returns the source's duration, even if the arrays are a transform of it; 0 if it is unknown.
static double get_duration(const Dataset *dataset) {
    const Axes *axes = dataset_get_source_axes(dataset);
    const ResultKind *kind = dataset->kind;
    if (dataset->column_count || (kind && !kind->get_source_shape))
        return 0;
    const Shape shape = kind ? kind->get_source_shape(dataset) : dataset_get_main(dataset)->shape;
    const int axis_index = axes_find(axes, ROLE_TIME);
    const Axis *time = dataset_get_time_axis(dataset);
    const int64_t length = axis_index < 0 ? shape_get_last_size(&shape) : shape.size[axis_index];
    return time->unit[0] ? (double)length / axis_get_rate(time) : 0;
}

static json_t *encode_arrays(const Dataset *dataset) {
    json_t *arrays = json_array();
    for (int i = 0; i < dataset->count; i++) {
        const Array *array = &dataset->arrays[i];
        json_t *shape = json_array();
        for (int axis = 0; axis < array->shape.ndim; axis++)
            json_array_append_new(shape, json_integer(array->shape.size[axis]));
        json_array_append_new(arrays,
                              json_pack("{ss ss so sb so so?}", "name", array->name, "dtype",
                                        dtype_names[array->dtype], "shape", shape, "main",
                                        i == dataset->main_index && !dataset->is_listing, "axes",
                                        axes_to_json(&array->axes), "values",
                                        values_to_json(&array->axes.values)));
    }
    return arrays;
}

static bool print_json(FILE *out, const char *file, const Dataset *dataset, const char *format_name,
                       Error *err) {
    const Source *source = &dataset->source;
    const Axis *time = dataset_get_time_axis(dataset);
    // clang-format off
    json_t *summary = json_pack("{so* ss so so* so* so? so? sf ss so? so? sO? sO? sO?}",
        "file", file ? file_name_to_json(file) : nullptr,
        "format", format_name,
        "arrays", encode_arrays(dataset),
        "columns", meta_list_columns(dataset),
        "rows", dataset->column_count ? json_integer(table_get_row_count(dataset)) : nullptr,
        "rate", time->unit[0] ? json_real(axis_get_rate(time)) : nullptr,
        "duration", get_duration(dataset) > 0 ? json_real(get_duration(dataset)) : nullptr,
        "start", time->start,
        "time_unit", axis_get_unit_name(time),
        "bits", source->bits ? json_integer(source->bits) : nullptr,
        "floating", source->bits ? json_boolean(source->is_floating_point) : nullptr,
        "channel_names", axes_get_channel_names(dataset_get_source_axes(dataset)),
        "transform", dataset->transform,
        "events", source->events);
    // clang-format on
    if (!summary)
        return fail(err, "cannot be described in JSON");
    json_dumpf(summary, out, json_object_get(summary, "file") ? 0 : JSON_INDENT(2));
    fputc('\n', out);
    json_decref(summary);
    return true;
}

// Returns true for arrays such as detail1_ad and detail1_da, which have the same type and shape and
// whose names differ only after the underscore.
static bool have_same_stem_and_layout(const Array *a, const Array *b) {
    const size_t stem_length = strcspn(a->name, "_");
    return a->name[stem_length] && strncmp(a->name, b->name, stem_length + 1) == 0 &&
           a->dtype == b->dtype && shape_equal(&a->shape, &b->shape);
}

static void print_arrays(FILE *out, const Dataset *dataset) {
    enum { MAX_NAMES_PER_LINE = 7 };
    for (int i = 0, count; i < dataset->count; i += count) {
        const Array *array = &dataset->arrays[i];
        char names[MAX_NAMES_PER_LINE * (MAX_NAME + 2)];
        int length = sprintf(names, "%s", array->name);
        for (count = 1; count < MAX_NAMES_PER_LINE && i + count < dataset->count &&
                        have_same_stem_and_layout(array, array + count);
             count++)
            length += sprintf(names + length, ", %s", strchr(array[count].name, '_'));
        print_line(out, i ? "" : "arrays", "%s: %s %s, %s%s", names, dtype_names[array->dtype],
                   format_shape(&array->shape).text, format_size(array_get_byte_count(array)).text,
                   count > 1 ? " each" : "");
    }
}

// Omits the step of the time axis, which print_text reports on separate lines.
static void print_axes(FILE *out, const Axes *axes) {
    char line[MAX_DIMS * 96];
    int length = 0;
    bool has_named_axis = false;
    for (const Axis *axis = axes->items; axis < axes->items + axes->ndim; axis++) {
        has_named_axis |= axis->role != ROLE_NONE;
        length += sprintf(line + length, "%s%s", length ? ", " : "", role_names[axis->role]);
        if (!axis->unit[0] || axis->role == ROLE_TIME)
            continue;
        if (axis->role == ROLE_FREQ)
            length += sprintf(line + length, " (%s)", axis->unit);
        else if (axis->start == 0)
            length += sprintf(line + length, " (step %.9g %s)", axis_get_spacing(axis), axis->unit);
        else
            length += sprintf(line + length, " (step %.9g %s, from %.9g)", axis_get_spacing(axis),
                              axis->unit, axis->start);
    }
    if (has_named_axis)
        print_line(out, "axes", "%s", line);

    const ValueAxis *values = &axes->values;
    if (values->quantity || values->unit[0])
        print_line(out, "values", "%s%s%s%s",
                   values->quantity ? quantity_names[values->quantity] : "",
                   values->quantity && values->unit[0] ? ", " : "", values->unit[0] ? "in " : "",
                   values->unit);
}

static void print_event_counts(FILE *out, const json_t *events) {
    json_t *counts = json_array_size(events) ? json_object() : nullptr;
    for (size_t i = 0; i < json_array_size(events); i++) {
        const char *label = json_string_value(json_object_get(json_array_get(events, i), "label"));
        if (label)
            json_object_set_new(
                counts, label,
                json_integer(json_integer_value(json_object_get(counts, label)) + 1));
    }
    print_value(out, "events", counts);
    json_decref(counts);
}

static void print_text(FILE *out, const Dataset *dataset, const char *format_name) {
    const Source *source = &dataset->source;
    const Axis *time = dataset_get_time_axis(dataset);
    const char *unit = axis_get_unit_name(time);
    print_line(out, "format", "%s", format_name);
    if (dataset_is_sparse(dataset)) {
        const Shape shape = sparse_get_shape(dataset);
        print_line(out, "sparse", "%s %s, with %" PRId64 " entries",
                   dtype_names[dataset_get_main(dataset)->dtype], format_shape(&shape).text,
                   array_get_element_count(dataset_get_main(dataset)));
        return;
    }
    print_arrays(out, dataset);
    if (dataset->is_listing)
        return;
    print_axes(out, &dataset_get_main(dataset)->axes);
    if (dataset->column_count)
        print_line(out, "table", "%" PRId64 " row%s of %d columns", table_get_row_count(dataset),
                   table_get_row_count(dataset) == 1 ? "" : "s", dataset->column_count);
    if (time->unit[0])
        print_line(out, "rate", "%s", format_sample_rate(time).text);
    if (get_duration(dataset) > 0)
        print_line(out, "duration", "%.12g %s", get_duration(dataset), unit);
    if (time->start != 0)
        print_line(out, "start", "%.15g %s", time->start, unit);
    if (source->bits)
        print_line(out, "depth", "%d-bit %s", source->bits,
                   source->is_floating_point ? "float" : "integer");
    print_value(out, "channels", axes_get_channel_names(dataset_get_source_axes(dataset)));
    print_value(out, "transform", dataset->transform);
    print_event_counts(out, source->events);
}

static bool print_summary(FILE *out, const GsigDataset *self, bool as_json, const char *label,
                          Error *err) {
    const char *format_name = self->format ? self->format->name : "memory";
    if (as_json)
        return print_json(out, label, &self->data, format_name, err);
    if (label)
        print_line(out, "file", "%s", label);
    print_text(out, &self->data, format_name);
    return true;
}

static bool format_summary(const GsigDataset *self, bool as_json, const char *label, char **text,
                           Error *err) {
    if (!public_dataset_require_arrays(self, err))
        return false;
    size_t length = 0;
    FILE *out = open_memstream(text, &length);
    if (!out)
        return fail_memory(err, "not enough memory");
    bool ok = print_summary(out, self, as_json, label, err);
    const bool is_truncated = ferror(out);
    if (fclose(out) != 0 || is_truncated)
        ok = fail_memory(err, "not enough memory");
    if (ok)
        return true;
    free(*text);
    *text = nullptr;
    if (self->format)
        error_add_location(err, "%s", get_input_display_name(self->reader.inputs[0]));
    return false;
}

GsigStatus gsig_dataset_describe(GsigDataset *dataset, bool as_json, const char *label, char **text,
                                 GsigError *error) {
    *text = nullptr;
    Error err;
    Call call;
    if (!public_dataset_enter(dataset, &call, &err))
        return error_export(false, &err, error);
    const bool ok = format_summary(dataset, as_json, label, text, &err);
    public_dataset_leave(dataset, &call);
    return error_export(ok, &err, error);
}
