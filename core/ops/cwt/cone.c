#include "core/ops/cwt/cone.h"

#include <math.h>

#include "core/base/memory.h"
#include "core/data/statistics/decimate.h"

// At d samples from an edge, the frequency is min(`edge_frequency` / (d - `distance_offset`),
// `max_frequency`).
typedef struct {
    int64_t sample_count, step;
    double edge_frequency, distance_offset;
    double max_frequency; // the frequency of row 0
} Cone;

typedef struct {
    Producer producer;
    Cone cone;

} ConeProducer;

static double get_cone_frequency(const Cone *cone, int64_t column) {
    const int64_t sample = column * cone->step;
    const double distance =
        (double)min64(sample + 1, cone->sample_count - sample) - cone->distance_offset;
    return distance > 0 ? fmin(cone->max_frequency, cone->edge_frequency / distance)
                        : cone->max_frequency;
}

static bool read_region(Producer *producer, const Box *box, void *out, Error *) {
    const ConeProducer *self = (ConeProducer *)producer;
    for (int64_t i = 0; i < box->shape.size[0]; i++)
        ((double *)out)[i] = get_cone_frequency(&self->cone, box->first[0] + i);
    return true;
}

// The frequency decreases and then increases, so a pixel's maximum is at one of its ends.
static bool compute_max_frequencies(Producer *producer, int64_t width, double *pixels, Error *err) {
    (void)err;
    const ConeProducer *self = (ConeProducer *)producer;
    for (int64_t pixel = 0; pixel < width; pixel++)
        pixels[pixel] = fmax(
            get_cone_frequency(
                &self->cone, get_pixel_start(pixel, width, shape_get_last_size(&producer->shape))),
            get_cone_frequency(
                &self->cone,
                get_pixel_start(pixel + 1, width, shape_get_last_size(&producer->shape)) - 1));
    return true;
}

static void destroy_cone(Producer *producer) {
    memory_free(producer);
}

static bool cone_attach(const Cone *cone, Array *coi, Error *err) {
    ConeProducer *self = memory_alloc(1, sizeof *self, err);
    if (!self)
        return false;
    static const Fusions fusions = {.decimate_max_magnitude = compute_max_frequencies};
    self->producer =
        (Producer){.read_region = read_region, .destroy = destroy_cone, .fusions = &fusions};
    self->cone = *cone;
    array_set_producer(coi, &self->producer);
    return true;
}

bool cwt_add_frequencies(Dataset *result, const CwtParams *params, const CwtRows *rows,
                         int64_t sample_count, double rate, Error *err) {
    Array *freq = dataset_alloc(result, "freq", DTYPE_F64, (Shape){1, {rows->count}}, err);
    if (!freq)
        return false;
    for (int row = 0; row < rows->count; row++)
        ((double *)freq->data)[row] =
            rows->list ? rows->list[row] : rate * cwt_get_row_frequency(rows, row);
    const Wavelet wavelet = cwt_rows_make_wavelet(rows, params);
    // If the wavelets do not lengthen towards the low rows, the cycle count of the top row bounds
    // all rows.
    const double peak_at_zero = wavelet_get_for_row(&wavelet, 0).peak,
                 per_cycle = wavelet.time_deviation / (2 * M_PI);
    const Cone cone = {.sample_count = sample_count,
                       .step = params->step,
                       .edge_frequency = rate * (peak_at_zero > 0 ? peak_at_zero : wavelet.peak) *
                                         wavelet.time_deviation / (2 * M_PI),
                       .distance_offset = peak_at_zero > 0 ? wavelet.peak_slope * per_cycle : 0,
                       .max_frequency = rate * rows->top_frequency};
    Array *coi = dataset_add(result, "coi", DTYPE_F64,
                             (Shape){1, {(sample_count - 1) / params->step + 1}}, err);
    return coi && cone_attach(&cone, coi, err);
}
