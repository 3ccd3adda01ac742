// The public dataset: the engine's Dataset, with a reference count and a lock.
#pragma once

#include <pthread.h>

#include "pipeline/api/context.h"
#include "pipeline/options/pipeline.h"

struct GsigDataset {
    atomic_long reference_count;
    GsigContext *context;
    pthread_mutex_t mutex; // guards the fields below
    Dataset data;
    int gpu_index; // The GPU of the arrays that are in device memory.
    // The fields below describe a dataset that was read from a file.
    const Format *format;
    Pipeline reader; // Owns the path and options, which lazy arrays may reference.
    bool is_lazy;    // materialization has not yet succeeded
    bool has_failed; // Whether materialization failed, with the error `failure`.
    Error failure;
};

// Returns an empty dataset with one reference.
[[nodiscard]] GsigDataset *public_dataset_create(GsigContext *context, Error *err);

// Starts a public call, and locks `self`. After success, public_dataset_leave must end it.
[[nodiscard]] bool public_dataset_enter(GsigDataset *self, Call *call, Error *err);
void public_dataset_leave(GsigDataset *self, Call *call);

// These two functions require `self->mutex`. The second fails if the dataset has no arrays.
[[nodiscard]] bool public_dataset_materialize(GsigDataset *self, Error *err);
[[nodiscard]] bool public_dataset_require_arrays(const GsigDataset *self, Error *err);
// Requires `self->mutex`. Returns the index of the GPU that holds any of the arrays, or -1.
int public_dataset_get_gpu(const GsigDataset *self);
