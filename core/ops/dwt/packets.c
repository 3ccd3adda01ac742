#include "core/ops/dwt/packets.h"

#include <math.h>

#include "core/data/axes/channels.h"
#include "core/data/axes/time_axis.h"
#include "core/data/axes/time_frequency.h"
#include "core/ops/dwt/decimated.h"

// Returns the one-level layout that splits a node of `level`.
static DwtLayout make_node_layout(const DwtLayout *layout, int level) {
    DwtLayout node_layout = *layout;
    node_layout.shape = dwt_get_band_shape(layout, level, 0), node_layout.kind = DWT_DECIMATED,
    node_layout.levels = 1;
    return node_layout;
}

// Returns 0 if node `code` is the low half of its parent, and 1 if it is the high half.
static int get_parent_half(int code) {
    return dwt_get_packet_path(code) & 1;
}

static bool split_node(const DwtLayout *layout, DwtBandId band_id, Array *node,
                       const Context *context, Dataset *result, Error *err) {
    if (band_id.level == layout->levels)
        return dataset_adopt(result, dwt_format_band_name(layout, band_id.level, band_id.code).text,
                             node, err);
    const DwtLayout node_layout = make_node_layout(layout, band_id.level);
    Dataset halves = {};
    bool ok = decimated_split(&node_layout, &(Dataset){.arrays = node, .count = 1}, context,
                              &halves, err);
    array_free(node);
    for (int code = 2 * band_id.code; ok && code < 2 * band_id.code + 2; code++)
        ok = split_node(layout, (DwtBandId){band_id.level + 1, code},
                        &halves.arrays[get_parent_half(code)], context, result, err);
    dataset_free(&halves);
    return ok;
}

bool packets_split(const DwtLayout *layout, Array *source, const Context *context, Dataset *result,
                   Error *err) {
    return split_node(layout, (DwtBandId){}, source, context, result, err);
}

static bool join_node(const DwtLayout *layout, DwtBandId band_id, Dataset *nodes,
                      const Context *context, Array *node, Error *err) {
    if (band_id.level == layout->levels) {
        array_move_elements(node, dwt_find_band(nodes, layout, band_id.level, band_id.code));
        return true;
    }
    const DwtLayout node_layout = make_node_layout(layout, band_id.level);
    Array halves[2] = {{.name = "approx"}, {.name = "detail1"}};
    bool ok = true;
    for (int code = 2 * band_id.code; ok && code < 2 * band_id.code + 2; code++)
        ok = join_node(layout, (DwtBandId){band_id.level + 1, code}, nodes, context,
                       &halves[get_parent_half(code)], err);
    node->dtype = precision_get_real_dtype(context->precision), node->shape = node_layout.shape;
    ok = ok && decimated_join(&node_layout, &(Dataset){.arrays = halves, .count = 2}, 0, context,
                              node, err);
    array_free(&halves[0]), array_free(&halves[1]);
    return ok;
}

bool packets_join(const DwtLayout *layout, Dataset *nodes, const Context *context, Array *data,
                  Error *err) {
    return join_node(layout, (DwtBandId){}, nodes, context, data, err);
}

static bool fill_map(const DwtLayout *layout, Dataset *nodes, Array *map, Error *err) {
    const int64_t row_count = dwt_count_band_codes(layout),
                  column_count = shape_get_last_size(&map->shape);
    for (int code = 0; code < row_count; code++) {
        Array *node = dwt_find_band(nodes, layout, layout->levels, code);
        if (!array_cast(node, DTYPE_F64, err))
            return false;
        const int64_t length = shape_get_last_size(&node->shape),
                      first = -llround(dwt_get_band_center(layout, layout->levels, code, 0) /
                                       (double)row_count);
        for (int64_t i = 0; i < array_get_element_count(map) / row_count; i++) {
            const int64_t channel = i / column_count,
                          index =
                              boundary_map_index(BOUNDARY_EDGE, first + i % column_count, length);
            ((double *)map->data)[(channel * row_count + code) * column_count + i % column_count] =
                fabs(((double *)node->data)[channel * length + index]);
        }
    }
    return true;
}

bool packets_make_magnitude_map(Dataset *nodes, Error *err) {
    DwtLayout layout;
    if (!dwt_layout_read(nodes, &layout, err))
        return false;
    const int row_count = dwt_count_band_codes(&layout);
    Shape shape = layout.shape;
    if (shape.ndim == MAX_DIMS)
        return fail(err, "it has too many axes for a picture");
    shape.size[shape.ndim] = ceil_div(shape_get_last_size(&shape), row_count);
    shape.size[shape.ndim++ - 1] = row_count;
    Dataset result = {};
    Array *map = dataset_alloc(&result, "data", DTYPE_F64, shape, err);
    const bool ok = map && fill_map(&layout, nodes, map, err);
    if (ok) {
        Axis time = dataset_make_time_axis(nodes),
             freq = make_frequency_axis(&time, COORDINATES_UNIFORM);
        freq.step = axis_get_rate(&time) / 2 / row_count, freq.start = freq.step / 2;
        axis_resample(&time, 0, row_count);
        map->axes = make_signal_axes(layout.shape.ndim, time);
        axes_insert(&map->axes, layout.shape.ndim - 1, freq);
        axes_set_channel_names(&map->axes, axes_get_channel_names(&nodes->source.axes));
        map->axes.values.quantity = QUANTITY_MAGNITUDE;
        dataset_replace(nodes, &result);
    }
    dataset_free(&result);
    return ok;
}
