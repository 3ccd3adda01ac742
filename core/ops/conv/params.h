// The parameters of the conv stage.
#pragma once

#include "core/context.h"
#include "core/data/array/boundary.h"
#include "core/data/dataset/dataset.h"
#include "core/data/dataset/operand.h"

enum { CONV_MAX_DIMS = 4 };

typedef enum { CONV_SAME, CONV_FULL, CONV_VALID } ConvMode;
typedef enum { METHOD_AUTO, METHOD_DIRECT, METHOD_FFT } ConvMethod;

// The names are in enum order, and end with nullptr.
extern const char *const conv_mode_names[], *const conv_method_names[];

typedef struct {
    const Operand *kernels; // several add a leading axis, and may differ in size under CONV_SAME
    int kernel_count;
    ConvMode mode;
    Boundary boundary;
    ConvMethod method;
    // An optional array of `kernel_count` flags. A true entry overrides `boundary` with
    // BOUNDARY_SYMMETRIC for that kernel.
    const bool *is_symmetric;
    bool is_psf; // the centre of K taps is at K / 2, and not at (K - 1) / 2
} ConvParams;
