// The back-end interface of conv. Pointers are device pointers, and boxes are simplified.
#pragma once

#include "core/context.h"
#include "core/data/array/array.h"
#include "core/ops/conv/box.h"

// The block size at which the GPU filters lines entirely in on-chip memory.
enum { CONV_FUSED_BLOCK = 4096 };
// The maximum number of taps in a row, including alignment zeros, for the tensor-core kernel.
enum { CONV_TENSOR_WIDTH = 65 };

PORTABLE bool conv_tiling_is_fused(const ConvTiling *tiling) {
    return tiling->block[LAST_AXIS] == CONV_FUSED_BLOCK &&
           conv_count_elements(tiling->block) == CONV_FUSED_BLOCK;
}

typedef struct {
    Precision precision;
    const void *in;
    void *out;
    int64_t filter_stride; // elements from one filter's output to the next
    int pixel_bytes;       // size of an unsigned pixel in `in` (fused CPU pass only), else 0
} ConvData;

typedef bool ConvDirect(const ConvBox *box, const void *weights, const ConvData *data, Error *err);
ConvDirect conv_run_direct_cpu, conv_run_direct_cuda;

// The CPU can fuse the vertical and the horizontal pass over large planes.
bool conv_can_fuse_passes(const ConvBox boxes[2], Precision precision);
bool conv_fused_accepts_pixels(const ConvBox *vertical_pass);
bool conv_run_fused_cpu(const ConvBox boxes[2], const void *weights, const ConvData *data,
                        Error *err);

// An overlap-save plan with its kernels' spectra. It is the first member of each implementation.
typedef struct ConvFft ConvFft;
struct ConvFft {
    bool (*run)(ConvFft *self, const ConvData *data, Error *err);
    void (*destroy)(ConvFft *self);
};

// `blocks` is a complex (filters, block) host array, whose forward DFTs are the spectra. The
// function takes ownership of it, even on failure.
typedef ConvFft *ConvFftCreate(const ConvTiling *tiling, Array *blocks, Error *err);
ConvFftCreate conv_create_fft_cpu, conv_create_fft_cuda;
