// Datasets that wrap the test's own memory. Host memory is mapped read-only, so a write faults. GPU
// memory is compared with its original contents when the library releases it.
#pragma once

#include <gsig.h>
#include <stddef.h>

typedef enum {
    INPUT_NONE,
    INPUT_SIGNAL,
    INPUT_INTEGER_SIGNAL,
    INPUT_HUGE_SIGNAL, // near the largest float32
    INPUT_NAN_SIGNAL,
    INPUT_CHANNELS,
    INPUT_IMAGE,
    INPUT_MATRIX, // symmetric and positive definite
    INPUT_COUNT,
} InputKind;

size_t get_array_bytes(const GsigArray *array);

// Copies the host array `source` to `device`, imports the copy, and returns its address.
const void *import_copy(GsigDataset *dataset, const char *name, const GsigArray *source,
                        GsigDeviceType device);
// Returns the number of imported copies that the library has not released.
int get_imported_count(void);

// Returns nullptr for INPUT_NONE.
GsigDataset *create_input(GsigContext *context, InputKind kind, GsigDeviceType device);
// Returns a dataset with the metadata of `source`, and imported copies of its arrays.
GsigDataset *create_wrapped_copy(GsigContext *context, GsigDataset *source, GsigDeviceType device);
