// The two stages whose rows are single elements: peaks and find.
#include "core/data/array/reals.h"
#include "core/data/dataset/matrices.h"
#include "core/data/dataset/table.h"
#include "core/data/dataset/tabulate.h"
#include "core/data/missing/find.h"
#include "core/ops/calc/evaluate.h"
#include "core/ops/detect/coordinates.h"
#include "core/ops/detect/point_search.h"

static bool add_positions(Dataset *table, const Field *field, const Hit *hits, int64_t row_count,
                          Error *err) {
    int64_t *channels = nullptr, *columns[AXES] = {};
    if (field->plane_count > 1) {
        channels = table_add_column(table, "channel", DTYPE_I64, row_count, err);
        if (!channels)
            return false;
    }
    for (int axis = AXES - field->dims; axis < AXES; axis++) {
        columns[axis] =
            table_add_column(table, get_axis_column_name(field, axis), DTYPE_I64, row_count, err);
        if (!columns[axis])
            return false;
    }
#pragma omp parallel for if (row_count > MIN_PARALLEL_ROWS)
    for (int64_t row = 0; row < row_count; row++) {
        const Position position = get_element_position(field, hits[row].index);
        if (channels)
            channels[row] = position.plane + 1;
        for (int axis = 0; axis < AXES; axis++)
            if (columns[axis])
                columns[axis][row] = position.coordinates[axis];
    }
    return true;
}

// Converts the last `dims` columns, the positions, to float64, and adds the subpixel offsets.
static bool refine_positions(Dataset *table, int dims, const PeakShape *shapes, Error *err) {
    for (int i = 0; i < dims; i++) {
        Array *column = &table->arrays[table->column_count - dims + i];
        if (!array_cast(column, DTYPE_F64, err))
            return false;
        for (int64_t row = 0; row < table_get_row_count(table); row++)
            ((double *)column->data)[row] += shapes[row].offsets[i];
    }
    return true;
}

static bool add_values(Dataset *table, const Array *searched, const Hit *hits, bool is_negated,
                       Error *err) {
    const Precision precision = dtype_get_precision(searched->dtype);
    const int64_t row_count = table_get_row_count(table);
    void *values =
        table_add_column(table, "value", precision_get_real_dtype(precision), row_count, err);
    if (!values)
        return false;
    ValueAxis *value_axis = &table->arrays[table->column_count - 1].axes.values;
    *value_axis = searched->axes.values, value_axis->labels = nullptr;
    for (int64_t row = 0; row < row_count; row++)
        real_set(values, precision, row, is_negated ? 0 - hits[row].value : hits[row].value);
    return true;
}

// Converts `distance` to samples per axis. A distance with a time unit is unbounded along a
// frequency axis.
static bool convert_distance_to_samples(Measure distance, const Axes *axes, int dims,
                                        int64_t samples[AXES], Error *err) {
    for (int reverse_index = 0; reverse_index < AXES; reverse_index++) {
        const Axis *axis = axes_get_from_end(axes, reverse_index);
        double count = reverse_index < dims ? INFINITY : 1;
        const bool is_unbounded = unit_get_dimension(distance.unit) == DIMENSION_TIME &&
                                  axis->role == ROLE_FREQ && reverse_index > 0;
        if (reverse_index < dims && !is_unbounded &&
            !axis_convert_length(axis, distance, &count, err))
            return false;
        samples[AXIS_X - reverse_index] = (int64_t)fmax(1, fmin(ceil(count), 0x1p62));
    }
    return true;
}

static bool apply_in_array_precision(Array *array, const char *text, const Context *context,
                                     Error *err) {
    Context array_context = *context;
    array_context.precision = dtype_get_precision(array->dtype);
    return array_apply_expression(array, text, &array_context, err);
}

// An infinite value acts as a border, so no neighbour of a missing value is a peak.
static bool replace_missing_with_infinity(Array *array, const Context *context, Error *err) {
    if (array->has_missing_values && (array_is_computed_on(array, context->device) ||
                                      array_prefers_tiles(array, context->device)))
        return apply_in_array_precision(array, "where(a-a==0, a, 1/0)", context, err);
    if (!array->has_missing_values || !array_make_writable(array, err))
        return !array->has_missing_values;
    const Reals reals = make_reals(array->data, array->dtype);
    const int64_t count = array_get_element_count(array);
    for (int64_t index = 0; (index = find_missing(reals, index, count)) < count; index++)
        for (int part = 0; part < reals.component_count; part++)
            real_set(reals.data, reals.precision, index * reals.component_count + part, INFINITY);
    return true;
}

static bool negate_array(Array *array, const Context *context, Error *err) {
    return apply_in_array_precision(array, dtype_is_complex(array->dtype) ? "-abs(a)" : "-a",
                                    context, err);
}

static bool add_prominences(Dataset *table, const PeakShape *shapes, Error *err) {
    const ValueAxis values = dataset_find(table, "value")->axes.values;
    double *prominences = table_add_unit_column(table, "prominence", values.unit, err);
    double *widths = prominences ? table_add_unit_column(table, "width", "", err) : nullptr;
    for (int64_t row = 0; widths && row < table_get_row_count(table); row++)
        prominences[row] = shapes[row].prominence, widths[row] = shapes[row].width;
    return widths != nullptr;
}

static bool build_table(Dataset *table, const PointSearch *search, Dataset *dataset, Error *err) {
    const PeaksParams *params = search->params;
    const Field *field = &search->tiles->full_field;
    const Hit *hits = search->hits.items;
    if (search->tiles->is_tiled)
        array_free(search->tiles->array); // frees memory for the table
    return add_positions(table, field, hits, search->hits.count, err) &&
           (!params->is_subpixel ||
            refine_positions(table, field->dims, search->shapes.items, err)) &&
           (field->dims > 1 || add_time(table, dataset, field, err)) &&
           add_values(table, dataset_get_main(dataset), hits, params->finds_minima, err) &&
           (!params->has_prominence || add_prominences(table, search->shapes.items, err)) &&
           add_coordinates(table, dataset, field, err) &&
           table_separate_segments(
               table, dataset, shape_get_leading(&dataset_get_main(dataset)->shape, field->dims),
               err);
}

static bool init_selection(PointSearch *search, Error *err) {
    const PeaksParams *params = search->params;
    const int dims = search->tiles->full_field.dims;
    search->selection.top = params->top;
    return convert_distance_to_samples(params->min_distance, &search->tiles->axes, dims,
                                       search->selection.distance, err) &&
           (!params->has_prominence || dims == 1 ||
            fail(err, "--prominence is for signals, and its peaks are %d-D; add --dims 1", dims));
}

const ResultKind peaks_result = {.name = "peaks"}, find_result = {.name = "find"};

static bool list_points(const ResultKind *kind, const PeaksParams *params, Dataset *dataset,
                        const Context *context, Error *err) {
    const bool finds_peaks = kind == &peaks_result;
    Dataset table = dataset_from_kind(kind, nullptr);
    const CutRequest request = {.level = params->above,
                                .default_cut =
                                    finds_peaks ? (Cut){-INFINITY, -INFINITY} : CUT_NOT_ZERO,
                                .quantity = dataset_get_main(dataset)->axes.values.quantity,
                                .transform = table.transform};
    Tiles tiles = {};
    PointSearch search = {.params = params, .finds_peaks = finds_peaks, .tiles = &tiles};
    const Division division = params->has_prominence ? DIVIDE_INTO_PLANES : DIVIDE_INTO_STRIPS;
    const bool ok =
        (!params->finds_minima || negate_array(dataset_get_main(dataset), context, err)) &&
        (!finds_peaks || replace_missing_with_infinity(dataset_get_main(dataset), context, err)) &&
        tiles_open(&tiles, dataset, division, context, err) && init_selection(&search, err) &&
        search_points(&search, &request, context, err) &&
        build_table(&table, &search, dataset, err);
    list_free(&search.hits), list_free(&search.shapes);
    tiles_close(&tiles);
    if (ok)
        dataset_replace(dataset, &table);
    dataset_free(&table);
    return ok;
}

bool peaks_run(const PeaksParams *params, Dataset *dataset, const Context *context, Error *err) {
    return list_points(&peaks_result, params, dataset, context, err);
}

bool find_run(Level above, Dataset *dataset, const Context *context, Error *err) {
    return list_points(&find_result, &(PeaksParams){.above = above}, dataset, context, err);
}
