// Overlap-save on the CPU. Each thread applies every filter to one pair of tiles at a time.
#include <omp.h>
#include <string.h>

#include "core/base/memory.h"
#include "core/cpu/simd.h"
#include "core/fft/long.h"
#include "core/ops/conv/cpu.h"

SIMD_TABLES(ConvFftKernels, conv_fft_kernels);

typedef struct {
    ConvFft base;
    const ConvFftKernels *kernels;
    ConvTiling tiling;
    LongFft fft;
    Array spectra; // (filters, block), with real and imaginary parts swapped
    int thread_count;
    int64_t point_count; // per block, including padding
    int64_t stride;      // aligned size of a block in bytes
    char *blocks;        // (threads, 3)
} CpuConv;

static bool run_convolution(ConvFft *base, const ConvData *data, Error *err) {
    (void)err;
    const CpuConv *self = (CpuConv *)base;
    const ConvTiling *tiling = &self->tiling;
    const int64_t point_count = self->point_count, size = get_real_size(data->precision);
#pragma omp parallel for num_threads(self->thread_count) schedule(dynamic)
    for (int64_t pair = 0; pair < ceil_div(conv_count_elements(tiling->count), 2); pair++) {
        char *staging = self->blocks + omp_get_thread_num() * 3 * self->stride;
        char *spectrum = staging + self->stride, *scratch = spectrum + self->stride;
        self->kernels->gather_block(tiling, data->in, pair, staging, spectrum);
        long_fft_run_to_permuted(&self->fft, staging, spectrum, 1);
        for (int64_t filter = 0, filter_count = self->spectra.shape.size[0]; filter < filter_count;
             filter++) {
            char *filtered =
                // the last filter reuses `spectrum`, to save cache
                filter + 1 < filter_count ? scratch : spectrum;
            self->kernels->multiply_spectra(
                spectrum, (char *)self->spectra.data + filter * point_count * 2 * size, point_count,
                staging);
            long_fft_run_from_permuted(&self->fft, staging, filtered, 1);
            self->kernels->scatter_block(tiling, filtered, pair,
                                         (char *)data->out + filter * data->filter_stride * size);
        }
    }
    return true;
}

static void destroy_convolution(ConvFft *base) {
    CpuConv *self = (CpuConv *)base;
    array_free(&self->spectra);
    long_fft_free(&self->fft);
    memory_free(self->blocks);
    memory_free(self);
}

// The kernels are real, so an offset of one real element swaps their real and imaginary parts.
static void transform_kernels(const CpuConv *self, const Array *blocks, const Shape *shape) {
    const int64_t size = dtype_get_size(blocks->dtype),
                  row_bytes = shape_get_last_size(shape) * size;
    const char *row = blocks->data;
    for (int64_t filter = 0; filter < blocks->shape.size[0]; filter++) {
        memset(self->blocks, 0, self->stride);
        for (int64_t i = 0; i < shape_get_element_count(shape) / shape_get_last_size(shape);
             i++, row += row_bytes)
            memcpy(self->blocks + get_block_row_start(&self->tiling, i) * size + size / 2, row,
                   row_bytes - size / 2);
        long_fft_run_to_permuted(&self->fft, self->blocks, self->blocks + self->stride, 1);
        memcpy((char *)self->spectra.data + filter * self->point_count * size,
               self->blocks + self->stride, self->point_count * size);
    }
}

static bool prepare_convolution(CpuConv *self, const Array *blocks, Error *err) {
    const Precision precision = dtype_get_precision(blocks->dtype);
    Shape shape = {CONV_AXES, {0}};
    memcpy(shape.size, self->tiling.block, sizeof self->tiling.block);
    shape.ndim -= conv_tiling_is_columns(&self->tiling);
    self->kernels = conv_fft_kernels[simd_get_level()][precision];
    self->point_count = cpu_fft_get_stride(&shape, -1);
    self->stride = round_up(self->point_count * dtype_get_size(blocks->dtype), 64);
    self->spectra =
        (Array){.dtype = blocks->dtype, .shape = {2, {blocks->shape.size[0], self->point_count}}};
    if (!array_alloc(&self->spectra, err) || !long_fft_plan(&self->fft, &shape, precision, err))
        return false;
    const int64_t max_thread_count =
        min64(omp_get_max_threads(), ceil_div(conv_count_elements(self->tiling.count), 2));
    self->thread_count =
        (int)max64(1, min64(max_thread_count, memory_get_available_bytes() / 4 / self->stride));
    self->blocks = memory_alloc_zeroed(3 * self->thread_count, self->stride, err);
    if (self->blocks)
        transform_kernels(self, blocks, &shape);
    return self->blocks != nullptr;
}

ConvFft *conv_create_fft_cpu(const ConvTiling *tiling, Array *blocks, Error *err) {
    CpuConv *self = memory_alloc(1, sizeof *self, err);
    if (self)
        *self = (CpuConv){.base = {run_convolution, destroy_convolution}, .tiling = *tiling};
    const bool ok = self && prepare_convolution(self, blocks, err);
    array_free(blocks);
    if (self && !ok)
        destroy_convolution(&self->base);
    return ok ? &self->base : nullptr;
}
