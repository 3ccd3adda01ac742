#include "core/ops/align/detail.h"

#include <math.h>

#include "core/base/memory.h"

enum {
    MIN_FILTERED_SIZE = 32, // shorter axes are not filtered, since filtering crops them
    SIZE_PER_RADIUS = 32,
    MIN_RADIUS = 4,
    MAX_RADIUS = 16,
    FILTERED_AXES = 2, // a volume is filtered slice by slice
};

// A background as wide as a frame of N samples has a curvature of about 10 / N^2, and biases the
// shift by its fraction of the peak's curvature. Above this value / N^2, that fraction is under 1%.
static const double UNBIASED_CURVATURE = 1000;
// The minimum coefficient at which the high-passed frames give a subsample shift.
static const double MIN_MATCH_COEFFICIENT = 0.3;

DetailFinder detail_finder_make(const FrameGeometry *geometry, const Context *context) {
    DetailFinder self = {.geometry = *geometry};
    FrameGeometry filtered = *geometry;
    for (int reverse_index = 0; reverse_index < FILTERED_AXES; reverse_index++) {
        const int64_t size = min64(geometry->a[reverse_index], geometry->b[reverse_index]);
        if (size < MIN_FILTERED_SIZE)
            continue;
        self.radius[reverse_index] = max64(MIN_RADIUS, min64(MAX_RADIUS, size / SIZE_PER_RADIUS));
        filtered.a[reverse_index] -= 2 * self.radius[reverse_index];
        filtered.b[reverse_index] -= 2 * self.radius[reverse_index];
    }
    Context quiet_context = *context;
    quiet_context.logs_methods = false;
    self.finder = shift_finder_make(&filtered, &quiet_context);
    return self;
}

static bool may_be_biased(const DetailFinder *self, const Shift *shift) {
    bool is_biased = false;
    for (int reverse_index = 0; reverse_index < FILTERED_AXES; reverse_index++) {
        const double size =
            (double)min64(self->geometry.a[reverse_index], self->geometry.b[reverse_index]);
        const bool is_broad = shift->curvature[reverse_index] * size * size < UNBIASED_CURVATURE;
        is_biased |= self->radius[reverse_index] > 0 && is_broad;
    }
    return is_biased && shift->value > 0;
}

// Plans a valid-mode convolution, since any boundary would add a stationary edge.
static bool create_plan(DetailFinder *self, int side, Error *err) {
    const int64_t *size = side ? self->geometry.b : self->geometry.a;
    ConvFilters filters = {.box = {{1, 1}, {1, 1}, {1, 1}, .boundary = BOUNDARY_ZERO},
                           .filter_count = 1};
    for (int reverse_index = 0; reverse_index < FRAME_AXES; reverse_index++) {
        filters.box.in[LAST_AXIS - reverse_index] = size[reverse_index];
        filters.box.out[LAST_AXIS - reverse_index] =
            size[reverse_index] - 2 * self->radius[reverse_index];
        filters.box.taps[LAST_AXIS - reverse_index] = 2 * self->radius[reverse_index] + 1;
    }
    const int64_t tap_count = conv_count_elements(filters.box.taps);
    double *weights = memory_alloc(tap_count, sizeof *weights, err);
    if (!weights)
        return false;
    for (int64_t i = 0; i < tap_count; i++)
        weights[i] = -1 / (double)tap_count;
    weights[tap_count / 2] += 1;
    filters.weights = weights;
    const bool ok =
        conv_plan_create(&self->plans[side], &filters, &self->finder.full_search.context, err);
    memory_free(weights);
    return ok;
}

// Returns the filtered frame on the device, or nullptr on failure.
static const char *filter_frame(DetailFinder *self, int side, const char *frames, int64_t index,
                                Error *err) {
    const LagSearch *search = &self->finder.full_search;
    const Precision precision = search->context.precision;
    const int64_t input_count = frame_count_elements(side ? self->geometry.b : self->geometry.a);
    const int64_t output_count =
        frame_count_elements(side ? search->geometry.b : search->geometry.a);
    if (!self->plans[side].filter_count && !create_plan(self, side, err))
        return nullptr;
    const ConvData data = {.precision = precision,
                           .in = frames + index * input_count * get_real_size(precision),
                           .out = scratch_reserve(&self->filtered[side], search->context.device,
                                                  output_count * get_real_size(precision), err)};
    if (!data.out)
        return nullptr;
    return conv_plan_run(&self->plans[side], &data, err) ? data.out : nullptr;
}

// Stationary content, including a sensor's fixed pattern in the high-passed frames, biases a shift
// towards 0. So `detail` is preferred only if its magnitude is larger than that of `shift`.
static bool is_better_shift(const Shift *detail, const Shift *shift) {
    const bool is_strong_match = detail->value > MIN_MATCH_COEFFICIENT;
    if (!detail->is_valid)
        return false;
    const double detail_distance = hypot(detail->lag[0], hypot(detail->lag[1], detail->lag[2]));
    const double distance = hypot(shift->lag[0], hypot(shift->lag[1], shift->lag[2]));
    if (!shift->is_valid)
        return is_strong_match;
    return detail_distance > distance + (is_strong_match ? 0.05 : 1);
}

bool detail_finder_correct(DetailFinder *self, const FramePairs *frames, Shift *shifts,
                           Error *err) {
    FramePairs pair = {.count = 1, .b_count = 1};
    for (int64_t i = 0; i < frames->count; i++) {
        if (!may_be_biased(self, &shifts[i]))
            continue;
        pair.a = filter_frame(self, 0, frames->a, i, err);
        if (!pair.a)
            return false;
        if (!pair.b || frames->b_count > 1)
            pair.b = filter_frame(self, 1, frames->b, i % frames->b_count, err);
        if (!pair.b)
            return false;
        Shift detail = {};
        if (!shift_finder_run(&self->finder, &pair, &detail, err))
            return false;
        if (is_better_shift(&detail, &shifts[i]))
            shifts[i] = detail;
    }
    return true;
}

void detail_finder_free(DetailFinder *self) {
    shift_finder_free(&self->finder);
    for (int side = 0; side < 2; side++) {
        if (self->plans[side].filter_count)
            conv_plan_destroy(&self->plans[side]);
        scratch_free(&self->filtered[side]);
    }
}
