// A second search for the peak of two images, after a high-pass filter. A background that does not
// move with the scene, such as a vignette, biases the peak of the images themselves.
#pragma once

#include "core/ops/xcorr/correlator.h"

// Replaces each Pearson peak that a background has biased. Reads the correlator's operands and
// surfaces, and searches again only where a peak is broad.
[[nodiscard]] bool xcorr_correct_background_bias(const Correlator *correlator, SurfacePeak *peaks,
                                                 Error *err);
