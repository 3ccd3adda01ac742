// The second operand of a stage: a kernel, or the other input of a correlation.
#pragma once

#include "core/data/array/array.h"
#include "core/data/axes/sample_axis.h"

typedef struct {
    const char *name; // for messages
    // Materialized and finite, of any dtype. The stage operates on its trailing axes, and its
    // leading axes broadcast against the input's, as in NumPy.
    Array array;
    bool is_separable; // one 1-D kernel per axis: see core/ops/kernels/lines.h
    // The operand's start relative to the input's, in elements. Index 0 is the last axis.
    double offsets[MAX_DIMS];
} Operand;

// Whether the kernel's last axis is time, with a sample rate.
static inline bool kernel_is_impulse_response(const Array *kernel) {
    const Axis *axis = axes_get_from_end(&kernel->axes, 0);
    return axis_is_sample_axis(axis) && axis->unit[0];
}
