// Richardson-Lucy iteration on one block of data, which stays on the device between steps.
#pragma once

#include "core/device_memory.h"
#include "core/ops/deconv/blur.h"
#include "core/ops/deconv/kernels.h"

// The peak memory use, in arrays the size of a block plus the kernel's halo.
enum { LUCY_ARRAY_COUNT = 10 };

typedef struct {
    Context context;
    const DeconvKernels *kernels;
    BlurShape shape;
    Blur *blur;
    Scratch data, ratio, prediction, estimate, correction, coverage;
    double floor;
} Lucy;

// The caller must call lucy_close, even on failure.
bool lucy_open(Lucy *self, const BlurShape *shape, const Context *context, Error *err);
// Initializes the estimate to `mean`. `data` is on the host, with values from 0 to `max_value`.
bool lucy_begin(Lucy *self, const void *data, double mean, double max_value, Error *err);
// Runs one iteration. `momentum` extrapolates the input of the next one.
bool lucy_step(Lucy *self, double momentum, Error *err);
// Crops the estimate to the extent of the data, and copies it to `out` on the host.
bool lucy_end(Lucy *self, void *out, Error *err);
void lucy_close(Lucy *self);
