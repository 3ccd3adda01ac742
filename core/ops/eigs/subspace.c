#include "core/ops/eigs/subspace.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "core/base/memory.h"
#include "core/base/progress.h"
#include "core/data/array/gather.h"
#include "core/device_memory.h"
#include "core/linalg/dense.h"
#include "core/ops/eigs/rows.h"

// The residual norm at convergence, for a matrix scaled to have its spectrum in [-1, 1].
static const double RESIDUAL_TOLERANCE = 1e-11;
// Bounds on the logarithm of one filter's gain. The maximum preserves the rank of the block. The
// minimum ensures progress even if all its vectors have the same eigenvalue.
static const double MAX_LOG_GAIN = 23, MIN_LOG_GAIN = 3;

enum { INITIAL_DEGREE = 8, MAX_ORTHOGONALIZATION_PASSES = 6, BLOCK_COUNT = 3 };

typedef struct {
    Device device;
    SparseRows matrix; // On the device. The iteration finds its largest eigenvalues.
    double low, high;  // Bounds on the spectrum of `matrix`.
    int64_t width, product_count;
    double *x, *y, *z;     // Device blocks: `x` holds the vectors; `y` and `z` are scratch.
    double *device_square; // (width, width), on the device
    double *host_square, *adjoints, *values, *residuals; // on the host
    Scratch buffers[3 + BLOCK_COUNT + 1];
    int buffer_count;
} Subspace;

int64_t subspace_get_block_width(int64_t count, int64_t order) {
    return min64(order, round_up(count + max64(6, count / 2), 8));
}

static int64_t get_block_bytes(const Subspace *self, int64_t row_count) {
    return multiply_sizes(row_count * self->width,
                          self->matrix.part_count * (int64_t)sizeof(double));
}

static void swap_blocks(double **a, double **b) {
    double *temporary = *a;
    *a = *b, *b = temporary;
}

static const SparseKernels *get_kernels(const Subspace *self) {
    return FOR_DEVICE(self->device, sparse_get_cpu_kernels, sparse_get_cuda_kernels)();
}

static bool apply_matrix(Subspace *self, SparseProduct job, Error *err) {
    job.matrix = self->matrix, job.width = self->width;
    self->product_count++;
    return get_kernels(self)->multiply(&job, err);
}

// Sets host_square[i][j] to the inner product of vector i of `a` and vector j of `b`.
static bool compute_inner_products(Subspace *self, const double *a, const double *b, Error *err) {
    const GemmJob job = {{a, true},   {b, false},         self->device_square,     self->width,
                         self->width, self->matrix.order, self->matrix.part_count, .scale = 1};
    return get_dense_algebra(self->device)->multiply(&job, err) &&
           device_read(self->device, self->host_square, self->device_square,
                       get_block_bytes(self, self->width), err);
}

// out = out * output_scale + block * weights, where `weights` is on the host.
static bool multiply_block(Subspace *self, const double *block, GemmOperand weights,
                           double output_scale, double *out, Error *err) {
    return device_write(self->device, self->device_square, weights.data,
                        get_block_bytes(self, self->width), err) &&
           get_dense_algebra(self->device)
               ->multiply(&(GemmJob){{block, false},
                                     {self->device_square, weights.is_adjoint},
                                     out,
                                     self->matrix.order,
                                     self->width,
                                     self->width,
                                     self->matrix.part_count,
                                     1,
                                     output_scale},
                          err);
}

static bool decompose_square(Subspace *self, Error *err) {
    const Eigenproblem job = {
        self->host_square, self->values,           self->adjoints, 1, self->width, 0,
        self->width,       self->matrix.part_count};
    return dense_find_extreme_eigenpairs(DEVICE_CPU, job, false, err);
}

static double *get_diagonal_element(const Subspace *self, int64_t i) {
    return self->host_square + i * (self->width + 1) * self->matrix.part_count;
}

// Uses the eigenvectors of the Gram matrix (SVQB), which works even if the block is nearly
// singular.
static bool orthonormalize_block(Subspace *self, Error *err) {
    const int64_t width = self->width, part_count = self->matrix.part_count;
    double *norms = self->residuals;
    for (int pass = 0; pass < MAX_ORTHOGONALIZATION_PASSES; pass++) {
        if (!compute_inner_products(self, self->x, self->x, err))
            return false;
        for (int64_t i = 0; i < width; i++) {
            norms[i] = sqrt(*get_diagonal_element(self, i));
            if (!isnormal(norms[i]))
                return fail(err, "the iteration broke down; try another --count");
        }
        for (int64_t i = 0; i < width * width * part_count; i++)
            self->host_square[i] /= norms[i / part_count / width] * norms[i / part_count % width];
        if (!decompose_square(self, err))
            return false;
        for (int64_t i = 0; i < width * width * part_count; i++)
            self->adjoints[i] /= sqrt(fmax(self->values[i / part_count / width], DBL_EPSILON)) *
                                 norms[i / part_count % width];
        if (!multiply_block(self, self->x, (GemmOperand){self->adjoints, true}, 0, self->y, err))
            return false;
        swap_blocks(&self->x, &self->y);
        if (self->values[width - 1] > 0.01)
            return true;
    }
    return fail(err, "the iteration broke down; try another --count");
}

// Rayleigh-Ritz: replaces the block with its Ritz vectors, in descending order of eigenvalue.
static bool extract_ritz_pairs(Subspace *self, Error *err) {
    const GemmOperand rotation = {self->adjoints, true};
    const int64_t row_stride = self->width * self->matrix.part_count;
    if (!orthonormalize_block(self, err) ||
        !apply_matrix(self, (SparseProduct){.x = self->x, .y = self->y, .scale = 1}, err) ||
        !compute_inner_products(self, self->x, self->y, err) || !decompose_square(self, err) ||
        !multiply_block(self, self->y, rotation, 0, self->z, err) ||
        !multiply_block(self, self->x, rotation, 0, self->y, err))
        return false;
    for (int64_t i = 0; i < self->width * row_stride; i++)
        self->adjoints[i] *= -self->values[i / row_stride];
    if (!multiply_block(self, self->x, rotation, 1, self->z, err) ||
        !compute_inner_products(self, self->z, self->z, err))
        return false;
    swap_blocks(&self->x, &self->y);
    for (int64_t i = 0; i < self->width; i++)
        self->residuals[i] = sqrt(*get_diagonal_element(self, i));
    return true;
}

// A Chebyshev polynomial, which is small within `radius` of `center` and grows above that interval.
typedef struct {
    double center, radius;
    // The largest unconverged eigenvalue, where the polynomial is scaled to 1.
    double max_eigenvalue;
    int64_t degree;
    int64_t converged_count;  // The number of leading vectors that have converged.
    int64_t deflation_period; // Steps until the converged vectors would dominate the others.
} Filter;

// Returns the logarithm of the filter's gain per degree at `value`.
static double get_growth_rate(const Filter *filter, double value) {
    return acosh(fmax(1, (value - filter->center) / filter->radius));
}

static int64_t get_degree_for_gain(double gain, double growth, int64_t max_degree) {
    return (int64_t)fmax(1, fmin((double)max_degree, ceil(gain / growth)));
}

static Filter plan_filter(const Subspace *self, int64_t count, int64_t converged_count,
                          int64_t max_degree) {
    const double last_eigenvalue = self->values[count - 1],
                 span = fmax(last_eigenvalue - self->low, 1e-3);
    const double cutoff =
        fmin(self->values[self->width - 1],
             last_eigenvalue - span * pow(MIN_LOG_GAIN / (double)(2 * max_degree), 2));
    Filter filter = {.radius = fmax(cutoff - self->low, 1e-3) / 2,
                     .converged_count = converged_count};
    filter.center = cutoff - filter.radius;
    filter.max_eigenvalue = self->product_count == 1
                                ? self->high
                                : self->values[converged_count] + self->residuals[converged_count];
    double max_residual = 0;
    for (int64_t i = converged_count; i < count; i++)
        max_residual = fmax(max_residual, self->residuals[i]);
    filter.degree =
        min64(get_degree_for_gain(MAX_LOG_GAIN, get_growth_rate(&filter, filter.max_eigenvalue),
                                  max_degree),
              get_degree_for_gain(log(10 * max_residual / RESIDUAL_TOLERANCE),
                                  get_growth_rate(&filter, last_eigenvalue), max_degree));
    filter.deflation_period =
        converged_count
            ? get_degree_for_gain(MAX_LOG_GAIN + MIN_LOG_GAIN,
                                  get_growth_rate(&filter, self->values[0]), filter.degree)
            : filter.degree;
    return filter;
}

// Projects the first `converged_count` vectors of self->z out of `block`.
static bool deflate_block(Subspace *self, int64_t converged_count, double *block, Error *err) {
    const int64_t row_stride = self->width * self->matrix.part_count;
    if (!compute_inner_products(self, self->z, block, err))
        return false;
    for (int64_t i = 0; i < self->width * row_stride; i++)
        self->host_square[i] = i < converged_count * row_stride ? -self->host_square[i] : 0;
    return multiply_block(self, self->z, (GemmOperand){self->host_square, false}, 1, block, err);
}

// out = out * output_scale + vectors [`first`, `end`) of `block`.
static bool accumulate_vectors(Subspace *self, const double *block, int64_t first, int64_t end,
                               double output_scale, double *out, Error *err) {
    memset(self->host_square, 0, get_block_bytes(self, self->width));
    for (int64_t i = first; i < end; i++)
        *get_diagonal_element(self, i) = 1;
    return multiply_block(self, block, (GemmOperand){self->host_square, false}, output_scale, out,
                          err);
}

static bool apply_filter(Subspace *self, const Filter *filter, Error *err) {
    const bool deflates = filter->deflation_period < filter->degree;
    const double scaled_max = (filter->max_eigenvalue - filter->center) / filter->radius;
    bool ok = true;
    if (deflates) {
        swap_blocks(&self->x, &self->z);
        ok = accumulate_vectors(self, self->z, filter->converged_count, self->width, 0, self->x,
                                err);
    }
    double ratio = 0; // The ratio of consecutive Chebyshev terms at `scaled_max`.
    for (int64_t step = 1; ok && step <= filter->degree; step++) {
        const double previous_ratio = ratio, recurrence_factor = step == 1 ? 1 : 2;
        ratio = 1 / (recurrence_factor * scaled_max - previous_ratio);
        if (!progress_check(err))
            return false;
        ok = apply_matrix(self,
                          (SparseProduct){.x = self->x,
                                          .y = self->y,
                                          .shift = filter->center,
                                          .scale = recurrence_factor * ratio / filter->radius,
                                          .output_scale = -previous_ratio * ratio},
                          err);
        swap_blocks(&self->x, &self->y);
        if (ok && deflates && step % filter->deflation_period == 0)
            ok = deflate_block(self, filter->converged_count, self->x, err) &&
                 deflate_block(self, filter->converged_count, self->y, err);
    }
    return ok && (!deflates ||
                  accumulate_vectors(self, self->z, 0, filter->converged_count, 1, self->x, err));
}

static bool iterate_to_convergence(Subspace *self, const SparseEigenproblem *pairs, Error *err) {
    for (int64_t max_degree = INITIAL_DEGREE; extract_ritz_pairs(self, err);) {
        int64_t converged_count = 0;
        while (converged_count < pairs->count &&
               self->residuals[converged_count] <= RESIDUAL_TOLERANCE)
            converged_count++;
        if (converged_count == pairs->count)
            return true;
        if (self->product_count >= pairs->max_product_count)
            return fail(err,
                        "only %" PRId64 " of the %" PRId64 " eigenpairs converged in %" PRId64
                        " iterations; allow more with --iterations",
                        converged_count, pairs->count, pairs->max_product_count);
        Filter filter = plan_filter(self, pairs->count, converged_count, max_degree);
        filter.degree = min64(filter.degree, pairs->max_product_count - self->product_count);
        max_degree = max64(INITIAL_DEGREE, 2 * filter.degree);
        if (!apply_filter(self, &filter, err))
            return false;
    }
    return false;
}

// Scales `matrix` so that its Gershgorin discs lie in [-1, 1]. Returns the divisor.
static double scale_matrix(Subspace *self, SparseRows *matrix, bool finds_smallest) {
    const int part_count = matrix->part_count;
    double low = INFINITY, high = -INFINITY;
#pragma omp parallel for reduction(min : low) reduction(max : high) if (matrix->order > 4096)
    for (int64_t row = 0; row < matrix->order; row++) {
        double center = 0, radius = 0;
        for (int64_t entry = matrix->starts[row]; entry < matrix->starts[row + 1]; entry++) {
            const double *value = matrix->values + entry * part_count;
            if (matrix->columns[entry] == row)
                center = *value;
            else
                radius += part_count == 2 ? hypot(value[0], value[1]) : fabs(*value);
        }
        low = fmin(low, center - radius), high = fmax(high, center + radius);
    }
    const double norm = fmax(fmax(-low, high), DBL_MIN) * (finds_smallest ? -1 : 1);
#pragma omp parallel for if (matrix->order > 4096)
    for (int64_t i = 0; i < matrix->starts[matrix->order] * part_count; i++)
        matrix->values[i] /= norm;
    self->low = (finds_smallest ? high : low) / norm,
    self->high = (finds_smallest ? low : high) / norm;
    return norm;
}

static void *reserve_buffer(Subspace *self, int64_t bytes, Error *err) {
    return scratch_reserve(&self->buffers[self->buffer_count++], self->device, bytes, err);
}

// On the CPU, returns `data` without a copy.
static void *upload_buffer(Subspace *self, void *data, int64_t bytes, Error *err) {
    return (void *)device_upload(self->device, data, bytes, &self->buffers[self->buffer_count++],
                                 err);
}

static bool init_subspace(Subspace *self, const SparseRows *matrix, Error *err) {
    const int64_t order = matrix->order, entry_count = matrix->starts[order],
                  block_bytes = get_block_bytes(self, order);
    self->host_square = memory_alloc(2, get_block_bytes(self, self->width + 1), err);
    if (!self->host_square)
        return false;
    self->adjoints = self->host_square + self->width * self->width * matrix->part_count;
    self->values = self->adjoints + self->width * self->width * matrix->part_count;
    self->residuals = self->values + self->width;
    return (self->matrix.starts =
                upload_buffer(self, matrix->starts, (order + 1) * (int64_t)sizeof(int64_t), err)) &&
           (self->matrix.columns = upload_buffer(self, matrix->columns,
                                                 entry_count * (int64_t)sizeof(int32_t), err)) &&
           (self->matrix.values =
                upload_buffer(self, matrix->values,
                              entry_count * matrix->part_count * (int64_t)sizeof(double), err)) &&
           (self->x = reserve_buffer(self, block_bytes, err)) &&
           (self->y = reserve_buffer(self, block_bytes, err)) &&
           (self->z = reserve_buffer(self, block_bytes, err)) &&
           (self->device_square = reserve_buffer(self, get_block_bytes(self, self->width), err)) &&
           get_kernels(self)->fill_random(self->x, order * self->width * matrix->part_count, err);
}

// On the CPU, `new_indices` maps each original row to its reordered index. On a GPU it is nullptr.
static bool read_vectors(Subspace *self, const int32_t *new_indices,
                         const SparseEigenproblem *pairs, Error *err) {
    const int64_t order = self->matrix.order,
                  element_size = self->matrix.part_count * (int64_t)sizeof(double);
    if (!new_indices) {
        const ViewCopyJob gather = {.from = self->x,
                                    .to = self->y,
                                    .view =
                                        view_from_box(&(Box){.shape = {2, {order, pairs->count}}},
                                                      &(Shape){2, {order, self->width}}),
                                    .count = order * pairs->count,
                                    .size = element_size};
        return FOR_DEVICE(self->device, gather_on_cpu, gather_on_gpu)(&gather, err) &&
               device_read(self->device, pairs->vectors, self->y, gather.count * element_size, err);
    }
#pragma omp parallel for if (order > 4096)
    for (int64_t i = 0; i < order; i++)
        memcpy((char *)pairs->vectors + i * pairs->count * element_size,
               (char *)self->x + new_indices[i] * self->width * element_size,
               pairs->count * element_size);
    return true;
}

bool subspace_iterate(SparseRows *matrix, const SparseEigenproblem *pairs, const Context *context,
                      Error *err) {
    const int64_t order = matrix->order;
    int32_t *new_indices =
        context->device == DEVICE_CPU ? rows_reorder_breadth_first(matrix, err) : nullptr;
    if (context->device == DEVICE_CPU && !new_indices)
        return false;
    Subspace self = {context->device, *matrix,
                     .width = subspace_get_block_width(pairs->count, order)};
    const double norm = scale_matrix(&self, matrix, pairs->finds_smallest);
    const bool ok = (isfinite(norm) || fail(err, "the sums of its rows overflow")) &&
                    init_subspace(&self, matrix, err) &&
                    iterate_to_convergence(&self, pairs, err) &&
                    read_vectors(&self, new_indices, pairs, err);
    for (int64_t i = 0; ok && i < min64(pairs->count + 1, order); i++)
        pairs->values[i] = self.values[i] * norm;
    if (ok)
        context_log_method(context, "eigs: %" PRId64 " iterations of %" PRId64 " vectors",
                           self.product_count, self.width);
    for (int i = 0; i < self.buffer_count; i++)
        scratch_free(&self.buffers[i]);
    memory_free(new_indices), memory_free(self.host_square);
    return ok;
}
