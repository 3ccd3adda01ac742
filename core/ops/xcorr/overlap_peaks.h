// Corrections to the highest Pearson coefficient, which takes no account of the overlap.
#pragma once

#include "core/ops/xcorr/correlator.h"

// A periodic input matches equally well at many lags. Replaces each peak with the local maximum of
// most overlap that is as significant and of similar height. Reads the correlator's surfaces.
[[nodiscard]] bool xcorr_resolve_ambiguous_peaks(const Correlator *correlator, SurfacePeak *peaks,
                                                 Error *err);

// Returns whether the surface has a negative peak that is clearly stronger than `peak`.
bool xcorr_is_inverted(const Pairs *pairs, const SurfacePeak *peak);

// Replaces each peak with that negative peak if it is a match, as when one input has the opposite
// polarity.
[[nodiscard]] bool xcorr_select_inverted_peaks(Correlator *correlator, SurfacePeak *peaks,
                                               Error *err);

// Returns whether uncorrelated white noise could reach the Pearson coefficient of `peak`.
bool xcorr_is_insignificant(const Pairs *pairs, const SurfacePeak *peak);

// Uses the peak of `coeff` where `pearson` is undefined: for a constant input, or instead of an
// insignificant peak if that of `coeff` has too short an overlap. Overwrites the surfaces.
[[nodiscard]] bool xcorr_fall_back_to_coeff(const Correlator *correlator, SurfacePeak *peaks,
                                            Error *err);
