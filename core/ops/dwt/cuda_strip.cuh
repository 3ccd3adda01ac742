// A warp lifts one or two levels of a strip of an image, entirely in registers.
//
// Each thread owns 8 adjacent columns, and the warp advances 4 rows per iteration. Lifting in y is
// a stream within the thread. Lifting in x gets the neighbors' edge columns by shuffles, and the
// two threads at each end are a halo. The low band feeds the second level in the same way, 4
// columns per thread, and is never stored. Bound by device memory.
//
// Edges need only mirrored loads, with one exception: an even length is mirrored about a high
// sample, so the resulting low band repeats its last sample, which the next level must not do.
// Beyond that edge, low samples are shifted by one.
#pragma once

#include "core/ops/dwt/cuda.cuh"

enum {
    THREAD_COLUMNS = 8,
    HALO_THREADS = 2, // Two levels of cdf97 have a radius of 14 columns.
    HALO_COLUMNS = HALO_THREADS * THREAD_COLUMNS,
    STRIP_COLUMNS = WARP * THREAD_COLUMNS - 2 * HALO_COLUMNS,
    ITERATION_ROWS = 4,
};

// One level, or two fused levels. Each has at least two rows and two columns.
template <typename T>
struct LiftingStage {
    void *image;
    DType image_dtype;
    bool has_coarse_level; // The stage has two levels.
    T *bands[2][4];        // fine, coarse
    int height, width;
    int strip_count, segment_count, iteration_count, segment_iterations;
    int64_t task_count;
};

// The part of a stage that one warp owns.
struct WarpStrip {
    int64_t plane;
    int left, x; // The warp's first column, and this thread's first column.
    // The entire warp is inside the image, and each thread's columns are an aligned vector.
    bool is_interior;
    int first, end; // Range of iterations.
};

// The bands of one level of one plane, starting at column `x` / 2.
template <typename T>
struct LevelBands {
    T *bands[4];
    int height, width;

    __device__ LevelBands(const LiftingStage<T> &stage, int coarse, int64_t plane, int x)
        : height((stage.height + coarse) >> coarse), width((stage.width + coarse) >> coarse) {
#pragma unroll
        for (int code = 0; code < 4; code++)
            bands[code] = stage.bands[coarse][code] +
                          plane * ((height + 1 - code / 2) / 2) * band_width(code % 2) + x / 2;
    }
    __device__ int band_width(int high) const {
        return (width + 1 - high) / 2;
    }
};

// Iterates over mirrored indices without a branch, which would prevent an iteration's loads from
// being issued together.
struct MirroredIterator {
    int row, step, last;

    __device__ MirroredIterator(int first, int height) : last(height - 1) {
        row = (int)boundary_map_index(BOUNDARY_REFLECT, first, height);
        step = (int)boundary_map_index(BOUNDARY_REFLECT, first + 1, height) - row;
    }
    __device__ int next() {
        const int current = row;
        row += step;
        step = row == 0 ? 1 : row == last ? -1 : step;
        return current;
    }
};

template <int N>
__device__ inline void mirror_columns(int (&columns)[N], int x, int width) {
    MirroredIterator iterator(x, width);
#pragma unroll
    for (int i = 0; i < N; i++)
        columns[i] = iterator.next();
}

// Returns the first of this thread's low columns (x) and the first low row (y) whose samples are
// shifted.
template <typename T>
__device__ inline int2 get_shift_start(const LiftingStage<T> &stage, const WarpStrip &strip) {
    return {stage.width % 2 ? INT32_MAX : (stage.width - strip.x) / 2,
            stage.height % 2 ? INT32_MAX : stage.height / 2};
}

template <bool INVERSE, typename T, int N>
__device__ inline void lift_x(T (&v)[N]) {
#pragma unroll
    for (int step = 0; step < STEP_COUNT<T>; step++) {
        const int odd = (step + !INVERSE) % 2;
        const T edge =
            odd ? __shfl_down_sync(FULL_WARP, v[0], 1) : __shfl_up_sync(FULL_WARP, v[N - 1], 1);
#pragma unroll
        for (int i = odd; i < N; i += 2)
            v[i] = apply_lifting_step<INVERSE>(step, v[i], i ? v[i - 1] : edge,
                                               i + 1 < N ? v[i + 1] : edge);
    }
}

template <bool INVERSE, typename T, int N>
__device__ inline void lift_y(T (&state)[N][STEP_COUNT<T>], T (&first)[N], T (&second)[N]) {
#pragma unroll
    for (int i = 0; i < N; i++)
        lift_stream<INVERSE>(state[i], first[i], second[i]);
}

// Stores `column_count` columns of the interleaved row `y` to the level's bands; the low band only
// if `includes_low`.
template <bool IS_ALIGNED, typename T, int N>
__device__ inline void store_bands(const LevelBands<T> &level, int y, int is_high_y,
                                   const T (&v)[N], int column_count, bool includes_low) {
#pragma unroll
    for (int high = 0; high < 2; high++) {
        const bool should_store =
            (unsigned)y < (unsigned)level.height && (high || is_high_y || includes_low);
        T *to = get_pitched_row(level.bands[2 * is_high_y + high], y >> 1, level.band_width(high));
        Pack<T, N / 2> pack;
#pragma unroll
        for (int i = 0; i < N / 2; i++) {
            pack.of[i] = scale_band<false>(v[2 * i + high], is_high_y, high);
            if (!IS_ALIGNED && should_store && 2 * i + high < column_count)
                to[i] = pack.of[i];
        }
        if (IS_ALIGNED && should_store && column_count > 0)
            high || is_high_y ? store_streaming((Pack<T, N / 2> *)to, pack)
                              : (void)(*(Pack<T, N / 2> *)to = pack);
    }
}

// One iteration's rows in their stored type. They are not used until the next iteration, so the
// loads overlap the lifting of the current one.
template <bool IS_INTERIOR, typename Pixel>
struct LoadedRows {
    std::conditional_t<IS_INTERIOR, Pack<Pixel, THREAD_COLUMNS>,
                       Pack<decltype(+Pixel{}), THREAD_COLUMNS>>
        rows[ITERATION_ROWS];

    __device__ void load(const Pixel *image, int width, const int (&columns)[THREAD_COLUMNS],
                         MirroredIterator &iterator) {
#pragma unroll
        for (auto &row : rows) {
            const Pixel *from = get_pitched_row(image, iterator.next(), width);
            if constexpr (IS_INTERIOR) {
                row = *(const Pack<Pixel, THREAD_COLUMNS> *)(from + columns[0]);
            } else {
#pragma unroll
                for (int i = 0; i < THREAD_COLUMNS; i++)
                    row.of[i] = from[columns[i]];
            }
        }
    }
};

template <bool IS_INTERIOR, typename T, typename Pixel>
__device__ inline void split_strip(const LiftingStage<T> &stage, const WarpStrip &strip,
                                   const Pixel *image) {
    constexpr int S = STEP_COUNT<T>, N = THREAD_COLUMNS;
    const LevelBands<T> fine(stage, 0, strip.plane, strip.x),
        coarse(stage, 1, strip.plane, strip.x / 2);
    int columns[N];
    mirror_columns(columns, strip.x, stage.width);
    const int2 shift_start = get_shift_start(stage, strip);
    const bool is_halo = (unsigned)(strip.x - strip.left - HALO_COLUMNS) >= STRIP_COLUMNS;
    const int stored_columns = is_halo ? 0 : stage.width - strip.x;

    T fine_state[N][S] = {}, coarse_state[N / 2][S] = {}, pending_row[N / 2] = {};
    const int lead_iterations = stage.has_coarse_level ? S / 2 : 0,
              first_iteration = strip.first - S / 2 - lead_iterations;
    MirroredIterator iterator(4 * first_iteration - 1 + S, stage.height);
    image += strip.plane * stage.height * stage.width;
    LoadedRows<IS_INTERIOR, Pixel> loaded;
    loaded.load(image, stage.width, columns, iterator);
    for (int iteration = first_iteration; iteration < strip.end + lead_iterations; iteration++) {
        T v[ITERATION_ROWS][N];
#pragma unroll
        for (int i = 0; i < ITERATION_ROWS * N; i++)
            v[i / N][i % N] = (T)loaded.rows[i / N].of[i % N];
        lift_y<false>(fine_state, v[0], v[1]);
        // The rows from 4 * iteration - 1: high, low, high, low.
        lift_y<false>(fine_state, v[2], v[3]);
        if (iteration + 1 < strip.end + lead_iterations)
            loaded.load(image, stage.width, columns, iterator);
        const int valid_columns =
            iteration >= strip.first && iteration < strip.end ? stored_columns : 0;
#pragma unroll
        for (int r = 0; r < ITERATION_ROWS; r++)
            lift_x<false>(v[r]);
#pragma unroll
        for (int r = 0; r < ITERATION_ROWS; r++)
            store_bands<IS_INTERIOR>(fine, 4 * iteration - 1 + r, 1 - r % 2, v[r], valid_columns,
                                     !stage.has_coarse_level);
        if (!stage.has_coarse_level)
            continue;

        T low[2][N / 2], w[2][N / 2];
#pragma unroll
        for (int r = 0; r < 2; r++) {
            const T(&row)[N] = v[2 * r + 1];
            const T next = __shfl_down_sync(FULL_WARP, row[0], 1);
#pragma unroll
            for (int i = 0; i < N / 2; i++)
                low[r][i] = scale_band<false>(i < shift_start.x ? row[2 * i]
                                              : 2 * i + 2 < N   ? row[2 * i + 2]
                                                                : next,
                                              false, false);
        }
#pragma unroll
        for (int i = 0; i < N / 2; i++) { // Low rows 2 * iteration - 1 and 2 * iteration.
            w[0][i] = 2 * iteration - 1 < shift_start.y ? pending_row[i] : low[0][i];
            w[1][i] = 2 * iteration < shift_start.y ? low[0][i] : low[1][i];
            pending_row[i] = low[1][i];
        }
        lift_y<false>(coarse_state, w[0], w[1]);
        lift_x<false>(w[0]);
        lift_x<false>(w[1]);
#pragma unroll
        for (int r = 0; r < 2; r++) {
            store_bands<IS_INTERIOR>(
                coarse, 2 * iteration - 1 - S + r, 1 - r, w[r],
                iteration - S / 2 >= strip.first ? (stored_columns + 1) / 2 : 0, true);
        }
    }
}

// Loads row `y` of a level's bands, interleaved; the low band only if `includes_low`. If
// IS_INTERIOR, `level` starts at this thread's columns; otherwise it starts at 0, and `columns`
// holds the mirrored positions.
template <bool IS_INTERIOR, typename T, int N>
__device__ inline void load_bands(const LevelBands<T> &level, const int (&columns)[N], int y,
                                  int is_high_y, bool includes_low, T (&v)[N]) {
#pragma unroll
    for (int high = 0; high < 2; high++) {
        if (!high && !is_high_y && !includes_low)
            continue;
        const T *from =
            get_pitched_row(level.bands[2 * is_high_y + high], y >> 1, level.band_width(high));
        Pack<T, N / 2> pack;
        if (IS_INTERIOR)
            pack = *(const Pack<T, N / 2> *)from;
#pragma unroll
        for (int i = 0; i < N / 2; i++)
            v[2 * i + high] =
                IS_INTERIOR ? pack.of[i] : *get_pitched_row(from, columns[2 * i + high] >> 1, 1);
    }
}

template <typename T, int N>
__device__ inline void join_x(T (&v)[N], int is_high_y) {
#pragma unroll
    for (int i = 0; i < N; i++)
        v[i] = scale_band<true>(v[i], is_high_y, i % 2);
    lift_x<true>(v);
}

// An iteration's rows pass through the warp's shared memory, so that each store fills complete
// sectors at any width.
template <typename T>
using Staging = Pack<T, THREAD_COLUMNS>[ITERATION_ROWS][WARP];

template <typename T>
__device__ inline void store_rows(const LiftingStage<T> &stage, const WarpStrip &strip, int y,
                                  const T (&v)[ITERATION_ROWS][THREAD_COLUMNS],
                                  Staging<T> &staging) {
    const int lane = threadIdx.x % WARP, x = strip.left + HALO_COLUMNS + lane;
    __syncwarp();
#pragma unroll
    for (int r = 0; r < ITERATION_ROWS; r++) {
        Pack<T, THREAD_COLUMNS> pack;
#pragma unroll
        for (int i = 0; i < THREAD_COLUMNS; i++)
            pack.of[i] = v[r][i];
        staging[r][lane] = pack;
    }
    __syncwarp();
    T *first = (T *)stage.image + strip.plane * stage.height * stage.width + x;
#pragma unroll
    for (int r = 0; r < ITERATION_ROWS; r++) {
        T *to = get_pitched_row(first, y + r, stage.width);
        const int column_count = (unsigned)(y + r) < (unsigned)stage.height ? stage.width - x : 0;
#pragma unroll
        for (int i = 0; i < STRIP_COLUMNS; i += WARP) {
            const T value = ((const T *)staging[r])[HALO_COLUMNS + lane + i];
            if (i < column_count)
                to[i] = value;
        }
    }
}

template <bool IS_INTERIOR, typename T>
__device__ inline void join_strip(const LiftingStage<T> &stage, const WarpStrip &strip,
                                  Staging<T> &staging) {
    constexpr int S = STEP_COUNT<T>, N = THREAD_COLUMNS;
    const LevelBands<T> fine(stage, 0, strip.plane, IS_INTERIOR * strip.x),
        coarse(stage, 1, strip.plane, IS_INTERIOR * strip.x / 2);
    int columns[N], coarse_columns[N / 2];
    mirror_columns(columns, strip.x, fine.width);
    mirror_columns(coarse_columns, strip.x / 2, coarse.width);
    const int2 shift_start = get_shift_start(stage, strip);

    T fine_state[N][S] = {}, coarse_state[N / 2][S] = {}, previous[N / 2] = {};
    // The coarse level runs ahead until its lifting state is full; those loads are issued together.
    const int first_iteration = strip.first - S / 2;
    MirroredIterator fine_rows(4 * first_iteration, fine.height),
        coarse_rows(2 * first_iteration - S, coarse.height);
    const auto load_coarse = [&](T(&pair)[2][N / 2]) {
        load_bands<IS_INTERIOR>(coarse, coarse_columns, coarse_rows.next(), 0, true, pair[0]);
        load_bands<IS_INTERIOR>(coarse, coarse_columns, coarse_rows.next(), 1, true, pair[1]);
    };
    const auto join_coarse = [&](T(&pair)[2][N / 2]) {
        join_x(pair[0], 0);
        join_x(pair[1], 1);
        lift_y<true>(coarse_state, pair[0], pair[1]);
    };
    // Each iteration's loads are issued during the previous iteration.
    T next_fine[ITERATION_ROWS][N] = {}, next_coarse[2][N / 2] = {}, pairs[S][2][N / 2];
    const auto load_iteration = [&] {
#pragma unroll
        for (int r = 0; r < ITERATION_ROWS; r++)
            load_bands<IS_INTERIOR>(fine, columns, fine_rows.next(), r % 2, !stage.has_coarse_level,
                                    next_fine[r]);
        if (stage.has_coarse_level)
            load_coarse(next_coarse);
    };
    if (stage.has_coarse_level) {
#pragma unroll
        for (auto &pair : pairs)
            load_coarse(pair);
    }
    load_iteration();
    if (stage.has_coarse_level) {
#pragma unroll
        for (auto &pair : pairs)
            join_coarse(pair);
    }
    for (int iteration = first_iteration; iteration < strip.end; iteration++) {
        T v[ITERATION_ROWS][N], w[2][N / 2];
        memcpy(v, next_fine, sizeof v);
        memcpy(w, next_coarse, sizeof w);
        if (iteration + 1 < strip.end)
            load_iteration();
        if (stage.has_coarse_level) {
            join_coarse(w); // Low rows 2 * iteration and 2 * iteration + 1.
#pragma unroll
            for (int r = 0; r < 2; r++) {
                T low[N / 2];
#pragma unroll
                for (int i = 0; i < N / 2; i++) {
                    low[i] = 2 * iteration + r < shift_start.y ? w[r][i] : previous[i];
                    previous[i] = w[r][i];
                }
                const T before = __shfl_up_sync(FULL_WARP, low[N / 2 - 1], 1);
#pragma unroll
                for (int i = 0; i < N / 2; i++)
                    v[2 * r][2 * i] = i < shift_start.x ? low[i] : i ? low[i - 1] : before;
            }
        }
#pragma unroll
        for (int r = 0; r < ITERATION_ROWS; r++)
            join_x(v[r], r % 2);
        lift_y<true>(fine_state, v[0], v[1]);
        lift_y<true>(fine_state, v[2], v[3]);
        if (iteration >= strip.first)
            store_rows(stage, strip, 4 * iteration - S, v, staging);
    }
}
