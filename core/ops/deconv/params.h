// The parameters of the deconv stage.
#pragma once

#include "core/data/dataset/operand.h"

typedef enum { DECONV_ACCELERATED, DECONV_LUCY, DECONV_WIENER } DeconvMethod;

typedef struct {
    const Operand *kernel;
    DeconvMethod method;
    int iteration_count;
    double balance; // regularization of DECONV_WIENER
} DeconvParams;
