#include "io/plot/figures/imageplot.h"

#include <math.h>
#include <string.h>

#include "core/base/memory.h"
#include "core/base/numbers.h"
#include "core/data/array/read_doubles.h"
#include "io/image/image.h"
#include "io/plot/draw/palette.h"
#include "io/plot/layers/marks.h"
#include "io/plot/layout/channel_labels.h"

static const double MAX_ASPECT = 8; // a thinner image is stretched

typedef struct {
    Dataset *dataset;
    FigureOptions options;
    Array *data;
    bool is_rgb;
    AxisScale x, y;
    Palette palette;
    ImagePlan plan;
} ImagePlot;

// Sets [`first`, `end`) to the cells that `pixel` covers, or to the cell under its centre when
// upsampling.
static void get_cell_range(int64_t pixel, int64_t pixel_count, int64_t cell_count, int64_t *first,
                           int64_t *end) {
    *first = cell_count > pixel_count ? pixel * cell_count / pixel_count
                                      : (2 * pixel + 1) * cell_count / (2 * pixel_count);
    *end = cell_count > pixel_count ? (pixel + 1) * cell_count / pixel_count : *first + 1;
}

// Fills `means` with pixel row `y` of `plane`. `scratch` must hold two rows of cells.
static void resample_row(const ImagePlot *self, int64_t plane, Rect area, int y, double *scratch,
                         double *means) {
    const int64_t row_count = self->y.coordinates.count, column_count = self->x.coordinates.count;
    const bool is_flipped =
        axis_scale_get_position(&self->y, axis_get_coordinate(&self->y.coordinates.axis, 0)) < 0.5;
    double *sums = scratch, *counts = scratch + column_count;
    int64_t first = 0, end = 0;
    for (int64_t i = 0; i < 2 * column_count; i++)
        scratch[i] = 0;
    get_cell_range(is_flipped ? area.height - 1 - y : y, area.height, row_count, &first, &end);
    for (int64_t row = first; row < end; row++)
        for (int64_t left = 0; left < column_count; left += READ_CHUNK_SIZE) {
            double values[READ_CHUNK_SIZE];
            const int64_t count = min64(READ_CHUNK_SIZE, column_count - left);
            array_read_magnitudes(self->data, (plane * row_count + row) * column_count + left,
                                  count, values);
            for (int64_t i = 0; i < count; i++)
                sums[left + i] += isnan(values[i]) ? 0 : values[i],
                    counts[left + i] += !isnan(values[i]);
        }
    for (int x = 0; x < area.width; x++) {
        double sum = 0, count = 0;
        for (get_cell_range(x, area.width, column_count, &first, &end); first < end; first++)
            sum += sums[first], count += counts[first];
        means[x] = sum / count;
    }
}

static bool render_panel(const ImagePlot *self, Canvas *canvas, Rect area, int64_t panel,
                         Error *err) {
    const ColorScale *scale = &self->palette.scale;
    double *means = memory_alloc(area.width + 2 * self->x.coordinates.count, sizeof *means, err);
    for (int y = 0; means && y < area.height; y++)
        for (int color = 0; color < (self->is_rgb ? 3 : 1); color++) {
            resample_row(self, panel + color, area, y, means + area.width, means);
            for (int x = 0; x < area.width; x++) {
                uint8_t *pixel = canvas_get_pixel(canvas, area.x + x, area.y + y);
                if (self->is_rgb)
                    pixel[color] = (uint8_t)color_scale_map_value(scale, means[x]);
                else
                    pixel_set_color(pixel, color_scale_map_value(scale, means[x]));
            }
        }
    memory_free(means);
    return means != nullptr;
}

// An RGB image uses a grey scale for each component, over the source's bit depth if that is 8 or
// 16.
static bool choose_colors(ImagePlot *self, Error *err) {
    const int bits = self->dataset->source.bits;
    Array values = *self->data;
    if (self->is_rgb)
        values.shape.size[0] = 3;
    if (!resolve_percentiles(&self->options, &values, 0, err))
        return false;
    self->options.colormap = self->is_rgb ? "gray" : self->options.colormap;
    const bool has_bit_depth = self->is_rgb && (bits == 8 || bits == 16);
    return palette_choose(
        &self->palette, has_bit_depth ? (Range){0, (1 << bits) - 1} : compute_finite_range(&values),
        &self->options, err);
}

static bool draw_axes(FigureLayout *layout, const ImagePlot *self, Error *err) {
    const AxisMetrics x_metrics = layout_get_x_metrics(layout),
                      y_metrics = layout_get_y_metrics(layout),
                      colorbar_metrics = layout_get_colorbar_metrics(layout);
    const ColorScale *scale = &self->palette.scale;
    const int64_t panel_count = layout->plan.panel_count;
    const char *name = self->plan.value_name ? self->plan.value_name
                       : panel_count == 1    ? channel_get_name(self->dataset, 0, 1)
                                             : nullptr;
    ValueAxis values = self->data->axes.values;
    values.quantity = dtype_is_complex(self->data->dtype) ? QUANTITY_MAGNITUDE : values.quantity;
    PlotAxis x, y, colorbar;
    if (!axis_scale_build_axis(&self->x, &self->options, &x_metrics, &x, err) ||
        !axis_scale_build_axis(&self->y, &self->options, &y_metrics, &y, err))
        return false;
    layout_draw_axes(layout, &x, &y);
    plot_axis_init_values(
        &colorbar,
        format_value_title(&values, name && strcmp(name, "gray") != 0 ? name : "Value").text,
        (Range){scale->low, scale->high}, &colorbar_metrics);
    if (!self->is_rgb)
        layout_draw_colorbar(layout, scale->colors, &colorbar);
    for (int64_t i = 0; panel_count > 1 && i < panel_count; i++)
        layout_draw_caption(layout, i, channel_format_label(self->dataset, i, panel_count).text);
    return true;
}

static double get_aspect_ratio(const ImagePlot *self) {
    const double ratio = self->x.coordinates.unit[0]
                             ? unit_get_ratio(self->x.coordinates.unit, self->y.coordinates.unit)
                             : 0;
    const double aspect =
        ratio > 0 ? ratio * fabs((self->x.range.high - self->x.range.low) /
                                 (self->y.range.high - self->y.range.low))
                  : (double)self->x.coordinates.count / (double)self->y.coordinates.count;
    return fmin(fmax(aspect, 1 / MAX_ASPECT), MAX_ASPECT);
}

// A plain figure has one pixel per value. A single-panel figure is sized to the image's aspect
// ratio.
static void choose_size(ImagePlot *self, int64_t panel_count) {
    enum {
        HEIGHT = 900,
        HORIZONTAL_MARGIN = 270,
        VERTICAL_MARGIN = 130,
        MAX_WIDTH = 1400,
        MIN_HEIGHT = 420,
        MAX_SIDE = 1 << 15
    };
    FigureOptions *options = &self->options;
    if (options->width || (!options->is_plain && panel_count > 1))
        return;
    if (options->is_plain) {
        options->width = (int)min64(self->x.coordinates.count, MAX_SIDE);
        options->height = (int)min64(self->y.coordinates.count * panel_count, MAX_SIDE);
        return;
    }
    const double aspect = get_aspect_ratio(self),
                 width = fmin((HEIGHT - VERTICAL_MARGIN) * aspect, MAX_WIDTH - HORIZONTAL_MARGIN);
    options->width = (int)fmax(width + HORIZONTAL_MARGIN, 2 * HORIZONTAL_MARGIN);
    options->height = (int)fmax(width / aspect + VERTICAL_MARGIN, MIN_HEIGHT);
}

bool imageplot_draw_with_plan(FigureLayout *layout, Dataset *dataset, const FigureOptions *options,
                              ImagePlan plan, Error *err) {
    ImagePlot self = {
        .dataset = dataset, .options = *options, .data = dataset_get_main(dataset), .plan = plan};
    self.is_rgb = !options->colormap && image_has_colors(dataset) && self.data->shape.size[0] >= 3;
    if (!figure_validate_options(options, ~0, "an image", err) || !array_load(self.data, err) ||
        !axis_scale_init_image(&self.x, dataset, false, err) ||
        !axis_scale_init_image(&self.y, dataset, true, err) || !choose_colors(&self, err))
        return false;
    const int64_t panel_count = self.is_rgb
                                    ? 1
                                    : array_get_element_count(self.data) /
                                          self.x.coordinates.count / self.y.coordinates.count;
    const LayoutPlan layout_plan = {.panel_count = panel_count,
                                    .has_captions = panel_count > 1 || plan.has_legend,
                                    .has_colorbar = !self.is_rgb,
                                    .kind = plan.value_name ? plan.value_name : "",
                                    .grid_aspect = get_aspect_ratio(&self)};
    choose_size(&self, panel_count);
    bool ok = layout_open(layout, &self.options, layout_plan, err) &&
              (layout->is_plain || (layout_fit_aspect(layout, get_aspect_ratio(&self), err) &&
                                    draw_axes(layout, &self, err)));
    for (int64_t i = 0; ok && i < panel_count; i++)
        ok = render_panel(&self, &layout->canvas, layout_get_panel(layout, i), i, err);
    return ok && marks_draw(layout, options->marks, &self.x, &self.y, (Range){0, 1},
                            self.palette.scale.is_diverging, err);
}

bool imageplot_draw(FigureLayout *layout, Dataset *dataset, const FigureOptions *options,
                    Error *err) {
    return imageplot_draw_with_plan(layout, dataset, options, (ImagePlan){}, err);
}
