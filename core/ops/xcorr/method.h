// Chooses how the sums of a correlation are made, by their estimated time.
#pragma once

#include "core/ops/conv/box.h"
#include "core/ops/xcorr/params.h"
#include "core/ops/xcorr/sections.h"

typedef enum {
    ENGINE_SMALL,   // many small pairs
    ENGINE_SPECTRA, // large pairs, or few lags of long ones
    ENGINE_CONV,    // B is small relative to A, and is applied as a filter
} Engine;

typedef struct {
    Engine engine;
    ConvMethod method; // direct or FFT
    Sections sections; // of ENGINE_SPECTRA
    double seconds;
} XcorrMethod;

XcorrMethod xcorr_choose_method(const Pairs *pairs, ConvMethod requested, bool whitens,
                                const Context *context);

// Returns the box of all planes with `all_planes`, and otherwise of one plane.
ConvBox xcorr_make_conv_box(const Pairs *pairs, bool all_planes);
