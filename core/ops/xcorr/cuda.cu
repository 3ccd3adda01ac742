// The GPU's kernels, in both precisions.
#include "core/ops/xcorr/cuda_flow.cuh"
#include "core/ops/xcorr/cuda_overlaps.cuh"
#include "core/ops/xcorr/cuda_planes.cuh"
#include "core/ops/xcorr/cuda_small.cuh"
#include "core/ops/xcorr/cuda_spectra.cuh"
#include "core/ops/xcorr/cuda_windows.cuh"

template <typename T>
static const XcorrKernels kernels = {compute_moments<T>, subtract_means<T>,    sum_small<T>,
                                     sum_spectra<T>,     release_transforms,   divide_surfaces<T>,
                                     divide_windows<T>,  recompute_inexact<T>, build_sum_table<T>,
                                     divide_overlaps<T>, find_peaks<T>,        extract_windows<T>,
                                     deform_frame<T>};

const XcorrKernels *xcorr_get_cuda_kernels(Precision precision) {
    return precision == PRECISION_DOUBLE ? &kernels<double> : &kernels<float>;
}
