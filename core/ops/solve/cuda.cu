// LU factorization with partial pivoting, one warp per matrix. Each lane holds one row during the
// factorization, and then one column of B if B has several.
#include "core/cuda/runtime.cuh"

extern "C" {
#include "core/ops/solve/kernels.h"
}

enum { BLOCK_WARPS = 2 };

template <typename T>
__device__ inline T get_magnitude(T value) {
    return fabs(value);
}

template <typename T>
__device__ inline T get_magnitude(Complex<T> value) {
    return fabs(value.re) + fabs(value.im);
}

__device__ inline double get_reciprocal(double value) {
    return 1 / value;
}

__device__ inline float get_reciprocal(float value) {
    asm("rcp.approx.f32 %0, %0;" : "+f"(value)); // The error is at most 1 ulp.
    return value;
}

template <typename T>
__device__ inline Complex<T> get_reciprocal(Complex<T> value) {
    const T inverse_magnitude = 1 / get_magnitude(value), re = value.re * inverse_magnitude,
            im = value.im * inverse_magnitude;
    return Complex<T>{re, -im} * (inverse_magnitude / (re * re + im * im));
}

// Returns the high 32 bits of `value`. For positive values, their integer order is the numeric
// order.
__device__ inline unsigned get_leading_bits(float value) {
    return __float_as_uint(value);
}

__device__ inline unsigned get_leading_bits(double value) {
    return __double2hiint(value);
}

__device__ inline unsigned reduce_warp_max(unsigned value) {
#if __CUDA_ARCH__ >= 800
    return __reduce_max_sync(FULL_WARP, value);
#else
    for (int distance = WARP / 2; distance; distance /= 2)
        value = max(value, __shfl_xor_sync(FULL_WARP, value, distance));
    return value;
#endif
}

// `E` is T or Complex<T>. A matrix of order below `N` is padded with the identity.
template <typename T, typename E, int N>
struct Tile {
    static constexpr int WIDTH = 16 / sizeof(E), PACK_COUNT = N / WIDTH;
    // One pack of padding for each row avoids shared memory bank conflicts.
    Pack<E, WIDTH> rows[N][PACK_COUNT + 1]; // A, then its factors with reciprocals on the diagonal
    alignas(16) T inverse_row_scales[N], column_scales[N], probe[N];
    alignas(16) int source_row[N];

    __device__ E &get_element(int row, int column) {
        return rows[row][column / WIDTH].of[column % WIDTH];
    }
};

// Loads row `lane` of `a` into `row`, and returns that row's scale.
template <typename T, typename E, int N>
__device__ __forceinline__ T load_matrix(Tile<T, E, N> &tile, const E *a, int n, int lane,
                                         E (&row)[N]) {
    constexpr int WIDTH = Tile<T, E, N>::WIDTH;
    const int row_index = lane % N;
#pragma unroll
    for (int i = 0; i < N; i++)
        row[i] = i < n && lane < n ? a[i * n + lane] : E{T(i == lane)};
    if (lane < N) {
#pragma unroll
        for (int i = 0; i < N; i++)
            tile.get_element(i, lane) = row[i];
    }
    __syncwarp();
    T scale = 0, column_scale = 0;
#pragma unroll
    for (int pack = 0; pack < N / WIDTH; pack++) {
        const Pack<E, WIDTH> values = tile.rows[row_index][pack];
#pragma unroll
        for (int j = 0; j < WIDTH; j++)
            row[pack * WIDTH + j] = values.of[j], scale = fmax(scale, get_magnitude(values.of[j]));
    }
    if (lane < N)
        tile.inverse_row_scales[lane] = 1 / scale;
    __syncwarp();
#pragma unroll
    for (int i = 0; i < N; i++)
        column_scale = fmax(column_scale, get_magnitude(tile.get_element(i, row_index)) *
                                              tile.inverse_row_scales[i]);
    if (lane < N)
        tile.column_scales[lane] = column_scale;
    __syncwarp();
    return scale;
}

// No rows are swapped: the lane with the pivot writes its row to `tile` and sets `is_done`. The
// steps use template recursion, because with `#pragma unroll` `row` is placed in local memory.
template <int k = 0, typename T, typename E, int N>
__device__ __forceinline__ void factor_matrix(Tile<T, E, N> &tile, int lane, T probe, bool is_done,
                                              E (&row)[N]) {
    constexpr int WIDTH = Tile<T, E, N>::WIDTH;
    const unsigned pivot_key =
        is_done ? 0 : 1u << 31 | (get_leading_bits(get_magnitude(row[k])) & ~31u) | (31 - lane);
    const E inverse = get_reciprocal(is_done ? E{T(1)} : row[k]);
    if (reduce_warp_max(pivot_key) == pivot_key) {
        is_done = true, row[k] = inverse;
        tile.source_row[k] = lane, tile.probe[k] = probe;
#pragma unroll
        for (int pack = 0; pack < N / WIDTH; pack++) {
            Pack<E, WIDTH> values;
#pragma unroll
            for (int j = 0; j < WIDTH; j++)
                values.of[j] = row[pack * WIDTH + j];
            tile.rows[k][pack] = values;
        }
    }
    __syncwarp();
    row[k] = row[k] * tile.get_element(k, k);
#pragma unroll
    for (int pack = (k + 1) / WIDTH; pack < N / WIDTH; pack++) {
        const Pack<E, WIDTH> values = tile.rows[k][pack];
#pragma unroll
        for (int j = 0; j < WIDTH; j++)
            if (pack * WIDTH + j > k)
                row[pack * WIDTH + j] = row[pack * WIDTH + j] - row[k] * values.of[j];
    }
    if constexpr (k + 1 < N)
        factor_matrix<k + 1>(tile, lane, probe, is_done, row);
}

// Forward substitution through L runs before the recursive call, and back substitution through U
// after it.
template <int i = 0, typename T, typename E, int N>
__device__ __forceinline__ void solve_triangular(const Tile<T, E, N> &tile, E (&x)[N]) {
    constexpr int WIDTH = Tile<T, E, N>::WIDTH;
#pragma unroll
    for (int pack = 0; pack * WIDTH < i; pack++) {
        const Pack<E, WIDTH> values = tile.rows[i][pack];
#pragma unroll
        for (int j = 0; j < WIDTH; j++)
            if (pack * WIDTH + j < i)
                x[i] = x[i] - values.of[j] * x[pack * WIDTH + j];
    }
    if constexpr (i + 1 < N)
        solve_triangular<i + 1>(tile, x);
    else
        __syncwarp(); // Prevents the diagonal's packs from staying in registers.
#pragma unroll
    for (int pack = N / WIDTH - 1; pack >= i / WIDTH; pack--) {
        const Pack<E, WIDTH> values = tile.rows[i][pack];
#pragma unroll
        for (int j = WIDTH - 1; j >= 0; j--)
            if (pack * WIDTH + j > i)
                x[i] = x[i] - values.of[j] * x[pack * WIDTH + j];
        if (pack == i / WIDTH)
            x[i] = x[i] * values.of[i % WIDTH];
    }
}

// Solves for one right-hand side: each lane retains its row, and each unknown is broadcast as it is
// computed. Returns the condition estimate from the probe.
template <typename T, typename E, int N>
__device__ __forceinline__ float solve_single_rhs(const Tile<T, E, N> &tile, const E *b, int n,
                                                  int lane, E *out) {
    constexpr int WIDTH = Tile<T, E, N>::WIDTH;
    const int row_index = lane % N, source = tile.source_row[row_index];
    E x = source < n ? b[source] : E{T(0)}, probe = E{tile.probe[row_index]};
    const auto eliminate = [&](int k, E multiplier, bool applies) {
        const E unknown = shuffle_from_lane(x, k), probe_unknown = shuffle_from_lane(probe, k);
        if (applies)
            x = x - multiplier * unknown, probe = probe - multiplier * probe_unknown;
    };
#pragma unroll
    for (int pack = 0; pack < N / WIDTH; pack++) {
        const Pack<E, WIDTH> values = tile.rows[row_index][pack];
#pragma unroll
        for (int j = 0; j < WIDTH; j++)
            eliminate(pack * WIDTH + j, values.of[j], row_index > pack * WIDTH + j);
    }
#pragma unroll
    for (int pack = N / WIDTH - 1; pack >= 0; pack--) {
        const Pack<E, WIDTH> values = tile.rows[row_index][pack];
#pragma unroll
        for (int j = WIDTH - 1; j >= 0; j--) {
            if (row_index == pack * WIDTH + j)
                x = x * values.of[j], probe = probe * values.of[j];
            eliminate(pack * WIDTH + j, values.of[j], row_index < pack * WIDTH + j);
        }
    }
    if (lane < n)
        out[lane] = x;
    T norm = tile.column_scales[row_index] * get_magnitude(probe);
#pragma unroll
    for (int distance = N / 2; distance; distance /= 2)
        norm += __shfl_xor_sync(FULL_WARP, norm, distance);
    return norm >= 0 ? float(norm) : INFINITY;
}

// The kernel is latency-bound, so the float version is limited to 72 registers, for higher
// occupancy.
template <typename T, typename E, int N>
__global__ void __launch_bounds__(BLOCK_WARPS *WARP, sizeof(E) == sizeof(float) ? 14 : 1)
    solve_small(const __grid_constant__ SolveJob job) {
    __shared__ Tile<T, E, N> tiles[BLOCK_WARPS];
    Tile<T, E, N> &tile = tiles[threadIdx.x / WARP];
    const int64_t plane = (int64_t)blockIdx.x * BLOCK_WARPS + threadIdx.x / WARP;
    const int lane = threadIdx.x % WARP, n = (int)job.order, rhs_count = (int)job.rhs_count;
    if (plane >= job.plane_count)
        return;
    E x[N];
    const T scale =
        load_matrix(tile, (const E *)job.a + solve_get_a_plane(&job, plane) * n * n, n, lane, x);
    factor_matrix(tile, lane, lane < n ? scale * (T)solve_get_probe_element(lane) : 0, lane >= N,
                  x);

    const E *b =
        job.b ? (const E *)job.b + solve_get_b_plane(&job, plane) * n * rhs_count : nullptr;
    if (b && rhs_count == 1) {
        const float condition = solve_single_rhs(tile, b, n, lane, (E *)job.x + plane * n);
        if (lane == 0)
            job.condition[plane] = condition;
        return;
    }
    // The probe vector is an extra column after the last column of B.
    float condition = 0;
#pragma unroll 1
    for (int first = 0; first < rhs_count + (b != nullptr); first += WARP) {
        const int rhs_index = first + lane;
        __syncwarp();
        if (b) {
#pragma unroll
            for (int i = 0; i < N; i++) {
                const int source = tile.source_row[i];
                x[i] = rhs_index < rhs_count && source < n
                           ? *get_pitched_row(b + rhs_index, source, rhs_count)
                           : E{rhs_index == rhs_count ? tile.probe[i] : 0};
            }
        } else {
#pragma unroll
            for (int i = 0; i < N; i++)
                x[i] = E{T(tile.source_row[i] == rhs_index)};
        }
        solve_triangular(tile, x);
        E *out = (E *)job.x + plane * n * rhs_count + rhs_index;
        T norm = 0;
#pragma unroll
        for (int i = 0; i < N; i++) {
            norm += tile.column_scales[i] * get_magnitude(x[i]);
            if (i < n && rhs_index < rhs_count)
                *get_pitched_row(out, i, rhs_count) = x[i];
        }
        if (b ? rhs_index == rhs_count : rhs_index < n)
            condition = norm >= 0 ? float(b ? norm : norm * scale) : INFINITY;
    }
    const unsigned max_condition_bits = reduce_warp_max(get_leading_bits(condition));
    if (lane == 0)
        job.condition[plane] = __uint_as_float(max_condition_bits);
}

template <typename T, typename E>
static bool launch_solve(const SolveJob *job, Error *err) {
    const auto kernel = job->order <= 8    ? solve_small<T, E, 8>
                        : job->order <= 16 ? solve_small<T, E, 16>
                                           : solve_small<T, E, MAX_SMALL_ORDER>;
    kernel<<<count_launch_blocks(job->plane_count, BLOCK_WARPS), BLOCK_WARPS * WARP>>>(*job);
    return cuda_check_launch(err);
}

template <typename T>
static bool solve_batch(const SolveJob *job, Error *err) {
    return dtype_is_complex(job->dtype) ? launch_solve<T, Complex<T>>(job, err)
                                        : launch_solve<T, T>(job, err);
}

const SolveKernels *solve_get_cuda_kernels(Precision precision) {
    static const SolveKernels kernels[] = {{solve_batch<float>}, {solve_batch<double>}};
    return &kernels[precision];
}
