#include "core/data/lazy/tile_shape.h"

#include <omp.h>

#include "core/base/memory.h"
#include "core/base/numbers.h"
#include "core/data/array/broadcast.h"
#include "core/data/array/view.h"
#include "core/data/lazy/tiling.h"

enum {
    HALO_FACTOR = 4,         // a tile is this many times its halo, if memory allows
    THREAD_BYTES = 2 << 20,  // tile bytes per CPU thread, which fit in cache
    MAX_TILE_THREADS = 4,    // more threads share the same tile, since its buffers are new memory
    UPLOAD_BYTES = 32 << 20, // the size of a tile that is copied to the GPU
};

// Returns the total halo along one axis, in output elements.
static int64_t get_halo_size(const LocalOperator *local, int reverse_index) {
    const Halo *halo = &local->halos[reverse_index];
    return (halo->before + halo->after) * halo->output_step / halo->input_step;
}

int local_find_outermost_halo(const LocalOperator *local, const Array *input) {
    int reverse_index = input->shape.ndim - 1;
    while (reverse_index >= 0 && local_get_overlap(local, &input->shape, reverse_index) == 0)
        reverse_index--;
    return reverse_index;
}

static int64_t get_preferred_bytes(const LocalOperator *local, const Array *input) {
    const bool is_on_device = array_get_device(input) == local->device;
    if (is_on_device && (array_is_stream(input) || array_is_computed_on(input, local->device)))
        return array_get_constraints(input).preferred_bytes;
    if (local->device == DEVICE_CUDA)
        return UPLOAD_BYTES;
    return THREAD_BYTES * min64(omp_get_max_threads(), MAX_TILE_THREADS);
}

// Returns the bytes of an output tile that is `ratio` times its input. Each tile has a fixed cost,
// so one may span several small tiles of the input, within the size of a file's tile.
static int64_t get_decimated_tile_bytes(const Array *input, double ratio) {
    enum { MEMORY_FRACTION = 16 };
    const int64_t tile_bytes = array_get_tile_bytes(input);
    const int64_t max_bytes =
        min64(FILE_TILE_BYTES, memory_get_available_bytes() / MEMORY_FRACTION);
    const int64_t input_bytes = max64(tile_bytes, max_bytes);
    return min64(tile_bytes, 1 + (int64_t)((double)input_bytes * ratio));
}

TileConstraints local_get_constraints(const LocalOperator *local, const Array *input) {
    TileConstraints constraints = array_get_constraints(input);
    constraints.preferred_bytes = get_preferred_bytes(local, input);
    const int outermost = local_find_outermost_halo(local, input);
    const Shape *shape = &local->output_shape;
    if (outermost < 0 && shape_equal(shape, &input->shape))
        return constraints;

    const Halo *last = local->halos;
    const double ratio = (double)last->output_step / (double)last->input_step;
    if (ratio < 1)
        constraints.preferred_bytes = get_decimated_tile_bytes(input, ratio);
    constraints.min_columns =
        max64((int64_t)((double)constraints.min_columns * ratio),
              HALO_FACTOR * max64(get_halo_size(local, 0), last->output_step));
    constraints.granularity = 0;
    if (array_is_stream(input) || shape_get_last_size(shape) == UNKNOWN_LENGTH)
        return constraints;
    const int64_t input_layer =
        max64(constraints.layer_size, array_get_constraints(input).granularity);
    constraints.layer_size =
        input_layer / shape_get_last_size(&input->shape) * shape_get_last_size(shape);
    if (outermost <= 0)
        return constraints;
    const int64_t stride = shape_get_stride(shape, shape->ndim - 1 - outermost);
    const int64_t min_thickness =
        max64(HALO_FACTOR * get_halo_size(local, outermost), local->halos[outermost].output_step);
    const int64_t thickness = min64(shape_get_size_from_end(shape, outermost), min_thickness);
    constraints.layer_size = max64(constraints.layer_size, thickness * stride);
    if (!array_has_random_access(input))
        constraints.granularity = stride;
    return constraints;
}

typedef struct {
    const LocalOperator *local;
    const Array *input;
    Shape region, tile;
    int64_t max_bytes;
} TileSearch;

static int64_t *get_size(Shape *shape, int reverse_index) {
    return &shape->size[shape->ndim - 1 - reverse_index];
}

// The input boxes of a sequential array must advance in its order.
static bool can_split(const TileSearch *search, int reverse_index) {
    if (array_has_random_access(search->input))
        return true;
    if (array_is_stream(search->input) || shape_get_row_count(&search->input->shape) == 1)
        return reverse_index == 0;
    return reverse_index >= local_find_outermost_halo(search->local, search->input);
}

// Whether the input's rows are made together, so that splitting between them repeats work.
static bool prefers_strips(const TileSearch *search) {
    const Array *input = search->input;
    const TileConstraints constraints = array_get_constraints(input);
    if (array_is_stream(input))
        return true;
    return input->producer && input->producer->is_computed && constraints.granularity <= 1 &&
           (constraints.layer_size > 0 || local_find_outermost_halo(search->local, input) > 0);
}

// A layer of the input is decoded as one unit, so tiles must not share one unless a window buffers
// it.
static int64_t get_preferred_count(const TileSearch *search, int64_t preferred_bytes) {
    const int64_t count = preferred_bytes / dtype_get_size(search->local->output_dtype);
    const Producer *producer = search->input->producer;
    if (!producer || producer->is_computed || producer->is_window)
        return count;
    const TileConstraints constraints = local_get_constraints(search->local, search->input);
    const int64_t layer_size = max64(1, max64(constraints.layer_size, constraints.granularity));
    return max64(layer_size, count - count % layer_size);
}

// Shortens the tile, from its outermost axis on, so that it stays one run of the region if it can.
static void fit_cache(TileSearch *search, int64_t preferred_bytes) {
    const LocalOperator *local = search->local;
    const int64_t max_count = get_preferred_count(search, preferred_bytes);
    const int outermost = prefers_strips(search) ? 0 : search->tile.ndim - 1;
    for (int reverse_index = outermost;
         reverse_index >= 0 && shape_get_element_count(&search->tile) > max_count;
         reverse_index--) {
        if (!can_split(search, reverse_index))
            continue;
        const int64_t step = local->halos[reverse_index].output_step;
        int64_t *size = get_size(&search->tile, reverse_index);
        int64_t min_size = max64(1, HALO_FACTOR * get_halo_size(local, reverse_index));
        if (reverse_index == 0)
            min_size = max64(min_size, array_get_constraints(search->input).min_columns);
        const int64_t fitting_size = max_count / (shape_get_element_count(&search->tile) / *size);
        *size = min64(*size, round_up(max64(min_size, fitting_size), step));
        if (*size > 1)
            return;
    }
}

static int64_t get_layer_bytes(const TileSearch *search) {
    const LocalOperator *local = search->local;
    const int reverse_index = local->plane_dims - 1;
    return shape_get_size_from_end(&search->tile, reverse_index) *
           dtype_get_size(local->output_dtype) *
           shape_get_stride(&local->output_shape, local->output_shape.ndim - 1 - reverse_index);
}

static bool fits_memory(const TileSearch *search) {
    const LocalOperator *local = search->local;
    const Shape input = local_get_input_shape(local, &search->input->shape, &search->tile);
    if (local->fits_memory)
        return local->fits_memory(local, &input, get_layer_bytes(search));
    return shape_get_element_count(&input) * dtype_get_size(local->input_dtype) +
               shape_get_element_count(&search->tile) * dtype_get_size(local->output_dtype) <=
           search->max_bytes;
}

// A tile much smaller than its halo saves no more memory.
static bool can_shrink(const TileSearch *search, int reverse_index) {
    enum { MAX_HALO_RATIO = 8 };
    const int64_t min_size = max64(search->local->halos[reverse_index].output_step,
                                   get_halo_size(search->local, reverse_index) / MAX_HALO_RATIO);
    return can_split(search, reverse_index) &&
           shape_get_size_from_end(&search->tile, reverse_index) > min_size;
}

// The axis along which splitting repeats the least work; -1 if none can be split.
static int choose_split_axis(const TileSearch *search) {
    const LocalOperator *local = search->local;
    // A consumer in C order holds two layers of fixed tiles, which must leave most memory for the
    // tiles.
    const int layer_axis = local->plane_dims - 1;
    if (local->fits_memory && get_layer_bytes(search) > memory_get_available_bytes() / 6 &&
        shape_get_size_from_end(&search->tile, layer_axis) > 1)
        return layer_axis;
    if (prefers_strips(search) && can_shrink(search, 0) &&
        shape_get_last_size(&search->tile) > HALO_FACTOR * get_halo_size(local, 0))
        return 0;
    int best = -1;
    double best_ratio = 0;
    for (int reverse_index = search->tile.ndim - 1; reverse_index >= 0; reverse_index--) {
        if (!can_shrink(search, reverse_index))
            continue;
        const int64_t halo_size = get_halo_size(local, reverse_index);
        if (halo_size == 0)
            return reverse_index;
        const double ratio =
            (double)shape_get_size_from_end(&search->tile, reverse_index) / (double)halo_size;
        if (ratio > best_ratio) {
            best = reverse_index;
            best_ratio = ratio;
        }
    }
    return best;
}

// Splits the region into increasingly many equal tiles, until one fits in memory.
static Shape fit_memory(TileSearch *search) {
    while (!fits_memory(search)) {
        const int reverse_index = choose_split_axis(search);
        if (reverse_index < 0)
            break;
        const int64_t step = search->local->halos[reverse_index].output_step;
        const int64_t total = shape_get_size_from_end(&search->region, reverse_index);
        int64_t *size = get_size(&search->tile, reverse_index);
        const int64_t part_count = ceil_div(total, *size);
        const int64_t smaller = ceil_div(total, part_count + 1 + part_count / 8);
        *size = min64(round_up(smaller, step), round_up(*size, step) - step);
    }
    return search->tile;
}

Shape local_choose_tile_shape(const LocalOperator *local, const Array *input, const Shape *region,
                              int64_t preferred_bytes, int64_t max_bytes) {
    TileSearch search = {local, input, *region, *region, max_bytes};
    if (shape_get_element_count(region) * dtype_get_size(local->output_dtype) > 2 * preferred_bytes)
        fit_cache(&search, preferred_bytes);
    return fit_memory(&search);
}

Shape local_choose_fixed_tile_shape(const LocalOperator *local, const Array *input) {
    Shape plane = local->output_shape;
    for (int reverse_index = local->plane_dims; reverse_index < plane.ndim; reverse_index++)
        *get_size(&plane, reverse_index) = 1;
    return fit_memory(&(TileSearch){local, input, plane, plane, 0});
}
