// The CUDA engine: its buffers and launch order.
//
// The full-rate rows (with the Nyquist correction) and the grid rows are independent, so each kind
// has its own stream, and the small launches of one overlap the stores of the other.
#include "core/cuda/replay.cuh"
#include "core/ops/cwt/cuda_long_blocks.cuh"

extern "C" {
#include "core/ops/cwt/engine.h"
}

enum StreamId { SAMPLE_STREAM, GRID_STREAM, STREAM_COUNT };

enum {
    SIMPLE_THREADS = 256,
    FILTER_GROUP = 20, // Maximum rows that share a forward FFT.
    // Thread blocks that fill a large GPU twice; smaller launches use smaller groups.
    FILTER_UNITS = 512,
    INTERPOLATE_GROUP = 16, // rows that share their weights
    // Up to this length, graph replay saves more than the two staging copies cost.
    STAGED_SAMPLES = 1 << 16,
};

// The rows to compute and their destination; see RowLaunch.
struct RowRequest {
    CwtWindow window;
    void *out;
    int64_t width;
    CwtCoarseRows *coarse; // Non-null if the last rows may stay on their grids.
};

struct CudaEngine {
    CwtEngine engine;
    const CwtPlan *plan;
    // GRID_STREAM is the default stream, except during graph capture.
    cudaStream_t streams[STREAM_COUNT];
    cudaEvent_t sync_event;
    GpuBuffer input, moments, points, grids, nyquist, twiddles, bands, gains, filtered, out;
    GpuFft nyquist_fft;
    LongBlocks long_blocks[CWT_MAX_LEVELS];
    LongScratch long_scratch[STREAM_COUNT];
    int64_t filtered_limit; // Maximum bytes of filtered rows per batch.
    // Data pass through `input` and `out`, so that every signal has the same address.
    bool is_staged;
    // On the GPU and not yet prepared; `data` is nullptr if there is none.
    CwtSignal pending_signal;
    GpuReplay replay; // The graph for `last_signal` and `last_request`.
    CwtSignal last_signal;
    RowRequest last_request;
    CwtCoarseRows coarse; // The coarse rows of `last_request`.
};

template <typename T>
static GpuSignal<T> get_gpu_signal(const CudaEngine *self) {
    return {(Complex<T> *)self->points.data, self->plan->sample_count, self->plan->boundary};
}

template <typename T>
static void launch_spread(const CudaEngine *self, StreamId stream_id, int bits,
                          const GpuBuffer &grid) {
    spread_grid<<<count_launch_blocks((int64_t)1 << bits, SPREAD_POINTS<T>), SPREAD_THREADS, 0,
                  self->streams[stream_id]>>>(get_gpu_signal<T>(self),
                                              make_gpu_spline<T>(&self->plan->spline), bits,
                                              stream_id == SAMPLE_STREAM, (Complex<T> *)grid.data);
}

template <typename T>
static void make_grids(const CudaEngine *self) {
    const CwtPlan *plan = self->plan;
    launch_spread<T>(self, GRID_STREAM, plan->finest_bits, self->grids);
    for (int halvings = 0; halvings + 1 < plan->grid_count; halvings++) {
        const int64_t size = (int64_t)1 << (plan->finest_bits - halvings);
        halve_grid<<<count_launch_blocks(size / 2, SIMPLE_THREADS), SIMPLE_THREADS, 0,
                     self->streams[GRID_STREAM]>>>(
            make_gpu_spline<T>(&plan->spline),
            (Complex<T> *)self->grids.data + cwt_get_grid_offset(plan, halvings), size);
    }
}

template <typename T>
static bool make_nyquist(CudaEngine *self, Error *err) {
    const CwtPlan *plan = self->plan;
    const int64_t size = (int64_t)1 << plan->nyquist_bits;
    const FftShape shape = fft_make_1d_shape(size, 1, type_precision<T>);
    const cudaStream_t stream = self->streams[SAMPLE_STREAM];
    launch_spread<T>(self, SAMPLE_STREAM, plan->nyquist_bits, self->nyquist);
    if (!gpu_fft_run(&self->nyquist_fft, shape, FFT_FORWARD, self->nyquist.data, stream, err))
        return false;
    apply_nyquist_gains<<<count_launch_blocks(size / 2 + 1, SIMPLE_THREADS), SIMPLE_THREADS, 0,
                          stream>>>(plan->response, (Complex<T> *)self->nyquist.data, size);
    return gpu_fft_run(&self->nyquist_fft, shape, FFT_INVERSE, self->nyquist.data, stream, err);
}

// Makes stream `stream_id` wait for all work enqueued so far on the other stream.
static bool wait_for_other_stream(const CudaEngine *self, StreamId stream_id, Error *err) {
    return cuda_check(
               cudaEventRecord(self->sync_event, self->streams[STREAM_COUNT - 1 - stream_id]),
               err) &&
           cuda_check(cudaStreamWaitEvent(self->streams[stream_id], self->sync_event), err);
}

// Centers and scales the device `signal`, then makes SAMPLE_STREAM wait for it. That stream
// continues with make_nyquist.
template <typename T>
static bool launch_centering(CudaEngine *self, const CwtSignal *signal, Error *err) {
    enum { PER_THREAD = 4, MAX_CENTER_BLOCKS = 4 * MEASURE_THREADS };
    const int64_t sample_count = self->plan->sample_count;
    const int64_t block_count = ceil_div(sample_count, PER_THREAD * MEASURE_THREADS);
    const int measure_block_count = (int)min64(block_count, MEASURE_THREADS);
    const cudaStream_t stream = self->streams[GRID_STREAM];
    SignalMoments *moments = (SignalMoments *)self->moments.data;
    measure_signal<<<measure_block_count, MEASURE_THREADS, 0, stream>>>(*signal, sample_count,
                                                                        moments);
    center_signal<<<(int)min64(block_count, MAX_CENTER_BLOCKS), MEASURE_THREADS, 0, stream>>>(
        *signal, moments, measure_block_count, get_gpu_signal<T>(self));
    return wait_for_other_stream(self, SAMPLE_STREAM, err);
}

template <typename T>
static bool prepare_signal(CudaEngine *self, const CwtSignal *signal, Error *err) {
    if (!launch_centering<T>(self, signal, err))
        return false;
    if (self->plan->grid_count)
        make_grids<T>(self);
    return (!self->plan->nyquist_row_count || make_nyquist<T>(self, err)) && cuda_check_launch(err);
}

template <typename T>
static RowLaunch<T> make_row_launch(const CudaEngine *self, const RowRequest &request) {
    const CwtPlan *plan = self->plan;
    const int64_t nyquist_grid = (int64_t)1 << plan->nyquist_bits, period = plan->response.period;
    RowLaunch<T> launch = {};
    launch.signal = get_gpu_signal<T>(self);
    launch.spline = make_gpu_spline<T>(&plan->spline);
    launch.grids = (Complex<T> *)self->grids.data;
    launch.twiddles = (Complex<T> *)self->twiddles.data;
    launch.bands = (CwtBand *)self->bands.data;
    launch.gains = (T *)self->gains.data;
    launch.nyquist = (Complex<T> *)self->nyquist.data;
    launch.nyquist_mask = nyquist_grid - 1;
    launch.nyquist_track = track_make((double)nyquist_grid, (double)period, 0, period);
    launch.nyquist_row_count = plan->nyquist_row_count;
    const CwtWindow &window = request.window;
    launch.out =
        (char *)request.out - window.first_column * dtype_get_size(cwt_plan_get_dtype(plan));
    launch.pitch = window.end_column - window.first_column;
    launch.width = request.width;
    launch.step = window.step;
    launch.out_row = window.first_row;
    launch.values = plan->values;
    return launch;
}

// Splits each job's rows into equal groups of at most `group_size`, and numbers the thread blocks.
template <typename T, typename CountGroupUnits>
static int assign_thread_blocks(RowLaunch<T> *launch, int group,
                                CountGroupUnits count_group_units) {
    int64_t unit_count = 0;
    for (RowJob *job = launch->jobs; job < launch->jobs + launch->job_count; job++) {
        job->group_size =
            (int)ceil_div(job->level.row_count, ceil_div(job->level.row_count, group));
        job->first_unit = (int)unit_count;
        unit_count += ceil_div(job->level.row_count, job->group_size) * count_group_units(*job);
    }
    return (int)unit_count;
}

// Filters the jobs of one stream. Jobs with blocks of CWT_BLOCK points are fused into one launch.
template <typename T, FilterTarget TARGET>
static bool launch_filter(CudaEngine *self, const RowLaunch<T> &jobs, Error *err) {
    const CwtPlan *plan = self->plan;
    const StreamId stream_id = TARGET == TO_GRID ? GRID_STREAM : SAMPLE_STREAM;
    const auto count_blocks = [](const RowJob &job) {
        return ceil_div(job.end_point, job.level.hop) - job.first_point / job.level.hop;
    };
    RowLaunch<T> fused = jobs;
    fused.job_count = 0;
    for (const RowJob *job = jobs.jobs; job < jobs.jobs + jobs.job_count; job++) {
        if (job->level.block == CWT_BLOCK) {
            fused.jobs[fused.job_count++] = *job;
            // The correction applies to entire groups, and a row must not depend on the window, so
            // the job is split.
            const int corrected_count = plan->nyquist_row_count - job->level.first_row;
            if (TARGET != TO_GRID && corrected_count > 0 &&
                corrected_count < job->level.row_count) {
                RowJob *uncorrected_job = &(fused.jobs[fused.job_count++] = *job);
                uncorrected_job[-1].level.row_count = corrected_count;
                uncorrected_job->level.first_row += corrected_count,
                    uncorrected_job->level.row_count -= corrected_count;
            }
            continue;
        }
        RowLaunch<T> single = jobs;
        single.jobs[0] = *job;
        int index = 0;
        while (plan->levels[index].halvings != job->level.halvings)
            index++;
        if (!filter_long_blocks(single, plan->response, plan->levels[index].row_count,
                                self->filtered_limit / 4, &self->long_blocks[index],
                                &self->long_scratch[stream_id], self->streams[stream_id], err))
            return false;
    }
    if (fused.job_count == 0)
        return true;
    const int fft_count = assign_thread_blocks(&fused, 1, count_blocks);
    const int group = (int)min64(FILTER_GROUP, ceil_div(fft_count, FILTER_UNITS) + 2);
    const int unit_count = assign_thread_blocks(&fused, group, count_blocks);
    filter_rows<T, TARGET><<<unit_count, BLOCK_FFT_THREADS, CWT_BLOCK * sizeof(Complex<T>),
                             self->streams[stream_id]>>>(fused);
    return cuda_check_launch(err);
}

template <typename T, ColumnPairing PAIRS>
static bool launch_interpolation(CudaEngine *self, RowLaunch<T> *launch, Error *err) {
    const int unit_count = assign_thread_blocks(launch, INTERPOLATE_GROUP, [](const RowJob &job) {
        return ceil_div(job.end_probe - job.first_probe,
                        (PAIRS == NO_PAIRS ? 1 : 2) * INTERPOLATE_THREADS);
    });
    interpolate_rows<T, PAIRS>
        <<<unit_count, INTERPOLATE_THREADS, 0, self->streams[GRID_STREAM]>>>(*launch);
    return cuda_check_launch(err);
}

// Finds the points of the level that the window's columns need.
static void set_job_bounds(const CwtPlan *plan, const RowRequest &request, RowJob *job) {
    // Covers the taps, in full cache lines.
    enum { LINE = 16, TAP_MARGIN = 2 * SPLINE_MAX_TAPS + 4 };
    const CwtWindow &window = request.window;
    job->first_probe = window.first_column;
    job->end_probe = request.width ? job->track.count : window.end_column;
    if (job->level.halvings < 0) {
        job->first_point = window.first_column * window.step;
        job->end_point =
            request.width ? plan->sample_count : (window.end_column - 1) * window.step + 1;
        return;
    }
    double t;
    // Starts one cell early, because the GPU may round differently.
    job->first_point = max64(0, track_locate(&job->track, job->first_probe, &t) - 1) / LINE * LINE;
    job->end_point = round_up(track_locate(&job->track, job->end_probe - 1, &t), LINE) + TAP_MARGIN;
}

// Creates jobs starting at `row`: either the full-rate rows, or as many grid rows as fit in
// `max_point_count`. Returns the next row.
template <typename T>
static int create_jobs(const CudaEngine *self, const RowRequest &request, int row,
                       int64_t max_point_count, RowLaunch<T> *launch, int64_t *filtered_points) {
    const CwtPlan *plan = self->plan;
    launch->job_count = 0;
    *filtered_points = 0;
    for (const CwtLevel *level = plan->levels; row < request.window.end_row; level++) {
        const int end_row = (int)min64(level->first_row + level->row_count, request.window.end_row);
        if (row >= end_row)
            continue;
        RowJob job = {};
        job.level = *level;
        job.level.first_row = row;
        job.level.row_count = end_row - row;
        job.track = cwt_plan_make_track(plan, level, request.window.step, request.width);
        set_job_bounds(plan, request, &job);
        if (level->halvings >= 0) {
            job.source = cwt_get_grid_offset(plan, level->halvings);
            job.target = *filtered_points;
            const int64_t capacity = max_point_count - job.target;
            job.level.row_count =
                (int)min64(job.level.row_count, max64(job.target == 0, capacity / job.points()));
            *filtered_points += job.level.row_count * job.points();
        }
        if (job.level.row_count)
            launch->jobs[launch->job_count++] = job;
        row += job.level.row_count;
        if (row < end_row || level->halvings < 0)
            break;
    }
    return row;
}

// Creates jobs for all rows from `row` and describes them in `request.coarse`. Returns false unless
// they are all grid rows and fit in their part of the output.
template <typename T>
static bool create_coarse_jobs(const CudaEngine *self, const RowRequest &request, int row,
                               RowLaunch<T> *launch) {
    const CwtWindow &window = request.window;
    const int64_t capacity = min64(INT32_MAX, (window.end_row - row) * launch->pitch);
    // Only the first batch qualifies, because later batch boundaries depend on free memory.
    const bool is_first_batch =
        row == 0 || (self->plan->levels->halvings < 0 && row == self->plan->levels->row_count);
    int64_t point_count = 0;
    request.coarse->level_count = 0;
    if (!is_first_batch ||
        create_jobs(self, request, row, capacity, launch, &point_count) < window.end_row ||
        point_count == 0 || point_count > capacity)
        return false;
    launch->filtered = (Complex<T> *)request.out + (row - window.first_row) * launch->pitch;
    request.coarse->level_count = launch->job_count;
    request.coarse->scale_and_sign = launch->signal.scale_and_sign();
    for (int i = 0; i < launch->job_count; i++) {
        const RowJob &job = launch->jobs[i];
        request.coarse->levels[i] = {
            job.track, (row - window.first_row) * launch->pitch + job.target + 1 - job.first_point,
            (int)job.points(), job.level.first_row};
    }
    return true;
}

template <typename T>
static bool compute_rows(CudaEngine *self, const RowRequest &request, Error *err) {
    const CwtPlan *plan = self->plan;
    const bool is_plain = plan->values != VALUES_PHASE && request.width == 0;
    RowLaunch<T> launch = make_row_launch<T>(self, request);
    bool ok = true;
    for (int row = request.window.first_row; ok && row < request.window.end_row;) {
        int64_t filtered_points = 0;
        if (request.coarse && create_coarse_jobs(self, request, row, &launch))
            return launch_filter<T, TO_GRID>(self, launch, err) &&
                   wait_for_other_stream(self, GRID_STREAM, err);
        row = create_jobs(self, request, row, self->filtered_limit / sizeof(Complex<T>), &launch,
                          &filtered_points);
        if (filtered_points == 0) {
            ok = !is_plain || request.window.step > 1 ? launch_filter<T, TO_ANY>(self, launch, err)
                 : plan->values == VALUES_COMPLEX
                     ? launch_filter<T, TO_COMPLEX>(self, launch, err)
                     : launch_filter<T, TO_MAGNITUDE>(self, launch, err);
            continue;
        }
        if (!gpu_reserve(&self->filtered, filtered_points * sizeof(Complex<T>), err))
            return false;
        launch.filtered = (Complex<T> *)self->filtered.data;
        ok = launch_filter<T, TO_GRID>(self, launch, err) &&
             (!is_plain || track_get_spacing(&launch.jobs[0].track) >= 1
                  ? launch_interpolation<T, NO_PAIRS>
              : plan->values == VALUES_COMPLEX
                  ? launch_interpolation<T, COMPLEX_PAIRS>
                  : launch_interpolation<T, MAGNITUDE_PAIRS>)(self, &launch, err);
    }
    return ok && wait_for_other_stream(self, GRID_STREAM, err);
}

static bool is_repeated_request(const CudaEngine *self, const RowRequest &request) {
    const CwtSignal &current = self->pending_signal, &previous = self->last_signal;
    return current.data == previous.data && current.dtype == previous.dtype &&
           current.negative == previous.negative &&
           !memcmp(&request, &self->last_request, sizeof request);
}

// A signal is prepared together with its first request, so that both form one graph for replay.
template <typename T>
static bool run_request(CudaEngine *self, const RowRequest &request, Error *err) {
    if (!is_repeated_request(self, request))
        gpu_replay_reset(&self->replay);
    const CwtSignal signal = self->last_signal = self->pending_signal;
    self->last_request = request;
    self->pending_signal = {};
    const int64_t pixel_bytes = self->plan->rows.count * request.width * sizeof(T);
    const auto enqueue_kernels = [&](cudaStream_t stream) {
        self->streams[GRID_STREAM] = stream;
        const bool ok = (!pixel_bytes ||
                         cuda_check(cudaMemsetAsync(request.out, 0, pixel_bytes, stream), err)) &&
                        (signal.data ? prepare_signal<T>(self, &signal, err)
                                     : wait_for_other_stream(self, SAMPLE_STREAM, err)) &&
                        compute_rows<T>(self, request, err);
        self->streams[GRID_STREAM] = cudaStreamPerThread;
        return ok;
    };
    return gpu_replay_launch(&self->replay, enqueue_kernels, err);
}

static bool copy_on_gpu(void *to, const void *from, int64_t bytes, Error *err) {
    return cuda_check(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDeviceToDevice), err);
}

static bool load_signal(CwtEngine *engine, const CwtSignal *signal, Error *err) {
    CudaEngine *self = (CudaEngine *)engine;
    const int64_t bytes = self->plan->sample_count * dtype_get_size(signal->dtype);
    self->pending_signal = *signal;
    self->is_staged = signal->is_batched && self->plan->sample_count <= STAGED_SAMPLES;
    if (!self->is_staged)
        return true;
    if (!gpu_reserve(&self->input, bytes, err))
        return false;
    self->pending_signal.data = self->input.data;
    return copy_on_gpu(self->input.data, signal->data, bytes, err);
}

template <typename T>
static bool fill_window(CwtEngine *engine, const CwtWindow *window, void *out, Error *err) {
    CudaEngine *self = (CudaEngine *)engine;
    const int64_t bytes = (window->end_row - window->first_row) *
                          (window->end_column - window->first_column) *
                          dtype_get_size(cwt_plan_get_dtype(self->plan));
    if (!self->is_staged)
        return run_request<T>(self, {*window, out, 0, nullptr}, err);
    return gpu_reserve(&self->out, bytes, err) &&
           run_request<T>(self, {*window, self->out.data, 0, nullptr}, err) &&
           copy_on_gpu(out, self->out.data, bytes, err);
}

template <typename T>
static bool fill_coarse(CwtEngine *engine, const CwtWindow *window, void *out,
                        CwtCoarseRows *coarse_rows, Error *err) {
    CudaEngine *self = (CudaEngine *)engine;
    if (self->is_staged)
        return fill_window<T>(engine, window, out, err);
    const bool ok = run_request<T>(self, {*window, out, 0, &self->coarse}, err);
    *coarse_rows = self->coarse;
    return ok;
}

template <typename T>
static bool compute_max_magnitudes(CwtEngine *engine, int64_t width, double *pixels, Error *err) {
    CudaEngine *self = (CudaEngine *)engine;
    const int row_count = self->plan->rows.count;
    const int64_t count = row_count * width;
    T *squares = (T *)memory_alloc(count, sizeof(T), err);
    Complex<T> factors = {};
    const bool ok =
        squares && gpu_reserve(&self->out, count * sizeof(T), err) &&
        run_request<T>(self, {{0, row_count, 0, width, 1}, self->out.data, width, nullptr}, err) &&
        gpu_read(squares, self->out.data, count * sizeof(T), err) &&
        gpu_read(&factors, get_gpu_signal<T>(self).scale_and_sign(), sizeof factors, err);
    for (int64_t i = 0; ok && i < count; i++)
        pixels[i] = sqrt((double)squares[i]) * factors.re;
    memory_free(squares);
    return ok;
}

static void destroy_engine(CwtEngine *engine) {
    CudaEngine *self = (CudaEngine *)engine;
    cudaStreamSynchronize(self->streams[SAMPLE_STREAM]);
    gpu_replay_reset(&self->replay);
    GpuBuffer *const buffers[] = {&self->input,    &self->moments,  &self->points, &self->grids,
                                  &self->nyquist,  &self->twiddles, &self->bands,  &self->gains,
                                  &self->filtered, &self->out};
    for (GpuBuffer *buffer : buffers)
        gpu_release(buffer);
    gpu_fft_release(&self->nyquist_fft);
    for (LongBlocks &ffts : self->long_blocks) {
        gpu_fft_release(&ffts.forward);
        gpu_fft_release(&ffts.inverse);
    }
    for (int stream_id = 0; stream_id < STREAM_COUNT; stream_id++) {
        gpu_release(&self->long_scratch[stream_id].spectra);
        gpu_release(&self->long_scratch[stream_id].products);
    }
    if (self->streams[SAMPLE_STREAM])
        cudaStreamDestroy(self->streams[SAMPLE_STREAM]);
    if (self->sync_event)
        cudaEventDestroy(self->sync_event);
    memory_free(self);
}

template <typename T>
static bool initialize_engine(CudaEngine *self, Error *err) {
    const CwtPlan *plan = self->plan;
    const int64_t size = sizeof(Complex<T>);
    self->streams[GRID_STREAM] = cudaStreamPerThread;
    self->engine = {load_signal, fill_window<T>, compute_max_magnitudes<T>, destroy_engine,
                    fill_coarse<T>};
    const bool ok =
        cuda_check(cudaStreamCreateWithFlags(&self->streams[SAMPLE_STREAM], cudaStreamNonBlocking),
                   err) &&
        cuda_check(cudaEventCreateWithFlags(&self->sync_event, cudaEventDisableTiming), err) &&
        gpu_reserve(&self->moments, MEASURE_THREADS * sizeof(SignalMoments), err) &&
        gpu_reserve(&self->points, (plan->sample_count + 2) * size, err) &&
        gpu_reserve(&self->grids, cwt_get_grid_offset(plan, plan->grid_count) * size, err) &&
        gpu_reserve(&self->nyquist, plan->nyquist_row_count ? size << plan->nyquist_bits : 0,
                    err) &&
        gpu_upload(&self->bands, plan->bands, plan->rows.count * sizeof(CwtBand), 0, err) &&
        gpu_upload(&self->gains, plan->gains, plan->gain_count * sizeof(T), 0, err) &&
        block_fft_prepare<T>(&self->twiddles, 0, err);
    for (auto kernel : {filter_rows<T, TO_GRID>, filter_rows<T, TO_COMPLEX>,
                        filter_rows<T, TO_MAGNITUDE>, filter_rows<T, TO_ANY>})
        allow_shared_memory(kernel, CWT_BLOCK * size);
    self->filtered_limit = min64((int64_t)1 << 30, gpu_get_available_bytes() / 4);
    return ok;
}

CwtEngine *cwt_cuda_create(const CwtPlan *plan, Error *err) {
    CudaEngine *self = (CudaEngine *)memory_alloc_zeroed(1, sizeof *self, err);
    if (!self)
        return nullptr;
    self->plan = plan;
    if (plan->precision == PRECISION_DOUBLE ? initialize_engine<double>(self, err)
                                            : initialize_engine<float>(self, err))
        return &self->engine;
    destroy_engine(&self->engine);
    return nullptr;
}
