#include "core/fft/sizes.h"

#include <math.h>

#include "core/base/numbers.h"

int64_t fft_get_next_size(int64_t size) {
    if (size < 4)
        return size + 1;
    const int64_t power = (int64_t)1 << floor_log2(size);
    return size < power + power / 4   ? power + power / 4
           : size < power + power / 2 ? power + power / 2
                                      : 2 * power;
}

int64_t fft_get_smooth_size(int64_t size) {
    int64_t min_size = INT64_MAX;
    for (int64_t power_of_five = 1; power_of_five < 5 * size; power_of_five *= 5)
        for (int64_t odd = power_of_five; odd < 3 * size; odd *= 3) {
            int64_t candidate = odd;
            while (candidate < size)
                candidate *= 2;
            min_size = min64(min_size, candidate);
        }
    return min_size;
}

// In cuFFT, multiples of 16 with one factor of 7 or 11 cost the same per point as smooth sizes.
int64_t fft_get_gpu_size(int64_t size) {
    static const int factors[] = {2, 16 * 7, 16 * 11};
    int64_t min_size = INT64_MAX;
    for (int i = 0; i < COUNT_OF(factors); i++)
        min_size = min64(min_size, factors[i] * fft_get_smooth_size(ceil_div(size, factors[i])));
    return min_size;
}

static double count_doublings(double size, double threshold) {
    return fmax(0, log2(size / threshold));
}

// FFTW slows down as a block, or one line of it, exceeds each cache level.
double fft_estimate_cpu_nanoseconds(const int64_t *block, int ndim, double bytes) {
    double row_count = 1, leading_axis_cost = 0;
    for (int axis = 0; axis < ndim - 1; axis++) {
        row_count *= (double)block[axis];
        leading_axis_cost +=
            0.7 * (block[axis] > 1) + 0.9 * count_doublings((double)block[axis], 128);
    }
    return leading_axis_cost + 0.1 * log2(row_count * (double)block[ndim - 1]) +
           0.35 * count_doublings(bytes, 1 << 18) +
           (row_count == 1 ? 0.25 : 0.9) * count_doublings(bytes / row_count, 16384);
}

int fft_count_gpu_passes(const int64_t *block, int ndim) {
    int pass_count = 0;
    for (int axis = 0; axis < ndim; axis++)
        pass_count += (block[axis] > 1) + (block[axis] > (axis == ndim - 1 ? 16384 : 512));
    return pass_count;
}

double fft_get_non_power_of_two_penalty(const int64_t *block, int ndim, double axis_penalty) {
    double factor = 1;
    for (int axis = 0; axis < ndim; axis++)
        factor *= block[axis] & (block[axis] - 1) ? axis_penalty : 1;
    return factor;
}
