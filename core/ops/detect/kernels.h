// The back-end interface of peaks, find and regions.
#pragma once

#include <math.h>

#include "core/device_memory.h"
#include "core/ops/detect/work.h"

// The steps of steps.h; each comment names the items. Consecutive steps with the same items can run
// in one call.
typedef enum {
    STEP_LIST_HITS,         // words
    STEP_LIST_SEGMENTS,     // words
    STEP_FIT_PEAKS,         // hits
    STEP_RETAIN_REGIONS,    // regions
    STEP_LIST_EDGES,        // ends of rows
    STEP_DROP_OLD_HITS,     // rows
    STEP_CLEAR_SLOTS,       // slots
    STEP_REDUCE_TOP_BOUNDS, // slots
    STEP_INIT_STATES,       // hits
    STEP_REDUCE_KEYS,
    STEP_BREAK_TIES,
    STEP_MARK_WINNERS,
    STEP_SUPPRESS,
    STEP_REDUCE_TOP_KEYS,
    STEP_COMPACT_HITS,
    STEP_INIT_PARENTS, // segments, for this and all later steps
    STEP_COMPRESS_PATHS,
    STEP_JOIN,
    STEP_MEASURE_PLATEAUS,
    STEP_REDUCE_CENTERS,
    STEP_MARK_CENTERS,
    STEP_NUMBER_REGIONS,
    STEP_WRITE_LABELS,
} DetectStep;

// Selects the values above `above` and those below `below`. Both bounds are exact in the field's
// precision.
typedef struct {
    double above, below;
} Cut;

enum { REAL_BINS = 256 };

// With `is_integer`, there is one bin per integer from `edges[0]`. Otherwise bin i starts at
// `edges[i]`.
typedef struct {
    int64_t count;
    bool is_integer;
    double edges[REAL_BINS + 1];
} Bins;

PORTABLE int64_t find_bin(double value, const double *edges, bool is_integer,
                          double bins_per_unit) {
    if (is_integer)
        return (int64_t)(value - edges[0]);
    const double estimate = (value - edges[0]) * bins_per_unit;
    int bin = estimate < REAL_BINS - 1 ? (int)estimate : REAL_BINS - 1;
    while (bin > 0 && value < edges[bin])
        bin--;
    while (bin < REAL_BINS - 1 && value >= edges[bin + 1])
        bin++;
    return bin;
}

PORTABLE double bins_per_unit(const Bins *bins) {
    return bins->is_integer ? 1 : REAL_BINS / (bins->edges[REAL_BINS] - bins->edges[0]);
}

// The squares of single-precision parts cannot overflow a double.
PORTABLE double compute_magnitude(double re, double im, Precision precision) {
    return precision == PRECISION_DOUBLE ? hypot(re, im) : sqrt(re * re + im * im);
}

// Item counts must be positive. `scratch` is working memory on the device.
typedef struct {
    bool (*compute_magnitudes)(const void *pairs, int64_t count, Precision precision, void *out,
                               Error *err);
    bool (*find_extremes)(const Field *field, Scratch *scratch, double *min_value,
                          double *max_value, Error *err);
    // Fills `counts`, which is on the host.
    bool (*compute_histogram)(const Field *field, const Bins *bins, Scratch *scratch,
                              int64_t *counts, Error *err);
    bool (*mask_elements)(const Field *field, Cut cut, Word *mask, Error *err);
    // Among the interior elements above `above`, marks those larger than all their neighbours in
    // `work->hits`, and those equal to the largest in `work->mask`. Each searched axis must have at
    // least three elements.
    bool (*mask_peaks)(const Workspace *work, double above, Error *err);
    // Fills `work->ranks[kind]`, and sets `total` to the overall count.
    bool (*compute_ranks)(const Workspace *work, CountKind kind, int64_t item_count, int64_t *total,
                          Error *err);
    // Each step from `first` to `last` completes before the next begins.
    bool (*run_steps)(const Workspace *work, DetectStep first, DetectStep last, int64_t item_count,
                      Error *err);
    // Fills work->region_stats.
    bool (*compute_stats)(const Workspace *work, int64_t segment_count, int64_t region_count,
                          Scratch *scratch, Error *err);
    bool (*clear_memory)(void *memory, int64_t bytes, Error *err);
} DetectKernels;

const DetectKernels *detect_get_cpu_kernels(Precision precision);
const DetectKernels *detect_get_cuda_kernels(Precision precision);
