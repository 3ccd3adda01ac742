#include "io/io.h"

#include <stdio.h>
#include <string.h>

#include "core/data/dataset/auxiliary_arrays.h"
#include "core/data/dataset/matrices.h"
#include "core/data/dataset/reorder.h"
#include "core/data/dataset/table.h"
#include "io/file/input.h"
#include "io/file/output.h"
#include "io/formats.h"
#include "io/netcdf/format.h"
#include "io/resume.h"
#include "io/tables.h"

// A reader leaves `dataset->main` negative if the file does not designate a main array.
static bool select_main_array(Dataset *dataset, const char *requested_name, Error *err) {
    const Array *array = requested_name ? dataset_find(dataset, requested_name) : nullptr;
    if (array)
        dataset->main_index = (int)(array - dataset->arrays);
    if (array || (!requested_name && dataset->main_index >= 0))
        return true;

    char names[512] = "";
    for (int i = 0; i < dataset->count; i++) {
        const size_t length = strlen(names);
        snprintf(names + length, sizeof names - length, "%s%s", i ? ", " : "",
                 dataset->arrays[i].name);
    }
    if (requested_name)
        return fail(err, "has no array '%s'; it holds %s", requested_name, names);
    return fail(err, "holds several arrays (%s); choose one with --array NAME", names);
}

static const Format *select_format(const Input *input, const ReadOptions *options, Error *err) {
    const char *name = options->format_name;
    // UTF-16 with no byte-order mark does not look like text.
    if (name && options->encoding && format_find_by_name(name) == &csv_format)
        return &csv_format;
    if (!name)
        return format_detect(input, err);
    const Format *format = format_find_by_name(name);
    if (!format || !format->read)
        error_set(err, ERROR_USAGE, "gsig cannot read the format '%s'", name);
    else if (format->probe && !format->probe(input))
        error_set(err, ERROR_FAILURE, "is not %s; leave out --from", format->name);
    else
        return format;
    return nullptr;
}

bool io_read_input(Input *input, const ReadOptions *options, Dataset *dataset,
                   const Format **format, Error *err) {
    *format = select_format(input, options, err);
    if (!*format)
        return false;
    const bool is_streamed = options->accepts_stream && (*format)->can_read_pipe;
    if ((!is_streamed && !input_spool(input, INT64_MAX, err)) ||
        !(*format)->read(input, options, dataset, err))
        return false;
    if (dataset_is_sparse(dataset)) {
        dataset->main_index = SPARSE_VALUES;
        return options->accepts_sparse || options->is_listing ||
               fail(err, "is a sparse matrix, which only eigs takes");
    }
    dataset->is_listing = options->is_listing && (*format)->can_list_arrays && !options->array &&
                          dataset->main_index < 0;
    if (dataset->is_listing) {
        dataset->main_index = 0;
        return true;
    }
    // A reader that has already selected the array by its path sets `is_main_explicit`.
    const bool is_selected_by_name =
        dataset->is_main_explicit ||
        (options->array && (!options->is_operand || dataset_find(dataset, options->array)));
    if ((!dataset->is_main_explicit &&
         !select_main_array(dataset, is_selected_by_name ? options->array : nullptr, err)) ||
        (!options->accepts_stream && !dataset_load_stream(dataset, err)))
        return false;
    // Only decoding a stream verifies its declared length.
    if (options->is_listing && array_is_stream(dataset_get_main(dataset)) &&
        !array_load(dataset_get_main(dataset), err))
        return false;
    dataset->is_main_explicit = is_selected_by_name;
    if (dataset->column_count && is_selected_by_name)
        table_isolate_main(dataset);
    const Array *array = dataset_get_main(dataset);
    if (array_get_element_count(array) == 0 && !dataset->column_count)
        return fail(err, "is empty: its shape is %s", format_shape(&array->shape).text);
    return true;
}

bool io_read(const char *path, const ReadOptions *options, Dataset *dataset, const Format **format,
             Error *err) {
    Input input;
    const bool ok =
        input_open(&input, path, err) && io_read_input(&input, options, dataset, format, err);
    input_close(&input);
    if (!ok) {
        error_add_location(err, "%s", get_input_display_name(path));
        dataset_free(dataset);
    }
    return ok;
}

// The writers of the other formats expect channels first.
static bool keeps_axis_order(const Format *format) {
    return format == &npz_format || format == &npy_format || format == &raw_format ||
           format == &netcdf_format || format == &csv_format;
}

bool io_write(const char *path, const Format *format, const WriteOptions *options, Dataset *dataset,
              Error *err) {
    if (!format->write)
        return fail_usage(err, "gsig reads %s but does not write it", format->name);
    if (dataset->column_count && !table_convert_for_format(dataset, format, options, err))
        return false;
    if (!keeps_axis_order(format) && !dataset->transform && !dataset->column_count &&
        !dataset_move_batch_first(dataset, err))
        return false;
    if (dataset_has_subbands(dataset) && !dataset->kind->inverse && dataset->is_main_explicit &&
        format->use != USE_ALL)
        dataset_isolate_main(dataset);
    const bool is_banded = dataset_has_subbands(dataset),
               writes_mosaic = is_banded && format->supports_mosaic && !dataset->is_main_explicit;
    const bool draws_bands = format->use == USE_FIGURE && is_banded && dataset->kind->inverse;
    if (is_banded && format->use != USE_ALL && !dataset->is_main_explicit && !writes_mosaic &&
        !draws_bands)
        return fail(err,
                    "%s holds one array, and there are %d bands; write an npz or MAT file, from "
                    "which --array NAME takes one%s",
                    format->name, dataset->count,
                    dataset->kind->inverse ? ", or invert them with idwt" : "");
    if (is_banded && format->use != USE_ALL && !dataset->kind->trim_subbands(dataset, err))
        return false;
    for (int i = 0; format->requires_flat_names && i < dataset->count; i++)
        for (char *separator; (separator = strpbrk(dataset->arrays[i].name, "/."));)
            *separator = '_';
    // Plain data in NetCDF get their auxiliary coordinates directly from the source file.
    const bool embeds_coordinates =
        format->use == USE_ALL && (format != &netcdf_format || dataset->transform);
    if (embeds_coordinates && !netcdf_embed_auxiliary_coordinates(dataset, err))
        return false;
    Output output;
    const bool ok =
        output_open(&output, path, err) &&
        (!writes_mosaic || dataset->kind->build_mosaic(dataset, err)) &&
        (format->can_write_stream || array_resolve_length(dataset_get_main(dataset), err)) &&
        format->write(&output, options, dataset, err);
    if (ok && output.target[0] && options->command_hash)
        resume_record_command_hash(output.fd, options->command_hash);
    const bool is_committed = ok && output_commit(&output, err);
    output_close(&output);
    return is_committed;
}
