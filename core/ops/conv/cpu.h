// Declarations shared by the CPU schedulers and their kernels (*.simd.c).
#pragma once

#include "core/fft/cpu.h"
#include "core/ops/conv/backend.h"

enum {
    DIRECT_ROWS = 3, // output rows that share each load: with 4 vectors each, 12 sums in registers
    DIRECT_COLUMNS = 128 // maximum columns per step, over all instruction sets
};

enum { MAX_PIXEL_TAPS = 129 };

// Output rows [first_row, end_row) and columns [first_column, end_column) of one plane of rows.
typedef struct {
    const ConvBox *box;
    const void *weights;
    const ConvData *data;
    int64_t plane, first_row, end_row, first_column, end_column;
    // Per-thread buffers, with one entry for each input row that DIRECT_ROWS output rows read in
    // each slice of the kernel.
    const void **lines; // (2, rows): the row's address, and the address that a step reads
    void *edges;        // (rows, DIRECT_COLUMNS + taps): boundary-extended copies
    const void *zeros;  // (columns of a task + DIRECT_COLUMNS + taps)
} DirectTask;

// A plane that is too narrow to vectorize is transposed, TRANSPOSED_ROWS rows at a time.
enum { MAX_TRANSPOSED_WIDTH = 44, TRANSPOSED_ROWS = 4 * DIRECT_COLUMNS };

static inline bool conv_box_is_transposed(const ConvBox *box) {
    // and needs no edge copies
    const bool fills_steps = box->taps[4] == 1 && box->out[4] % 32 == 0;
    return max64(box->in[4], box->out[4]) <= MAX_TRANSPOSED_WIDTH &&
           box->out[3] >= DIRECT_COLUMNS && !fills_steps;
}

// Returns the box that computes TRANSPOSED_ROWS rows from one transposed copy per kernel slice.
static inline ConvBox conv_box_transpose(const ConvBox *box) {
    return (ConvBox){
        .in = {1, box->taps[1], box->taps[2], box->in[4], TRANSPOSED_ROWS + box->taps[3] - 1},
        .out = {1, 1, 1, box->out[4], TRANSPOSED_ROWS},
        .taps = {1, box->taps[1], box->taps[2], box->taps[4], box->taps[3]},
        .origin = {0, 0, 0, box->origin[4], 0},
        .boundary = box->boundary};
}

typedef struct {
    void (*run)(const DirectTask *task);
    // The weights and buffers of `task` are those of the transposed box. `cuda_transfer` is scratch
    // for that box's input and output.
    void (*run_transposed)(const DirectTask *task, void *copies);
    // Runs a vertical pass over one plane of pixels, at least DIRECT_COLUMNS wide. `zeros` is one
    // row of zero pixels.
    void (*run_vertical_pixel_pass)(const ConvBox *box, const void *weights, const ConvData *data,
                                    const void *zeros);
} ConvDirectKernels;

const ConvDirectKernels *conv_get_direct_kernels(Precision precision);

// Returns whether each block is one column of a narrow plane, stored as a line without padding.
static inline bool conv_tiling_is_columns(const ConvTiling *tiling) {
    const ConvBox *box = &tiling->box;
    return conv_count_elements(tiling->block) == tiling->block[3] &&
           box->in[4] <= MAX_TRANSPOSED_WIDTH && box->origin[4] == 0 && box->out[4] == box->in[4];
}

// Returns the offset of `row` in a block, in the padded layout of cpu_fft_get_stride.
static inline int64_t get_block_row_start(const ConvTiling *tiling, int64_t row) {
    int64_t start = row * tiling->block[LAST_AXIS];
    for (int axis = LAST_AXIS - 1; row > 0; row /= tiling->block[axis--])
        start += row * CPU_FFT_PADDING;
    return start;
}

typedef struct {
    // Fills `block` from a pair of tiles, with real and imaginary parts swapped. `line` is scratch
    // for two rows.
    void (*gather_block)(const ConvTiling *tiling, const void *in, int64_t pair, void *block,
                         void *line);
    // Multiplies `spectrum` by `filter`. Both have their real and imaginary parts swapped.
    void (*multiply_spectra)(const void *spectrum, const void *filter, int64_t count,
                             void *product);
    void (*scatter_block)(const ConvTiling *tiling, const void *block, int64_t pair, void *out);
} ConvFftKernels;
