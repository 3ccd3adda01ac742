// The fused CUDA analysis, for real frames whose length is a power of two.
#include "core/fft/cuda_block.cuh"
#include "core/ops/stft/cuda.cuh"

// With more frames per block, fewer stores fill only part of a sector.
enum { STORING_THREADS = 512, SUMMING_THREADS = 256 };
enum { THREAD_POINTS = 32, LAST_RADIX = BLOCK_FFT_RADIX };
enum { MIN_WINDOW = 512, MAX_WINDOW = 8192 };
using Point = Complex<float>;

// A line of HALF points is transformed in passes of radix FIRST, MIDDLE and LAST_RADIX.
template <int LENGTH, int BLOCK>
struct FrameLayout {
    static constexpr int HALF = LENGTH, THREAD_COUNT = BLOCK;
    static constexpr int FRAME_COUNT = THREAD_COUNT * THREAD_POINTS / HALF,
                         COLUMN_COUNT = HALF / LAST_RADIX;
    static constexpr int FIRST = COLUMN_COUNT < THREAD_POINTS ? COLUMN_COUNT : THREAD_POINTS,
                         MIDDLE = COLUMN_COUNT / FIRST;
    static constexpr int WIDTH = HALF / FIRST; // Row width; the first pass produces FIRST rows.
    // The shared memory layout, padded to distribute the last pass's loads over the banks.
    static constexpr int ROW = WIDTH + 2 * FRAME_COUNT % 16, PITCH = FIRST * ROW + 2;
    static constexpr int BYTES = FRAME_COUNT * PITCH * sizeof(Point);
};

// The twiddle factors after the first and the middle pass, and those that split the packed spectrum
// into real-signal bins.
struct Twiddles {
    const Point *first, *middle, *bins;
};

// Loads points `thread_offset + WIDTH j` of a frame. Returns its first sample if RETURNS_OFFSET.
template <int HALF, bool RETURNS_OFFSET, int N>
__device__ inline float load_frame(const AnalysisJob &job, unsigned item, int frame_index,
                                   int thread_offset, Point (&v)[N]) {
    const Framing &framing = job.framing;
    const unsigned plane = item / (unsigned)job.strip.column_count,
                   column = item % (unsigned)job.strip.column_count;
    const int64_t frame = (job.strip.first_column + column) * job.frames_per_column + frame_index;
    const int64_t start = framing.origin + frame * framing.hop;
    const float *first =
        (const float *)job.signal + plane * framing.sample_count + start - job.first_sample;
    const bool is_valid_frame = plane < job.strip.plane_count && frame < framing.frame_count;
    const int from = (int)max64(0, -start),
              end = is_valid_frame ? (int)min64(2 * HALF, framing.sample_count - start) : 0;
    if (end - from == 2 * HALF && (uintptr_t)first % sizeof(Point) == 0) {
#pragma unroll
        for (int j = 0; j < N; j++)
            v[j] = load_read_only((const Point *)first + thread_offset + j * (HALF / N));
    } else {
        const auto load_sample = [&](int i) { return i >= from && i < end ? __ldg(first + i) : 0; };
#pragma unroll
        for (int j = 0; j < N; j++)
            v[j] = {load_sample(2 * (thread_offset + j * (HALF / N))),
                    load_sample(2 * (thread_offset + j * (HALF / N)) + 1)};
    }
    return RETURNS_OFFSET && is_valid_frame ? __ldg(first) : 0;
}

// WIDTH adjacent threads hold a frame. Subtracting `offset`, its first sample, removes a DC offset
// without rounding error.
template <int WIDTH, int N>
__device__ inline void remove_mean(float offset, Point (&v)[N]) {
    Point parts = {};
#pragma unroll
    for (Point &point : v)
        point = point - Point{offset, offset}, parts = parts + point;
    float sum = parts.re + parts.im;
#pragma unroll
    for (int distance = (WIDTH < WARP ? WIDTH : WARP) / 2; distance; distance /= 2)
        sum += __shfl_xor_sync(FULL_WARP, sum, distance);
    if constexpr (WIDTH > WARP) {
        __shared__ float warp_sums[SUMMING_THREADS / WARP];
        if (threadIdx.x % WARP == 0)
            warp_sums[threadIdx.x / WARP] = sum;
        __syncthreads();
        sum = 0;
#pragma unroll
        for (int warp = 0; warp < WIDTH / WARP; warp++)
            sum += warp_sums[threadIdx.x / WIDTH * (WIDTH / WARP) + warp];
    }
    const float mean = sum * (0.5f / (WIDTH * N));
#pragma unroll
    for (Point &point : v)
        point = point - Point{mean, mean};
}

// Swaps re and im, so that inverse transforms compute the forward transform.
template <typename L, bool REMOVES_MEAN>
__device__ inline void run_first_pass(const AnalysisJob &job, const Point *twiddles,
                                      int frame_index, Point *shared) {
    const int thread_offset = threadIdx.x % L::WIDTH;
#pragma unroll 1
    for (int round = 0; round < THREAD_POINTS / L::FIRST; round++) {
        const int line = (round * L::THREAD_COUNT + threadIdx.x) / L::WIDTH;
        Point v[L::FIRST];
        const float offset = load_frame<L::HALF, REMOVES_MEAN>(
            job, blockIdx.x * L::FRAME_COUNT + line, frame_index, thread_offset, v);
        if (REMOVES_MEAN)
            remove_mean<L::WIDTH>(offset, v);
#pragma unroll
        for (int j = 0; j < L::FIRST; j++) {
            const Point taper =
                load_read_only((const Point *)job.framing.taper + thread_offset + j * L::WIDTH);
            v[j] = {v[j].im * taper.im, v[j].re * taper.re};
        }
        if constexpr (L::FIRST == THREAD_POINTS)
            inverse_dft32(v);
        else
            inverse_dft16(v);
        if (frame_index && !round)
            __syncthreads(); // The previous frame's lines have been read.
#pragma unroll
        for (int k = 0; k < L::FIRST; k++)
            shared[line * L::PITCH + k * L::ROW + thread_offset] =
                k ? v[k] * load_read_only(twiddles + k * L::WIDTH + thread_offset) : v[k] * 0.5f;
    }
}

// Transforms, in place, the points of a row that have a stride of LAST_RADIX.
template <typename L>
__device__ inline void run_middle_pass(const Point *twiddles, Point *shared) {
    constexpr int ROWS_PER_ITERATION = L::THREAD_COUNT / LAST_RADIX;
    const int thread_offset = threadIdx.x % LAST_RADIX;
#pragma unroll
    for (int round = 0; round < THREAD_POINTS / BLOCK_FFT_RADIX; round++) {
        const auto get_point = [&](int q) -> Point & {
            const int row = (round * BLOCK_FFT_RADIX + q) / L::MIDDLE * ROWS_PER_ITERATION;
            return shared[row / L::FIRST * L::PITCH +
                          (row % L::FIRST + threadIdx.x / LAST_RADIX) * L::ROW +
                          q % L::MIDDLE * LAST_RADIX + thread_offset];
        };
        Point v[BLOCK_FFT_RADIX];
#pragma unroll
        for (int q = 0; q < BLOCK_FFT_RADIX; q++)
            v[q] = get_point(q);
        inverse_dfts<L::MIDDLE>(v);
#pragma unroll
        for (int q = 0; q < BLOCK_FFT_RADIX; q++)
            get_point(q) =
                q % L::MIDDLE
                    ? v[q] * load_read_only(twiddles + q % L::MIDDLE * LAST_RADIX + thread_offset)
                    : v[q];
    }
}

// Writes bins `column + COLUMN_COUNT j` of `line` to `v`.
template <typename L>
__device__ inline void run_last_pass(const Point *line, int column, Point (&v)[LAST_RADIX]) {
    const auto *pairs = (const Pack<Point, 2> *)(line + column % L::FIRST * L::ROW +
                                                 column / L::FIRST * LAST_RADIX);
#pragma unroll
    for (int j = 0; j < LAST_RADIX / 2; j++) {
        const Pack<Point, 2> pair = pairs[j];
        v[2 * j] = pair.of[0], v[2 * j + 1] = pair.of[1];
    }
    inverse_dft16(v);
}

// The kind of value that analyze_frames stores.
enum OutputKind { COEFFICIENTS, MAGNITUDES, PHASES, SUMS };

template <OutputKind OUTPUT>
__device__ inline auto convert_output(const AnalysisJob &job, Point value) {
    if constexpr (OUTPUT == COEFFICIENTS) {
        return value;
    } else if constexpr (OUTPUT == PHASES) {
        return atan2f(value.im + 0, value.re + 0);
    } else {
        float magnitude = compute_power(value);
        if (OUTPUT == MAGNITUDES && job.values == VALUES_MAGNITUDE)
            asm("sqrt.approx.f32 %0, %0;" : "+f"(magnitude)); // Accurate to 2 ulp.
        return magnitude;
    }
}

// A block owns FRAME_COUNT real frames, each packed as a complex line of half its length, and
// tapers, transforms and unpacks them on chip. A thread owns THREAD_POINTS points. In the first
// pass a frame's threads are adjacent, to coalesce the loads. In the last pass adjacent threads own
// adjacent frames, to coalesce the stores, and each also owns the mirror images of its bins.
// Layout: shared memory is (frames, FIRST, ROW) with a frame stride of PITCH; the output is
// (planes, rows, pitch).
template <typename L, OutputKind OUTPUT>
__global__ void __launch_bounds__(L::THREAD_COUNT, STORING_THREADS / L::THREAD_COUNT)
    analyze_frames(const __grid_constant__ AnalysisJob job, const Twiddles twiddles) {
    constexpr int HALF = L::HALF;
    using Value = decltype(convert_output<OUTPUT>(job, {}));
    extern __shared__ double2 shared_bytes[];
    Point *const shared = (Point *)shared_bytes;
    const int line = threadIdx.x % L::FRAME_COUNT, column = threadIdx.x / L::FRAME_COUNT;
    const unsigned item = blockIdx.x * L::FRAME_COUNT + line,
                   plane = item / (unsigned)job.strip.column_count;
    const unsigned row_count = plane < job.strip.plane_count ? (unsigned)job.strip.row_count : 0;
    Value *const out = (Value *)job.strip.out + plane * job.strip.row_count * job.strip.pitch +
                       item % (unsigned)job.strip.column_count;
    const int first_bin = (int)(job.framing.first_bin + job.strip.first_row);
    const auto store_bin = [&](int bin, Value value) {
        if ((unsigned)(bin - first_bin) < row_count)
            out[(uint64_t)(unsigned)(bin - first_bin) * (unsigned)job.strip.pitch] = value;
    };
    // Column 0 and the middle column each mirror onto themselves. One thread owns both.
    const auto get_bin = [&](int j) {
        return (column || j < LAST_RADIX / 2 ? column : L::COLUMN_COUNT / 2) + j * L::COLUMN_COUNT;
    };
    Value sums[THREAD_POINTS + 1] = {};
    const auto emit_bin = [&](int index, int bin, Point value) {
        if constexpr (OUTPUT == SUMS)
            sums[index] += convert_output<OUTPUT>(job, value);
        else
            store_bin(bin, convert_output<OUTPUT>(job, value));
    };
    for (int frame_index = 0; frame_index < (OUTPUT == SUMS ? (int)job.frames_per_column : 1);
         frame_index++) {
        run_first_pass<L, OUTPUT == SUMS>(job, twiddles.first, frame_index, shared);
        __syncthreads();
        if constexpr (L::MIDDLE > 1) {
            run_middle_pass<L>(twiddles.middle, shared);
            __syncthreads();
        }
        Point low[LAST_RADIX], high[LAST_RADIX];
        run_last_pass<L>(shared + line * L::PITCH, column, low);
        run_last_pass<L>(shared + line * L::PITCH,
                         column ? L::COLUMN_COUNT - column : L::COLUMN_COUNT / 2, high);
        if (column == 0)
            emit_bin(THREAD_POINTS, HALF / 2,
                     {2 * low[LAST_RADIX / 2].im, -2 * low[LAST_RADIX / 2].re});
        // Combines the spectra of the even and the odd samples into a bin and its mirror image.
#pragma unroll
        for (int j = 0; j < LAST_RADIX; j++) {
            Point a = low[j], b = high[LAST_RADIX - 1 - j];
            if (column == 0 && j < LAST_RADIX / 2)
                b = low[(LAST_RADIX - j) % LAST_RADIX];
            else if (column == 0)
                a = high[j];
            const Point even = {a.im + b.im, a.re - b.re};
            const Point odd =
                Point{a.re + b.re, b.im - a.im} * load_read_only(twiddles.bins + get_bin(j));
            emit_bin(2 * j, get_bin(j), even + odd);
            emit_bin(2 * j + 1, HALF - get_bin(j), {even.re - odd.re, odd.im - even.im});
        }
    }
#pragma unroll
    for (int i = 0; OUTPUT == SUMS && i < THREAD_POINTS; i++)
        store_bin(i % 2 ? HALF - get_bin(i / 2) : get_bin(i / 2), sums[i]);
    if (OUTPUT == SUMS && column == 0)
        store_bin(HALF / 2, sums[THREAD_POINTS]);
}

// Fills `tables`, (3, `half`): the factors of the first pass, the middle pass and the unpacking. A
// block is one warp, and a thread owns one index of all three tables. The first pass's factors
// include the 1/2 that unpacking needs.
static __global__ void make_twiddles(Point *tables, int half, int width) {
    const int i = blockIdx.x * WARP + threadIdx.x;
    const auto make_root = [](double turns, double size) {
        return Point{(float)(size * cospi(2 * turns)), (float)(size * sinpi(2 * turns))};
    };
    tables[i] = make_root((double)(i / width * (i % width)) / half, 0.5);
    tables[half + i] = make_root((double)(i / LAST_RADIX * (i % LAST_RADIX)) / width, 1);
    tables[2 * half + i] = make_root(-0.5 * i / half, 1);
}

bool stft_can_fuse(const AnalysisJob *job) {
    const int64_t window = job->framing.window;
    const int bytes = job->removes_mean ? FrameLayout<MAX_WINDOW / 2, SUMMING_THREADS>::BYTES
                                        : FrameLayout<MAX_WINDOW / 2, STORING_THREADS>::BYTES;
    return !job->framing.is_complex && window >= MIN_WINDOW && window <= MAX_WINDOW &&
           (window & (window - 1)) == 0 && job->strip.plane_count * job->strip.pitch < INT32_MAX &&
           gpu_get_attribute(cudaDevAttrMaxSharedMemoryPerBlockOptin) >= bytes;
}

template <typename L, OutputKind OUTPUT>
static void launch_frames(const AnalysisJob *job, const Twiddles &twiddles) {
    allow_shared_memory(analyze_frames<L, OUTPUT>, L::BYTES);
    analyze_frames<L, OUTPUT>
        <<<count_launch_blocks(job->strip.plane_count * job->strip.column_count, L::FRAME_COUNT),
           L::THREAD_COUNT, L::BYTES>>>(*job, twiddles);
}

template <int HALF = MIN_WINDOW / 2>
static bool launch_for_window(const AnalysisJob *job, StftMemory *memory, Error *err) {
    using StoringLayout = FrameLayout<HALF, STORING_THREADS>;
    if constexpr (2 * HALF < MAX_WINDOW)
        if (job->framing.window > 2 * HALF)
            return launch_for_window<2 * HALF>(job, memory, err);
    const bool is_new = !memory->tables.data;
    Point *tables =
        (Point *)scratch_reserve(&memory->tables, DEVICE_CUDA, 3 * HALF * sizeof(Point), err);
    if (!tables)
        return false;
    if (is_new)
        make_twiddles<<<HALF / WARP, WARP>>>(tables, HALF, StoringLayout::WIDTH);
    const Twiddles twiddles = {tables, tables + HALF, tables + 2 * HALF};
    (job->removes_mean               ? launch_frames<FrameLayout<HALF, SUMMING_THREADS>, SUMS>
     : job->values == VALUES_COMPLEX ? launch_frames<StoringLayout, COEFFICIENTS>
     : job->values == VALUES_PHASE   ? launch_frames<StoringLayout, PHASES>
                                     : launch_frames<StoringLayout, MAGNITUDES>)(job, twiddles);
    return cuda_check_launch(err);
}

bool stft_analyze_fused(const AnalysisJob *job, StftMemory *memory, Error *err) {
    return launch_for_window(job, memory, err);
}
