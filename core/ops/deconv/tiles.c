#include "core/ops/deconv/tiles.h"

#include <inttypes.h>
#include <math.h>

#include "core/base/memory.h"
#include "core/base/progress.h"
#include "core/cpu/denormals.h"
#include "core/data/array/broadcast.h"
#include "core/data/array/read_doubles.h"
#include "core/data/array/reals.h"
#include "core/data/lazy/executor.h"
#include "core/data/lazy/tiling.h"
#include "core/ops/deconv/lucy.h"

typedef struct {
    double mean, max_value;
} PlaneStats;

typedef struct {
    LocalOperator local;
    DeconvParams params;
    ConvProblem problem;
    Context context;
    PlaneStats *planes;
    Lucy lucy;
    Scratch block;
} LocalLucy;

BlurShape blur_shape_from_problem(const ConvProblem *problem) {
    BlurShape shape = {.weights = problem->weights};
    for (int reverse_index = 0; reverse_index < PAD_AXES; reverse_index++) {
        shape.data[reverse_index] = problem->box.in[LAST_AXIS - reverse_index];
        shape.taps[reverse_index] = problem->box.taps[LAST_AXIS - reverse_index];
        shape.history[reverse_index] = problem->history[LAST_AXIS - reverse_index];
    }
    return shape;
}

static bool fits_memory(const LocalOperator *local, const Shape *input, int64_t layer_bytes) {
    enum { HOST_COPIES = 3, LAYER_COPIES = 2 };
    const double usable_fraction = 0.9;
    const LocalLucy *self = (const LocalLucy *)local;
    const Device device = self->context.device;
    const double size = dtype_get_size(local->input_dtype);
    double device_bytes = size * LUCY_ARRAY_COUNT;
    for (int reverse_index = 0; reverse_index < PAD_AXES; reverse_index++)
        device_bytes *= (double)(shape_get_size_from_end(input, reverse_index) +
                                 self->problem.box.taps[LAST_AXIS - reverse_index] - 1);
    const double host_bytes = LAYER_COPIES * (double)layer_bytes +
                              HOST_COPIES * size * (double)shape_get_element_count(input) +
                              (device == DEVICE_CPU ? device_bytes : 0);
    return host_bytes <= usable_fraction * (double)memory_get_available_bytes() &&
           device_bytes <= usable_fraction * (double)device_get_available_bytes(device);
}

// Adds `values`, clamped at 0, to the sum and the maximum in `plane`.
static void measure_values(const Array *values, PlaneStats *plane, int64_t *negative_count) {
    double sum = 0;
    double max_value = plane->max_value;
    int64_t local_negative_count = 0;
    for (int64_t first = 0; first < array_get_element_count(values); first += READ_CHUNK_SIZE) {
        double chunk[READ_CHUNK_SIZE];
        const int64_t count = min64(READ_CHUNK_SIZE, array_get_element_count(values) - first);
        array_read_doubles(values, first, count, chunk);
#pragma omp simd reduction(+ : sum, local_negative_count) reduction(max : max_value)
        for (int64_t i = 0; i < count; i++) {
            sum += chunk[i] > 0 ? chunk[i] : 0;
            local_negative_count += chunk[i] < 0;
            max_value = chunk[i] > max_value ? chunk[i] : max_value;
        }
    }
    plane->mean += sum;
    plane->max_value = max_value;
    *negative_count += local_negative_count;
}

static bool measure_planes(LocalLucy *self, Array *input, Error *err) {
    enum { CHUNK_SIZE = 1 << 18 };
    const int64_t total = array_get_element_count(input);
    const int64_t plane_count = self->problem.box.in[0];
    const int64_t plane_size = total / plane_count;
    self->planes = memory_alloc_zeroed(plane_count, sizeof *self->planes, err);
    RegionReader reader = {.array = input, .dtype = input->dtype, .device = DEVICE_CPU};
    int64_t negative_count = 0;
    bool ok = self->planes != nullptr;
    for (int64_t first = 0; ok && first < total;) {
        const Box box = box_from_range(&input->shape, first,
                                       min64(CHUNK_SIZE, plane_size - first % plane_size));
        const Array values = {.dtype = input->dtype,
                              .shape = box.shape,
                              .data = (void *)region_get(&reader, &box, err)};
        ok = values.data != nullptr;
        if (ok)
            measure_values(&values, &self->planes[first / plane_size], &negative_count);
        first += array_get_element_count(&values);
    }
    region_reader_free(&reader);
    for (int64_t plane = 0; ok && plane < plane_count; plane++)
        self->planes[plane].mean /= (double)plane_size;
    if (ok && negative_count)
        context_log_warning(
            &self->context,
            "%" PRId64 " of its %" PRId64
            " values are negative, and count as 0; --method wiener takes either sign",
            negative_count, total);
    return ok;
}

static bool prepare_lucy(LocalLucy *self, int64_t plane, const Shape *tile, Error *err) {
    const ConvProblem *problem = &self->problem;
    BlurShape shape = blur_shape_from_problem(problem);
    shape.weights +=
        broadcast_get_operand_plane(&problem->out_batch, &problem->kernel_batch, plane) *
        conv_count_elements(problem->box.taps);
    bool is_prepared = self->lucy.shape.weights == shape.weights;
    for (int reverse_index = 0; reverse_index < PAD_AXES; reverse_index++) {
        shape.data[reverse_index] = shape_get_size_from_end(tile, reverse_index);
        is_prepared &= shape.data[reverse_index] == self->lucy.shape.data[reverse_index];
    }
    if (is_prepared)
        return true;
    lucy_close(&self->lucy);
    const bool ok = lucy_open(&self->lucy, &shape, &self->context, err);
    self->context.logs_methods = false; // log the method only once
    return ok;
}

static bool run_iterations(LocalLucy *self, double mean, Error *err) {
    // Dark areas decay towards denormal values.
    denormals_set_team_flush(self->context.device == DEVICE_CPU &&
                             are_denormals_negligible(&mean, DTYPE_F64, 1));
    ProgressCounter *progress = progress_open(self->params.iteration_count, "iterations");
    bool ok = true;
    for (int step = 1; ok && step <= self->params.iteration_count; step++) {
        const double momentum = self->params.method == DECONV_LUCY ? 0 : step / (step + 3.0);
        ok = progress_check(err) && lucy_step(&self->lucy, momentum, err);
        progress_add(progress, 1);
    }
    progress_close(progress);
    denormals_set_team_flush(false);
    return ok;
}

static bool restore_tile(LocalOperator *local, const Tile *input, const Tile *output, Error *err) {
    LocalLucy *self = (LocalLucy *)local;
    const Precision precision = self->context.precision;
    const int64_t count = shape_get_element_count(&input->box.shape);
    const int64_t plane_size =
        shape_get_element_count(&local->output_shape) / self->problem.box.in[0];
    const int64_t plane = box_get_element_index(&input->box, &local->output_shape, 0) / plane_size;
    void *block = scratch_reserve(&self->block, DEVICE_CPU, count * get_real_size(precision), err);
    if (!block || !prepare_lucy(self, plane, &input->box.shape, err))
        return false;
#pragma omp parallel for if (count > 1 << 16)
    for (int64_t i = 0; i < count; i++) {
        const double value = real_get(input->data, precision, i);
        real_set(block, precision, i, value < 0 ? 0 : value);
    }
    const PlaneStats stats = self->planes[plane];
    if (!lucy_begin(&self->lucy, block, stats.mean, stats.max_value, err))
        return false;
    if (!run_iterations(self, stats.mean, err) || !lucy_end(&self->lucy, block, err))
        return false;
    return tile_copy(*output, (Tile){input->box, block}, local->output_dtype, DEVICE_CPU, err);
}

static void destroy_lucy(LocalOperator *local) {
    LocalLucy *self = (LocalLucy *)local;
    lucy_close(&self->lucy);
    conv_problem_free(&self->problem);
    scratch_free(&self->block);
    memory_free(self->planes);
}

static int64_t count_tiles_in_plane(const LocalOperator *local) {
    int64_t count = 1;
    for (int reverse_index = 0; reverse_index < local->plane_dims; reverse_index++)
        count *= ceil_div(shape_get_size_from_end(&local->output_shape, reverse_index),
                          local->halos[reverse_index].output_step);
    return count;
}

bool deconv_run_tiled(const DeconvParams *params, ConvProblem *problem, const Context *context,
                      Array *array, Error *err) {
    // `array` is read twice: for the statistics of each plane, and then in tiles.
    const bool stays_lazy = array_has_random_access(array) && array_get_device(array) == DEVICE_CPU;
    if (!stays_lazy && !array_load(array, err))
        return false;
    LocalLucy *self = local_create(sizeof *self, array,
                                   precision_get_real_dtype(context->precision), DEVICE_CPU, err);
    if (!self)
        return false;
    self->params = *params;
    self->problem = *problem;
    self->context = *context;
    problem->weights = nullptr;
    LocalOperator *local = &self->local;
    local->compute_tile = restore_tile;
    local->destroy = destroy_lucy;
    local->fits_memory = fits_memory;
    local->plane_dims = problem->dims;
    local->in_place = IN_PLACE_NEVER;
    for (int reverse_index = 0; reverse_index < problem->dims; reverse_index++) {
        local->halos[reverse_index].before = 2 * (problem->box.taps[LAST_AXIS - reverse_index] - 1);
        local->halos[reverse_index].after = local->halos[reverse_index].before;
    }
    if (!measure_planes(self, array, err)) {
        local_destroy(local);
        return false;
    }
    if (!executor_attach(local, array, err))
        return false;
    const int64_t tile_count = count_tiles_in_plane(local);
    if (tile_count > 1)
        context_log_method(context, "tiles: %" PRId64 " in each channel", tile_count);
    const bool is_small = problem->box.in[0] * tile_count == 1 ||
                          array_get_byte_count(array) < memory_get_available_bytes() / 32;
    return !is_small || array_load(array, err);
}
