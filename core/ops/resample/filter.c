#include "core/ops/resample/filter.h"

#include <math.h>
#include <stddef.h>
#include <stdlib.h>

#include "core/base/memory.h"
#include "core/ops/kernels/fir.h"

// The target alias rejection is 100 dB; Kaiser's formulas fall slightly short, so the design adds a
// margin.
static const double ATTENUATION_DB = 105, PASSBAND_FRACTION = 0.9;
enum { MAX_TAPS = 1 << 24 };

// Returns the filter's half-width in input samples.
static double get_half_width(double ratio) {
    return kaiser_estimate_order(ATTENUATION_DB, (1 - PASSBAND_FRACTION) / 2 * fmin(ratio, 1)) / 2;
}

Polyphase polyphase_plan(double ratio) {
    const double window = 2 * get_half_width(ratio) + GROUP_PHASES / ratio + 2 * TAP_STEP;
    const double max_up = MAX_TAPS / window;
    // Computes the convergents of the continued fraction of `ratio`.
    double up[2] = {1, floor(ratio)}, down[2] = {0, 1};
    for (double remainder = ratio - up[1]; fabs(up[1] / down[1] - ratio) > 1e-13 * ratio;) {
        const double term = floor(1 / remainder), next_up = term * up[1] + up[0],
                     next_down = term * down[1] + down[0];
        if (next_up > max_up)
            break;
        remainder = 1 / remainder - term;
        up[0] = up[1], up[1] = next_up, down[0] = down[1], down[1] = next_down;
    }
    // Repeating the period fills the phase groups more completely.
    int64_t repeat_count = 1;
    while ((double)round_up(repeat_count * (int64_t)up[1], GROUP_PHASES) >
           1.02 * (double)repeat_count * up[1])
        repeat_count++;
    Polyphase filter = {.up = repeat_count * (int64_t)up[1],
                        .down = repeat_count * (int64_t)down[1],
                        .radius = (int64_t)get_half_width(up[1] / down[1])};
    filter.group_count = ceil_div(filter.up, GROUP_PHASES);
    filter.window = round_up(
        2 * filter.radius + 2 + ceil_div((GROUP_PHASES - 1) * filter.down, filter.up), TAP_STEP);
    return filter;
}

// Returns one side of the filter at `*count` points with a spacing of 1 / up input samples. The
// last point is zero.
static double *design_side(const Polyphase *filter, int64_t *count, Error *err) {
    const double up = (double)filter->up, ratio = up / (double)filter->down,
                 half = get_half_width(ratio),
                 cutoff = (1 + PASSBAND_FRACTION) / 4 * fmin(ratio, 1);
    *count = (int64_t)(half * up) + 2;
    double *side = memory_alloc(*count, sizeof *side, err);
    if (!side)
        return nullptr;
#pragma omp parallel for if (filter->group_count > 2)
    for (int64_t i = 0; i < *count; i++) {
        const double distance = (double)i / up;
        side[i] = distance < half ? kaiser_evaluate_window(ATTENUATION_DB, distance / half) *
                                        fir_compute_ideal_lowpass(cutoff, distance)
                                  : 0;
    }
    return side;
}

bool polyphase_design(Polyphase *filter, const Context *context, Array *taps, Error *err) {
    enum { LINE = 8 }; // phases that share a cache line
    *taps = (Array){.dtype = DTYPE_F64,
                    .shape = {3, {filter->group_count, filter->window, GROUP_PHASES}}};
    int64_t count = 0;
    double *side = array_alloc(taps, err) ? design_side(filter, &count, err) : nullptr;
    if (!side)
        return false;
#pragma omp parallel for if (filter->group_count > 2)
    for (int64_t first = 0; first < filter->group_count * GROUP_PHASES; first += LINE) {
        const int64_t group = first / GROUP_PHASES,
                      origin = polyphase_get_group_start(filter, group) * filter->up -
                               first * filter->down;
        double *phase_taps = (double *)taps->data + group * filter->window * GROUP_PHASES +
                             first % GROUP_PHASES,
               sums[LINE] = {};
        for (int64_t i = 0; i < filter->window; i++)
            for (int k = 0; k < LINE; k++)
                sums[k] += phase_taps[i * GROUP_PHASES + k] =
                    side[min64(llabs(origin + i * filter->up - k * filter->down), count - 1)];
        // Normalizes each phase to unit DC gain.
        for (int64_t i = 0; i < filter->window; i++)
            for (int k = 0; k < LINE; k++)
                phase_taps[i * GROUP_PHASES + k] /= sums[k];
    }
    memory_free(side);
    filter->taps = array_move_to_device(taps, precision_get_real_dtype(context->precision),
                                        context->device, err);
    return filter->taps != nullptr;
}
