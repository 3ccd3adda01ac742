#include "core/cpu/vector.h"
#include "core/ops/deconv/update.h"

enum { MIN_PARALLEL_SIZE = 1 << 15 };

static bool compute_ratio(const LucyRatio *job, Error *err) {
    (void)err;
    const Real *data = job->data, floor = (Real)job->floor;
    Real *blurred = job->blurred;
    const int64_t count = job->count;
#pragma omp parallel for simd if (parallel : count > MIN_PARALLEL_SIZE)
    for (int64_t i = 0; i < count; i++)
        blurred[i] = data[i] / (blurred[i] > floor ? blurred[i] : floor);
    return true;
}

static bool update_estimate(const LucyUpdate *job, Error *err) {
    (void)err;
    const Real *correction = job->correction, *coverage = job->coverage,
               momentum = (Real)job->momentum;
    Real *prediction = job->prediction, *estimate = job->estimate;
    const int64_t count = job->count;
#pragma omp parallel for simd if (parallel : count > MIN_PARALLEL_SIZE)
    for (int64_t i = 0; i < count; i++)
        lucy_update(correction[i], coverage[i], momentum, &prediction[i], &estimate[i]);
    return true;
}

static bool fill_array(void *out, int64_t count, double value, Error *err) {
    (void)err;
#pragma omp parallel for if (count > MIN_PARALLEL_SIZE)
    for (int64_t i = 0; i < count; i++)
        ((Real *)out)[i] = (Real)value;
    return true;
}

const DeconvKernels SIMD_VARIANT(deconv_kernels) = {compute_ratio, update_estimate, fill_array};
