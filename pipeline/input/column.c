#include "pipeline/input/column.h"

#include <string.h>

#include "core/data/axes/channels.h"
#include "core/data/dataset/auxiliary_arrays.h"
#include "core/data/dataset/select.h"
#include "core/data/dataset/table.h"
#include "pipeline/options/words.h"

// Returns the channel names of a plain signal, which are the columns of its CSV; otherwise nullptr.
static const json_t *get_channel_names(const Dataset *dataset) {
    if (dataset->column_count || dataset->transform || dataset->count > 1)
        return nullptr;
    return axes_get_channel_names(&dataset_get_main(dataset)->axes);
}

static WordList list_columns(const Dataset *dataset) {
    const json_t *channels = get_channel_names(dataset);
    const size_t count = channels ? json_array_size(channels) : (size_t)dataset->count;
    WordList list = {};
    for (size_t i = 0; i < count; i++) {
        const char *name =
            channels ? json_string_value(json_array_get(channels, i)) : dataset->arrays[i].name;
        if (name)
            word_list_append(&list, name);
    }
    return list;
}

static bool select_channel(const char *name, Dataset *dataset, Error *err) {
    const json_t *channels = get_channel_names(dataset);
    for (int64_t i = 0; i < (int64_t)json_array_size(channels); i++) {
        const char *label = json_string_value(json_array_get(channels, i));
        if (!label || strcmp(label, name) != 0)
            continue;
        if (dataset_get_channel_count(dataset) == 1)
            return true;
        const int64_t length = shape_get_last_size(&dataset_get_main(dataset)->shape);
        Selection selection = {.channels = &i, .channel_count = 1, .count = length};
        if (length == UNKNOWN_LENGTH)
            selection.count = (int64_t)1 << 53; // Selects every sample.
        return dataset_select(dataset, &selection, err);
    }
    return fail(err, "--column: there is no column or array '%s'; choose one of %s", name,
                list_columns(dataset).text);
}

bool select_column(const char *name, Dataset *dataset, Error *err) {
    const Array *array = dataset_find(dataset, name);
    if (!array)
        return select_channel(name, dataset, err);
    if (array_get_element_count(array) == 0)
        return fail(err, "--column: '%s' is empty: its shape is %s", name,
                    format_shape(&array->shape).text);
    if (array != dataset_get_main(dataset))
        dataset_clear_bit_depth(dataset);
    dataset->main_index = (int)(array - dataset->arrays);
    dataset->is_main_explicit = true;
    if (dataset->column_count) {
        table_isolate_main(dataset);
        return true;
    }
    if (dataset_has_subbands(dataset))
        return isolate_selected_band(dataset, err);
    dataset_drop_unrelated_arrays(dataset);
    dataset_clear_transform(dataset);
    dataset->is_main_explicit = false;
    return true;
}

bool reject_table(const char *operator_name, const char *option, const Dataset *dataset,
                  Error *err) {
    if (!dataset->column_count)
        return true;
    return fail(err,
                "%s takes a signal or an image, not a table; %s NAME takes one of its columns: %s",
                operator_name, option, list_columns(dataset).text);
}

bool isolate_selected_band(Dataset *dataset, Error *err) {
    if (!dataset->is_main_explicit || !dataset_has_subbands(dataset))
        return true;
    const bool ok = dataset->kind->trim_subbands(dataset, err);
    dataset_isolate_main(dataset);
    return ok;
}
