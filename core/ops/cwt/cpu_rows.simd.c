// CPU kernels that compute row values from a block of a grid.
#include <tgmath.h>

#include "core/cpu/phase.h"
#include "core/data/statistics/decimate.h"
#include "core/ops/cwt/cpu.h"
#include "core/ops/cwt/spline_vector.h"

enum {
    TILE_POINTS = 256, // Points whose weights are computed once and reused from L1 by every row.
    MAX_SKEW = 8,      // cells between the first and the last point of a vector
    MAX_SPAN = TAP_COUNT + MAX_SKEW + 1,
};

// The weights of consecutive points. The lanes of a vector share one run of `span` grid points, and
// have zero weights outside their own taps, so the sum needs no gather.
typedef struct {
    int lane_count; // Active lanes: fewer than LANES if the point spacing is many cells.
    int span;
    int vector_count;
    int64_t start[TILE_POINTS / LANES];             // each vector's first grid point
    Vector weights[TILE_POINTS / LANES * MAX_SPAN]; // (vectors, span)
} Tile;

// Fills `tile` with up to `count` points from `first`. Returns the number of points that fit.
static int64_t tile_prepare(Tile *tile, const SplinePowers *powers, const Track *track,
                            int64_t first, int64_t count) {
    // Above this limit only one lane is used.
    const double spacing = fmin(track_get_spacing(track), MAX_SKEW + 1.0);
    tile->lane_count = (int)fmin((double)LANES, 1 + MAX_SKEW / spacing);
    const int skew = (int)((tile->lane_count - 1) * spacing) + 1;
    tile->span = TAP_COUNT + skew;
    tile->vector_count = (int)min64(TILE_POINTS / LANES, ceil_div(count, tile->lane_count));
    const Track local_track = *track;
    for (int64_t v = 0; v < tile->vector_count; v++) {
        // Each point is located independently, so that its value does not depend on the window.
        const double point = (double)(first + v * tile->lane_count);
        double cells[LANES];
        Real t[LANES];
        RealBits shifts[LANES];
#pragma omp simd
        for (int lane = 0; lane < LANES; lane++) {
            double fraction = 0;
            cells[lane] = track_get_cell(&local_track, point + lane, &fraction);
            t[lane] = (Real)fraction;
        }
#pragma omp simd
        for (int lane = 0; lane < LANES; lane++)
            shifts[lane] =
                (int)(cells[lane] - cells[0] < MAX_SPAN ? cells[lane] - cells[0] : MAX_SPAN);
        tile->start[v] = (int64_t)cells[0] - TAP_COUNT / 2 + 1;
        Mask shift;
        memcpy(&shift, shifts, sizeof shift);
        Vector lane_weights[TAP_COUNT], *weights = &tile->weights[v * tile->span];
        spline_compute_weights(powers, vector_load(t), lane_weights);
        for (int j = 0; j < TAP_COUNT; j++)
            weights[j] = vector_apply_mask(shift == 0, lane_weights[j]);
        for (int s = 1; s <= skew; s++) {
            for (int j = 0; j < TAP_COUNT - 1; j++)
                weights[s + j] += vector_apply_mask(shift == s, lane_weights[j]);
            weights[s + TAP_COUNT - 1] = vector_apply_mask(shift == s, lane_weights[TAP_COUNT - 1]);
        }
    }
    return min64(count, (int64_t)tile->vector_count * tile->lane_count);
}

// Two rows processed together share the loads of the weights, and give four independent sums.
typedef struct {
    const Complex *grids[2]; // Element 0 is grid point `origin`.
    int64_t origin;
    Complex *outs[2]; // (TILE)
    Complex factors;  // Multiply the real and imaginary parts of the results.
} RowPair;

INLINE void tile_sum(const Tile *tile, int span, RowPair pair) {
    const int64_t lane_count = tile->lane_count, vector_count = tile->vector_count;
    for (int64_t v = 0; v < vector_count; v++) {
        const Complex *a = pair.grids[0] + (tile->start[v] - pair.origin);
        const Complex *b = pair.grids[1] + (tile->start[v] - pair.origin);
        const Vector *weights = &tile->weights[v * span];
        Vector a_re = {}, a_im = {}, b_re = {}, b_im = {};
        for (int j = 0; j < span; j++) {
            a_re += weights[j] * a[j].re, a_im += weights[j] * a[j].im;
            b_re += weights[j] * b[j].re, b_im += weights[j] * b[j].im;
        }
        vector_store_interleaved(&pair.outs[0][v * lane_count].re, a_re * pair.factors.re,
                                 a_im * pair.factors.im);
        vector_store_interleaved(&pair.outs[1][v * lane_count].re, b_re * pair.factors.re,
                                 b_im * pair.factors.im);
    }
}

static void tile_interpolate(const Tile *tile, const RowPair *pair) {
    if (tile->span == TAP_COUNT + 1) // The common case; a constant span unrolls.
        tile_sum(tile, TAP_COUNT + 1, *pair);
    else
        tile_sum(tile, tile->span, *pair);
}

// Consecutive points of a row's track.
typedef struct {
    int row;
    int64_t first, count;
    const Complex *values;
    int64_t stride;
} PointRun;

static void update_max_atomically(double *pixel, double value) {
    double current = 0;
    __atomic_load(pixel, &current, __ATOMIC_RELAXED);
    while (value > current && !__atomic_compare_exchange(pixel, &current, &value, true,
                                                         __ATOMIC_RELAXED, __ATOMIC_RELAXED)) {
    }
}

// NOLINTBEGIN(*UndefinedBinaryOperatorResult): the analyser takes a tile to have no vectors
static Real find_max_square(const Complex *values, int64_t count) {
    // Non-negative floats order like their bit patterns, and an integer maximum vectorizes without
    // -ffast-math.
    RealBits max_bits = 0;
    for (int64_t i = 0; i < count; i++) {
        const Real square = values[i].re * values[i].re + values[i].im * values[i].im;
        RealBits bits = 0;
        memcpy(&bits, &square, sizeof bits);
        max_bits = bits > max_bits ? bits : max_bits;
    }
    Real square = 0;
    memcpy(&square, &max_bits, sizeof square);
    return square;
}

static void emit_maxima(const CpuSink *sink, int64_t point_count, const PointRun *run) {
    const int64_t end = run->first + run->count;
    int64_t pixel = get_pixel_index(run->first, sink->width, point_count);
    for (int64_t from = run->first; from < end; pixel++) {
        const int64_t to = min64(end, get_pixel_start(pixel + 1, sink->width, point_count));
        const Real square = find_max_square(run->values + (from - run->first), to - from);
        double *out = &sink->pixels[run->row * sink->width + pixel];
        if (from == run->first || to == end)
            update_max_atomically(out, square);
        else
            *out = square;
        from = to;
    }
}

static int64_t get_window_index(const CwtWindow *window, int row, int64_t column) {
    return (row - window->first_row) * (window->end_column - window->first_column) + column -
           window->first_column;
}

// Returns the factor that undoes the input scaling, halved for the two planes of a complex signal.
static Real get_result_scale(const CpuSignal *signal) {
    return ldexp((Real)1, signal->exponent - (signal->part_count - 1));
}

static void emit_values(const CpuSignal *signal, const CpuSink *sink, const PointRun *run) {
    const int64_t index = get_window_index(&sink->window, run->row, run->first);
    const Real scale = get_result_scale(signal), sign = signal->signal.negative ? -1 : 1;
    const Complex *restrict in = run->values;
    const int64_t count = run->count, stride = run->stride;
    if (signal->plan->values == VALUES_COMPLEX) {
        Complex *restrict out = (Complex *)sink->out + index;
        for (int64_t i = 0; i < count; i++)
            out[i] = (Complex){in[i * stride].re * scale, in[i * stride].im * (scale * sign)};
        return;
    }
    Real *restrict out = (Real *)sink->out + index;
    if (signal->plan->values == VALUES_PHASE) {
        if (stride == 1) // a constant stride vectorises
            for (int64_t i = 0; i < count; i++)
                out[i] = compute_phase(in[i].re, in[i].im * sign);
        else
            for (int64_t i = 0; i < count; i++)
                out[i] = compute_phase(in[i * stride].re, in[i * stride].im * sign);
        return;
    }
    const bool is_power = signal->plan->values == VALUES_POWER;
    for (int64_t i = 0; i < count; i++) {
        const Complex value = in[i * stride];
        const Real square = value.re * value.re + value.im * value.im;
        out[i] = is_power ? square * scale * scale : sqrt(square) * scale;
    }
}

static void emit_run(const CpuSignal *signal, const CpuTask *task, const CpuSink *sink,
                     const PointRun *run) {
    if (sink->width)
        emit_maxima(sink, task->track->count, run);
    else
        emit_values(signal, sink, run);
}

// Writes the Nyquist correction of `count` samples from `first` (even), with re and im swapped.
static void read_nyquist(const CpuSignal *signal, int64_t first, int64_t count, Complex *out) {
    const CwtPlan *plan = signal->plan;
    const int64_t grid = (int64_t)1 << plan->nyquist_bits, period = plan->response.period;
    const Track track = track_make((double)grid, (double)period, 0, period);
    const SplinePowers powers = spline_convert_powers(&plan->spline);
    for (int64_t done = 0; done < count; done += TILE_POINTS) {
        Tile tile;
        tile_prepare(&tile, &powers, &track, wrap_index(first + done, period), TILE_POINTS);
        Complex points[TILE_POINTS / 8 + MAX_SPAN], values[TILE_POINTS];
        for (int i = 0; i < COUNT_OF(points); i++)
            points[i] = ((const Complex *)signal->nyquist)[(tile.start[0] + i) & (grid - 1)];
        tile_interpolate(&tile,
                         &(RowPair){{points, points}, tile.start[0], {values, values}, {1, 1}});
        for (int i = 0; i < TILE_POINTS; i += 2) {
            out[done + i] = (Complex){values[i].im, values[i].re};
            out[done + i + 1] = (Complex){-values[i + 1].im, -values[i + 1].re};
        }
    }
}

// NOLINTEND(*UndefinedBinaryOperatorResult)

static void make_spectrum(const CpuSignal *signal, const CwtGridKernels *grids, const CpuTask *task,
                          CpuWorker *worker, int64_t origin) {
    const int64_t block = task->level->block;
    grids->read_block(signal, task->level, origin, block, worker->staging);
    cpu_fft_inverse(task->fft, worker->staging, worker->spectrum);
    if (!task->is_corrected)
        return;
    read_nyquist(signal, origin, block, worker->staging);
    cpu_fft_inverse(task->fft, worker->staging, worker->filtered);
    const Real *restrict cutoff = signal->plan->gains;
    const Complex *restrict correction = worker->filtered;
    Complex *restrict spectrum = worker->spectrum;
    for (int64_t bin = 0; bin < block; bin++) {
        spectrum[bin].re = spectrum[bin].re * cutoff[bin] + correction[bin].re;
        spectrum[bin].im = spectrum[bin].im * cutoff[bin] + correction[bin].im;
    }
}

// `worker->staging` must be zero on entry, and is zero on return.
static void filter_row(const CwtPlan *plan, const CpuTask *task, CpuWorker *worker, int row,
                       Complex *out) {
    const CwtBand *band = &plan->bands[row];
    if (band->table < 0)
        cwt_plan_compute_gains(plan, task->level, row, worker->gains);
    const Real *restrict gains =
        band->table < 0 ? worker->gains : (Real *)plan->gains + band->table;
    const Complex *restrict spectrum = (Complex *)worker->spectrum + band->first_bin;
    Complex *product = (Complex *)worker->staging + band->first_bin;
    const int64_t bin_count = band->end_bin - band->first_bin;
    for (int64_t i = 0; i < bin_count; i++)
        product[i] = (Complex){spectrum[i].im * gains[i], spectrum[i].re * gains[i]};
    cpu_fft_inverse(task->fft, worker->staging, out);
    memset(product, 0, bin_count * sizeof *product);
}

static void interpolate_rows(const CpuSignal *signal, const CpuTask *task, const Complex *filtered,
                             int64_t origin, const CpuSink *sink) {
    const SplinePowers powers = spline_convert_powers(&signal->plan->spline);
    const Real scale = get_result_scale(signal);
    const Complex restore_factors = {scale, signal->signal.negative ? -scale : scale};
    const bool has_complex_values = signal->plan->values == VALUES_COMPLEX && !sink->width;
    for (int64_t first = task->first_point, count = 0; first < task->end_point; first += count) {
        Tile tile;
        count = tile_prepare(&tile, &powers, task->track, first, task->end_point - first);
        // Full vectors of complex values are stored directly in the output, so that the stores
        // overlap the arithmetic.
        const bool writes_directly =
            has_complex_values && count == (int64_t)tile.vector_count * LANES;
        for (int row = task->first_row; row < task->end_row; row += 2) {
            Complex values[2][TILE_POINTS];
            RowPair pair = {.origin = origin,
                            .factors = writes_directly ? restore_factors : (Complex){1, 1}};
            const int row_count = (int)min64(2, task->end_row - row);
            for (int i = 0; i < 2; i++) {
                pair.grids[i] =
                    filtered + (row + i % row_count - task->first_row) * task->level->block;
                pair.outs[i] =
                    writes_directly && i < row_count
                        ? (Complex *)sink->out + get_window_index(&sink->window, row + i, first)
                        : values[i];
            }
            tile_interpolate(&tile, &pair);
            for (int i = 0; !writes_directly && i < row_count; i++)
                emit_run(signal, task, sink, &(PointRun){row + i, first, count, values[i], 1});
        }
    }
}

static void run_task(const CpuSignal *signal, const CwtGridKernels *grids, const CpuTask *task,
                     CpuWorker *worker, const CpuSink *sink) {
    const CwtPlan *plan = signal->plan;
    const CwtLevel *level = task->level;
    const int64_t origin = task->block * level->hop - level->margin;
    const int64_t key =
        (task->block * CWT_MAX_LEVELS + (level - plan->levels)) * 2 + task->is_corrected;
    if (worker->spectrum_key != key)
        make_spectrum(signal, grids, task, worker, origin);
    worker->spectrum_key = key;
    memset(worker->staging, 0, level->block * sizeof(Complex));

    Complex *filtered = worker->filtered;
    if (level->halvings < 0) {
        PointRun run = {.first = task->first_point, .count = task->end_point - task->first_point};
        run.stride = (int64_t)track_get_spacing(task->track);
        run.values = filtered + (run.first * run.stride - origin);
        for (run.row = task->first_row; run.row < task->end_row; run.row++) {
            filter_row(plan, task, worker, run.row, filtered);
            emit_run(signal, task, sink, &run);
        }
        return;
    }

    for (int row = task->first_row; row < task->end_row; row++)
        filter_row(plan, task, worker, row, filtered + (row - task->first_row) * level->block);
    interpolate_rows(signal, task, filtered, origin, sink);
}

const CwtRowKernels SIMD_VARIANT(cwt_row_kernels) = {.run_task = run_task};
