// The descriptors by name. Only the registry and the planner's rewrites include this file.
#pragma once

#include "pipeline/options/operator.h"

extern const Operator cwt_operator, icwt_operator, stft_operator, istft_operator, spectrum_operator,
    ridges_operator, coherence_operator, dwt_operator, idwt_operator, threshold_operator,
    conv_operator, deconv_operator, xcorr_operator, align_operator, peaks_operator, find_operator,
    regions_operator, cut_operator, reduce_operator, normalize_operator, calc_operator,
    resample_operator, solve_operator, eigs_operator, pca_operator, convert_operator;
