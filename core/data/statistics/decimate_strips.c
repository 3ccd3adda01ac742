#include "core/data/statistics/decimate_strips.h"

#include <stddef.h>

#include "core/base/progress.h"
#include "core/data/lazy/region.h"
#include "core/data/lazy/strips.h"
#include "core/data/lazy/tiling.h"

static void find_float_extremes(const float *values, int64_t count, double extremes[2]) {
    float low = INFINITY, high = -INFINITY;
#pragma omp simd reduction(min : low) reduction(max : high)
    for (int64_t i = 0; i < count; i++)
        low = values[i] < low ? values[i] : low, high = values[i] > high ? values[i] : high;
    extremes[0] = low, extremes[1] = high;
}

static bool decimate_on_cpu(const Decimation *job, Error *err) {
    (void)err;
#pragma omp parallel for if (region2d_get_element_count(&job->region) > 1 << 16)
    for (int64_t item = 0; item < job->region.row_count * job->pixel_count; item++) {
        double *extremes = job->extremes + 2 * item, low = INFINITY, high = -INFINITY;
        int64_t first = 0, end = 0;
        decimation_get_range(job, item, &first, &end);
        if (job->dtype == DTYPE_F32 && !job->has_missing_values && first < end) {
            find_float_extremes((const float *)job->values + first, end - first, extremes);
            continue;
        }
        for (int64_t i = first; i < end; i++) {
            const double value = decimation_get_value(job->values, job->dtype, i);
            low = value < low ? value : low, high = value > high ? value : high;
        }
        extremes[0] = low, extremes[1] = high;
    }
    return true;
}

static void merge_extremes(const Decimation *job, const double *extremes, double *pixels) {
    for (int64_t row = job->region.first_row; row < job->region.first_row + job->region.row_count;
         row++)
        for (int64_t i = 0; i < job->pixel_count; i++, extremes += 2) {
            const int64_t index = row * job->width + job->first_pixel + i;
            const double low = extremes[0], high = extremes[1];
            if (low > high)
                continue;
            if (job->mode == DECIMATE_EXTREMES)
                pixels[2 * index] = fmin(pixels[2 * index], low),
                           pixels[2 * index + 1] = fmax(pixels[2 * index + 1], high);
            else if (job->mode == DECIMATE_MIDDLE)
                pixels[index] = low;
            else
                pixels[index] =
                    fmax(pixels[index], job->dtype == DTYPE_C64 ? sqrt(high) : fmax(-low, high));
        }
}

bool decimate_strips(Array *array, int64_t width, DecimateMode mode, double *pixels, Error *err) {
    const Device device = array_get_device(array);
    const int64_t tile_bytes = array_get_tile_bytes(array);
    RegionReader reader = {.array = array, .dtype = array->dtype, .device = device};
    Decimation job = {.dtype = array->dtype,
                      .has_missing_values =
                          array->has_missing_values || array->may_have_missing_values,
                      .mode = mode,
                      .length = shape_get_last_size(&array->shape),
                      .width = width};
    Scratch extremes = {};
    Scratch copy = {};
    ProgressCounter *counter = progress_open(array_get_element_count(array), "values");
    bool ok = true;
    while (ok && array_advance_strip(array, tile_bytes, &job.region)) {
        const Region2D *region = &job.region;
        job.first_pixel = get_pixel_index(region->first_column, width, job.length);
        job.pixel_count =
            get_pixel_index(region->first_column + region->column_count - 1, width, job.length) +
            1 - job.first_pixel;
        const int64_t bytes = 2 * region->row_count * job.pixel_count * (int64_t)sizeof(double);
        job.values = region_get_2d(&reader, region, &(int64_t){0}, err);
        job.extremes = job.values ? scratch_reserve(&extremes, device, bytes, err) : nullptr;
        ok = job.extremes && FOR_DEVICE(device, decimate_on_cpu, decimate_on_gpu)(&job, err);
        const double *on_host =
            ok ? device_download(device, job.extremes, bytes, &copy, err) : nullptr;
        ok = on_host != nullptr;
        if (ok)
            merge_extremes(&job, on_host, pixels);
        progress_add(counter, region2d_get_element_count(region));
    }
    progress_close(counter);
    region_reader_free(&reader);
    scratch_free(&extremes);
    scratch_free(&copy);
    return ok;
}
