// The layout of a batch of FFTs, on either device. No transform is scaled.
#pragma once

#include <stdint.h>

#include "core/data/array/dtype.h"

enum { FFT_MAX_RANK = 3 };

// The sign of the exponent.
typedef enum { FFT_FORWARD = -1, FFT_INVERSE = 1 } FftDirection;

typedef struct {
    int64_t size[FFT_MAX_RANK], batch; // sizes beyond the rank are 0
    Precision precision;
    int rank;
    // Complex only: the batch is the fastest axis. Otherwise each transform is contiguous.
    bool is_interleaved;
    // The samples are real, and a spectrum has size / 2 + 1 points along its last axis.
    bool is_real;
} FftShape;

static inline FftShape fft_make_1d_shape(int64_t size, int64_t batch_count, Precision precision) {
    const FftShape shape = {{size, 0, 0}, batch_count, precision, 1, false, false};
    return shape;
}

// Returns the number of samples in one transform or, if `is_spectrum`, of its spectrum's points.
static inline int64_t fft_count_points(const FftShape *shape, bool is_spectrum) {
    int64_t point_count = 1;
    for (int axis = 0; axis < shape->rank; axis++) {
        const bool is_halved = is_spectrum && shape->is_real && axis == shape->rank - 1;
        point_count *= is_halved ? shape->size[axis] / 2 + 1 : shape->size[axis];
    }
    return point_count;
}
