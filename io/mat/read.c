// Selects the variables of a MAT file that form the dataset, and infers their axes.
#include <inttypes.h>
#include <math.h>
#include <string.h>
#include <strings.h>

#include "core/base/log.h"
#include "core/base/memory.h"
#include "core/data/axes/channels.h"
#include "core/data/axes/time_axis.h"
#include "core/data/dataset/matrices.h"
#include "io/image/image.h"
#include "io/mat/mat.h"
#include "io/mat/sparse.h"
#include "io/mat/values.h"
#include "io/meta/meta.h"

enum {
    MAX_META_LENGTH = 1 << 24,
    MIN_TALL_RATIO = 16, // a matrix with this many rows per column is read as (samples, channels)
};

typedef struct {
    MatFile file;
    const ReadOptions *options;
    Dataset *dataset;
    const Variable *meta, *rate; // or nullptr
    json_t *order;               // from meta, or nullptr; owned
    Meta declared_meta;
    double fs; // the value of `rate`; 0 to use the rate in meta
} Reader;

static const Variable *find_variable(const Reader *reader, const char *name) {
    const Listing *listing = &reader->file.listing;
    // If two variables have the same name, MATLAB uses the later one.
    for (int i = listing->count - 1; name && i >= 0; i--)
        if (strcmp(listing->variables[i].name, name) == 0)
            return &listing->variables[i];
    return nullptr;
}

// A variable named meta that gsig did not write is treated as ordinary text.
static bool read_meta(Reader *reader, Error *err) {
    const Variable *meta = find_variable(reader, "meta");
    const int64_t length = meta ? shape_get_element_count(&meta->shape) : 0;
    if (length < 1 || length > MAX_META_LENGTH || meta->class_type != MAT_C_CHAR ||
        meta->is_complex || reader->file.listing.version == MAT_VERSION_4)
        return true;
    char *text = variable_read_text(&reader->file, meta, err);
    bool ok = text != nullptr;
    if (ok && strstr(text, "\"" MAT_AXES_KEY "\"")) {
        json_t *root = json_loads(text, 0, nullptr);
        reader->meta = meta;
        reader->order = json_incref(json_object_get(root, MAT_AXES_KEY));
        json_decref(root);
        ok = meta_decode(text, &reader->declared_meta, err);
    }
    memory_free(text);
    return ok;
}

// Searches the struct whose path is the first `prefix_length` characters of `path`, or the top
// level if that is 0.
static const Variable *find_rate_in(const Reader *reader, const char *path, size_t prefix_length) {
    const Listing *listing = &reader->file.listing;
    for (int i = 0; i < listing->count; i++) {
        const Variable *variable = &listing->variables[i];
        if (strncmp(variable->name, path, prefix_length) == 0 &&
            strcasecmp(variable->name + prefix_length, "fs") == 0 &&
            !variable_get_unsupported_reason(variable) && !variable->is_complex &&
            shape_get_element_count(&variable->shape) == 1 &&
            !json_object_get(reader->order, variable->name))
            return variable;
    }
    return nullptr;
}

// Searches the structs that enclose the field `path`, innermost first, and then the top level.
static const Variable *find_rate(const Reader *reader, const char *path) {
    for (size_t length = strlen(path); length > 0; length--) {
        const Variable *rate =
            path[length - 1] == '.' ? find_rate_in(reader, path, length) : nullptr;
        if (rate)
            return rate;
    }
    return find_rate_in(reader, path, 0);
}

static bool read_rate(Reader *reader, const char *path, const json_t *meta, Error *err) {
    // A transform's frequencies were computed from the rate in meta, so `fs` cannot override it.
    const Variable *variable = reader->rate = find_rate(reader, path);
    if (!variable || json_is_object(json_object_get(meta, "transform")))
        return true;
    Array scalar = {.dtype = variable_get_dtype(variable)};
    const bool ok = variable_load(&reader->file, variable, &(MatOrder){}, &scalar, err);
    double rate = 0;
    if (ok)
        dtype_convert(&rate, DTYPE_F64, scalar.data, scalar.dtype, 1);
    array_free(&scalar);
    const char *name = reader->file.input->name;
    if (ok && !(rate > 0 && isfinite(rate))) {
        log_warning("%s: '%s' is %g, which is no sample rate, and is left out", name,
                    variable->name, rate);
    } else if (ok && rate != json_number_value(json_object_get(meta, "rate"))) {
        log_warning("%s: '%s' gives the sample rate, %.10g", name, variable->name, rate);
        reader->fs = rate;
    }
    return ok;
}

// Writes a list such as "'s' (a struct), 'unit' (text)" to `text`, or "" if there are none.
static void format_unsupported_variables(const Reader *reader, char *text, size_t size) {
    const Listing *listing = &reader->file.listing;
    size_t length = 0;
    *text = '\0';
    for (int i = 0; i < listing->count && length < size; i++) {
        const Variable *variable = &listing->variables[i];
        if (variable_get_unsupported_reason(variable) && variable != reader->meta &&
            !variable->is_field)
            length += snprintf(text + length, size - length, "%s'%s' (%s)", length ? ", " : "",
                               variable->name, variable_get_unsupported_reason(variable));
    }
    if (length >= size)
        memcpy(text + size - sizeof "...", "...", sizeof "...");
}

static bool add_array(Reader *reader, const Variable *variable, const MatOrder *order, Error *err) {
    Shape shape;
    if (!order_get_array_shape(order, &variable->shape, &shape))
        return fail(err, "'%s' is %s, which has more axes than its meta says; save it without meta",
                    variable->name, format_shape(&variable->shape).text);
    Array *array =
        dataset_add(reader->dataset, variable->name, variable_get_dtype(variable), shape, err);
    return array && variable_load(&reader->file, variable, order, array, err);
}

static bool is_vector(const Shape *sizes) {
    return sizes->ndim < 2 || (sizes->ndim == 2 && (sizes->size[0] == 1 || sizes->size[1] == 1));
}

static bool is_image(const Variable *variable) {
    const Shape *sizes = &variable->shape;
    const DType dtype = variable_get_dtype(variable);
    return (dtype == DTYPE_U8 || dtype == DTYPE_U16) && !variable->is_logical &&
           (sizes->ndim == 2 || (sizes->ndim == 3 && sizes->size[2] == 3));
}

// Infers `axes` for a variable without meta, and returns its axis order.
static MatOrder infer_axes(Reader *reader, const Variable *variable, Axes *axes) {
    Dataset *dataset = reader->dataset;
    const Shape *sizes = &variable->shape;
    const char *file = reader->file.input->name;
    const int64_t row_count = sizes->size[0], column_count = sizes->size[1];
    const int requested_dims = reader->options->dims, dims = requested_dims ? requested_dims
                                                             : reader->options->is_matrix
                                                                 ? 2
                                                                 : reader->fs > 0;
    if (is_vector(sizes) && dims < 2) {
        *axes = make_signal_axes(1, make_time_axis(0, ""));
        return order_make_batch_last(1, 1);
    }
    const bool is_tall =
        dims == 0 && row_count / MIN_TALL_RATIO >= column_count && !is_image(variable);
    if (sizes->ndim == 2 && (dims == 1 || is_tall)) {
        const bool is_column_per_channel = row_count >= column_count;
        log_warning("%s: '%s' is read as %" PRId64 " channels, one in each %s", file,
                    variable->name, is_column_per_channel ? column_count : row_count,
                    is_column_per_channel ? "column" : "row");
        *axes = make_signal_axes(2, make_time_axis(0, ""));
        return order_make_batch_last(2, is_column_per_channel ? 1 : 2);
    }
    if (is_image(variable) && (dims == 0 || dims == 2)) {
        *axes = make_spatial_axes(sizes->ndim, 2);
        dataset->source.bits = 8 * dtype_get_size(variable_get_dtype(variable));
        axes_set_channel_names(
            axes, dataset_adopt_json(dataset, image_make_channel_names(sizes->ndim == 3 ? 3 : 1)));
        return order_make_batch_last(sizes->ndim, 2);
    }
    if (reader->options->is_volume && dims == 3)
        return order_make_batch_last(sizes->ndim, 2);
    dataset->source.has_matlab_axes = true;
    if (sizes->ndim > 2 && dims != 2)
        dataset_mark_pages_last(dataset);
    return order_make_batch_last(sizes->ndim, dims ? dims : MAX_DIMS);
}

static bool is_candidate(const Reader *reader, const Variable *variable, int64_t min_count) {
    const int64_t count = shape_get_element_count(&variable->shape);
    return !variable_get_unsupported_reason(variable) && variable != reader->rate &&
           (!variable->is_field || (reader->file.has_fields && count > 1)) &&
           (count >= min_count || count < 0);
}

// Reads `selected`, or else the only array, the only scalar or the only empty variable, in that
// order. If there are several, adds only their names to the dataset, for the caller to list.
static bool read_plain(Reader *reader, const Variable *selected, Error *err) {
    const Listing *listing = &reader->file.listing;
    Dataset *dataset = reader->dataset;
    const bool is_unknown_name =
        !selected && reader->options->array && !reader->options->is_operand;
    for (int min_count = 2; !selected && min_count >= 0 && dataset->count == 0; min_count--)
        for (int i = 0; i < listing->count; i++)
            if (is_candidate(reader, &listing->variables[i], min_count) &&
                !dataset_add(dataset, listing->variables[i].name, DTYPE_U8, (Shape){}, err))
                return false;
    if (!selected && (dataset->count != 1 || is_unknown_name)) {
        dataset->main_index = -1;
        return true;
    }
    selected = selected ? selected : find_variable(reader, dataset->arrays[0].name);
    if (variable_get_unsupported_reason(selected))
        return fail(err, "has two variables named '%s'", selected->name);
    dataset->count = 0;
    Axes axes = {.ndim = selected->shape.ndim};
    const MatOrder order = infer_axes(reader, selected, &axes);
    if (!add_array(reader, selected, &order, err))
        return false;
    dataset->arrays[0].axes = axes;
    return true;
}

static bool read_with_meta(Reader *reader, Error *err) {
    const char *name = nullptr;
    json_t *list = nullptr;
    json_object_foreach(reader->order, name, list) {
        const Variable *variable = find_variable(reader, name);
        MatOrder order;
        if (!order_from_json(list, &order))
            return fail(err, "\"" MAT_AXES_KEY "\" in its meta gives '%s' no order of axes", name);
        if (variable && !variable_get_unsupported_reason(variable) &&
            !add_array(reader, variable, &order, err))
            return false;
    }
    Dataset *dataset = reader->dataset;
    if (!meta_apply(&reader->declared_meta, reader->file.input->name, dataset, err))
        return false;
    return dataset->main_index >= 0 || (reader->options->array && dataset->count > 0) ||
           fail(err,
                "has no array '%s', which its meta names as the main one; choose one with "
                "--array NAME",
                reader->declared_meta.main);
}

// Returns the number of candidate arrays, and sets `last` to the last one.
static int count_arrays(const Reader *reader, const Variable **last) {
    int count = 0;
    for (int i = 0; i < reader->file.listing.count; i++)
        if (is_candidate(reader, &reader->file.listing.variables[i], 2))
            count++, *last = &reader->file.listing.variables[i];
    return count;
}

// Sets `selected` to the sparse matrix to read by default, if there is one.
static bool choose_sparse(const Reader *reader, const Variable **selected, Error *err) {
    const Listing *listing = &reader->file.listing;
    const Variable *other = nullptr, *sparse = nullptr;
    count_arrays(reader, &other);
    if ((other && !reader->options->accepts_sparse) || reader->options->array ||
        listing->version == MAT_VERSION_4)
        return true;
    for (int i = 0; i < listing->count; i++)
        if (listing->variables[i].class_type == MAT_C_SPARSE)
            other = sparse ? sparse : other, sparse = &listing->variables[i];
    *selected = sparse;
    return !sparse || !other ||
           fail(err, "holds several arrays, such as %s and %s; choose one with --array NAME",
                sparse->name, other->name);
}

static bool read_variables(Reader *reader, Error *err) {
    // Structs are expanded only if the top level does not identify the array.
    const char *requested = reader->options->array;
    const Variable *selected = find_variable(reader, requested), *single_array = nullptr;
    if ((requested ? !selected || variable_has_fields(selected)
                   : count_arrays(reader, &single_array) != 1) &&
        !mat_list_fields(&reader->file, err))
        return false;
    selected = find_variable(reader, requested);
    if (!choose_sparse(reader, &selected, err))
        return false;
    if (selected && selected->class_type == MAT_C_SPARSE &&
        reader->file.listing.version != MAT_VERSION_4)
        return mat_read_sparse(&reader->file, selected, reader->dataset, err);
    const char *path = selected                                   ? selected->name
                       : count_arrays(reader, &single_array) == 1 ? single_array->name
                                                                  : "";
    const Variable *field =
        selected && variable_has_fields(selected) ? reader->file.listing.variables : nullptr;
    for (; field && field < reader->file.listing.variables + reader->file.listing.count; field++)
        if (field->is_field && is_candidate(reader, field, 2) &&
            strncmp(field->name, requested, strlen(requested)) == 0)
            return fail(err, "'%s' is a struct; name a field, such as --array %s", requested,
                        field->name);
    if (selected && variable_get_unsupported_reason(selected))
        return fail(err, "'%s' is %s; save its numbers as a plain array", selected->name,
                    variable_get_unsupported_reason(selected));
    if (!read_meta(reader, err))
        return false;
    // meta does not describe a variable that was added after gsig wrote the file.
    const bool has_meta =
        reader->meta && (!selected || json_object_get(reader->order, selected->name));
    if (!read_rate(reader, path, has_meta ? reader->declared_meta.json : nullptr, err) ||
        !(has_meta ? read_with_meta(reader, err) : read_plain(reader, selected, err)))
        return false;
    Dataset *dataset = reader->dataset;
    const Array *array = selected ? dataset_find(dataset, selected->name) : nullptr;
    if (array)
        dataset->main_index = (int)(array - dataset->arrays);
    if (reader->fs > 0 && dataset->count > 0 && dataset->main_index >= 0)
        dataset_set_rate(dataset, reader->fs);

    char skipped[400];
    format_unsupported_variables(reader, skipped, sizeof skipped);
    if (reader->dataset->count == 0)
        return fail(err, "holds no array of numbers%s%s", *skipped ? ", only " : "", skipped);
    if (*skipped && !selected && reader->dataset->main_index >= 0 && !strchr(path, '.'))
        log_warning("%s: left out %s", reader->file.input->name, skipped);
    return true;
}

bool mat_read(Input *input, const ReadOptions *options, Dataset *dataset, Error *err) {
    Reader reader = {.options = options, .dataset = dataset};
    const bool ok = mat_open(&reader.file, input, err) && read_variables(&reader, err);
    json_decref(reader.order);
    json_decref(reader.declared_meta.json);
    mat_close(&reader.file);
    return ok;
}
