// A public dataset's metadata, as JSON text.
#include <stdlib.h>

#include "io/meta/axes_json.h"
#include "io/meta/format1.h"
#include "io/meta/meta.h"
#include "pipeline/api/dataset.h"
#include "pipeline/api/error.h"

GsigStatus gsig_dataset_get_metadata(GsigDataset *dataset, char **json, GsigError *error) {
    *json = nullptr;
    Error err;
    Call call;
    if (!public_dataset_enter(dataset, &call, &err))
        return error_export(false, &err, error);
    if (public_dataset_require_arrays(dataset, &err))
        *json = meta_encode(&dataset->data, &err);
    public_dataset_leave(dataset, &call);
    return error_export(*json != nullptr, &err, error);
}

// Adds the keys that a file always has. The summary keys are derived from "axes", because their
// defaults would otherwise override it.
static void add_default_keys(json_t *meta, const char *main_name, Dataset *dataset) {
    json_object_update_missing_new(meta, json_pack("{si ss}", "format", 1, "main", main_name));
    const char *name = json_string_value(json_object_get(meta, "main"));
    Array *main = name ? dataset_find(dataset, name) : nullptr;
    if (!main || meta_get_field(meta, "transform"))
        return;
    const json_t *list = meta_get_field(meta_get_field(meta, "axes"), name);
    Axes axes;
    if (!list || !axes_from_json(list, nullptr, dataset, &axes) || axes.ndim != main->shape.ndim)
        return;
    main->axes = axes;
    dataset->main_index = (int)(main - dataset->arrays);
    json_t *summary = json_object();
    summary_encode(dataset, summary);
    json_object_update_missing_new(meta, summary);
}

static bool validate_axis_counts(json_t *meta, const Dataset *dataset, Error *err) {
    const char *name = nullptr;
    json_t *list = nullptr;
    json_object_foreach(meta_get_field(meta, "axes"), name, list) {
        const Array *array = dataset_find(dataset, name);
        if (!array)
            return fail(err, "\"axes\" describes '%s', but there is no such array", name);
        if (json_is_array(list) && json_array_size(list) != (size_t)array->shape.ndim)
            return fail(err, "\"axes\" lists %zu axes for '%s', but its shape is %s",
                        json_array_size(list), name, format_shape(&array->shape).text);
    }
    return true;
}

// Fills the empty `result` with the arrays of `source`, and the metadata `meta`.
static bool describe_arrays(const Dataset *source, json_t *meta, Dataset *result, Error *err) {
    for (int i = 0; i < source->count; i++) {
        const Array *array = &source->arrays[i];
        Array *copy = dataset_add(result, array->name, array->dtype, array->shape, err);
        if (!copy)
            return false;
        array_set_buffer(copy, buffer_ref(array->buffer));
    }
    if (!validate_axis_counts(meta, result, err))
        return false;
    add_default_keys(meta, dataset_get_main(source)->name, result);
    char *text = json_dumps(meta, 0);
    if (!text)
        return fail_memory(err, "not enough memory");
    Meta decoded = {};
    bool ok = meta_decode(text, &decoded, err);
    if (ok)
        ok = meta_apply(&decoded, "the dataset", result, err);
    if (ok && result->main_index < 0)
        ok = fail(err, "\"main\" is '%s', but there is no such array", decoded.main);
    json_decref(decoded.json);
    free(text);
    return ok;
}

static bool set_metadata(GsigDataset *self, const char *text, Error *err) {
    if (!public_dataset_require_arrays(self, err))
        return false;
    if (!public_dataset_materialize(self, err))
        return false;
    json_error_t syntax_error;
    json_t *meta = json_loads(text, 0, &syntax_error);
    if (!meta)
        return fail_usage(err, "the metadata is not JSON: %s", syntax_error.text);
    Dataset result = {};
    const bool ok = json_is_object(meta) ? describe_arrays(&self->data, meta, &result, err)
                                         : fail(err, "the metadata is not a JSON object");
    json_decref(meta);
    dataset_free(ok ? &self->data : &result);
    if (ok)
        self->data = result;
    else if (err->kind == ERROR_FAILURE)
        err->kind = ERROR_USAGE;
    return ok;
}

GsigStatus gsig_dataset_set_metadata(GsigDataset *dataset, const char *json, GsigError *error) {
    Error err;
    Call call;
    if (!public_dataset_enter(dataset, &call, &err))
        return error_export(false, &err, error);
    const bool ok = set_metadata(dataset, json, &err);
    public_dataset_leave(dataset, &call);
    return error_export(ok, &err, error);
}
