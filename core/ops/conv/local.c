#include "core/ops/conv/local.h"

#include <inttypes.h>
#include <string.h>

#include "core/base/memory.h"
#include "core/data/missing/find.h"
#include "core/ops/conv/parts.h"
#include "core/ops/conv/rounding.h"

typedef struct {
    LocalOperator local;
    ConvProblem full_problem;
    ConvSolver solver; // for the most recent tile
    bool is_lazy;
    // The kernel planes and the kernels of a bank that the latest tile uses, and their weights.
    Box kernel_planes;
    int64_t first_kernel;
    Scratch weights;
} LocalConv;

// Returns `full_problem` restricted to the boxes `input` and `output`, and sets `kernel_planes`.
static ConvProblem restrict_problem(const ConvProblem *full_problem, const Box *input,
                                    const Box *output, Box *kernel_planes) {
    ConvProblem tile_problem = *full_problem;
    for (int reverse_index = 0; reverse_index < full_problem->dims; reverse_index++) {
        const int input_axis = input->shape.ndim - 1 - reverse_index;
        const int output_axis = output->shape.ndim - 1 - reverse_index;
        tile_problem.box.in[LAST_AXIS - reverse_index] = input->shape.size[input_axis];
        tile_problem.box.out[LAST_AXIS - reverse_index] = output->shape.size[output_axis];
        tile_problem.box.origin[LAST_AXIS - reverse_index] +=
            output->first[output_axis] - input->first[input_axis];
    }
    *kernel_planes = (Box){.shape = full_problem->kernel_batch};
    for (int axis = full_problem->is_data_complex; axis < full_problem->out_batch.ndim; axis++) {
        const int output_axis =
            output->shape.ndim - full_problem->dims - full_problem->out_batch.ndim + axis;
        const int64_t size = output->shape.size[output_axis];
        tile_problem.out_batch.size[axis] = size;
        tile_problem.in_batch.size[axis] = full_problem->in_batch.size[axis] > 1 ? size : 1;
        if (full_problem->kernel_batch.size[axis] > 1) {
            kernel_planes->first[axis] = output->first[output_axis];
            kernel_planes->shape.size[axis] = size;
        }
    }
    tile_problem.kernel_batch = kernel_planes->shape;
    tile_problem.box.in[0] = shape_get_element_count(&tile_problem.in_batch);
    tile_problem.box.out[0] = shape_get_element_count(&tile_problem.out_batch);
    const int part_count = 1 + full_problem->has_complex_kernels;
    if (full_problem->filter_count > part_count)
        tile_problem.filter_count = (int)output->shape.size[0] * part_count;
    return tile_problem;
}

// Sets `tile_problem->weights` to the weights that the tile uses. A proper subset is copied.
static bool select_weights(LocalConv *self, ConvProblem *tile_problem, Error *err) {
    const ConvProblem *full_problem = &self->full_problem;
    const int64_t plane_count = shape_get_element_count(&tile_problem->kernel_batch);
    if (tile_problem->filter_count == full_problem->filter_count &&
        plane_count == shape_get_element_count(&full_problem->kernel_batch))
        return true;
    const int part_count = 1 + full_problem->has_complex_kernels;
    const int64_t tap_count = conv_count_elements(full_problem->box.taps);
    const int64_t run_length = tile_problem->filter_count / part_count * tap_count;
    tile_problem->weights =
        scratch_reserve(&self->weights, DEVICE_CPU,
                        plane_count * part_count * run_length * (int64_t)sizeof(double), err);
    if (!tile_problem->weights)
        return false;
    for (int64_t i = 0; i < plane_count * part_count; i++) {
        const int64_t plane = box_get_element_index(&self->kernel_planes,
                                                    &full_problem->kernel_batch, i / part_count);
        const int64_t filter =
            i % part_count * (full_problem->filter_count / part_count) + self->first_kernel;
        memcpy(tile_problem->weights + i * run_length,
               full_problem->weights + (plane * full_problem->filter_count + filter) * tap_count,
               run_length * sizeof(double));
    }
    return true;
}

static bool prepare_solver(LocalConv *self, const Box *input, const Box *output, Error *err) {
    Box planes;
    ConvProblem tile_problem = restrict_problem(&self->full_problem, input, output, &planes);
    const ConvProblem *previous = &self->solver.problem;
    const int64_t first_kernel =
        tile_problem.filter_count < self->full_problem.filter_count ? output->first[0] : 0;
    const bool has_same_plans =
        conv_box_equal(&tile_problem.box, &previous->box) &&
        tile_problem.filter_count == previous->filter_count && first_kernel == self->first_kernel &&
        shape_equal(&planes.shape, &self->kernel_planes.shape) &&
        memcmp(planes.first, self->kernel_planes.first, sizeof planes.first) == 0;
    if (has_same_plans) {
        tile_problem.weights = previous->weights;
        self->solver.problem = tile_problem;
        return true;
    }
    conv_solver_release(&self->solver);
    self->solver.problem = (ConvProblem){};
    self->kernel_planes = planes;
    self->first_kernel = first_kernel;
    if (!select_weights(self, &tile_problem, err))
        return false;
    self->solver.problem = tile_problem;
    return true;
}

static bool solve_real(ConvSolver *solver, const void *input, void *output, Error *err) {
    if (!conv_solver_run(solver, input, output, err))
        return false;
    return conv_clear_rounding(solver, input, output, err);
}

// `input` and `output` are on the host, where real and imaginary parts are split and joined.
static bool solve_complex(LocalConv *self, const Tile *input, const Tile *output, Error *err) {
    const ConvProblem *problem = &self->solver.problem;
    const Context *context = &self->solver.context;
    Array parts = {
        .dtype = self->local.input_dtype, .shape = input->box.shape, .data = input->data};
    Array results = {.dtype = precision_get_real_dtype(context->precision),
                     .shape = {2, {problem->filter_count, conv_count_elements(problem->box.out)}}};
    bool ok = !problem->is_data_complex || conv_split_parts(&parts, context->precision, err);
    const void *in = ok ? array_move_to_device(&parts, parts.dtype, context->device, err) : nullptr;
    void *out = in ? array_alloc_on(&results, context->device, err) : nullptr;
    ok = out && solve_real(&self->solver, in, out, err);
    array_free(&parts);
    Array joined = {
        .dtype = self->local.output_dtype, .shape = output->box.shape, .data = output->data};
    if (ok)
        ok = conv_join_parts(problem, &results, &joined, err);
    array_free(&results);
    return ok;
}

static bool convolve_tile(LocalOperator *local, const Tile *input, const Tile *output, Error *err) {
    LocalConv *self = (LocalConv *)local;
    if (!prepare_solver(self, &input->box, &output->box, err))
        return false;
    const bool ok = dtype_is_complex(local->output_dtype)
                        ? solve_complex(self, input, output, err)
                        : solve_real(&self->solver, input->data, output->data, err);
    if (!ok || !self->is_lazy || !get_overflow_risk())
        return ok;
    bool has_missing = false;
    if (!find_missing_on(local->device, make_reals(output->data, local->output_dtype),
                         shape_get_element_count(&output->box.shape), &has_missing, err))
        return false;
    return !has_missing || fail_overflow(self->solver.context.precision, err);
}

static bool convert_length(const LocalOperator *local, int64_t *length, Error *err) {
    const ConvBox *box = &((const LocalConv *)local)->full_problem.box;
    if (*length == 0)
        return fail(err, "is empty: it holds no samples");
    const int64_t input_length = *length;
    *length += box->out[LAST_AXIS] - box->in[LAST_AXIS];
    return *length > 0 ||
           fail(err, "nothing is valid: it has %" PRId64 " samples, and the kernel %" PRId64,
                input_length, box->taps[LAST_AXIS]);
}

static void destroy_conv(LocalOperator *local) {
    LocalConv *self = (LocalConv *)local;
    conv_solver_release(&self->solver);
    conv_problem_free(&self->full_problem);
    scratch_free(&self->weights);
}

LocalOperator *conv_create_local(ConvProblem *problem, const Array *input, bool is_lazy,
                                 const Context *context, Error *err) {
    const bool is_complex = problem->is_data_complex || problem->has_complex_kernels;
    const int pixel_bytes = conv_get_pixel_bytes(problem, input->dtype, context);
    const DType dtype =
        pixel_bytes ? input->dtype : get_float_dtype(problem->is_data_complex, context->precision);
    LocalConv *self =
        local_create(sizeof *self, input, dtype, is_complex ? DEVICE_CPU : context->device, err);
    if (!self)
        return nullptr;
    self->full_problem = *problem;
    problem->weights = nullptr;
    self->solver = (ConvSolver){.context = *context, .pixel_bytes = pixel_bytes};
    self->is_lazy = is_lazy;

    LocalOperator *local = &self->local;
    local->compute_tile = convolve_tile;
    local->destroy = destroy_conv;
    local->convert_length = convert_length;
    local->output_dtype = get_float_dtype(is_complex, context->precision);
    local->output_shape = problem->shape;
    local->boundary = problem->box.boundary;
    local->in_place = IN_PLACE_NEVER;
    for (int reverse_index = 0; reverse_index < problem->dims; reverse_index++) {
        const int64_t origin = problem->box.origin[LAST_AXIS - reverse_index];
        local->halos[reverse_index].before = -origin;
        local->halos[reverse_index].after =
            origin + problem->box.taps[LAST_AXIS - reverse_index] - 1;
    }
    return local;
}
