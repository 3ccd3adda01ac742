#include "core/data/lazy/chunks.h"

#include "core/base/numbers.h"
#include "core/base/overlap.h"
#include "core/base/progress.h"

// A stream of several rows would be decoded once per row, and one upload is faster than many.
static bool should_materialize(const Array *array, Device device) {
    if (array_is_stream(array) && shape_get_row_count(&array->shape) > 1)
        return !array_prefers_tiles(array, device);
    return device == DEVICE_CUDA && array_get_device(array) == DEVICE_CPU &&
           !array_exceeds_memory(array, device);
}

static bool prepare_reader(ChunkReader *reader, Error *err) {
    const RegionReader *regions = &reader->regions;
    Array *array = regions->array;
    if (should_materialize(array, regions->device) &&
        !array_move_to_device(array, regions->dtype, regions->device, err))
        return false;
    const int64_t granularity = max64(1, reader->granularity);
    reader->max_count =
        max64(1, array_get_chunk_size(array, regions->device) / granularity) * granularity;
    return true;
}

bool chunk_read_next(ChunkReader *reader, Chunk *chunk, Error *err) {
    RegionReader *regions = &reader->regions;
    if (!reader->max_count && !prepare_reader(reader, err))
        return false;
    const Array *array = regions->array;
    const int64_t size = dtype_get_size(regions->dtype);
    const char *elements = array_get_address(array);
    *chunk = (Chunk){.first = reader->position,
                     .count = array_get_element_count(array) - reader->position};
    if (elements && array->dtype == regions->dtype && array_get_device(array) == regions->device) {
        chunk->data = elements + chunk->first * size;
        reader->position += chunk->count;
        return true;
    }
    // A chunk that is one box lets the producer make its rows together.
    const Box box = box_from_range(&array->shape, chunk->first, reader->max_count);
    const bool is_box_aligned =
        shape_get_element_count(&box.shape) % max64(1, reader->granularity) == 0;
    chunk->count = min64(chunk->count,
                         is_box_aligned ? shape_get_element_count(&box.shape) : reader->max_count);
    reader->position += chunk->count;
    // The second buffer is reserved first, so that producers size their tiles by what remains.
    if (reader->keeps_previous && chunk->first == 0 &&
        reader->position < array_get_element_count(array) &&
        !scratch_reserve(&reader->buffers[1], regions->device, chunk->count * size, err))
        return false;
    void *out = scratch_reserve(&reader->buffers[reader->buffer_index], regions->device,
                                chunk->count * size, err);
    reader->buffer_index ^= reader->keeps_previous;
    chunk->data = out;
    return out && region_read_range(regions, chunk->first, chunk->count, out, err);
}

void chunk_reader_free(ChunkReader *reader) {
    region_reader_free(&reader->regions);
    scratch_free(&reader->buffers[0]);
    scratch_free(&reader->buffers[1]);
}

// The state of array_stream. One host chunk is written while the next is read.
typedef struct {
    ChunkReader reader;
    ChunkSink *sink;
    void *sink_state;
    Chunk ready, next;
    Chunk on_gpu; // what remains to be downloaded of the reader's chunk
    int64_t max_download_count;
    Scratch downloads[2];
    int download_index;
} ChunkRelay;

// The GPU computes large chunks, and smaller downloads overlap the sink better.
static bool download_next_chunk(ChunkRelay *relay, Error *err) {
    enum { DOWNLOAD_BYTES = 16 << 20 };
    const Array *array = relay->reader.regions.array;
    const int64_t size = dtype_get_size(array->dtype);
    Chunk *on_gpu = &relay->on_gpu;
    if (on_gpu->count == 0 && !chunk_read_next(&relay->reader, on_gpu, err))
        return false;
    if (!relay->max_download_count)
        relay->max_download_count =
            max64(1, min64(DOWNLOAD_BYTES, device_get_available_bytes(DEVICE_CPU) / 8) / size);
    const int64_t count = min64(on_gpu->count, relay->max_download_count);
    relay->download_index ^= 1;
    relay->next = (Chunk){device_download(DEVICE_CUDA, on_gpu->data, count * size,
                                          &relay->downloads[relay->download_index], err),
                          on_gpu->first, count};
    if (!relay->next.data)
        return false;
    *on_gpu = (Chunk){(const char *)on_gpu->data + count * size, on_gpu->first + count,
                      on_gpu->count - count};
    const Fusions *fusions = array->producer ? array->producer->fusions : nullptr;
    if (!fusions || !fusions->observe_chunk)
        return true;
    return fusions->observe_chunk(array->producer, &relay->next, err);
}

static bool read_next_chunk(void *state, Error *err) {
    ChunkRelay *relay = state;
    if (relay->reader.regions.device == DEVICE_CUDA)
        return download_next_chunk(relay, err);

    return chunk_read_next(&relay->reader, &relay->next, err);
}

static bool write_ready_chunk(void *state, Error *err) {
    const ChunkRelay *relay = state;
    return relay->sink(relay->sink_state, &relay->ready, err);
}

static bool relay_chunks(ChunkRelay *relay, int64_t total, ProgressCounter *counter, Error *err) {
    if (!read_next_chunk(relay, err))
        return false;
    while (relay->next.first + relay->next.count < total) {
        relay->ready = relay->next;
        progress_add(counter, relay->ready.count);
        if (!run_overlapped((OverlapTask){write_ready_chunk, relay},
                            (OverlapTask){read_next_chunk, relay}, err))
            return false;
    }
    return relay->sink(relay->sink_state, &relay->next, err);
}

bool array_stream(Array *array, ChunkSink *sink, void *state, Error *err) {
    if (!array_resolve_length(array, err))
        return false;
    const int64_t total = array_get_element_count(array);
    if (total == 0)
        return true;
    const Device device = array_is_stream(array) ? DEVICE_CPU : array_get_device(array);
    ChunkRelay relay = {.reader.regions = {.array = array, .dtype = array->dtype, .device = device},
                        .reader.keeps_previous = device == DEVICE_CPU,
                        .sink = sink,
                        .sink_state = state};
    // Host elements are passed as a single chunk, so there is no progress to report.
    ProgressCounter *counter = array->data ? nullptr : progress_open(total, "values");
    const bool ok = relay_chunks(&relay, total, counter, err);
    progress_close(counter);
    chunk_reader_free(&relay.reader);
    scratch_free(&relay.downloads[0]);
    scratch_free(&relay.downloads[1]);
    return ok;
}
