// Large and overdetermined systems, copied to the column-major layout that the libraries require.
#include <math.h>
#include <string.h>

#include "core/base/memory.h"
#include "core/data/array/reals.h"
#include "core/linalg/dense.h"
#include "core/ops/solve/kernels.h"

enum { GROUP_BYTES = 64 << 20, TILE_ROWS = 32 };

typedef struct {
    const SolveJob *job;
    LinearSystems systems;     // Each has the probe as its last right-hand side.
    int64_t planes_per_system; // Planes that share one A, and are solved as one system.
    double *column_scales;
} SystemGroup;

// Copies matrix `plane` of the row-major `matrices` to `columns`, whose leading dimension is the
// job's row count. With `is_to_row_major`, copies in the opposite direction.
static void transpose_matrix(const SolveJob *job, void *matrices, int64_t plane, int64_t row_count,
                             int64_t column_count, double *columns, bool is_to_row_major) {
    const Precision precision = dtype_get_precision(job->dtype);
    const int part_count = dtype_get_component_count(job->dtype);
#pragma omp parallel for if (row_count * column_count > 1 << 16)
    for (int64_t first_row = 0; first_row < row_count; first_row += TILE_ROWS)
        for (int64_t column = 0; column < column_count; column++)
            for (int64_t row = first_row; row < min64(first_row + TILE_ROWS, row_count); row++)
                for (int part = 0; part < part_count; part++) {
                    const int64_t index =
                        ((plane * row_count + row) * column_count + column) * part_count + part;
                    double *element = &columns[(column * job->row_count + row) * part_count + part];
                    if (is_to_row_major)
                        real_set(matrices, precision, index, *element);
                    else
                        *element = real_get(matrices, precision, index);
                }
}

static double get_magnitude(const double *number, int part_count) {
    return fabs(number[0]) + (part_count == 2 ? fabs(number[1]) : 0);
}

// Row scales apply only to a square system, because the row weights are part of a least-squares
// problem.
static void compute_scales(const SolveJob *job, const double *a, int part_count, double *probe,
                           double *column_scales) {
    const int64_t row_count = job->row_count;
    const bool is_square = row_count == job->order;
    for (int64_t column = 0; column < (is_square ? row_count : 1); column++)
        for (int64_t row = 0; row < row_count; row++)
            probe[row * part_count] =
                is_square
                    ? fmax(probe[row * part_count],
                           get_magnitude(a + (column * row_count + row) * part_count, part_count))
                    : 1;
    for (int64_t column = 0; column < job->order; column++) {
        double largest = 0, sum_of_squares = 0;
        for (int64_t row = 0; row < row_count; row++) {
            const double scaled_magnitude =
                get_magnitude(a + (column * row_count + row) * part_count, part_count) /
                probe[row * part_count];
            largest = scaled_magnitude > largest ? scaled_magnitude : largest,
            sum_of_squares += scaled_magnitude * scaled_magnitude;
        }
        column_scales[column] = is_square ? largest : sqrt(sum_of_squares);
    }
    for (int64_t row = 0; row < row_count; row++)
        probe[row * part_count] *= solve_get_probe_element(row);
}

static void pack_system(const SystemGroup *self, int64_t slot, int64_t first_plane) {
    const SolveJob *job = self->job;
    const int part_count = self->systems.component_count;
    const int64_t column_stride = job->row_count * part_count;
    double *a = self->systems.a + slot * job->order * column_stride,
           *b = self->systems.b + slot * self->systems.rhs_count * column_stride;
    transpose_matrix(job, (void *)job->a, solve_get_a_plane(job, first_plane), job->row_count,
                     job->order, a, false);
    memset(b, 0, self->systems.rhs_count * column_stride * sizeof *b);
    for (int64_t row = 0; !job->b && row < job->row_count; row++)
        b[row * (column_stride + part_count)] = 1;
    for (int64_t i = 0; job->b && i < self->planes_per_system; i++)
        transpose_matrix(job, (void *)job->b, solve_get_b_plane(job, first_plane + i),
                         job->row_count, job->rhs_count, b + i * job->rhs_count * column_stride,
                         false);
    compute_scales(job, a, part_count, b + (self->systems.rhs_count - 1) * column_stride,
                   self->column_scales + slot * job->order);
}

static void unpack_solution(const SystemGroup *self, int64_t slot, int64_t first_plane) {
    const SolveJob *job = self->job;
    const int part_count = self->systems.component_count;
    const int64_t column_stride = job->row_count * part_count;
    double *b = self->systems.b + slot * self->systems.rhs_count * column_stride, condition = 0;
    for (int64_t i = 0; i < job->order; i++)
        condition +=
            self->column_scales[slot * job->order + i] *
            get_magnitude(b + (self->systems.rhs_count - 1) * column_stride + i * part_count,
                          part_count);
    for (int64_t i = 0; i < self->planes_per_system; i++) {
        transpose_matrix(job, job->x, first_plane + i, job->order, job->rhs_count,
                         b + i * job->rhs_count * column_stride, true);
        job->condition[first_plane + i] = (float)condition;
    }
}

bool solve_with_library(const SolveJob *job, Device device, Error *err) {
    const int part_count = dtype_get_component_count(job->dtype);
    const int64_t planes_per_system = job->a_plane_count == 1 ? job->plane_count : 1,
                  system_count = job->plane_count / planes_per_system,
                  rhs_count = planes_per_system * job->rhs_count + 1,
                  column_bytes = job->row_count * part_count * (int64_t)sizeof(double),
                  group_size = min64(system_count,
                                     max64(1, min64(GROUP_BYTES, memory_get_available_bytes() / 2) /
                                                  (job->order + rhs_count) / column_bytes));
    if (rhs_count > INT32_MAX / 2)
        return fail(err, "B has more columns than LAPACK can count");
    SystemGroup self = {
        job,
        {.order = job->order, .rhs_count = rhs_count, .component_count = part_count},
        .planes_per_system = planes_per_system};
    self.systems.a = memory_alloc(group_size * job->order, column_bytes, err);
    self.systems.b =
        self.systems.a ? memory_alloc(group_size * rhs_count, column_bytes, err) : nullptr;
    self.column_scales =
        self.systems.b ? memory_alloc(group_size * job->order, sizeof(double), err) : nullptr;
    bool ok = self.column_scales != nullptr;
    for (int64_t first = 0; ok && first < system_count; first += group_size) {
        const int64_t slot_count = self.systems.plane_count =
            min64(group_size, system_count - first);
#pragma omp parallel for if (slot_count > 1)
        for (int64_t slot = 0; slot < slot_count; slot++)
            pack_system(&self, slot, (first + slot) * planes_per_system);
        ok = job->row_count > job->order
                 ? dense_solve_least_squares(&self.systems, job->row_count, err)
                 : get_dense_algebra(device)->solve(&self.systems, err);
#pragma omp parallel for if (slot_count > 1)
        for (int64_t slot = 0; slot < slot_count; slot++)
            unpack_solution(&self, slot, (first + slot) * planes_per_system);
    }
    memory_free(self.systems.a), memory_free(self.systems.b), memory_free(self.column_scales);
    return ok;
}
