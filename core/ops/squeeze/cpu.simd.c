// The CPU synchrosqueezing kernel. A thread owns CHUNK_COLUMNS columns of all rows, so that their
// sums stay in its cache.
#include "core/cpu/elementary.h"
#include "core/ops/squeeze/kernels.h"

enum { CHUNK_COLUMNS = 256, LINE = 64 / sizeof(Complex) };

typedef Real Pair __attribute__((vector_size(sizeof(Complex)), aligned(sizeof(Real)), may_alias));

// Uses two loops, because a single loop would be limited by its long dependency chain.
static void find_targets(const SqueezeJob *job, const Complex *restrict unweighted,
                         const Complex *restrict weighted, Real scale, int row, int64_t count,
                         int *restrict targets) {
    const Real rows_per_log = (Real)(job->voices / M_LN2), last = (Real)(job->row_count - 1);
    Real ratios[CHUNK_COLUMNS];
    for (int64_t i = 0; i < count; i++) {
        const Real re = unweighted[i].re * scale, im = unweighted[i].im * scale,
                   square = re * re + im * im;
        const Real ratio = fabs(weighted[i].re * scale * re + weighted[i].im * scale * im) / square;
        ratios[i] = square > (Real)(SQUEEZE_FLOOR * SQUEEZE_FLOOR) ? ratio + (Real)1e-20 : 1;
    }
    for (int64_t i = 0; i < count; i++) {
        const Real position = (Real)row - rows_per_log * real_log_of_normal(ratios[i]);
        targets[i] = (int)((position > 0 ? (position < last ? position : last) : 0) + (Real)0.5);
    }
}

static bool run_job(const SqueezeJob *job, Error *err) {
    (void)err;
    const Strip strip = job->strip;
    const int64_t chunk_count = ceil_div(strip.column_count, CHUNK_COLUMNS);
    const Real gain = (Real)job->gain;
#pragma omp parallel for schedule(guided)
    for (int64_t task = 0; task < strip.plane_count * chunk_count; task++) {
        const int64_t plane = task / chunk_count, first = task % chunk_count * CHUNK_COLUMNS;
        const int64_t count = min64(CHUNK_COLUMNS, strip.column_count - first);
        Complex *out = (Complex *)strip.out + plane * strip.row_count * strip.pitch + first;
        for (int64_t row = 0; row < strip.row_count; row++)
            memset(out + row * strip.pitch, 0, count * sizeof *out);
        for (int row = 0; row < job->row_count; row++) {
            const int64_t offset = (plane * job->row_count + row) * strip.column_count + first;
            const Complex *unweighted = (const Complex *)job->unweighted + offset;
            int targets[CHUNK_COLUMNS];
            find_targets(job, unweighted, (const Complex *)job->weighted + offset,
                         (Real)job->scales[strip.plane + plane], row, count, targets);
            const int64_t next = row + 1 < job->row_count ? offset + strip.column_count : offset;
            for (int64_t i = 0; i < count; i++) {
                const int64_t target = targets[i] - strip.first_row;
                if (i % LINE == 0) {
                    __builtin_prefetch((const Complex *)job->unweighted + next + i);
                    __builtin_prefetch((const Complex *)job->weighted + next + i);
                }
                if ((uint64_t)target < (uint64_t)strip.row_count)
                    *(Pair *)&out[target * strip.pitch + i] += *(const Pair *)&unweighted[i] * gain;
            }
        }
    }
    return true;
}

const SqueezeKernels SIMD_VARIANT(squeeze_kernels) = {run_job};
