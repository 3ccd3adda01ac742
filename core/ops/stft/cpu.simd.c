// CPU kernels of the STFT. A thread owns a group of frames, whose spectra stay in its cache until
// they are transposed into rows. Bound by FFTW.
#include <omp.h>

#include "core/cpu/phase.h"
#include "core/cpu/transpose.h"
#include "core/fft/cpu.h"
#include "core/ops/stft/kernels.h"

enum { GROUP_FRAMES = 32, GROUP_POINTS = 1 << 18, PARALLEL_POINTS = 1 << 14 };

// Returns the capacity of a line of complex numbers: aligned, and not a power of two, which would
// cause cache set conflicts.
static int64_t get_line_capacity(const Framing *framing) {
    return round_up(framing_count_bins(framing), 8) + 8;
}

static int64_t get_group_size(const Framing *framing) {
    return max64(1, min64(GROUP_FRAMES, GROUP_POINTS / framing->window));
}

INLINE void taper_frame(const AnalysisJob *job, int part_count, const Real *signal, int64_t start,
                        Real *restrict frame) {
    const Framing *framing = &job->framing;
    const Real *restrict taper = framing->taper;
    const int64_t window = framing->window, first = min64(window, max64(0, -start));
    const int64_t count = max64(0, min64(window, framing->sample_count - start) - first);
    const Real *restrict in = signal + (start + first - job->first_sample) * part_count;
    if (count < window)
        memset(frame, 0, window * part_count * sizeof *frame);
    for (int part = 0; part < part_count; part++) {
        if (!job->removes_mean) {
            for (int64_t i = 0; i < count; i++)
                frame[(first + i) * part_count + part] =
                    in[i * part_count + part] * taper[first + i];
            continue;
        }
        // Subtracting the first sample removes a DC offset without rounding error.
        const Real offset = in[part];
        double sum = 0;
#pragma omp simd reduction(+ : sum)
        for (int64_t i = 0; i < count; i++)
            sum += in[i * part_count + part] - offset;
        const Real mean = (Real)(sum / (double)window);
        for (int64_t i = 0; i < count; i++)
            frame[i * part_count + part] = (in[i * part_count + part] - offset - mean) * taper[i];
    }
}

static void write_values(CwtValues values, bool accumulates, const Complex *restrict bins,
                         int64_t count, Real *restrict out) {
    if (values == VALUES_COMPLEX)
        memcpy(out, bins, count * sizeof *bins);
    for (int64_t i = 0; values == VALUES_PHASE && i < count; i++)
        out[i] = compute_phase(bins[i].re + 0, bins[i].im + 0);
    for (int64_t i = 0; values == VALUES_MAGNITUDE && i < count; i++)
        out[i] = sqrt(bins[i].re * bins[i].re + bins[i].im * bins[i].im);
    if (values == VALUES_POWER && !accumulates)
        memset(out, 0, count * sizeof *out);
    for (int64_t i = 0; values == VALUES_POWER && i < count; i++)
        out[i] += bins[i].re * bins[i].re + bins[i].im * bins[i].im;
}

// `scratch` holds two lines.
static void compute_column(const AnalysisJob *job, const CpuFft *fft, int64_t plane, int64_t column,
                           Complex *scratch, Real *values) {
    const Framing *framing = &job->framing;
    const int part_count = job->values == VALUES_COMPLEX ? 2 : 1;
    const Real *signal =
        (const Real *)job->signal + plane * framing->sample_count * (1 + framing->is_complex);
    const int64_t bin = framing->first_bin + job->strip.first_row, row_count = job->strip.row_count;
    const int64_t negative_count = min64(row_count, max64(0, -bin)),
                  first = column * job->frames_per_column;
    Complex *spectrum = scratch + get_line_capacity(framing);
    for (int64_t frame = first; frame < min64(framing->frame_count, first + job->frames_per_column);
         frame++) {
        const int64_t start = framing->origin + frame * framing->hop;
        if (framing->is_complex)
            taper_frame(job, 2, signal, start, &scratch->re);
        else
            taper_frame(job, 1, signal, start, &scratch->re);
        cpu_fft_run(fft, scratch, spectrum);
        if (negative_count)
            write_values(job->values, frame > first, spectrum + framing->window + bin,
                         negative_count, values);
        write_values(job->values, frame > first, spectrum + max64(0, bin),
                     row_count - negative_count, values + negative_count * part_count);
    }
}

static void transpose_complex(Complex *restrict to, int64_t to_stride, const Complex *restrict from,
                              int64_t from_stride, int64_t row_count, int64_t column_count) {
    enum {
        PREFETCH_DISTANCE = 8,
        LINE = 64 / sizeof *to
    }; // The hardware prefetcher ignores runs this short.
    for (int64_t column = 0; column < column_count; column++) {
        for (int64_t row = 0; row < row_count + LINE; row += LINE)
            __builtin_prefetch(
                to + min64(column + PREFETCH_DISTANCE, column_count - 1) * to_stride + row, 1);
        for (int64_t row = 0; row < row_count; row++)
            to[column * to_stride + row] = from[row * from_stride + column];
    }
}

static int choose_thread_count(const Framing *framing, int64_t task_count, int64_t frame_count,
                               int64_t bytes) {
    if (frame_count * framing->window < PARALLEL_POINTS)
        return 1;
    return (int)max64(1, min64(min64(omp_get_max_threads(), task_count),
                               device_get_available_bytes(DEVICE_CPU) / 2 / bytes));
}

static bool analyze_strip(const AnalysisJob *job, StftMemory *memory, Error *err) {
    const Framing *framing = &job->framing;
    const Strip *strip = &job->strip;
    const int64_t group = job->frames_per_column > 1 ? 1 : get_group_size(framing),
                  line_capacity = get_line_capacity(framing);
    const int64_t group_count = ceil_div(strip->column_count, group),
                  thread_capacity = (2 + group) * line_capacity;
    const int thread_count =
        choose_thread_count(framing, strip->plane_count * group_count,
                            strip->plane_count * strip->column_count * job->frames_per_column,
                            thread_capacity * (int64_t)sizeof(Complex));
    Complex *lines = scratch_reserve(&memory->frames, DEVICE_CPU,
                                     thread_count * thread_capacity * (int64_t)sizeof *lines, err);
    if (!lines)
        return false;
    const CpuFft *fft =
        cpu_fft_plan_line(framing->window, FFT_FORWARD, !framing->is_complex, REAL_PRECISION, err);
    if (!fft)
        return false;
#pragma omp parallel for num_threads(thread_count) schedule(guided)
    for (int64_t task = 0; task < strip->plane_count * group_count; task++) {
        Complex *scratch = lines + omp_get_thread_num() * thread_capacity,
                *values = scratch + 2 * line_capacity;
        const int64_t plane = task / group_count, first = task % group_count * group;
        const int64_t count = min64(group, strip->column_count - first),
                      offset = plane * strip->row_count * strip->pitch + first;
        for (int64_t i = 0; i < count; i++)
            compute_column(job, fft, plane, strip->first_column + first + i, scratch,
                           &values[i * line_capacity].re);
        if (job->values == VALUES_COMPLEX)
            transpose_complex((Complex *)strip->out + offset, strip->pitch, values, line_capacity,
                              count, strip->row_count);
        else
            transpose_strided((Real *)strip->out + offset, strip->pitch, &values->re,
                              2 * line_capacity, count, strip->row_count);
    }
    cpu_fft_release(fft);
    return true;
}

// Inverts frames [`first`, `first` + `count`), using `scratch` for their spectra.
static void invert_frames(const SynthesisJob *job, const CpuFft *fft, int64_t first, int64_t count,
                          Complex *scratch, Complex *frames) {
    const Framing *framing = &job->framing;
    const int64_t line_capacity = get_line_capacity(framing),
                  bin_count = framing_count_bins(framing);
    if (job->row_count < bin_count)
        memset(scratch, 0, count * line_capacity * sizeof *scratch);
    for (int64_t row = 0; row < job->row_count; row++) {
        const Complex *in = (const Complex *)job->cfs + row * job->pitch + first;
        Complex *out = scratch + wrap_index(framing->first_bin + row, framing->window);
        for (int64_t i = 0; i < count; i++)
            out[i * line_capacity] = in[i];
    }
    for (int64_t i = 0; i < count; i++)
        cpu_fft_run(fft, scratch + i * line_capacity, frames + (first + i) * line_capacity);
}

enum { CHUNK_SAMPLES = 1024 };

static void overlap_add(const SynthesisJob *job, const Complex *frames, int64_t first,
                        int64_t count) {
    const Framing *framing = &job->framing;
    const int part_count = 1 + framing->is_complex;
    Real sums[2][CHUNK_SAMPLES] = {}, weights[CHUNK_SAMPLES] = {};
    int64_t frame = 0, end_frame = 0;
    for (framing_find_covering_frames(framing, first, first + count, &frame, &end_frame);
         frame < end_frame; frame++) {
        const int64_t start = framing->origin + frame * framing->hop, from = max64(first, start);
        const int64_t length = min64(first + count, start + framing->window) - from,
                      offset = from - first;
        const Real *taper = (const Real *)framing->taper + (from - start);
        const Real *in = &frames[(frame - job->first_frame) * get_line_capacity(framing)].re +
                         (from - start) * part_count;
        for (int64_t i = 0; i < length; i++)
            weights[offset + i] += taper[i] * taper[i];
        for (int64_t i = 0; part_count == 1 && i < length; i++)
            sums[0][offset + i] += taper[i] * in[i];
        for (int64_t i = 0; part_count == 2 && i < length; i++)
            sums[0][offset + i] += taper[i] * in[2 * i],
                sums[1][offset + i] += taper[i] * in[2 * i + 1];
    }
    Real *out = (Real *)job->out + (first - job->first_sample) * part_count;
    for (int part = 0; part < part_count; part++)
        for (int64_t i = 0; i < count; i++)
            out[i * part_count + part] = sums[part][i] / (weights[i] * (Real)framing->window);
}

static bool synthesize_samples(const SynthesisJob *job, StftMemory *memory, Error *err) {
    const Framing *framing = &job->framing;
    const int64_t group = get_group_size(framing),
                  bytes = get_line_capacity(framing) * (int64_t)sizeof(Complex);
    const int thread_count = choose_thread_count(framing, ceil_div(job->frame_count, group),
                                                 job->frame_count, group * bytes);
    if (!scratch_reserve(&memory->spectra, DEVICE_CPU, thread_count * group * bytes, err) ||
        !scratch_reserve(&memory->frames, DEVICE_CPU, job->frame_count * bytes, err))
        return false;
    const CpuFft *fft =
        cpu_fft_plan_line(framing->window, FFT_INVERSE, !framing->is_complex, REAL_PRECISION, err);
    if (!fft)
        return false;
#pragma omp parallel num_threads(thread_count)
    {
        Complex *scratch = (Complex *)memory->spectra.data +
                           omp_get_thread_num() * group * get_line_capacity(framing);
#pragma omp for
        for (int64_t first = 0; first < job->frame_count; first += group)
            invert_frames(job, fft, first, min64(group, job->frame_count - first), scratch,
                          memory->frames.data);
#pragma omp for
        for (int64_t done = 0; done < job->count; done += CHUNK_SAMPLES)
            overlap_add(job, memory->frames.data, job->first_sample + done,
                        min64(CHUNK_SAMPLES, job->count - done));
    }
    cpu_fft_release(fft);
    return true;
}

static bool sum_bands(const MelSumJob *job, Error *err) {
    (void)err;
    const Strip *strip = &job->strip;
#pragma omp parallel for schedule(dynamic) if (strip->column_count * job->row_count >              \
                                                   PARALLEL_POINTS)
    for (int64_t row = 0; row < strip->plane_count * strip->row_count; row++) {
        const MelBand band = job->bands[strip->first_row + row % strip->row_count];
        Real *restrict out = (Real *)strip->out + row * strip->pitch;
        memset(out, 0, strip->column_count * sizeof *out);
        for (int64_t k = 0; k < band.row_count; k++) {
            const Real weight = ((const Real *)job->weights)[band.first_weight + k];
            const Real *restrict power =
                (const Real *)job->power +
                (row / strip->row_count * job->row_count + band.first_row + k) *
                    strip->column_count;
            for (int64_t i = 0; i < strip->column_count; i++)
                out[i] += weight * power[i];
        }
    }
    return true;
}

const StftKernels SIMD_VARIANT(stft_kernels) = {analyze_strip, synthesize_samples, sum_bands};
