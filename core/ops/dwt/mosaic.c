#include "core/ops/dwt/mosaic.h"

#include <stdlib.h>
#include <string.h>

#include "core/base/memory.h"
#include "core/base/numbers.h"
#include "core/ops/stationary/stationary.h"

// A high band starts where the coarser levels end.
static void arrange_nested(const Dataset *dataset, Mosaic *mosaic) {
    const DwtLayout *layout = &mosaic->layout;
    const int last = layout->shape.ndim - 1, code_count = 1 << layout->dims;
    mosaic->shape = dwt_get_band_shape(layout, layout->levels, 0);
    mosaic->count = 0;
    for (int level = layout->levels; level >= 1; level--) {
        for (int code = level < layout->levels; code < code_count; code++) {
            Tile *tile = &mosaic->tiles[mosaic->count++];
            *tile = (Tile){
                .array = dwt_find_band(dataset, layout, level, code), .level = level, .code = code};
            for (int bit = 0; bit < layout->dims; bit++)
                tile->corner[bit] = code >> bit & 1 ? mosaic->shape.size[last - bit] : 0;
        }
        const Shape high = dwt_get_band_shape(layout, level, code_count - 1);
        for (int bit = 0; bit < layout->dims; bit++)
            mosaic->shape.size[last - bit] += high.size[last - bit];
    }
}

// The grid has one row per level for a stationary transform, and three bands per row otherwise.
static void arrange_in_grid(const Dataset *dataset, Mosaic *mosaic) {
    const DwtLayout *layout = &mosaic->layout;
    const int grid_columns = layout->kind == DWT_STATIONARY ? dwt_count_band_codes(layout) : 3;
    const Shape band_shape = mosaic->shape = dwt_get_band_shape(layout, layout->levels, 0);
    mosaic->count = 0;
    for (DwtBandId band_id = {}; dwt_get_next_band(layout, &band_id); mosaic->count++) {
        const int cell = layout->kind == DWT_STATIONARY
                             ? (layout->levels - band_id.level) * grid_columns + band_id.code
                             : mosaic->count;
        Tile *tile = &mosaic->tiles[mosaic->count];
        *tile = (Tile){.array = dwt_find_band(dataset, layout, band_id.level, band_id.code),
                       .level = band_id.level,
                       .code = band_id.code};
        for (int reverse_axis = 0; layout->dims == 2 && reverse_axis < 2; reverse_axis++) {
            const int axis = band_shape.ndim - 1 - reverse_axis;
            tile->corner[reverse_axis] =
                (reverse_axis ? cell / grid_columns : cell % grid_columns) * band_shape.size[axis];
            mosaic->shape.size[axis] =
                max64(mosaic->shape.size[axis], tile->corner[reverse_axis] + band_shape.size[axis]);
        }
    }
}

static int compare_arrays(const void *a, const void *b) {
    return (int)(((const Tile *)a)->array - ((const Tile *)b)->array);
}

bool mosaic_plan(Dataset *dataset, const Array *selected_band, Mosaic *mosaic, Error *err) {
    if (!stationary_trim(dataset, err) || !dwt_layout_read(dataset, &mosaic->layout, err))
        return false;
    (mosaic->layout.kind == DWT_DECIMATED ? arrange_nested : arrange_in_grid)(dataset, mosaic);
    qsort(mosaic->tiles, mosaic->count, sizeof(Tile), compare_arrays);
    for (int i = 0; selected_band && i < mosaic->count; i++) {
        const Tile tile = mosaic->tiles[i];
        if (tile.array == selected_band) {
            mosaic->tiles[0] = (Tile){.array = tile.array, .level = tile.level, .code = tile.code};
            mosaic->count = 1;
            mosaic->shape = selected_band->shape;
            return true;
        }
    }
    return !selected_band || fail(err, "'%s' is not a band of the dwt", selected_band->name);
}

// Bands differ in type only after an edit.
static DType get_common_dtype(const Mosaic *mosaic) {
    DType dtype = mosaic->tiles[0].array->dtype;
    for (int i = 1; i < mosaic->count; i++) {
        const DType other = mosaic->tiles[i].array->dtype;
        if (other != dtype)
            dtype = dtype_is_integer(dtype) && dtype_is_integer(other) ? DTYPE_I64 : DTYPE_F64;
    }
    return dtype;
}

typedef struct {
    const Tile *tile;
    int dims;
    Array *output;
} BandCopy;

// Returns the mosaic index of the band's `element`.
static int64_t get_mosaic_index(const BandCopy *copy, int64_t element) {
    const Shape *band = &copy->tile->array->shape, *output = &copy->output->shape;
    int64_t position = 0, stride = 1;
    for (int bit = 0, axis = band->ndim - 1; bit < copy->dims; bit++, axis--) {
        position += (copy->tile->corner[bit] + element % band->size[axis]) * stride;
        element /= band->size[axis];
        stride *= output->size[axis];
    }
    return position + element * stride;
}

static bool copy_chunk(void *state, const Chunk *chunk, Error *err) {
    (void)err;
    const BandCopy *copy = state;
    const DType from = copy->tile->array->dtype, to = copy->output->dtype;
    const int64_t width = shape_get_last_size(&copy->tile->array->shape),
                  end = chunk->first + chunk->count;
#pragma omp parallel for if (chunk->count > 1 << 18)
    for (int64_t row = chunk->first / width; row < ceil_div(end, width); row++) {
        const int64_t first = max64(row * width, chunk->first);
        dtype_convert((char *)copy->output->data +
                          get_mosaic_index(copy, first) * dtype_get_size(to),
                      to, (const char *)chunk->data + (first - chunk->first) * dtype_get_size(from),
                      from, min64((row + 1) * width, end) - first);
    }
    return true;
}

static bool copy_bands(const Mosaic *mosaic, Array *output, Error *err) {
    int64_t covered_count = 0;
    for (int i = 0; i < mosaic->count; i++)
        covered_count += array_get_element_count(mosaic->tiles[i].array);
    const int64_t count = array_get_element_count(output);
    bool ok =
        covered_count == count ? array_alloc(output, err) : array_alloc_zeroed(output, count, err);
    for (int i = 0; ok && i < mosaic->count; i++) {
        BandCopy copy = {.tile = &mosaic->tiles[i], .dims = mosaic->layout.dims, .output = output};
        ok = array_stream(copy.tile->array, copy_chunk, &copy, err);
    }
    return ok;
}

static bool stack_bands(Dataset *dataset, const Mosaic *mosaic, Error *err) {
    const Array *first = mosaic->tiles->array;
    if (first->shape.ndim == MAX_DIMS)
        return fail(err, "its bands have too many axes to be stacked; use -o FILE.npz");
    Shape shape = {first->shape.ndim + 1, {mosaic->count}};
    memcpy(shape.size + 1, first->shape.size, first->shape.ndim * sizeof *shape.size);
    Dataset result = {};
    Array *output = dataset_add(&result, "data", get_common_dtype(mosaic), shape, err);
    json_t *names = dataset_adopt_json(dataset, json_array());
    bool ok = output && array_alloc(output, err);
    for (int i = 0; ok && i < mosaic->count; i++) {
        Array *band = mosaic->tiles[i].array;
        json_array_append_new(names, json_string(band->name));
        ok = array_cast(band, output->dtype, err);
        if (ok)
            memory_copy((char *)output->data + i * array_get_byte_count(band), band->data,
                        array_get_byte_count(band));
        array_free(band);
    }
    if (ok) {
        output->axes = first->axes, output->axes.values.labels = nullptr;
        axes_insert(&output->axes, 0,
                    (Axis){.role = shape.ndim == 2 ? ROLE_CHANNEL : ROLE_KERNEL, .labels = names});
        dataset_replace(dataset, &result);
    }
    dataset_free(&result);
    return ok;
}

bool mosaic_assemble(Dataset *dataset, Error *err) {
    Mosaic mosaic;
    if (!mosaic_plan(dataset, nullptr, &mosaic, err))
        return false;
    if (mosaic.layout.kind != DWT_DECIMATED)
        return stack_bands(dataset, &mosaic, err);
    Dataset result = {.transform = json_incref(dataset->transform), .kind = dataset->kind};
    Array *output = dataset_add(&result, "mosaic", get_common_dtype(&mosaic), mosaic.shape, err);
    const bool ok = output && copy_bands(&mosaic, output, err);
    if (ok)
        dataset_replace(dataset, &result);
    dataset_free(&result);
    return ok;
}
