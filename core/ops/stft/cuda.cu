// The CUDA STFT for any frame length: separate kernels around cuFFT, each bound by device memory.
#include "core/ops/stft/cuda.cuh"

enum { THREAD_COUNT = 256, BATCH_POINTS = 1 << 22, MAX_CHUNKS = 128 };

__device__ inline int64_t get_thread_index() {
    return (int64_t)blockIdx.x * THREAD_COUNT + threadIdx.x;
}

// Reuses an existing plan with a somewhat larger batch; the unused frames are zero.
static bool prepare_fft(const Framing *framing, int64_t frame_count, FftDirection direction,
                        Precision precision, StftMemory *memory, Error *err) {
    if (memory->batch >= frame_count && memory->batch <= 4 * frame_count)
        return true;
    if (memory->fft)
        memory->fft->destroy(memory->fft);
    FftShape shape = fft_make_1d_shape(framing->window, frame_count + frame_count / 64, precision);
    shape.is_real = !framing->is_complex;
    const int64_t size = dtype_get_size(precision_get_real_dtype(precision)) * shape.batch;
    const bool ok =
        (memory->fft = fft_plan_cuda(&shape, direction, err)) &&
        scratch_reserve(&memory->frames, DEVICE_CUDA,
                        framing->window * (1 + framing->is_complex) * size, err) &&
        scratch_reserve(&memory->spectra, DEVICE_CUDA, framing_count_bins(framing) * 2 * size, err);
    memory->batch = ok ? shape.batch : 0;
    return ok;
}

// A range of the strip's columns, whose frames are numbered from 0.
struct Batch {
    int64_t first_item, item_count;
    Complex<double> *sums; // (frames, chunks): partial sums of the samples.
};

__device__ inline void store_block_sum(Complex<double> sum, Complex<double> *out) {
    __shared__ Complex<double> warp_sums[THREAD_COUNT / WARP];
    for (int distance = WARP / 2; distance; distance /= 2)
        sum = sum + shuffle_from_lane(sum, threadIdx.x ^ distance);
    if (threadIdx.x % WARP == 0)
        warp_sums[threadIdx.x / WARP] = sum;
    __syncthreads();
    for (int warp = 1; threadIdx.x == 0 && warp < THREAD_COUNT / WARP; warp++)
        sum = sum + warp_sums[warp];
    if (threadIdx.x == 0)
        *out = sum;
}

// Writes tapered frames to `frames`, (frames, window, parts). A block owns one chunk (blockIdx.y)
// of one frame (blockIdx.x), and its threads stride over the samples. With SUMS_ONLY, the warps
// instead reduce the chunk into `batch.sums`.
template <typename T, bool SUMS_ONLY>
static __global__ void extract_frames(const __grid_constant__ AnalysisJob job, Batch batch,
                                      T *frames) {
    const Framing &framing = job.framing;
    const int64_t item = batch.first_item + blockIdx.x / job.frames_per_column;
    const int64_t frame =
        (job.strip.first_column + item % job.strip.column_count) * job.frames_per_column +
        blockIdx.x % job.frames_per_column;
    const bool is_valid_frame =
        item < batch.first_item + batch.item_count && frame < framing.frame_count;
    const int64_t start = framing.origin + frame * framing.hop;
    const int64_t shift =
        item / job.strip.column_count * framing.sample_count + start - job.first_sample;
    const int part_count = 1 + framing.is_complex;
    Complex<double> *sums = batch.sums + (int64_t)blockIdx.x * gridDim.y, sum = {};
    const int partial_sum_count = !SUMS_ONLY && job.removes_mean ? gridDim.y : 0;
    for (int chunk = 0; chunk < partial_sum_count; chunk++)
        sum = sum + sums[chunk];
    const Complex<double> mean = {sum.re / framing.window, sum.im / framing.window};
    for (int64_t i = blockIdx.y * THREAD_COUNT + threadIdx.x; i < framing.window;
         i += gridDim.y * THREAD_COUNT) {
        const bool is_inside = is_valid_frame && start + i >= 0 && start + i < framing.sample_count;
        const T *in = (const T *)job.signal + (shift + i) * part_count;
        const Complex<double> value = {is_inside ? in[0] : 0.,
                                       is_inside && part_count == 2 ? in[1] : 0.};
        if (SUMS_ONLY) {
            sum = sum + value;
            continue;
        }
        T *out = frames + (blockIdx.x * framing.window + i) * part_count;
        out[0] = (T)(value.re - mean.re) * ((const T *)framing.taper)[i];
        if (part_count == 2)
            out[1] = (T)(value.im - mean.im) * ((const T *)framing.taper)[i];
    }
    if (SUMS_ONLY)
        store_block_sum(sum, sums + blockIdx.y);
}

// Maps this thread to (`*column`, `*row`); returns false if it is out of range. Adjacent threads
// have adjacent columns, and a block has enough rows to use complete sectors.
__device__ inline bool get_transposed_position(int64_t column_count, int64_t row_count,
                                               int64_t *column, int64_t *row) {
    const int64_t tile_width = min64(column_count, WARP), tile_height = THREAD_COUNT / tile_width,
                  tile_count = ceil_div(row_count, tile_height);
    *column = blockIdx.x / tile_count * tile_width + threadIdx.x % tile_width;
    *row = blockIdx.x % tile_count * tile_height + threadIdx.x / tile_width;
    return threadIdx.x < tile_width * tile_height && *column < column_count && *row < row_count;
}

static unsigned count_transposed_blocks(int64_t column_count, int64_t row_count) {
    const int64_t tile_width = min64(column_count, WARP);
    return count_launch_blocks(column_count, tile_width) *
           count_launch_blocks(row_count, THREAD_COUNT / tile_width);
}

// Returns the output offset of row 0 of `item`, which is one column of one plane of `strip`.
__device__ inline int64_t get_item_offset(const Strip &strip, int64_t item) {
    return item / strip.column_count * strip.row_count * strip.pitch + item % strip.column_count;
}

template <typename T>
__device__ inline void store_value(const AnalysisJob &job, int64_t offset, Complex<T> value) {
    if (job.values == VALUES_COMPLEX)
        ((Complex<T> *)job.strip.out)[offset] = value;
    else if (job.values == VALUES_PHASE)
        ((T *)job.strip.out)[offset] = atan2(value.im + 0, value.re + 0);
    else
        ((T *)job.strip.out)[offset] =
            job.values == VALUES_POWER ? compute_power(value) : sqrt(compute_power(value));
}

// Transposes `spectra`, (frames, bins), into `strip.out`, (planes, rows, pitch). A thread owns one
// output element and sums its frames; a block owns a tile up to WARP columns wide.
template <typename T>
static __global__ void store_rows(const __grid_constant__ AnalysisJob job, Batch batch,
                                  const Complex<T> *spectra) {
    int64_t item, row;
    if (!get_transposed_position(batch.item_count, job.strip.row_count, &item, &row))
        return;
    const int64_t bin_count = framing_count_bins(&job.framing);
    const int64_t offset =
        get_item_offset(job.strip, batch.first_item + item) + row * job.strip.pitch;
    spectra += item * job.frames_per_column * bin_count +
               wrap_index(job.framing.first_bin + job.strip.first_row + row, job.framing.window);
    if (job.frames_per_column == 1)
        return store_value(job, offset, *spectra);
    T sum = 0;
    for (int64_t frame = 0; frame < job.frames_per_column; frame++)
        sum += compute_power(spectra[frame * bin_count]);
    ((T *)job.strip.out)[offset] = sum;
}

template <typename T>
static bool analyze_strip(const AnalysisJob *job, StftMemory *memory, Error *err) {
    if (sizeof(T) == sizeof(float) && stft_can_fuse(job))
        return stft_analyze_fused(job, memory, err);
    const int64_t item_count = job->strip.plane_count * job->strip.column_count,
                  window = job->framing.window;
    const int64_t point_count =
        memory_get_limit() ? min64(BATCH_POINTS, memory_get_limit() / 256) : (int64_t)BATCH_POINTS;
    const int64_t batch_items =
        get_balanced_part_size(item_count, max64(1, point_count / window / job->frames_per_column));
    const int64_t chunk_count = min64(MAX_CHUNKS, ceil_div(window, 16 * THREAD_COUNT));
    if (!prepare_fft(&job->framing, batch_items * job->frames_per_column, FFT_FORWARD,
                     type_precision<T>, memory, err) ||
        !scratch_reserve(&memory->tables, DEVICE_CUDA,
                         memory->batch * chunk_count * sizeof(Complex<double>), err))
        return false;
    const dim3 blocks((unsigned)memory->batch, (unsigned)chunk_count);
    for (int64_t done = 0; done < item_count; done += batch_items) {
        const Batch batch = {done, min64(batch_items, item_count - done),
                             (Complex<double> *)memory->tables.data};
        if (job->removes_mean)
            extract_frames<T, true><<<blocks, THREAD_COUNT>>>(*job, batch, nullptr);
        extract_frames<T, false><<<blocks, THREAD_COUNT>>>(*job, batch, (T *)memory->frames.data);
        if (!memory->fft->run(memory->fft, memory->frames.data, memory->spectra.data, err))
            return false;
        store_rows<<<count_transposed_blocks(batch.item_count, job->strip.row_count),
                     THREAD_COUNT>>>(*job, batch, (const Complex<T> *)memory->spectra.data);
    }
    return cuda_check_launch(err);
}

// Transposes `job.cfs`, (rows, pitch), into `spectra`, (frames, bins), with zeros for missing bins.
// A thread owns one bin of one frame; a block owns a tile up to WARP frames wide.
template <typename T>
static __global__ void gather_spectra(const __grid_constant__ SynthesisJob job, int64_t batch,
                                      Complex<T> *spectra) {
    const Framing &framing = job.framing;
    int64_t frame, bin;
    if (!get_transposed_position(batch, framing_count_bins(&framing), &frame, &bin))
        return;
    const int64_t row = wrap_index(bin - framing.first_bin, framing.window);
    Complex<T> value = {};
    if (frame < job.frame_count && row < job.row_count)
        value = ((const Complex<T> *)job.cfs)[row * job.pitch + frame];
    // cuFFT would not ignore the imaginary part.
    if (!framing.is_complex && (bin == 0 || 2 * bin == framing.window))
        value.im = 0;
    spectra[frame * framing_count_bins(&framing) + bin] = value;
}

// A thread owns one output sample, and sums the frames that cover it; a block owns consecutive
// samples. `frames` is (frames, window, parts), and `job.out` is (samples, parts).
template <typename T>
static __global__ void overlap_add(const __grid_constant__ SynthesisJob job, const T *frames) {
    const Framing &framing = job.framing;
    const int64_t sample = job.first_sample + get_thread_index();
    const int part_count = 1 + framing.is_complex;
    if (get_thread_index() >= job.count)
        return;
    T sums[2] = {}, weight = 0;
    int64_t frame, end;
    for (framing_find_covering_frames(&framing, sample, sample + 1, &frame, &end); frame < end;
         frame++) {
        const int64_t i = sample - framing.origin - frame * framing.hop;
        const T taper = ((const T *)framing.taper)[i];
        const T *in = frames + ((frame - job.first_frame) * framing.window + i) * part_count;
        weight += taper * taper, sums[0] += taper * in[0], sums[1] += taper * in[part_count - 1];
    }
    T *out = (T *)job.out + get_thread_index() * part_count;
    out[0] = sums[0] / (weight * (T)framing.window);
    if (part_count == 2)
        out[1] = sums[1] / (weight * (T)framing.window);
}

template <typename T>
static bool synthesize_samples(const SynthesisJob *job, StftMemory *memory, Error *err) {
    if (!prepare_fft(&job->framing, job->frame_count, FFT_INVERSE, type_precision<T>, memory, err))
        return false;
    gather_spectra<<<count_transposed_blocks(memory->batch, framing_count_bins(&job->framing)),
                     THREAD_COUNT>>>(*job, memory->batch, (Complex<T> *)memory->spectra.data);
    if (!memory->fft->run(memory->fft, memory->spectra.data, memory->frames.data, err))
        return false;
    overlap_add<<<count_launch_blocks(job->count, THREAD_COUNT), THREAD_COUNT>>>(
        *job, (const T *)memory->frames.data);
    return cuda_check_launch(err);
}

// A thread owns one column of one mel band, and a block owns consecutive such elements. Reads
// `job.power`, (planes, rows, columns), and writes `strip.out`, (planes, bands, pitch).
template <typename T>
static __global__ void sum_mel_band(const __grid_constant__ MelSumJob job) {
    const Strip &strip = job.strip;
    const int64_t row = get_thread_index() / strip.column_count,
                  column = get_thread_index() % strip.column_count;
    if (row >= strip.plane_count * strip.row_count)
        return;
    const MelBand band = job.bands[strip.first_row + row % strip.row_count];
    const T *power = (const T *)job.power +
                     (row / strip.row_count * job.row_count + band.first_row) * strip.column_count;
    T sum = 0;
    for (int64_t k = 0; k < band.row_count; k++)
        sum += ((const T *)job.weights)[band.first_weight + k] *
               power[k * strip.column_count + column];
    ((T *)strip.out)[row * strip.pitch + column] = sum;
}

template <typename T>
static bool sum_bands(const MelSumJob *job, Error *err) {
    const Strip &strip = job->strip;
    sum_mel_band<T><<<count_launch_blocks(strip.plane_count * strip.row_count * strip.column_count,
                                          THREAD_COUNT),
                      THREAD_COUNT>>>(*job);
    return cuda_check_launch(err);
}

const StftKernels *stft_get_cuda_kernels(Precision precision) {
    static const StftKernels kernels[] = {
        {analyze_strip<float>, synthesize_samples<float>, sum_bands<float>},
        {analyze_strip<double>, synthesize_samples<double>, sum_bands<double>}};
    return &kernels[precision];
}
