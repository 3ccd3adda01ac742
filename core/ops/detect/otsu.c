#include "core/ops/detect/otsu.h"

#include "core/base/memory.h"

enum { MAX_INTEGER_BINS = 1 << 24 };

// The variance is flat near its maximum, so rounding determines the bin. To match scikit-image,
// every operation rounds as in NumPy: counts in single precision, and all else in the data's
// precision.
static double round_to_precision(double value, Precision precision) {
    const volatile double unfused = value;
    return precision == PRECISION_SINGLE ? (float)unfused : unfused;
}

static double get_bin_center(const Bins *bins, int64_t bin, Precision precision) {
    return bins->is_integer
               ? bins->edges[0] + (double)bin
               : round_to_precision(bins->edges[bin] + bins->edges[bin + 1], precision) / 2;
}

// The bins on one side of a threshold.
typedef struct {
    float weight;
    double moment;
} BinClass;

static void class_add(BinClass *side, int64_t count, double centre, Precision precision) {
    side->weight += (float)count;
    side->moment = round_to_precision(
        side->moment + round_to_precision((float)count * centre, precision), precision);
}

static double class_get_mean(BinClass side, Precision precision) {
    return round_to_precision(side.moment / side.weight, precision);
}

// `upper` is scratch for one BinClass per bin.
static double find_best_center(const Bins *bins, const int64_t *counts, BinClass *upper,
                               Precision precision) {
    // Scaling by a power of two is exact, and prevents overflow and underflow of the squares.
    const int scale = -ilogb(fmax(fabs(bins->edges[0]), fabs(bins->edges[REAL_BINS])));
    BinClass side = {};
    for (int64_t bin = bins->count - 1; bin > 0; bin--) {
        class_add(&side, counts[bin], ldexp(get_bin_center(bins, bin, precision), scale),
                  precision);
        upper[bin] = side;
    }
    side = (BinClass){};
    double max_variance = -1;
    int64_t best = 0;
    for (int64_t bin = 0; bin + 1 < bins->count; bin++) {
        class_add(&side, counts[bin], ldexp(get_bin_center(bins, bin, precision), scale),
                  precision);
        const double mean_difference = round_to_precision(
            class_get_mean(side, precision) - class_get_mean(upper[bin + 1], precision), precision);
        const float weights = side.weight * upper[bin + 1].weight;
        const double variance = round_to_precision(
            weights * round_to_precision(mean_difference * mean_difference, precision), precision);
        if (variance > max_variance)
            max_variance = variance, best = bin;
    }
    return get_bin_center(bins, best, precision);
}

static bool make_bins(Bins *bins, double min_value, double max_value, Precision precision,
                      Error *err) {
    const double range = round_to_precision(max_value - min_value, precision);
    if (!isfinite(range) || (bins->is_integer && range >= MAX_INTEGER_BINS))
        return fail(err,
                    "its values run from %.10g to %.10g, too wide for the histogram of --above "
                    "otsu; give --above a number",
                    min_value, max_value);
    bins->count = bins->is_integer ? (int64_t)range + 1 : REAL_BINS;
    const double step = round_to_precision(range / REAL_BINS, precision);
    for (int edge = 0; edge < REAL_BINS; edge++)
        bins->edges[edge] =
            round_to_precision(min_value + round_to_precision(edge * step, precision), precision);
    bins->edges[REAL_BINS] = max_value;
    return true;
}

typedef struct {
    double min_value, max_value;
    Bins bins;
    int64_t *counts, *part_counts; // (bins)
} Histogram;

static bool widen_range(void *state, Detector *detector, const Field *part, Error *err) {
    Histogram *self = state;
    double min_value = 0, max_value = 0;
    const bool ok = detector_get_kernels(detector)->find_extremes(part, &detector->memory.scratch,
                                                                  &min_value, &max_value, err);
    self->min_value = fmin(self->min_value, min_value),
    self->max_value = fmax(self->max_value, max_value);
    return ok;
}

static bool add_counts(void *state, Detector *detector, const Field *part, Error *err) {
    Histogram *self = state;
    const bool ok = detector_get_kernels(detector)->compute_histogram(
        part, &self->bins, &detector->memory.scratch, self->part_counts, err);
    for (int64_t bin = 0; ok && bin < self->bins.count; bin++)
        self->counts[bin] += self->part_counts[bin];
    return ok;
}

bool otsu_compute_threshold(Tiles *tiles, int64_t plane, bool is_integer, double *threshold,
                            Error *err) {
    const Precision precision = is_integer ? PRECISION_DOUBLE : tiles->full_field.precision;
    Histogram self = {INFINITY, -INFINITY, .bins.is_integer = is_integer};
    if (!tiles_visit(tiles, plane, false, widen_range, &self, err))
        return false;
    *threshold = self.min_value <= self.max_value ? self.min_value : 0;
    if (self.min_value >= self.max_value)
        return true;
    if (!make_bins(&self.bins, self.min_value, self.max_value, precision, err))
        return false;
    self.counts = memory_alloc_zeroed(2 * self.bins.count, sizeof *self.counts, err);
    if (!self.counts)
        return false;
    self.part_counts = self.counts + self.bins.count;
    BinClass *upper = memory_alloc(self.bins.count, sizeof *upper, err);
    const bool ok = upper && tiles_visit(tiles, plane, false, add_counts, &self, err);
    if (ok)
        *threshold = find_best_center(&self.bins, self.counts, upper, precision);
    memory_free(self.counts);
    memory_free(upper);
    return ok;
}
