// Batched FFTs, forward or inverse and real or complex, on either device. The lower-level cpu.h and
// cuda.cuh are for kernels that run an FFT on their own thread or stream.
#pragma once

#include "core/base/device.h"
#include "core/base/error.h"
#include "core/fft/shape.h"

typedef struct Fft Fft;

struct Fft {
    // `in` and `out` are on the plan's device. They may be equal only if the samples are complex. A
    // real inverse overwrites `in`.
    bool (*run)(Fft *self, void *in, void *out, Error *err);
    void (*destroy)(Fft *self);
};

Fft *fft_plan_cpu(const FftShape *shape, FftDirection direction, Error *err);
Fft *fft_plan_cuda(const FftShape *shape, FftDirection direction, Error *err);

// Returns nullptr on failure. The caller releases the plan with its `destroy`.
static inline Fft *fft_plan(const FftShape *shape, FftDirection direction, Device device,
                            Error *err) {
    return FOR_DEVICE(device, fft_plan_cpu, fft_plan_cuda)(shape, direction, err);
}

// Plans a transform, runs it once, and destroys the plan.
static inline bool fft_run_once(const FftShape *shape, FftDirection direction, Device device,
                                void *in, void *out, Error *err) {
    Fft *fft = fft_plan(shape, direction, device, err);
    const bool ok = fft && fft->run(fft, in, out, err);
    if (fft)
        fft->destroy(fft);
    return ok;
}
