#include "core/fft/cpu.h"

#include <fftw3.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "core/base/memory.h"
#include "core/base/runtime.h"
#include "core/fft/fft.h"

// The parameters of one FFTW plan. The struct has no padding, so that memcmp can compare two.
typedef struct {
    fftw_iodim64 axes[MAX_DIMS];
    int rank, direction, precision, is_real, in_place, is_aligned;
} Problem;

struct CpuFft {
    Problem problem;
    void *plan;
    atomic_int reference_count;
};

// A plan's twiddle factors grow with its points. The newest few plans are kept whatever their size.
enum { MIN_PLAN_COUNT = 8, MAX_PLAN_COUNT = 128, MAX_CACHED_POINTS = 1 << 24 };

typedef struct {
    pthread_mutex_t lock;
    int count;
    CpuFft *plans[MAX_PLAN_COUNT + 1]; // most recently used first; each holds a reference
} PlanCache;

// FFTW's planner is not reentrant, and its state belongs to the process.
static pthread_mutex_t planner_lock = PTHREAD_MUTEX_INITIALIZER;

static void *make_plan(const Problem *problem) {
    // With FFTW_ESTIMATE, the planner checks the arrays' alignment but does not access them.
    alignas(64) char arrays[2][64] = {};
    void *in = arrays[0], *out = arrays[!problem->in_place];
    const unsigned flags = FFTW_ESTIMATE | (problem->is_aligned ? 0 : FFTW_UNALIGNED);
    const bool is_single = problem->precision == PRECISION_SINGLE;
    const int rank = problem->rank, sign = problem->direction;
    const fftw_iodim64 *axes = problem->axes;
    if (!problem->is_real)
        return is_single
                   ? (void *)fftwf_plan_guru64_dft(rank, axes, 0, nullptr, in, out, sign, flags)
                   : (void *)fftw_plan_guru64_dft(rank, axes, 0, nullptr, in, out, sign, flags);
    if (sign == FFT_FORWARD)
        return is_single ? (void *)fftwf_plan_guru64_dft_r2c(rank, axes, 0, nullptr, in, out, flags)
                         : (void *)fftw_plan_guru64_dft_r2c(rank, axes, 0, nullptr, in, out, flags);
    return is_single ? (void *)fftwf_plan_guru64_dft_c2r(rank, axes, 0, nullptr, in, out, flags)
                     : (void *)fftw_plan_guru64_dft_c2r(rank, axes, 0, nullptr, in, out, flags);
}

void cpu_fft_release(const CpuFft *plan) {
    CpuFft *fft = (CpuFft *)plan;
    if (!fft || --fft->reference_count > 0)
        return;
    pthread_mutex_lock(&planner_lock);
    if (fft->problem.precision == PRECISION_SINGLE)
        fftwf_destroy_plan(fft->plan);
    else
        fftw_destroy_plan(fft->plan);
    pthread_mutex_unlock(&planner_lock);
    free(fft);
}

static CpuFft *create_plan(const Problem *problem) {
    CpuFft *fft = malloc(sizeof *fft);
    if (!fft)
        return nullptr;
    pthread_mutex_lock(&planner_lock);
    *fft = (CpuFft){.problem = *problem, .plan = make_plan(problem), .reference_count = 1};
    pthread_mutex_unlock(&planner_lock);
    if (fft->plan)
        return fft;
    free(fft);
    return nullptr;
}

// Requires `cache->lock`.
static void truncate_cache(PlanCache *cache, int count) {
    while (cache->count > count)
        cpu_fft_release(cache->plans[--cache->count]);
}

static void clear_plan_cache(void *state) {
    PlanCache *cache = state;
    pthread_mutex_lock(&cache->lock);
    truncate_cache(cache, 0);
    pthread_mutex_unlock(&cache->lock);
}

// Requires `cache->lock`.
static void evict_old_plans(PlanCache *cache) {
    int64_t total_points = 0;
    for (int i = 0; i < cache->count; i++) {
        // A plan of several axes has the twiddle factors of each.
        const Problem *problem = &cache->plans[i]->problem;
        for (int axis = 0; axis < problem->rank; axis++)
            total_points += problem->axes[axis].n;
        if (i == MAX_PLAN_COUNT || (i >= MIN_PLAN_COUNT && total_points > MAX_CACHED_POINTS))
            truncate_cache(cache, i);
    }
}

// Returns a new reference to the plan for `problem`.
static const CpuFft *find_plan(const Problem *problem, Error *err) {
    static const StateKind kind = {SCOPE_RUNTIME, sizeof(PlanCache), clear_plan_cache};
    PlanCache *cache = runtime_get_state(&kind);
    pthread_mutex_lock(&cache->lock);
    int index = 0;
    while (index < cache->count &&
           memcmp(&cache->plans[index]->problem, problem, sizeof *problem) != 0)
        index++;
    const bool is_new = index == cache->count;
    CpuFft *fft = is_new ? create_plan(problem) : cache->plans[index];
    if (fft) {
        memmove(&cache->plans[1], &cache->plans[0], index * sizeof(CpuFft *));
        cache->plans[0] = fft;
        fft->reference_count++;
    }
    if (fft && is_new) {
        cache->count++;
        evict_old_plans(cache);
    }
    pthread_mutex_unlock(&cache->lock);
    if (fft)
        return fft;
    Shape shape = {.ndim = problem->rank};
    for (int axis = 0; axis < shape.ndim; axis++)
        shape.size[axis] = problem->axes[axis].n;
    error_set(err, ERROR_FAILURE, "cannot plan an FFT of %s points", format_shape(&shape).text);
    return nullptr;
}

void cpu_fft_run(const CpuFft *fft, void *in, void *out) {
    const bool is_single = fft->problem.precision == PRECISION_SINGLE;
    if (!fft->problem.is_real)
        is_single ? fftwf_execute_dft(fft->plan, in, out) : fftw_execute_dft(fft->plan, in, out);
    else if (fft->problem.direction == FFT_FORWARD)
        is_single ? fftwf_execute_dft_r2c(fft->plan, in, out)
                  : fftw_execute_dft_r2c(fft->plan, in, out);
    else
        is_single ? fftwf_execute_dft_c2r(fft->plan, in, out)
                  : fftw_execute_dft_c2r(fft->plan, in, out);
}

int64_t cpu_fft_get_stride(const Shape *shape, int axis) {
    int64_t stride = 1;
    for (int inner = shape->ndim - 1; inner > axis; inner--)
        stride = stride * shape->size[inner] + CPU_FFT_PADDING;
    return stride;
}

const CpuFft *cpu_fft_plan(const Shape *shape, Precision precision, Error *err) {
    Problem problem = {
        .rank = shape->ndim, .direction = FFT_INVERSE, .precision = precision, .is_aligned = true};
    for (int axis = 0; axis < shape->ndim; axis++) {
        const int64_t stride = cpu_fft_get_stride(shape, axis);
        problem.axes[axis] = (fftw_iodim64){.n = shape->size[axis], .is = stride, .os = stride};
    }
    return find_plan(&problem, err);
}

const CpuFft *cpu_fft_plan_line(int64_t size, FftDirection direction, bool is_real,
                                Precision precision, Error *err) {
    return find_plan(&(Problem){.axes = {{.n = size, .is = 1, .os = 1}},
                                .rank = 1,
                                .direction = direction,
                                .precision = precision,
                                .is_real = is_real,
                                .is_aligned = true},
                     err);
}

void cpu_fft_inverse(const CpuFft *fft, const void *in, void *out) {
    cpu_fft_run(fft, (void *)in, out);
}

typedef struct {
    Fft fft;
    Problem problem;
    int64_t batch, point_count;
    int64_t in_bytes, out_bytes; // distance between consecutive transforms
} Batch;

// Each transform runs on one thread, so its result does not depend on the thread count.
static bool run_batch(Fft *self, void *in, void *out, Error *err) {
    enum { PARALLEL_POINTS = 1 << 15 };
    const Batch *batch = (Batch *)self;
    Problem problem = batch->problem;
    problem.in_place = in == out;
    problem.is_aligned =
        ((intptr_t)in | (intptr_t)out | batch->in_bytes | batch->out_bytes) % CPU_FFT_ALIGNMENT ==
        0;
    const CpuFft *plan = find_plan(&problem, err);
    if (!plan)
        return false;
#pragma omp parallel for if (batch->batch > 1 &&                                                   \
                                 batch->batch * batch->point_count > PARALLEL_POINTS)
    for (int64_t i = 0; i < batch->batch; i++)
        cpu_fft_run(plan, (char *)in + i * batch->in_bytes, (char *)out + i * batch->out_bytes);
    cpu_fft_release(plan);
    return true;
}

static void destroy_batch(Fft *self) {
    memory_free(self);
}

Fft *fft_plan_cpu(const FftShape *shape, FftDirection direction, Error *err) {
    Batch *batch = memory_alloc(1, sizeof *batch, err);
    if (!batch)
        return nullptr;
    *batch = (Batch){.fft = {run_batch, destroy_batch},
                     .problem = {.rank = shape->rank,
                                 .direction = direction,
                                 .precision = shape->precision,
                                 .is_real = shape->is_real},
                     .batch = shape->batch,
                     .point_count = fft_count_points(shape, false)};
    // In `strides` and `sizes`, index 0 is the samples and index 1 the spectrum.
    const int in = direction == FFT_INVERSE, out = !in;
    const int64_t element_stride = shape->is_interleaved ? shape->batch : 1;
    int64_t strides[2] = {element_stride, element_stride};
    for (int axis = shape->rank - 1; axis >= 0; axis--) {
        const int64_t size = shape->size[axis];
        batch->problem.axes[axis] =
            (fftw_iodim64){.n = size, .is = strides[in], .os = strides[out]};
        strides[0] *= size;
        strides[1] *= shape->is_real && axis == shape->rank - 1 ? size / 2 + 1 : size;
    }
    const int64_t sizes[2] = {
        dtype_get_size((shape->is_real ? precision_get_real_dtype
                                       : precision_get_complex_dtype)(shape->precision)),
        dtype_get_size(precision_get_complex_dtype(shape->precision))};
    batch->in_bytes = sizes[in] * (shape->is_interleaved ? 1 : strides[in]);
    batch->out_bytes = sizes[out] * (shape->is_interleaved ? 1 : strides[out]);
    return &batch->fft;
}
