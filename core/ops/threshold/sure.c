// In units of sigma, the risk of a threshold t is n - 2 #{|x| <= t} + sum min(x^2, t^2). A
// histogram bounds the risk in every bin, and only the values in bins that could contain the
// minimum are sorted.
#include "core/ops/threshold/sure.h"

#include <stdlib.h>

#include "core/base/memory.h"
#include "core/data/array/read_doubles.h"
#include "core/device_memory.h"

enum { BIN_COUNT = 1 << 14 };

typedef struct {
    double count, squares;
} Totals;

typedef struct {
    Array values;
    double sigma, universal, noisy_fraction;
    // (BIN_COUNT + 2): totals below each bin's lower edge; the last bin is everything above
    // `universal`.
    Totals *below;
    int first, last;    // the bins that are candidates
    double *magnitudes; // The values in the candidate bins.
    int64_t magnitude_count;
} SureSearch;

static double compute_risk(const SureSearch *self, Totals below, double threshold) {
    return below.squares - 2 * below.count +
           ((double)array_get_element_count(&self->values) - below.count) * threshold * threshold;
}

// Fills the histogram or, once `magnitudes` is allocated, collects the candidates.
static void scan_values(SureSearch *self) {
    const int64_t total = array_get_element_count(&self->values);
    for (int64_t first = 0; first < total; first += READ_CHUNK_SIZE) {
        double values[READ_CHUNK_SIZE];
        const int64_t count = min64(READ_CHUNK_SIZE, total - first);
        array_read_doubles(&self->values, first, count, values);
        for (int64_t i = 0; i < count; i++) {
            const double magnitude = fabs(values[i]) / self->sigma;
            const int bin = magnitude < self->universal
                                ? (int)(magnitude * (BIN_COUNT / self->universal))
                                : BIN_COUNT;
            if (!self->magnitudes)
                self->below[bin + 1].count++, self->below[bin + 1].squares += magnitude * magnitude;
            else if (bin >= self->first && bin <= self->last)
                self->magnitudes[self->magnitude_count++] = magnitude;
        }
    }
}

static void choose_bins(SureSearch *self) {
    const double width = self->universal / BIN_COUNT;
    double bound = INFINITY;
    for (int bin = 0; bin <= BIN_COUNT; bin++)
        bound = fmin(bound, compute_risk(self, self->below[bin], bin * width));
    self->first = BIN_COUNT, self->last = 0;
    for (int bin = 0; bin < BIN_COUNT; bin++) {
        const double bin_value_count = self->below[bin + 1].count - self->below[bin].count;
        if (compute_risk(self, self->below[bin], bin * width) - 2 * bin_value_count <= bound)
            self->first = (int)min64(self->first, bin), self->last = bin;
    }
}

static int compare_ascending(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static bool search_threshold(SureSearch *self, double *threshold, Error *err) {
    const double count =
        fmax(1, self->noisy_fraction * (double)array_get_element_count(&self->values));
    scan_values(self);
    for (int bin = 1; bin < BIN_COUNT + 2; bin++)
        self->below[bin].count += self->below[bin - 1].count,
            self->below[bin].squares += self->below[bin - 1].squares;
    *threshold = self->universal;
    if (self->below[BIN_COUNT + 1].squares / count - 1 <= pow(log2(count), 1.5) / sqrt(count))
        return true;
    choose_bins(self);
    Totals below = self->below[self->first];
    self->magnitudes = memory_alloc(
        (int64_t)fmax(0, self->below[self->last + 1].count - below.count), sizeof(double), err);
    if (!self->magnitudes)
        return false;
    scan_values(self);
    qsort(self->magnitudes, self->magnitude_count, sizeof(double), compare_ascending);
    double min_risk = compute_risk(self, (Totals){}, *threshold = 0);
    for (const double *magnitude = self->magnitudes;
         magnitude < self->magnitudes + self->magnitude_count; magnitude++) {
        below.count++, below.squares += *magnitude * *magnitude;
        if (compute_risk(self, below, *magnitude) < min_risk)
            min_risk = compute_risk(self, below, *threshold = *magnitude);
    }
    return true;
}

bool sure_find_threshold(const Values *band, Device device, double sigma, double noisy_fraction,
                         double *threshold, Error *err) {
    SureSearch self = {.values = {.dtype = band->dtype, .shape = {1, {band->count}}},
                       .sigma = sigma,
                       .noisy_fraction = noisy_fraction,
                       .universal = sqrt(2 * log((double)band->count))};
    *threshold = 0;
    if (sigma == 0 || band->count < 2)
        return true;
    Scratch copy = {};
    self.values.data =
        (void *)device_download(device, band->data, array_get_byte_count(&self.values), &copy, err);
    const bool ok = self.values.data &&
                    (self.below = memory_alloc_zeroed(BIN_COUNT + 2, sizeof(Totals), err)) &&
                    search_threshold(&self, threshold, err);
    *threshold *= sigma;
    scratch_free(&copy);
    memory_free(self.below), memory_free(self.magnitudes);
    return ok;
}
