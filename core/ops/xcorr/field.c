#include "core/ops/xcorr/field.h"

#include <math.h>

#include "core/ops/xcorr/deformation.h"

enum { NEIGHBOR_COUNT = 8 };

// Sorts `values` in place.
static double compute_median(double *values, int count) {
    for (int i = 1; i < count; i++)
        for (int j = i; j > 0 && values[j] < values[j - 1]; j--) {
            const double larger = values[j - 1];
            values[j - 1] = values[j], values[j] = larger;
        }
    return (values[(count - 1) / 2] + values[count / 2]) / 2;
}

static int gather_neighbors(const FlowGrid *grid, const FlowVector *vectors, int64_t index,
                            int axis, bool only_valid, double values[NEIGHBOR_COUNT]) {
    const int64_t row = index / grid->column_count, column = index % grid->column_count;
    int count = 0;
    for (int64_t y = max64(0, row - 1); y < min64(grid->row_count, row + 2); y++)
        for (int64_t x = max64(0, column - 1); x < min64(grid->column_count, column + 2); x++) {
            const FlowVector *other = &vectors[y * grid->column_count + x];
            if (other != &vectors[index] && !other->is_masked && (!only_valid || other->is_valid))
                values[count++] = other->motion[axis];
        }
    return count;
}

void field_validate(const FlowGrid *grid, FlowVector *vectors) {
    const double threshold = 2, noise = 0.1;
#pragma omp parallel for
    for (int64_t i = 0; i < grid->row_count * grid->column_count; i++) {
        double residuals[2] = {}, values[NEIGHBOR_COUNT] = {};
        for (int axis = 0; axis < 2; axis++) {
            const int count = gather_neighbors(grid, vectors, i, axis, false, values);
            if (count == 0)
                break;
            const double median = compute_median(values, count);
            for (int k = 0; k < count; k++)
                values[k] = fabs(values[k] - median);
            residuals[axis] =
                (vectors[i].motion[axis] - median) / (compute_median(values, count) + noise);
        }
        vectors[i].is_valid = vectors[i].peak > 0 && hypot(residuals[0], residuals[1]) <= threshold;
    }
}

// The zncc of white noise has a standard deviation of 1 / `grid->window`. The maximum of n such
// values seldom exceeds sqrt(2 ln n) + 0.75 standard deviations.
void field_reject_weak(const FlowGrid *grid, double min_ratio, FlowVector *vectors) {
    const double lag_count = pow((double)(grid->search - grid->window + 1), 2);
    const double noise_threshold = (sqrt(2 * log(lag_count)) + 0.75) / (double)grid->window;
    for (int64_t i = 0; i < grid->row_count * grid->column_count; i++)
        vectors[i].is_valid &=
            vectors[i].peak > fmin(noise_threshold, 0.9) && vectors[i].ratio >= min_ratio;
}

void field_predict(const FlowGrid *grid, const FlowVector *vectors, double *field) {
    for (int64_t i = 0; i < 2 * grid->row_count * grid->column_count; i++) {
        const int axis = (int)(i % 2);
        double values[NEIGHBOR_COUNT] = {};
        int count = vectors[i / 2].is_valid
                        ? 0
                        : gather_neighbors(grid, vectors, i / 2, axis, true, values);
        if (!vectors[i / 2].is_valid && count == 0)
            count = gather_neighbors(grid, vectors, i / 2, axis, false, values);
        // At the edge of a steep field, a correct vector fails the test by less than a pixel.
        const double motion = vectors[i / 2].motion[axis],
                     median = count ? compute_median(values, count) : motion;
        field[i] = vectors[i / 2].peak > 0 && fabs(motion - median) < 1 ? motion : median;
    }
}

// The field is piecewise linear, so a few points of the window are enough.
double field_compute_mean(const FlowGrid *grid, const double *component, int64_t index) {
    enum { POINT_COUNT = 4 };
    InterpolationSpan y_spans[POINT_COUNT], x_spans[POINT_COUNT];
    for (int k = 0; k < POINT_COUNT; k++) {
        const int64_t half = (POINT_COUNT + 1 + 2 * min64(k, POINT_COUNT - 1 - k)) *
                             (grid->window - 1) / 4 / POINT_COUNT;
        const int64_t offset =
            grid->margin + (k < POINT_COUNT / 2 ? half : grid->window - 1 - half);
        y_spans[k] = find_interpolation_span(grid, grid->row_count,
                                             index / grid->column_count * grid->step + offset);
        x_spans[k] = find_interpolation_span(grid, grid->column_count,
                                             index % grid->column_count * grid->step + offset);
    }
    double sum = 0;
    for (int k = 0; k < POINT_COUNT * POINT_COUNT; k++)
        sum +=
            interpolate_field(grid, component, y_spans[k / POINT_COUNT], x_spans[k % POINT_COUNT]);
    return sum / (POINT_COUNT * POINT_COUNT);
}
