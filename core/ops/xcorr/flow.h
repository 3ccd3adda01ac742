// Displacement fields. Windows are extracted, correlated and reduced to vectors on the device.
#pragma once

#include "core/base/progress.h"
#include "core/ops/xcorr/correlator.h"
#include "core/ops/xcorr/field.h"

// The state of one CPU thread, or of the GPU. It matches one batch of search areas of B with their
// windows of A at a time.
typedef struct {
    Correlator correlator;
    Scratch areas, windows, surfaces, peaks;
    bool ok, needs_double;
    Error err;
} Matcher;

typedef struct {
    FlowGrid grid;
    int64_t pass_count;
    double min_ratio;
    const bool *masked; // (rows, columns), for the next run; or nullptr
    Correlator plan;    // the initial value of each matcher's correlator
    int matcher_count;
    Matcher *matchers;
    ProgressCounter *progress;           // counts the windows of every pass
    Scratch deformed, field, prediction; // `prediction` is on the host
} Flow;

// Uses no device.
Flow flow_make(const FlowParams *params, int64_t height, int64_t width, ConvMethod method,
               const Context *context);
void flow_free(Flow *flow);
double flow_estimate_seconds(const Flow *flow, int thread_count);

// Computes (rows, columns) `vectors` from the frames `a` and `b` on the device. `needs_double` is
// as in correlator_run.
bool flow_run(Flow *flow, const void *a, const void *b, FlowVector *vectors, bool *needs_double,
              Error *err);
