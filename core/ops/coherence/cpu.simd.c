// CPU smoothing kernels. A task is one chunk of a row's grid (time smoothing), or CHUNK_COLUMNS
// columns of all rows (row smoothing).
#include "core/cpu/phase.h"
#include "core/ops/coherence/kernels.h"

enum {
    CHUNK_POINTS = 256,
    PADDED_POINTS = CHUNK_POINTS + 2 * MAX_GAUSSIAN_RADIUS,
    CHUNK_COLUMNS = 32
};

// Writes the products of nodes [`first`, `first` + `count`); nodes outside the signal are zero.
static void read_nodes(const TimeSmoothing *job, int64_t start, int64_t first, int64_t count,
                       Real *restrict out) {
    const int shift = get_node_shift(job->level.shift);
    const int64_t last = (job->sample_count - 1) >> shift, from = max64(first, 0),
                  end = min64(first + count, last + 1);
    if (from > first || end < first + count)
        memset(out, 0, count * PRODUCT_COUNT * sizeof *out);
    for (int64_t node = from; node < end; node++) {
        const int64_t offset = start + (node - job->first_node) * job->stride;
        const Complex a = ((const Complex *)job->a)[offset], b = ((const Complex *)job->b)[offset];
        Real *products = out + (node - first) * PRODUCT_COUNT;
        products[0] = a.re * a.re + a.im * a.im, products[1] = b.re * b.re + b.im * b.im;
        products[2] = a.re * b.re + a.im * b.im, products[3] = a.im * b.re - a.re * b.im;
    }
    const int64_t ends[] = {0, last - 1, last};
    for (int i = 0; shift && i < COUNT_OF(ends); i++)
        for (int part = 0; ends[i] >= from && ends[i] < end && part < PRODUCT_COUNT; part++)
            out[(ends[i] - first) * PRODUCT_COUNT + part] *=
                get_node_weight(ends[i], job->sample_count, shift);
}

static void spread_nodes(const TimeSmoothing *job, int64_t start, int64_t first, int64_t count,
                         Real *restrict points) {
    if (job->level.shift == 0) {
        read_nodes(job, start, first, count, points);
        return;
    }
    const int64_t nodes_per_cell = 1 << (job->level.shift - get_node_shift(job->level.shift));
    Real nodes[(PADDED_POINTS + 4) * MAX_CELL_NODES * PRODUCT_COUNT], taps[4 * MAX_CELL_NODES] = {};
    read_nodes(job, start, (first - 2) * nodes_per_cell, (count + 3) * nodes_per_cell, nodes);
    for (int k = 0; k < 4 * nodes_per_cell; k++)
        taps[k] =
            evaluate_cubic_spline((float)k / (float)nodes_per_cell - 2) / (float)nodes_per_cell;
    for (int64_t i = 0; i < count; i++) {
        Real sums[MAX_CELL_NODES * PRODUCT_COUNT] = {};
        for (int64_t k = 0; k < 4 * nodes_per_cell; k += MAX_CELL_NODES)
            for (int j = 0; j < MAX_CELL_NODES * PRODUCT_COUNT; j++)
                // NOLINTNEXTLINE(clang-analyzer-core.Undefined*): read_nodes filled them
                sums[j] += taps[k + j / PRODUCT_COUNT] *
                           nodes[(i * nodes_per_cell + k) * PRODUCT_COUNT + j];
        for (int part = 0; part < PRODUCT_COUNT; part++)
            points[i * PRODUCT_COUNT + part] =
                sums[part] + sums[part + 4] + sums[part + 8] + sums[part + 12];
    }
}

static void apply_gaussian(const Real *restrict points, const float *taps, int64_t radius,
                           int64_t count, Real *restrict out) {
    enum { UNROLL = 8 };
    for (int64_t i = 0; i < count * PRODUCT_COUNT; i += (int64_t)UNROLL * LANES) {
        Vector sums[UNROLL] = {};
        for (int64_t k = 0; k <= 2 * radius; k++)
            for (int64_t v = 0; v < UNROLL; v++)
                sums[v] += vector_load(points + i + k * PRODUCT_COUNT + v * LANES) * (Real)taps[k];
        memcpy(out + i, sums,
               min64((int64_t)UNROLL * LANES, count * PRODUCT_COUNT - i) * sizeof *out);
    }
}

static bool smooth_time(const TimeSmoothing *job, Error *err) {
    (void)err;
    const CoherenceLevel *level = &job->level;
    const int64_t chunk_count = ceil_div(level->point_count, CHUNK_POINTS);
#pragma omp parallel for schedule(guided)
    for (int64_t task = 0; task < job->plane_count * level->row_count * chunk_count; task++) {
        const int64_t line = task / chunk_count, row = line % level->row_count,
                      first = task % chunk_count * CHUNK_POINTS;
        const int64_t count = min64(CHUNK_POINTS, level->point_count - first),
                      radius = job->radii[level->first_row + row];
        Real points[PADDED_POINTS * PRODUCT_COUNT];
        memset(points + (count + 2 * radius) * PRODUCT_COUNT, 0,
               (round_up(count, 32) - count) * PRODUCT_COUNT * sizeof *points);
        spread_nodes(job, line / level->row_count * job->plane_pitch + row * job->pitch,
                     level->first_point + first - radius, count + 2 * radius, points);
        apply_gaussian(points,
                       job->gaussians + (level->first_row + row) * GAUSSIAN_TAP_COUNT +
                           MAX_GAUSSIAN_RADIUS - radius,
                       radius, count,
                       (Real *)level->smoothed +
                           (line * level->point_count + first) * PRODUCT_COUNT);
    }
    return true;
}

// The grid cell and spline weights of each column of a chunk, for one level.
typedef struct {
    const CoherenceLevel *level;
    int64_t cells[CHUNK_COLUMNS];
    Real weights[CHUNK_COLUMNS][4];
} ColumnPositions;

static void locate_columns(const RowSmoothing *job, int64_t first, int64_t count,
                           ColumnPositions *positions) {
    const int shift = positions->level->shift;
    for (int64_t i = 0; i < CHUNK_COLUMNS; i++) {
        const int64_t sample = (first + min64(i, count - 1)) * job->step, cell = sample >> shift;
        const float fraction = (float)(sample - (cell << shift)) / (float)((int64_t)1 << shift);
        positions->cells[i] = cell - 1 - positions->level->first_point;
        for (int j = 0; j < 4; j++)
            positions->weights[i][j] =
                shift ? evaluate_cubic_spline(fraction + 1 - (float)j) : (float)(j == 1);
    }
}

static void interpolate_row(const ColumnPositions *positions, int64_t plane, int row,
                            Real *restrict out) {
    const CoherenceLevel *level = positions->level;
    const Real *grid =
        (const Real *)level->smoothed +
        (plane * level->row_count + row - level->first_row) * level->point_count * PRODUCT_COUNT;
    typedef Real Products __attribute__((vector_size(PRODUCT_COUNT * sizeof(Real))));
    for (int64_t i = 0; i < CHUNK_COLUMNS; i++) {
        Products sum = {}, point;
        for (int64_t j = 0; j < 4; j++) {
            memcpy(&point, grid + (positions->cells[i] + j) * PRODUCT_COUNT, sizeof point);
            sum += point * positions->weights[i][j];
        }
        memcpy(out + i * PRODUCT_COUNT, &sum, sizeof sum);
    }
}

static void write_row(const RowSmoothing *job, const Real *restrict sums, int64_t count,
                      Real *out) {
    const Real power_floor = (Real)job->power_floor;
    Real values[CHUNK_COLUMNS];
    for (int64_t i = 0; job->outputs_phase && i < CHUNK_COLUMNS; i++)
        values[i] = compute_phase(sums[4 * i + 2], sums[4 * i + 3]);
    for (int64_t i = 0; !job->outputs_phase && i < CHUNK_COLUMNS; i++) {
        const Real *products = sums + 4 * i,
                   ratio = (products[2] * products[2] + products[3] * products[3]) /
                           (products[0] * products[1]);
        values[i] = ratio < 1 ? ratio : 1;
    }
    for (int64_t i = 0; i < CHUNK_COLUMNS; i++)
        values[i] = sums[4 * i] > power_floor && sums[4 * i + 1] > power_floor ? values[i] : 0;
    memcpy(out, values, count * sizeof *out);
}

static void smooth_columns(const RowSmoothing *job, int64_t plane, int64_t first, int64_t count) {
    const Strip *strip = &job->strip;
    const int span = 2 * job->radius + 1;
    alignas(VECTOR_BYTES) Real ring[2 * MAX_ROW_RADIUS + 1][CHUNK_COLUMNS * PRODUCT_COUNT];
    ColumnPositions positions = {};
    for (int row = (int)strip->first_row, next = (int)max64(0, row - job->radius);
         row < strip->first_row + strip->row_count; row++) {
        for (; next < min64(job->row_count, row + job->radius + 1); next++) {
            const CoherenceLevel *level = positions.level ? positions.level : job->levels;
            while (next >= level->first_row + level->row_count)
                level++;
            if (level != positions.level)
                positions.level = level,
                locate_columns(job, strip->first_column + first, count, &positions);
            interpolate_row(&positions, plane, next, ring[next % span]);
        }
        Real sums[CHUNK_COLUMNS * PRODUCT_COUNT] = {};
        for (int source_row = (int)max64(0, row - job->radius); source_row < next; source_row++)
            for (int i = 0; i < CHUNK_COLUMNS * PRODUCT_COUNT; i++)
                sums[i] +=
                    // NOLINTNEXTLINE(clang-analyzer-core.Undefined*): rows before `next` are filled
                    job->weights[source_row - row + job->radius] * ring[source_row % span][i];
        write_row(job, sums, count,
                  (Real *)strip->out +
                      (plane * strip->row_count + row - strip->first_row) * strip->pitch + first);
    }
}

static bool smooth_rows(const RowSmoothing *job, Error *err) {
    (void)err;
    const int64_t chunk_count = ceil_div(job->strip.column_count, CHUNK_COLUMNS);
#pragma omp parallel for schedule(guided)
    for (int64_t task = 0; task < job->strip.plane_count * chunk_count; task++) {
        const int64_t first = task % chunk_count * CHUNK_COLUMNS;
        smooth_columns(job, task / chunk_count, first,
                       min64(CHUNK_COLUMNS, job->strip.column_count - first));
    }
    return true;
}

const CoherenceKernels SIMD_VARIANT(coherence_kernels) = {smooth_time, smooth_rows};
