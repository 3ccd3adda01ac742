// The direct sum on the GPU, without tensor cores.
//
// A thread block iterates over the kernel in slices of at most 16 by 16 taps (or 1 by 64), and
// stages the input of each slice in shared memory. A thread reads each input row once, as vectors,
// and adds it to every output row that depends on it. The sum is memory-bound up to about 50 taps,
// and compute-bound beyond.
#include "core/ops/conv/cuda_tiles.cuh"

enum {
    SMALL_WIDTH = 9, // leaves registers for a third thread block
    MAX_SLICE_WIDTH = 16,
    LINE_WIDTH = 64, // maximum width of a single-row slice in single precision
};

// A tile starts this many columns early, which aligns it under a centred kernel of odd width.
template <int WIDTH>
constexpr int SHIFT = WIDTH % 2 ? -(WIDTH / 2) & 3 : 0;

template <typename T>
constexpr int THREAD_ROWS = TILE_ROWS<T> / WARP_COUNT;
template <typename T>
constexpr int MAX_SLICE_HEIGHT = 2 * THREAD_ROWS<T>; // the staged tile fits in 48 KB

// Adds a slice to `sums`, HEIGHT rows at a time, with the weights in registers and no branch.
// `tile` points to this thread's first row and column.
template <int HEIGHT, int WIDTH, int PITCH, int WEIGHT_PITCH, typename T>
__device__ inline void add_slice(const T *tile, const T *weights, int height,
                                 T (&sums)[THREAD_ROWS<T>][THREAD_COLUMNS]) {
    using Inputs = Pack<T, PITCH - TILE_COLUMNS + THREAD_COLUMNS>;
#pragma unroll 1
    for (; height >= HEIGHT;
         height -= HEIGHT, tile += HEIGHT * PITCH, weights += HEIGHT * WEIGHT_PITCH) {
        const auto weight_rows = *(const Pack<T, HEIGHT * WEIGHT_PITCH> *)weights;
#pragma unroll
        for (int j = 0; j < THREAD_ROWS<T> + HEIGHT - 1; j++) {
            const Inputs inputs = *(const Inputs *)(tile + j * PITCH);
#pragma unroll
            for (int k = 0; k < HEIGHT * WIDTH; k++)
#pragma unroll
                for (int c = 0; c < THREAD_COLUMNS; c++)
                    if (const int r = j - k / WIDTH; r >= 0 && r < THREAD_ROWS<T>)
                        sums[r][c] += inputs.of[SHIFT<WIDTH> + c + k % WIDTH] *
                                      weight_rows.of[k / WIDTH * WEIGHT_PITCH + k % WIDTH];
        }
    }
    if constexpr (HEIGHT > 1)
        if (height > 0)
            add_slice<HEIGHT - 1, WIDTH, PITCH, WEIGHT_PITCH>(tile, weights, height, sums);
}

// The number of rows of weights that fit in registers together with the sums.
template <typename T, int WIDTH>
constexpr int REGISTER_ROWS = sizeof(T) == 8 || WIDTH > MAX_SLICE_WIDTH ? 1 + (WIDTH <= 8)
                              : WIDTH == 5                              ? 5
                              : WIDTH == 7                              ? 4
                                                                        : 3;

constexpr __host__ __device__ int round_up_pitch(int count) {
    return (count + THREAD_COLUMNS - 1) / THREAD_COLUMNS * THREAD_COLUMNS;
}

template <int WIDTH>
constexpr int TILE_PITCH = round_up_pitch(SHIFT<WIDTH> + TILE_COLUMNS + WIDTH - 1);

// A block owns one output tile of TILE_ROWS by TILE_COLUMNS. A warp owns THREAD_ROWS consecutive
// rows, and a lane THREAD_COLUMNS adjacent columns of them, summed in registers. Dynamic shared
// memory holds the slice's weights, (slice_height, WEIGHT_PITCH), then the staged input rows with a
// stride of PITCH.
template <typename T, int WIDTH>
__global__ void __launch_bounds__(WARP_COUNT *WARP, WIDTH <= SMALL_WIDTH ? 3 : 2)
    convolve_tiles(const __grid_constant__ DirectJob<T> job) {
    constexpr int PITCH = TILE_PITCH<WIDTH>, WEIGHT_PITCH = round_up_pitch(WIDTH);
    extern __shared__ double2 shared_bytes[];
    T *weights = (T *)shared_bytes, *staged = weights + job.slice_height * WEIGHT_PITCH;
    const ConvBox &box = job.box;
    const OutputTile<T> tile(job, blockIdx.x);
    const int thread_row = threadIdx.x / WARP * THREAD_ROWS<T>,
              thread_column = threadIdx.x % WARP * THREAD_COLUMNS;

    T sums[THREAD_ROWS<T>][THREAD_COLUMNS] = {};
    for_each_input_plane(job, tile.plane, [&](const T *in, const T *slice) {
        for (int ky = 0; ky < box.taps[3]; ky += job.slice_height)
            for (int kx = -job.leading_zero_count; kx < box.taps[4]; kx += WIDTH) {
                const int height = min(job.slice_height, (int)box.taps[3] - ky);
                __syncthreads();
                stage_tile<SHIFT<WIDTH> + WIDTH, PITCH>(
                    box, tile.get_source(in, ky, kx - SHIFT<WIDTH>, height), staged);
                const int row = threadIdx.x / WEIGHT_PITCH,
                          column = kx + threadIdx.x % WEIGHT_PITCH;
                if (row < height)
                    stage_element(weights + threadIdx.x, slice + (ky + row) * box.taps[4],
                                  column >= 0 && column < box.taps[4] ? column : STAGE_ZERO);
                wait_for_staging();
                if (thread_row < tile.row_count)
                    add_slice<REGISTER_ROWS<T, WIDTH>, WIDTH, PITCH, WEIGHT_PITCH>(
                        staged + thread_row * PITCH + thread_column, weights, height, sums);
            }
    });
    tile.template store_sums<1>(thread_row, thread_column, sums);
}

// Double-buffered convolve_tiles for a small kernel, whose sums take about as long as its loads. A
// block owns two consecutive tiles, and stages the second while it sums the first; more than two
// measured slower. A warp owns THREAD_ROWS rows of a tile, and a lane THREAD_COLUMNS columns.
// Dynamic shared memory holds the weights, then two input tiles with a row stride of PITCH.
template <int WIDTH>
__global__ void __launch_bounds__(WARP_COUNT *WARP, 3)
    convolve_double_buffered(const __grid_constant__ DirectJob<float> job) {
    constexpr int PITCH = TILE_PITCH<WIDTH>, WEIGHT_PITCH = round_up_pitch(WIDTH);
    extern __shared__ double2 shared_bytes[];
    const ConvBox &box = job.box;
    const int height = job.slice_height, size = (TILE_ROWS<float> + height - 1) * PITCH;
    float *weights = (float *)shared_bytes, *staged = weights + height * WEIGHT_PITCH;
    const int thread_row = threadIdx.x / WARP * THREAD_ROWS<float>,
              thread_column = threadIdx.x % WARP * THREAD_COLUMNS;
    if (const int column = threadIdx.x % WEIGHT_PITCH; threadIdx.x < height * WEIGHT_PITCH)
        stage_element(weights + threadIdx.x, job.weights + threadIdx.x / WEIGHT_PITCH * WIDTH,
                      column < WIDTH ? column : STAGE_ZERO);
    const int first = 2 * blockIdx.x, end = min(first + 2, job.tile_count);
#pragma unroll 1
    for (int next = first; next <= end; next++) {
        if (next > first)
            wait_for_staging();
        if (next < end) {
            const OutputTile<float> tile(job, next);
            const float *in = job.in + tile.plane * box.in[3] * box.in[4];
            stage_tile<SHIFT<WIDTH> + WIDTH, PITCH>(
                box, tile.get_source(in, 0, -SHIFT<WIDTH>, height), staged + next % 2 * size);
        }
        if (next > first) {
            const OutputTile<float> tile(job, next - 1);
            const float *thread_inputs =
                staged + (next - 1) % 2 * size + thread_row * PITCH + thread_column;
            float sums[THREAD_ROWS<float>][THREAD_COLUMNS] = {};
            if (thread_row < tile.row_count)
                add_slice<REGISTER_ROWS<float, WIDTH>, WIDTH, PITCH, WEIGHT_PITCH>(
                    thread_inputs, weights, height, sums);
            tile.store_sums<1>(thread_row, thread_column, sums);
        }
    }
}

// Returns whether the kernel is a single slice, and each output plane reads only the corresponding
// input plane.
static bool is_single_slice(const ConvBox &box, int slice_height) {
    return conv_box_is_identity_axis(&box, 1) && conv_box_is_identity_axis(&box, 2) &&
           box.taps[3] == slice_height;
}

template <int WIDTH, typename T>
static void launch_tiles(const DirectJob<T> &job) {
    const int weight_bytes = job.slice_height * round_up_pitch(WIDTH) * sizeof(T),
              tile_bytes = (TILE_ROWS<T> + job.slice_height - 1) * TILE_PITCH<WIDTH> * sizeof(T);
    if constexpr (sizeof(T) == 4 && WIDTH <= SMALL_WIDTH) {
        const int bytes = weight_bytes + 2 * tile_bytes;
        if (is_single_slice(job.box, job.slice_height) &&
            2 * bytes < gpu_get_attribute(cudaDevAttrMaxSharedMemoryPerMultiprocessor)) {
            allow_shared_memory(convolve_double_buffered<WIDTH>, 2 * DEFAULT_SHARED_BYTES);
            convolve_double_buffered<WIDTH>
                <<<count_launch_blocks(job.tile_count, 2), WARP_COUNT * WARP, bytes>>>(job);
            return;
        }
    }
    if (WIDTH == LINE_WIDTH) // slightly above the default shared memory limit
        allow_shared_memory(convolve_tiles<T, WIDTH>, weight_bytes + tile_bytes);
    convolve_tiles<T, WIDTH><<<job.tile_count, WARP_COUNT * WARP, weight_bytes + tile_bytes>>>(job);
}

template <typename T, int WIDTH = 1>
static void launch_for_width(const DirectJob<T> &job, int width) {
    if constexpr (WIDTH < (sizeof(T) == 4 ? LINE_WIDTH : MAX_SLICE_WIDTH))
        if (width > WIDTH)
            return launch_for_width<T, WIDTH + (WIDTH < MAX_SLICE_WIDTH ? 1 : MAX_SLICE_WIDTH)>(
                job, width);
    launch_tiles<WIDTH>(job);
}

template <typename T>
void conv_launch_wide(DirectJob<T> job) {
    const ConvBox &box = job.box;
    const bool is_sliced = box.taps[4] > MAX_SLICE_WIDTH;
    job.slice_height = get_balanced_part_size(box.taps[3], MAX_SLICE_HEIGHT<T>);
    job.leading_zero_count = is_sliced ? (int)(box.origin[4] & 3) : 0;
    const int width =
        get_balanced_part_size(box.taps[4] + job.leading_zero_count,
                               sizeof(T) == 4 && box.taps[3] == 1 ? LINE_WIDTH : MAX_SLICE_WIDTH);
    launch_for_width(job, is_sliced ? round_up_pitch(width) : width);
}

template void conv_launch_wide(DirectJob<float>);
template void conv_launch_wide(DirectJob<double>);
