#include "core/ops/cwt/plan.h"

#include <inttypes.h>
#include <stddef.h>

#include "core/base/memory.h"
#include "core/data/array/reals.h"
#include "core/fft/sizes.h"

enum {
    COARSEST_BITS = 12, // a grid of one block
    MIN_BLOCK = 256,    // For the full-rate level, unless the block is a full period.
    // Above this size, a block is a full period and its gains are not stored.
    MAX_BLOCK = 1 << 18,
    NYQUIST_DECIMATION = 8, // A lower bound; a narrower correction would need wider margins.
    ALIGNMENT = 16,         // For margins, so that output blocks start on cache lines.
};

static const struct {
    int tap_count;
    double tolerance;     // For each approximation: truncated tails, truncated bands and aliasing.
    double nyquist_width; // In cycles per grid point: the maximum with tolerable aliasing.
} accuracy[] = {
    [PRECISION_SINGLE] = {SPLINE_TAPS_SINGLE, 5e-8, 0.1},
    [PRECISION_DOUBLE] = {SPLINE_TAPS_DOUBLE, 2e-13, 0.07},
};

// A wavelet's extent at the plan's tolerance.
typedef struct {
    double lower, upper; // Band edges, relative to the peak frequency.
    double radius;       // In periods of the peak frequency.
    // Highest peak frequency that a grid resolves, in cycles per point.
    double max_peak_frequency;
    double max_flat_frequency; // The same limit for a band at full gain.
} Extent;

// Returns the highest frequency, in cycles per grid point, at which the alias of `gain` is within
// tolerance.
static double get_max_grid_frequency(Precision precision, double gain) {
    const double ratio =
        pow(accuracy[precision].tolerance / gain, 1.0 / accuracy[precision].tap_count);
    return ratio / (1 + ratio);
}

static Extent measure_extent(const Wavelet *wavelet, Precision precision,
                             bool uses_coarse_tolerance) {
    const double tolerance = accuracy[precision].tolerance;
    Extent extent = {
        .lower = wavelet_find_lower_edge(wavelet, tolerance),
        .upper = wavelet_find_upper_edge(wavelet, tolerance),
        .radius = wavelet_estimate_radius(
            wavelet, uses_coarse_tolerance ? accuracy[PRECISION_SINGLE].tolerance : tolerance),
        .max_flat_frequency = get_max_grid_frequency(precision, 1)};
    extent.max_peak_frequency = extent.max_flat_frequency;
    enum { STEP_COUNT = 32 };
    for (int i = 1; i < STEP_COUNT; i++) {
        const double v = 1 + (extent.upper - 1) * i / STEP_COUNT;
        extent.max_peak_frequency =
            fmin(extent.max_peak_frequency,
                 get_max_grid_frequency(precision, wavelet_compute_gain(wavelet, v)) / v);
    }
    return extent;
}

// Returns the extent that bounds all rows: fewer cycles widen the band, and more cycles increase
// the radius.
static Extent measure_all_rows(const CwtPlan *plan, bool uses_coarse_tolerance) {
    const Wavelet *top = &plan->response.wavelet;
    const Extent a = measure_extent(top, plan->precision, uses_coarse_tolerance);
    if (top->peak_slope == 0)
        return a;
    const Wavelet bottom =
        wavelet_get_for_row(top, cwt_get_row_frequency(&plan->rows, plan->rows.count - 1));
    const Extent b = measure_extent(&bottom, plan->precision, uses_coarse_tolerance);
    return (Extent){fmin(a.lower, b.lower), fmax(a.upper, b.upper), fmax(a.radius, b.radius),
                    fmin(a.max_peak_frequency, b.max_peak_frequency), a.max_flat_frequency};
}

// On the CPU, a short signal is decimated to grids whose FFTs are cheap relative to its sample
// count.
static int get_coarsest_bits(int64_t sample_count, Device device) {
    enum { MIN_BITS = 6, MAX_HALVINGS = 4 };
    if (device != DEVICE_CPU)
        return COARSEST_BITS;
    return (int)max64(MIN_BITS, min64(floor_log2(sample_count) - MAX_HALVINGS, COARSEST_BITS));
}

// Returns the halvings of the coarsest grid that resolves `frequency`; -1 if no grid does.
static int choose_halvings(const CwtPlan *plan, const Extent *extent, Device device,
                           double frequency) {
    int halvings = plan->finest_bits - get_coarsest_bits(plan->sample_count, device);
    for (; halvings >= 0; halvings--) {
        const double decimation =
            ldexp((double)plan->response.period, halvings - plan->finest_bits);
        if (frequency * decimation <= extent->max_peak_frequency ||
            decimation / 2 <= extent->max_flat_frequency)
            break;
    }
    return halvings;
}

static void group_rows(CwtPlan *plan, const Extent *extent, Device device) {
    CwtLevel *level = nullptr;
    for (int row = 0; row < plan->rows.count; row++) {
        plan->bands[row].frequency = cwt_get_row_frequency(&plan->rows, row);
        const int halvings = choose_halvings(plan, extent, device, plan->bands[row].frequency);
        if (!level || level->halvings != halvings) {
            level = &plan->levels[plan->level_count++];
            *level =
                (CwtLevel){.first_row = row,
                           .halvings = halvings,
                           .grid = halvings < 0 ? plan->response.period
                                                : (int64_t)1 << (plan->finest_bits - halvings)};
        }
        level->row_count++;
        plan->grid_count = halvings + 1;
    }
}

// Sets up the correction, and returns the margin that its rows need.
static double plan_nyquist(CwtPlan *plan, const Extent *extent) {
    CwtResponse *response = &plan->response;
    const double depth = sqrt(-log(accuracy[plan->precision].tolerance));
    plan->nyquist_bits = floor_log2(response->period / NYQUIST_DECIMATION);
    response->nyquist_width = ldexp(accuracy[plan->precision].nyquist_width, plan->nyquist_bits) /
                              (double)response->period;
    response->nyquist_edge = depth * response->nyquist_width;
    if (plan->bands[0].frequency * extent->upper < 0.5)
        return 0;
    // The correction is complex, so it picks up the slowly decaying imaginary part of a real
    // wavelet.
    if (response->wavelet.is_real && plan->precision == PRECISION_DOUBLE)
        return INFINITY;
    double margin = 0;
    for (; plan->nyquist_row_count < plan->levels[0].row_count; plan->nyquist_row_count++) {
        const double frequency = plan->bands[plan->nyquist_row_count].frequency;
        if (frequency * extent->upper < 0.5 - response->nyquist_edge)
            break;
        margin = extent->radius / frequency + depth / (M_PI * response->nyquist_width);
    }
    return margin;
}

static void choose_blocks(CwtPlan *plan, const Extent *extent, Device device, CwtLevel *level) {
    const bool is_coarse = level->halvings >= 0;
    const double lowest = plan->bands[level->first_row + level->row_count - 1].frequency;
    double radius = extent->radius / lowest * (double)level->grid / (double)plan->response.period;
    radius = is_coarse ? radius + plan->spline.tap_count : fmax(radius, plan_nyquist(plan, extent));

    level->margin = round_up((int64_t)fmin(radius, MAX_BLOCK) + 1, ALIGNMENT);
    // Half of CWT_BLOCK fits in L1, where FFTW takes 40% less time per point.
    level->block =
        device == DEVICE_CPU && level->margin < CWT_BLOCK / 10 ? CWT_BLOCK / 2 : CWT_BLOCK;
    if (level->margin > CWT_BLOCK / 4)
        level->block = (int64_t)2 << floor_log2(5 * level->margin);
    const bool fits_to_signal = device == DEVICE_CPU && !is_coarse && level->block <= CWT_BLOCK;
    while (fits_to_signal &&
           level->block / 2 >= max64(MIN_BLOCK, plan->sample_count + 2 * level->margin))
        level->block /= 2;
    // A short signal wraps around in its block, because its length may be prime.
    const bool has_smooth_period =
        fits_to_signal && fft_get_smooth_size(level->grid) == level->grid;
    const bool uses_default_block = !is_coarse && level->block <= CWT_BLOCK && !has_smooth_period;
    if (!uses_default_block && level->block >= min64(level->grid, MAX_BLOCK + 1)) {
        level->block = level->grid;
        level->margin = is_coarse ? plan->spline.tap_count : 0;
        if (!is_coarse)
            plan->nyquist_row_count = 0;
    }
    level->hop = level->block - 2 * level->margin;
}

static void choose_bands(CwtPlan *plan, const Extent *extent, const CwtLevel *level) {
    const double bins_per_cycle =
        (double)level->block * ((double)plan->response.period / (double)level->grid);
    int64_t last_bin = level->block / 2;
    if (cwt_level_is_single_block(level))
        last_bin = min64(last_bin, plan->sample_count);
    else if (level->halvings < 0)
        last_bin += (int64_t)(3 * plan->response.nyquist_edge * bins_per_cycle);

    for (int row = level->first_row; row < level->first_row + level->row_count; row++) {
        CwtBand *band = &plan->bands[row];
        const double peak = band->frequency * bins_per_cycle;
        band->end_bin = min64((int64_t)(peak * extent->upper), last_bin) + 1;
        band->first_bin = min64((int64_t)(peak * extent->lower) + 1, band->end_bin);
        band->table = level->block <= MAX_BLOCK ? plan->gain_count : -1;
        if (band->table >= 0)
            plan->gain_count += band->end_bin - band->first_bin;
    }
}

void cwt_plan_compute_gains(const CwtPlan *plan, const CwtLevel *level, int row, void *gains) {
    const CwtBand *band = &plan->bands[row];
    for (int64_t bin = band->first_bin; bin < band->end_bin; bin++)
        real_set(gains, plan->precision, bin - band->first_bin,
                 cwt_compute_gain(&plan->response, level, band->frequency, bin));
}

static void fill_tables(CwtPlan *plan) {
    const CwtResponse *response = &plan->response;
    const int64_t cutoff_bins = plan->nyquist_row_count ? plan->levels[0].block : 0;
    for (int64_t bin = 0; bin < cutoff_bins; bin++) {
        const double frequency = (double)bin / (double)cutoff_bins;
        const bool is_transition = fabs(frequency - 0.5) < response->nyquist_edge;
        real_set(plan->gains, plan->precision, bin,
                 is_transition ? cwt_evaluate_smooth_step(response, frequency, 0.5)
                               : frequency < 0.5);
    }
    const int size = get_real_size(plan->precision);
#pragma omp parallel
    for (const CwtLevel *level = plan->levels; level < plan->levels + plan->level_count; level++) {
#pragma omp for schedule(dynamic) nowait
        for (int row = level->first_row; row < level->first_row + level->row_count; row++)
            if (plan->bands[row].table >= 0)
                cwt_plan_compute_gains(plan, level, row,
                                       (char *)plan->gains + plan->bands[row].table * size);
    }
}

bool cwt_plan_create(CwtPlan *plan, const CwtParams *params, const CwtRows *rows,
                     int64_t sample_count, const Context *context, Error *err) {
    const Precision precision = context->precision;
    const int64_t step = min64(params->step, sample_count);
    *plan = (CwtPlan){
        .sample_count = sample_count,
        .precision = precision,
        .values = params->values,
        .boundary = params->boundary,
        .step = step,
        .column_count = ceil_div(sample_count, step),
        .rows = *rows,
        .response = {.wavelet = cwt_rows_make_wavelet(rows, params),
                     .period = 2 * sample_count,
                     .tap_count = accuracy[precision].tap_count},
        .spline = spline_make(accuracy[precision].tap_count),
        .finest_bits =
            (int)max64(get_coarsest_bits(sample_count, context->device), floor_log2(sample_count)),
    };
    if (plan->finest_bits - COARSEST_BITS + 2 > CWT_MAX_LEVELS)
        return fail(err, "%" PRId64 " samples are too many; use --start and --duration",
                    sample_count);
    plan->bands = memory_alloc_zeroed(rows->count, sizeof *plan->bands, err);
    if (!plan->bands)
        return false;

    const Extent extent = measure_all_rows(plan, params->uses_coarse_tolerance);
    group_rows(plan, &extent, context->device);
    for (int i = 0; i < plan->level_count; i++)
        choose_blocks(plan, &extent, context->device, &plan->levels[i]);
    plan->gain_count = plan->nyquist_row_count ? plan->levels[0].block : 0;
    for (int i = 0; i < plan->level_count; i++)
        choose_bands(plan, &extent, &plan->levels[i]);

    plan->gains = memory_alloc(plan->gain_count, get_real_size(precision), err);
    if (plan->gains)
        fill_tables(plan);
    return plan->gains != nullptr;
}

void cwt_plan_destroy(CwtPlan *plan) {
    memory_free(plan->bands);
    memory_free(plan->gains);
    *plan = (CwtPlan){};
}

Track cwt_plan_make_track(const CwtPlan *plan, const CwtLevel *level, int64_t step, int64_t width) {
    const double grid = (double)level->grid, period = (double)plan->response.period;
    if (width == 0)
        return track_make((double)step * grid, period, 0, ceil_div(plan->sample_count, step));
    // A magnitude peak spans at least ten grid points, so one probe per point underestimates it by
    // 0.1%. MIN_PROBES per pixel covers slopes, whose maximum is at a pixel edge.
    enum { MIN_PROBES = 4 };
    const int64_t probe_count = width * max64(MIN_PROBES, ceil_div(level->grid / 2, width));
    if (probe_count >= plan->sample_count)
        return track_make(grid, period, 0, plan->sample_count);
    return track_make(grid / 2, (double)probe_count,
                      (grid / 2 / (double)probe_count - grid / period) / 2, probe_count);
}
