// Many small pairs on the CPU. Each vector lane processes a different pair, so all lanes are used
// at any pair size.
#pragma once

#include <omp.h>

#include "core/cpu/vector.h"
#include "core/ops/xcorr/backend.h"
#include "core/ops/xcorr/small.h"

enum { MAX_TILE_WIDTH = 9 }; // outputs summed at once: with a group of taps, they fill 16 registers

INLINE void add_tile(int width, Vector *out, const Vector *a, const Vector *b, int64_t tap_count) {
    Vector sums[MAX_TILE_WIDTH] = {};
    for (int64_t k = 0; k < tap_count; k += TAP_GROUP) {
        Vector weights[TAP_GROUP];
#pragma GCC unroll 4
        for (int t = 0; t < TAP_GROUP; t++) {
            weights[t] = b[k + t];
            KEEP_IN_REGISTER(weights[t]);
        }
#pragma GCC unroll 12
        for (int j = 0; j < width + TAP_GROUP - 1; j++) {
            Vector input = a[k + j];
            KEEP_IN_REGISTER(input);
#pragma GCC unroll 4
            for (int t = 0; t < TAP_GROUP; t++)
                if (j - t >= 0 && j - t < width)
                    sums[j - t] += input * weights[t];
        }
    }
#pragma GCC unroll 9
    for (int j = 0; j < width; j++)
        out[j] += sums[j];
}

// Correlates one row of B with one row of A, in tiles of nearly equal width.
INLINE void add_row(int count, Vector *out, const Vector *a, const Vector *b, int64_t tap_count) {
    for (int x = 0, tile_count = (count + MAX_TILE_WIDTH - 1) / MAX_TILE_WIDTH; tile_count > 0;
         tile_count--) {
        const int width = count - x > (MAX_TILE_WIDTH - 1) * tile_count ? MAX_TILE_WIDTH
                          : tile_count == 1 ? count - x
                                            : (count - x + tile_count - 1) / tile_count;
#pragma GCC unroll 9
        for (int constant_width = 1; constant_width <= MAX_TILE_WIDTH; constant_width++)
            if (width == constant_width)
                add_tile(constant_width, out + x, a + x, b, tap_count);
        x += width;
    }
}

typedef struct {
    const Pairs *pairs;
    const SmallLayout *layout;
    Vector *a, *b, *sums; // (a_size), (b_size), (a row of the result)
} Lanes;

static void sum_row(const Lanes *lanes, int64_t z, int64_t y) {
    const SmallLayout *layout = lanes->layout;
    const int64_t *taps = lanes->pairs->b;
    const int width = (int)lanes->pairs->out[AXIS_LAST];
    memset(lanes->sums, 0, width * sizeof *lanes->sums);
    for (int64_t kz = max64(0, layout->data_start[0] - z);
         kz < min64(taps[0], layout->data_start[0] + layout->data_size[0] - z); kz++)
        for (int64_t ky = max64(0, layout->data_start[1] - y);
             ky < min64(taps[1], layout->data_start[1] + layout->data_size[1] - y); ky++)
            add_row(width, lanes->sums,
                    lanes->a + ((z + kz) * layout->span[1] + y + ky) * layout->span[2],
                    lanes->b + (kz * taps[1] + ky) * layout->taps, layout->taps);
}

static void fill_lanes(Vector *dst, const Real *const *planes, int64_t start, int64_t count) {
    for (int64_t x = 0; x < count; x++) {
        Vector lane_values;
#pragma GCC unroll 16
        for (int lane = 0; lane < LANES; lane++)
            lane_values[lane] = planes[lane][start + x];
        dst[x] = lane_values;
    }
}

static void sum_lanes(const Surfaces *surfaces, const Lanes *lanes, int64_t first) {
    const Pairs *pairs = lanes->pairs;
    const SmallLayout *layout = lanes->layout;
    const int64_t used_lane_count = min64(LANES, pairs->plane_count - first),
                  size = xcorr_count_elements(pairs->out);
    const Real *a[LANES], *b[LANES];
    for (int lane = 0; lane < LANES; lane++) {
        const int64_t plane = first + min64(lane, used_lane_count - 1);
        a[lane] =
            (const Real *)surfaces->a + get_a_plane(pairs, plane) * xcorr_count_elements(pairs->a);
        b[lane] =
            (const Real *)surfaces->b + get_b_plane(pairs, plane) * xcorr_count_elements(pairs->b);
    }
    for (int64_t z = 0; z < layout->data_size[0]; z++)
        for (int64_t y = 0; y < layout->data_size[1]; y++)
            fill_lanes(
                lanes->a + layout->data_start[2] +
                    ((z + layout->data_start[0]) * layout->span[1] + y + layout->data_start[1]) *
                        layout->span[2],
                a, get_a_row_start(pairs, z, y), layout->data_size[2]);
    for (int64_t row = 0; row < pairs->b[0] * pairs->b[1]; row++)
        fill_lanes(lanes->b + row * layout->taps, b, row * pairs->b[2], pairs->b[2]);
    Real *out = (Real *)surfaces->out + first * size;
    for (int64_t z = 0; z < pairs->out[0]; z++)
        for (int64_t y = 0; y < pairs->out[1]; y++, out += pairs->out[2]) {
            sum_row(lanes, z, y);
            for (int64_t lane = 0; lane < used_lane_count; lane++)
                for (int64_t x = 0; x < pairs->out[2]; x++)
                    out[lane * size + x] = lanes->sums[x][lane];
        }
}

static bool sum_small(const Surfaces *surfaces, XcorrWorkspace *work, Error *err) {
    const Pairs *pairs = &surfaces->pairs;
    SmallLayout layout = {};
    small_layout_plan(pairs, &(Context){.precision = REAL_PRECISION}, &layout);
    const int64_t group_count = ceil_div(pairs->plane_count, LANES),
                  thread_count = min64(group_count, omp_get_max_threads()),
                  vectors_per_thread = layout.a_size + layout.b_size + pairs->out[AXIS_LAST];
    Vector *memory =
        scratch_reserve(&work->scratch, DEVICE_CPU,
                        thread_count * vectors_per_thread * (int64_t)sizeof *memory, err);
    if (!memory)
        return false;
#pragma omp parallel num_threads(thread_count)
    {
        Vector *thread_buffer = memset(memory + omp_get_thread_num() * vectors_per_thread, 0,
                                       vectors_per_thread * sizeof *thread_buffer);
        const Lanes lanes = {pairs, &layout, thread_buffer, thread_buffer + layout.a_size,
                             thread_buffer + layout.a_size + layout.b_size};
#pragma omp for schedule(static) nowait
        for (int64_t group = 0; group < group_count; group++)
            sum_lanes(surfaces, &lanes, group * LANES);
    }
    return true;
}
