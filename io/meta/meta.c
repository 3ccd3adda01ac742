#include "io/meta/meta.h"

#include <stdio.h>
#include <string.h>

#include "core/base/log.h"
#include "core/base/numbers.h"
#include "core/data/dataset/auxiliary_arrays.h"
#include "core/ops/results.h"
#include "io/meta/axes_json.h"
#include "io/meta/format1.h"

enum { META_FORMAT = 1, MAX_BITS = 64 };

json_t *meta_list_columns(const Dataset *dataset) {
    json_t *names = dataset->column_count ? json_array() : nullptr;
    for (int i = 0; i < dataset->column_count; i++)
        json_array_append_new(names, json_string(dataset->arrays[i].name));
    return names;
}

char *meta_encode(const Dataset *dataset, Error *err) {
    return meta_encode_with_key(dataset, nullptr, nullptr, err);
}

static void encode_axes(const Dataset *dataset, json_t *meta) {
    json_t *axes = json_object(), *values = json_object(), *missing_value_arrays = json_array();
    for (int i = 0; i < dataset->count; i++) {
        const Array *array = &dataset->arrays[i];
        if (array->may_have_missing_values)
            json_array_append_new(missing_value_arrays, json_string(array->name));
        if (i >= dataset->column_count || array->axes.items[0].labels)
            json_object_set_new(axes, array->name, axes_to_json(&array->axes));
        json_object_set_new(values, array->name, values_to_json(&array->axes.values));
    }
    json_object_set_new(meta, "axes", axes);
    json_object_set_new(meta, "values", values);
    if (json_array_size(missing_value_arrays))
        json_object_set(meta, "gaps", missing_value_arrays);
    json_decref(missing_value_arrays);
    const Axes *source = &dataset->source.axes;
    if (dataset->transform)
        json_object_set_new(meta, "source",
                            json_pack("{so so*}", "axes", axes_to_json(source), "values",
                                      values_to_json(&source->values)));
}

char *meta_encode_with_key(const Dataset *dataset, const char *key, json_t *value, Error *err) {
    const Source *source = &dataset->source;
    json_t *meta = json_pack("{si ss so* sO? so? sb so*}",                                //
                             "format", META_FORMAT,                                       //
                             "main", dataset_get_main(dataset)->name,                     //
                             "columns", meta_list_columns(dataset),                       //
                             "transform", dataset->transform,                             //
                             "bits", source->bits ? json_integer(source->bits) : nullptr, //
                             "floating", source->is_floating_point,                       //
                             "signed", source->has_signed_pixels ? json_true() : nullptr);
    summary_encode(dataset, meta);
    encode_axes(dataset, meta);
    if (source->is_fractional && source->bits)
        json_object_set_new(meta, "fractional", json_true());
    if (dataset->transform && source->declared_order.count > 0)
        json_object_set_new(meta, "axis_order", axis_order_to_json(&source->declared_order));
    if (source->is_filtered && source->bits)
        json_object_set_new(meta, "filtered", json_true());
    json_object_set(meta, "events", source->events);
    json_object_set(meta, "header", source->header);
    const bool is_complete =
        json_object_get(meta, "content") && (!key || json_object_set(meta, key, value) == 0);
    char *text = is_complete ? json_dumps(meta, JSON_ENSURE_ASCII) : nullptr;
    json_decref(meta);
    if (!text)
        error_set(err, ERROR_FAILURE, "cannot describe the arrays in JSON");
    return text;
}

static bool check_depth(const json_t *meta, Error *err) {
    const json_t *bits = meta_get_field(meta, "bits"), *floating = meta_get_field(meta, "floating"),
                 *is_signed = meta_get_field(meta, "signed");
    if (bits && (json_integer_value(bits) < 1 || json_integer_value(bits) > MAX_BITS))
        return meta_fail_field("bits", "a whole number from 1 to 64", err);
    if (floating && !json_is_boolean(floating))
        return meta_fail_field("floating", "true or false", err);
    return !is_signed || json_is_boolean(is_signed) ||
           meta_fail_field("signed", "true or false", err);
}

bool meta_is_gsig_json(const char *text) {
    json_t *json = json_loads(text, 0, nullptr);
    const bool has_format_number = json_is_integer(json_object_get(json, "format"));
    json_decref(json);
    // A damaged meta is still recognised, so that it is rejected.
    return has_format_number || (strstr(text, "\"main\"") && strstr(text, "\"format\""));
}

bool meta_decode(const char *text, Meta *meta, Error *err) {
    json_error_t json_error;
    const json_t *json = meta->json = json_loads(text, 0, &json_error);
    if (!json)
        return fail(err, "its meta is not JSON: %s", json_error.text);
    const json_int_t format = json_integer_value(meta_get_field(json, "format"));
    if (format < 1)
        return meta_fail_field("format", "a gsig format number", err);
    if (format > META_FORMAT)
        return fail(err, "is in format %lld, and this gsig reads format %d; use a newer gsig",
                    (long long)format, META_FORMAT);

    const json_t *main = meta_get_field(json, "main"), *columns = meta_get_field(json, "columns"),
                 *transform = meta_get_field(json, "transform");
    if (!json_is_string(main) || json_string_length(main) >= MAX_NAME)
        return meta_fail_field("main", "the name of an array", err);
    snprintf(meta->main, MAX_NAME, "%s", json_string_value(main));
    if (columns && !is_list_of_strings(columns))
        return meta_fail_field("columns", "a list of strings", err);
    if (transform && !json_is_string(json_object_get(transform, "name")))
        return meta_fail_field("transform", "an object with a name", err);
    return summary_decode(json, &(Summary){}, err) && check_depth(json, err);
}

// Another program may have rewritten the columns in any order.
static bool order_columns(const json_t *names, Dataset *dataset, Error *err) {
    for (size_t i = 0; i < json_array_size(names); i++) {
        const char *name = json_string_value(json_array_get(names, i));
        Array *found = dataset_find(dataset, name);
        if (!found || found < dataset->arrays + i)
            return fail(err, "has no array for the column '%s' in its meta", name);
        const Array column = *found;
        *found = dataset->arrays[i];
        dataset->arrays[dataset->column_count++] = column;
        if (column.shape.ndim != 1 || !shape_equal(&column.shape, &dataset->arrays[0].shape))
            return fail(err, "its column '%s' is %s, but columns have one axis, and one length",
                        name, format_shape(&column.shape).text);
    }
    return true;
}

typedef struct {
    const json_t *json;
    Dataset *dataset;
    Summary summary;
    bool is_auxiliary;     // the summary does not describe the current array
    bool has_lost_spacing; // an edit invalidated the pixel spacing; causes a warning
} MetaReader;

// Decodes `list` into `axes`, and sets `*is_declared`, if it is present, has `ndim` axes (-1 for
// any) and is consistent with the summary.
static bool read_declared_axes(MetaReader *self, const json_t *list, const json_t *values, int ndim,
                               Axes *axes, bool *is_declared, Error *err) {
    Axes decoded;
    *is_declared = list != nullptr;
    if (!list)
        return true;
    if (!axes_from_json(list, values, self->dataset, &decoded))
        return meta_fail_field("axes", "a list of axes for each array", err);
    const bool is_summarized =
        axes == &self->dataset->source.axes || (!self->dataset->transform && !self->is_auxiliary);
    *is_declared = (ndim < 0 || decoded.ndim == ndim) &&
                   (!is_summarized || summary_matches_axes(&self->summary, &decoded));
    self->has_lost_spacing |= is_summarized && !*is_declared && axes_are_spatial_grid(&decoded) &&
                              decoded.items[decoded.ndim - 1].unit[0];
    if (*is_declared)
        *axes = decoded;
    return true;
}

// Returns the key of `array` in "axes" and "values". A single array may have been renamed.
static const char *get_array_key(const MetaReader *self, const Array *array) {
    json_t *axes = meta_get_field(self->json, "axes");
    const bool is_single = self->dataset->count == 1 && json_object_size(axes) == 1;
    return is_single ? json_object_iter_key(json_object_iter(axes)) : array->name;
}

void meta_restore_missing_flags(const json_t *meta, const char *key, Array *array) {
    const json_t *missing_value_arrays = meta_get_field(meta, "gaps");
    for (size_t i = 0; i < json_array_size(missing_value_arrays) && !dtype_is_integer(array->dtype);
         i++) {
        const char *name = json_string_value(json_array_get(missing_value_arrays, i));
        if (name && strcmp(name, key) == 0)
            array->has_missing_values = array->may_have_missing_values = true;
    }
}

static bool read_array(MetaReader *self, Array *array, bool *is_declared, Error *err) {
    const json_t *values =
        meta_get_field(meta_get_field(self->json, "values"), get_array_key(self, array));
    const bool is_column = array - self->dataset->arrays < self->dataset->column_count;
    json_t *list =
        json_incref(meta_get_field(meta_get_field(self->json, "axes"), get_array_key(self, array)));
    list = list || !is_column ? list : json_pack("[{}]");
    meta_restore_missing_flags(self->json, get_array_key(self, array), array);
    const bool ok =
        read_declared_axes(self, list, values, array->shape.ndim, &array->axes, is_declared, err);
    json_decref(list);
    return ok;
}

// Any of the arrays may become the main one.
static bool describe_untransformed(MetaReader *self, const Array *main, Error *err) {
    Dataset *dataset = self->dataset;
    const json_t *axes = meta_get_field(self->json, "axes");
    for (dataset->main_index = 0; dataset->main_index < dataset->count; dataset->main_index++) {
        Array *array = dataset_get_main(dataset);
        bool is_declared = false;
        self->is_auxiliary =
            main && array != main &&
            !json_equal(meta_get_field(axes, array->name), meta_get_field(axes, main->name));
        if (!read_array(self, array, &is_declared, err))
            return false;
        if (!is_declared)
            array->axes = summary_get_axes(&self->summary, array->shape.ndim);
        if (!is_declared || !self->is_auxiliary)
            summary_override_axes(&self->summary, dataset);
    }
    return true;
}

// Returns -1 if the number of source axes is unknown.
static int get_source_ndim(const Dataset *dataset, const Array *main) {
    if (dataset->kind && dataset->kind->get_source_shape)
        return dataset->kind->get_source_shape(dataset).ndim;
    return dataset->column_count || !main || dataset_has_subbands(dataset) ? -1 : main->shape.ndim;
}

static bool describe_result(MetaReader *self, const Array *main, Error *err) {
    Dataset *dataset = self->dataset;
    const json_t *source = meta_get_field(self->json, "source");
    const int ndim = get_source_ndim(dataset, main);
    bool is_declared = false;
    if (!read_declared_axes(self, meta_get_field(source, "axes"), meta_get_field(source, "values"),
                            ndim, &dataset->source.axes, &is_declared, err))
        return false;
    if (!is_declared)
        dataset->source.axes = summary_get_axes(
            &self->summary,
            ndim > 0 ? ndim : (int)min64(summary_get_min_ndim(&self->summary), MAX_DIMS));
    const bool is_edited = summary_override_axes(&self->summary, dataset) || !is_declared;

    for (int i = 0; !is_edited && i < dataset->count; i++)
        if (!read_array(self, &dataset->arrays[i], &is_declared, err))
            return false;
    // The description of the transform may have been edited, and takes precedence.
    if (dataset->kind && dataset->kind->assign_axes)
        dataset->kind->assign_axes(dataset);
    return true;
}

void meta_restore_source(const Meta *meta, Dataset *dataset) {
    const json_t *json = meta->json;
    dataset->source = (Source){
        .bits = (int)json_integer_value(meta_get_field(json, "bits")),
        .is_floating_point = json_is_true(meta_get_field(json, "floating")),
        .is_fractional = json_is_true(meta_get_field(json, "fractional")),
        .is_filtered = json_is_true(meta_get_field(json, "filtered")),
        .has_signed_pixels = json_is_true(meta_get_field(json, "signed")),
        .declared_order = axis_order_from_json(meta_get_field(json, "axis_order")),
        .events = dataset_adopt_json(dataset, json_incref(meta_get_field(json, "events"))),
        .header = dataset_adopt_json(dataset, json_incref(meta_get_field(json, "header")))};
}

bool meta_apply(const Meta *meta, const char *file, Dataset *dataset, Error *err) {
    const json_t *json = meta->json;
    MetaReader self = {.json = json, .dataset = dataset};
    if (!summary_decode(json, &self.summary, err) ||
        !order_columns(meta_get_field(json, "columns"), dataset, err))
        return false;
    dataset_adopt_json(dataset, json_incref(self.summary.names));
    meta_restore_source(meta, dataset);
    dataset->transform = json_incref(meta_get_field(json, "transform"));
    dataset->kind = result_kind_find(dataset_get_transform_name(dataset));

    const Array *main = dataset_find(dataset, meta->main);
    if (dataset->transform ? !describe_result(&self, main, err)
                           : !describe_untransformed(&self, main, err))
        return false;
    if (self.has_lost_spacing)
        log_warning(
            "%s: \"axes\" in its meta no longer fits its arrays, so its spacing is left out", file);
    dataset->main_index = main ? (int)(main - dataset->arrays) : -1;
    return true;
}
