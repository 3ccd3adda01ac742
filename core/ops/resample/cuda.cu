// The CUDA resampling kernel.
#include "core/cuda/runtime.cuh"

extern "C" {
#include "core/ops/resample/filter.h"
}

enum {
    THREAD_COUNT = 128,
    THREAD_PHASES = 8,
    THREAD_TAPS = TAP_STEP * GROUP_PHASES / THREAD_COUNT
};

// Computes a matrix product in steps of TAP_STEP taps. A block owns one phase group of
// BLOCK_PERIODS periods (256 in single precision). A thread owns THREAD_PERIODS periods by
// THREAD_PHASES phases, and loads the next step while it accumulates.
// Layout: the input and the output are (rows, stride). Shared memory holds one step of inputs,
// (taps, periods) with padding, and of weights, (taps, phases). Bound by arithmetic.
template <typename T>
__global__ void __launch_bounds__(THREAD_COUNT)
    resample_group(const ResampleJob job, int64_t period_count) {
    // In double precision the registers hold half as many periods.
    constexpr int THREAD_PERIODS = 32 / sizeof(T),
                  BLOCK_PERIODS = THREAD_PERIODS * THREAD_COUNT * THREAD_PHASES / GROUP_PHASES;
    constexpr int LOAD_COUNT = BLOCK_PERIODS * TAP_STEP / THREAD_COUNT,
                  LOAD_STRIDE = THREAD_COUNT / TAP_STEP, PACK_SIZE = THREAD_PERIODS / 2;
    __shared__ Pack<T, PACK_SIZE> inputs[TAP_STEP][BLOCK_PERIODS / PACK_SIZE + 1];
    __shared__ Pack<T, THREAD_PHASES> taps[TAP_STEP][GROUP_PHASES / THREAD_PHASES];
    __shared__ int64_t rows[BLOCK_PERIODS], starts[BLOCK_PERIODS];
    const Polyphase &filter = job.filter;
    const int64_t group = blockIdx.x % (unsigned)filter.group_count,
                  first = (int64_t)(blockIdx.x / (unsigned)filter.group_count) * BLOCK_PERIODS,
                  item_count = job.row_count * period_count;
    bool is_interior = true;
    for (int k = threadIdx.x; k < BLOCK_PERIODS; k += THREAD_COUNT) {
        const int64_t item = min64(first + k, item_count - 1), row = item / period_count;
        rows[k] = row;
        starts[k] = job.origin + (item - row * period_count) * filter.down +
                    polyphase_get_group_start(&filter, group);
        is_interior &= starts[k] >= 0 && starts[k] + filter.window <= job.in_count &&
                       row == first / period_count && first + k < item_count;
    }
    is_interior = __syncthreads_and(is_interior);

    const int tap = threadIdx.x % TAP_STEP, loader = threadIdx.x / TAP_STEP;
    const T *thread_taps =
        (const T *)filter.taps + group * filter.window * GROUP_PHASES + threadIdx.x * THREAD_TAPS;
    const T *thread_input = (const T *)job.in + rows[loader] * job.in_stride + starts[loader] + tap;
    T next[LOAD_COUNT];
    Pack<T, THREAD_TAPS> next_taps;
    const auto load = [&](int step) {
        next_taps = *(const Pack<T, THREAD_TAPS> *)(thread_taps + step * GROUP_PHASES);
        if (is_interior) {
#pragma unroll
            for (int k = 0; k < LOAD_COUNT; k++)
                next[k] = *get_pitched_row(thread_input + step, k * LOAD_STRIDE, (int)filter.down);
            return;
        }
#pragma unroll
        for (int k = 0; k < LOAD_COUNT; k++) {
            const int item = loader + k * LOAD_STRIDE;
            next[k] =
                ((const T *)job.in)[rows[item] * job.in_stride +
                                    max64(0, min64(starts[item] + step + tap, job.in_count - 1))];
        }
    };

    const int column = threadIdx.x % (GROUP_PHASES / THREAD_PHASES),
              row = threadIdx.x / (GROUP_PHASES / THREAD_PHASES);
    Pack<T, THREAD_PHASES> sums[THREAD_PERIODS] = {};
    load(0);
    for (int step = 0; step < filter.window; step += TAP_STEP) {
#pragma unroll
        for (int k = 0; k < LOAD_COUNT; k++)
            ((T *)inputs[tap])[loader + k * LOAD_STRIDE] = next[k];
        ((Pack<T, THREAD_TAPS> *)taps)[threadIdx.x] = next_taps;
        __syncthreads();
        if (step + TAP_STEP < filter.window)
            load(step + TAP_STEP);
#pragma unroll
        for (int i = 0; i < TAP_STEP; i++) {
            const Pack<T, THREAD_PHASES> weights = taps[i][column];
            const Pack<T, PACK_SIZE> values[] = {inputs[i][row],
                                                 inputs[i][row + BLOCK_PERIODS / THREAD_PERIODS]};
#pragma unroll
            for (int k = 0; k < THREAD_PERIODS; k++)
#pragma unroll
                for (int phase = 0; phase < THREAD_PHASES; phase++)
                    sums[k].of[phase] +=
                        values[k / PACK_SIZE].of[k % PACK_SIZE] * weights.of[phase];
        }
        __syncthreads();
    }

#pragma unroll
    for (int k = 0; k < THREAD_PERIODS; k++) {
        const int item =
            (row + k / PACK_SIZE * (BLOCK_PERIODS / THREAD_PERIODS)) * PACK_SIZE + k % PACK_SIZE;
        const int64_t phase = group * GROUP_PHASES + column * THREAD_PHASES;
        const int64_t offset = (first + item - rows[item] * period_count) * filter.up + phase;
        const int count =
            first + item < item_count
                ? (int)max64(0,
                             min64(min64(filter.up - phase, job.out_count - offset), THREAD_PHASES))
                : 0;
        T *out = (T *)job.out + rows[item] * job.out_stride + offset;
        if (count == THREAD_PHASES && (uintptr_t)out % 16 == 0) {
            *(Pack<T, THREAD_PHASES> *)out = sums[k];
        } else {
#pragma unroll
            for (int i = 0; i < THREAD_PHASES; i++)
                if (i < count)
                    out[i] = sums[k].of[i];
        }
    }
}

template <typename T>
static bool run_job(const ResampleJob *job, Error *err) {
    const int64_t period_count = ceil_div(job->out_count, job->filter.up);
    const int64_t item_count = 32 / sizeof(T) * THREAD_COUNT * THREAD_PHASES / GROUP_PHASES;
    resample_group<T><<<count_launch_blocks(job->row_count * period_count, item_count) *
                            (unsigned)job->filter.group_count,
                        THREAD_COUNT>>>(*job, period_count);
    return cuda_check_launch(err);
}

const ResampleKernels *resample_get_cuda_kernels(Precision precision) {
    static const ResampleKernels kernels[] = {{run_job<float>}, {run_job<double>}};
    return &kernels[precision];
}
