// Many small pairs on the GPU, in one launch.
//
// A thread slides a window of registers along a row of A, so two vector loads feed 32 products. The
// resident blocks of a multiprocessor hide each other's load latency. Device memory is the limit
// for pairs like 20x20 in 26x26, and shared memory for larger results.
#pragma once

#include "core/cuda/staging.cuh"
#include "core/ops/xcorr/cuda.cuh"

// Divides numbers below 2^16 by a multiplication.
struct Reciprocal {
    unsigned divisor, factor;
};

static Reciprocal make_reciprocal(int64_t divisor) {
    return {(unsigned)divisor, (unsigned)(INT32_MAX / divisor + 1)};
}

__device__ inline int divide_by_reciprocal(int number, Reciprocal reciprocal) {
    return __umulhi(2 * number, reciprocal.factor);
}

// A copy of an operand's rows to shared memory, in the widest words that the alignment allows.
struct RowCopy {
    int word_bytes, word_count;
    Reciprocal row;
    int64_t src_gap; // bytes from the end of a row to the next
    int dst_gap;
};

static RowCopy plan_row_copy(const void *data, int size, int64_t row_count, int64_t column_count,
                             int64_t src_pitch, int dst_pitch, int dst_start) {
    const int64_t offsets =
        (intptr_t)data | (column_count | src_pitch | dst_pitch | dst_start) * size | 16;
    const int word_bytes = (int)(offsets & -offsets);
    return {word_bytes, (int)(row_count * column_count * size / word_bytes),
            make_reciprocal(column_count * size / word_bytes), (src_pitch - column_count) * size,
            (int)(dst_pitch - column_count) * size};
}

template <int WORD_BYTES>
__device__ inline void stage_words(const RowCopy &copy, const void *src, void *dst) {
#pragma unroll 2
    for (int i = threadIdx.x; i < copy.word_count; i += blockDim.x) {
        const int row = divide_by_reciprocal(i, copy.row);
        stage_word<WORD_BYTES>((char *)dst + i * WORD_BYTES + row * copy.dst_gap,
                               (const char *)src + i * WORD_BYTES + row * copy.src_gap);
    }
}

__device__ inline void stage_rows(const RowCopy &copy, const void *src, void *dst) {
    if (copy.word_bytes == 16)
        stage_words<16>(copy, src, dst);
    else if (copy.word_bytes == 8)
        stage_words<8>(copy, src, dst);
    else
        stage_words<4>(copy, src, dst);
}

struct SmallJob {
    Surfaces surfaces;
    SmallLayout layout;
    RowCopy a_copy, b_copy; // of one slice of A; of all of B
    Reciprocal unit_count, row_partition_count, height, depth, width;
    int partition_taps;
};

template <typename T>
using Quad = Pack<T, TAP_GROUP>;

template <typename T>
__device__ inline void add_group(T (&sums)[UNIT_COLUMNS], const Quad<T> &first,
                                 const Quad<T> &second, const Quad<T> &third,
                                 const Quad<T> weights) {
#pragma unroll
    for (int t = 0; t < TAP_GROUP; t++)
#pragma unroll
        for (int c = 0; c < UNIT_COLUMNS; c++) {
            const int j = c + t;
            sums[c] += (j < 4 ? first : j < 8 ? second : third).of[j % 4] * weights.of[t];
        }
}

// Processes three groups per iteration, which rotates `p`, `q` and `r` back to their initial roles.
template <typename T>
__device__ inline void add_row(T (&sums)[UNIT_COLUMNS], const Quad<T> *a, const Quad<T> *b,
                               int group_count) {
    Quad<T> p = a[0], q = a[1], r;
#pragma unroll 1
    for (;; a += 3, b += 3, group_count -= 3) {
        r = a[2], add_group(sums, p, q, r, b[0]);
        if (group_count == 1)
            break;
        p = a[3], add_group(sums, q, r, p, b[1]);
        if (group_count == 2)
            break;
        q = a[4], add_group(sums, r, p, q, b[2]);
        if (group_count == 3)
            break;
    }
}

// The unit index varies fastest in y, then in z, then in x.
template <typename T>
__device__ inline void sum_partition(const SmallJob &job, int task, const T *a, const T *b,
                                     T *out) {
    const SmallLayout &layout = job.layout;
    const int depth = (int)job.surfaces.pairs.b[0], height = (int)job.surfaces.pairs.b[1];
    const int partition = divide_by_reciprocal(task, job.unit_count),
              unit = task - partition * layout.unit_count;
    const int tap_partition = divide_by_reciprocal(partition, job.row_partition_count),
              first_row = partition - tap_partition * layout.row_partition_count;
    const int slice = divide_by_reciprocal(unit, job.height), y = unit - slice * job.height.divisor;
    const int column_group = divide_by_reciprocal(slice, job.depth),
              z = slice - column_group * job.depth.divisor;
    const int first_tap = tap_partition * job.partition_taps,
              group_count = min(job.partition_taps, layout.taps - first_tap) / TAP_GROUP;
    a += (z * layout.span[1] + y) * layout.span[2] + column_group * UNIT_COLUMNS + first_tap;
    b += first_tap;
    T sums[UNIT_COLUMNS] = {};
#pragma unroll 1
    for (int kz = 0; kz < (group_count > 0 ? depth : 0);
         kz++, a += layout.span[1] * layout.span[2], b += height * layout.taps)
#pragma unroll 1
        for (int ky = first_row; ky < height; ky += layout.row_partition_count)
            add_row(sums, (const Quad<T> *)(a + ky * layout.span[2]),
                    (const Quad<T> *)(b + ky * layout.taps), group_count);
    Pack<T, UNIT_COLUMNS> packed_sums;
    memcpy(&packed_sums, sums, sizeof packed_sums);
    ((Pack<T, UNIT_COLUMNS> *)out)[task] = packed_sums;
}

// A block owns every gridDim.x-th pair. Dynamic shared memory holds the zero-padded A, then B, then
// the partial sums, (partitions, units, UNIT_COLUMNS), as SmallLayout describes; the padding is
// written once. A thread owns UNIT_COLUMNS adjacent outputs for one partition of B's taps, and
// after a barrier adds the partitions of every blockDim.x-th output. Warps have no separate role.
template <typename T>
__global__ void __launch_bounds__(SMALL_THREADS, sizeof(T) == 4 ? 4 : 2)
    sum_pairs(const __grid_constant__ SmallJob job) {
    extern __shared__ double2 shared_bytes[];
    const Pairs &pairs = job.surfaces.pairs;
    const SmallLayout &layout = job.layout;
    T *a = (T *)shared_bytes, *b = a + layout.a_size, *sums = b + layout.b_size;
    for (int i = threadIdx.x; i < (layout.a_size + layout.b_size) * sizeof(T) / 16; i += blockDim.x)
        shared_bytes[i] = {};
    __syncthreads();
    const int partition_count = layout.row_partition_count * layout.tap_partition_count,
              output_count = (int)xcorr_count_elements(pairs.out);
    T *corner = a +
                (layout.data_start[0] * layout.span[1] + layout.data_start[1]) * layout.span[2] +
                layout.data_start[2];
    for (int64_t plane = blockIdx.x; plane < pairs.plane_count; plane += gridDim.x) {
        const T *src =
            (const T *)job.surfaces.a + get_a_plane(&pairs, plane) * xcorr_count_elements(pairs.a);
#pragma unroll 1
        for (int z = 0; z < layout.data_size[0]; z++, src += pairs.a[1] * pairs.a[2])
            stage_rows(job.a_copy, src, corner + z * layout.span[1] * layout.span[2]);
        if (pairs.b_plane_count > 1 || plane == blockIdx.x)
            stage_rows(job.b_copy,
                       (const T *)job.surfaces.b +
                           get_b_plane(&pairs, plane) * xcorr_count_elements(pairs.b),
                       b);
        wait_for_staging();
#pragma unroll 1
        for (int task = threadIdx.x; task < layout.unit_count * partition_count; task += blockDim.x)
            sum_partition(job, task, a, b, sums);
        __syncthreads();
        T *out = (T *)job.surfaces.out + plane * output_count;
#pragma unroll 1
        for (int i = threadIdx.x; i < output_count; i += blockDim.x) {
            const int row = divide_by_reciprocal(i, job.width), x = i - row * job.width.divisor;
            const T *partial =
                sums +
                (x / UNIT_COLUMNS * job.height.divisor * job.depth.divisor + row) * UNIT_COLUMNS +
                x % UNIT_COLUMNS;
            T sum = 0;
#pragma unroll 1
            for (int partition = 0; partition < partition_count; partition++)
                sum += partial[partition * layout.unit_count * UNIT_COLUMNS];
            out[i] = sum;
        }
    }
}

template <typename T>
static bool sum_small(const Surfaces *surfaces, XcorrWorkspace *, Error *err) {
    const Pairs *pairs = &surfaces->pairs;
    Context context = {};
    context.device = DEVICE_CUDA, context.precision = type_precision<T>;
    SmallLayout layout = {};
    small_layout_plan(pairs, &context, &layout);
    const SmallJob job = {
        *surfaces,
        layout,
        plan_row_copy(surfaces->a, sizeof(T), layout.data_size[1], layout.data_size[2], pairs->a[2],
                      layout.span[2], layout.data_start[2]),
        plan_row_copy(surfaces->b, sizeof(T), pairs->b[0] * pairs->b[1], pairs->b[2], pairs->b[2],
                      layout.taps, 0),
        make_reciprocal(layout.unit_count),
        make_reciprocal(layout.row_partition_count),
        make_reciprocal(pairs->out[1]),
        make_reciprocal(pairs->out[0]),
        make_reciprocal(pairs->out[2]),
        (int)round_up(ceil_div(layout.taps, layout.tap_partition_count), TAP_GROUP)};
    const int bytes = (layout.a_size + layout.b_size + layout.sums_size) * sizeof(T);
    int resident_block_count = 1;
    cudaOccupancyMaxActiveBlocksPerMultiprocessor(&resident_block_count, sum_pairs<T>,
                                                  layout.thread_count, bytes);
    const int64_t block_count =
        min64(pairs->plane_count, (int64_t)resident_block_count * gpu_get_multiprocessor_count());
    sum_pairs<T><<<(unsigned)block_count, layout.thread_count, bytes>>>(job);
    return cuda_check_launch(err);
}
