// Each kernel processes a row in chunks that fit in the L1 cache.
#include "core/cpu/weighted_sum.h"
#include "core/data/array/reals.h"
#include "core/ops/align/kernels.h"

enum { CHUNK_SIZE = 2048, MIN_PARALLEL_SIZE = 1 << 15 };

static void bin_chunk(const BinJob *job, int64_t row, int64_t first, int64_t count) {
    const int64_t slice = row / job->out[1], *bin = job->bin;
    const int64_t z = slice / job->out[2] * job->in[2] + slice % job->out[2] * bin[2],
                  y = row % job->out[1] * bin[1];
    Real columns[CHUNK_SIZE] = {};
    for (int64_t k = 0; k < bin[1] * bin[2]; k++) {
        const Real *line = (const Real *)job->src +
                           ((z + k / bin[1]) * job->in[1] + y + k % bin[1]) * job->in[0] +
                           first * bin[0];
        for (int64_t i = 0; i < count * bin[0]; i++)
            columns[i] += line[i];
    }
    const double scale = 1 / (double)frame_count_elements(bin);
    for (int64_t i = 0; i < count; i++) {
        double sum = 0;
        for (int64_t k = 0; k < bin[0]; k++)
            sum += columns[i * bin[0] + k];
        real_set(job->dst, job->precision, row * job->out[0] + first + i, sum * scale);
    }
}

static bool bin_frames(const BinJob *job, Error *err) {
    (void)err;
    const int64_t bins_per_chunk = CHUNK_SIZE / job->bin[0],
                  chunk_count = ceil_div(job->out[0], bins_per_chunk);
#pragma omp parallel for if (job->frame_count * frame_count_elements(job->in) > MIN_PARALLEL_SIZE)
    for (int64_t task = 0; task < job->frame_count * job->out[2] * job->out[1] * chunk_count;
         task++)
        bin_chunk(job, task / chunk_count, task % chunk_count * bins_per_chunk,
                  min64(bins_per_chunk, job->out[0] - task % chunk_count * bins_per_chunk));
    return true;
}

INLINE double sum_lanes(Vector vector) {
    Real sum = 0;
    for (int lane = 0; lane < LANES; lane++)
        sum += vector[lane];
    return sum;
}

// Writes `count` centered and scaled values to `dst`, then zeros that pad it to a full vector at
// every lag.
static void center_row(const Comparison *pair, int side, const Real *src, int64_t count,
                       Real *restrict dst) {
    const Real mean = (Real)pair->means[side], gain = (Real)pair->gains[side];
    for (int64_t i = 0; i < count; i++)
        dst[i] = (src[i] - mean) * gain;
    memset(dst + count, 0, (LANES + LAG_SIDE) * sizeof *dst);
}

// Writes the sum, the sum of squares and the sum of squared differences of `count` values to
// `totals`. Reads `values[count]` too.
static void measure_row(const Real *values, int64_t count, double totals[3]) {
    Real sum = 0, squares = 0, squared_differences = 0;
#pragma omp simd reduction(+ : sum, squares, squared_differences)
    for (int64_t i = 0; i < count; i++)
        sum += values[i], squares += values[i] * values[i],
            squared_differences += (values[i + 1] - values[i]) * (values[i + 1] - values[i]);
    totals[0] = sum, totals[1] = squares, totals[2] = squared_differences;
}

// `b` points to the element at the largest lag in x.
static void add_products(const Real *a, const Real *b, int64_t count, double *products) {
    Vector sums[LAG_SIDE] = {};
    for (int64_t i = 0; i < count; i += LANES) {
        const Vector a_values = vector_load(a + i);
#pragma GCC unroll 5
        for (int x = 0; x < LAG_SIDE; x++)
            sums[x] += a_values * vector_load(b + i + LAG_SIDE - 1 - x);
    }
    for (int x = 0; x < LAG_SIDE; x++)
        products[x] += sum_lanes(sums[x]);
}

// Iterates over the rows of B, and multiplies each with the most recent rows of A.
static void compare_block(const CompareJob *job, const Comparison *pair, int64_t z, int dz,
                          int64_t top, int64_t row_count, int64_t x, int64_t count, LagSums *out) {
    enum { ROW_CAPACITY = CHUNK_SIZE + LANES + 2 * LAG_SIDE };
    const int radius = job->radius[1];
    const Real *a = (const Real *)pair->a + (z * job->a[1] + top) * job->a[0] + x;
    const Real *b =
        (const Real *)pair->b +
        ((z - pair->lag[2] - dz) * job->b[1] + top - pair->lag[1] - radius) * job->b[0] + x -
        pair->lag[0] - LAG_RADIUS;
    Real recent_a_rows[LAG_SIDE][ROW_CAPACITY], b_row[ROW_CAPACITY];
    double totals[3];
    for (int64_t step = 0; step < row_count + radius + radius; step++) {
        if (step < row_count) {
            Real *a_row = recent_a_rows[step % LAG_SIDE];
            center_row(pair, 0, a + step * job->a[0], count + 1, a_row);
            measure_row(a_row, count, totals);
            a_row[count] = 0;
            out->a_sum += totals[0], out->a_squares += totals[1],
                out->squared_differences[0] += totals[2];
        }
        center_row(pair, 1, b + step * job->b[0], count + LAG_SIDE - 1, b_row);
        measure_row(b_row, count, totals);
        for (int y = 0; y <= 2 * radius; y++) {
            const int64_t row = step - radius - radius + y;
            if (row < 0 || row >= row_count)
                continue;
            add_products(recent_a_rows[row % LAG_SIDE], b_row, count, out->products[y]);
            out->squared_differences[1] += y == radius ? totals[2] : 0;
            double sum = totals[0], squares = totals[1];
            for (int k = 0; k < LAG_SIDE; k++) {
                out->b_sums[y][LAG_SIDE - 1 - k] += sum,
                    out->b_squares[y][LAG_SIDE - 1 - k] += squares;
                sum += b_row[count + k] - b_row[k],
                    squares += b_row[count + k] * b_row[count + k] - b_row[k] * b_row[k];
            }
        }
    }
}

static bool compare_frames(const CompareJob *job, Error *err) {
    enum { RUN_LENGTH = 128 };
    (void)err;
    const int depth_count = 2 * job->radius[2] + 1;
#pragma omp parallel for schedule(dynamic) if (job->count * frame_count_elements(job->a) >         \
                                                   MIN_PARALLEL_SIZE)
    for (int64_t task = 0; task < job->count * depth_count * job->part_count; task++) {
        const Comparison *pair = &job->comparisons[task / job->part_count / depth_count];
        const int64_t chunk_count = ceil_div(pair->count[0], CHUNK_SIZE),
                      run_count = ceil_div(pair->count[1], RUN_LENGTH);
        LagSums sums = {};
        for (int64_t i = task % job->part_count; i < chunk_count * run_count * pair->count[2];
             i += job->part_count) {
            const int64_t x = i % chunk_count * CHUNK_SIZE,
                          y = i / chunk_count % run_count * RUN_LENGTH;
            compare_block(job, pair, pair->first[2] + i / chunk_count / run_count,
                          (int)(task / job->part_count % depth_count) - job->radius[2],
                          pair->first[1] + y, min64(RUN_LENGTH, pair->count[1] - y),
                          pair->first[0] + x, min64(CHUNK_SIZE, pair->count[0] - x), &sums);
        }
        job->sums[task] = sums;
    }
    return true;
}

static void shift_chunk(const ShiftJob *job, int64_t row, int64_t first, int64_t count) {
    const int64_t plane = row / job->out[1] / job->out[2], width = job->in[0];
    const Interpolation *interpolation = &job->interpolations[plane];
    const int64_t start = first + interpolation->origin[0], span = count + job->taps[0] - 1;
    const int64_t first_column = clamp_index(start, width),
                  interior_count = clamp_index(start + span - 1, width) + 1 - first_column,
                  padding_count = clamp_index(first_column - start, span);
    const Real *input_rows[IMAGE_TAPS * IMAGE_TAPS];
    Real weights[IMAGE_TAPS * IMAGE_TAPS], line[CHUNK_SIZE + SIGNAL_TAPS];
    int tap_count = 0;
    for (int j = 0; j < job->taps[2]; j++)
        for (int k = 0; k < job->taps[1]; k++, tap_count++) {
            const int64_t z = clamp_index(row / job->out[1] % job->out[2] +
                                              interpolation->origin[2] + j,
                                          job->in[2]),
                          y = clamp_index(row % job->out[1] + interpolation->origin[1] + k,
                                          job->in[1]);
            input_rows[tap_count] = (const Real *)job->src +
                                    ((plane * job->in[2] + z) * job->in[1] + y) * width +
                                    first_column;
            weights[tap_count] =
                (Real)(interpolation->weights[2][j] * interpolation->weights[1][k]);
        }
    compute_weighted_sum(line + padding_count, interior_count, input_rows, weights, tap_count);
    for (int64_t i = 0; i < padding_count; i++)
        memcpy(&line[i], &line[padding_count], sizeof *line);
    for (int64_t i = padding_count + interior_count; i < span; i++)
        memcpy(&line[i], &line[i - 1], sizeof *line);
    for (int k = 0; k < job->taps[0]; k++)
        input_rows[k] = line + k, weights[k] = (Real)interpolation->weights[0][k];
    compute_weighted_sum((Real *)job->dst + row * job->out[0] + first, count, input_rows, weights,
                         job->taps[0]);
}

static bool shift_planes(const ShiftJob *job, Error *err) {
    (void)err;
    const int64_t chunk_count = ceil_div(job->out[0], CHUNK_SIZE);
#pragma omp parallel for if (job->planes * frame_count_elements(job->out) > MIN_PARALLEL_SIZE)
    for (int64_t task = 0; task < job->planes * job->out[2] * job->out[1] * chunk_count; task++)
        shift_chunk(job, task / chunk_count, task % chunk_count * CHUNK_SIZE,
                    min64(CHUNK_SIZE, job->out[0] - task % chunk_count * CHUNK_SIZE));
    return true;
}

const AlignKernels SIMD_VARIANT(align_kernels) = {bin_frames, compare_frames, shift_planes};
