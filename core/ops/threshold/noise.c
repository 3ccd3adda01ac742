#include "core/ops/threshold/noise.h"

#include "core/base/memory.h"
#include "core/data/array/read_doubles.h"
#include "core/data/statistics/flat_runs.h"
#include "core/data/statistics/level.h"
#include "core/data/statistics/quantile.h"
#include "core/device_memory.h"

// A smaller fraction of flat values has a negligible effect on a median.
static const double MIN_FLAT_FRACTION = 0.05;
// Minimum fraction, per axis, of the non-flat details that must be outside the flat areas. Below
// it, the details are edges of a drawing, not noise.
static const double MIN_INTERIOR_FRACTION = 0.3;
// Relative to sigma. Gaussian noise has 2.4% of its values below this.
static const double NEARLY_FLAT_RATIO = 0.03;
// The median of this many details gives sigma to about 15%.
enum { MIN_INTERIOR_COUNT = 64 };

// The details that no flat area affects.
typedef struct {
    double *magnitudes; // Weighted; has capacity for all details.
    int64_t count;
    int64_t flat_area; // the number of flat details in or beside those areas
    uint8_t *mask;     // Has capacity for two bands.
} Interior;

// Sets each element of `out` to `value` if `in` contains `value` within `radius` on one axis, and
// to !`value` otherwise.
static void spread_along_axis(const uint8_t *in, int64_t count, int64_t length, int64_t stride,
                              int64_t radius, uint8_t value, uint8_t *out) {
#pragma omp parallel for if (count > 1 << 16)
    for (int64_t line = 0; line < count / length; line++) {
        const int64_t first = line / stride * stride * length + line % stride;
        int64_t latest = -2 * radius - 1;
        for (int64_t i = 0; i < length + radius; i++) {
            if (i < length && in[first + i * stride] == value)
                latest = i;
            if (i >= radius)
                out[first + (i - radius) * stride] = i - latest <= 2 * radius ? value : !value;
        }
    }
}

// Dilates `mask` by a box if `value` is 1, or erodes it if that is 0. `count` bytes of scratch
// follow the mask.
static void spread_value(uint8_t *mask, int64_t count, const int64_t size[NOISE_AXES],
                         int64_t radius, uint8_t value) {
    int64_t stride = 1;
    for (int axis = 0; axis < NOISE_AXES && stride < count; axis++) {
        memcpy(mask + count, mask, count);
        spread_along_axis(mask + count, count, size[axis], stride, radius, value, mask);
        stride *= size[axis];
    }
}

// Quantized noise has scattered zeros, so an area is flat only where it fills a box.
static int64_t get_flat_radius(const DetailGeometry *geometry) {
    const bool is_line = geometry->size[1] * geometry->size[2] == 1;
    return is_line ? 4 : 1;
}

// Sets the details that the band's own border affects. A mask's margin there may be too narrow to
// leave a flat detail. A short axis is skipped, since little of it would remain.
static void mark_border(uint8_t *mask, int64_t count, const DetailGeometry *geometry) {
    const int64_t width = geometry->edge_width;
    int64_t stride = 1;
    for (int axis = 0; axis < NOISE_AXES; axis++) {
        const int64_t size = geometry->size[axis];
        for (int64_t first = 0; size > 3 * width && first < count; first += size * stride) {
            memset(mask + first, 1, width * stride);
            memset(mask + first + (size - width) * stride, 1, width * stride);
        }
        stride *= size;
    }
}

static void add_interior(Interior *interior, const Array *band, double weight,
                         const DetailGeometry *geometry, double floor) {
    const int64_t count = array_get_element_count(band);
    if (count <= 0)
        return;
    const int64_t radius = get_flat_radius(geometry);
    double *values = interior->magnitudes + interior->count;
    array_read_doubles(band, 0, count, values);
    for (int64_t i = 0; i < count; i++) {
        values[i] = fabs(values[i] * weight);
        interior->mask[i] = values[i] <= floor;
    }
    spread_value(interior->mask, count, geometry->size, radius, 0);
    spread_value(interior->mask, count, geometry->size, radius + geometry->edge_width, 1);
    if (geometry->edge_width > geometry->min_edge_width && memchr(interior->mask, 1, count))
        mark_border(interior->mask, count, geometry);
    for (int64_t i = 0; i < count; i++) {
        if (interior->mask[i])
            interior->flat_area += values[i] <= floor;
        else
            interior->magnitudes[interior->count++] = values[i];
    }
}

static bool collect_interior(Interior *interior, const Population *finest,
                             const DetailGeometry *geometry, double floor, Device device,
                             Error *err) {
    interior->count = 0;
    interior->flat_area = 0;
    for (const Values *run = finest->runs; run < finest->runs + finest->run_count; run++) {
        Array band = {.dtype = run->dtype, .shape = {1, {run->count}}};
        Scratch copy = {};
        band.data =
            (void *)device_download(device, run->data, array_get_byte_count(&band), &copy, err);
        if (band.data)
            add_interior(interior, &band, values_get_weight(run), geometry, floor);
        scratch_free(&copy);
        if (!band.data)
            return false;
    }
    return true;
}

static bool is_noise(const Interior *interior, const DetailGeometry *geometry, int64_t count) {
    double min_count = (double)(count - interior->flat_area);
    for (int axis = 0; axis < NOISE_AXES; axis++)
        min_count *= geometry->size[axis] > 1 ? MIN_INTERIOR_FRACTION : 1;
    return (double)interior->count > min_count;
}

// A region only a few filter lengths wide has few details that no edge affects, so the noise test
// ignores the filter's outer taps. The details admitted by that have reduced variance, so the
// margin is then widened again while MIN_INTERIOR_COUNT details remain.
static bool collect_small_interior(Interior *interior, const Population *finest,
                                   DetailGeometry geometry, double floor, Device device,
                                   bool *has_noise, Error *err) {
    const int64_t full_edge_width = geometry.edge_width;
    geometry.edge_width = geometry.min_edge_width;
    if (!collect_interior(interior, finest, &geometry, floor, device, err))
        return false;
    *has_noise = is_noise(interior, &geometry, population_count_values(finest));
    if (!*has_noise)
        return true;
    // Bisection for the widest such margin.
    int64_t low = geometry.min_edge_width;
    int64_t high = full_edge_width;
    while (low < high) {
        geometry.edge_width = (low + high + 1) / 2;
        if (!collect_interior(interior, finest, &geometry, floor, device, err))
            return false;
        if (interior->count >= MIN_INTERIOR_COUNT)
            low = geometry.edge_width;
        else
            high = geometry.edge_width - 1;
    }
    geometry.edge_width = low;
    return collect_interior(interior, finest, &geometry, floor, device, err);
}

// Measures the details outside the flat areas. Leaves `noise` unchanged if there are too few.
static bool measure_interior(const Population *finest, DetailGeometry geometry, double floor,
                             Device device, Noise *noise, Error *err) {
    const int64_t count = population_count_values(finest);
    Interior interior = {.magnitudes = memory_alloc(count, sizeof(double), err),
                         .mask = memory_alloc(finest->runs->count, 2, err)};
    bool ok = interior.magnitudes && interior.mask;
    if (ok)
        ok = collect_interior(&interior, finest, &geometry, floor, device, err);
    bool has_noise = ok && is_noise(&interior, &geometry, count);
    if (ok && !has_noise && geometry.min_edge_width < geometry.edge_width)
        ok = collect_small_interior(&interior, finest, geometry, floor, device, &has_noise, err);
    if (ok && has_noise) {
        noise->sigma = quantile(interior.magnitudes, interior.count, 0.5) / NORMAL_QUARTILE;
        noise->noisy_fraction = 1 - (double)interior.flat_area / (double)count;
    }
    memory_free(interior.magnitudes);
    memory_free(interior.mask);
    return ok;
}

// Estimates `noise` from the median of all but the `flat_count` smallest magnitudes.
static bool measure_above_flat(const Population *finest, int64_t flat_count, Noise *noise,
                               Error *err) {
    const double count = (double)population_count_values(finest);
    const double middle = flat_count ? 0.5 + 0.5 * (double)flat_count / (count - 1) : 0.5;
    if (!find_quantile_magnitude(finest, middle, &noise->sigma, err))
        return false;
    noise->sigma /= NORMAL_QUARTILE;
    noise->noisy_fraction = 1 - (double)flat_count / count;
    return true;
}

// Where only the outer taps of a long filter reach the data, the details are not 0 but far below
// the noise. Measures `noise` again without them, while there are more than Gaussian noise has.
static bool exclude_nearly_flat(const Population *finest, DetailGeometry geometry, Device device,
                                Noise *noise, Error *err) {
    enum { MAX_ITERATIONS = 3 };
    const double min_growth = 1.1;
    if (geometry.min_edge_width == geometry.edge_width)
        return true;
    // These details include the first quarter of those that an edge affects.
    geometry.edge_width = max64(geometry.min_edge_width, geometry.edge_width * 3 / 4);
    for (int iteration = 0; iteration < MAX_ITERATIONS; iteration++) {
        const double previous_sigma = noise->sigma;
        const double floor = NEARLY_FLAT_RATIO * noise->sigma;
        int64_t flat_count = 0;
        if (!count_magnitudes_below(finest, floor, &flat_count, err))
            return false;
        if ((double)flat_count <= MIN_FLAT_FRACTION * (double)population_count_values(finest))
            break;
        if (!measure_interior(finest, geometry, floor, device, noise, err))
            return false;
        if (noise->sigma < min_growth * previous_sigma)
            break;
    }
    return true;
}

bool noise_measure(const Population *finest, const Values *approximation,
                   const DetailGeometry *geometry, const Context *context, Noise *noise,
                   Error *err) {
    const double count = (double)population_count_values(finest);
    double range[2];
    if (!estimate_magnitude_range(&(Population){finest->kernels, approximation, 1}, range, err))
        return false;
    const double floor = range[1] * geometry->rounding;
    int64_t flat_count = 0;
    if (!count_magnitudes_below(finest, floor, &flat_count, err))
        return false;
    if ((double)flat_count <= MIN_FLAT_FRACTION * count) {
        if (!measure_above_flat(finest, flat_count, noise, err))
            return false;
        return exclude_nearly_flat(finest, *geometry, context->device, noise, err);
    }
    noise->sigma = NAN;
    if (!measure_interior(finest, *geometry, floor, context->device, noise, err))
        return false;
    if (isnan(noise->sigma) && !measure_above_flat(finest, 0, noise, err))
        return false;
    if (noise->sigma * NEARLY_FLAT_RATIO > floor)
        return exclude_nearly_flat(finest, *geometry, context->device, noise, err);
    if (noise->sigma * NORMAL_QUARTILE <= floor)
        context_log_warning(context, "it is flat but for its edges, so no noise is measured; "
                                     "give the threshold with --value");
    return true;
}

// Leaves `median` unchanged unless `values` contains both padding and other data.
static bool measure_unpadded_median(const Values *values, Device device, double *median,
                                    Error *err) {
    const Precision precision = dtype_get_precision(values->dtype);
    const int64_t bytes = values->count * dtype_get_size(values->dtype);
    Scratch copy = {};
    Scratch retained = {};
    const void *host_data = device_download(device, values->data, bytes, &copy, err);
    bool ok = host_data != nullptr;
    if (ok && flat_runs_are_padding(host_data, precision, values->count)) {
        Values varying = {.data = scratch_reserve(&retained, DEVICE_CPU, bytes, err),
                          .dtype = values->dtype};
        ok = varying.data != nullptr;
        if (ok)
            varying.count = flat_runs_remove(host_data, precision, values->count, varying.data);
        const Population population = {threshold_get_cpu_kernels(values->dtype), &varying, 1};
        if (varying.count > 0)
            ok = find_median_magnitude(&population, median, err);
    }
    scratch_free(&copy);
    scratch_free(&retained);
    return ok;
}

bool noise_measure_samples(const ThresholdKernels *kernels, const Values *values, Device device,
                           double *sigma, Error *err) {
    const Population population = {kernels, values, 1};
    int64_t zero_count = 0;
    if (!count_magnitudes_below(&population, 0, &zero_count, err))
        return false;
    double median = NAN;
    if ((double)zero_count > MIN_FLAT_FRACTION * (double)values->count &&
        !measure_unpadded_median(values, device, &median, err))
        return false;
    if (isnan(median) && !find_median_magnitude(&population, &median, err))
        return false;
    *sigma = median / NORMAL_QUARTILE;
    return true;
}
