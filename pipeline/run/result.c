#include "pipeline/run/result.h"

#include <string.h>
#include <unistd.h>

#include "core/base/runtime.h"
#include "core/data/axes/sample_axis.h"
#include "core/data/dataset/reorder.h"
#include "core/data/dataset/tabulate.h"
#include "core/device_memory.h"
#include "io/csv/events/annotations.h"
#include "io/csv/write/write.h"
#include "pipeline/batch/provenance.h"
#include "pipeline/input/events.h"
#include "pipeline/run/missing_values.h"

static bool has_named_axis_stage(const Pipeline *pipeline) {
    for (int i = 0; i < pipeline->stage_count; i++)
        if (pipeline->stages[i].op->input.axes == WORKING_AXES_NAMED)
            return true;
    return false;
}

// A scalar that passed through a text pipe is read back as a signal of one sample.
static bool is_scalar(const Array *array) {
    return array->shape.ndim == 0 ||
           (array->shape.ndim == 1 && array_get_element_count(array) == 1 &&
            !array->axes.items[0].unit[0] && array->axes.items[0].role == ROLE_TIME);
}

// Signals and matrices have dedicated CSV layouts, so they are not converted to tables.
static bool should_tabulate(const Dataset *dataset, bool uses_named_axes) {
    const Axes *axes = &dataset_get_main(dataset)->axes;
    const Role last = axes_get_from_end(axes, 0)->role;
    if (dataset->transform || dataset->column_count)
        return false;
    const bool is_named = last != ROLE_NONE || axes_get_from_end(axes, 0)->dimension;
    const bool is_signal = axis_is_sample_axis(axes_get_from_end(axes, 0));
    return uses_named_axes
               ? axes->ndim == 0 || (is_named && !is_signal && axes_count_operation_dims(axes) == 1)
               : (last == ROLE_FREQ || last == ROLE_LAG || role_get_family(last) == FAMILY_BATCH) &&
                     axes_count_operation_dims(axes) == 1;
}

static bool choose_format(const Run *run, Dataset *dataset, const Format **format, Error *err) {
    const Destination *destination = &run->plan->destination;
    const bool uses_named_axes = has_named_axis_stage(&run->plan->pipeline);
    Array *array = dataset_get_main(dataset);
    if (uses_named_axes && !dataset->transform && is_scalar(array) && array->shape.ndim &&
        !array_is_stream(array))
        array_drop_axis(array, 0);
    *format = destination->format;
    const bool is_default_format =
        !run->plan->pipeline.settings.format && is_standard_stream(destination->output.text);
    if (uses_named_axes && is_default_format && (dataset->column_count || array->shape.ndim == 0))
        *format = &csv_format;
    if (destination->may_print && !(*format)->is_text &&
        isatty(runtime_get_settings()->output_descriptor)) {
        if (!should_tabulate(dataset, uses_named_axes))
            return fail_usage(err, "not writing %s to a terminal; use -o FILE, a pipe or --to csv",
                              (*format)->name);
        *format = &csv_format;
    }
    return true;
}

static bool read_marks(const Run *run, const Dataset *dataset, json_t **marks, Error *err) {
    const char *path = run->plan->pipeline.settings.marks;
    if (!path)
        return true;
    if (strcmp(path, "events") == 0) {
        *marks = json_incref(dataset->source.events);
        return *marks || fail(err, "it has no events of its own to mark");
    }
    json_t *table = json_incref(run->job->batch->marks);
    if (!table)
        table = annotations_load(path, &run->plan->pipeline.settings.read, err);
    *marks = table ? events_select_rows(table, run->input.source.path,
                                        &run->plan->pipeline.settings, dataset)
                   : nullptr;
    json_decref(table);
    return *marks != nullptr;
}

static bool write_file(Run *run, const char *path, const Format *format, Dataset *dataset,
                       Error *err) {
    const Destination *destination = &run->plan->destination;
    WriteOptions write = run->plan->pipeline.settings.write;
    write.figure.subject =
        is_standard_stream(run->input.source.path) ? nullptr : basename(run->input.source.path);
    write.dims = run->plan->pipeline.settings.read.dims;
    const Provenance provenance = run->job->files->provenance;
    write.command_hash = provenance.command_hash;
    const bool creates_directories =
        destination->kind == DESTINATION_PER_INPUT || destination->splitting_stage >= 0;
    // A stream or a lazy array is computed as it is written.
    const bool is_deferred = dataset_get_main(dataset)->producer != nullptr;
    // The linked files are collected first, so that no allocation can fail after the output is
    // replaced.
    json_t *linked_files = provenance_collect_linked_files(run->job->batch, run->job->files);
    const bool ok = read_marks(run, dataset, &write.figure.marks, err) &&
                    (!creates_directories || create_parent_directories(path, err)) &&
                    io_write(path, format, &write, dataset, err);
    if (ok)
        run_log_elapsed_time(run, is_deferred ? "compute and write" : "write");
    json_decref(write.figure.marks);
    // A single output gets no sidecar file, unless --resume is given.
    const bool allows_sidecar = run->plan->pipeline.settings.resume ||
                                run->job->batch->inputs.is_batch ||
                                destination->splitting_stage >= 0;
    if (ok)
        resume_record_provenance(path, provenance, linked_files, allows_sidecar);
    json_decref(linked_files);
    return ok;
}

// Materializes each array on the device that computes it, so that `result` does not depend on
// `run`.
static bool return_dataset(Run *run, Dataset *dataset, Dataset *result, Error *err) {
    for (Array *array = dataset->arrays; array < dataset->arrays + dataset->count; array++)
        if (!array_move_to_device(array, array->dtype, array_get_device(array), err))
            return false;
    if (!detect_missing_values(get_input_display_name(run->input.source.path),
                               dataset_get_main(dataset), err))
        return false;
    *result = *dataset;
    *dataset = (Dataset){};
    run_log_elapsed_time(run, "compute");
    return true;
}

bool result_write(Run *run, const char *path, Dataset *dataset, Error *err) {
    if (run->job->batch->result)
        return return_dataset(run, dataset, run->job->batch->result, err);
    TablePart *joined = run->job->table;
    const Format *format = nullptr;
    if (!choose_format(run, dataset, &format, err))
        return false;
    // A color array is printed as an image, not as a table with one row per sample.
    const bool is_image = !dataset->transform && !dataset->column_count &&
                          axes_find(&dataset_get_main(dataset)->axes, ROLE_X) >= 0;
    if (format == &csv_format && is_image && !dataset_move_batch_first(dataset, err))
        return false;
    // A lazy array is not materialized just to count its missing values, unless the format cannot
    // store them.
    Array *array = dataset_get_main(dataset);
    const bool is_computed = !array->producer;
    if ((is_computed || !format->supports_non_finite) &&
        !detect_missing_values(get_input_display_name(run->input.source.path), array, err))
        return false;
    if ((joined ? !dataset->column_count
                : format == &csv_format &&
                      should_tabulate(dataset, has_named_axis_stage(&run->plan->pipeline))) &&
        !dataset_tabulate(dataset, !joined, err))
        return false;
    if (!joined)
        return write_file(run, path, format, dataset, err);
    table_part_describe(joined, dataset);
    if (!csv_print_table(joined, dataset, err))
        return false;
    run_log_elapsed_time(run, "write");
    return true;
}
