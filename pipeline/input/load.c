#include "pipeline/input/load.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "core/base/log.h"
#include "core/base/memory.h"
#include "core/base/runtime.h"
#include "core/data/axes/channels.h"
#include "core/data/dataset/auxiliary_arrays.h"
#include "core/data/dataset/matrices.h"
#include "core/data/dataset/reorder.h"
#include "core/data/dataset/table.h"
#include "core/data/source/luma.h"
#include "io/image/image.h"
#include "pipeline/input/column.h"
#include "pipeline/input/describe.h"
#include "pipeline/input/nodata.h"
#include "pipeline/input/time_range.h"
#include "pipeline/options/channels.h"

bool settings_have_selection(const Settings *settings) {
    return settings->channels || settings->start.value > 0 || settings->duration.value > 0;
}

static bool apply_orientation(const Settings *settings, Dataset *dataset, Error *err) {
    const int orientation = dataset->source.orientation;
    if (orientation < 2 || orientation > 8 || settings->ignores_orientation)
        return true;
    return image_apply_orientation(dataset_get_main(dataset), orientation, err);
}

static bool describe_and_arrange(const char *path, const Settings *settings, Dataset *dataset,
                                 Error *err) {
    if (!describe_input(path, settings, dataset, err))
        return false;
    // A second operand is read for a single stage, so it is arranged here for that stage's --dims.
    const ReadOptions *read = &settings->read;
    if (!read->is_operand || !read->dims || read->is_matrix || dataset->transform)
        return true;
    if (!dataset_move_batch_first(dataset, err))
        return false;
    return read->dims > 1 || dataset_move_time_last(dataset, err);
}

bool load_input(const char *path, const Settings *settings, bool is_lenient, Dataset *dataset,
                const Format **format, Error *err) {
    if (is_standard_stream(path) && isatty(runtime_get_settings()->input_descriptor))
        return fail_usage(err, "it is a terminal; name an input file, or pipe one in");
    ReadOptions options = settings->read;
    options.allows_missing =
        is_lenient || settings->missing != MISSING_REJECT || settings_have_selection(settings);
    options.grid_rate = settings->rate.value, options.time_unit = settings->time_unit;
    options.has_missing_policy = settings->missing != MISSING_REJECT;
    options.is_listing = is_lenient;
    options.ignores_fill = settings->nodata.is_set, options.nodata = settings->nodata.value;
    options.channels = settings->channels, options.resolve_channels = channels_resolve;
    // --column may name an array of the file, which the reader must select, or a channel.
    const bool reads_column = settings->column && !options.array;
    if (reads_column) {
        options.array = settings->column;
        options.is_operand = true;
        options.allows_missing = true;
    }
    if (!io_read(path, &options, dataset, format, err) || dataset->is_listing)
        return dataset->is_listing;
    const char *column = reads_column && dataset->is_main_explicit ? dataset_get_main(dataset)->name
                                                                   : settings->column;
    if (column && !select_column(column, dataset, err))
        return false;
    if (!apply_orientation(settings, dataset, err))
        return false;
    if (!apply_nodata(settings, dataset, err))
        return false;
    return describe_and_arrange(path, settings, dataset, err);
}

static bool choose_array(const ReadOptions *read, Dataset *dataset, Error *err) {
    const Array *array = read->array ? dataset_find(dataset, read->array) : nullptr;
    if (!array)
        return !read->array || read->is_operand || fail(err, "has no array '%s'", read->array);
    dataset->main_index = (int)(array - dataset->arrays);
    dataset->is_main_explicit = true;
    if (dataset->column_count)
        table_isolate_main(dataset);
    return true;
}

// The file's orientation and no-data value were already applied when `source` was read.
static bool load_dataset(const char *name, const Dataset *source, const Settings *settings,
                         Dataset *dataset, Error *err) {
    if (!dataset_shallow_copy(source, dataset, err))
        return false;
    dataset->source.has_channels = false;
    if (dataset_is_sparse(dataset) && !settings->read.accepts_sparse)
        return fail(err, "is a sparse matrix, and this command takes a dense array");
    if (!choose_array(&settings->read, dataset, err))
        return false;
    if (settings->column && !select_column(settings->column, dataset, err))
        return false;
    const Array *array = dataset_get_main(dataset);
    if (array_get_element_count(array) == 0 && !dataset->column_count &&
        !dataset_is_sparse(dataset))
        return fail(err, "is empty: its shape is %s", format_shape(&array->shape).text);
    if (settings->nodata.is_set && !apply_nodata(settings, dataset, err))
        return false;
    return describe_and_arrange(name, settings, dataset, err);
}

bool load_source(const InputSource *source, const Settings *settings, Dataset *dataset,
                 const Format **format, Error *err) {
    *format = nullptr;
    if (source->dataset)
        return load_dataset(source->path, source->dataset, settings, dataset, err);
    return load_input(source->path, settings, false, dataset, format, err);
}

static bool apply_selection(const char *path, const Settings *settings, Dataset *dataset,
                            Selection *selection, Error *err) {
    if (dataset->transform)
        return fail(err,
                    "--channel, --start and --duration select from a signal, not from "
                    "coefficients; give them to %s",
                    dataset_get_transform_name(dataset));
    const Axes *axes = &dataset_get_main(dataset)->axes;
    for (const Axis *axis = axes->items; axis < axes->items + axes->ndim; axis++)
        if (axis->positions != COORDINATES_UNIFORM ||
            (axis->role == ROLE_SEGMENT && settings->channels && axes_find(axes, ROLE_CHANNEL) > 0))
            return fail(err,
                        "--channel, --start and --duration do not select from what has a %s axis; "
                        "use cut --where",
                        role_names[axis->role]);
    if (axes_are_spatial_grid(axes) && (settings->start.value > 0 || settings->duration.value > 0))
        return fail(err, "--start and --duration select from a signal, and this is an image");
    if (array_get_element_count(dataset_get_main(dataset)) == 0)
        return fail(err, "it holds no samples");
    return (!settings->channels || dataset->source.has_channels ||
            channels_resolve(settings->channels, dataset, selection, err)) &&
           time_range_resolve(path, settings, dataset, selection, err) &&
           dataset_select(dataset, selection, err);
}

bool reduce_to_gray(Dataset *dataset, Error *err) {
    if (dataset->transform)
        return fail(err, "--gray is for an image, not for coefficients; give it to %s",
                    dataset_get_transform_name(dataset));
    const Shape *shape = &dataset_get_main(dataset)->shape;
    const Axes *axes = &dataset_get_main(dataset)->axes;
    if (axes_are_spatial_grid(axes) && axes_have_channels(axes) && shape->size[0] > 1 &&
        !image_has_colors(dataset))
        return fail(err,
                    "--gray is for colours, and the first axis of %s is not; pick with --channel",
                    format_shape(shape).text);
    return dataset_load_stream(dataset, err) && dataset_convert_to_luma(dataset, err);
}

bool prepare_input(const char *path, const Settings *settings, Dataset *dataset, Error *err) {
    if (dataset->column_count)
        return (!settings_have_selection(settings) && !settings->gray) ||
               fail(err, "--channel, --gray, --start and --duration do not select from a table");
    const bool needs_order = settings_have_selection(settings) || settings->gray ||
                             settings->missing == MISSING_INTERPOLATE;
    const bool was_in_order = dataset->source.declared_order.count == 0;
    if (needs_order && !dataset->transform && !dataset_move_batch_first(dataset, err))
        return false;
    // A no-data value that the file declares is intentional, such as the sea in an elevation map.
    const bool declares_nodata = dataset->source.has_nodata && !settings->nodata.is_set;
    const MissingPolicy policy =
        declares_nodata && !settings->has_missing ? MISSING_KEEP : settings->missing;
    Selection selection = {};
    int64_t filled_count = 0;
    const bool ok = (!settings_have_selection(settings) ||
                     apply_selection(path, settings, dataset, &selection, err)) &&
                    (policy == MISSING_REJECT ? missing_reject(dataset, &selection, err)
                                              : missing_fill(dataset, policy, settings->read.dims,
                                                             &filled_count, err)) &&
                    (!settings->gray || reduce_to_gray(dataset, err));
    if (ok && filled_count && policy != MISSING_KEEP)
        log_warning("%s: %s %" PRId64 " missing value%s", get_input_display_name(path),
                    policy == MISSING_ZERO ? "zeroed" : "interpolated", filled_count,
                    filled_count == 1 ? "" : "s");
    memory_free(selection.channels);
    return ok && (!was_in_order || dataset_restore_axis_order(dataset, err));
}
