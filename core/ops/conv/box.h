// The real-valued operation to which every convolution is reduced:
// out[o] = sum_k weights[k] * in[o + origin + k],
// where `in` is extended by the boundary, and `weights` is the flipped kernel.
#pragma once

#include "core/data/array/boundary.h"

// The first axis indexes planes, and has one tap. The last axis is contiguous.
enum { CONV_AXES = 5, LAST_AXIS = CONV_AXES - 1 };

typedef struct {
    int64_t in[CONV_AXES], out[CONV_AXES], taps[CONV_AXES], origin[CONV_AXES];
    Boundary boundary;
} ConvBox;

PORTABLE int64_t conv_multiply_sizes(const int64_t *sizes, int first, int end) {
    int64_t product = 1;
    for (int axis = first; axis < end; axis++)
        product *= sizes[axis];
    return product;
}

PORTABLE int64_t conv_count_elements(const int64_t *sizes) {
    return conv_multiply_sizes(sizes, 0, CONV_AXES);
}

bool conv_box_is_identity_axis(const ConvBox *box, int axis);
bool conv_box_equal(const ConvBox *a, const ConvBox *b);

// Returns an equivalent box in which adjacent identity axes are merged.
ConvBox conv_box_simplify(const ConvBox *box);

// Overlap-save divides the output into tiles of size `hop`, each computed from one input block. Two
// real tiles are packed as the real and imaginary parts of one complex block.
typedef struct {
    ConvBox box;
    int64_t block[CONV_AXES], hop[CONV_AXES], count[CONV_AXES];
} ConvTiling;

// One row of a tile's block.
typedef struct {
    int64_t in, out; // row offsets; `in` is -1 for zeros, and `out` is -1 for a discarded row
    int64_t x;       // the tile's first output column
} TileRow;

PORTABLE TileRow conv_get_tile_row(const ConvTiling *tiling, int64_t tile, int64_t row) {
    const ConvBox *box = &tiling->box;
    TileRow tile_row = {0, 0, tile % tiling->count[LAST_AXIS] * tiling->hop[LAST_AXIS]};
    tile /= tiling->count[LAST_AXIS];
    int64_t in_stride = box->in[LAST_AXIS], out_stride = box->out[LAST_AXIS];
    bool is_zero = false, is_stored = true;
    for (int axis = LAST_AXIS - 1; axis >= 0; axis--) {
        if (tiling->count[axis] * tiling->block[axis] * box->in[axis] == 1 &&
            box->origin[axis] == 0)
            continue;
        const int64_t block_index = row % tiling->block[axis];
        const int64_t output_index = tile % tiling->count[axis] * tiling->hop[axis] + block_index;
        const int64_t index =
            boundary_map_index(box->boundary, output_index + box->origin[axis], box->in[axis]);
        is_zero |= index < 0;
        is_stored &= block_index < tiling->hop[axis] && output_index < box->out[axis];
        tile_row.in += index * in_stride, tile_row.out += output_index * out_stride;
        in_stride *= box->in[axis], out_stride *= box->out[axis];
        row /= tiling->block[axis], tile /= tiling->count[axis];
    }
    // A nonzero `tile` here is the missing second tile of the last pair.
    tile_row.in = is_zero || tile ? -1 : tile_row.in;
    tile_row.out = !is_stored || tile ? -1 : tile_row.out;
    return tile_row;
}
