// LU factorization with partial pivoting. Each SIMD lane processes a separate matrix.
#include <math.h>

#include "core/cpu/vector.h"
#include "core/ops/solve/kernels.h"

enum { RHS_GROUP_SIZE = 4 }; // Right-hand sides that are substituted together.

// For real matrices, `im` is unused.
typedef struct {
    Vector re, im;
} Entry;

typedef struct {
    Vector lu[2][MAX_SMALL_ORDER * MAX_SMALL_ORDER]; // the diagonal holds reciprocals
    Vector row_scales[MAX_SMALL_ORDER], column_scales[MAX_SMALL_ORDER];
    int source_row[LANES][MAX_SMALL_ORDER];
    int order;
} Factors;

INLINE Vector select_lanes(Mask mask, Vector if_true, Vector if_false) {
    return (Vector)((mask & (Mask)if_true) | (~mask & (Mask)if_false));
}

INLINE Vector get_maximum(Vector a, Vector b) {
    return select_lanes(a > b, a, b);
}

INLINE Vector get_magnitude(Entry value, int part_count) {
    const Vector real = get_maximum(value.re, -value.re);
    return part_count == 1 ? real : real + get_maximum(value.im, -value.im);
}

INLINE Entry multiply_entries(Entry a, Entry b, int part_count) {
    return part_count == 1 ? (Entry){.re = a.re * b.re}
                           : (Entry){a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re};
}

INLINE Entry subtract_product(Entry minuend, Entry a, Entry b, int part_count) {
    const Entry product = multiply_entries(a, b, part_count);
    return (Entry){minuend.re - product.re, minuend.im - product.im};
}

INLINE Entry get_reciprocal(Entry value, int part_count) {
    if (part_count == 1)
        return (Entry){.re = 1 / value.re};
    const Vector inverse_magnitude = 1 / get_magnitude(value, part_count),
                 re = value.re * inverse_magnitude, im = value.im * inverse_magnitude,
                 scale = inverse_magnitude / (re * re + im * im);
    return (Entry){re * scale, -im * scale};
}

INLINE Entry get_entry(const Factors *self, int index, int part_count) {
    return (Entry){self->lu[0][index], part_count == 2 ? self->lu[1][index] : (Vector){}};
}

INLINE void set_entry(Factors *self, int index, Entry value, int part_count) {
    self->lu[0][index] = value.re;
    if (part_count == 2)
        self->lu[1][index] = value.im;
}

INLINE void load_matrices(Factors *self, const SolveJob *job, const int64_t *planes,
                          int part_count) {
    const int n = self->order = (int)job->order;
    const Real *sources[LANES];
    for (int lane = 0; lane < LANES; lane++) {
        sources[lane] =
            (const Real *)job->a + solve_get_a_plane(job, planes[lane]) * n * n * part_count;
        for (int row = 0; row < n; row++)
            self->source_row[lane][row] = row, self->column_scales[row] = (Vector){};
    }
    for (int row = 0; row < n; row++) {
        Vector scale = {};
        for (int i = row * n; i < row * n + n; i++) {
            Real gathered[2][LANES] = {};
            for (int part = 0; part < part_count; part++)
                for (int lane = 0; lane < LANES; lane++)
                    gathered[part][lane] = sources[lane][i * part_count + part];
            const Entry value = {vector_load(gathered[0]), vector_load(gathered[1])};
            set_entry(self, i, value, part_count);
            scale = get_maximum(scale, get_magnitude(value, part_count));
        }
        self->row_scales[row] = scale, scale = 1 / scale;
        for (int column = 0; column < n; column++)
            self->column_scales[column] = get_maximum(
                self->column_scales[column],
                scale * get_magnitude(get_entry(self, row * n + column, part_count), part_count));
    }
}

// Finds each lane's pivot in column `k`. Each distinct pivot row is swapped with row `k` once, in
// the lanes that selected it.
INLINE void swap_pivot_rows(Factors *self, int k, int part_count) {
    const int n = self->order;
    Vector max_magnitude = get_magnitude(get_entry(self, k * n + k, part_count), part_count),
           pivot_rows = (Vector){} + (Real)k;
    for (int row = k + 1; row < n; row++) {
        const Vector magnitude =
            get_magnitude(get_entry(self, row * n + k, part_count), part_count);
        pivot_rows = select_lanes(magnitude > max_magnitude, (Vector){} + (Real)row, pivot_rows),
        max_magnitude = get_maximum(magnitude, max_magnitude);
    }
    uint32_t swapped_rows = 1u << k;
    for (int lane = 0; lane < LANES; lane++) {
        const int row = (int)pivot_rows[lane], source = self->source_row[lane][row];
        self->source_row[lane][row] = self->source_row[lane][k], self->source_row[lane][k] = source;
        if (swapped_rows >> row & 1)
            continue;
        swapped_rows |= 1u << row;
        const Mask swap_mask = pivot_rows == (Real)row;
        for (int part = 0; part < part_count; part++)
            for (int column = 0; column < n; column++) {
                Vector *upper = &self->lu[part][k * n + column],
                       *lower = &self->lu[part][row * n + column];
                const Vector temporary = *upper;
                *upper = select_lanes(swap_mask, *lower, temporary),
                *lower = select_lanes(swap_mask, temporary, *lower);
            }
    }
}

INLINE void factor_matrices(Factors *self, int part_count) {
    const int n = self->order;
    for (int k = 0; k < n; k++) {
        swap_pivot_rows(self, k, part_count);
        const Entry inverse = get_reciprocal(get_entry(self, k * n + k, part_count), part_count);
        set_entry(self, k * n + k, inverse, part_count);
        for (int row = k + 1; row < n; row++) {
            const Entry multiplier =
                multiply_entries(get_entry(self, row * n + k, part_count), inverse, part_count);
            set_entry(self, row * n + k, multiplier, part_count);
#pragma GCC unroll 4
            for (int j = k + 1; j < n; j++)
                set_entry(self, row * n + j,
                          subtract_product(get_entry(self, row * n + j, part_count), multiplier,
                                           get_entry(self, k * n + j, part_count), part_count),
                          part_count);
        }
    }
}

// Eliminates the unknowns [`first`, `end`) from `row`.
INLINE void eliminate_unknowns(const Factors *self, Entry x[][RHS_GROUP_SIZE], int row, int first,
                               int end, int part_count) {
    Entry sums[RHS_GROUP_SIZE];
    memcpy(sums, x[row], sizeof sums);
    for (int j = first; j < end; j++)
        for (int rhs_index = 0; rhs_index < RHS_GROUP_SIZE; rhs_index++)
            sums[rhs_index] = subtract_product(sums[rhs_index],
                                               get_entry(self, row * self->order + j, part_count),
                                               x[j][rhs_index], part_count);
    memcpy(x[row], sums, sizeof sums);
}

INLINE void solve_triangular(const Factors *self, Entry x[][RHS_GROUP_SIZE], int part_count) {
    const int n = self->order;
    for (int row = 1; row < n; row++)
        eliminate_unknowns(self, x, row, 0, row, part_count);
    for (int row = n - 1; row >= 0; row--) {
        eliminate_unknowns(self, x, row, row + 1, n, part_count);
        for (int rhs_index = 0; rhs_index < RHS_GROUP_SIZE; rhs_index++)
            x[row][rhs_index] = multiply_entries(
                x[row][rhs_index], get_entry(self, row * n + row, part_count), part_count);
    }
}

// The probe vector is loaded as an extra column after the last column of B.
INLINE void load_rhs(const Factors *self, const SolveJob *job, const int64_t *planes, int64_t first,
                     const Real *probe, Entry x[][RHS_GROUP_SIZE], int part_count) {
    const int n = self->order;
    const int64_t count = min64(RHS_GROUP_SIZE, job->rhs_count - first);
    memset(x, 0, n * sizeof *x);
    for (int lane = 0; lane < LANES; lane++) {
        const Real *b = job->b ? (const Real *)job->b + solve_get_b_plane(job, planes[lane]) * n *
                                                            job->rhs_count * part_count
                               : nullptr;
        for (int row = 0; row < n; row++) {
            const int source = self->source_row[lane][row];
            if (!b && source >= first && source < first + count)
                x[row][source - first].re[lane] = 1;
            if (b && count < RHS_GROUP_SIZE)
                x[row][count].re[lane] = probe[source] * self->row_scales[source][lane];
            for (int64_t rhs_index = 0; b && rhs_index < count; rhs_index++) {
                const Real *value = b + (source * job->rhs_count + first + rhs_index) * part_count;
                x[row][rhs_index].re[lane] = value[0];
                if (part_count == 2)
                    x[row][rhs_index].im[lane] = value[1];
            }
        }
    }
}

INLINE Vector compute_scaled_norm(const Factors *self, Entry x[][RHS_GROUP_SIZE], int64_t rhs_index,
                                  int part_count) {
    Vector sum = {};
    for (int row = 0; row < self->order; row++)
        sum += self->column_scales[row] * get_magnitude(x[row][rhs_index], part_count);
    return sum;
}

INLINE void solve_lanes(const SolveJob *job, int64_t first_plane, const Real *probe,
                        int part_count) {
    const int64_t n = job->order, lane_count = min64(LANES, job->plane_count - first_plane);
    int64_t planes[LANES];
    for (int lane = 0; lane < LANES; lane++)
        planes[lane] = first_plane + min64(lane, lane_count - 1);
    Factors factors;
    Entry x[MAX_SMALL_ORDER][RHS_GROUP_SIZE];
    load_matrices(&factors, job, planes, part_count);
    factor_matrices(&factors, part_count);
    Vector condition = {};
    for (int64_t first = 0; first < job->rhs_count + (job->b != nullptr); first += RHS_GROUP_SIZE) {
        const int64_t count = min64(RHS_GROUP_SIZE, job->rhs_count - first);
        load_rhs(&factors, job, planes, first, probe, x, part_count);
        solve_triangular(&factors, x, part_count);
        if (job->b && count < RHS_GROUP_SIZE)
            condition = compute_scaled_norm(&factors, x, count, part_count);
        for (int64_t rhs_index = 0; !job->b && rhs_index < count; rhs_index++) {
            const Vector norm = compute_scaled_norm(&factors, x, rhs_index, part_count) *
                                factors.row_scales[first + rhs_index];
            condition =
                get_maximum(condition, select_lanes(norm >= 0, norm, (Vector){} + INFINITY));
        }
        for (int lane = 0; lane < lane_count; lane++)
            for (int row = 0; row < n; row++) {
                Real *out = (Real *)job->x +
                            ((planes[lane] * n + row) * job->rhs_count + first) * part_count;
                for (int64_t rhs_index = 0; rhs_index < count; rhs_index++) {
                    out[rhs_index * part_count] = x[row][rhs_index].re[lane];
                    if (part_count == 2)
                        out[rhs_index * part_count + 1] = x[row][rhs_index].im[lane];
                }
            }
    }
    for (int lane = 0; lane < lane_count; lane++)
        job->condition[planes[lane]] = (float)condition[lane];
}

static bool solve_batch(const SolveJob *job, Error *err) {
    (void)err;
    Real probe[MAX_SMALL_ORDER];
    for (int row = 0; row < MAX_SMALL_ORDER; row++)
        probe[row] = (Real)solve_get_probe_element(row);
#pragma omp parallel for if (job->plane_count * job->order * job->order > 1 << 16)
    for (int64_t first = 0; first < job->plane_count; first += LANES) {
        if (dtype_is_complex(job->dtype))
            solve_lanes(job, first, probe, 2);
        else
            solve_lanes(job, first, probe, 1);
    }
    return true;
}

const SolveKernels SIMD_VARIANT(solve_kernels) = {solve_batch};
