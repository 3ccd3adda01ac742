// The driver copies pageable memory at 5 to 9 GB/s on one thread. Here, all threads copy one part
// through a small ring of pinned buffers while the DMA engine transfers the previous part.
#include "core/cuda/runtime.cuh"

extern "C" {
#include "core/base/runtime.h"
}

enum {
    PART_BYTES = 8 << 20,
    RING_PART_COUNT = 4,
    MIN_RING_COPY_BYTES = 24 << 20, // smaller copies do not amortize pinning the ring
};

struct TransferState {
    cudaStream_t stream; // nullptr until the events exist too
    cudaEvent_t events[GPU_EVENT_COUNT], part_copied[RING_PART_COUNT];
    char *ring;
    char *download_buffer;
    int64_t download_bytes;
};

static void release_transfer_state(void *argument) {
    const TransferState *state = (const TransferState *)argument;
    if (state->stream)
        cudaStreamDestroy(state->stream);
    for (cudaEvent_t event : state->events)
        if (event)
            cudaEventDestroy(event);
    for (cudaEvent_t event : state->part_copied)
        if (event)
            cudaEventDestroy(event);
    cudaFreeHost(state->ring);
    cudaFreeHost(state->download_buffer);
}

static TransferState *get_transfer_state(Error *err) {
    static const StateKind kind = {SCOPE_WORKSPACE, sizeof(TransferState), release_transfer_state};
    return (TransferState *)gpu_get_state(&kind, err);
}

static GpuTraffic *get_traffic() {
    static const StateKind kind = {SCOPE_THREAD, sizeof(GpuTraffic), nullptr};
    return (GpuTraffic *)runtime_get_state(&kind);
}

GpuTraffic gpu_consume_traffic() {
    const GpuTraffic traffic = *get_traffic();
    *get_traffic() = {};
    return traffic;
}

static bool create_events(cudaEvent_t *events, int count, Error *err) {
    for (int i = 0; i < count; i++)
        if (!events[i] &&
            !cuda_check(cudaEventCreateWithFlags(&events[i], cudaEventDisableTiming), err))
            return false;
    return true;
}

// Returns the state, ready for a copy of `bytes`, or nullptr on failure.
static TransferState *prepare_transfer(int64_t bytes, Error *err) {
    TransferState *state = get_transfer_state(err);
    if (!state)
        return nullptr;
    if (!state->stream) {
        if (!create_events(state->events, GPU_EVENT_COUNT, err) ||
            !create_events(state->part_copied, RING_PART_COUNT, err))
            return nullptr;
        if (!cuda_check(cudaStreamCreateWithFlags(&state->stream, cudaStreamNonBlocking), err))
            return nullptr;
    }
    const bool needs_ring = !state->ring && bytes >= MIN_RING_COPY_BYTES;
    if (needs_ring && !cuda_check(cudaMallocHost(&state->ring, RING_PART_COUNT * PART_BYTES), err))
        return nullptr;
    return state;
}

bool gpu_record_event(int event, Error *err) {
    const TransferState *state = prepare_transfer(0, err);
    return state && cuda_check(cudaEventRecord(state->events[event], 0), err);
}

static bool start_copy(const TransferState *state, void *destination, const void *source,
                       int64_t bytes, int part, Error *err) {
    return cuda_check(cudaMemcpyAsync(destination, source, bytes, cudaMemcpyDefault, state->stream),
                      err) &&
           cuda_check(cudaEventRecord(state->part_copied[part], state->stream), err);
}

static bool wait_for_copy(const TransferState *state, int part, Error *err) {
    return cuda_check(cudaEventSynchronize(state->part_copied[part]), err);
}

bool gpu_copy_to_device(void *destination, const void *source, int64_t bytes, Error *err) {
    get_traffic()->upload_bytes += bytes;
    const TransferState *state = prepare_transfer(bytes, err);
    if (!state)
        return false;
    if (!state->ring)
        return start_copy(state, destination, source, bytes, 0, err) &&
               wait_for_copy(state, 0, err);
    for (int64_t offset = 0; offset < bytes; offset += PART_BYTES) {
        const int part = (int)(offset / PART_BYTES % RING_PART_COUNT);
        const int64_t count = min64(PART_BYTES, bytes - offset);
        if (!wait_for_copy(state, part, err))
            return false;
        memory_copy(state->ring + part * PART_BYTES, (const char *)source + offset, count);
        if (!start_copy(state, (char *)destination + offset, state->ring + part * PART_BYTES, count,
                        part, err))
            return false;
    }
    return cuda_check(cudaStreamSynchronize(state->stream), err);
}

bool gpu_copy_to_host(void *destination, const void *source, int64_t bytes, int event, Error *err) {
    get_traffic()->download_bytes += bytes;
    const TransferState *state = prepare_transfer(bytes, err);
    if (!state || !cuda_check(cudaStreamWaitEvent(state->stream, state->events[event]), err))
        return false;
    if (!state->ring)
        return start_copy(state, destination, source, bytes, 0, err) &&
               wait_for_copy(state, 0, err);
    // The asynchronous copies run up to one full ring ahead of the host copies.
    const int64_t part_count = ceil_div(bytes, PART_BYTES);
    for (int64_t started_count = 0, done_count = 0; done_count < part_count; done_count++) {
        for (; started_count < min64(part_count, done_count + RING_PART_COUNT); started_count++)
            if (!start_copy(state, state->ring + started_count % RING_PART_COUNT * PART_BYTES,
                            (const char *)source + started_count * PART_BYTES,
                            min64(PART_BYTES, bytes - started_count * PART_BYTES),
                            (int)(started_count % RING_PART_COUNT), err))
                return false;
        if (!wait_for_copy(state, (int)(done_count % RING_PART_COUNT), err))
            return false;
        memory_copy((char *)destination + done_count * PART_BYTES,
                    state->ring + done_count % RING_PART_COUNT * PART_BYTES,
                    min64(PART_BYTES, bytes - done_count * PART_BYTES));
    }
    return true;
}

bool gpu_write(void *destination, const void *source, int64_t bytes, Error *err) {
    return cuda_check(cudaStreamSynchronize(0), err) &&
           gpu_copy_to_device(destination, source, bytes, err);
}

bool gpu_read(void *destination, const void *source, int64_t bytes, Error *err) {
    const TransferState *state = get_transfer_state(err);
    if (!state)
        return false;
    if (bytes >= PART_BYTES && destination != state->download_buffer)
        return gpu_record_event(GPU_READ_EVENT, err) &&
               gpu_copy_to_host(destination, source, bytes, GPU_READ_EVENT, err);
    get_traffic()->download_bytes += bytes;
    return cuda_check(cudaMemcpy(destination, source, bytes, cudaMemcpyDeviceToHost), err);
}

bool gpu_upload(GpuBuffer *buffer, const void *data, int64_t bytes, cudaStream_t stream,
                Error *err) {
    get_traffic()->upload_bytes += bytes;
    return gpu_reserve(buffer, bytes, err) &&
           cuda_check(cudaMemcpyAsync(buffer->data, data, bytes, cudaMemcpyHostToDevice, stream),
                      err);
}

// Pinning costs about as much as the first touch of new memory, and the copy is five times faster.
void *gpu_get_pinned_download_buffer(int64_t bytes) {
    enum { MIN_BYTES = 64 << 10, MAX_BYTES = 64 << 20 };
    if (bytes < MIN_BYTES || bytes > min64(MAX_BYTES, memory_get_available_bytes() / 8))
        return nullptr;
    Error ignored;
    TransferState *state = get_transfer_state(&ignored);
    if (!state)
        return nullptr;
    if (bytes > state->download_bytes) {
        cudaFreeHost(state->download_buffer);
        state->download_bytes = bytes + bytes / 4;
        if (cudaMallocHost(&state->download_buffer, state->download_bytes) != cudaSuccess) {
            cudaGetLastError();
            state->download_buffer = nullptr;
            state->download_bytes = 0;
        }
    }
    return state->download_buffer;
}
