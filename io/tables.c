#include "io/tables.h"

#include <math.h>
#include <string.h>

#include "core/data/array/read_doubles.h"
#include "core/data/dataset/table.h"
#include "io/image/image.h"
#include "io/plot/figure.h"

// Unlike dataset_replace, this also discards the source metadata.
static void replace_table(Dataset *table, Dataset *result) {
    dataset_free(table);
    *table = *result;
}

static bool fill_matrix(Dataset *table, double *cells, Error *err) {
    for (int column = 0; column < table->column_count; column++) {
        Array *array = &table->arrays[column];
        if (dtype_is_complex(array->dtype))
            return fail(err,
                        "the column '%s' is complex, and a matrix of a table is real; use "
                        "-o FILE.npz or -o FILE.csv",
                        array->name);
        if (!array_load(array, err))
            return false;
        for (int64_t row = 0, row_count = table_get_row_count(table); row < row_count; row++)
            array_read_doubles(array, row, 1, &cells[row * table->column_count + column]);
    }
    return true;
}

static bool make_matrix(Dataset *table, Error *err) {
    Dataset result = {};
    Array *matrix = dataset_add(&result, "data", DTYPE_F64,
                                (Shape){2, {table_get_row_count(table), table->column_count}}, err);
    const bool ok = matrix && array_alloc(matrix, err) && fill_matrix(table, matrix->data, err);
    if (ok)
        replace_table(table, &result);
    else
        dataset_free(&result);
    return ok;
}

static bool narrow_labels(Array *labels, int bits, Error *err) {
    double extremes[2];
    if (!array_load(labels, err))
        return false;
    image_find_extremes(labels, array_get_element_count(labels), extremes);
    if (extremes[1] >= ldexp(1, bits))
        return fail(err,
                    "the labels go up to %.0f, and do not fit in %d bits; use -o FILE.tif, "
                    "without --bits",
                    extremes[1], bits);
    return array_cast(labels, bits == 8 ? DTYPE_U8 : DTYPE_U16, err);
}

// Labels are identifiers, not intensities, so they are written unchanged or the write fails.
static bool make_label_image(Dataset *table, bool is_png, const WriteOptions *options, Error *err) {
    if (options->rescale)
        return fail_usage(err, "--rescale would change the labels; to look at them, pipe --to npy "
                               "into 'gsig convert --rescale'");
    if (options->bits > 16)
        return fail_usage(err, "--bits above 16 would change the labels; leave it out");
    dataset_isolate_main(table);
    Array *labels = dataset_get_main(table);
    if (labels->shape.ndim == 1)
        labels->shape = (Shape){2, {1, labels->shape.size[0]}};
    if (is_png && labels->shape.ndim > 2)
        return fail(err, "a PNG holds one plane of labels, not %s; use -o FILE.tif",
                    format_shape(&labels->shape).text);
    if (!axes_are_spatial_grid(&labels->axes))
        labels->axes = make_spatial_axes(labels->shape.ndim, labels->shape.ndim == 2 ? 2 : 3);
    const int bits = options->bits ? options->bits : is_png ? 16 : 0;
    return !bits || narrow_labels(labels, bits, err);
}

bool table_fail_format(const Format *format, Error *err) {
    return fail_usage(err,
                      "the result is a table, which %s cannot hold; write csv, npz, npy or mat",
                      format->name);
}

bool table_convert_for_format(Dataset *table, const Format *format, const WriteOptions *options,
                              Error *err) {
    const bool has_labels = table->main_index >= table->column_count,
               is_png = format->use == USE_FIGURE;
    if (format->table == TABLE_COLUMNS)
        return true;
    if ((format->table == TABLE_MATRIX || format->table == TABLE_LABELS) && has_labels) {
        dataset_isolate_main(table);
        return true;
    }
    if (format->table == TABLE_MATRIX)
        return make_matrix(table, err);
    if (is_png && figure_exists(table))
        return true;
    if (format->table == TABLE_PIXELS && has_labels)
        return make_label_image(table, is_png, options, err);
    return table_fail_format(format, err);
}
