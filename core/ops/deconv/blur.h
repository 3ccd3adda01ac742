// The valid-mode convolution that maps an estimate to the data, and its adjoint.
#pragma once

#include "core/ops/conv/plan.h"
#include "core/ops/pad/pad.h"

// Sizes are indexed from the last axis.
typedef struct {
    int64_t data[PAD_AXES], taps[PAD_AXES];
    const double *weights;     // the kernel, flipped, as in a ConvBox
    int64_t history[PAD_AXES]; // how many samples of the estimate precede the data
} BlurShape;

// The base struct, which is the first member of each implementation.
typedef struct Blur Blur;
struct Blur {
    bool (*run)(Blur *self, bool is_adjoint, void *in, void *out, Error *err);
    void (*destroy)(Blur *self);
    // The array sizes, which may include padding. The padding of the data is zeros.
    int64_t data[PAD_AXES], estimate[PAD_AXES];
};

// Both return nullptr on failure.
Blur *blur_create(const BlurShape *shape, const Context *context, Error *err);
Blur *blur_create_sliced(const BlurShape *shape, Precision precision, Error *err);

// Returns the estimated time of one forward and one adjoint convolution.
double blur_estimate_seconds(const BlurShape *shape, const Context *context);
