// Interpolates the coefficients with a polynomial, and finds its maximum by Newton's method. Unlike
// a separate fit along each axis, this is also correct for a diagonal texture.
#include "core/ops/align/peak.h"

#include <math.h>

typedef struct {
    const int *radius;
    double values[LAG_SIDE][LAG_SIDE][LAG_SIDE]; // indexed by [z][y][x] lag + `radius`
} Surface;

// Evaluates each Lagrange polynomial at `x`. The first index of `basis` is the derivative order.
static void evaluate_basis(int radius, double x, double basis[3][LAG_SIDE]) {
    for (int node = 0; node <= 2 * radius; node++) {
        double value = 1, slope = 0, second_derivative = 0, scale = 1;
        for (int other_node = 0; other_node <= 2 * radius; other_node++)
            if (other_node != node) {
                const double factor = x + radius - other_node;
                second_derivative = second_derivative * factor + 2 * slope,
                slope = slope * factor + value, value *= factor, scale *= node - other_node;
            }
        basis[0][node] = value / scale, basis[1][node] = slope / scale,
        basis[2][node] = second_derivative / scale;
    }
}

// Writes the Hessian, with the gradient as one more column.
static void compute_derivatives(const Surface *surface, const double *offset,
                                double system[FRAME_AXES][FRAME_AXES + 1]) {
    const int *radius = surface->radius;
    double basis[FRAME_AXES][3][LAG_SIDE], derivatives[3][3][3] = {};
    for (int reverse_index = 0; reverse_index < FRAME_AXES; reverse_index++)
        evaluate_basis(radius[reverse_index], offset[reverse_index], basis[reverse_index]);
    for (int z = 0; z <= 2 * radius[2]; z++)
        for (int y = 0; y <= 2 * radius[1]; y++)
            for (int i = 0; i < 3; i++) {
                double row_sum = 0;
                for (int x = 0; x <= 2 * radius[0]; x++)
                    row_sum += surface->values[z][y][x] * basis[0][i][x];
                for (int j = 0; i + j < 3; j++)
                    for (int k = 0; i + j + k < 3; k++)
                        derivatives[i][j][k] += row_sum * basis[1][j][y] * basis[2][k][z];
            }
    for (int row = 0; row < FRAME_AXES; row++)
        for (int column = 0; column <= FRAME_AXES; column++)
            system[row][column] =
                row == column && !radius[row]
                    ? -1
                    : derivatives[(row == 0) + (column == 0)][(row == 1) + (column == 1)]
                                 [(row == 2) + (column == 2)];
}

// Returns false unless the Hessian is negative definite. The product of `curvatures` is the
// magnitude of its determinant.
static bool maximize_by_newton(const Surface *surface, double *offset, double *curvatures) {
    enum { STEP_COUNT = 4 };
    for (int step = 0; step < STEP_COUNT; step++) {
        double system[FRAME_AXES][FRAME_AXES + 1];
        compute_derivatives(surface, offset, system);
        for (int pivot = 0; pivot < FRAME_AXES; pivot++) {
            curvatures[pivot] = -system[pivot][pivot];
            if (!(curvatures[pivot] > 0))
                return false;
            for (int row = 0; row < FRAME_AXES; row++)
                for (int column = FRAME_AXES; row != pivot && column >= pivot; column--)
                    system[row][column] -=
                        system[row][pivot] / system[pivot][pivot] * system[pivot][column];
        }
        for (int reverse_index = 0; reverse_index < FRAME_AXES; reverse_index++)
            offset[reverse_index] += fmax(
                -0.5, fmin(0.5, system[reverse_index][FRAME_AXES] / curvatures[reverse_index]));
    }
    return true;
}

// Applies Bartlett's formula to the width of the peak and the fraction of each operand's variance
// that is equally smooth.
static double estimate_noise_threshold(const Surface *surface, const LagPeak *peak,
                                       const double *curvatures, const double *roughness,
                                       double count, double lag_count) {
    double area = 1, smooth_fraction = 1;
    for (int reverse_index = 0; reverse_index < FRAME_AXES; reverse_index++)
        area *= surface->radius[reverse_index]
                    ? fmax(1, sqrt(M_PI * peak->value / curvatures[reverse_index]))
                    : 1;
    for (int side = 0; side < 2; side++)
        smooth_fraction *=
            fmax(0, fmin(1, (1 - roughness[side]) * exp(fmin(1, curvatures[0] / peak->value / 2))));
    return tanh((sqrt(2 * log(fmax(2, lag_count / area))) + 1.5) *
                sqrt((1 + smooth_fraction * (area - 1)) / count));
}

LagPeak lag_peak_fit(const CompareJob *job, const Comparison *pair, const LagSums *sums,
                     double lag_count) {
    const int *radius = job->radius;
    const double count = (double)frame_count_elements(pair->count), min_variance = 1e-12;
    Surface surface = {.radius = radius};
    LagPeak peak = {.noise_threshold = INFINITY};
    double roughness[2] = {}, curvatures[FRAME_AXES] = {};
    for (int z = 0; z <= 2 * radius[2]; z++) {
        LagSums total = {};
        for (int part = 0; part < job->part_count; part++, sums++)
            for (int k = 0; k < LAG_SUM_COUNT; k++)
                ((double *)&total)[k] += ((const double *)sums)[k];
        const double a_mean = total.a_sum / count, a = total.a_squares / count - a_mean * a_mean;
        for (int y = 0; y <= 2 * radius[1]; y++)
            for (int x = 0; x <= 2 * radius[0]; x++) {
                const double b_mean = total.b_sums[y][x] / count,
                             b = total.b_squares[y][x] / count - b_mean * b_mean;
                const double value = surface.values[z][y][x] =
                    fmin(a, b) > min_variance
                        ? (total.products[y][x] / count - a_mean * b_mean) / sqrt(a * b)
                        : 0;
                if (value <= peak.value)
                    continue;
                peak = (LagPeak){{x - radius[0], y - radius[1], z - radius[2]},
                                 value,
                                 {a, b},
                                 .noise_threshold = INFINITY};
                roughness[0] = total.squared_differences[0] / (2 * count * a),
                roughness[1] = total.squared_differences[1] / (2 * count * b);
            }
    }
    const LagPeak integer_peak = peak;
    for (int reverse_index = 0; reverse_index < FRAME_AXES; reverse_index++)
        if (fabs(peak.offset[reverse_index]) == LAG_RADIUS)
            return integer_peak;
    if (peak.value <= 0 || !maximize_by_newton(&surface, peak.offset, curvatures))
        return integer_peak;
    // Frames that are identical up to rounding have an integer shift.
    const double min_identical_coefficient = 1 - 2e-6;
    bool is_integer_shift = peak.value > min_identical_coefficient;
    for (int reverse_index = 0; reverse_index < FRAME_AXES; reverse_index++)
        is_integer_shift &=
            fabs(peak.offset[reverse_index] - integer_peak.offset[reverse_index]) < 0.02;
    peak = is_integer_shift ? integer_peak : peak;
    for (int reverse_index = 0; reverse_index < FRAME_AXES; reverse_index++)
        peak.curvature[reverse_index] = curvatures[reverse_index] / peak.value;
    peak.is_inside = true;
    peak.noise_threshold =
        estimate_noise_threshold(&surface, &peak, curvatures, roughness, count, lag_count);
    return peak;
}
