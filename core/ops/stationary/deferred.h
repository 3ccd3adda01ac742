// Bands that are computed on demand, so that a transform, its thresholds and its inverse store one
// level at a time.
#pragma once

#include "core/ops/stationary/levels.h"

typedef struct DeferredBands DeferredBands;

// An operation applied to each detail band after it is computed. It is the first member of the
// implementing struct.
typedef struct BandTransform BandTransform;
struct BandTransform {
    // `band` is on the device, and its buffer may be replaced by another device buffer.
    bool (*apply)(BandTransform *self, int level, int code, Array *band, Error *err);
    void (*destroy)(BandTransform *self);
    BandTransform *next;
};

// Sets a producer on each band of `bands`. Takes ownership of `source`, which has a band's shape
// and dtype.
bool deferred_attach(const LevelTransform *levels, Array *source, Dataset *bands, Error *err);
// Returns nullptr unless all bands of `dataset` are still deferred, with the device and precision
// of `context`.
DeferredBands *deferred_find(const Dataset *dataset, const Context *context);

// Takes ownership of `transform`.
void deferred_add_transform(DeferredBands *self, BandTransform *transform);
// Computes the bands of `level` whose bits are set in `codes`. `bands` is indexed by code and
// initially zeroed; its buffers are reused by later calls.
bool deferred_compute_bands(DeferredBands *self, int level, unsigned code_count, Array *bands,
                            Error *err);
