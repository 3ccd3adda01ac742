// Sequences the detection kernels and owns their buffers. Results stay on the device, in `work`,
// and a second search of the same size allocates nothing.
#pragma once

#include "core/ops/detect/kernels.h"

// The caller sets `device` and `work.field`, and zero-initializes the other fields.
typedef struct {
    Device device;
    Workspace work;
    bool has_missing_values; // the field has non-finite values
    int64_t hit_count, segment_count, region_count,
        retained_count;            // the counts from the last search
    int64_t resolved_column_count; // columns of a strip whose peaks are all known
    struct {
        Scratch hits, list, offsets, mask, segments, plateaus, region_stats, retained,
            ranks[COUNT_KINDS], slots, suppression, scratch, host;
    } memory;
} Detector;

const DetectKernels *detector_get_kernels(const Detector *detector);

// Returns the Cut that selects exactly the values above `threshold` in `precision`.
Cut cut_from_threshold(double threshold, Precision precision);
// Selects the nonzero values.
#define CUT_NOT_ZERO ((Cut){0, 0})

// Both fill `work.list`. `cut_count` is 1, or the number of planes.
bool detector_find(Detector *detector, const Cut *cuts, int64_t cut_count, Error *err);
bool detector_find_peaks(Detector *detector, const Cut *cuts, int64_t cut_count, Error *err);
// Removes from `work.list` peaks that `selection` is certain to reject, and preserves the order.
// The list must contain all peaks of the columns [`first_column`, `end_column`).
bool detector_suppress_peaks(Detector *detector, const PeakSelection *selection,
                             int64_t first_column, int64_t end_column, Error *err);
// Fills `work.offsets` for `count` `peaks`, which are on the host and replace `work.list`.
bool detector_fit_peaks(Detector *detector, const Hit *peaks, int64_t count, Error *err);

// Finds the connected regions, and lists those that `min_area` retains.
bool detector_find_regions(Detector *detector, const Cut *cuts, int64_t cut_count, int connectivity,
                           int64_t min_area, Error *err);
// Fills `work.edges`, after detector_find_regions.
bool detector_list_edges(Detector *detector, Error *err);
// Fills `labels` on the device, after detector_find_regions. Labels start at 1 in each plane, and
// are 0 outside the retained regions.
bool detector_paint(Detector *detector, int32_t *labels, Error *err);

// Returns a host pointer to `bytes` of `result`, valid until the next call, or nullptr on failure.
// On the CPU it is `result` itself.
void *detector_fetch(Detector *detector, void *result, int64_t bytes, Error *err);
void detector_release(Detector *detector);
