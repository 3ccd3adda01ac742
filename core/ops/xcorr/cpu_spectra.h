// Cross-spectra on the CPU. A task processes one partition of a plane's sections. Every transform
// is an inverse FFT, so the summed spectrum and the result are conjugated.
#pragma once

#include <math.h>
#include <omp.h>

#include "core/base/memory.h"
#include "core/fft/long.h"
#include "core/ops/xcorr/cpu_blocks.h"

// The partition count does not depend on the thread count, so neither does the result.
enum { MAX_PARTITIONS = 64, MIN_PARTITION_STEPS = 4 };
enum { MIN_PARALLEL_POINTS = 1 << 15 }; // points

typedef struct {
    LongFft fft;
    Complex fold_twiddles[ROW_RUN_LENGTH];
} Transforms;

typedef struct {
    Blocks blocks; // `thread_count` is per task: all threads if there is one task
    const LongFft *fft;
    int64_t partition_count;
    int64_t block_capacity, part_capacity; // aligned sizes, in points
    int part_thread_count;
} SpectraJob;

// A task's memory.
typedef struct {
    Complex *a, *b, *sums; // blocks; with one step, `sums` aliases `a`
    Complex *spectra;      // (part_thread_count, 2) parts
} TaskBuffers;

static void whiten_spectrum(Complex *spectrum, int64_t count, const Moments *moments) {
    const double min_power = EMPTY_BIN * moments->energy;
    for (int64_t i = 0; i < count; i++) {
        const double re = spectrum[i].re, im = spectrum[i].im, power = re * re + im * im;
        const double gain = power > min_power ? 1 / sqrt(power) : 0;
        spectrum[i] = (Complex){(Real)(re * gain), (Real)(im * gain)};
    }
}

static void add_products(const Complex *a, const Complex *b, int64_t count, bool is_first,
                         Complex *restrict sums) {
    for (int64_t i = 0; i < count; i++) {
        const Complex before = is_first ? (Complex){} : sums[i];
        sums[i] = (Complex){before.re + (a[i].re * b[i].re + a[i].im * b[i].im),
                            before.im + (a[i].re * b[i].im - a[i].im * b[i].re)};
    }
}

typedef struct {
    const SpectraJob *job;
    const TaskBuffers *buffers;
    int64_t plane;
    bool is_first, is_last; // within the partition
} SpectraStep;

// One part stays in cache through its transforms, its products and, at the last step, the transform
// into B's block.
static void sum_part_spectra(const void *state, int64_t part, int thread) {
    const SpectraStep *step = state;
    const SpectraJob *job = step->job;
    const TaskBuffers *buffers = step->buffers;
    const Surfaces *surfaces = job->blocks.surfaces;
    const int64_t point_count = job->fft->part_length, first = part * point_count;
    Complex *a = buffers->spectra + 2 * job->part_capacity * thread, *b = a + job->part_capacity;
    cpu_fft_inverse(job->fft->fft, buffers->a + first, a);
    cpu_fft_inverse(job->fft->fft, buffers->b + first, b);
    if (job->blocks.sections->whitens) {
        whiten_spectrum(a, point_count,
                        surfaces->a_moments + get_a_plane(&surfaces->pairs, step->plane));
        whiten_spectrum(b, point_count,
                        surfaces->b_moments + get_b_plane(&surfaces->pairs, step->plane));
    }
    if (job->blocks.sections->fmin > 0 || job->blocks.sections->fmax > 0)
        for (int64_t i = 0; i < point_count; i++)
            if (!bin_is_in_band(job->blocks.sections, long_fft_get_bin(job->fft, part, i)))
                a[i] = (Complex){};
    add_products(a, b, point_count, step->is_first, buffers->sums + first);
    if (step->is_last)
        cpu_fft_inverse(job->fft->fft, buffers->sums + first, buffers->b + first);
}

static void sum_partition(const SpectraJob *job, int64_t task, const TaskBuffers *buffers,
                          Real *out) {
    const Blocks *blocks = &job->blocks;
    const int64_t plane = task / job->partition_count, partition = task % job->partition_count;
    const int64_t first = partition * blocks->sections->step_count / job->partition_count,
                  end = (partition + 1) * blocks->sections->step_count / job->partition_count;
    for (int64_t step = first; step < end; step++) {
        gather_block(blocks, false, plane, step, buffers->a);
        long_fft_split(job->fft, buffers->a, blocks->thread_count);
        gather_block(blocks, true, plane, step, buffers->b);
        long_fft_split(job->fft, buffers->b, blocks->thread_count);
        run_parallel_for(job->part_thread_count, job->fft->length / job->fft->part_length,
                         sum_part_spectra,
                         &(SpectraStep){job, buffers, plane, step == first, step + 1 == end});
    }
    long_fft_join(job->fft, buffers->b, blocks->thread_count);
    scatter_block(blocks, buffers->b, out);
}

static void add_partitions(const SpectraJob *job, const Real *partial, int64_t size) {
    const Surfaces *surfaces = job->blocks.surfaces;
#pragma omp parallel for
    for (int64_t i = 0; i < surfaces->pairs.plane_count * size; i++) {
        double sum = 0;
        for (int64_t partition = 0; partition < job->partition_count; partition++)
            sum += partial[(i / size * job->partition_count + partition) * size + i % size];
        ((Real *)surfaces->out)[i] = (Real)sum;
    }
}

static void release_transforms(XcorrWorkspace *work) {
    long_fft_free(&((Transforms *)work->transforms)->fft);
    memory_free(work->transforms);
    work->transforms = nullptr;
}

static const Transforms *get_transforms(XcorrWorkspace *work, const Shape *shape, Error *err) {
    if (work->transforms)
        return work->transforms;
    Transforms *transforms = work->transforms = memory_alloc(1, sizeof *transforms, err);
    if (transforms && long_fft_plan(&transforms->fft, shape, REAL_PRECISION, err))
        fill_fold_twiddles(transforms->fold_twiddles, shape_get_last_size(shape));
    else if (transforms)
        release_transforms(work);
    return work->transforms;
}

static int64_t count_task_blocks(const SpectraJob *job) {
    return job->blocks.sections->step_count > 1 ? 3 : 2;
}

static int64_t count_task_points(const SpectraJob *job) {
    return count_task_blocks(job) * job->block_capacity +
           2 * job->part_capacity * job->part_thread_count;
}

// Zeroes padded buffers. FFTW and the gather skip the padding between rows, but the radix-4 steps
// and the products read it.
static TaskBuffers init_task_buffers(const SpectraJob *job, Complex *memory) {
    const int64_t point_count = job->fft->stride > 1 ? count_task_points(job) : 0;
#pragma omp parallel for num_threads(job->blocks.thread_count)
    for (int64_t first = 0; first < point_count; first += ROW_RUN_LENGTH)
        memset(memory + first, 0, min64(ROW_RUN_LENGTH, point_count - first) * sizeof *memory);
    return (TaskBuffers){.a = memory,
                         .b = memory + job->block_capacity,
                         .sums =
                             count_task_blocks(job) > 2 ? memory + 2 * job->block_capacity : memory,
                         .spectra = memory + count_task_blocks(job) * job->block_capacity};
}

static bool run_tasks(const SpectraJob *job, XcorrWorkspace *work, Error *err) {
    const Pairs *pairs = &job->blocks.surfaces->pairs;
    const int64_t task_count = pairs->plane_count * job->partition_count,
                  size = xcorr_count_elements(pairs->out) * pairs->component_count;
    const int64_t task_point_count = count_task_points(job),
                  bytes = task_point_count * (int64_t)sizeof(Complex);
    const int64_t thread_count =
        max64(1, min64(min64(task_count, omp_get_max_threads()),
                       device_get_available_bytes(DEVICE_CPU) / 2 / bytes));
    const int64_t partial_bytes =
        job->partition_count > 1 ? task_count * size * (int64_t)sizeof(Real) : 0;
    Complex *memory =
        scratch_reserve(&work->scratch, DEVICE_CPU, thread_count * bytes + partial_bytes, err);
    if (!memory)
        return false;
    Real *out = job->partition_count > 1 ? (Real *)(memory + thread_count * task_point_count)
                                         : job->blocks.surfaces->out;
    if (task_count == 1) { // in a parallel region, each nested loop would create new threads
        const TaskBuffers buffers = init_task_buffers(job, memory);
        sum_partition(job, 0, &buffers, out);
        return true;
    }
#pragma omp parallel num_threads(thread_count)
    {
        const TaskBuffers buffers =
            init_task_buffers(job, memory + omp_get_thread_num() * task_point_count);
#pragma omp for schedule(dynamic) nowait
        for (int64_t task = 0; task < task_count; task++)
            sum_partition(job, task, &buffers, out + task * size);
    }
    if (job->partition_count > 1)
        add_partitions(job, out, size);
    return true;
}

static bool sum_spectra(const Surfaces *surfaces, const Sections *sections, XcorrWorkspace *work,
                        Error *err) {
    const Pairs *pairs = &surfaces->pairs;
    const bool is_folded = sections_can_fold(pairs, sections);
    const int64_t width = sections->block[AXIS_LAST] / (is_folded ? 2 : 1);
    const Shape shape = {AXES, {sections->block[0], sections->block[1], width}};
    const Transforms *transforms = get_transforms(work, &shape, err);
    if (!transforms)
        return false;
    const LongFft *fft = &transforms->fft;
    const int64_t partition_count = max64(1, min64(sections->step_count / MIN_PARTITION_STEPS,
                                                   ceil_div(MAX_PARTITIONS, pairs->plane_count)));
    const int thread_count =
        pairs->plane_count * partition_count == 1 && fft->length >= MIN_PARALLEL_POINTS
            ? omp_get_max_threads()
            : 1;
    const SpectraJob job = {
        .blocks = {.surfaces = surfaces,
                   .sections = sections,
                   .width = width,
                   .strides = {cpu_fft_get_stride(&shape, 0), cpu_fft_get_stride(&shape, 1)},
                   .twiddles = is_folded ? transforms->fold_twiddles : nullptr,
                   .thread_count = thread_count},
        .fft = fft,
        .partition_count = partition_count,
        .block_capacity = round_up(fft->length, 8),
        .part_capacity = round_up(fft->part_length, 8),
        .part_thread_count = (int)min64(thread_count, fft->length / fft->part_length)};
    return run_tasks(&job, work, err);
}
