// Convolves a volume with a dense kernel by one 2-D FFT per slice and a direct sum of the spectra
// along z. This takes two fewer passes over memory than a 3-D FFT and its product, and no tiles
// overlap.
#include "core/cuda/runtime.cuh"

extern "C" {
#include "core/device_memory.h"
#include "core/fft/fft.h"
#include "core/fft/sizes.h"
#include "core/ops/deconv/blur.h"
}

enum { WARP_COUNT = 16 };
template <typename T>
constexpr int SLICES_PER_THREAD = 32 / sizeof(T);

struct SliceSums {
    const void *in, *kernel;
    void *out;
    int64_t point_count; // of a slice's spectrum
    int input_slice_count, output_slice_count, taps;
};

// `job.in`, `job.kernel` and `job.out` are complex (slices, points). A block owns WARP consecutive
// points of WARP_COUNT * SLICES_PER_THREAD output slices, and stages their inputs and gains in
// shared memory as [slice][lane], STAGED_TAPS taps at a time. A warp owns SLICES_PER_THREAD
// consecutive slices, and a lane one point of them, with a sliding window of inputs in registers.
// The kernel is compute-bound.
template <typename T, bool ADJOINT>
static __global__ void __launch_bounds__(WARP_COUNT *WARP, 2)
    sum_slices(const __grid_constant__ SliceSums job) {
    constexpr int THREAD_SLICES = SLICES_PER_THREAD<T>, STAGED_TAPS = 4 * THREAD_SLICES,
                  STAGED_SLICES = WARP_COUNT * THREAD_SLICES + STAGED_TAPS;
    __shared__ Complex<T> slices[STAGED_SLICES][WARP], gains[STAGED_TAPS][WARP];
    const int lane = threadIdx.x % WARP, warp = threadIdx.x / WARP;
    const int64_t point = (int64_t)blockIdx.x * WARP + lane,
                  clamped_point = min64(point, job.point_count - 1);
    const int first_block_slice = blockIdx.y * WARP_COUNT * THREAD_SLICES,
              first = first_block_slice + warp * THREAD_SLICES;
    Complex<T> sums[THREAD_SLICES] = {};
    for (int first_tap = 0; first_tap < job.taps; first_tap += STAGED_TAPS) {
        const int origin = first_block_slice + first_tap - (ADJOINT ? job.taps - 1 : 0);
        if (first_tap)
            __syncthreads();
#pragma unroll
        for (int i = warp; i < STAGED_SLICES + warp; i += WARP_COUNT)
            slices[i][lane] = (unsigned)(origin + i) < (unsigned)job.input_slice_count
                                  ? load_read_only((const Complex<T> *)job.in +
                                                   (origin + i) * job.point_count + clamped_point)
                                  : Complex<T>{};
#pragma unroll
        for (int i = warp; i < STAGED_TAPS + warp; i += WARP_COUNT) {
            const int tap = ADJOINT ? job.taps - 1 - first_tap - i : first_tap + i;
            gains[i][lane] = first_tap + i < job.taps
                                 ? load_read_only((const Complex<T> *)job.kernel +
                                                  tap * job.point_count + clamped_point)
                                 : Complex<T>{};
        }
        __syncthreads();
        // Taps outside [start, end) multiply only zeros.
        const int first_input_slice = origin + warp * THREAD_SLICES,
                  start =
                      max(0, 1 - THREAD_SLICES - first_input_slice) / THREAD_SLICES * THREAD_SLICES,
                  end = min(min(STAGED_TAPS, job.taps - first_tap),
                            job.input_slice_count - first_input_slice);
        if (first >= job.output_slice_count || start >= end)
            continue;
        Complex<T> window[THREAD_SLICES];
#pragma unroll
        for (int e = 0; e < THREAD_SLICES - 1; e++)
            window[e] = slices[warp * THREAD_SLICES + start + e][lane];
#pragma unroll 1
        for (int run = start; run < end; run += THREAD_SLICES)
#pragma unroll
            for (int k = 0; k < THREAD_SLICES; k++) {
                window[(k + THREAD_SLICES - 1) % THREAD_SLICES] =
                    slices[warp * THREAD_SLICES + run + k + THREAD_SLICES - 1][lane];
                const Complex<T> gain = gains[run + k][lane];
                const T re = gain.re, im = ADJOINT ? gain.im : -gain.im;
#pragma unroll
                for (int e = 0; e < THREAD_SLICES; e++) {
                    const Complex<T> value = window[(k + e) % THREAD_SLICES];
                    sums[e] = {fma(-value.im, im, fma(value.re, re, sums[e].re)),
                               fma(value.im, re, fma(value.re, im, sums[e].im))};
                }
            }
    }
#pragma unroll
    for (int e = 0; e < THREAD_SLICES; e++)
        if (first + e < job.output_slice_count && point < job.point_count)
            ((Complex<T> *)job.out)[(first + e) * job.point_count + point] = sums[e];
}

struct SlicedBlur {
    Blur blur;
    int64_t point_count;
    int taps;
    Scratch kernel, spectra[2]; // of the estimate, and of the data
    Fft *ffts[2][2];            // [estimate, data][forward, inverse]
};

template <typename T>
static bool run_blur(Blur *blur, bool is_adjoint, void *in, void *out, Error *err) {
    SlicedBlur *self = (SlicedBlur *)blur;
    const int slice_counts[] = {(int)blur->estimate[2], (int)blur->data[2]},
              input_side = is_adjoint, output_side = !input_side;
    Fft *forward = self->ffts[input_side][0], *inverse = self->ffts[output_side][1];
    if (!forward->run(forward, in, self->spectra[input_side].data, err))
        return false;
    const auto kernel = is_adjoint ? sum_slices<T, true> : sum_slices<T, false>;
    const SliceSums job = {self->spectra[input_side].data,
                           self->kernel.data,
                           self->spectra[output_side].data,
                           self->point_count,
                           slice_counts[input_side],
                           slice_counts[output_side],
                           self->taps};
    kernel<<<dim3(
                 count_launch_blocks(self->point_count, WARP),
                 count_launch_blocks(slice_counts[output_side], WARP_COUNT * SLICES_PER_THREAD<T>)),
             WARP_COUNT * WARP>>>(job);
    return cuda_check_launch(err) &&
           inverse->run(inverse, self->spectra[output_side].data, out, err);
}

static void destroy_blur(Blur *blur) {
    SlicedBlur *self = (SlicedBlur *)blur;
    scratch_free(&self->kernel);
    for (int side = 0; side < 2; side++) {
        scratch_free(&self->spectra[side]);
        for (Fft *fft : self->ffts[side])
            if (fft)
                fft->destroy(fft);
    }
    memory_free(self);
}

// Uses `self->spectra[0]` as scratch for the padded kernel.
static bool transform_kernel(SlicedBlur *self, const BlurShape *shape, FftShape slices,
                             Error *err) {
    const int64_t count = conv_multiply_sizes(shape->taps, 0, PAD_AXES),
                  size = dtype_get_size(precision_get_real_dtype(slices.precision));
    Array weights = {};
    weights.dtype = DTYPE_F64, weights.shape = {1, {count}};
    if (!array_alloc(&weights, err))
        return false;
    for (int64_t i = 0; i < count; i++)
        ((double *)weights.data)[i] = shape->weights[i] / (double)fft_count_points(&slices, false);
    const Padding padding = {1,
                             {shape->taps[0], shape->taps[1], self->taps},
                             {slices.size[1], slices.size[0], self->taps},
                             {},
                             BOUNDARY_ZERO,
                             array_move_to_device(&weights,
                                                  precision_get_real_dtype(slices.precision),
                                                  DEVICE_CUDA, err),
                             self->spectra[0].data};
    slices.batch = self->taps;
    Fft *fft = nullptr;
    const bool ok = padding.from && pad_planes_cuda(&padding, slices.precision, err) &&
                    scratch_reserve(&self->kernel, DEVICE_CUDA,
                                    self->taps * self->point_count * 2 * size, err) &&
                    (fft = fft_plan_cuda(&slices, FFT_FORWARD, err)) &&
                    fft->run(fft, padding.to, self->kernel.data, err);
    if (fft)
        fft->destroy(fft);
    array_free(&weights);
    return ok;
}

Blur *blur_create_sliced(const BlurShape *shape, Precision precision, Error *err) {
    SlicedBlur *self = (SlicedBlur *)memory_alloc_zeroed(1, sizeof *self, err);
    if (!self)
        return nullptr;
    const int64_t width = fft_get_gpu_size(shape->data[0] + shape->taps[0] - 1),
                  height = fft_get_gpu_size(shape->data[1] + shape->taps[1] - 1);
    self->blur = {precision == PRECISION_SINGLE ? run_blur<float> : run_blur<double>,
                  destroy_blur,
                  {width, height, shape->data[2]},
                  {width, height, shape->data[2] + shape->taps[2] - 1}};
    FftShape slices = {{height, width}, 0, precision, 2, false, true};
    self->point_count = fft_count_points(&slices, true), self->taps = (int)shape->taps[2];
    bool ok = true;
    for (int side = 0; ok && side < 2; side++) {
        slices.batch = (side ? self->blur.data : self->blur.estimate)[2];
        ok = scratch_reserve(&self->spectra[side], DEVICE_CUDA,
                             slices.batch * self->point_count *
                                 dtype_get_size(precision_get_complex_dtype(precision)),
                             err) &&
             (self->ffts[side][0] = fft_plan_cuda(&slices, FFT_FORWARD, err)) &&
             (self->ffts[side][1] = fft_plan_cuda(&slices, FFT_INVERSE, err));
    }
    if (ok && transform_kernel(self, shape, slices, err))
        return &self->blur;
    destroy_blur(&self->blur);
    return nullptr;
}
