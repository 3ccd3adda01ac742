// The CPU resampling kernel. SIMD lanes are adjacent outputs, and the sums of PERIOD_COUNT periods
// stay in registers, so each tap is loaded once for all of them. Bound by arithmetic.
#include <omp.h>

#include "core/base/memory.h"
#include "core/cpu/vector.h"
#include "core/ops/resample/filter.h"

enum {
    VECTOR_COUNT = 2,
    PERIOD_COUNT = VECTOR_BYTES == 64 ? 8 : 6,
    TASK_PERIODS = 4 * PERIOD_COUNT
};

static void sum_group(const Polyphase *filter, const Real *taps, const Real *const in[PERIOD_COUNT],
                      Real out[PERIOD_COUNT][GROUP_PHASES]) {
    for (int phase = 0; phase < GROUP_PHASES; phase += VECTOR_COUNT * LANES) {
        Vector sums[PERIOD_COUNT][VECTOR_COUNT] = {};
        for (int64_t i = 0; i < filter->window; i++) {
            const Vector low = vector_load(taps + i * GROUP_PHASES + phase),
                         high = vector_load(taps + i * GROUP_PHASES + phase + LANES);
#pragma GCC unroll 8
            for (int period = 0; period < PERIOD_COUNT; period++)
                sums[period][0] += in[period][i] * low, sums[period][1] += in[period][i] * high;
        }
        for (int period = 0; period < PERIOD_COUNT; period++)
            for (int k = 0; k < VECTOR_COUNT; k++)
                vector_store(&out[period][phase + k * LANES], sums[period][k]);
    }
}

// `first` and `end` index the concatenated periods of all rows. `scratch` holds PERIOD_COUNT
// windows, for those that cross an end of the row.
static void run_periods(const ResampleJob *job, int64_t group, int64_t first, int64_t end,
                        Real *scratch) {
    const Polyphase *filter = &job->filter;
    const int64_t period_count = ceil_div(job->out_count, filter->up);
    const Real *in[PERIOD_COUNT];
    for (int k = 0; k < PERIOD_COUNT; k++) {
        const int64_t item = min64(first + k, end - 1);
        const Real *row = (const Real *)job->in + item / period_count * job->in_stride;
        const int64_t start = job->origin + item % period_count * filter->down +
                              polyphase_get_group_start(filter, group);
        const bool is_interior = start >= 0 && start + filter->window <= job->in_count;
        in[k] = is_interior ? row + start : scratch + k * filter->window;
        for (int64_t i = 0; !is_interior && i < filter->window; i++)
            scratch[k * filter->window + i] = row[max64(0, min64(start + i, job->in_count - 1))];
    }
    Real out[PERIOD_COUNT][GROUP_PHASES];
    sum_group(filter, (const Real *)filter->taps + group * filter->window * GROUP_PHASES, in, out);
    for (int64_t item = first; item < min64(first + PERIOD_COUNT, end); item++) {
        const int64_t offset = item % period_count * filter->up + group * GROUP_PHASES;
        const int64_t count =
            min64(min64(GROUP_PHASES, filter->up - group * GROUP_PHASES), job->out_count - offset);
        if (count > 0)
            memcpy((Real *)job->out + item / period_count * job->out_stride + offset,
                   out[item - first], count * sizeof(Real));
    }
}

static bool run_job(const ResampleJob *job, Error *err) {
    const Polyphase *filter = &job->filter;
    const int64_t item_count = job->row_count * ceil_div(job->out_count, filter->up);
    const int64_t group_count = min64(filter->group_count, ceil_div(job->out_count, GROUP_PHASES));
    const int64_t task_count = ceil_div(item_count, TASK_PERIODS) * group_count,
                  capacity = PERIOD_COUNT * filter->window;
    Real *scratch = memory_alloc(omp_get_max_threads() * capacity, sizeof *scratch, err);
    if (!scratch)
        return false;
#pragma omp parallel for if (task_count > 8)
    for (int64_t task = 0; task < task_count; task++) {
        const int64_t first = task / group_count * TASK_PERIODS,
                      end = min64(first + TASK_PERIODS, item_count);
        for (int64_t item = first; item < end; item += PERIOD_COUNT)
            run_periods(job, task % group_count, item, end,
                        scratch + omp_get_thread_num() * capacity);
    }
    memory_free(scratch);
    return true;
}

const ResampleKernels SIMD_VARIANT(resample_kernels) = {run_job};
