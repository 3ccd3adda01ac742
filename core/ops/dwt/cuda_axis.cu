// A pass on one axis: signals, the first axis of volumes, and the planes for which cuda.cu does not
// use the 2-D kernels.
#include "core/cuda/staging.cuh"
#include "core/ops/dwt/cuda.cuh"

enum {
    THREAD_COUNT = 256,
    RUN_LENGTH = 8,             // Positions per run.
    RUN_PITCH = RUN_LENGTH + 1, // Distributes the runs of a line over the shared memory banks.
    PADDING = RUN_LENGTH - 2,   // Distance from the first pair of a run to the last.
    // The shared memory of a block on any GPU, minus slack for an odd pitch.
    TILE_BYTES = 47 << 10,
};
static_assert(2 * (DWT_MAX_TAPS + RUN_LENGTH) <= THREAD_COUNT,
              "a thread for each position beyond the ends");

template <typename T>
constexpr int THREAD_RUNS = 16 / sizeof(T);

template <typename T>
struct AxisPass {
    DwtRule rule;
    int64_t outer_count, inner, length, band_length[2], run_count;
    // `tile_outers` > 1 only if a tile spans both other axes.
    int tile_outers, tile_runs, tile_width;
    int input_runs; // Input runs per output run.
    int line_pitch;
    unsigned axis_tile_count, inner_tile_count;
    void *image;
    DType image_dtype;
    T *bands[2];
    T taps[2][PADDING + DWT_MAX_TAPS + PADDING + RUN_LENGTH]; // with zeros on both sides
};

// A thread owns one column of the tile, and every get_row_step()-th row of it.
template <typename T, bool IS_Y_AXIS>
struct AxisTile {
    const AxisPass<T> &pass;
    T *shared;
    int64_t outer, position, left;
    int outer_count, run_count, column_count;

    __device__ int get_width() const {
        return IS_Y_AXIS ? pass.tile_width : 1;
    }
    __device__ int64_t inner() const {
        return IS_Y_AXIS ? pass.inner : 1;
    }
    __device__ int column() const {
        return threadIdx.x % get_width();
    }
    __device__ int get_row_step() const {
        return THREAD_COUNT / get_width();
    }
    __device__ int get_first_row() const { // Out of range for an idle thread.
        const int row = threadIdx.x / get_width();
        return row < get_row_step() && column() < column_count ? row : TILE_BYTES;
    }
    __device__ T *get_slot(int line, unsigned offset, int in_column) const {
        return shared + (line * pass.line_pitch + offset + offset / RUN_LENGTH) * get_width() +
               in_column;
    }
};

// Division by multiplication; exact if both operands are below 2^15.
struct SmallDivisor {
    unsigned inverse;

    __device__ explicit SmallDivisor(unsigned divisor) : inverse(INT32_MAX / divisor + 1) {}
    __device__ int divide(unsigned number) const {
        return (int)__umulhi(2 * number, inverse);
    }
};

// Calls `move(global address, shared address)` for the elements of `array` within the tile's first
// `position_count` positions. Elements are STEP positions apart, and the tile starts `first`
// positions after element 0.
template <int STEP, typename Tile, typename Element, typename Move>
__device__ inline void for_each_stored(const Tile &tile, Element *array, int64_t length,
                                       int64_t first, int position_count, Move move) {
    const int64_t begin = max64(0, (first + STEP - 1) >> (STEP - 1));
    const int count =
        (int)(min64(length, (first + position_count + STEP - 1) >> (STEP - 1)) - begin);
    if (count <= 0)
        return;
    const int start = (int)(begin * STEP - first), column = tile.column(),
              step = tile.get_row_step();
    array += (tile.outer * length + begin) * tile.inner() + tile.left + column;
    const SmallDivisor by_count(count);
#pragma unroll 4
    for (int row = tile.get_first_row(); row < tile.outer_count * count; row += step) {
        const int line = by_count.divide(row), i = row - line * count;
        move(array + (line * (int)length + i) * tile.inner(),
             tile.get_slot(line, start + STEP * i, column));
    }
}

// Applies the boundary mode. A thread owns one position outside the data, in many lines.
template <bool INVERSE, typename T, bool IS_Y_AXIS>
__device__ inline void extend_lines(const AxisTile<T, IS_Y_AXIS> &tile, int64_t first,
                                    int position_count) {
    const AxisPass<T> &pass = tile.pass;
    const int64_t stored_length = INVERSE ? pass.band_length[0] + pass.band_length[1] : pass.length;
    const int before = (int)max64(0, -first),
              outside_count = before + (int)max64(0, first + position_count - stored_length);
    if (outside_count == 0 || threadIdx.x >= THREAD_COUNT / outside_count * outside_count)
        return;
    const int outside_index = threadIdx.x % outside_count,
              offset = outside_index < before ? outside_index
                                              : position_count - outside_count + outside_index;
    const int high = (int)((first + offset) & 1);
    const int64_t length = INVERSE ? pass.band_length[high] : pass.length;
    Extension sum = {1, {}, {1}};
    if (INVERSE) {
        sum.index[0] =
            dwt_get_coefficient_index(&pass.rule, first + offset, pass.length, pass.band_length[0]);
        sum.term_count = sum.index[0] >= 0;
    } else {
        sum = dwt_get_extension(pass.rule.mode, first + offset, length);
    }
    const auto fill = [&](auto *array) {
        array += tile.outer * length * tile.inner() + tile.left;
        const SmallDivisor by_columns(tile.column_count);
#pragma unroll 4
        for (int n = threadIdx.x / outside_count; n < tile.outer_count * tile.column_count;
             n += THREAD_COUNT / outside_count) {
            const int line = IS_Y_AXIS ? by_columns.divide(n) : n,
                      column = IS_Y_AXIS ? n - line * tile.column_count : 0;
            T value = 0;
#pragma unroll
            for (int i = 0; i < (INVERSE ? 1 : 3); i++)
                if (i < sum.term_count)
                    value +=
                        (T)sum.weight[i] *
                        __ldg(array + (line * (int)length + sum.index[i]) * tile.inner() + column);
            *tile.get_slot(line, offset, column) = value;
        }
    };
    if (INVERSE)
        fill(pass.bands[high]);
    else
        dispatch_image_type<T>(pass.image, pass.image_dtype, fill);
}

template <bool INVERSE, typename T, bool IS_Y_AXIS>
__device__ inline void stage_lines(const AxisTile<T, IS_Y_AXIS> &tile) {
    const AxisPass<T> &pass = tile.pass;
    const int64_t first = tile.position + pass.rule.in_shift;
    const int position_count = (tile.run_count + pass.input_runs - 1) * RUN_LENGTH;
    const auto stage = [](auto *source, T *to) {
        if constexpr (sizeof *source == sizeof *to)
            stage_word<sizeof(T)>(to, source);
        else
            *to = __ldg(source);
    };
    if (INVERSE)
        for (int high = 0; high < 2; high++)
            for_each_stored<2>(tile, pass.bands[high], pass.band_length[high], first - high,
                               position_count, stage);
    else
        dispatch_image_type<T>(pass.image, pass.image_dtype, [&](auto *image) {
            for_each_stored<1>(tile, image, pass.length, first, position_count, stage);
        });
    extend_lines<INVERSE>(tile, first, position_count);
    wait_for_staging();
}

template <bool INVERSE, typename T>
__device__ inline void lift_run(const T *in, int stride, T (&out)[RUN_LENGTH]) {
    T state[STEP_COUNT<T>] = {};
#pragma unroll
    for (int t = 0; t < RUN_LENGTH + 2 * STEP_COUNT<T>; t += 2) {
        T first = in[(t + t / RUN_LENGTH) * stride], second = in[(t + t / RUN_LENGTH + 1) * stride];
        if (INVERSE)
            first = scale_band<true>(first, false), second = scale_band<true>(second, true);
        lift_stream<INVERSE>(state, first, second);
        if (const int i = t - 2 * STEP_COUNT<T>; i >= 0) {
            out[i] = INVERSE ? first : scale_band<false>(first, true);
            out[i + 1] = INVERSE ? second : scale_band<false>(second, false);
        }
    }
}

// Filters all runs of a thread together, so that they share the loads of the taps.
template <typename T, int N>
__device__ inline void filter_runs(const AxisPass<T> &pass, T *const (&in)[N], int stride,
                                   T (&out)[N][RUN_LENGTH]) {
#pragma unroll 1
    for (int part = 0; part < pass.input_runs; part++)
#pragma unroll
        for (int t = 0; t < RUN_LENGTH; t++)
#pragma unroll
            for (int n = 0; n < N; n++) {
                const T value = in[n][(part * RUN_PITCH + t) * stride];
#pragma unroll
                for (int i = 0; i < RUN_LENGTH; i++)
                    out[n][i] +=
                        value * pass.taps[i % 2][part * RUN_LENGTH + t + PADDING - i / 2 * 2];
            }
}

// Overwrites the first inputs of each run with its results.
template <bool INVERSE, bool IS_LIFTED, typename T, bool IS_Y_AXIS>
__device__ inline void compute_runs(const AxisTile<T, IS_Y_AXIS> &tile) {
    constexpr int N = THREAD_RUNS<T>;
    const SmallDivisor by_runs(tile.run_count);
    const int count = tile.outer_count * tile.run_count;
    T *in[N], out[N][RUN_LENGTH] = {};
#pragma unroll
    for (int n = 0; n < N; n++) {
        const int row = min(tile.get_first_row() + n * tile.get_row_step(), count - 1),
                  line = by_runs.divide(row);
        in[n] = tile.get_slot(line, (row - line * tile.run_count) * RUN_LENGTH, tile.column());
        if constexpr (IS_LIFTED)
            lift_run<INVERSE>(in[n], tile.get_width(), out[n]);
    }
    if constexpr (!IS_LIFTED)
        filter_runs(tile.pass, in, tile.get_width(), out);
    __syncthreads();
#pragma unroll
    for (int n = 0; n < N; n++)
#pragma unroll
        for (int i = 0; i < RUN_LENGTH; i++)
            if (tile.get_first_row() + n * tile.get_row_step() < count)
                in[n][i * tile.get_width()] = out[n][i];
    __syncthreads();
}

// Filters one axis of (outer, length, inner) data; a line is one (outer, inner) pair. A block owns
// a tile of lines: part of a few long lines, or many short ones entirely. A thread owns THREAD_RUNS
// runs of four pairs in one column.
// Layout: the tile is staged with its boundary extension in shared memory as (lines, line_pitch,
// tile_width), with one padding position per run. Results go back there, and the block stores them
// in memory order. Bound by device memory up to about 30 taps, and by arithmetic above that.
template <typename T, bool INVERSE, bool IS_LIFTED, bool IS_Y_AXIS>
__global__ void __launch_bounds__(THREAD_COUNT, 4)
    filter_axis(const __grid_constant__ AxisPass<T> pass) {
    extern __shared__ double2 shared_bytes[];
    const unsigned remainder = blockIdx.x / pass.inner_tile_count;
    const int64_t outer = (int64_t)(remainder / pass.axis_tile_count) * pass.tile_outers,
                  run = (int64_t)(remainder % pass.axis_tile_count) * pass.tile_runs,
                  left = (int64_t)(blockIdx.x % pass.inner_tile_count) * pass.tile_width;
    const AxisTile<T, IS_Y_AXIS> tile = {pass,
                                         (T *)shared_bytes,
                                         outer,
                                         run * RUN_LENGTH,
                                         left,
                                         (int)min64(pass.tile_outers, pass.outer_count - outer),
                                         (int)min64(pass.tile_runs, pass.run_count - run),
                                         (int)min64(pass.tile_width, pass.inner - left)};
    wait_for_previous_kernel();
    stage_lines<INVERSE>(tile);
    compute_runs<INVERSE, IS_LIFTED>(tile);
    const int64_t first = tile.position + pass.rule.out_shift;
    const auto store = [](T *to, const T *source) { *to = *source; };
    if (INVERSE)
        for_each_stored<1>(tile, (T *)pass.image, pass.length, first, tile.run_count * RUN_LENGTH,
                           store);
    else
        for (int high = 0; high < 2; high++)
            for_each_stored<2>(tile, pass.bands[high], pass.band_length[high], first - high,
                               tile.run_count * RUN_LENGTH, store);
}

template <typename T, bool IS_LIFTED>
static auto select_kernel(bool inverse, bool is_y_axis) -> void (*)(AxisPass<T>) {
    if (is_y_axis)
        return inverse ? filter_axis<T, true, IS_LIFTED, true>
                       : filter_axis<T, false, IS_LIFTED, true>;
    return inverse ? filter_axis<T, true, IS_LIFTED, false>
                   : filter_axis<T, false, IS_LIFTED, false>;
}

// Sets the tile shape for `max_width`. Returns its cost: the runs staged and computed per outer
// index, including idle ones.
template <typename T>
static int64_t compute_tile_shape(AxisPass<T> *pass, int max_width) {
    constexpr int64_t RUN_CAPACITY = TILE_BYTES / sizeof(T) / RUN_PITCH;
    const int halo = pass->input_runs - 1,
              width = pass->tile_width = get_balanced_part_size(pass->inner, max_width);
    const int64_t column_runs = THREAD_COUNT / width * THREAD_RUNS<T>,
                  column_capacity = RUN_CAPACITY / width;
    if (column_capacity <= halo)
        return INT64_MAX;
    pass->tile_runs =
        get_balanced_part_size(pass->run_count, min64(column_runs, column_capacity - halo));
    pass->line_pitch = (pass->tile_runs + halo) * RUN_PITCH | 1;
    pass->inner_tile_count = count_launch_blocks(pass->inner, width);
    pass->axis_tile_count = count_launch_blocks(pass->run_count, pass->tile_runs);
    const int64_t tile_count = (int64_t)pass->inner_tile_count * pass->axis_tile_count;
    const int64_t max_fit_count =
        min64(column_runs / pass->tile_runs, column_capacity * RUN_PITCH / pass->line_pitch);
    pass->tile_outers = tile_count > 1 ? 1 : (int)max64(1, max_fit_count);
    return tile_count *
           (THREAD_RUNS<T> * THREAD_COUNT / pass->tile_outers + (pass->tile_runs + halo) * width);
}

// A tile is one cache line wide, or wider if that lowers the cost for short lines.
template <typename T>
static void choose_tiles(AxisPass<T> *pass) {
    int best = 128 / sizeof(T);
    for (int max_width = 2 * best; max_width <= THREAD_COUNT; max_width *= 2)
        best =
            compute_tile_shape(pass, max_width) < compute_tile_shape(pass, best) ? max_width : best;
    compute_tile_shape(pass, best);
}

template <typename T>
static bool launch_pass(const DwtPlan *plan, const DwtPass *source, Error *err) {
    const DwtRule *rule = &plan->rule;
    AxisPass<T> pass = {};
    pass.rule = *rule;
    pass.outer_count = source->plane_count;
    pass.inner = source->filters_y ? source->width : 1;
    pass.length = source->filters_y ? source->height : source->width;
    for (int high = 0; high < 2; high++) {
        pass.band_length[high] =
            source->filters_y ? source->band_height[high] : source->band_width[high];
        pass.bands[high] = (T *)source->bands[source->filters_y ? 2 * high : high];
        for (int t = 0; rule->scheme == SCHEME_FILTERS && t < rule->span; t++)
            pass.taps[high][PADDING + t] = (T)plan->taps[high][t];
    }
    pass.run_count =
        ceil_div(dwt_count_pairs(rule, pass.length, pass.band_length[0]), RUN_LENGTH / 2);
    pass.input_runs = (int)ceil_div(rule->span + PADDING, RUN_LENGTH);
    pass.image = source->image;
    pass.image_dtype = source->image_dtype;
    choose_tiles(&pass);

    auto kernel = select_kernel<T, true>(rule->inverse, pass.inner > 1);
    if constexpr (!std::is_integral_v<T>)
        if (rule->scheme == SCHEME_FILTERS)
            kernel = select_kernel<T, false>(rule->inverse, pass.inner > 1);
    const unsigned tile_count = count_launch_blocks(pass.outer_count, pass.tile_outers) *
                                pass.axis_tile_count * pass.inner_tile_count;
    return launch_dependent_kernel(kernel, tile_count, THREAD_COUNT, pass, err,
                                   pass.tile_outers * pass.line_pitch * pass.tile_width *
                                       sizeof(T));
}

bool dwt_launch_axis(const DwtPlan *plan, const DwtPass *pass, Error *err) {
    return dispatch_dtype(plan->dtype,
                          [&](auto type) { return launch_pass<decltype(type)>(plan, pass, err); });
}
