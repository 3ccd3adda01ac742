#include "core/data/lazy/executor.h"

#include "core/base/memory.h"
#include "core/base/numbers.h"
#include "core/base/progress.h"
#include "core/data/array/broadcast.h"
#include "core/data/array/view.h"
#include "core/data/lazy/tile_shape.h"
#include "core/data/lazy/tiling.h"

typedef struct {
    Producer producer;
    LocalOperator *local;
    Array input;
    RegionReader reader;
    Scratch wrapped_input, output;
    int64_t max_tile_bytes; // 0 before the first read
} Executor;

// Expands `box` to multiples of the operator's output steps.
static Box align_box(const Executor *self, Box box) {
    for (int axis = 0; axis < box.shape.ndim; axis++) {
        const int64_t step = self->local->halos[box.shape.ndim - 1 - axis].output_step;
        const int64_t length = self->producer.shape.size[axis];
        int64_t end = round_up(box.first[axis] + box.shape.size[axis], step);
        if (length != UNKNOWN_LENGTH)
            end = min64(end, length);
        box.first[axis] -= box.first[axis] % step;
        box.shape.size[axis] = end - box.first[axis];
    }
    return box;
}

static bool contains_box(const Box *outer, const Box *inner) {
    const Box common = box_intersect(outer, inner);
    return shape_equal(&common.shape, &inner->shape);
}

// Fills a tile that passes the edges of a periodic input. It is shorter than the input along each
// axis, so it has at most two parts along each, which the bits of `corner` select.
static bool read_wrapped(Executor *self, const Tile *tile, Error *err) {
    const Shape *shape = &self->input.shape;
    for (int corner = 0; corner < 1 << shape->ndim; corner++) {
        Box period = {.shape = *shape};
        for (int axis = 0; axis < shape->ndim; axis++) {
            const int64_t first = tile->box.first[axis];
            period.first[axis] = first - wrap_index(first, shape->size[axis]) +
                                 (corner >> axis & 1) * shape->size[axis];
        }
        Tile part = {.box = box_intersect(&tile->box, &period)};
        if (shape_get_element_count(&part.box.shape) == 0)
            continue;
        const Box source = box_make_relative(&part.box, &period);
        part.data = (void *)region_get(&self->reader, &source, err);
        if (!part.data || !tile_copy(*tile, part, self->reader.dtype, self->reader.device, err))
            return false;
    }
    return true;
}

// Reads into `in_place_data` if that is not nullptr.
static bool read_input_tile(Executor *self, Tile *tile, void *in_place_data, Error *err) {
    if (in_place_data) {
        tile->data = in_place_data;
        return region_read(&self->reader, &tile->box, tile->data, err);
    }
    const bool is_periodic = self->local->boundary == BOUNDARY_PERIODIC;
    if (!is_periodic || contains_box(&(Box){.shape = self->input.shape}, &tile->box)) {
        tile->data = (void *)region_get(&self->reader, &tile->box, err);
        return tile->data != nullptr;
    }
    const int64_t bytes =
        shape_get_element_count(&tile->box.shape) * dtype_get_size(self->reader.dtype);
    tile->data = scratch_reserve(&self->wrapped_input, self->reader.device, bytes, err);
    return tile->data && read_wrapped(self, tile, err);
}

// Sets the output's length once the input's is known.
static bool update_length(Executor *self, Error *err) {
    Shape *shape = &self->producer.shape;
    int64_t length = shape_get_last_size(&self->input.shape);
    if (shape_get_last_size(shape) != UNKNOWN_LENGTH || length == UNKNOWN_LENGTH)
        return true;
    if (self->local->convert_length && !self->local->convert_length(self->local, &length, err))
        return false;
    shape->size[shape->ndim - 1] = length;
    return true;
}

static bool runs_in_place(const Executor *self) {
    const InPlace in_place = self->local->in_place;
    return in_place == IN_PLACE_ALWAYS || (in_place == IN_PLACE_ALLOWED && self->input.producer);
}

// The address of `box` in `destination`, if it is one run there; else nullptr.
static void *find_in_tile(const Tile *destination, const Box *box, DType dtype) {
    const Box relative = box_make_relative(box, &destination->box);
    const Shape *shape = &destination->box.shape;
    if (!contains_box(&destination->box, box) || !box_is_consecutive(&relative, shape))
        return nullptr;
    return (char *)destination->data +
           box_get_element_index(&relative, shape, 0) * dtype_get_size(dtype);
}

// Computes the output's `box`, and writes the part of it that `destination` covers.
static bool compute_tile(Executor *self, const Box *box, Tile destination, Error *err) {
    LocalOperator *local = self->local;
    Tile input = {.box = local_get_input_box(local, &self->input.shape, box)};
    if (!read_input_tile(self, &input, runs_in_place(self) ? destination.data : nullptr, err))
        return false;
    if (!update_length(self, err))
        return false;
    Tile output = {.box = *box};
    if (local->boundary != BOUNDARY_PERIODIC)
        box_clip_to_length(&input.box, &self->input.shape);
    box_clip_to_length(&output.box, &self->producer.shape);
    box_clip_to_length(&destination.box, &self->producer.shape);
    if (!local->compute_tile || shape_get_element_count(&destination.box.shape) == 0)
        return true;

    output.data = find_in_tile(&destination, &output.box, local->output_dtype);
    if (output.data)
        return local->compute_tile(local, &input, &output, err);
    const int64_t bytes =
        shape_get_element_count(&output.box.shape) * dtype_get_size(local->output_dtype);
    output.data = scratch_reserve(&self->output, local->device, bytes, err);
    if (!output.data || !local->compute_tile(local, &input, &output, err))
        return false;
    return tile_copy(destination, output, local->output_dtype, local->device, err);
}

static Shape choose_tile_shape(Executor *self, const Shape *region) {
    // A kernel may need twice its tile size as scratch memory, and upstream stages need memory too.
    enum { MEMORY_FRACTION = 8 };
    const LocalOperator *local = self->local;
    if (runs_in_place(self) || shape_get_last_size(&self->producer.shape) == UNKNOWN_LENGTH)
        return *region;
    if (local->fits_memory) {
        Shape tile = *region;
        for (int axis = 0; axis < tile.ndim; axis++)
            tile.size[axis] = local->halos[tile.ndim - 1 - axis].output_step;
        return tile;
    }
    if (!self->max_tile_bytes)
        self->max_tile_bytes =
            1 + min64(device_get_available_bytes(local->device),
                      device_get_available_bytes(array_get_device(&self->input))) /
                    MEMORY_FRACTION;
    return local_choose_tile_shape(local, &self->input, region,
                                   self->producer.constraints.preferred_bytes,
                                   self->max_tile_bytes);
}

// Moves `tile` to the next position of its grid in `region`, in C order. False after the last.
static bool advance_tile(Box *tile, const Box *region) {
    for (int axis = tile->shape.ndim - 1; axis >= 0; axis--) {
        tile->first[axis] += tile->shape.size[axis];
        if (tile->first[axis] < region->first[axis] + region->shape.size[axis])
            return true;
        tile->first[axis] = region->first[axis];
    }
    return false;
}

static bool read_region(Producer *producer, const Box *box, void *out, Error *err) {
    Executor *self = (Executor *)producer;
    const Box region = align_box(self, *box);
    Box tile = region;
    tile.shape = choose_tile_shape(self, &region.shape);
    const bool is_entire_array = shape_equal(&box->shape, &producer->shape);
    if (is_entire_array && producer->device == DEVICE_CPU && !runs_in_place(self))
        memory_prefault(out,
                        shape_get_element_count(&box->shape) * dtype_get_size(producer->dtype));
    ProgressCounter *counter = is_entire_array && !shape_equal(&tile.shape, &region.shape)
                                   ? progress_open(shape_get_element_count(&region.shape), "values")
                                   : nullptr;
    bool ok = true;
    do {
        const Box part = box_intersect(&tile, &region);
        ok = progress_check(err) && compute_tile(self, &part, (Tile){*box, out}, err);
        progress_add(counter, shape_get_element_count(&part.shape));
    } while (ok && advance_tile(&tile, &region));
    progress_close(counter);
    return ok;
}

static void destroy_executor(Producer *producer) {
    Executor *self = (Executor *)producer;
    local_destroy(self->local);
    region_reader_free(&self->reader);
    array_free(&self->input);
    scratch_free(&self->wrapped_input);
    scratch_free(&self->output);
    memory_free(self);
}

// Whether producing the output in order would revisit distant elements of a sequential `input`.
static bool needs_random_access(const LocalOperator *local, const Array *input) {
    const int64_t row_count = shape_get_row_count(&input->shape);
    const int outermost = local_find_outermost_halo(local, input);
    if (local->fits_memory || (local->boundary == BOUNDARY_PERIODIC && outermost >= 0))
        return true;
    if (array_is_stream(input) || row_count == 1)
        return false;
    for (int reverse_index = outermost + 1; reverse_index < local->output_shape.ndim;
         reverse_index++)
        if (shape_get_size_from_end(&local->output_shape, reverse_index) !=
            shape_get_size_from_end(&input->shape, reverse_index))
            return true;
    return false;
}

// Whether `array` is computed, or derives from a computed array by local operators on any device.
static bool has_computed_source(const Array *array) {
    const Producer *producer = array->producer;
    if (!producer || producer->read_region != read_region)
        return producer && producer->is_computed;
    const Executor *executor = (const Executor *)producer;
    return !executor->local->fits_memory && has_computed_source(&executor->input);
}

// A window avoids decoding each halo of a file twice, and a pipe requires one.
static bool prepare_input(const LocalOperator *local, Array *input, Error *err) {
    if (!array_has_random_access(input) && needs_random_access(local, input))
        return array_load(input, err);
    const int outermost = local_find_outermost_halo(local, input);
    if (!input->producer || has_computed_source(input) || outermost < 0 || local->fits_memory)
        return true;
    const Halo *halo = &local->halos[outermost];
    const bool is_one_step =
        halo->output_step >= shape_get_size_from_end(&local->output_shape, outermost);
    if (is_one_step && array_has_random_access(input))
        return true;
    if (array_is_stream(input))
        return array_add_window(input, local_get_overlap(local, &input->shape, 0), err);
    const int64_t stride = shape_get_stride(&input->shape, input->shape.ndim - 1 - outermost);
    const int64_t slice_count = min64(local_get_overlap(local, &input->shape, outermost),
                                      shape_get_size_from_end(&input->shape, outermost));
    return array_add_window(input, slice_count * stride, err);
}

// Sets the operator's steps to a fixed tile shape. Returns the elements in one layer of tiles.
static int64_t fix_grid(LocalOperator *local, const Array *input) {
    const Shape tile = local_choose_fixed_tile_shape(local, input);
    for (int reverse_index = 0; reverse_index < tile.ndim; reverse_index++) {
        local->halos[reverse_index].output_step = shape_get_size_from_end(&tile, reverse_index);
        local->halos[reverse_index].input_step = shape_get_size_from_end(&tile, reverse_index);
    }
    const int axis = tile.ndim - local->plane_dims;
    return tile.size[axis] * shape_get_stride(&local->output_shape, axis);
}

bool executor_attach(LocalOperator *local, Array *array, Error *err) {
    Executor *self =
        prepare_input(local, array, err) ? memory_alloc(1, sizeof *self, err) : nullptr;
    if (!self) {
        local_destroy(local);
        return false;
    }
    const bool is_sequential = !array_has_random_access(array);
    const bool gains_rows =
        shape_get_row_count(&array->shape) == 1 && shape_get_row_count(&local->output_shape) > 1;
    *self = (Executor){
        .producer = {.read_region = read_region,
                     .destroy = destroy_executor,
                     .device = local->device,
                     .is_interleaved = array_is_stream(array) || (is_sequential && gains_rows),
                     .is_sequential = is_sequential,
                     .is_computed = array_is_computed_on(array, local->device) &&
                                    array->dtype == local->input_dtype && !local->fits_memory,
                     .constraints = local_get_constraints(local, array)},
        .local = local,
        .reader = {.array = &self->input, .dtype = local->input_dtype, .device = local->device},
    };
    if (local->fits_memory)
        self->producer.constraints = (TileConstraints){.layer_size = fix_grid(local, array)};
    self->input = array_move(array);
    array->dtype = local->output_dtype;
    array->shape = local->output_shape;
    array_set_producer(array, &self->producer);
    return true;
}

static bool compute_untiled(LocalOperator *local, Array *array, Error *err) {
    const bool is_shared = array->buffer && !buffer_is_writable(array->buffer);
    const bool is_in_place =
        local->in_place == IN_PLACE_ALWAYS || (local->in_place == IN_PLACE_ALLOWED && !is_shared);
    Tile input = {.box.shape = array->shape};
    input.data = is_in_place
                     ? array_make_writable_on(array, local->input_dtype, local->device, err)
                     : (void *)array_move_to_device(array, local->input_dtype, local->device, err);
    if (!input.data)
        return false;
    const bool is_empty = !local->compute_tile || array_get_element_count(array) == 0;
    if (is_in_place)
        return is_empty || local->compute_tile(local, &input, &input, err);
    Array result = {.dtype = local->output_dtype, .shape = local->output_shape};
    const Tile output = {{.shape = result.shape}, array_alloc_on(&result, local->device, err)};
    const bool ok = output.data && (is_empty || local->compute_tile(local, &input, &output, err));
    if (ok)
        array_move_elements(array, &result);
    array_free(&result);
    return ok;
}

bool executor_run_untiled(LocalOperator *local, Array *array, Error *err) {
    const bool ok = compute_untiled(local, array, err);
    local_destroy(local);
    return ok;
}

static bool prefers_untiled(const LocalOperator *local, const Array *array) {
    enum { MAX_SMALL_COUNT = 1 << 20 };
    if (array_exceeds_memory(array, local->device))
        return false;
    if (array_get_element_count(array) <= MAX_SMALL_COUNT)
        return true;
    if (array_is_computed_on(array, local->device) || array_is_stream(array))
        return false;
    return local->device == DEVICE_CUDA ||
           (array->data && array->dtype == local->input_dtype && local->in_place != IN_PLACE_NEVER);
}

bool executor_map(LocalOperator *local, Array *array, Error *err) {
    return (prefers_untiled(local, array) ? executor_run_untiled : executor_attach)(local, array,
                                                                                    err);
}
