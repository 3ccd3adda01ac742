// The steps between the FFTs of overlap-save, on the CPU.
#include "core/cpu/vector.h"
#include "core/ops/conv/cpu.h"

static int64_t get_first_output_row(const ConvTiling *tiling, int64_t tile) {
    return tile / tiling->count[4] % tiling->count[3] * tiling->hop[3];
}

// Copies the column of `tile` to every second element of `dst`.
static void gather_column(const ConvTiling *tiling, const Real *restrict in, int64_t tile,
                          Real *restrict dst) {
    const int64_t count = tiling->block[3], width = tiling->box.in[4];
    const int64_t first = get_first_output_row(tiling, tile) + tiling->box.origin[3];
    for (int64_t row = 0; row < count;) {
        const TileRow tile_row = conv_get_tile_row(tiling, tile, row);
        const int64_t remaining_count = first + row < 0 ? 0 : tiling->box.in[3] - (first + row);
        const int64_t run_length = max64(1, min64(remaining_count, count - row));
        for (int64_t i = 0; i < run_length; i++)
            dst[2 * (row + i)] = tile_row.in < 0 ? 0 : in[tile_row.in + tile_row.x + i * width];
        row += run_length;
    }
}

static void scatter_column(const ConvTiling *tiling, const Real *restrict src, int64_t tile,
                           Real *restrict out) {
    const TileRow tile_row = conv_get_tile_row(tiling, tile, 0);
    const int64_t remaining_count = tiling->box.out[3] - get_first_output_row(tiling, tile);
    const int64_t count = tile_row.out < 0 ? 0 : min64(tiling->hop[3], remaining_count);
    for (int64_t i = 0, width = tiling->box.out[4]; i < count; i++)
        out[tile_row.out + tile_row.x + i * width] = src[2 * i];
}

static void gather_block(const ConvTiling *tiling, const void *in, int64_t pair, void *block,
                         void *line) {
    if (conv_tiling_is_columns(tiling)) {
        for (int part = 0; part < 2; part++)
            gather_column(tiling, in, 2 * pair + part, (Real *)block + 1 - part);
        return;
    }
    const ConvBox *box = &tiling->box;
    const int64_t width = tiling->block[LAST_AXIS], length = box->in[LAST_AXIS];
    for (int64_t row = 0; row < conv_multiply_sizes(tiling->block, 0, LAST_AXIS); row++) {
        const Real *parts[2];
        for (int part = 0; part < 2; part++) {
            const TileRow tile_row = conv_get_tile_row(tiling, 2 * pair + part, row);
            const Real *src = tile_row.in < 0 ? nullptr : (const Real *)in + tile_row.in;
            const int64_t first = tile_row.x + box->origin[LAST_AXIS];
            const bool is_inside = src && first >= 0 && first + width <= length;
            Real *copy = (Real *)line + part * width;
            if (!is_inside)
                boundary_read_line(copy, src, length, box->boundary, first, width, sizeof(Real));
            parts[part] = is_inside ? src + first : copy;
        }
        Complex *restrict dst = (Complex *)block + get_block_row_start(tiling, row);
        for (int64_t x = 0; x < width; x++)
            dst[x] = (Complex){parts[1][x], parts[0][x]};
    }
}

static void multiply_spectra(const void *spectrum, const void *filter, int64_t count,
                             void *product) {
    const Complex *restrict a = spectrum, *restrict b = filter;
    Complex *restrict dst = product;
    for (int64_t i = 0; i < count; i++)
        dst[i] = times((Complex){a[i].im, a[i].re}, (Complex){b[i].im, b[i].re});
}

static void scatter_block(const ConvTiling *tiling, const void *block, int64_t pair, void *out) {
    if (conv_tiling_is_columns(tiling)) {
        for (int part = 0; part < 2; part++)
            scatter_column(tiling, (const Real *)block + part, 2 * pair + part, out);
        return;
    }
    for (int64_t row = 0; row < conv_multiply_sizes(tiling->block, 0, LAST_AXIS); row++)
        for (int part = 0; part < 2; part++) {
            const TileRow tile_row = conv_get_tile_row(tiling, 2 * pair + part, row);
            if (tile_row.out < 0)
                continue;
            const Real *restrict src =
                (const Real *)block + 2 * get_block_row_start(tiling, row) + part;
            Real *restrict dst = (Real *)out + tile_row.out + tile_row.x;
            const int64_t count =
                min64(tiling->hop[LAST_AXIS], tiling->box.out[LAST_AXIS] - tile_row.x);
            for (int64_t x = 0; x < count; x++)
                dst[x] = src[2 * x];
        }
}

const ConvFftKernels SIMD_VARIANT(conv_fft_kernels) = {gather_block, multiply_spectra,
                                                       scatter_block};
