#include "core/ops/resample/resampler.h"

#include "core/data/array/gather.h"
#include "core/data/lazy/executor.h"

typedef struct {
    LocalOperator local;
    Polyphase filter;
    int axis;
    Array taps;
    Scratch input_rows, output_rows; // for lines that are not consecutive in a tile
} Resampler;

static int64_t get_output_length(const Polyphase *filter, int64_t length) {
    if (length == UNKNOWN_LENGTH)
        return length;
    return length / filter->down * filter->up +
           ceil_div(length % filter->down * filter->up, filter->down);
}

// Transposes `count` matrices of real numbers, each of (row_count, column_count).
static bool transpose_matrices(const Resampler *self, const void *from, void *to, int64_t count,
                               int64_t row_count, int64_t column_count, Error *err) {
    ViewCopyJob gathering = {from, to, view_from_offset(0), count * row_count * column_count,
                             get_real_size(dtype_get_precision(self->local.input_dtype))};
    return view_add_axis(&gathering.view, row_count, column_count, err) &&
           view_add_axis(&gathering.view, column_count, 1, err) &&
           view_add_axis(&gathering.view, count, row_count * column_count, err) &&
           FOR_DEVICE(self->local.device, gather_on_cpu, gather_on_gpu)(&gathering, err);
}

static bool resample_tile(LocalOperator *local, const Tile *input, const Tile *output, Error *err) {
    Resampler *self = (Resampler *)local;
    const Precision precision = dtype_get_precision(local->input_dtype);
    const ResampleKernels *kernels =
        FOR_DEVICE(local->device, resample_get_cpu_kernels, resample_get_cuda_kernels)(precision);
    const Shape *shape = &input->box.shape;
    const int64_t input_length = shape->size[self->axis];
    const int64_t output_length = output->box.shape.size[self->axis];
    const int64_t inner_count =
        shape_get_stride(shape, self->axis) * dtype_get_component_count(local->input_dtype);
    const int64_t outer_count =
        shape_get_element_count(shape) / input_length / shape_get_stride(shape, self->axis);
    const int64_t period = output->box.first[self->axis] / self->filter.up;
    ResampleJob job = {.filter = self->filter,
                       .row_count = outer_count * inner_count,
                       .in = input->data,
                       .in_stride = input_length,
                       .in_count = input_length,
                       .origin = period * self->filter.down - input->box.first[self->axis],
                       .out = output->data,
                       .out_stride = output_length,
                       .out_count = output_length};
    if (inner_count == 1)
        return kernels->run(&job, err);

    const int64_t column_bytes = job.row_count * get_real_size(precision);
    void *rows =
        scratch_reserve(&self->input_rows, local->device, input_length * column_bytes, err);
    if (!rows ||
        !transpose_matrices(self, job.in, rows, outer_count, input_length, inner_count, err))
        return false;
    job.in = rows;
    job.out = scratch_reserve(&self->output_rows, local->device, output_length * column_bytes, err);
    if (!job.out || !kernels->run(&job, err))
        return false;
    return transpose_matrices(self, job.out, output->data, outer_count, inner_count, output_length,
                              err);
}

static bool convert_length(const LocalOperator *local, int64_t *length, Error *) {
    *length = get_output_length(&((const Resampler *)local)->filter, *length);
    return true;
}

static void destroy_resampler(LocalOperator *local) {
    Resampler *self = (Resampler *)local;
    array_free(&self->taps);
    scratch_free(&self->input_rows);
    scratch_free(&self->output_rows);
}

static bool should_stream(const LocalOperator *local, const Array *input) {
    enum { COPY_COUNT = 2 }; // each side may be transposed
    const double count = (double)array_get_element_count(input) +
                         (double)shape_get_element_count(&local->output_shape);
    const double bytes = COPY_COUNT * count * dtype_get_size(local->input_dtype);
    return array_is_stream(input) || (input->producer && input->shape.ndim == 1) ||
           bytes > (double)device_get_available_bytes(local->device);
}

bool resample_array(Polyphase filter, int axis, Array *array, const Context *context, Error *err) {
    const DType dtype = get_float_dtype(dtype_is_complex(array->dtype), context->precision);
    Resampler *self = local_create(sizeof *self, array, dtype, context->device, err);
    if (!self)
        return false;
    self->filter = filter;
    self->axis = axis;
    LocalOperator *local = &self->local;
    local->compute_tile = resample_tile;
    local->destroy = destroy_resampler;
    local->convert_length = convert_length;
    local->output_shape.size[axis] = get_output_length(&filter, array->shape.size[axis]);
    local->halos[array->shape.ndim - 1 - axis] =
        (Halo){filter.radius, filter.window - filter.radius, filter.up, filter.down};
    local->boundary = BOUNDARY_EDGE;
    local->in_place = IN_PLACE_NEVER;
    if (!polyphase_design(&self->filter, context, &self->taps, err)) {
        local_destroy(local);
        return false;
    }
    return (should_stream(local, array) ? executor_attach : executor_run_untiled)(local, array,
                                                                                  err);
}
