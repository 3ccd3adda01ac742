#include <inttypes.h>
#include <stdio.h>

#include "core/base/memory.h"
#include "core/data/dataset/matrices.h"
#include "core/data/dataset/table.h"
#include "core/data/dataset/tabulate.h"
#include "core/ops/detect/coordinates.h"
#include "core/ops/detect/cuts.h"
#include "core/ops/detect/detect.h"
#include "core/ops/detect/labels.h"
#include "core/ops/detect/strip_merge.h"
#include "core/ops/detect/strongest.h"

// Sets `connectivity` to the number of axes along which two neighbours may differ at once.
static bool choose_connectivity(int64_t requested, int dims, int *connectivity, Error *err) {
    static const int neighbours[AXES][AXES] = {{2}, {4, 8}, {6, 18, 26}};
    static const char *const choices[AXES] = {"2", "4 or 8", "6, 18 or 26"};
    for (*connectivity = dims; *connectivity > 0; --*connectivity)
        if (!requested || requested == *connectivity ||
            requested == neighbours[dims - 1][*connectivity - 1])
            return true;
    return fail(err, "in %d-D, --connectivity is %s, not %" PRId64, dims, choices[dims - 1],
                requested);
}

static bool convert_area_to_elements(const RegionsParams *params, const Axes *axes, int dims,
                                     int64_t *element_count, Error *err) {
    const Measure *area = &params->min_area;
    double count = area->value;
    if (area->unit[0] && params->area_dims != dims)
        return fail(err, "its regions are %d-D, so --min-area is in %s%.0d", dims, area->unit,
                    dims > 1 ? dims : 0);
    for (int reverse_index = 0; area->unit[0] && reverse_index < dims; reverse_index++) {
        Measure side = *area;
        side.value = 1;
        double samples = 0;
        if (!axis_convert_length(axes_get_from_end(axes, reverse_index), side, &samples, err))
            return false;
        count *= samples;
    }
    // The factor allows for the rounding error of each side's length.
    *element_count = (int64_t)fmin(ceil(count * (area->unit[0] ? 1 - 1e-10 : 1)), 0x1p62);
    return true;
}

static bool collect_regions(List *regions, Tiles *tiles, Error *err) {
    Detector *detector = &tiles->detector;
    const int64_t count = detector->retained_count;
    RegionStats *results =
        detector_fetch(detector, detector->work.retained_regions, count * sizeof *results, err);
    if (!results || !tiles->is_tiled) {
        *regions = results ? (List){.items = results, .count = count} : *regions;
        return results != nullptr;
    }
    RegionStats *added = list_extend(regions, count, sizeof *added, err);
    for (int64_t i = 0; added && i < count; i++)
        added[i] = results[i], translate_region_stats(&added[i], tiles);
    return added != nullptr;
}

static bool search_regions(const RegionsParams *params, const CutRequest *request, Tiles *tiles,
                           const Context *context, List *regions, Error *err) {
    const Field *full_field = &tiles->full_field;
    const bool uses_strips = tiles_are_strips(tiles);
    int connectivity = 0;
    StripMerger merger = {.regions = regions};
    bool ok =
        choose_connectivity(params->connectivity, full_field->dims, &connectivity, err) &&
        convert_area_to_elements(params, &tiles->axes, full_field->dims, &merger.min_area, err);
    merger.is_diagonal = connectivity > 1;
    for (int64_t plane = 0; ok && plane < max64(1, full_field->plane_count);
         plane += tiles->plane_count) {
        Cuts cuts = {};
        ok = cuts_choose(&cuts, request, tiles, plane, context, err);
        for (int64_t column = 0; ok && column < full_field->size[AXIS_X];
             column += tiles->column_count) {
            ok = (!uses_strips || tiles_read(tiles, plane, column, tiles->column_count, err)) &&
                 detector_find_regions(&tiles->detector, cuts.values, cuts.count, connectivity,
                                       merger.min_area, err) &&
                 (uses_strips ? strip_merger_add(&merger, tiles, err)
                              : collect_regions(regions, tiles, err));
            progress_add(tiles->progress, region2d_get_element_count(&tiles->tile_region));
        }
        memory_free(cuts.values);
    }
    scratch_free(&merger.memory);
    return ok;
}

// The cells of each column; nullptr for one that the table lacks.
typedef struct {
    int64_t *channel, *label, *area, *low[AXES], *high[AXES];
    double *centre[AXES], *weighted[AXES], *sum, *max;
} Columns;

// Does nothing if `*ok` is false, and clears it on failure.
static void *add_column(Dataset *table, const char *name, DType dtype, int64_t row_count, bool *ok,
                        Error *err) {
    void *cells = *ok ? table_add_column(table, name, dtype, row_count, err) : nullptr;
    *ok = cells;
    return cells;
}

static bool add_columns(Dataset *table, const Field *field, int64_t row_count, Columns *columns,
                        Error *err) {
    const int first = AXES - field->dims;
    bool ok = true;
    if (field->plane_count > 1)
        columns->channel = add_column(table, "channel", DTYPE_I64, row_count, &ok, err);
    columns->label = add_column(table, "label", DTYPE_I64, row_count, &ok, err);
    columns->area = add_column(table, "area", DTYPE_I64, row_count, &ok, err);
    for (int axis = first; axis < AXES; axis++)
        columns->centre[axis] =
            add_column(table, get_axis_column_name(field, axis), DTYPE_F64, row_count, &ok, err);
    for (int axis = first; axis < AXES; axis++) {
        char name[MAX_NAME];
        snprintf(name, sizeof name, "weighted_%s", get_axis_column_name(field, axis));
        columns->weighted[axis] = add_column(table, name, DTYPE_F64, row_count, &ok, err);
    }
    columns->sum = add_column(table, "sum", DTYPE_F64, row_count, &ok, err);
    columns->max = add_column(table, "max", DTYPE_F64, row_count, &ok, err);
    for (int axis = first; axis < AXES; axis++)
        columns->low[axis] = add_column(table, get_edge_column_name(field, axis, false), DTYPE_I64,
                                        row_count, &ok, err);
    for (int axis = first; axis < AXES; axis++)
        columns->high[axis] = add_column(table, get_edge_column_name(field, axis, true), DTYPE_I64,
                                         row_count, &ok, err);
    return ok;
}

// `order[row].value` is the index of the region for `row`. If `order` is nullptr, `regions` is
// already sorted.
static void fill_columns(const Columns *columns, const Field *field, const List *regions,
                         const Hit *order) {
    const int64_t row_count = regions->count;
#pragma omp parallel for if (row_count > MIN_PARALLEL_ROWS)
    for (int64_t row = 0; row < row_count; row++) {
        const RegionStats *stats =
            (RegionStats *)regions->items + (order ? (int64_t)order[row].value : row);
        if (columns->channel)
            columns->channel[row] = stats->first / count_plane_elements(field) + 1;
        columns->area[row] = stats->area;
        columns->sum[row] = stats->sum;
        columns->max[row] = stats->max;
        for (int axis = AXIS_X; axis >= 0 && columns->centre[axis]; axis--) {
            const double centre = stats->position[axis] / (double)stats->area;
            columns->centre[axis][row] = centre;
            columns->weighted[axis][row] =
                stats->sum == 0 ? centre : stats->weighted[axis] / stats->sum;
            columns->low[axis][row] = stats->low[axis];
            columns->high[axis][row] = stats->high[axis];
        }
    }
    for (int64_t row = 0; row < row_count; row++) {
        const bool is_new_plane =
            row == 0 || (columns->channel && columns->channel[row] != columns->channel[row - 1]);
        columns->label[row] = is_new_plane ? 1 : columns->label[row - 1] + 1;
    }
}

// Regions are numbered by their first elements, but strips complete them in another order.
static Hit *order_regions(const List *regions, Error *err) {
    Hit *order = memory_alloc(regions->count, sizeof *order, err);
    for (int64_t i = 0; order && i < regions->count; i++)
        order[i] = (Hit){((RegionStats *)regions->items)[i].first, (double)i};
    if (order && sort_by_index(order, regions->count, err))
        return order;
    memory_free(order);
    return nullptr;
}

static bool build_table(Dataset *table, const Tiles *tiles, const List *regions, Dataset *source,
                        Error *err) {
    const Field *field = &tiles->full_field;
    Hit *order = nullptr;
    Columns columns = {};
    if (tiles->is_tiled)
        array_free(tiles->array); // frees memory for the table
    if (!add_columns(table, field, regions->count, &columns, err))
        return false;
    const char *unit = dataset_get_main(source)->axes.values.unit;
    unit_set(dataset_find(table, "sum")->axes.values.unit, unit);
    unit_set(dataset_find(table, "max")->axes.values.unit, unit);
    if (tiles_are_strips(tiles)) {
        order = order_regions(regions, err);
        if (!order)
            return false;
    }
    fill_columns(&columns, field, regions, order);
    memory_free(order);
    return (field->dims > 1 || add_time(table, source, field, err)) &&
           add_coordinates(table, source, field, err) && add_extents(table, source, field, err) &&
           table_separate_segments(table, source,
                                   shape_get_leading(&dataset_get_main(source)->shape, field->dims),
                                   err);
}

// Listed positions are omitted, since the table does not contain their coordinate arrays.
static void copy_even_axes(Array *labels, const Array *searched) {
    for (int axis = 0; axis < labels->axes.ndim; axis++)
        if (searched->axes.items[axis].positions == COORDINATES_UNIFORM)
            labels->axes.items[axis] = searched->axes.items[axis];
}

static bool add_labels(Dataset *table, Detector *detector, Array *searched, Error *err) {
    array_free(searched); // writing the labels needs only the segments
    table->main_index = table->count;
    Array *array = dataset_add(table, "labels", DTYPE_I32, searched->shape, err);
    int32_t *labels = array ? array_alloc_on(array, detector->device, err) : nullptr;
    if (!labels)
        return false;
    copy_even_axes(array, searched);
    return detector_paint(detector, labels, err);
}

static bool detect_label_image(const RegionsParams *params, Dataset *dataset,
                               const Context *context, bool *is_labeled, Error *err) {
    Array *array = dataset_get_main(dataset);
    *is_labeled = false;
    if (params->above.kind != LEVEL_NONE || !dtype_is_integer(array->dtype))
        return true;
    Field field;
    if (!field_describe(dataset, context, &field, err))
        return false;
    if (field.dims == 1)
        return true;
    if (!array_load(array, err))
        return false;
    *is_labeled = labels_are_distinct(array, &field);
    if (*is_labeled && params->connectivity)
        return fail(err, "it has several non-zero integer values, so each is a label and "
                         "--connectivity does not apply; add --above 0 for connected regions");
    return true;
}

// Writes the label image's original values to the `label` column and, with `has_array`, to a
// `labels` array.
static bool add_original_labels(Dataset *table, const Tiles *tiles, const List *regions,
                                bool has_array, Error *err) {
    int64_t *column = dataset_find(table, "label")->data;
    DType dtype = DTYPE_I32;
    for (int64_t row = 0; row < regions->count; row++) {
        column[row] = (int64_t)((const RegionStats *)regions->items)[row].max;
        if (column[row] < INT32_MIN || column[row] > INT32_MAX)
            dtype = DTYPE_I64;
    }
    if (!has_array)
        return true;
    table->main_index = table->count;
    Array *labels = dataset_alloc(table, "labels", dtype, tiles->array->shape, err);
    if (!labels)
        return false;
    copy_even_axes(labels, tiles->array);
    labels_write(&tiles->detector.work.field, regions, labels);
    return true;
}

// The caller closes `tiles` and frees `regions`, even after a failure.
static bool tabulate_label_image(const RegionsParams *params, Dataset *dataset,
                                 const Context *context, Tiles *tiles, List *regions,
                                 Dataset *table, Error *err) {
    Context host_context = *context;
    host_context.device = DEVICE_CPU;
    int64_t min_area = 0;
    if (!tiles_open(tiles, dataset, DIVIDE_NOT, &host_context, err))
        return false;
    if (!convert_area_to_elements(params, &tiles->axes, tiles->full_field.dims, &min_area, err))
        return false;
    if (!labels_measure(&tiles->detector.work.field, min_area, regions, err))
        return false;
    if (!build_table(table, tiles, regions, dataset, err))
        return false;
    return add_original_labels(table, tiles, regions, context->usage != USE_TEXT, err);
}

// The caller closes `tiles` and frees `regions`, even after a failure.
static bool tabulate_components(const RegionsParams *params, Dataset *dataset,
                                const Context *context, Tiles *tiles, List *regions, Dataset *table,
                                Error *err) {
    const Array *searched = dataset_get_main(dataset);
    const CutRequest request = {.level = params->above,
                                .default_cut = CUT_NOT_ZERO,
                                .quantity = searched->axes.values.quantity,
                                .is_integer = dtype_is_integer(searched->dtype),
                                .transform = table->transform};
    const bool has_labels = context->usage != USE_TEXT;
    if (!tiles_open(tiles, dataset, has_labels ? DIVIDE_NOT : DIVIDE_INTO_STRIPS, context, err))
        return false;
    if (!search_regions(params, &request, tiles, context, regions, err))
        return false;
    if (!build_table(table, tiles, regions, dataset, err))
        return false;
    return !has_labels || add_labels(table, &tiles->detector, dataset_get_main(dataset), err);
}

const ResultKind regions_result = {.name = "regions"};

bool regions_run(const RegionsParams *params, Dataset *dataset, const Context *context,
                 Error *err) {
    bool is_labeled = false;
    if (!detect_label_image(params, dataset, context, &is_labeled, err))
        return false;
    Dataset table = dataset_from_kind(&regions_result, nullptr);
    Tiles tiles;
    List regions = {};
    const bool ok =
        is_labeled ? tabulate_label_image(params, dataset, context, &tiles, &regions, &table, err)
                   : tabulate_components(params, dataset, context, &tiles, &regions, &table, err);
    list_free(&regions);
    tiles_close(&tiles);
    if (ok)
        dataset_replace(dataset, &table);
    dataset_free(&table);
    return ok;
}
