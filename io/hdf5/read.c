// One dataset of an HDF5 file, by its path.
#include <math.h>
#include <string.h>

#include "io/file/encoding.h"
#include "io/hdf5/array.h"
#include "io/hdf5/format.h"
#include "io/hdf5/tasks.h"

typedef struct {
    const Input *input;
    const ReadOptions *options;
    Dataset *dataset;
    RemoteFile *file;
    int array_count;            // of the datasets that are not scalars
    char first_array[PATH_MAX]; // the path of the first of those
    char broken_link[PATH_MAX]; // the path of an external link with no target, or empty
} Reader;

// Names are written to JSON, so a name that is invalid UTF-8 after truncation is replaced.
static Array *add_array(Dataset *dataset, const char *path, const Hdf5NumericInfo *numeric_info,
                        Error *err) {
    const bool is_valid_utf8 = is_utf8(path, strnlen(path, MAX_NAME - 1));
    return dataset_add(dataset, is_valid_utf8 ? path : "data", hdf5_get_dtype(numeric_info),
                       numeric_info->shape, err);
}

static bool list_object(void *state, const char *path, const Hdf5Object *object, Error *err) {
    Reader *self = state;
    if (object->is_broken_link)
        snprintf(self->broken_link, sizeof self->broken_link, "%s", path);
    if (!object->is_numeric)
        return true;
    if (shape_get_element_count(&object->numeric_info.shape) != 1 && self->array_count++ == 0)
        snprintf(self->first_array, sizeof self->first_array, "%s", path);
    return add_array(self->dataset, path, &object->numeric_info, err) != nullptr;
}

static bool attach_selection(const Reader *self, const char *path, const Hdf5Selection *selection,
                             Error *err) {
    if (!selection->object.is_numeric)
        return fail(err,
                    "'%s' is no dataset of numbers with up to %d axes; 'gsig info' lists those",
                    path, MAX_DIMS);
    Dataset *dataset = self->dataset;
    dataset->count = 0;
    dataset->main_index = 0;
    Array *array =
        add_array(dataset, path + strspn(path, "/"), &selection->object.numeric_info, err);
    if (!array)
        return false;
    const json_t *attributes = selection->attributes;
    const char *unit =
        attributes_get_text(attributes, json_object_get(attributes, "unit") ? "unit" : "units");
    unit_set_if_valid(array->axes.values.unit, unit, strlen(unit));
    const Packing packing =
        packing_from_attributes(attributes, array->dtype, NAN, self->options->ignores_fill);
    return remote_attach_array(self->file, self->input, &selection->variable, &packing, array, err);
}

// Succeeds with *exists false if there is no object at `path`.
static bool read_dataset(const Reader *self, const char *path, bool *exists, Error *err) {
    Hdf5Selection selection;
    if (!hdf5_select(self->file, path, &selection, err))
        return false;
    *exists = selection.object.exists;
    const bool ok = !*exists || attach_selection(self, path, &selection, err);
    json_decref(selection.attributes);
    return ok;
}

// If no dataset can be selected, lists them all in the Dataset.
static bool read_file(Reader *self, Error *err) {
    const ReadOptions *options = self->options;
    Dataset *dataset = self->dataset;
    if (options->array && !read_dataset(self, options->array, &dataset->is_main_explicit, err))
        return false;
    if (dataset->is_main_explicit)
        return true;
    dataset->main_index = -1;
    if (!hdf5_visit(self->file, false, list_object, self, err))
        return false;
    const bool has_default = self->array_count == 1 && (!options->array || options->is_operand);
    // The data may be the target of the broken link, so the only other dataset is not a safe
    // default. Selecting the link fails with a message that names its target.
    bool exists = false;
    if (*self->broken_link && (dataset->count == 0 || (has_default && !options->is_listing)))
        return read_dataset(self, self->broken_link, &exists, err);
    if (has_default)
        return read_dataset(self, self->first_array, &exists, err);
    return dataset->count > 0 || fail(err, "holds no dataset of numbers");
}

bool hdf5_read(Input *input, const ReadOptions *options, Dataset *dataset, Error *err) {
    Reader reader = {input, options, dataset, .file = hdf5_open(input, err)};
    if (!reader.file)
        return false;
    const bool ok = read_file(&reader, err);
    remote_release(reader.file);
    return ok;
}
