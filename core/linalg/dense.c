#include "core/linalg/dense.h"
#include "core/base/numbers.h"

#include <complex.h>
#include <math.h>

static void reverse_rows(double *matrix, int64_t row_count, int64_t width) {
    for (double *a = matrix, *b = matrix + (row_count - 1) * width; a < b; a += width, b -= width)
        for (int64_t i = 0; i < width; i++) {
            const double swapped_value = a[i];
            a[i] = b[i], b[i] = swapped_value;
        }
}

bool dense_find_extreme_eigenpairs(Device device, Eigenproblem job, bool selects_smallest,
                                   Error *err) {
    const int64_t width = job.order * job.component_count;
    job.first = selects_smallest ? 0 : job.order - job.count;
    if (!get_dense_algebra(device)->decompose(&job, err))
        return false;
    for (int64_t plane = 0; !selects_smallest && plane < job.plane_count; plane++) {
        reverse_rows(job.values + plane * job.count, job.count, 1);
        reverse_rows(job.adjoints + plane * job.count * width, job.count, width);
    }
    return true;
}

static double complex load_complex(const double *element, int component_count) {
    return element[0] + I * (component_count == 2 ? element[1] : 0);
}

void normalize_vector_phases(double *vectors, int64_t length, int64_t count, int component_count) {
    enum { GROUP_SIZE = 8, PARALLEL_LENGTH = 1 << 14 };
    const int64_t step = count * component_count;
    for (int64_t first = 0; first < count; first += GROUP_SIZE) {
        const int64_t group_count = min64(GROUP_SIZE, count - first);
        double *const group = vectors + first * component_count;
        double complex rotations[GROUP_SIZE];
#pragma omp parallel for if (length > PARALLEL_LENGTH)
        for (int64_t k = 0; k < group_count; k++) {
            double complex largest = 0;
            double max_power = 0;
            for (int64_t i = 0; i < length; i++) {
                const double complex value =
                    load_complex(group + i * step + k * component_count, component_count);
                const double power = creal(value) * creal(value) + cimag(value) * cimag(value);
                if (power > max_power)
                    max_power = power, largest = value;
            }
            rotations[k] = conj(largest) / cabs(largest);
        }
        // Iterates by rows, since the vectors share cache lines.
#pragma omp parallel for if (length > PARALLEL_LENGTH)
        for (int64_t i = 0; i < length; i++)
            for (int64_t k = 0; k < group_count; k++) {
                double *element = group + i * step + k * component_count;
                const double complex rotated =
                    rotations[k] * load_complex(element, component_count);
                element[0] = creal(rotated) + 0; // no negative zero
                if (component_count == 2)
                    element[1] = cimag(rotated);
            }
    }
}
