// A block's threads are (outer, lane, column): the columns are adjacent lines, and the lanes divide
// each line. If that gives too few blocks, lines are split into parts, and a second pass of the
// same kernel merges their partials. Device memory bandwidth limits the speed.
#include "core/ops/reduce/cuda.cuh"

enum { THREADS = 256, LOADS_IN_FLIGHT = 8, BLOCKS_PER_MULTIPROCESSOR = 16 };

enum Rescaling { RESCALE_NONE, RESCALE_CENTRE, RESCALE_STANDARDIZE };

struct Pass {
    Rescaling rescaling; // rescales complete lines instead of writing a result
    Reduction job;
    Lines lines;                     // the shape of this pass's input
    int column_bits, lane_bits;      // of a thread's index
    unsigned tile_count, part_count; // blocks across `inner`, and along a line
    int64_t part_length;
    double *partials; // (field, outer, part, inner), of the first pass
    int64_t pitch;
};

// T is Partial in the second pass.
template <Statistic KIND, typename T>
__device__ inline Partial scan_line(const Pass &pass, int64_t start, int64_t row, int64_t end) {
    const int lane_count = 1 << pass.lane_bits;
    const int64_t step = pass.lines.inner << pass.lane_bits;
    int64_t offset = start + row * pass.lines.inner;
    Partial partial = {};
    if constexpr (std::is_same_v<T, Partial>) {
        for (; row < end; row += lane_count, offset += step)
            partial = partial_merge(KIND, partial,
                                    partial_load(KIND, pass.partials + offset, pass.pitch));
    } else {
        const T *data = (const T *)pass.job.data + offset;
        double position = pass.job.position + (double)row;
        for (int64_t remaining_count = (end - row + lane_count - 1) >> pass.lane_bits;
             remaining_count > 0;
             remaining_count -= LOADS_IN_FLIGHT, data += LOADS_IN_FLIGHT * step) {
            const int count = (int)min64(remaining_count, LOADS_IN_FLIGHT);
            T values[LOADS_IN_FLIGHT];
#pragma unroll
            for (int k = 0; k < LOADS_IN_FLIGHT; k++)
                values[k] = k < count ? data[k * step] : (T)NAN;
#pragma unroll
            for (int k = 0; k < LOADS_IN_FLIGHT; k++, position += lane_count)
                partial = partial_add(KIND, partial, values[k], position);
        }
    }
    return partial;
}

// Starts from the end of the line, which is the most likely to be still in cache.
template <typename T>
__device__ inline void rescale_line(const Pass &pass, int64_t start, int lane, double mean,
                                    double gain) {
    const int64_t step = pass.lines.inner << pass.lane_bits;
    int64_t remaining_count =
        (pass.lines.length - lane + (1 << pass.lane_bits) - 1) >> pass.lane_bits;
    T *data = (T *)pass.job.data + start + lane * pass.lines.inner + (remaining_count - 1) * step;
    for (; remaining_count > 0;
         remaining_count -= LOADS_IN_FLIGHT, data -= LOADS_IN_FLIGHT * step) {
        const int count = (int)min64(remaining_count, LOADS_IN_FLIGHT);
        T values[LOADS_IN_FLIGHT];
#pragma unroll
        for (int k = 0; k < LOADS_IN_FLIGHT; k++)
            values[k] = k < count ? data[-k * step] : 0;
#pragma unroll
        for (int k = 0; k < LOADS_IN_FLIGHT; k++)
            if (k < count)
                data[-k * step] = (T)((values[k] - mean) * gain);
    }
}

template <Statistic KIND, typename T>
__global__ void __launch_bounds__(THREADS) accumulate_lines(const Pass pass) {
    __shared__ double shared[PARTIAL_FIELDS * THREADS];
    const Lines lines = pass.lines;
    const int lane = threadIdx.x >> pass.column_bits & ((1 << pass.lane_bits) - 1);
    const int line_bits = pass.column_bits + pass.lane_bits;
    const unsigned tile = blockIdx.x % pass.tile_count,
                   part = blockIdx.x / pass.tile_count % pass.part_count;
    const int64_t column =
        ((int64_t)tile << pass.column_bits) + (threadIdx.x & ((1 << pass.column_bits) - 1));
    const int64_t outer =
        (int64_t)(blockIdx.x / pass.tile_count / pass.part_count) * (THREADS >> line_bits) +
        (threadIdx.x >> line_bits);
    const bool is_in_bounds = column < lines.inner && outer < lines.outer;
    const int64_t first_row = part * pass.part_length;
    Partial partial = {};
    if (is_in_bounds)
        partial =
            scan_line<KIND, T>(pass, outer * lines.length * lines.inner + column, first_row + lane,
                               min64(first_row + pass.part_length, lines.length));

    for (int half = 1 << pass.lane_bits >> 1; half > 0; half >>= 1) {
        if (lane >= half && lane < 2 * half)
            partial_store(KIND, shared + threadIdx.x, THREADS, partial);
        __syncthreads();
        if (lane < half)
            partial = partial_merge(
                KIND, partial,
                partial_load(KIND, shared + threadIdx.x + (half << pass.column_bits), THREADS));
    }
    if constexpr (KIND == STATISTIC_STD && !std::is_same_v<T, Partial>) {
        if (pass.rescaling != RESCALE_NONE) {
            // The shared entries of lane 0 are still unused.
            const int first_lane_index = threadIdx.x - (lane << pass.column_bits);
            if (lane == 0) {
                const double deviation = partial_get_result(KIND, partial);
                shared[first_lane_index] = partial_get_secondary(KIND, partial);
                shared[THREADS + first_lane_index] = pass.rescaling == RESCALE_CENTRE ? 1
                                                     : deviation == 0 ? 0
                                                                      : 1 / deviation;
            }
            __syncthreads();
            if (is_in_bounds)
                rescale_line<T>(pass, outer * lines.length * lines.inner + column, lane,
                                shared[first_lane_index], shared[THREADS + first_lane_index]);
            return;
        }
    }
    if (is_in_bounds && lane == 0 && pass.part_count > 1)
        partial_store(KIND, pass.partials + (outer * pass.part_count + part) * lines.inner + column,
                      pass.pitch, partial);
    else if (is_in_bounds && lane == 0)
        reduction_finish(&pass.job, KIND, outer * lines.inner + column, partial);
}

static int ceil_log2_clamped(int64_t count, int max_bits) {
    int bits = 0;
    while (bits < max_bits && (int64_t)1 << bits < count)
        bits++;
    return bits;
}

// Gives each lane about `items_per_lane` elements, if the line is long enough. Returns the number
// of blocks for one part.
static int64_t configure_pass(Pass *pass, int items_per_lane) {
    const int thread_bits = ceil_log2_clamped(THREADS, 16);
    const Lines lines = pass->lines;
    pass->column_bits = ceil_log2_clamped(lines.inner, thread_bits);
    // Lanes and columns together load complete sectors, unless the lines fit in cache.
    const int min_lane_bits = lines.length > WARP ? (int)max64(0, 3 - pass->column_bits) : 0;
    pass->lane_bits = (int)max64(min_lane_bits, ceil_log2_clamped(lines.length / items_per_lane,
                                                                  thread_bits - pass->column_bits));
    pass->tile_count = count_launch_blocks(lines.inner, 1 << pass->column_bits);
    pass->part_count = 1, pass->part_length = lines.length;
    return pass->tile_count *
           ceil_div(lines.outer, THREADS >> (pass->column_bits + pass->lane_bits));
}

template <Statistic KIND, typename T>
static bool launch_accumulation(const Reduction *job, Scratch *scratch, Error *err) {
    const Lines lines = job->lines;
    Pass pass = {};
    pass.job = *job, pass.lines = lines;
    const int64_t block_count = configure_pass(&pass, 8 * LOADS_IN_FLIGHT),
                  rows_per_iteration = LOADS_IN_FLIGHT << pass.lane_bits;
    const int64_t part_count =
        min64(gpu_get_multiprocessor_count() * BLOCKS_PER_MULTIPROCESSOR / block_count,
              lines.length / (4 * rows_per_iteration));
    if (part_count > 1) {
        pass.part_length = round_up(ceil_div(lines.length, part_count), rows_per_iteration);
        pass.part_count = count_launch_blocks(lines.length, pass.part_length);
        pass.pitch = lines.outer * pass.part_count * lines.inner;
        pass.partials = (double *)scratch_reserve(scratch, DEVICE_CUDA,
                                                  pass.pitch * (int64_t)sizeof(Partial), err);
        if (!pass.partials)
            return false;
    }
    accumulate_lines<KIND, T><<<(unsigned)(block_count * pass.part_count), THREADS>>>(pass);
    if (pass.part_count > 1) {
        pass.lines.length = pass.part_count;
        const int64_t merge_block_count = configure_pass(&pass, 2);
        accumulate_lines<KIND, Partial><<<(unsigned)merge_block_count, THREADS>>>(pass);
    }
    return cuda_check_launch(err);
}

template <typename T>
static bool dispatch_accumulation(const Reduction *job, Scratch *scratch, Error *err) {
    static constexpr decltype(&dispatch_accumulation<T>) kinds[] = {
        launch_accumulation<STATISTIC_SUM, T>,    launch_accumulation<STATISTIC_RMS, T>,
        launch_accumulation<STATISTIC_MIN, T>,    launch_accumulation<STATISTIC_MAX, T>,
        launch_accumulation<STATISTIC_ARGMAX, T>, launch_accumulation<STATISTIC_STD, T>,
        launch_accumulation<STATISTIC_TREND, T>};
    return kinds[get_accumulator_kind(job->statistic)](job, scratch, err);
}

template <typename T>
static bool standardize_lines(void *data, Lines lines, bool scales_variance, bool *is_done,
                              Error *err) {
    Pass pass = {};
    pass.job.data = data, pass.lines = lines,
    pass.rescaling = scales_variance ? RESCALE_STANDARDIZE : RESCALE_CENTRE;
    const int64_t block_count = configure_pass(&pass, 4 * LOADS_IN_FLIGHT);
    *is_done = block_count >= 4 * gpu_get_multiprocessor_count() ||
               lines.length <= 8 * LOADS_IN_FLIGHT << pass.lane_bits;
    if (*is_done)
        accumulate_lines<STATISTIC_STD, T><<<(unsigned)block_count, THREADS>>>(pass);
    return cuda_check_launch(err);
}

const ReduceKernels *reduce_get_cuda_kernels(Precision precision) {
    static const ReduceKernels kernels[] = {
        {dispatch_accumulation<float>, median_on_gpu<float>, standardize_lines<float>},
        {dispatch_accumulation<double>, median_on_gpu<double>, standardize_lines<double>}};
    return &kernels[precision];
}
