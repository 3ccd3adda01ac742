// Builds the named kernels, as float64 or complex128 arrays.
#pragma once

#include "core/data/dataset/dataset.h"

typedef enum {
    KERNEL_GAUSS,
    KERNEL_LOG,
    KERNEL_DOG,
    KERNEL_BOX,
    KERNEL_SOBEL_X,
    KERNEL_SOBEL_Y,
    KERNEL_LOWPASS,
    KERNEL_HIGHPASS,
    KERNEL_BANDPASS,
    KERNEL_ANALYTIC,
} KernelKind;

// In KernelKind's order, ending in nullptr.
extern const char *const kernel_names[];

enum { KERNEL_MAX_SIZES = 4 };

// One size for all axes, or one per axis in axis order. If `count` > 1, some sizes may be 0.
typedef struct {
    int count;
    Measure of[KERNEL_MAX_SIZES];
} KernelSizes;

typedef struct {
    KernelKind kind;
    KernelSizes values[2]; // sigmas or widths, or one or two ascending cut-offs
} NamedKernel;

// Builds `weights` with one axis for each of the last `dims` axes of `data`. A length without a
// unit is in samples, and a cut-off without a unit is in the unit of the sample rate.
bool named_kernel_build(const NamedKernel *kernel, int dims, const Dataset *data, Array *weights,
                        Error *err);

// Allocates `weights` as the dense expansion of `lines` (see lines.h). Fails if it is too large.
bool kernel_lines_multiply(const Array *lines, Array *weights, Error *err);

// Returns whether weights of `shape` are stored as lines: see lines.h.
bool named_kernel_is_in_lines(const NamedKernel *kernel, const Shape *shape);

// The named frequency filters, along one axis or several: filter.c.

// As named_kernel_build, for the kinds from KERNEL_LOWPASS on.
[[nodiscard]] bool kernel_build_filter(const NamedKernel *kernel, int dims, const Dataset *data,
                                       Array *weights, Error *err);
