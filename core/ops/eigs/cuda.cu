#include "core/cuda/runtime.cuh"

extern "C" {
#include "core/linalg/seeded.h"
#include "core/ops/eigs/kernels.h"
}

enum { BLOCK_THREADS = 256, ROW_THREADS = 8 };

// `A` is the matrix's element type. `E` is the block's: complex, real, or a pair of reals that is
// added and scaled like a complex number. ROW_THREADS threads compute each row.
template <typename A, typename E>
__global__ void multiply_rows(SparseProduct job, int width) {
    const int64_t row = ((int64_t)blockIdx.x * BLOCK_THREADS + threadIdx.x) / ROW_THREADS;
    if (row >= job.matrix.order)
        return;
    const int64_t first = job.matrix.starts[row];
    const int count = (int)(job.matrix.starts[row + 1] - first);
    const int32_t *columns = job.matrix.columns + first;
    const A *values = (const A *)job.matrix.values + first;
    for (int column = threadIdx.x % ROW_THREADS; column < width; column += ROW_THREADS) {
        const E *x = (const E *)job.x + column;
        E *y = (E *)job.y + row * width + column;
        E sum = x[row * width] * -job.shift;
#pragma unroll 4
        for (int entry = 0; entry < count; entry++)
            sum = sum + *get_pitched_row(x, columns[entry], width) * values[entry];
        *y = job.output_scale != 0 ? sum * job.scale + *y * job.output_scale : sum * job.scale;
    }
}

static bool multiply_sparse(const SparseProduct *job, Error *err) {
    using Pair = Complex<double>;
    const bool uses_pairs = job->matrix.part_count == 1 && job->width % 2 == 0;
    const auto kernel = job->matrix.part_count == 2 ? multiply_rows<Pair, Pair>
                        : uses_pairs                ? multiply_rows<double, Pair>
                                                    : multiply_rows<double, double>;
    kernel<<<count_launch_blocks(job->matrix.order, BLOCK_THREADS / ROW_THREADS), BLOCK_THREADS>>>(
        *job, (int)job->width >> uses_pairs);
    return cuda_check_launch(err);
}

static __global__ void fill_random_kernel(double *block, int64_t count) {
    const int64_t i = (int64_t)blockIdx.x * BLOCK_THREADS + threadIdx.x;
    if (i < count)
        block[i] = get_seeded_uniform(i) - 0.5;
}

static bool fill_random(double *block, int64_t count, Error *err) {
    fill_random_kernel<<<count_launch_blocks(count, BLOCK_THREADS), BLOCK_THREADS>>>(block, count);
    return cuda_check_launch(err);
}

const SparseKernels *sparse_get_cuda_kernels(void) {
    static const SparseKernels kernels = {multiply_sparse, fill_random};
    return &kernels;
}
