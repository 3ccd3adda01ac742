// A child process that runs calls into a library which can hang or crash on a damaged file.
// Workers are forked on demand and reused, so a batch forks about once for each thread. Idle ones
// belong to the Runtime, which terminates them with its caches.
#pragma once

#include <stdint.h>
#include <stdio.h>

#include "core/base/error.h"
#include "core/base/runtime.h"

enum { WORKER_MAX_REQUEST_BYTES = 8192, WORKER_SLOT_BYTES = 16 << 20, WORKER_SLOT_COUNT = 2 };

typedef struct Worker Worker;

// Runs in the child, and writes its result to `reply`. The parent's other threads may have held any
// lock at the fork, so a task may use libc, Jansson and the library, but not memory_alloc, OpenMP,
// messages or the GPU.
typedef bool WorkerTask(const void *request, FILE *reply, Error *err);

typedef struct {
    char *bytes; // from malloc, followed by a NUL
    size_t size;
} WorkerReply;

// A worker has the libraries that were loaded at its fork; a higher `level` includes a lower one.
// Returns nullptr if no idle worker has that level.
[[nodiscard]] Worker *worker_acquire_idle(int level);
// No other thread may be inside the library. A worker that `is_single_use` never becomes idle.
[[nodiscard]] Worker *worker_spawn(int level, bool is_single_use, Error *err);
// Makes the worker idle, or terminates it if any of its tasks has failed.
void worker_release(Worker *worker);
// Discards the replies that are pending. Every later task fails.
void worker_terminate(Worker *worker);
// Terminates and reaps the idle workers of `runtime`. Thread-safe.
void worker_terminate_idle(Runtime *runtime);

// Tasks run in order, and each is matched by one worker_receive.
[[nodiscard]] bool worker_send(Worker *worker, WorkerTask *task, const void *request, size_t size,
                               Error *err);
// Fails if the task failed, crashed or timed out. `reply` may be nullptr.
[[nodiscard]] bool worker_receive(Worker *worker, WorkerReply *reply, Error *err);

// Shared memory of WORKER_SLOT_BYTES, at the same address in both processes.
void *worker_get_slot(const Worker *worker, int index);

// For a task: restarts the timeout, extended for decoding `pending_bytes`.
void worker_report_progress(int64_t pending_bytes);
