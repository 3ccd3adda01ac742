// The CWT plan, computed in double precision and shared by both back ends.
//
// The signal is extended to a period of twice its length. It is never transformed in one FFT, so
// the cost does not depend on the prime factors of its length.
//
// 1. A B-spline spreads it onto a grid of 2^k points per period, which is halved repeatedly.
// 2. Each row is assigned to a level: the coarsest grid that resolves it, or the samples. There it
// is filtered by overlap-save, in blocks that fit in cache.
// 3. The same spline interpolates the row at the samples.
//
// The definition truncates the spectrum at Nyquist, which gives the top rows a tail as long as the
// signal. They are therefore filtered with a smooth cut-off, and the missing narrow band around
// Nyquist is added from one FFT of a small grid: the Nyquist correction.
//
// A wavelet with long tails uses blocks of a full period instead, and needs no correction.
#pragma once

#include "core/context.h"
#include "core/ops/cwt/rows.h"
#include "core/ops/cwt/spline.h"

enum {
    CWT_BLOCK = 4096,   // The default block size, which fits in GPU shared memory.
    CWT_MAX_LEVELS = 24 // enough for 2^33 samples
};

typedef struct {
    int first_row, row_count;
    int halvings;   // Halvings of the finest grid; -1 for the full-rate samples.
    int64_t grid;   // points per period
    int64_t block;  // points per FFT; block b starts at point b * hop - margin
    int64_t margin; // points discarded at each end of a block
    int64_t hop;    // block - 2 * margin
} CwtLevel;

// The parameters that determine a row's gain at each bin of its level's blocks.
typedef struct {
    Wavelet wavelet;
    int64_t period;       // in samples
    int tap_count;        // Order of the B-spline.
    double nyquist_width; // Width of the smooth cut-off, in cycles per sample.
    double nyquist_edge;  // Extent of the cut-off on each side of Nyquist.
} CwtResponse;

typedef struct {
    double frequency;           // cycles per sample
    int64_t first_bin, end_bin; // The gain is zero outside this range.
    int64_t table; // Offset of its gains in CwtPlan.gains; -1 if they are too large to store.
} CwtBand;

typedef struct {
    int64_t sample_count;
    Precision precision;
    CwtValues values;
    Boundary boundary;
    int64_t step, column_count;
    CwtRows rows;
    CwtResponse response;
    Spline spline;

    int level_count;
    CwtLevel levels[CWT_MAX_LEVELS];
    int finest_bits; // the finest grid has 2^finest_bits points
    int grid_count;  // grids to make, each half the one before

    int nyquist_row_count; // Leading rows that need the Nyquist correction.
    int nyquist_bits;      // The correction's grid has 2^nyquist_bits points.

    CwtBand *bands;     // (rows)
    void *gains;        // real, in the plan's precision: the smooth cut-off (levels[0].block) if
    int64_t gain_count; // there is a correction, then each band's
} CwtPlan;

bool cwt_plan_create(CwtPlan *plan, const CwtParams *params, const CwtRows *rows,
                     int64_t sample_count, const Context *context, Error *err);
void cwt_plan_destroy(CwtPlan *plan);

// Writes the gains of a row's band to `gains`, in the plan's precision.
void cwt_plan_compute_gains(const CwtPlan *plan, const CwtLevel *level, int row, void *gains);

// Returns the points at which a level's rows are evaluated: every `step`-th sample if `width` is 0,
// or else just enough points to find the maximum magnitude in each of `width` plot pixels.
Track cwt_plan_make_track(const CwtPlan *plan, const CwtLevel *level, int64_t step, int64_t width);

// Returns the offset of grid `halvings` in the concatenated grids.
static inline int64_t cwt_get_grid_offset(const CwtPlan *plan, int halvings) {
    const int64_t twice_finest = (int64_t)2 << plan->finest_bits;
    return twice_finest - (twice_finest >> halvings);
}

PORTABLE bool cwt_level_is_single_block(const CwtLevel *level) {
    return level->block == level->grid && level->margin <= SPLINE_MAX_TAPS;
}

// Falls smoothly from 1 to 0 as `frequency` passes `middle`.
PORTABLE double cwt_evaluate_smooth_step(const CwtResponse *response, double frequency,
                                         double middle) {
    return erfc((frequency - middle) / response->nyquist_width) / 2;
}

// Returns the wavelet's response at `bin`, compensated for the spline and the FFT scaling.
PORTABLE double cwt_compute_gain(const CwtResponse *response, const CwtLevel *level,
                                 double row_frequency, int64_t bin) {
    const double grid_frequency = (double)bin / (double)level->block;
    const double frequency = grid_frequency * ((double)level->grid / (double)response->period);
    // A real wavelet's two sides share the bin at Nyquist.
    const bool is_shared = response->wavelet.is_real && cwt_level_is_single_block(level) &&
                           2 * bin == response->period;
    const double gain = (is_shared ? 1 : 2) *
                        wavelet_compute_response(&response->wavelet, frequency, row_frequency) /
                        (double)level->block;
    if (level->halvings >= 0)
        return gain / spline_get_round_trip_gain(response->tap_count, grid_frequency);
    // The signal is zero beyond the cut-off, but the response must end smoothly to keep the filter
    // short.
    const double end = 0.5 + response->nyquist_edge;
    return frequency > end
               ? gain * cwt_evaluate_smooth_step(response, frequency, end + response->nyquist_edge)
               : gain;
}

// Returns the sharp cut-off minus the smooth one at `bin` cycles per period above Nyquist,
// compensated for the spline and the FFT scaling.
PORTABLE double cwt_compute_nyquist_gain(const CwtResponse *response, int64_t grid, int64_t bin) {
    const double distance = fabs((double)bin) / (double)response->period;
    if (distance > response->nyquist_edge || (bin == 0 && response->wavelet.is_real))
        return 0;
    return (bin > 0 ? -1 : 1) * cwt_evaluate_smooth_step(response, distance, 0) /
           (spline_get_round_trip_gain(response->tap_count, (double)bin / (double)grid) *
            (double)grid);
}
