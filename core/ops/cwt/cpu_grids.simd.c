// CPU kernels that spread the signal onto its grids.
#include "core/base/memory.h"
#include "core/data/array/reals.h"
#include "core/ops/cwt/cpu.h"
#include "core/ops/cwt/spline_vector.h"

enum {
    CHUNK_POINTS = 512,  // Grid points per chunk, so that their samples and sums stay in L1.
    MAX_DECIMATION = 16, // For a grid that is spread directly from the samples.
    PARALLEL_THRESHOLD = 1 << 14,
};

// Sums a fixed number of spans, so that the result is independent of the thread count.
static void measure_signal(CpuSignal *signal) {
    enum { SPAN_COUNT = 64 };
    const int64_t sample_count = signal->plan->sample_count, part_count = signal->part_count;
    const void *data = signal->signal.data;
    const Precision source_precision = dtype_get_precision(signal->signal.dtype);
    const double inverse_count = 1.0 / (double)sample_count;
    double max_magnitude = 0;
    for (int part = 0; part < part_count; part++) {
        double sums[SPAN_COUNT];
#pragma omp parallel for reduction(max : max_magnitude) if (sample_count > PARALLEL_THRESHOLD)
        for (int span = 0; span < SPAN_COUNT; span++) {
            const int64_t first = sample_count * span / SPAN_COUNT,
                          end = sample_count * (span + 1) / SPAN_COUNT;
            double sum = 0;
#pragma omp simd reduction(+ : sum) reduction(max : max_magnitude)
            for (int64_t i = first; i < end; i++) {
                const double value = real_get(data, source_precision, i * part_count + part);
                sum += value * inverse_count;
                max_magnitude = fabs(value) > max_magnitude ? fabs(value) : max_magnitude;
            }
            sums[span] = sum;
        }
        signal->mean[part] = 0;
        for (int span = 0; span < SPAN_COUNT; span++)
            signal->mean[part] += sums[span];
    }
    signal->exponent = cwt_get_scale_exponent(max_magnitude);
}

// Reads `count` samples of `part` of the extended, centered and scaled signal, starting at `first`.
static void read_samples(const CpuSignal *signal, int part, int64_t first, int64_t count,
                         Real *restrict out) {
    const int64_t sample_count = signal->plan->sample_count;
    const Boundary boundary = signal->plan->boundary;
    const void *data = signal->signal.data;
    const Precision source_precision = dtype_get_precision(signal->signal.dtype);
    // Negative frequencies are the positive ones of the conjugate.
    const double scale = ldexp(part && signal->signal.negative ? -1 : 1, -signal->exponent);
    const double mean = signal->mean[part] * scale;
    while (count > 0) {
        first = wrap_index(first, 2 * sample_count);
        const int64_t run_length = min64(count, sample_count - first % sample_count);
        const int64_t sample = cwt_map_extended_index(boundary, sample_count, first);
        const int64_t start = sample * signal->part_count + part;
        const bool is_mirrored = first >= sample_count && boundary == BOUNDARY_SYMMETRIC;
        const int64_t stride = is_mirrored ? -signal->part_count : signal->part_count;
        if (sample < 0)
            for (int64_t i = 0; i < run_length; i++)
                out[i] = (Real)-mean;
        else if (stride == -1) // a constant stride vectorises
            for (int64_t i = 0; i < run_length; i++)
                out[i] = (Real)(real_get(data, source_precision, start - i) * scale - mean);
        else
            for (int64_t i = 0; i < run_length; i++)
                out[i] =
                    (Real)(real_get(data, source_precision, start + i * stride) * scale - mean);
        out += run_length, first += run_length, count -= run_length;
    }
}

static void read_grid(const Real *grid, int64_t size, int64_t first, int64_t count, Real *out) {
    while (count > 0) {
        first = wrap_index(first, size);
        const int64_t run_length = min64(count, size - first);
        memcpy(out, grid + first, run_length * sizeof *out);
        out += run_length, first += run_length, count -= run_length;
    }
}

typedef struct {
    int part;
    int bits;             // the grid has 2^bits points
    bool alternates_sign; // negates the odd samples, which moves Nyquist to frequency 0
    Real *out;
    int64_t out_stride;
} SpreadJob;

// Each lane accumulates the samples of one cell for each tap; each grid point then sums its taps.
static void spread_chunk(const CpuSignal *signal, const SpreadJob *spread, int64_t first,
                         int64_t count) {
    enum { MAX_CELLS = CHUNK_POINTS + 2 * 16 };
    const int64_t period = signal->plan->response.period, grid = (int64_t)1 << spread->bits;
    const int64_t cell_count = round_up(count + TAP_COUNT - 1, LANES);
    int starts[MAX_CELLS + 1] = {};
    Real start_t[MAX_CELLS + 1];
    double t = 0;
    const int64_t first_cell = first - TAP_COUNT / 2 + grid;
    const int64_t origin = cell_get_first_sample(first_cell, spread->bits, period, &t);
    for (int64_t c = 0; c <= cell_count; c++) {
        starts[c] = (int)(cell_get_first_sample(first_cell + c, spread->bits, period, &t) - origin);
        start_t[c] = (Real)t;
    }
    const int max_cell_samples = (int)ceil_div(period, grid),
              length = starts[cell_count] + max_cell_samples;
    Real samples[(MAX_CELLS + 1) * MAX_DECIMATION];
    read_samples(signal, spread->part, origin, length, samples);
    for (int i = (int)(~origin & 1); spread->alternates_sign && i < length; i += 2)
        samples[i] = -samples[i];

    const SplinePowers powers = spline_convert_powers(&signal->plan->spline);
    const double ratio = (double)grid / (double)period;
    Real sums[TAP_COUNT][MAX_CELLS];
    for (int64_t c = 0; c < cell_count; c += LANES) {
        Vector sum[TAP_COUNT] = {};
        Mask cell_sample_counts = {};
        for (int lane = 0; lane < LANES; lane++)
            cell_sample_counts[lane] = starts[c + lane + 1] - starts[c + lane];
        for (int i = 0; i < max_cell_samples; i++) {
            Vector value = {}, weights[TAP_COUNT];
#pragma GCC unroll 16
            for (int lane = 0; lane < LANES; lane++)
                value[lane] = samples[starts[c + lane] + i];
            const Mask is_inside = cell_sample_counts > i;
            value = vector_apply_mask(is_inside, value);
            spline_compute_weights(
                &powers, vector_apply_mask(is_inside, vector_load(start_t + c) + (Real)(i * ratio)),
                weights);
            for (int j = 0; j < TAP_COUNT; j++)
                sum[j] += value * weights[j];
        }
        for (int j = 0; j < TAP_COUNT; j++)
            vector_store(&sums[j][c], sum[j]);
    }
    for (int64_t m = 0; m < count; m++) {
        Real sum = 0;
        for (int j = 0; j < TAP_COUNT; j++)
            sum += sums[j][m + TAP_COUNT - 1 - j]; // NOLINT(*.Assign): stored as vectors
        spread->out[(first + m) * spread->out_stride] = sum * (Real)ratio;
    }
}

static void spread_grid(const CpuSignal *signal, const SpreadJob *spread) {
    const int64_t grid = (int64_t)1 << spread->bits;
#pragma omp parallel for if (signal->plan->response.period > PARALLEL_THRESHOLD)
    for (int64_t first = 0; first < grid; first += CHUNK_POINTS)
        spread_chunk(signal, spread, first, min64(CHUNK_POINTS, grid - first));
}

static void halve_grid(const Spline *spline, const Real *grid, int64_t size, Real *restrict half) {
    Real taps[TAP_COUNT / 2 + 1];
    for (int k = 0; k <= TAP_COUNT / 2; k++)
        taps[k] = (Real)spline->halving[k];
#pragma omp parallel for if (size > 4 * PARALLEL_THRESHOLD)
    for (int64_t first = 0; first < size / 2; first += CHUNK_POINTS) {
        Real points[2 * CHUNK_POINTS + TAP_COUNT];
        const int64_t count = min64(CHUNK_POINTS, size / 2);
        read_grid(grid, size, 2 * first - TAP_COUNT / 2, 2 * count + TAP_COUNT, points);
        for (int64_t m = 0; m < count; m++) {
            Real sum = 0;
            for (int k = 0; k < TAP_COUNT / 2; k++)
                sum += taps[k] * (points[2 * m + k] + points[2 * m + TAP_COUNT - k]);
            half[first + m] = sum + taps[TAP_COUNT / 2] * points[2 * m + TAP_COUNT / 2];
        }
    }
}

static void make_grids(const CpuSignal *signal) {
    const CwtPlan *plan = signal->plan;
    for (int part = 0; part < signal->part_count; part++) {
        Real *grid = signal->grids[part];
        spread_grid(
            signal,
            &(SpreadJob){.part = part, .bits = plan->finest_bits, .out = grid, .out_stride = 1});
        for (int halvings = 1; halvings < plan->grid_count; halvings++) {
            const int64_t size = (int64_t)2 << (plan->finest_bits - halvings);
            halve_grid(&plan->spline, grid, size, grid + size);
            grid += size;
        }
    }
}

// Mirrored bins have gains of opposite sign. `spectrum` is in the scrambled order of `fft`.
static void apply_nyquist_gains(const CwtPlan *plan, const LongFft *fft, Complex *spectrum,
                                int thread_count) {
    const int64_t grid = fft->length, part_count = grid / fft->part_length;
#pragma omp parallel for num_threads(thread_count) if (part_count > 1)
    for (int64_t part = 0; part < part_count; part++) {
        const int64_t first_bin = long_fft_get_bin(fft, part, 0);
        Complex *part_bins = spectrum + part * fft->part_length;
        Complex *mirror_bins =
            spectrum +
            long_fft_get_bin(fft, (part_count - first_bin) % part_count, 0) * fft->part_length;
        for (int64_t bin = first_bin, point = 0; bin <= grid / 2; bin += part_count, point++) {
            const Real gain = (Real)cwt_compute_nyquist_gain(&plan->response, grid, bin);
            Complex *mirror =
                bin ? &mirror_bins[fft->part_length - point - (first_bin > 0)] : part_bins;
            const Complex positive_bin = part_bins[point], negative_bin = *mirror;
            *mirror = (Complex){negative_bin.im * -gain, negative_bin.re * -gain};
            part_bins[point] = (Complex){positive_bin.im * gain, positive_bin.re * gain};
        }
    }
}

static void make_nyquist(const CpuSignal *signal, const LongFft *fft, void *scratch,
                         int thread_count) {
    const CwtPlan *plan = signal->plan;
    const int64_t grid = (int64_t)1 << plan->nyquist_bits;
    Complex *points = signal->nyquist, *spectrum = scratch;
    thread_count = grid > PARALLEL_THRESHOLD / 2 ? thread_count : 1;
    memory_prefault(points, grid * (int64_t)sizeof *points);
    memset(points, 0, grid * sizeof *points);
    for (int part = 0; part < signal->part_count; part++)
        spread_grid(signal, &(SpreadJob){.part = part,
                                         .bits = plan->nyquist_bits,
                                         .alternates_sign = true,
                                         .out = part ? &points->re : &points->im,
                                         .out_stride = 2});
    long_fft_run_to_permuted(fft, points, spectrum, thread_count);
    apply_nyquist_gains(plan, fft, spectrum, thread_count);
    long_fft_run_from_permuted(fft, spectrum, points, thread_count);
}

static void read_block(const CpuSignal *signal, const CwtLevel *level, int64_t first, int64_t count,
                       void *out) {
    Complex *block = out;
    Real parts[2][CHUNK_POINTS] = {};
    for (int64_t done = 0; done < count; done += CHUNK_POINTS) {
        const int64_t run_length = min64(CHUNK_POINTS, count - done);
        for (int part = 0; part < signal->part_count; part++) {
            if (level->halvings < 0)
                read_samples(signal, part, first + done, run_length, parts[part]);
            else
                read_grid((const Real *)signal->grids[part] +
                              cwt_get_grid_offset(signal->plan, level->halvings),
                          level->grid, first + done, run_length, parts[part]);
        }
        for (int64_t i = 0; i < run_length; i++)
            block[done + i] = (Complex){parts[1][i], parts[0][i]};
    }
}

const CwtGridKernels SIMD_VARIANT(cwt_grid_kernels) = {
    .measure_signal = measure_signal,
    .make_grids = make_grids,
    .make_nyquist = make_nyquist,
    .read_block = read_block,
};
