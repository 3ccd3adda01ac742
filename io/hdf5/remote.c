#include "io/hdf5/remote.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "core/base/memory.h"
#include "core/base/numbers.h"
#include "core/data/lazy/region.h"
#include "io/file/input_path.h"
#include "io/hdf5/chunks.h"
#include "io/hdf5/format.h"
#include "io/hdf5/library.h"

// Large enough to amortise a round trip, and small enough to be copied out of the CPU's cache.
enum { TILE_BYTES = 1 << 20 };
// For chunks that are inflated on several threads, or of which only addresses are transferred.
enum { LARGE_TILE_BYTES = 8 << 20 };
// For shorter runs, the library's buffering saves system calls.
enum { MIN_RAW_RUN_BYTES = 64 << 10 };

struct RemoteFile {
    const RemoteDriver *driver;
    Worker *worker;
    pthread_mutex_t lock;
    atomic_int reference_count;
    Input input;
};

static Worker *acquire_worker(int level, Error *err) {
    Worker *worker = worker_acquire_idle(level);
    if (worker)
        return worker;
    hdf5_lock();
    // In the child, HDF5 would mistake a later file with the same inode for one that is open now.
    const bool has_open_files = hdf5.H5Fget_obj_count(H5F_OBJ_ALL, H5F_OBJ_FILE) != 0;
    worker = worker_spawn(level, has_open_files, err);
    hdf5_unlock();
    return worker;
}

static bool open_in_worker(RemoteFile *file, const Input *input, WorkerReply *reply, Error *err) {
    TemporaryFile name = {};
    bool ok = input_resolve_path(input, &name, err);
    if (ok) {
        OpenRequest request = {.is_copy = name.exists};
        memcpy(request.path, name.path, sizeof request.path);
        ok = remote_call(file, file->driver->open, &request, sizeof request, reply, err);
    }
    temporary_remove(&name);
    return ok;
}

RemoteFile *remote_open(const RemoteDriver *driver, const Input *input, WorkerReply *reply,
                        Error *err) {
    RemoteFile *file = memory_alloc(1, sizeof *file, err);
    if (!file)
        return nullptr;
    *file = (RemoteFile){driver, .lock = PTHREAD_MUTEX_INITIALIZER, .reference_count = 1};
    if (input_copy(&file->input, input, err))
        file->worker = acquire_worker(driver->level, err);
    if (file->worker && open_in_worker(file, input, reply, err))
        return file;
    remote_release(file);
    return nullptr;
}

RemoteFile *remote_retain(RemoteFile *file) {
    file->reference_count++;
    return file;
}

void remote_release(RemoteFile *file) {
    if (!file || --file->reference_count > 0)
        return;
    // The file is read-only, so a failure to close it loses only the worker.
    if (file->worker && file->driver->close)
        (void)remote_call(file, file->driver->close, nullptr, 0, nullptr, &(Error){});
    if (file->worker)
        worker_release(file->worker);
    input_close(&file->input);
    memory_free(file);
}

bool remote_call(RemoteFile *file, WorkerTask *task, const void *request, size_t size,
                 WorkerReply *reply, Error *err) {
    pthread_mutex_lock(&file->lock);
    bool ok = worker_send(file->worker, task, request, size, err);
    if (ok)
        ok = worker_receive(file->worker, reply, err);
    pthread_mutex_unlock(&file->lock);
    return ok;
}

bool remote_write_json(json_t *json, FILE *reply, Error *err) {
    const int status = json_dumpf(json, reply, JSON_COMPACT);
    json_decref(json);
    return status == 0 || fail(err, "not enough memory");
}

json_t *remote_parse_json(const WorkerReply *reply, size_t offset, Error *err) {
    json_t *json = json_loadb(reply->bytes + offset, reply->size - offset, 0, nullptr);
    if (!json)
        error_set(err, ERROR_FAILURE, "not enough memory");
    return json;
}

typedef struct {
    BoxReader *read_box;
    RemoteVariable variable;
    Box box;
    void *slot; // nullptr if the tile exceeds a slot, and is sent as the reply
    bool accepts_chunks;
} TileRequest;

// Replies with one byte if the slot holds encoded chunks.
static bool read_tile(const void *request, FILE *reply, Error *err) {
    const TileRequest *tile = request;
    const RemoteVariable *variable = &tile->variable;
    const int64_t element_size = dtype_get_size(variable->dtype);
    const int64_t bytes = shape_get_element_count(&tile->box.shape) * element_size;
    worker_report_progress(
        max64(bytes, multiply_sizes(shape_get_element_count(&variable->chunk), element_size)));
    if (tile->accepts_chunks && chunks_fetch(variable, &tile->box, tile->slot)) {
        fputc(1, reply);
        return true;
    }
    if (tile->slot)
        return tile->read_box(variable->handle, variable->dtype, &tile->box, tile->slot, err);
    void *buffer = malloc(bytes);
    if (!buffer)
        return fail(err, "not enough memory for one of its chunks");
    const bool ok = tile->read_box(variable->handle, variable->dtype, &tile->box, buffer, err);
    if (ok)
        fwrite(buffer, 1, bytes, reply);
    free(buffer);
    return ok;
}

// A box divided into tiles of whole chunks, so that no chunk is decoded twice.
typedef struct {
    Box box;
    int64_t origin[MAX_DIMS]; // the first element of the box's first chunk
    Shape tile;
    Shape grid;
    bool decodes_chunks;
} Tiling;

static Tiling plan_tiling(const RemoteVariable *variable, const Box *box) {
    const int ndim = box->shape.ndim;
    Tiling tiling = {.box = *box, .tile.ndim = ndim, .grid.ndim = ndim};
    tiling.decodes_chunks = chunks_can_decode(variable, box);
    const bool is_large = variable->raw.is_deflated || variable->raw.has_chunk_addresses;
    const int64_t tile_bytes = tiling.decodes_chunks && is_large ? LARGE_TILE_BYTES : TILE_BYTES;
    int64_t bytes = dtype_get_size(variable->dtype);
    for (int axis = 0; axis < ndim; axis++) {
        tiling.tile.size[axis] = variable->chunk.ndim ? max64(1, variable->chunk.size[axis]) : 1;
        bytes *= min64(tiling.tile.size[axis], box->shape.size[axis]);
    }
    for (int axis = ndim - 1; axis >= 0; axis--) {
        const int64_t chunk_size = tiling.tile.size[axis];
        const int64_t offset = box->first[axis] % chunk_size;
        const int64_t chunk_count = ceil_div(offset + box->shape.size[axis], chunk_size);
        const int64_t chunks_per_tile = min64(chunk_count, max64(1, tile_bytes / bytes));
        tiling.origin[axis] = box->first[axis] - offset;
        tiling.tile.size[axis] *= chunks_per_tile;
        tiling.grid.size[axis] = ceil_div(chunk_count, chunks_per_tile);
        bytes *= chunks_per_tile;
    }
    return tiling;
}

static Box get_tile(const Tiling *tiling, int64_t index) {
    Box tile = tiling->box;
    for (int axis = tile.shape.ndim - 1; axis >= 0; axis--) {
        const int64_t size = tiling->tile.size[axis];
        const int64_t first = tiling->origin[axis] + index % tiling->grid.size[axis] * size;
        const int64_t end = min64(first + size, tile.first[axis] + tile.shape.size[axis]);
        tile.first[axis] = max64(first, tile.first[axis]);
        tile.shape.size[axis] = end - tile.first[axis];
        index /= tiling->grid.size[axis];
    }
    return tile;
}

static TileRequest make_tile_request(const RemoteFile *file, const RemoteVariable *variable,
                                     const Tiling *tiling, int64_t index) {
    TileRequest request = {file->driver->read_box, *variable, .box = get_tile(tiling, index)};
    if (shape_get_element_count(&request.box.shape) * dtype_get_size(variable->dtype) <=
        WORKER_SLOT_BYTES)
        request.slot = worker_get_slot(file->worker, (int)(index % WORKER_SLOT_COUNT));
    request.accepts_chunks = tiling->decodes_chunks && request.slot;
    return request;
}

static bool receive_tile(const RemoteFile *file, const TileRequest *request, const Box *box,
                         char *out, Error *err) {
    WorkerReply reply = {};
    if (!worker_receive(file->worker, &reply, err))
        return false;
    if (request->accepts_chunks && reply.size > 0) {
        free(reply.bytes);
        return chunks_decode(&file->input, &request->variable, &request->box, request->slot, box,
                             out, err);
    }
    const char *source = request->slot ? request->slot : reply.bytes;
    Box tile = request->box;
    for (int axis = 0; axis < tile.shape.ndim; axis++)
        tile.first[axis] -= box->first[axis];
    const int64_t element_size = dtype_get_size(request->variable.dtype);
    const int64_t run_length = box_get_run_length(&tile, &box->shape);
    const int64_t count = shape_get_element_count(&tile.shape);
    for (int64_t index = 0; index < count; index += run_length)
        memcpy(out + box_get_element_index(&tile, &box->shape, index) * element_size,
               source + index * element_size, run_length * element_size);
    free(reply.bytes);
    return true;
}

static bool can_read_raw(const RemoteVariable *variable, const Box *box) {
    const RawStorage *raw = &variable->raw;
    if (raw->offset == 0 || raw->dtype != variable->dtype)
        return false;
    const int64_t run_length = box_get_run_length(box, &raw->shape);
    return run_length == shape_get_element_count(&box->shape) ||
           run_length * dtype_get_size(raw->dtype) >= MIN_RAW_RUN_BYTES;
}

// input_read splits reads of 2 MiB or more across threads. For one chunk of a streamed array,
// synchronizing them on a loaded machine costs more than it saves.
static bool read_run(const Input *input, int64_t offset, char *out, int64_t bytes, Error *err) {
    enum { MIN_PARALLEL_BYTES = 16 << 20 };
    const int64_t step = bytes < MIN_PARALLEL_BYTES ? TILE_BYTES : bytes;
    for (int64_t byte_offset = 0; byte_offset < bytes; byte_offset += step)
        if (!input_read(input, offset + byte_offset, out + byte_offset,
                        min64(step, bytes - byte_offset), err))
            return false;
    return true;
}

static bool read_raw(const Input *input, const RawStorage *raw, const Box *box, char *out,
                     Error *err) {
    const int64_t element_size = dtype_get_size(raw->dtype);
    const int64_t run_length = box_get_run_length(box, &raw->shape);
    const int64_t count = shape_get_element_count(&box->shape);
    for (int64_t index = 0; index < count; index += run_length) {
        const int64_t offset =
            raw->offset + box_get_element_index(box, &raw->shape, index) * element_size;
        if (!read_run(input, offset, out + index * element_size, run_length * element_size, err))
            return false;
    }
    return true;
}

// The worker reads one tile while this thread copies the previous one.
bool remote_read_box(RemoteFile *file, const RemoteVariable *variable, const Box *box, void *out,
                     Error *err) {
    if (shape_get_element_count(&box->shape) == 0)
        return true;
    if (can_read_raw(variable, box))
        return read_raw(&file->input, &variable->raw, box, out, err);
    const Tiling tiling = plan_tiling(variable, box);
    const int64_t tile_count = shape_get_element_count(&tiling.grid);
    bool ok = true;
    pthread_mutex_lock(&file->lock);
    for (int64_t sent_count = 0, received_count = 0; ok && received_count < tile_count;) {
        if (sent_count < min64(tile_count, received_count + WORKER_SLOT_COUNT)) {
            const TileRequest request = make_tile_request(file, variable, &tiling, sent_count++);
            ok = worker_send(file->worker, read_tile, &request, sizeof request, err);
        } else {
            const TileRequest request =
                make_tile_request(file, variable, &tiling, received_count++);
            ok = receive_tile(file, &request, box, out, err);
        }
    }
    if (!ok)
        worker_terminate(file->worker);
    pthread_mutex_unlock(&file->lock);
    return ok;
}
