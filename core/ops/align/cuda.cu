// The comparison and shift kernels both iterate down columns, with several rows in registers. The
// comparison is compute-bound, and the shift is memory-bound.
#include "core/cuda/runtime.cuh"

extern "C" {
#include "core/ops/align/kernels.h"
}

enum { THREAD_COUNT = 128, RUN_LENGTH = 64 };

// A block owns `THREAD_COUNT / job.bin[0]` consecutive bins of one output row. Each thread sums one
// input column over the bin's height and depth into shared memory, then one thread per bin sums its
// columns. `job.src` and `job.dst` are row-major (frames, z, y, x), so a warp's loads are
// coalesced.
template <typename T>
static __global__ void bin_row_chunk(const __grid_constant__ BinJob job, unsigned chunk_count) {
    __shared__ T columns[THREAD_COUNT];
    const unsigned row = blockIdx.x / chunk_count, slice = row / (unsigned)job.out[1],
                   t = threadIdx.x;
    const unsigned bin_width = (unsigned)job.bin[0], bins_per_block = THREAD_COUNT / bin_width;
    const int64_t first = (int64_t)(blockIdx.x % chunk_count) * bins_per_block;
    const int64_t z =
        slice / (unsigned)job.out[2] * job.in[2] + slice % (unsigned)job.out[2] * job.bin[2];
    const T *column = (const T *)job.src +
                      (z * job.in[1] + row % (unsigned)job.out[1] * job.bin[1]) * job.in[0] +
                      min64(first * bin_width + t, job.in[0] - 1);
    T sum = 0;
    for (int j = 0; j < (int)job.bin[2]; j++, column += job.in[1] * job.in[0])
#pragma unroll 8
        for (int k = 0; k < (int)job.bin[1]; k++)
            sum += __ldg(column + k * job.in[0]);
    columns[t] = sum;
    __syncthreads();
    if (t >= bins_per_block || first + t >= job.out[0])
        return;
    sum = 0;
    for (unsigned k = 0; k < bin_width; k++)
        sum += columns[t * bin_width + k];
    sum /= (T)frame_count_elements(job.bin);
    if (job.precision == PRECISION_SINGLE)
        ((float *)job.dst)[row * job.out[0] + first + t] = (float)sum;
    else
        ((double *)job.dst)[row * job.out[0] + first + t] = sum;
}

template <typename T>
static bool bin_frames(const BinJob *job, Error *err) {
    const unsigned chunk_count = count_launch_blocks(job->out[0], THREAD_COUNT / job->bin[0]);
    bin_row_chunk<T>
        <<<chunk_count *(unsigned)(job->frame_count * job->out[2] * job->out[1]), THREAD_COUNT>>>(
            *job, chunk_count);
    return cuda_check_launch(err);
}

// A block owns one LagSums of `job.sums`, which is (comparisons, z lags, parts). A thread
// accumulates all (y, x) lags in registers, in the layout of LagSums, over runs of RUN_LENGTH rows
// of one column. Adjacent threads read adjacent columns of the row-major frames. Each warp reduces
// by shuffles into shared memory, and thread k then writes sum k.
template <typename T, int RADIUS>
static __global__ void __launch_bounds__(THREAD_COUNT, sizeof(T) == sizeof(float) ? 3 : 1)
    compare_part(const __grid_constant__ CompareJob job) {
    constexpr int LAG_COUNT = LAG_SIDE * LAG_SIDE, WINDOW_ROWS = 2 * RADIUS + 1, PRELOAD_ROWS = 2,
                  PREFETCH_ROWS = 6;
    const int depth_count = 2 * job.radius[2] + 1,
              dz = (int)(blockIdx.x / job.part_count % depth_count) - job.radius[2];
    const Comparison &pair = job.comparisons[blockIdx.x / job.part_count / depth_count];
    const int64_t width = pair.count[0], run_count = ceil_div(pair.count[1], RUN_LENGTH);
    const T a_mean = (T)pair.means[0], b_mean = (T)pair.means[1], a_gain = (T)pair.gains[0],
            b_gain = (T)pair.gains[1];
    T sums[LAG_SUM_COUNT] = {}, *const scalar_sums = sums + 3 * LAG_COUNT;
    for (int64_t i = blockIdx.x % job.part_count * THREAD_COUNT + threadIdx.x;
         i < width * run_count * pair.count[2]; i += job.part_count * THREAD_COUNT) {
        const int64_t x = pair.first[0] + i % width,
                      row_offset = i / width % run_count * RUN_LENGTH,
                      y = pair.first[1] + row_offset, z = pair.first[2] + i / width / run_count;
        const int row_count = (int)min64(RUN_LENGTH, pair.count[1] - row_offset),
                  step_count = row_count + 2 * RADIUS;
        const T *a = (const T *)pair.a + (z * job.a[1] + y) * job.a[0] + x;
        const T *b = (const T *)pair.b +
                     ((z - pair.lag[2] - dz) * job.b[1] + y - pair.lag[1] - RADIUS) * job.b[0] + x -
                     pair.lag[0] + LAG_RADIUS;
        T recent_a[WINDOW_ROWS] = {}, row_masks[WINDOW_ROWS] = {},
          loaded[PRELOAD_ROWS][2 + LAG_SIDE];
        const auto load_row = [&](int step, T *dst) {
            const T *a_element = a + min(step, row_count - 1) * job.a[0],
                    *b_element = b + min(step, step_count - 1) * job.b[0];
            prefetch_to_l1(a + min(step + PREFETCH_ROWS, row_count - 1) * job.a[0]);
            prefetch_to_l1(b + min(step + PREFETCH_ROWS, step_count - 1) * job.b[0] - LAG_RADIUS);
#pragma unroll
            for (int k = 0; k < 2 + LAG_SIDE; k++)
                dst[k] = __ldg(k < 2 ? a_element + k : b_element + 2 - k);
        };
#pragma unroll
        for (int k = 0; k < PRELOAD_ROWS; k++)
            load_row(k, loaded[k]);
        // Steps beyond `step_count` overlap no row of A, and add nothing.
        for (int step = 0; step < step_count;)
#pragma unroll
            for (int buffer_index = 0; buffer_index < PRELOAD_ROWS; buffer_index++, step++) {
#pragma unroll
                for (int j = 0; j < WINDOW_ROWS - 1; j++)
                    recent_a[j] = recent_a[j + 1], row_masks[j] = row_masks[j + 1];
                const T row_mask = row_masks[WINDOW_ROWS - 1] = step < row_count,
                        *row = loaded[buffer_index];
                const T a_element = recent_a[WINDOW_ROWS - 1] =
                    (row[0] - a_mean) * a_gain * row_mask;
                const T differences[] = {(row[1] - row[0]) * a_gain * row_mask,
                                         (row[3] - row[2]) * b_gain * row_masks[RADIUS]};
                scalar_sums[0] += a_element, scalar_sums[1] += a_element * a_element,
                    scalar_sums[2] += differences[0] * differences[0],
                    scalar_sums[3] += differences[1] * differences[1];
#pragma unroll
                for (int k = 0; k < LAG_SIDE; k++) {
                    const T b_element = (row[2 + k] - b_mean) * b_gain;
#pragma unroll
                    for (int j = 0; j < WINDOW_ROWS; j++) {
                        T *lag_sums = sums + j * LAG_SIDE + k;
                        lag_sums[0] += recent_a[j] * b_element,
                            lag_sums[LAG_COUNT] += row_masks[j] * b_element,
                            lag_sums[2 * LAG_COUNT] += row_masks[j] * (b_element * b_element);
                    }
                }
                load_row(step + PRELOAD_ROWS, loaded[buffer_index]);
            }
    }
    __shared__ T warp_sums[THREAD_COUNT / WARP][LAG_SUM_COUNT];
#pragma unroll
    for (int k = 0; k < LAG_SUM_COUNT; k++) {
#pragma unroll
        for (int distance = WARP / 2; distance; distance /= 2)
            sums[k] += __shfl_xor_sync(FULL_WARP, sums[k], distance);
        if (threadIdx.x % WARP == 0)
            warp_sums[threadIdx.x / WARP][k] = sums[k];
    }
    __syncthreads();
    if (threadIdx.x >= LAG_SUM_COUNT)
        return;
    double total = 0;
    for (int warp = 0; warp < THREAD_COUNT / WARP; warp++)
        total += warp_sums[warp][threadIdx.x];
    ((double *)&job.sums[blockIdx.x])[threadIdx.x] = total;
}

template <typename T>
static bool compare_frames(const CompareJob *job, Error *err) {
    const auto kernel = job->radius[1] ? compare_part<T, LAG_RADIUS> : compare_part<T, 0>;
    kernel<<<(unsigned)job->count * (2 * job->radius[2] + 1) * job->part_count, THREAD_COUNT>>>(
        *job);
    return cuda_check_launch(err);
}

// Shifts 1-D signals. A thread owns one output sample, and a block THREAD_COUNT consecutive ones.
// `job.src` is (planes, in[0]) and `job.dst` is (planes, out[0]). No shared memory is used.
template <typename T>
static __global__ void shift_samples(const __grid_constant__ ShiftJob job) {
    const int64_t index = (int64_t)blockIdx.x * THREAD_COUNT + threadIdx.x,
                  plane = index / job.out[0];
    if (plane >= job.planes)
        return;
    const Interpolation &interpolation = job.interpolations[plane];
    T sum = 0;
    for (int k = 0; k < SIGNAL_TAPS; k++)
        sum += (T)interpolation.weights[0][k] *
               __ldg((const T *)job.src + plane * job.in[0] +
                     clamp_index(index % job.out[0] + interpolation.origin[0] + k, job.in[0]));
    ((T *)job.dst)[index] = sum;
}

enum { TILE_WIDTH = 128, TILE_HEIGHT = 32, TILE_THREADS = TILE_WIDTH + WARP, THREAD_COLUMNS = 4 };

// A block owns a TILE_HEIGHT x TILE_WIDTH tile of one output slice; both arrays are row-major
// (planes, z, y, x). First, each thread filters one column in z and y into shared memory, which
// holds the tile's rows with their halo. Then each warp owns every (TILE_THREADS / WARP)-th row,
// and each lane filters THREAD_COLUMNS adjacent outputs in x.
template <typename T, int DEPTH_TAPS>
static __global__ void __launch_bounds__(TILE_THREADS)
    shift_tile(const __grid_constant__ ShiftJob job, unsigned x_tile_count, unsigned y_tile_count) {
    constexpr int PACK_COUNT = (TILE_WIDTH + IMAGE_TAPS) / THREAD_COLUMNS;
    __shared__ Pack<T, THREAD_COLUMNS> tile[TILE_HEIGHT][PACK_COUNT];
    const unsigned slice = blockIdx.x / x_tile_count / y_tile_count,
                   plane = slice / (unsigned)job.out[2];
    const int64_t left = (int64_t)(blockIdx.x % x_tile_count) * TILE_WIDTH;
    const int t = threadIdx.x, top = blockIdx.x / x_tile_count % y_tile_count * TILE_HEIGHT;
    const Interpolation &interpolation = job.interpolations[plane];
    T weights[IMAGE_TAPS];
    if (t < PACK_COUNT * THREAD_COLUMNS) {
        T column[TILE_HEIGHT + IMAGE_TAPS - 1] = {};
        const int first = top + (int)interpolation.origin[1];
#pragma unroll 1
        for (int j = 0; j < DEPTH_TAPS; j++) {
            const int64_t z =
                clamp_index(slice % (unsigned)job.out[2] + interpolation.origin[2] + j, job.in[2]);
            const T *src = (const T *)job.src + (plane * job.in[2] + z) * job.in[1] * job.in[0] +
                           clamp_index(left + t + interpolation.origin[0], job.in[0]);
            const T weight = (T)interpolation.weights[2][j];
#pragma unroll
            for (int i = 0; i < COUNT_OF(column); i++)
                column[i] +=
                    weight *
                    __ldg(src + (uint64_t)(unsigned)max(0, min(first + i, (int)job.in[1] - 1)) *
                                    (unsigned)job.in[0]);
        }
#pragma unroll
        for (int k = 0; k < IMAGE_TAPS; k++)
            weights[k] = (T)interpolation.weights[1][k];
#pragma unroll
        for (int i = 0; i < TILE_HEIGHT; i++) {
            T sum = 0;
#pragma unroll
            for (int k = 0; k < IMAGE_TAPS; k++)
                sum += weights[k] * column[i + k];
            ((T *)tile[i])[t] = sum;
        }
    }
#pragma unroll
    for (int k = 0; k < IMAGE_TAPS; k++)
        weights[k] = (T)interpolation.weights[0][k];
    __syncthreads();
    const int64_t x = left + t % WARP * THREAD_COLUMNS;
    const int count = (int)min64(THREAD_COLUMNS, job.out[0] - x),
              row_count = (int)min64(TILE_HEIGHT, job.out[1] - top);
    for (int i = t / WARP; i < row_count; i += TILE_THREADS / WARP) {
        const Pack<T, THREAD_COLUMNS> *thread_packs = &tile[i][t % WARP],
                                      inputs[] = {thread_packs[0], thread_packs[1],
                                                  thread_packs[2]};
        Pack<T, THREAD_COLUMNS> sums = {};
#pragma unroll
        for (int k = 0; k < IMAGE_TAPS * THREAD_COLUMNS; k++) {
            const int input_index = k / THREAD_COLUMNS + k % THREAD_COLUMNS;
            sums.of[k % THREAD_COLUMNS] +=
                weights[k / THREAD_COLUMNS] *
                inputs[input_index / THREAD_COLUMNS].of[input_index % THREAD_COLUMNS];
        }
        T *out = (T *)job.dst + (slice * job.out[1] + top + i) * job.out[0] + x;
        if (count == THREAD_COLUMNS && (uintptr_t)out % 16 == 0) {
            store_streaming((Pack<T, THREAD_COLUMNS> *)out, sums);
        } else {
#pragma unroll
            for (int k = 0; k < THREAD_COLUMNS; k++)
                if (k < count)
                    out[k] = sums.of[k];
        }
    }
}

template <typename T>
static bool shift_planes(const ShiftJob *job, Error *err) {
    const unsigned x_tile_count = count_launch_blocks(job->out[0], TILE_WIDTH),
                   y_tile_count = count_launch_blocks(job->out[1], TILE_HEIGHT);
    const auto kernel = job->taps[2] > 1 ? shift_tile<T, IMAGE_TAPS> : shift_tile<T, 1>;
    if (job->taps[1] == 1)
        shift_samples<T>
            <<<count_launch_blocks(job->planes * job->out[0], THREAD_COUNT), THREAD_COUNT>>>(*job);
    else
        kernel<<<x_tile_count * y_tile_count *(unsigned)(job->planes * job->out[2]),
                 TILE_THREADS>>>(*job, x_tile_count, y_tile_count);
    return cuda_check_launch(err);
}

const AlignKernels *align_get_cuda_kernels(Precision precision) {
    static const AlignKernels kernels[] = {
        {bin_frames<float>, compare_frames<float>, shift_planes<float>},
        {bin_frames<double>, compare_frames<double>, shift_planes<double>}};
    return &kernels[precision];
}
