// Reads a dataset's main array in order of time.
#include "core/base/overlap.h"
#include "core/base/progress.h"
#include "core/data/dataset/dataset.h"
#include "core/data/lazy/region.h"
#include "core/data/lazy/tiling.h"

int64_t dataset_get_row_count(const Dataset *dataset) {
    return shape_get_row_count(&dataset_get_main(dataset)->shape);
}

bool dataset_load_stream(Dataset *dataset, Error *err) {
    Array *array = dataset_get_main(dataset);
    if (!array_is_stream(array))
        return true;
    if (array_exceeds_memory(array, DEVICE_CPU))
        return array_resolve_length(array, err);
    return array_load(array, err);
}

// One block is written while the next is read.
typedef struct {
    RegionReader reader;
    TimeBlockSink *sink;
    void *sink_state;
    int64_t block_length;
    Scratch buffers[2];
    TimeBlock ready, next;
} BlockRelay;

static bool write_ready_block(void *state, Error *err) {
    const BlockRelay *relay = state;
    return relay->sink(relay->sink_state, &relay->ready, err);
}

static bool read_next_block(void *state, Error *err) {
    BlockRelay *relay = state;
    const Array *array = relay->reader.array;
    const int64_t first = relay->next.first + relay->next.count;
    Box box = box_from_columns(&array->shape, first, relay->block_length);
    box_clip_to_length(&box, &array->shape);
    void *out =
        scratch_reserve(&relay->buffers[first / relay->block_length % 2], DEVICE_CPU,
                        shape_get_element_count(&box.shape) * dtype_get_size(array->dtype), err);
    if (!out || !region_read(&relay->reader, &box, out, err))
        return false;
    box_clip_to_length(&box, &array->shape);
    relay->next =
        (TimeBlock){out, shape_get_last_size(&box.shape), first, shape_get_last_size(&box.shape)};
    return true;
}

static bool relay_blocks(BlockRelay *relay, ProgressCounter *counter, Error *err) {
    if (!read_next_block(relay, err))
        return false;
    while (relay->next.count == relay->block_length) {
        relay->ready = relay->next;
        progress_add(counter, relay->ready.count);
        if (!run_overlapped((OverlapTask){write_ready_block, relay},
                            (OverlapTask){read_next_block, relay}, err))
            return false;
    }
    return relay->next.count == 0 || relay->sink(relay->sink_state, &relay->next, err);
}

static bool write_chunk_as_block(void *state, const Chunk *chunk, Error *err) {
    const BlockRelay *relay = state;
    const TimeBlock block = {.data = chunk->data, .first = chunk->first, .count = chunk->count};
    return relay->sink(relay->sink_state, &block, err);
}

bool dataset_stream_blocks(Dataset *dataset, TimeBlockSink *sink, void *state, Error *err) {
    Array *array = dataset_get_main(dataset);
    BlockRelay relay = {.sink = sink, .sink_state = state};
    const int64_t length = shape_get_last_size(&array->shape);
    if (!array_is_stream(array) && dataset_get_row_count(dataset) == 1)
        return array_stream(array, write_chunk_as_block, &relay, err);
    const bool is_too_large = array_has_random_access(array) && array->producer &&
                              array_exceeds_memory(array, DEVICE_CPU);
    if (!array_is_stream(array) && !is_too_large) {
        if (!array_load(array, err))
            return false;
        return sink(state, &(TimeBlock){array->data, length, 0, length}, err);
    }
    // Reading may set the length of this copy, while the sink's thread reads the dataset's shape.
    Array input = array_move(array);
    relay.reader = (RegionReader){.array = &input, .dtype = input.dtype, .device = DEVICE_CPU};
    relay.block_length = array_get_block_length(&input);
    ProgressCounter *counter = progress_open(length, "samples");
    const bool ok = relay_blocks(&relay, counter, err);
    progress_close(counter);
    array->producer = input.producer;
    region_reader_free(&relay.reader);
    scratch_free(&relay.buffers[0]);
    scratch_free(&relay.buffers[1]);
    return ok;
}
