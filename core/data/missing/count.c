// Counts the missing values that a stage may have produced.
#include "core/data/lazy/chunks.h"
#include "core/data/lazy/executor.h"
#include "core/data/lazy/tiling.h"
#include "core/data/missing/find.h"
#include "core/data/missing/missing.h"

static bool count_missing(const RegionReader *regions, Chunk chunk, Scratch *copy, int64_t *count,
                          Error *err) {
    bool has_missing = false;
    if (!find_missing_on(regions->device, make_reals(chunk.data, regions->dtype), chunk.count,
                         &has_missing, err))
        return false;
    const int64_t bytes = chunk.count * dtype_get_size(regions->dtype);
    if (has_missing) {
        chunk.data = device_download(regions->device, chunk.data, bytes, copy, err);
        if (!chunk.data)
            return false;
    }
    const Reals reals = make_reals(chunk.data, regions->dtype);
    for (int64_t index = 0;
         has_missing && (index = find_missing(reals, index, chunk.count)) < chunk.count; index++)
        ++*count;
    return true;
}

static bool require_finite_tile(LocalOperator *local, const Tile *tile, const Tile *, Error *err) {
    bool has_missing = false;
    if (!find_missing_on(local->device, make_reals(tile->data, local->input_dtype),
                         shape_get_element_count(&tile->box.shape), &has_missing, err))
        return false;
    return !has_missing ||
           fail(err,
                "a stage made NaN or infinite values, which must be counted in a pass of their "
                "own, but the input is too large to hold and can be read only once; convert it "
                "to npy first, or raise --max-memory");
}

// For an array that can be neither materialized nor read twice. Reading a missing value then fails.
static bool assume_finite(Array *array, Error *err) {
    LocalOperator *check =
        local_create(sizeof *check, array, array->dtype, array_get_device(array), err);
    if (!check)
        return false;
    check->compute_tile = require_finite_tile;
    array->may_have_missing_values = false;
    array->has_missing_values = false;
    return executor_attach(check, array, err);
}

bool missing_count_values(Array *array, int64_t *count, Error *err) {
    *count = 0;
    if (!array->may_have_missing_values || dtype_is_integer(array->dtype))
        return true;
    if (!array_resolve_length(array, err))
        return false;
    const Device device = array_get_device(array);
    if (!array_has_random_access(array) &&
        array_get_byte_count(array) > device_get_available_bytes(device))
        return assume_finite(array, err);
    ChunkReader reader = {.regions = {.array = array, .dtype = array->dtype, .device = device}};
    const bool stays_lazy = array_prefers_tiles(array, device);
    Scratch copy = {};
    bool ok = stays_lazy || array_move_to_device(array, array->dtype, device, err);
    for (Chunk chunk; ok && reader.position < array_get_element_count(array);)
        ok = chunk_read_next(&reader, &chunk, err) &&
             count_missing(&reader.regions, chunk, &copy, count, err);
    chunk_reader_free(&reader);
    scratch_free(&copy);
    array->has_missing_values = array->may_have_missing_values = *count > 0;
    return ok && (!*count || stays_lazy || array_load(array, err));
}
