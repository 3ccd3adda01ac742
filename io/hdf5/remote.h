// An HDF5 or NetCDF file that is open in a worker process. Any thread may call these functions.
#pragma once

#include <jansson.h>

#include "core/data/array/array.h"
#include "io/file/input.h"
#include "io/hdf5/storage.h"
#include "io/hdf5/worker.h"

typedef struct RemoteFile RemoteFile;

// Runs in the worker, and reads `box` of the variable `handle` as `dtype`.
typedef bool BoxReader(int64_t handle, DType dtype, const Box *box, void *out, Error *err);

// The tasks of one library, which must be loaded before a file is opened.
typedef struct {
    int level;         // see worker_acquire_idle
    WorkerTask *open;  // takes an OpenRequest
    WorkerTask *close; // nullptr if `open` leaves nothing open
    BoxReader *read_box;
} RemoteDriver;

// Returns a file with one reference. `reply` receives the reply of driver->open, and may be
// nullptr.
[[nodiscard]] RemoteFile *remote_open(const RemoteDriver *driver, const Input *input,
                                      WorkerReply *reply, Error *err);
RemoteFile *remote_retain(RemoteFile *file);
// Closes the file with its last reference. Accepts nullptr.
void remote_release(RemoteFile *file);

[[nodiscard]] bool remote_call(RemoteFile *file, WorkerTask *task, const void *request, size_t size,
                               WorkerReply *reply, Error *err);
[[nodiscard]] bool remote_read_box(RemoteFile *file, const RemoteVariable *variable, const Box *box,
                                   void *out, Error *err);

// Writes `json` to a task's `reply`, and releases `json`.
[[nodiscard]] bool remote_write_json(json_t *json, FILE *reply, Error *err);
// Parses the reply from `offset`. Returns a new reference.
[[nodiscard]] json_t *remote_parse_json(const WorkerReply *reply, size_t offset, Error *err);
