// The direct sum on the tensor cores of a Hopper GPU, with single-precision accuracy.
//
// A row of taps is a band matrix, and its product with 16 input rows is 16 rows of sums. The cores
// multiply half-precision values, so a staged tile is scaled by a power of two and split in place
// into coarse halves and their fine residuals. The fine-by-fine product is omitted. The cores round
// toward zero, so each row of taps starts a new sum.
#include <cuda_fp16.h>

#include "core/ops/conv/cuda_tiles.cuh"

enum {
    THREAD_COUNT = WARP_COUNT * WARP,
    CHUNK_SIZE = 8, // columns of one matrix in shared memory
    WARP_ROWS = 16,
    WARP_CHUNKS = 8,
    MAX_SLICE_HEIGHT = 32,
};

// SPAN_CHUNKS is the number of input chunks that one chunk of sums reads.
template <int SPAN_CHUNKS>
struct Layout {
    static constexpr int WIDTH = CHUNK_SIZE * (SPAN_CHUNKS - 1) + 1; // taps
    static constexpr int CHUNK_COUNT = TILE_COLUMNS / CHUNK_SIZE + SPAN_CHUNKS - 1;
    static constexpr int PITCH = CHUNK_COUNT * CHUNK_SIZE + 4;  // in floats; avoids bank conflicts
    static constexpr int BAND = CHUNK_SIZE * (SPAN_CHUNKS + 1); // pairs of taps, in a row's table
};

// Two adjacent values in half precision (`coarse`), and their residuals (`fine`).
struct alignas(8) SplitPair {
    unsigned coarse, fine;
};

#if __CUDA_ARCH__ >= 900
__device__ inline SplitPair split_into_halves(float first, float second) {
    const __half2 coarse = __floats2half2_rn(first, second);
    const __half2 fine =
        __floats2half2_rn(first - __low2float(coarse), second - __high2float(coarse));
    return {(const unsigned &)coarse, (const unsigned &)fine};
}

// Reduces `input` and `weight` to their maxima over the block. Returns for each the exponent of the
// power of two that divides it to just below the largest half-precision value.
__device__ inline int2 reduce_scale_exponents(float input, float weight) {
    enum { FRACTION_BITS = 23, BIAS = 127, MAX_HALF_EXPONENT = 14 };
    __shared__ uint2 warp_maxima[WARP_COUNT];
    warp_maxima[threadIdx.x / WARP] = {__reduce_max_sync(FULL_WARP, __float_as_uint(input)),
                                       __reduce_max_sync(FULL_WARP, __float_as_uint(weight))};
    __syncthreads();
    const uint2 warp_max = warp_maxima[threadIdx.x % WARP_COUNT];
    const auto reduce_exponent = [](unsigned bits) {
        return max((int)(__reduce_max_sync(FULL_WARP, bits) >> FRACTION_BITS) - MAX_HALF_EXPONENT,
                   0) -
               BIAS;
    };
    return {reduce_exponent(warp_max.x), reduce_exponent(warp_max.y)};
}

// Converts each chunk of `tile` to 8 coarse halves followed by 8 fine ones. Entry d of a row of
// `table` holds taps d - 7 and d - 6. Returns the inverse of the product of both scales.
template <typename L>
__device__ inline float split_slice(const DirectJob<float> &job, const float *weights, int height,
                                    int row_count, float *tile, SplitPair *table) {
    const int tap_count = (int)job.box.taps[4];
    const auto get_chunk = [=](unsigned i) {
        return (float4 *)(tile + i / L::CHUNK_COUNT * L::PITCH + i % L::CHUNK_COUNT * CHUNK_SIZE);
    };
    float max_input = 0, max_weight = 0;
    for (int i = threadIdx.x; i < height * tap_count; i += THREAD_COUNT)
        max_weight = fmaxf(max_weight, fabsf(__ldg(weights + i)));
    wait_for_staging();
    for (unsigned i = threadIdx.x; i < 2 * row_count * L::CHUNK_COUNT; i += THREAD_COUNT) {
        const float4 v = get_chunk(i / 2)[i % 2];
        max_input =
            fmaxf(max_input, fmaxf(fmaxf(fabsf(v.x), fabsf(v.y)), fmaxf(fabsf(v.z), fabsf(v.w))));
    }
    const int2 exponents = reduce_scale_exponents(max_input, max_weight);
    const float scale = ldexpf(1, -exponents.x), weight_scale = ldexpf(1, -exponents.y);
    for (unsigned i = threadIdx.x; i < height * L::BAND; i += THREAD_COUNT) {
        const auto load_tap = [&](unsigned k) {
            return k < tap_count ? __ldg(weights + i / L::BAND * tap_count + k) * weight_scale : 0;
        };
        const int k = (int)(i % L::BAND) - (CHUNK_SIZE - 1) - job.leading_zero_count;
        table[i] = split_into_halves(load_tap(k), load_tap(k + 1));
    }
    for (unsigned i = threadIdx.x; i < row_count * L::CHUNK_COUNT; i += THREAD_COUNT) {
        float4 *chunk = get_chunk(i);
        const float4 u = chunk[0], v = chunk[1];
        const SplitPair a = split_into_halves(u.x * scale, u.y * scale),
                        b = split_into_halves(u.z * scale, u.w * scale),
                        c = split_into_halves(v.x * scale, v.y * scale),
                        d = split_into_halves(v.z * scale, v.w * scale);
        ((uint4 *)chunk)[0] = {a.coarse, b.coarse, c.coarse, d.coarse};
        ((uint4 *)chunk)[1] = {a.fine, b.fine, c.fine, d.fine};
    }
    __syncthreads();
    return ldexpf(1, exponents.x + exponents.y);
}

// One lane's part of the 16 rows of a chunk, in the operand layout of mma.
struct Fragment {
    unsigned coarse[2], fine[2];
};

// Lanes 0 to 15 pass the row addresses of the coarse halves, and the others those of the fine ones.
__device__ inline Fragment load_fragment(const float *row) {
    Fragment f;
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(f.coarse[0]), "=r"(f.coarse[1]), "=r"(f.fine[0]), "=r"(f.fine[1])
                 : "r"((unsigned)__cvta_generic_to_shared(row))
                 : "memory");
    return f;
}

// sums += a * a_taps + b * b_taps
__device__ inline void multiply_accumulate(float (&sums)[4], const unsigned (&a)[2],
                                           unsigned a_taps, const unsigned (&b)[2],
                                           unsigned b_taps) {
    asm("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 "
        "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
        : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
        : "r"(a[0]), "r"(a[1]), "r"(b[0]), "r"(b[1]), "r"(a_taps), "r"(b_taps));
}

__device__ inline void multiply_accumulate(float (&sums)[4], const unsigned (&a)[2],
                                           unsigned taps) {
    asm("mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 "
        "{%0, %1, %2, %3}, {%4, %5}, {%6}, {%0, %1, %2, %3};"
        : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
        : "r"(a[0]), "r"(a[1]), "r"(taps));
}

// A lane owns two columns of each chunk, in rows r and r + 8.
using Sums = float[WARP_CHUNKS][2][2];

template <int SPAN_CHUNKS>
__device__ inline void add_row(const float *row, const SplitPair *table, float inverse_scale,
                               Sums &sums) {
    SplitPair taps[SPAN_CHUNKS];
    Fragment in[WARP_CHUNKS + SPAN_CHUNKS - 1];
#pragma unroll
    for (int c = 0; c < SPAN_CHUNKS; c++)
        taps[c] = table[CHUNK_SIZE * c];
#pragma unroll
    for (int c = 0; c < COUNT_OF(in); c++) {
        in[c] = load_fragment(row + CHUNK_SIZE * c);
        if (const int n = c - (SPAN_CHUNKS - 1); n >= 0) {
            float row_sums[4] = {};
#pragma unroll
            for (int k = 0; k < SPAN_CHUNKS; k++)
                multiply_accumulate(row_sums, in[n + k].coarse, taps[k].fine, in[n + k].fine,
                                    taps[k].coarse);
#pragma unroll
            for (int k = 0; k < SPAN_CHUNKS; k++)
                multiply_accumulate(row_sums, in[n + k].coarse, taps[k].coarse);
#pragma unroll
            for (int i = 0; i < 4; i++)
                sums[n][i / 2][i % 2] += row_sums[i] * inverse_scale;
        }
    }
}

template <int SPAN_CHUNKS>
__device__ inline void convolve_tile(const DirectJob<float> &job) {
    using L = Layout<SPAN_CHUNKS>;
    extern __shared__ double2 shared_bytes[];
    SplitPair *table = (SplitPair *)shared_bytes;
    float *staged = (float *)(table + job.slice_height * L::BAND);
    const ConvBox &box = job.box;
    const OutputTile<float> tile(job, blockIdx.x);
    const int lane = threadIdx.x % WARP, warp = threadIdx.x / WARP;
    const int top = warp / 2 * WARP_ROWS, left = warp % 2 * WARP_CHUNKS * CHUNK_SIZE;
    const int row = lane / 4, column = lane % 4 * 2;

    Sums sums = {};
    for_each_input_plane(job, tile.plane, [&](const float *in, const float *weights) {
        for (int ky = 0; ky < box.taps[3]; ky += job.slice_height) {
            const int height = min(job.slice_height, (int)box.taps[3] - ky);
            const TileSource<float> source =
                tile.get_source(in, ky, -job.leading_zero_count, height);
            __syncthreads();
            stage_tile<L::WIDTH, L::PITCH>(box, source, staged);
            const float inverse_scale = split_slice<L>(job, weights + ky * box.taps[4], height,
                                                       source.row_count, staged, table);
            const float *lane_row = staged + (top + lane % WARP_ROWS) * L::PITCH + left +
                                    lane / WARP_ROWS * CHUNK_SIZE / 2;
#pragma unroll 1
            for (int k = 0; top < tile.row_count && k < height; k++)
                add_row<SPAN_CHUNKS>(lane_row + k * L::PITCH,
                                     table + k * L::BAND + column - row + CHUNK_SIZE - 1,
                                     inverse_scale, sums);
        }
    });
    // Adjacent lanes exchange sums, so that each stores four columns of one chunk.
    const bool is_odd_lane = lane % 2;
#pragma unroll
    for (int n = 0; n < WARP_CHUNKS; n += 2) {
        float outputs[2][4];
#pragma unroll
        for (int i = 0; i < 4; i++) {
            const float first = sums[n][i / 2][i % 2], second = sums[n + 1][i / 2][i % 2];
            const float exchanged = __shfl_xor_sync(FULL_WARP, is_odd_lane ? first : second, 1);
            outputs[i / 2][i % 2] = is_odd_lane ? exchanged : first;
            outputs[i / 2][2 + i % 2] = is_odd_lane ? second : exchanged;
        }
        tile.store_sums<WARP_ROWS / 2>(
            top + row, left + (n + is_odd_lane) * CHUNK_SIZE + column / 4 * 4, outputs);
    }
}
#endif

// A block owns one output tile of 64 rows by TILE_COLUMNS. A warp owns 16 rows by 64 columns of it,
// and a lane two columns of each chunk in two rows. Dynamic shared memory holds the tap table,
// (slice_height, BAND), then the staged input rows with a stride of PITCH floats. The tensor cores
// and shared memory limit the speed about equally.
template <int SPAN_CHUNKS>
__global__ void __launch_bounds__(THREAD_COUNT, SPAN_CHUNKS == 2 ? 3 : 2)
    convolve_on_tensor_cores(const __grid_constant__ DirectJob<float> job) {
#if __CUDA_ARCH__ >= 900
    convolve_tile<SPAN_CHUNKS>(job);
#else
    __trap();
#endif
}

template <int SPAN_CHUNKS = 2>
static void launch_tensor(const DirectJob<float> &job) {
    using L = Layout<SPAN_CHUNKS>;
    if constexpr (L::WIDTH < CONV_TENSOR_WIDTH)
        if (job.leading_zero_count + job.box.taps[4] > L::WIDTH)
            return launch_tensor<SPAN_CHUNKS + (SPAN_CHUNKS < 5 ? 1 : 2)>(job);
    const auto get_shared_bytes = [](int height) {
        return (int)(height * L::BAND * sizeof(SplitPair) +
                     (TILE_ROWS<float> + height - 1) * L::PITCH * sizeof(float));
    };
    allow_shared_memory(convolve_on_tensor_cores<SPAN_CHUNKS>, get_shared_bytes(MAX_SLICE_HEIGHT));
    convolve_on_tensor_cores<SPAN_CHUNKS>
        <<<job.tile_count, THREAD_COUNT, get_shared_bytes(job.slice_height)>>>(job);
}

void conv_launch_tensor(DirectJob<float> job) {
    job.slice_height = get_balanced_part_size(job.box.taps[3], MAX_SLICE_HEIGHT);
    job.leading_zero_count = (int)(job.box.origin[4] & 3);
    launch_tensor(job);
}

// On most other GPUs, three half-precision products are slower than one single-precision product.
bool conv_can_use_tensor_cores() {
    return gpu_get_code_version() == 90 &&
           gpu_get_attribute(cudaDevAttrComputeCapabilityMajor) == 9;
}
