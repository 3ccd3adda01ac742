// The CPU's kernels, for one instruction set and precision.
#include "core/ops/xcorr/cpu_flow.h"
#include "core/ops/xcorr/cpu_overlaps.h"
#include "core/ops/xcorr/cpu_planes.h"
#include "core/ops/xcorr/cpu_small.h"
#include "core/ops/xcorr/cpu_spectra.h"
#include "core/ops/xcorr/cpu_windows.h"

const XcorrKernels SIMD_VARIANT(xcorr_kernels) = {.compute_moments = compute_moments,
                                                  .subtract_means = subtract_means,
                                                  .sum_small = sum_small,
                                                  .sum_spectra = sum_spectra,
                                                  .release = release_transforms,
                                                  .divide_surfaces = divide_surfaces,
                                                  .divide_windows = divide_windows,
                                                  .recompute_inexact = recompute_inexact,
                                                  .build_sum_table = build_sum_table,
                                                  .divide_overlaps = divide_overlaps,
                                                  .find_peaks = find_peaks,
                                                  .extract_windows = extract_windows,
                                                  .deform_frame = deform_frame};
