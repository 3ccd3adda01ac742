#include "core/ops/xcorr/results.h"

#include <math.h>

#include "core/base/numbers.h"
#include "core/data/axes/time_axis.h"
#include "core/data/dataset/table.h"

// A lag axis has the step and the unit of the source axis, and its origin at 0.
static Axis make_lag_axis(const Dataset *dataset, int dims, int reverse_index) {
    const Axis *source_axis = axes_get_from_end(dataset_get_source_axes(dataset), reverse_index);
    const Axis *scale_axis = dims == 1 ? dataset_get_sample_axis(dataset) : source_axis;
    Axis lag = {.role = xcorr_get_lag_role(dims, reverse_index), .positions = COORDINATES_EXPLICIT};
    if (scale_axis->unit[0])
        lag.step = scale_axis->step, lag.rate = scale_axis->rate;
    unit_set(lag.unit, scale_axis->unit);
    return lag;
}

static void name_axes(Dataset *dataset) {
    const json_int_t dims = json_integer_value(json_object_get(dataset->transform, "dims"));
    Array *data = dataset_find(dataset, "data");
    Axes axes = dataset->source.axes;
    if (!data || data->shape.ndim != axes.ndim || dims < 1 ||
        dims > min64(XCORR_MAX_DIMS, axes.ndim))
        return;
    for (int reverse_index = 0; reverse_index < dims; reverse_index++) {
        Axis *axis = &axes.items[axes.ndim - 1 - reverse_index];
        *axis = make_lag_axis(dataset, (int)dims, reverse_index);
        Array *list = dataset_find(dataset, role_names[axis->role]);
        if (list && list->shape.ndim == 1)
            list->axes.items[0] = *axis;
    }
    axes.values = (ValueAxis){.labels = axes.values.labels};
    data->axes = axes;
}

const ResultKind xcorr_result = {.name = "xcorr", .is_searchable = true, .assign_axes = name_axes};
const ResultKind xcorr_peak_result = {.name = "xcorr-peak"};
const ResultKind xcorr_flow_result = {.name = "xcorr-flow"};

bool xcorr_add_surfaces(Dataset *result, const XcorrParams *params, const XcorrProblem *problem,
                        Array *surfaces, Error *err) {
    const Pairs *pairs = &problem->pairs;
    *result =
        dataset_from_kind(&xcorr_result, json_pack("{s:i, s:s, s:s}", "dims", problem->dims, "mode",
                                                   conv_mode_names[params->mode], "normalize",
                                                   normalization_names[params->normalization]));
    Shape shape = pairs->batch;
    for (int axis = AXES - problem->dims; axis < AXES; axis++) {
        const int64_t count = shape.size[shape.ndim++] = pairs->out[axis];
        Array *lags =
            dataset_alloc(result, role_names[xcorr_get_lag_role(problem->dims, AXIS_LAST - axis)],
                          DTYPE_I64, (Shape){1, {count}}, err);
        if (!lags)
            return false;
        const int64_t first_lag = pairs->lag[axis] - llround(problem->offsets[axis]);
#pragma omp parallel for if (count > 1 << 18)
        for (int64_t i = 0; i < count; i++)
            ((int64_t *)lags->data)[i] = first_lag + i;
    }
    result->main_index = result->count;
    surfaces->shape = shape;
    return dataset_adopt(result, "data", surfaces, err);
}

// Adds a column from one field of an array of structs, which are `stride_bytes` apart.
static bool add_field(Dataset *result, const char *name, const double *first, size_t stride_bytes,
                      int64_t row_count, double divisor, Error *err) {
    double *cells = table_add_column(result, name, DTYPE_F64, row_count, err);
    for (int64_t i = 0; cells && i < row_count; i++)
        cells[i] = first[i * (stride_bytes / sizeof *first)] / divisor;
    return cells != nullptr;
}

bool xcorr_add_peaks(Dataset *result, const XcorrProblem *problem, SurfacePeak *peaks,
                     const Axis *time, Error *err) {
    static const char *const names[AXES] = {"dz", "dy", "dx"};
    const int64_t row_count = problem->pairs.plane_count;
    for (int64_t row = 0; row < row_count; row++)
        for (int axis = 0; axis < AXES; axis++)
            peaks[row].lag[axis] -= problem->offsets[axis];
    *result = dataset_from_kind(&xcorr_peak_result, nullptr);
    bool ok = table_add_channel_column(result, row_count, 1, err);
    for (int axis = AXES - problem->dims; ok && axis < AXES; axis++)
        ok = add_field(result, problem->dims == 1 ? "lag" : names[axis], &peaks->lag[axis],
                       sizeof *peaks, row_count, 1, err);
    if (ok && problem->dims == 1) {
        ok = add_field(result, "seconds", &peaks->lag[AXIS_LAST], sizeof *peaks, row_count,
                       axis_get_rate(time), err);
        unit_set(result->arrays[result->count - 1].axes.values.unit, time->unit);
    }
    return ok && add_field(result, "value", &peaks->value, sizeof *peaks, row_count, 1, err);
}

bool xcorr_add_vectors(Dataset *result, const FlowParams *params, const FlowGrid *grid,
                       int64_t plane_count, const FlowVector *vectors, Error *err) {
    const int64_t vectors_per_plane = grid->row_count * grid->column_count,
                  row_count = plane_count * vectors_per_plane;
    *result = dataset_from_kind(&xcorr_flow_result, json_pack("{s:I, s:I, s:I, s:I}", "window",
                                                              (json_int_t)params->window, "search",
                                                              (json_int_t)params->search, "overlap",
                                                              (json_int_t)params->overlap, "passes",
                                                              (json_int_t)params->pass_count));
    double *y = table_add_channel_column(result, plane_count, vectors_per_plane, err)
                    ? table_add_column(result, "y", DTYPE_F64, row_count, err)
                    : nullptr;
    double *x = y ? table_add_column(result, "x", DTYPE_F64, row_count, err) : nullptr;
    const bool ok =
        x && add_field(result, "dy", &vectors->motion[0], sizeof *vectors, row_count, 1, err) &&
        add_field(result, "dx", &vectors->motion[1], sizeof *vectors, row_count, 1, err) &&
        add_field(result, "peak", &vectors->peak, sizeof *vectors, row_count, 1, err) &&
        add_field(result, "ratio", &vectors->ratio, sizeof *vectors, row_count, 1, err);
    int64_t *valid = ok ? table_add_column(result, "valid", DTYPE_I64, row_count, err) : nullptr;
    const double center = (double)grid->margin + (double)(grid->window - 1) / 2;
    for (int64_t i = 0; valid && i < row_count; i++) {
        const int64_t row = i % vectors_per_plane / grid->column_count,
                      column = i % grid->column_count;
        y[i] = center + (double)(row * grid->step);
        x[i] = center + (double)(column * grid->step);
        valid[i] = vectors[i].is_valid;
    }
    return valid != nullptr;
}

bool xcorr_add_lengths(Dataset *table, const Axes *axes, int dims, Error *err) {
    // The first row names the position columns, and the second the displacement columns.
    static const char *const names[2][AXES] = {{"z", "y", "x"}, {"dz", "dy", "dx"}};
    const int initial_column_count = table->column_count;
    for (int is_displacement = 0; is_displacement < 2; is_displacement++)
        for (int reverse_index = dims - 1; reverse_index >= 0; reverse_index--) {
            Axis axis = *axes_get_from_end(axes, reverse_index);
            const char *pixel_column = is_displacement && dims == 1
                                           ? "lag"
                                           : names[is_displacement][AXIS_LAST - reverse_index];
            axis.start = is_displacement ? 0 : axis.start;
            if (role_get_family(axis.role) == FAMILY_SPACE && axis.unit[0] &&
                dataset_find(table, pixel_column) &&
                !table_add_coordinate_column(table, pixel_column, &axis, err))
                return false;
        }
    table->optional_column_count = table->column_count - initial_column_count;
    return true;
}
