#include "pipeline/input/split.h"

#include "core/base/memory.h"
#include "core/data/axes/channels.h"
#include "core/data/axes/coordinates.h"
#include "core/ops/cut/cut.h"
#include "pipeline/options/channels.h"

// Returns the axis that --channel selects from; -1 for single-channel segments.
static int find_channel_axis(const Axes *axes) {
    return axes->items[0].role == ROLE_SEGMENT ? axes_find(axes, ROLE_CHANNEL) : 0;
}

static bool select_segment_channels(const char *list, int axis_index, Dataset *dataset,
                                    Error *err) {
    const Array *array = dataset_get_main(dataset);
    Array channels = {
        .shape = {2, {array->shape.size[axis_index], 1}},
        .axes = {.ndim = 2, .items = {array->axes.items[axis_index], make_time_axis(0, "")}}};
    Selection selection = {};
    if (!channels_resolve(list, &(Dataset){.arrays = &channels, .count = 1}, &selection, err))
        return false;
    const AxisSelector selector = {
        axes_get_name(&array->axes, axis_index),
        .index_range = {.count = selection.channel_count, .indices = selection.channels}};
    return cut_dataset(&(AxisSelectorList){{selector}, 1}, dataset, err);
}

// The frames of a stack count as channels if `dims` excludes their axis.
static bool select_channels(const char *list, int dims, Dataset *dataset, Error *err) {
    Array *array = dataset_get_main(dataset);
    if (find_channel_axis(&array->axes) > 0)
        return select_segment_channels(list, find_channel_axis(&array->axes), dataset, err);
    if (array->shape.ndim > dims && !axes_have_channels(&array->axes)) {
        array->axes.items[0] = (Axis){.role = ROLE_CHANNEL};
        array->axes.values.labels = nullptr;
    }
    Selection selection = {.count = shape_get_last_size(&array->shape)};
    const bool ok = channels_resolve(list, dataset, &selection, err) &&
                    dataset_select(dataset, &selection, err);
    memory_free(selection.channels);
    return ok;
}

bool split_channels(const ChannelSplit *split, Dataset *input, Dataset *second_operand,
                    Error *err) {
    const char *input_channels = split->operand_channels ? split->input_channels : "1",
               *operand_channels = split->operand_channels ? split->operand_channels : "2";
    Array *source = dataset_get_main(input);
    const int axis_index = find_channel_axis(&source->axes);
    if (axis_index < 0)
        return fail(err,
                    "%s needs two signals, and its segments have one channel; name a second file, "
                    "or pair the segments with --with next",
                    split->command);
    if (!split->operand_channels && (source->shape.ndim < 2 || source->shape.size[axis_index] != 2))
        return fail(err,
                    "%s needs two signals: name a second file, or two channels with --channel A "
                    "--with-channel B",
                    split->command);
    Array *copy = dataset_add(second_operand, source->name, source->dtype, source->shape, err);
    if (!copy || !array_load(source, err) || !array_alloc(copy, err))
        return false;
    memory_copy(copy->data, source->data, array_get_byte_count(source));
    copy->axes = source->axes, copy->has_missing_values = source->has_missing_values;
    second_operand->labels = json_incref(input->labels);
    return select_channels(operand_channels, split->dims, second_operand, err) &&
           (!input_channels || select_channels(input_channels, split->dims, input, err));
}
