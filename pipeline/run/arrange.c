#include "pipeline/run/arrange.h"

#include "core/data/axes/coordinates.h"
#include "core/data/axes/time_axis.h"
#include "core/data/dataset/auxiliary_arrays.h"
#include "core/data/dataset/reorder.h"

static bool is_frequency_filter(const OperandRequest *request) {
    return request->origin == ORIGIN_NAMED && request->named.kind >= KERNEL_LOWPASS;
}

// Returns whether the kernel's size has a unit of time, as in gauss:2s.
static bool has_size_in_time(const OperandRequest *request) {
    return request->origin == ORIGIN_NAMED && request->named.values[0].count == 1 &&
           unit_get_dimension(request->named.values[0].of[0].unit) == DIMENSION_TIME;
}

// A kernel file applies to the last axes, so it filters a trailing time axis.
static bool filters_trailing_time(const Stage *stage, const Axes *axes) {
    const Operands *operands = stage_get_operands(stage);
    return operands && operands->count > 0 && stage->op->operands->use == OPERAND_KERNEL &&
           operands->requests->origin != ORIGIN_NAMED &&
           axes_get_from_end(axes, 0)->role == ROLE_TIME;
}

static bool works_on_time_axis(const Stage *stage, const Axes *axes, int dims) {
    const Operands *operands = stage_get_operands(stage);
    if (stage->op->input.axes == WORKING_AXES_TIME)
        return true;
    if (!operands || operands->count == 0 || dims >= 2 || axes_find(axes, ROLE_TIME) < 0)
        return false;
    // A cutoff is a temporal frequency whenever the input has a time axis.
    return is_frequency_filter(operands->requests) || has_size_in_time(operands->requests);
}

// A 1-D correlation is a signal whose time is the lag.
static bool convert_lag_to_time(Dataset *dataset, Error *err) {
    Array *array = dataset_get_main(dataset);
    const int last = array->shape.ndim - 1;
    if (axes_get_from_end(&array->axes, 0)->role != ROLE_LAG || array->shape.size[last] < 2)
        return true;
    Coordinates lags;
    if (!coordinates_init(&lags, dataset, array, last, err))
        return false;
    Axis time = array->axes.items[last];
    time.role = ROLE_TIME;
    time.positions = COORDINATES_UNIFORM;
    time.start = coordinates_get(&lags, 0);
    time.step = unit_round((coordinates_get(&lags, 1) - time.start) * (time.rate ? time.rate : 1));
    dataset_clear_transform(dataset);
    dataset_get_main(dataset)->axes.items[last] = time;
    dataset_drop_unrelated_arrays(dataset);
    return true;
}

// An unnamed matrix with a few long columns, or rows, may hold signals or an image.
static bool validate_unnamed_matrix(const Stage *stage, const Array *array, Error *err) {
    enum { MAX_CHANNELS = 16, MIN_ASPECT_RATIO = 32 };
    if (array->shape.ndim != 2 || array->axes.items[0].role != ROLE_NONE ||
        array->axes.items[1].role != ROLE_NONE)
        return true;
    const int64_t row_count = array->shape.size[0];
    const int64_t column_count = array->shape.size[1];
    const bool spans_dims = stage->op->input.axes == WORKING_AXES_LAST_DIMS;
    if (stage->op->input.kinds & ACCEPTS_COLUMN_VECTOR && column_count == 1)
        return true;
    if (column_count <= MAX_CHANNELS && row_count >= MIN_ASPECT_RATIO * column_count)
        return fail(err,
                    "shape %s is ambiguous: add --axes time,channel if the columns are signals, or "
                    "--dims %s",
                    format_shape(&array->shape).text,
                    spans_dims ? "2 for an image" : "1 if the rows are");
    if (spans_dims && row_count > 1 && row_count <= MAX_CHANNELS &&
        column_count >= MIN_ASPECT_RATIO * row_count)
        return fail(err,
                    "shape %s is ambiguous: add --dims 1 if the rows are signals, or --dims 2 for "
                    "an image",
                    format_shape(&array->shape).text);
    return true;
}

bool arrange_input(const Pipeline *pipeline, int index, Dataset *dataset, Error *err) {
    const Stage *stage = &pipeline->stages[index];
    const Operator *op = stage->op;
    const int dims = pipeline->settings.read.dims;
    const bool is_temporal = works_on_time_axis(stage, &dataset_get_main(dataset)->axes, dims);
    if (dataset->column_count)
        return true;
    if (op->input.axes == WORKING_AXES_TIME && !convert_lag_to_time(dataset, err))
        return false;
    if (dataset->transform)
        return true;
    if (index == 0 && !dims && op->input.axes != WORKING_AXES_FRAMES &&
        !validate_unnamed_matrix(stage, dataset_get_main(dataset), err))
        return false;
    if (!is_temporal && dims != 1 && !dataset_move_plane_last(dataset, err))
        return false;
    if (!is_temporal && dims != 1 &&
        !filters_trailing_time(stage, &dataset_get_main(dataset)->axes) &&
        !dataset_move_time_before_space(dataset, err))
        return false;
    // --dims specifies the working axes explicitly.
    if (dims && !is_temporal) {
        if (dims == 1)
            dataset_apply_rate_to_rows(dataset);
        if (axes_get_family(&dataset_get_main(dataset)->axes) != FAMILY_BATCH)
            return true;
    }
    if (!dataset_move_batch_first(dataset, err))
        return false;
    if (!is_temporal)
        return true;
    dataset_apply_rate_to_rows(dataset);
    return dataset_move_time_last(dataset, err);
}
