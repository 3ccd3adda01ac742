#include "io/plot/figures/bandmap.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "core/base/numbers.h"
#include "core/data/array/read_doubles.h"
#include "core/ops/dwt/mosaic.h"
#include "io/plot/draw/colormap.h"
#include "io/plot/layout/ticks.h"

enum { MIN_PARALLEL_COUNT = 1 << 17 };

// The histogram is indexed by the high bits of a float32 magnitude: 16 bins per octave.
enum { BIN_SHIFT = 19, BIN_COUNT = 1 << (31 - BIN_SHIFT) };

// The fraction of a band's nonzero details that may saturate. Without it, a few strong edges would
// compress all other values to grey.
static const double SATURATED_FRACTION = 0.01;
// In ULPs of the approximation. Smaller details are rounding error, and are drawn grey.
static const double NOISE_FLOOR_ULPS = 256;

typedef struct {
    Range range;
    // the magnitude that only SATURATED_FRACTION of the nonzero values exceed
    double saturation_level;
} BandStatistics;

static double get_bin_upper_edge(int bin) {
    const uint32_t bits = (uint32_t)(bin + 1) << BIN_SHIFT;
    float edge = 0;
    memcpy(&edge, &bits, sizeof edge);
    return edge;
}

// Reads the first `total_count` values of `band`.
static BandStatistics compute_statistics(const Array *band, int64_t total_count) {
    double low = INFINITY, high = -INFINITY;
    int64_t histogram[BIN_COUNT] = {};
#pragma omp parallel for reduction(min : low) reduction(max : high)                                \
    reduction(+ : histogram) if (total_count > MIN_PARALLEL_COUNT)
    for (int64_t first = 0; first < total_count; first += READ_CHUNK_SIZE) {
        double values[READ_CHUNK_SIZE];
        const int64_t count = min64(READ_CHUNK_SIZE, total_count - first);
        array_read_doubles(band, first, count, values);
        for (int64_t i = 0; i < count; i++) {
            const float magnitude = fabsf((float)values[i]);
            uint32_t bits = 0;
            memcpy(&bits, &magnitude, sizeof bits);
            histogram[bits >> BIN_SHIFT]++;
            low = values[i] < low ? values[i] : low;
            high = values[i] > high ? values[i] : high;
        }
    }
    int bin = BIN_COUNT - 1;
    for (int64_t remaining_count =
             (int64_t)(SATURATED_FRACTION * (double)(total_count - histogram[0]));
         bin > 0; bin--) {
        remaining_count -= histogram[bin];
        if (remaining_count < 0)
            break;
    }
    const double peak = fmax(-low, high);
    return (BandStatistics){{low, high}, bin > 0 ? fmin(get_bin_upper_edge(bin), peak) : peak};
}

typedef struct {
    Raster *raster;
    int plane_count;     // displayed per band: 1, or 3 for colour
    const Color *colors; // for one plane; nullptr for grey
} Renderer;

static int64_t count_displayed_values(const Renderer *renderer, const Array *band) {
    return renderer->plane_count * band->shape.size[band->shape.ndim - 2] *
           shape_get_last_size(&band->shape);
}

static void render_values(const Renderer *renderer, const double *values, int64_t count,
                          Range limits, uint8_t *out) {
    const double gain = COLORMAP_SIZE / (limits.high - limits.low);
    const double middle = limits.low / 2 + limits.high / 2;
    const int64_t stride = renderer->raster->channel_count;
    for (int64_t i = 0; i < count; i++) {
        const double level = (values[i] - middle) * gain + COLORMAP_SIZE / 2.0;
        const double nonnegative_level = level > 0 ? level : 0;
        const int index =
            (int)(nonnegative_level < COLORMAP_SIZE - 1 ? nonnegative_level : COLORMAP_SIZE - 1);
        if (renderer->colors)
            pixel_set_color(out + i * stride, renderer->colors[index]);
        else
            out[i * stride] = (uint8_t)index;
    }
}

static void render_tile(const Renderer *renderer, const Tile *tile, Range limits) {
    const Raster *raster = renderer->raster;
    const Shape *shape = &tile->array->shape;
    const int64_t width = shape_get_last_size(shape), height = shape->size[shape->ndim - 2];
#pragma omp parallel for if (width * height > MIN_PARALLEL_COUNT)
    for (int64_t y = 0; y < height; y++) {
        for (int64_t x = 0; x < width; x += READ_CHUNK_SIZE) {
            const int64_t pixel = (tile->corner[1] + y) * raster->width + tile->corner[0] + x;
            const int64_t count = min64(READ_CHUNK_SIZE, width - x);
            for (int plane = 0; plane < renderer->plane_count; plane++) {
                double values[READ_CHUNK_SIZE];
                array_read_doubles(tile->array, (plane * height + y) * width + x, count, values);
                render_values(renderer, values, count, limits,
                              raster->samples + pixel * raster->channel_count + plane);
            }
        }
    }
}

static double compute_noise_floor(const Renderer *renderer, const Array *approx) {
    if (!approx->data || dtype_is_integer(approx->dtype))
        return MIN_SPAN;
    const Range range = compute_statistics(approx, count_displayed_values(renderer, approx)).range;
    const double epsilon = approx->dtype == DTYPE_F32 ? FLT_EPSILON : DBL_EPSILON;
    return fmax(NOISE_FLOOR_ULPS * epsilon * fmax(-range.low, range.high), MIN_SPAN);
}

static Range choose_limits(const Renderer *renderer, const Tile *tile, double noise_floor) {
    const BandStatistics statistics =
        compute_statistics(tile->array, count_displayed_values(renderer, tile->array));
    if (tile->code == 0 && statistics.range.high - statistics.range.low > noise_floor)
        return statistics.range;
    const double middle = tile->code == 0 ? statistics.range.low : 0;
    const double half_span = tile->code == 0 ? fmax(fabs(middle), noise_floor)
                                             : fmax(statistics.saturation_level, noise_floor);
    return (Range){middle - half_span, middle + half_span};
}

static bool plan_image(const Mosaic *mosaic, const FigureOptions *options, Renderer *renderer,
                       Error *err) {
    const Shape *shape = &mosaic->shape;
    if (mosaic->layout.dims != 2)
        return fail(err, "there is no picture of a 3-D dwt; write npy for the nested bands, or "
                         "transform slices with --dims 2");
    if (shape_get_element_count(shape) == 0)
        return fail(err, "there is no picture of an empty band");
    const int64_t width = shape_get_last_size(shape), height = shape->size[shape->ndim - 2];
    const int64_t channel_count = shape_get_element_count(shape) / width / height;
    if (channel_count > RASTER_MAX_CHANNELS)
        return fail(err, "a picture shows one image, not %" PRId64 "; give --channel to dwt",
                    channel_count);
    renderer->plane_count = channel_count < 3 ? 1 : 3;
    if (!figure_validate_options(options, FIGURE_PLAIN | FIGURE_CMAP,
                                 "the bands of an image, shown at one pixel a coefficient", err))
        return false;
    if (options->colormap && renderer->plane_count > 1)
        return fail_usage(err, "--cmap is for the bands of a grey image; give --gray to dwt");
    *renderer->raster = (Raster){.width = width,
                                 .height = height,
                                 .channel_count = options->colormap ? 3 : renderer->plane_count,
                                 .bits = 8};
    renderer->colors = options->colormap ? colormap_find(options->colormap, err) : nullptr;
    return renderer->colors || !options->colormap;
}

bool bandmap_draw(Dataset *dataset, const FigureOptions *options, Raster *raster, Error *err) {
    Mosaic mosaic;
    Renderer renderer = {.raster = raster};
    if (!mosaic_plan(dataset, dataset->is_main_explicit ? dataset_get_main(dataset) : nullptr,
                     &mosaic, err) ||
        !plan_image(&mosaic, options, &renderer, err) || !raster_alloc(raster, err))
        return false;
    for (int i = 0; i < mosaic.count; i++)
        if (!array_load(mosaic.tiles[i].array, err))
            return false;
    memset(raster->samples, 0, raster->height * raster_get_row_bytes(raster));
    const double noise_floor = compute_noise_floor(
        &renderer, dwt_find_band(dataset, &mosaic.layout, mosaic.layout.levels, 0));
    for (const Tile *tile = mosaic.tiles; tile < mosaic.tiles + mosaic.count; tile++)
        render_tile(&renderer, tile, choose_limits(&renderer, tile, noise_floor));
    return true;
}
