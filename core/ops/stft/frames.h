// A lazy producer of the spectra of a signal's frames.
#pragma once

#include "core/context.h"
#include "core/data/dataset/dataset.h"
#include "core/ops/stft/mel.h"

// Creates the taper in `points`, scaled to add up to `sum`. Returns its device address, or nullptr
// on failure. The caller frees `points`.
const void *taper_create_on_device(Array *points, Taper taper, int64_t window, double sum,
                                   const Context *context, Error *err);

// Fails unless the dataset holds plain samples, with at least `window` along the last axis.
bool require_window(const Dataset *dataset, int64_t window, Error *err);

// Returns whether an inverse needs one frame more than 1 + `sample_count` / `hop`. Without it, the
// last samples would be covered only by the tail of one taper, and dividing by that would amplify
// any modification.
bool needs_extra_frame(int64_t sample_count, int64_t window, int64_t hop);

typedef struct {
    AnalysisJob analysis; // Its pointers and its strip are left unset.
    Taper taper;
    double taper_sum;
    MelFilters *mel; // Ownership is transferred; may be nullptr.
} FramesRequest;

// Takes ownership of the dataset's signal, and sets the producer of `out`, whose dtype and shape
// are set. A long random-access file is read on demand.
bool frames_attach(const FramesRequest *request, Dataset *dataset, const Context *context,
                   Array *out, Error *err);

Cost frames_estimate_cost(int64_t window, int64_t hop, const Dataset *dataset,
                          const Context *context);
