#include "core/ops/reduce/bands.h"

#include <stdio.h>
#include <string.h>

#include "core/data/dataset/auxiliary_arrays.h"
#include "core/data/dataset/table.h"
#include "core/data/dataset/tabulate.h"

const ResultKind reduce_result = {.name = "reduce", .is_statistics_table = true};

static bool reject_mosaic(Dataset *dataset, Error *err) {
    return fail(err,
                "its %d bands were cut or reduced, and no longer fit in one array; write an npz or "
                "MAT file, from which --array NAME takes one",
                dataset->count);
}

static bool skip_trim(Dataset *dataset, Error *err) {
    (void)dataset;
    (void)err;
    return true;
}

const ResultKind bands_result = {
    .name = "bands", .build_mosaic = reject_mosaic, .trim_subbands = skip_trim};

void bands_clear_inverse(Dataset *dataset) {
    json_t *description = json_pack("{ss sO* sO*}", "name", bands_result.name, "dims",
                                    json_object_get(dataset->transform, "dims"), "levels",
                                    json_object_get(dataset->transform, "levels"));
    dataset_clear_transform(dataset);
    dataset->transform = description;
    dataset->kind = &bands_result;
}

static bool fill_rows(Dataset *table, Dataset *bands, Error *err) {
    const Array *main = dataset_get_main(bands);
    const int64_t count = bands->count, channel_count = array_get_element_count(main),
                  row_count = channel_count * count, size = dtype_get_size(main->dtype);
    int64_t *band = table_add_channel_column(table, channel_count, count, err)
                        ? table_add_column(table, "band", DTYPE_I64, row_count, err)
                        : nullptr;
    int64_t *level = band ? table_add_column(table, "level", DTYPE_I64, row_count, err) : nullptr;
    char *value = level ? table_add_column(table, "value", main->dtype, row_count, err) : nullptr;
    if (!value)
        return false;
    json_t *names = dataset_adopt_json(bands, json_array());
    for (int64_t row = 0; row < row_count; row++) {
        const Array *array = &bands->arrays[row % count];
        const char *digits = array->name + strcspn(array->name, "0123456789");

        band[row] = row % count + 1;
        level[row] = *digits ? strtol(digits, nullptr, 10)
                             : json_integer_value(json_object_get(bands->transform, "levels"));
        json_array_append_new(names, json_string(array->name));
        memcpy(value + row * size, (char *)array->data + row / count * size, size);
    }
    dataset_find(table, "band")->axes.items[0].labels = names;
    table->main_index = table->column_count - 1;
    dataset_get_main(table)->axes.values = main->axes.values;
    return true;
}

bool bands_tabulate(Dataset *dataset, Error *err) {
    // An axis of one sample leaves some bands of cdf53 and cdf97 empty.
    for (int i = dataset->count - 1; i >= 0; i--)
        if (array_get_element_count(&dataset->arrays[i]) == 0)
            dataset_remove(dataset, i);
    const Array *main = dataset_get_main(dataset);
    const json_int_t dims = json_integer_value(json_object_get(dataset->transform, "dims"));
    bool is_compatible = main->shape.ndim <= dataset->source.axes.ndim - dims;
    for (Array *band = dataset->arrays; is_compatible && band < dataset->arrays + dataset->count;
         band++) {
        is_compatible = shape_equal(&band->shape, &main->shape) &&
                        (band->shape.ndim == 0 || axes_get_family(&band->axes) == FAMILY_BATCH ||
                         axes_get_family(&band->axes) == FAMILY_UNNAMED);
        if (!array_cast(band, main->dtype, err))
            return false;
    }
    if (!is_compatible) {
        bands_clear_inverse(dataset);
        return true;
    }
    Dataset table = dataset_from_kind(&reduce_result, nullptr);
    const bool ok = fill_rows(&table, dataset, err) &&
                    table_separate_segments(&table, dataset, main->shape, err);
    if (ok)
        dataset_replace(dataset, &table);
    dataset_free(&table);
    return ok;
}
