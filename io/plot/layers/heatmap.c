#include "io/plot/layers/heatmap.h"

#include <math.h>
#include <string.h>

#include "core/base/memory.h"
#include "core/base/numbers.h"
#include "core/data/array/read_doubles.h"
#include "core/data/statistics/decimate.h"
#include "io/plot/draw/palette.h"
#include "io/plot/layout/ticks.h"

// A level is a fractional colour map index, from 0 to COLORMAP_SIZE. Levels outside that range are
// clamped only at this bound, so that interpolation saturates at the correct pixel.
static const double LEVEL_BOUND = 1e4;
static const float PI = (float)M_PI;

// `upper_line` and `lower_line` hold levels, or radians for an angular scale until after
// interpolation.
typedef struct {
    const Heatmap *map;
    const ColorScale *scale;
    int width;
    double gain;                      // levels per display unit
    uint8_t colors[COLORMAP_SIZE][4]; // padded, so that a pixel is one store
    float *upper_line, *lower_line;   // (width): the two lines of values around a pixel row
    uint8_t *indices;                 // (width)
} Renderer;

static inline float wrap_angle(float angle) {
    return angle - 2 * PI * (float)((angle > PI) - (angle < -PI));
}

static inline float interpolate_angle(float from, float to, float fraction) {
    return wrap_angle(from + fraction * wrap_angle(to - from));
}

// NaN maps to the lowest level.
static inline float compute_level(const Renderer *renderer, double value) {
    const double level = (value - renderer->scale->low) * renderer->gain;
    return (float)(level > -LEVEL_BOUND ? (level < LEVEL_BOUND ? level : LEVEL_BOUND)
                                        : -LEVEL_BOUND);
}

// Reduces rows [`first`, `end`) to one value per column, in `lower_line`.
static void merge_rows(Renderer *renderer, int64_t first, int64_t end) {
    const int64_t column_count = renderer->map->column_count;
    const double *values = renderer->map->values;
    if (renderer->scale->is_angular) {
        const double *middle = values + (first + end) / 2 * column_count;
        for (int64_t i = 0; i < column_count; i++)
            renderer->lower_line[i] =
                isfinite(middle[i]) ? (float)remainder(middle[i], 2 * M_PI) : 0;
        return;
    }
    const double decibels_per_octave = renderer->scale->decibel_factor * log10(2);
    for (int64_t i = 0; i < column_count; i++) {
        double value = values[first * column_count + i];
        for (int64_t row = first + 1; row < end; row++) {
            const double other = values[row * column_count + i];
            if (renderer->scale->is_diverging ? fabs(other) > fabs(value) : other > value)
                value = other;
        }
        renderer->lower_line[i] = compute_level(
            renderer, decibels_per_octave ? decibels_per_octave * log2(value) : value);
    }
}

// Interpolates `lower_line` to `width` values in place. It runs right to left, so that no value is
// overwritten before it is read.
static void upsample_line(Renderer *renderer) {
    const int64_t last = renderer->map->column_count - 1, last_pixel = renderer->width - 1;
    float *line = renderer->lower_line, right = line[last];
    int64_t right_pixel = last_pixel;
    for (int64_t column = last - 1; column >= 0; column--) {
        const int64_t left_pixel = (column * last_pixel + last / 2) / last;
        const float left = line[column];
        for (int64_t x = right_pixel; x > left_pixel; x--) {
            const float fraction = (float)(right_pixel - x) / (float)(right_pixel - left_pixel);
            line[x] = renderer->scale->is_angular ? interpolate_angle(right, left, fraction)
                                                  : right + fraction * (left - right);
        }
        right = left;
        right_pixel = left_pixel;
    }
    for (int64_t x = 0; x <= right_pixel; x++)
        line[x] = right;
}

static inline uint8_t clamp_to_color_index(float level) {
    int16_t index = (int16_t)(int)level; // every x86-64 clamps 16-bit vectors in one instruction
    index = (int16_t)(index < 0 ? 0 : index);
    return (uint8_t)(index > COLORMAP_SIZE - 1 ? COLORMAP_SIZE - 1 : index);
}

// Renders the pixel row at `fraction` of the distance from `lower_line` to `upper_line`.
static void render_row(const Renderer *renderer, float fraction, uint8_t *restrict out) {
    const float *restrict upper_line = renderer->upper_line, *restrict lower_line =
                                                                 renderer->lower_line;
    uint8_t *restrict indices = renderer->indices;
    const int64_t width = renderer->width;
    if (renderer->scale->is_angular)
        for (int64_t x = 0; x < width; x++)
            indices[x] = clamp_to_color_index(
                compute_level(renderer, interpolate_angle(lower_line[x], upper_line[x], fraction)));
    else
        for (int64_t x = 0; x < width; x++)
            indices[x] =
                clamp_to_color_index(lower_line[x] + fraction * (upper_line[x] - lower_line[x]));
#pragma GCC unroll 8
    for (int64_t x = 0; x < width - 1; x++)
        memcpy(out + 3 * x, renderer->colors[indices[x]], 4);
    memcpy(out + 3 * (width - 1), renderer->colors[indices[width - 1]], 3);
}

static void render_rows(Renderer *renderer, Canvas *canvas, Rect area) {
    const Heatmap *map = renderer->map;
    int last_rendered_y = -1;
    for (int64_t first = 0, end; first < map->row_count; first = end) {
        const int y = (int)lround(map->row_positions[first] * (area.height - 1));
        for (end = first + 1; end < map->row_count; end++)
            if (lround(map->row_positions[end] * (area.height - 1)) != y)
                break;
        float *scratch = renderer->upper_line;
        renderer->upper_line = renderer->lower_line;
        renderer->lower_line = scratch;
        merge_rows(renderer, first, end);
        if (map->column_count < area.width)
            upsample_line(renderer);
        // The last row extends to the bottom, so a single row fills the area.
        const int last = end == map->row_count ? area.height - 1 : y;
        for (int row = last_rendered_y + 1; row <= last; row++) {
            const float fraction =
                first > 0 && row < y ? (float)(y - row) / (float)(y - last_rendered_y) : 0;
            render_row(renderer, fraction, canvas_get_pixel(canvas, area.x, area.y + row));
        }
        last_rendered_y = y;
    }
}

bool heatmap_draw(Canvas *canvas, Rect area, const Heatmap *map, const ColorScale *scale,
                  Error *err) {
    float *lines = memory_alloc_zeroed(area.width, 2 * sizeof(float) + sizeof(uint8_t), err);
    if (!lines)
        return false;
    Renderer renderer = {.map = map,
                         .scale = scale,
                         .width = area.width,
                         .gain = COLORMAP_SIZE / (scale->high - scale->low),
                         .upper_line = lines,
                         .lower_line = lines + area.width,
                         .indices = (uint8_t *)(lines + 2 * (int64_t)area.width)};
    for (int i = 0; i < COLORMAP_SIZE; i++)
        pixel_set_color(renderer.colors[i], scale->colors[i]);
    render_rows(&renderer, canvas, area);
    memory_free(lines);
    return true;
}

bool heatmap_choose_scale(ColorScale *scale, const Array *array, const FigureOptions *options,
                          const char *default_colormap, Error *err) {
    FigureOptions local_options = *options;
    const Range range = compute_finite_range(array);
    // These colour maps are not centred on zero.
    local_options.colormap = options->colormap ? options->colormap : default_colormap;
    if (!local_options.has_limits && has_both_signs(range))
        local_options.has_limits = true, local_options.limits[0] = range.low,
        local_options.limits[1] = range.high;
    Palette palette = {};
    const bool ok = palette_choose(&palette, range, &local_options, err);
    *scale = palette.scale, scale->is_diverging = false;
    return ok;
}

void heatmap_draw_cells(Canvas *canvas, Rect area, const Heatmap *map, const ColorScale *scale) {
    for (int64_t y = 0, row = 0; y < area.height; y++) {
        while (row + 1 < map->row_count &&
               (map->row_positions[row] + map->row_positions[row + 1]) * (area.height - 1) <
                   2 * (double)y)
            row++;
        for (int64_t x = 0; x < area.width; x++) {
            const int64_t column =
                lround((double)(x * (map->column_count - 1)) / (double)max64(1, area.width - 1));
            pixel_set_color(
                canvas_get_pixel(canvas, area.x + (int)x, area.y + (int)y),
                color_scale_map_value(scale, map->values[row * map->column_count + column]));
        }
    }
}

// Sets each of the `width` elements of `pixels` to the maximum of the values that it covers.
static void downsample_row(const Array *array, int64_t row, int64_t width, double *pixels) {
    const int64_t column_count = shape_get_last_size(&array->shape);
    for (int64_t x = 0; x < width; x++)
        pixels[x] = -INFINITY;
    for (int64_t first = 0; first < column_count; first += READ_CHUNK_SIZE) {
        double values[READ_CHUNK_SIZE];
        const int64_t count = min64(READ_CHUNK_SIZE, column_count - first);
        array_read_magnitudes(array, row * column_count + first, count, values);
        for (int64_t i = 0; i < count; i++) {
            double *pixel = &pixels[get_pixel_index(first + i, width, column_count)];
            *pixel = values[i] > *pixel ? values[i] : *pixel;
        }
    }
}

bool heatmap_draw_plane(Canvas *canvas, Rect area, const Array *array, int64_t plane,
                        const ColorScale *scale, Error *err) {
    const int64_t row_count = array->shape.size[array->shape.ndim - 2];
    const int64_t width = min64(shape_get_last_size(&array->shape), area.width);
    double *row_positions =
        memory_alloc(multiply_sizes(row_count, width + 1), sizeof *row_positions, err);
    if (!row_positions)
        return false;
    double *values = row_positions + row_count;
    for (int64_t row = 0; row < row_count; row++) {
        row_positions[row] = (double)row / (double)max64(row_count - 1, 1);
        downsample_row(array, plane * row_count + row, width, values + row * width);
    }
    const bool ok =
        heatmap_draw(canvas, area, &(Heatmap){values, row_positions, row_count, width}, scale, err);
    memory_free(row_positions);
    return ok;
}
