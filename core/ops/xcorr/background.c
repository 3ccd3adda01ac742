#include "core/ops/xcorr/background.h"

#include <math.h>

#include "core/data/array/reals.h"
#include "core/ops/xcorr/highpass.h"
#include "core/ops/xcorr/overlap_peaks.h"

enum {
    MIN_IMAGE_SIZE = 32, // smaller images are not filtered, since filtering crops them
    SIZE_PER_RADIUS = 32,
    MIN_RADIUS = 4,
    MAX_RADIUS = 16,
    FIRST_FILTERED_AXIS = 1, // a volume is filtered slice by slice
};

// A background as wide as an image of N pixels gives the peak a relative curvature of about 10 /
// N^2, and the changing overlap adds up to 4 / N. A much sharper peak comes from the scene.
static const double BACKGROUND_CURVATURE = 1000;
static const double OVERLAP_CURVATURE = 4;
static const double MAX_BIASED_CURVATURE = 0.1;
// The minimum coefficient at which the filtered images give a subpixel lag.
static const double MIN_MATCH_COEFFICIENT = 0.3;
// The range, in pixels, of a correction that refines a peak and does not choose another.
static const double MIN_REFINEMENT = 0.05;
static const double MAX_REFINEMENT = 1.5;
// The minimum gain in standard errors. Noise moves the maximum of a broad filtered peak, but raises
// it by less than this.
static const double MIN_Z_SCORE_GAIN = 5;

// One pair of filtered images. Both are cropped by the same border, so lags are unchanged.
typedef struct {
    Pairs pairs;
    Array images[2];
    MaskedOperand masked_operands[2];
    Scratch surface;
    double correlation_area;
} FilteredPair;

static int64_t get_min_image_size(const Pairs *pairs) {
    return min64(min64(pairs->a[1], pairs->b[1]), min64(pairs->a[AXIS_LAST], pairs->b[AXIS_LAST]));
}

static int64_t get_peak_element(const Pairs *pairs, int64_t plane, const SurfacePeak *peak) {
    int64_t element = plane;
    for (int axis = 0; axis < AXES; axis++)
        element = element * pairs->out[axis] + llround(peak->lag[axis]) - pairs->lag[axis];
    return element;
}

// `element` is the index of the peak in `values`.
static bool is_broad_peak(const Correlator *correlator, const SurfacePeak *peak, const void *values,
                          int64_t element) {
    const Pairs *pairs = &correlator->surfaces.pairs;
    const Precision precision = correlator->context.precision;
    for (int axis = FIRST_FILTERED_AXIS; peak->value != 0 && axis < AXES; axis++) {
        if (pairs->out[axis] == 1)
            continue;
        const int64_t stride = axis == AXIS_LAST ? 1 : pairs->out[AXIS_LAST];
        const int64_t index = llround(peak->lag[axis]) - pairs->lag[axis];
        const int64_t before = index > 0 ? -stride : stride;
        const int64_t after = index + 1 < pairs->out[axis] ? stride : -stride;
        const double neighbors = real_get(values, precision, element + before) +
                                 real_get(values, precision, element + after);
        const double size = (double)min64(pairs->a[axis], pairs->b[axis]);
        const double max_curvature = (BACKGROUND_CURVATURE / size + OVERLAP_CURVATURE) / size;
        if (2 - neighbors / peak->value < fmin(max_curvature, MAX_BIASED_CURVATURE))
            return true;
    }
    return false;
}

// Copies plane `plane` of `planes`, which are on the correlator's device, into a float64 array.
static bool download_plane(const Correlator *correlator, const void *planes, int64_t plane,
                           Array *image, Error *err) {
    image->dtype = precision_get_real_dtype(correlator->context.precision);
    if (!array_alloc(image, err))
        return false;
    const int64_t bytes = array_get_byte_count(image);
    if (!device_read(correlator->context.device, image->data, (const char *)planes + plane * bytes,
                     bytes, err))
        return false;
    return array_cast(image, DTYPE_F64, err);
}

// `side` is 0 for A and 1 for B. Missing pixels become NaN.
static bool download_image(const Correlator *correlator, int side, int64_t plane, Array *image,
                           Error *err) {
    const Surfaces *surfaces = &correlator->surfaces;
    const Pairs *pairs = &surfaces->pairs;
    const int64_t *size = side ? pairs->b : pairs->a;
    const int64_t index = side ? get_b_plane(pairs, plane) : get_a_plane(pairs, plane);
    image->shape = (Shape){AXES, {size[0], size[1], size[AXIS_LAST]}};
    if (!download_plane(correlator, side ? surfaces->b : surfaces->a, index, image, err))
        return false;
    if (!correlator->masked_operands || !correlator->masked_operands[side].has_missing_values)
        return true;
    Array mask = {.shape = image->shape};
    const bool ok = download_plane(
        correlator, correlator->masked_operands[side].at[MASKED_VALIDITY], index, &mask, err);
    for (int64_t i = 0; ok && i < xcorr_count_elements(size); i++)
        if (((const double *)mask.data)[i] == 0)
            ((double *)image->data)[i] = NAN;
    array_free(&mask);
    return ok;
}

// Returns false if the cropped images overlap at none of the lags.
static bool crop_pairs(const Pairs *pairs, int64_t radius, Pairs *cropped) {
    *cropped = *pairs;
    cropped->batch = cropped->a_batch = cropped->b_batch = (Shape){};
    cropped->plane_count = cropped->a_plane_count = cropped->b_plane_count = 1;
    for (int axis = FIRST_FILTERED_AXIS; axis < AXES; axis++) {
        cropped->a[axis] -= 2 * radius;
        cropped->b[axis] -= 2 * radius;
        cropped->lag[axis] = max64(pairs->lag[axis], 1 - cropped->b[axis]);
        const int64_t end = min64(pairs->lag[axis] + pairs->out[axis], cropped->a[axis]);
        cropped->out[axis] = end - cropped->lag[axis];
    }
    return cropped->out[1] > 0 && cropped->out[AXIS_LAST] > 0;
}

// Searches in double precision, since large parts of a filtered image may be constant.
static bool find_filtered_peak(FilteredPair *pair, Context context, SurfacePeak *peak, Error *err) {
    context.precision = PRECISION_DOUBLE;
    context.logs_methods = false;
    const bool has_gaps = pair->images[0].has_missing_values || pair->images[1].has_missing_values;
    const void *operands[2] = {};
    for (int side = 0; side < 2; side++) {
        Array *image = &pair->images[side];
        if (has_gaps &&
            !masked_operand_make(&pair->masked_operands[side], image, 1, context.device, err))
            return false;
        operands[side] = has_gaps ? pair->masked_operands[side].at[MASKED_VALUES]
                                  : array_move_to_device(image, DTYPE_F64, context.device, err);
        if (!operands[side])
            return false;
    }
    void *out = scratch_reserve(
        &pair->surface, context.device,
        xcorr_count_elements(pair->pairs.out) * get_real_size(context.precision), err);
    if (!out)
        return false;
    Correlator search = correlator_make(&pair->pairs, NORMALIZE_PEARSON, METHOD_AUTO, &context);
    search.masked_operands = has_gaps ? pair->masked_operands : nullptr;
    search.surfaces.a = operands[0];
    search.surfaces.b = operands[1];
    search.surfaces.out = out;
    bool needs_double = false;
    bool ok = correlator_run(&search, &needs_double, err);
    if (ok)
        ok = search.kernels->find_peaks(&search.surfaces, false, peak, &search.work, err);
    if (ok)
        ok = xcorr_resolve_ambiguous_peaks(&search, peak, err);
    correlator_free(&search);
    return ok;
}

// Sets `value` to the coefficient of the filtered images at the lag of `peak`, or to 0 if they do
// not overlap there.
static bool read_filtered_value(const FilteredPair *pair, Device device, const SurfacePeak *peak,
                                double *value, Error *err) {
    const Pairs *pairs = &pair->pairs;
    *value = 0;
    for (int axis = 0; axis < AXES; axis++) {
        const int64_t index = llround(peak->lag[axis]) - pairs->lag[axis];
        if (index < 0 || index >= pairs->out[axis])
            return true;
    }
    const double *surface = pair->surface.data;
    return device_read(device, value, surface + get_peak_element(pairs, 0, peak), sizeof *value,
                       err);
}

// Returns by how many standard errors the filtered images' `peak` exceeds the coefficient `other`.
static double compute_z_score(const FilteredPair *pair, const SurfacePeak *peak, double other) {
    const double max_coefficient = 0.9999;
    const Pairs *pairs = &pair->pairs;
    double independent_count = 1 / pair->correlation_area;
    for (int axis = 0; axis < AXES; axis++)
        independent_count *=
            (double)count_axis_overlap(pairs, axis, llround(peak->lag[axis]) - pairs->lag[axis]);
    const double difference = atanh(fmin(fabs(peak->value), max_coefficient)) -
                              atanh(fmin(copysign(1, peak->value) * other, max_coefficient));
    return difference * sqrt(independent_count);
}

static double measure_distance(const double *a, const double *b) {
    return hypot(a[0] - b[0], hypot(a[1] - b[1], a[2] - b[2]));
}

// `value_at_peak` is the filtered images' coefficient at the lag of `peak`. A sensor's fixed
// pattern passes the filter and matches at lag 0, so a filtered peak at lag 0 is rejected, and a
// small correction must increase the distance from it.
static bool is_better_peak(const FilteredPair *pair, const SurfacePeak *filtered,
                           const SurfacePeak *peak, double value_at_peak) {
    static const double zero_lag[AXES] = {};
    // The expected maximum z-score of noise over all lags, plus a margin.
    const double noise_score = sqrt(2 * log((double)xcorr_count_elements(pair->pairs.out))) + 1.5;
    if (compute_z_score(pair, filtered, 0) < noise_score)
        return false;
    const double distance = measure_distance(filtered->lag, zero_lag);
    if (measure_distance(filtered->lag, peak->lag) <= MAX_REFINEMENT)
        return fabs(filtered->value) > MIN_MATCH_COEFFICIENT &&
               distance > measure_distance(peak->lag, zero_lag) + MIN_REFINEMENT;
    return distance > 0.5 && compute_z_score(pair, filtered, value_at_peak) > MIN_Z_SCORE_GAIN;
}

static bool correct_peak(const Correlator *correlator, int64_t plane, SurfacePeak *peak,
                         Error *err) {
    const Pairs *pairs = &correlator->surfaces.pairs;
    const int64_t radius =
        max64(MIN_RADIUS, min64(MAX_RADIUS, get_min_image_size(pairs) / SIZE_PER_RADIUS));
    FilteredPair pair = {};
    if (!crop_pairs(pairs, radius, &pair.pairs))
        return true;
    pair.pairs.is_absolute |= peak->value < 0;
    bool ok = true;
    for (int side = 0; ok && side < 2; side++) {
        Array *image = &pair.images[side];
        ok = download_image(correlator, side, plane, image, err);
        if (ok)
            ok = xcorr_highpass_slices(image, radius, err);
        if (ok)
            pair.correlation_area =
                fmax(pair.correlation_area, xcorr_estimate_correlation_area(image));
    }
    SurfacePeak filtered = {};
    if (ok)
        ok = find_filtered_peak(&pair, correlator->context, &filtered, err);
    double value_at_peak = 0;
    if (ok)
        ok = read_filtered_value(&pair, correlator->context.device, peak, &value_at_peak, err);
    if (ok && is_better_peak(&pair, &filtered, peak, value_at_peak)) {
        *peak = filtered;
        peak->lowest = filtered.value; // the inversion has been decided
    }
    for (int side = 0; side < 2; side++) {
        array_free(&pair.images[side]);
        masked_operand_free(&pair.masked_operands[side]);
    }
    scratch_free(&pair.surface);
    return ok;
}

bool xcorr_correct_background_bias(const Correlator *correlator, SurfacePeak *peaks, Error *err) {
    const Pairs *pairs = &correlator->surfaces.pairs;
    if (get_min_image_size(pairs) < MIN_IMAGE_SIZE)
        return true;
    // Downloads from the row before the first peak to the row after the last.
    const int64_t last_plane = pairs->plane_count - 1;
    const int64_t first = max64(0, get_peak_element(pairs, 0, peaks) - pairs->out[AXIS_LAST]);
    const int64_t end =
        min64(pairs->plane_count * xcorr_count_elements(pairs->out),
              get_peak_element(pairs, last_plane, &peaks[last_plane]) + pairs->out[AXIS_LAST] + 1);
    const int64_t element_size = get_real_size(correlator->context.precision);
    Scratch host_copy = {};
    const void *values = device_download(
        correlator->context.device, (const char *)correlator->surfaces.out + first * element_size,
        (end - first) * element_size, &host_copy, err);
    bool ok = values != nullptr;
    for (int64_t plane = 0; ok && plane < pairs->plane_count; plane++) {
        SurfacePeak *peak = &peaks[plane];
        if (is_broad_peak(correlator, peak, values, get_peak_element(pairs, plane, peak) - first))
            ok = correct_peak(correlator, plane, peak, err);
    }
    scratch_free(&host_copy);
    return ok;
}
