// A 4096-point FFT within one thread block, for kernels that keep their data on chip between a
// transform, a product and the inverse transform.
//
// Thread t of 256 holds points t + 256 j, j < 16, on input and on output. Three radix-16 passes run
// in registers, with two exchanges through 4096 complex numbers of shared memory. Shared memory
// bandwidth limits the speed.
#pragma once

#include "core/cuda/runtime.cuh"

enum {
    BLOCK_FFT_SIZE = 4096,
    BLOCK_FFT_THREADS = 256,
    BLOCK_FFT_RADIX = 16,
    BLOCK_FFT_TWIDDLES = BLOCK_FFT_SIZE + BLOCK_FFT_THREADS, // of the first pass, then the second
};

// Tabulates every twiddle factor, since products of a few would add rounding error.
template <typename T>
static __global__ void block_fft_make_twiddles(Complex<T> *twiddles) {
    const int k = blockIdx.x, t = threadIdx.x;
    const double turns = k < BLOCK_FFT_RADIX ? (double)(k * t) / BLOCK_FFT_SIZE
                                             : (double)(t / 16 * (t % 16)) / BLOCK_FFT_THREADS;
    twiddles[k * BLOCK_FFT_THREADS + t] = {(T)cospi(2 * turns), (T)sinpi(2 * turns)};
}

template <typename T>
static bool block_fft_prepare(GpuBuffer *twiddles, cudaStream_t stream, Error *err) {
    if (!gpu_reserve(twiddles, BLOCK_FFT_TWIDDLES * sizeof(Complex<T>), err))
        return false;
    block_fft_make_twiddles<<<BLOCK_FFT_TWIDDLES / BLOCK_FFT_THREADS, BLOCK_FFT_THREADS, 0,
                              stream>>>((Complex<T> *)twiddles->data);
    return cuda_check_launch(err);
}

template <typename T>
__device__ inline void inverse_dft4(Complex<T> &a, Complex<T> &b, Complex<T> &c, Complex<T> &d) {
    const Complex<T> even_sum = a + c, even_difference = a - c, odd_sum = b + d;
    const Complex<T> rotated = {d.im - b.im, b.re - d.re};
    a = even_sum + odd_sum;
    b = even_difference + rotated;
    c = even_sum - odd_sum;
    d = even_difference - rotated;
}

template <typename T>
__device__ inline void inverse_dft16(Complex<T> (&v)[16]) {
    constexpr T cosine = 0.92387953251128675613, sine = 0.38268343236508977173,
                sqrt_half = M_SQRT1_2;
#pragma unroll
    for (int a = 0; a < 4; a++)
        inverse_dft4(v[a], v[a + 4], v[a + 8], v[a + 12]);
    // Multiplies v[a + 4 k] by exp(2 pi i a k / 16).
    v[5] = v[5] * Complex<T>{cosine, sine};
    v[7] = v[7] * Complex<T>{sine, cosine};
    v[13] = v[13] * Complex<T>{sine, cosine};
    v[15] = v[15] * Complex<T>{-cosine, -sine};
    v[10] = {-v[10].im, v[10].re};
    v[6] = Complex<T>{v[6].re - v[6].im, v[6].re + v[6].im} * sqrt_half;
    v[9] = Complex<T>{v[9].re - v[9].im, v[9].re + v[9].im} * sqrt_half;
    v[11] = Complex<T>{-v[11].re - v[11].im, v[11].re - v[11].im} * sqrt_half;
    v[14] = Complex<T>{-v[14].re - v[14].im, v[14].re - v[14].im} * sqrt_half;
#pragma unroll
    for (int k = 0; k < 4; k++)
        inverse_dft4(v[4 * k], v[4 * k + 1], v[4 * k + 2], v[4 * k + 3]);
#pragma unroll
    for (int k = 0; k < 4; k++)
#pragma unroll
        for (int a = 0; a < k; a++) {
            const Complex<T> other = v[4 * k + a];
            v[4 * k + a] = v[4 * a + k];
            v[4 * a + k] = other;
        }
}

template <typename T>
__device__ inline void inverse_dft32(Complex<T> (&v)[32]) {
    constexpr T COSINES[] = {
        1,         0.98078528040323044913, 0.92387953251128675613, 0.83146961230254523708,
        M_SQRT1_2, 0.55557023301960222474, 0.38268343236508977173, 0.19509032201612826785,
        0}; // cos(2 pi k / 32)
    Complex<T> even[16], odd[16];
#pragma unroll
    for (int k = 0; k < 16; k++)
        even[k] = v[2 * k], odd[k] = v[2 * k + 1];
    inverse_dft16(even), inverse_dft16(odd);
#pragma unroll
    for (int k = 0; k < 16; k++) {
        Complex<T> rotated = k < 8 ? odd[k] : Complex<T>{-odd[k].im, odd[k].re};
        if (k % 8)
            rotated = rotated * Complex<T>{COSINES[k % 8], COSINES[8 - k % 8]};
        v[k] = even[k] + rotated, v[k + 16] = even[k] - rotated;
    }
}

// An unscaled inverse FFT. For the forward FFT, swap the real and imaginary parts before and after.
template <typename T>
__device__ inline void block_fft_inverse(Complex<T> (&v)[16], Complex<T> *shared,
                                         const Complex<T> *twiddles) {
    const int t = threadIdx.x, low = t % 16, high = t / 16;
    inverse_dft16(v);
    __syncthreads(); // the previous transform has been read
#pragma unroll
    for (int k = 0; k < 16; k++)
        shared[k * 256 + t] = k ? v[k] * load_read_only(twiddles + k * 256 + t) : v[k];
    __syncthreads();
    // private to this half warp in the second pass
    Complex<T> *half_warp_shared = shared + high * 256;
#pragma unroll
    for (int j = 0; j < 16; j++)
        v[j] = half_warp_shared[16 * j + low];
    inverse_dft16(v);
    __syncwarp();
    // The XOR swizzle avoids bank conflicts in the reads of the last pass.
#pragma unroll
    for (int k = 0; k < 16; k++)
        half_warp_shared[16 * k + (low ^ high)] =
            k ? v[k] * load_read_only(twiddles + BLOCK_FFT_SIZE + 16 * k + low) : v[k];
    __syncthreads();
#pragma unroll
    for (int j = 0; j < 16; j++)
        v[j] = shared[low * 256 + high * 16 + (j ^ low)];
    inverse_dft16(v);
}

// Computes an inverse DFT of each group of R consecutive elements of `v`.
template <int R, typename T>
__device__ inline void inverse_dfts(Complex<T> (&v)[BLOCK_FFT_RADIX]) {
    if constexpr (R == 16)
        inverse_dft16(v);
#pragma unroll
    for (int s = 0; s < BLOCK_FFT_RADIX && R > 1 && R < 16; s += R) {
        Complex<T> *w = v + s;
        if constexpr (R == 2) {
            const Complex<T> difference = w[0] - w[1];
            w[0] = w[0] + w[1], w[1] = difference;
        } else if constexpr (R == 4) {
            inverse_dft4(w[0], w[1], w[2], w[3]);
        } else if constexpr (R == 8) {
            constexpr T sqrt_half = M_SQRT1_2;
            inverse_dft4(w[0], w[2], w[4], w[6]), inverse_dft4(w[1], w[3], w[5], w[7]);
            const Complex<T> even[] = {w[0], w[2], w[4], w[6]};
            const Complex<T> odd[] = {w[1],
                                      Complex<T>{w[3].re - w[3].im, w[3].re + w[3].im} * sqrt_half,
                                      {-w[5].im, w[5].re},
                                      Complex<T>{-w[7].re - w[7].im, w[7].re - w[7].im} *
                                          sqrt_half};
#pragma unroll
            for (int k = 0; k < 4; k++)
                w[k] = even[k] + odd[k], w[k + 4] = even[k] - odd[k];
        }
    }
}

// Computes the 256-point inverse DFT of a half warp. Each thread's points have a stride of 16, on
// input and on output. `half_warp_shared` holds 256 elements.
template <typename T>
__device__ inline void inverse_dft256(Complex<T> (&v)[BLOCK_FFT_RADIX],
                                      Complex<T> *half_warp_shared, const Complex<T> *twiddles) {
    const int low = threadIdx.x % 16;
    inverse_dft16(v);
#pragma unroll
    for (int k = 0; k < BLOCK_FFT_RADIX; k++)
        half_warp_shared[16 * k + (low ^ k)] =
            k ? v[k] * load_read_only(twiddles + BLOCK_FFT_SIZE + 16 * k + low) : v[k];
    __syncwarp();
#pragma unroll
    for (int j = 0; j < BLOCK_FFT_RADIX; j++)
        v[j] = half_warp_shared[16 * low + (j ^ low)];
    __syncwarp();
    inverse_dft16(v);
}

// Like block_fft_inverse, for 16 / R lines of 256 R points each. On input, v[q] is point `column` +
// 256 (q % R) of line q / R, and each thread has a different `column`. On output, half warp h has
// line h / R, and v[j] is its point h % R + R (lane + 16 j). No thread may still be reading
// `shared`.
template <int R, typename T>
__device__ inline void block_fft_inverse_batch(Complex<T> (&v)[16], int column, Complex<T> *shared,
                                               const Complex<T> *twiddles) {
    inverse_dfts<R>(v);
#pragma unroll
    for (int q = 0; q < 16; q++)
        shared[q * 256 + column] =
            q % R ? v[q] * load_read_only(twiddles + q % R * (16 / R) * 256 + column) : v[q];
    __syncthreads();
    Complex<T> *half_warp_shared = shared + threadIdx.x / 16 * 256;
#pragma unroll
    for (int j = 0; j < 16; j++)
        v[j] = half_warp_shared[16 * j + threadIdx.x % 16];
    __syncwarp();
    inverse_dft256(v, half_warp_shared, twiddles);
}
