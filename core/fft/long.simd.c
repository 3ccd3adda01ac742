#include "core/fft/long.h"
#include "core/cpu/vector.h"

INLINE Complex apply_twiddle(Complex point, bool has_fine, const Complex *fine, int64_t index,
                             bool has_coarse, Complex coarse) {
    if (has_fine)
        point = times(point, fine[index]);
    return has_coarse ? times(point, coarse) : point;
}

INLINE void run_radix4_specialized(const Radix4Run *run, bool twiddle_first, bool has_fine,
                                   bool has_coarse) {
    Complex *line = run->first, coarse[3] = {};
    const Complex *restrict fine = run->fine;
    const int64_t quarter = run->quarter, count = run->count, fine_stride = run->fine_stride;
    for (int64_t k = 0; has_coarse && k < 3; k++)
        coarse[k] = (Complex){(Real)run->coarse[2 * k], (Real)run->coarse[2 * k + 1]};
    INDEPENDENT_ITERATIONS
    for (int64_t j = 0; j < count; j++) {
        Complex a = line[j], b = line[quarter + j], c = line[2 * quarter + j],
                d = line[3 * quarter + j];
        if (twiddle_first) {
            b = apply_twiddle(b, has_fine, fine, j, has_coarse, coarse[0]);
            c = apply_twiddle(c, has_fine, fine, fine_stride + j, has_coarse, coarse[1]);
            d = apply_twiddle(d, has_fine, fine, 2 * fine_stride + j, has_coarse, coarse[2]);
        }
        const Complex even = {a.re + c.re, a.im + c.im}, odd = {b.re + d.re, b.im + d.im};
        const Complex difference = {a.re - c.re, a.im - c.im}, rotated = {d.im - b.im, b.re - d.re};
        a = (Complex){even.re + odd.re, even.im + odd.im},
        b = (Complex){difference.re + rotated.re, difference.im + rotated.im};
        c = (Complex){even.re - odd.re, even.im - odd.im},
        d = (Complex){difference.re - rotated.re, difference.im - rotated.im};
        if (!twiddle_first) {
            b = apply_twiddle(b, has_fine, fine, j, has_coarse, coarse[0]);
            c = apply_twiddle(c, has_fine, fine, fine_stride + j, has_coarse, coarse[1]);
            d = apply_twiddle(d, has_fine, fine, 2 * fine_stride + j, has_coarse, coarse[2]);
        }
        line[j] = a, line[quarter + j] = b, line[2 * quarter + j] = c, line[3 * quarter + j] = d;
    }
}

INLINE void run_radix4(const Radix4Run *run, bool twiddle_first) {
    if (!run->coarse)
        run_radix4_specialized(run, twiddle_first, true, false);
    else if (!run->fine)
        run_radix4_specialized(run, twiddle_first, false, true);
    else
        run_radix4_specialized(run, twiddle_first, true, true);
}

static void run_split_step(const Radix4Run *run) {
    run_radix4(run, false);
}

static void run_join_step(const Radix4Run *run) {
    run_radix4(run, true);
}

const LongFftKernels SIMD_VARIANT(long_fft_kernels) = {run_split_step, run_join_step};
