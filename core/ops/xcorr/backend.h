// The back-end interface of xcorr. Pointers are device pointers, to values in the precision of the
// kernel table.
#pragma once

#include "core/device_memory.h"
#include "core/ops/xcorr/sections.h"

// `count` contiguous planes of `size` real values.
typedef struct {
    const void *data;
    int64_t count, size;
} Planes;

typedef struct {
    double mean, low, high;
    double energy, centered_energy; // sums of squares: about zero, and about the mean
} Moments;

typedef struct {
    Pairs pairs;
    const void *a, *b;
    void *out;
    const Moments *a_moments, *b_moments; // of each plane, where a normalisation needs them
} Surfaces;

// The maximum of a surface, or of its magnitude if it is complex.
typedef struct {
    double lag[AXES], value;
    double second_peak; // the highest other local maximum, but at least 0
    double lowest;      // minimum of a real surface, unless `finds_second_peak`; else infinite
} SurfacePeak;

typedef enum { DIVIDE_BY_LENGTH, DIVIDE_BY_OVERLAP, DIVIDE_BY_ENERGY } Divisor;

// The search areas of a displacement field, in pixels.
typedef struct {
    int64_t height, width; // of a frame
    int64_t row_count, column_count, step;
    int64_t window, search, margin; // `margin` is the offset of a window within its search area
} FlowGrid;

// `count` squares of size `side`, each at offset `inset` within a search area, starting at area
// `first`. Indices beyond the last area repeat it.
typedef struct {
    int64_t first, count, inset, side;
} WindowBatch;

// Inclusive prefix sums along every axis.
typedef struct {
    double sum, squares;
} RunningSums;

// One operand's sums over the overlap at each lag. If the other operand has no missing values, the
// overlap is a box.
typedef struct {
    const RunningSums *table;   // (planes, size); nullptr if the surfaces are used
    const void *sums, *squares; // two surfaces
} OverlapSums;

typedef struct {
    OverlapSums a, b;
    const void *counts;           // a surface, if either operand has missing values
    const Moments *count_moments; // of `counts`
    double tolerance;             // as for divide_windows
} Overlaps;

// State that the kernels preserve between calls.
typedef struct {
    Scratch scratch;
    void *transforms; // FFT plans, private to the back end
} XcorrWorkspace;

typedef struct {
    bool (*compute_moments)(const Planes *planes, Moments *moments, XcorrWorkspace *work,
                            Error *err);
    // Writes each plane minus its mean to `out`.
    bool (*subtract_means)(const Planes *planes, const Moments *moments, void *out, Error *err);

    // Computes the direct sum of real pairs that fit a SmallLayout (core/ops/xcorr/small.h).
    bool (*sum_small)(const Surfaces *surfaces, XcorrWorkspace *work, Error *err);
    bool (*sum_spectra)(const Surfaces *surfaces, const Sections *sections, XcorrWorkspace *work,
                        Error *err);
    void (*release)(XcorrWorkspace *work);

    bool (*divide_surfaces)(const Surfaces *surfaces, Divisor divisor, Error *err);
    // For zncc: divides by the standard deviations of B and of each window of A. A is centred
    // unless B extends beyond it. Where a window's deviation is below `tolerance` times its plane's
    // range, writes NaN and increments `inexact_count`. `recompute_inexact` then evaluates those
    // outputs by the definition, from the uncentred A.
    bool (*divide_windows)(const Surfaces *surfaces, double tolerance, int64_t *inexact_count,
                           XcorrWorkspace *work, Error *err);
    bool (*recompute_inexact)(const Surfaces *surfaces, Error *err);

    // Builds the prefix-sum `table` of each plane, for pearson. `size` has AXES entries.
    bool (*build_sum_table)(const Planes *planes, const int64_t *size, RunningSums *table,
                            XcorrWorkspace *work, Error *err);
    // The surfaces hold the correlation of the centred A and B, and the moments are those of the
    // centred operands. Sets `inexact_count` to the number of results that the products' rounding
    // error could invalidate.
    bool (*divide_overlaps)(const Surfaces *surfaces, const Overlaps *overlaps,
                            int64_t *inexact_count, XcorrWorkspace *work, Error *err);

    // Writes one peak per plane to `peaks`, which is on the host.
    bool (*find_peaks)(const Surfaces *surfaces, bool finds_second_peak, SurfacePeak *peaks,
                       XcorrWorkspace *work, Error *err);

    bool (*extract_windows)(const FlowGrid *grid, const WindowBatch *window_batch,
                            const void *frame, void *out, Error *err);
    // out[p] = frame[p + field(p)], where `field` is (rows, columns, 2).
    bool (*deform_frame)(const FlowGrid *grid, const double *field, const void *frame, void *out,
                         Error *err);
} XcorrKernels;

const XcorrKernels *xcorr_get_cpu_kernels(Precision precision);
const XcorrKernels *xcorr_get_cuda_kernels(Precision precision);
