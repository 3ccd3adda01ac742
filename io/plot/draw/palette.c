#include "io/plot/draw/palette.h"

#include <math.h>

#include "core/base/memory.h"
#include "core/base/numbers.h"
#include "core/data/array/read_doubles.h"
#include "core/data/statistics/quantile.h"

bool resolve_percentiles(FigureOptions *options, const Array *values, double decibel_factor,
                         Error *err) {
    if (!options->is_percentile[0] && !options->is_percentile[1])
        return true;
    const int64_t total_count = array_get_element_count(values);
    double *finite = memory_alloc(total_count, sizeof *finite, err);
    if (!finite)
        return false;
    for (int64_t first = 0; first < total_count; first += READ_CHUNK_SIZE)
        array_read_magnitudes(values, first, min64(READ_CHUNK_SIZE, total_count - first),
                              finite + first);
    int64_t count = 0;
    for (int64_t i = 0; i < total_count; i++) {
        finite[count] = decibel_factor ? decibel_factor * log10(finite[i]) : finite[i];
        count += isfinite(finite[count]) != 0;
    }
    double *limits = options->limits;
    for (int side = 0; count && side < 2; side++)
        if (options->is_percentile[side])
            limits[side] = quantile(finite, count, limits[side] / 100);
    memory_free(finite);
    options->is_percentile[0] = options->is_percentile[1] = false;
    return limits[1] - limits[0] >= MIN_SPAN ||
           fail(err, "--clim comes to %g:%g, which is no range; choose percentiles further apart",
                limits[0], limits[1]);
}

Range compute_finite_range(const Array *values) {
    Range range = {INFINITY, -INFINITY};
    for (int64_t first = 0, total_count = array_get_element_count(values); first < total_count;
         first += READ_CHUNK_SIZE) {
        double chunk[READ_CHUNK_SIZE];
        const int64_t count = min64(READ_CHUNK_SIZE, total_count - first);
        array_read_magnitudes(values, first, count, chunk);
        for (int64_t i = 0; i < count; i++) {
            range.low = chunk[i] < range.low && isfinite(chunk[i]) ? chunk[i] : range.low;
            range.high = chunk[i] > range.high && isfinite(chunk[i]) ? chunk[i] : range.high;
        }
    }
    return range;
}

bool has_both_signs(Range range) {
    const double tolerance = 1e-6 * fmax(-range.low, range.high);
    return -range.low > fmax(tolerance, MIN_SPAN) && range.high > tolerance;
}

bool palette_choose(Palette *self, Range range, const FigureOptions *options, Error *err) {
    ColorScale *scale = &self->scale;
    range = range.low <= range.high ? range : (Range){0, 1};
    const Range limits =
        options->has_limits ? (Range){options->limits[0], options->limits[1]} : range;
    const double max_magnitude = fmax(-limits.low, limits.high);
    scale->is_diverging = !scale->is_angular && !scale->decibel_factor && has_both_signs(range) &&
                          has_both_signs(limits);
    const char *default_colormap = scale->is_angular     ? "twilight"
                                   : scale->is_diverging ? "coolwarm"
                                                         : "viridis";
    scale->colors = colormap_find(options->colormap ? options->colormap : default_colormap, err);
    range = scale->is_diverging && !options->has_limits ? (Range){-max_magnitude, max_magnitude}
                                                        : limits;
    // Data that are constant up to rounding error get the lowest colour.
    if (!options->has_limits && range.high - range.low < fmax(1e-13 * fabs(range.high), MIN_SPAN))
        range.high = range.low + fmax(fabs(range.low), 1);
    scale->low = range.low, scale->high = range.high;
    if (!scale->colors || !range_check_finite(range, err))
        return false;
    if (scale->is_diverging && !options->colormap) {
        for (int i = 0; i < COLORMAP_SIZE; i++) {
            const double value = range.low + (i + 0.5) / COLORMAP_SIZE * (range.high - range.low);
            self->cropped_colors[i] =
                scale->colors[(int)((value / max_magnitude + 1) / 2 * COLORMAP_SIZE)];
        }
        scale->colors = self->cropped_colors;
    }
    return true;
}

Color color_scale_map_value(const ColorScale *scale, double value) {
    const double display_value =
        scale->decibel_factor ? scale->decibel_factor * log10(value) : value;
    const double level = (display_value - scale->low) / (scale->high - scale->low) * COLORMAP_SIZE;
    return isnan(value) ? MISSING_VALUE_COLOR
                        : scale->colors[(int)fmin(fmax(level, 0), COLORMAP_SIZE - 1)];
}
