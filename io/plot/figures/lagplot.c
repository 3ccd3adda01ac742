#include "io/plot/figures/lagplot.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "core/base/numbers.h"
#include "core/data/array/read_doubles.h"
#include "io/lags.h"
#include "io/plot/draw/markers.h"
#include "io/plot/figures/lineplot.h"
#include "io/plot/layers/heatmap.h"
#include "io/plot/layout/channel_labels.h"

static const Color PEAK_COLOR = 0xe0301e;
static const double PEAK_RADIUS = 0.4; // in ems
static const double MAX_ASPECT = 5;    // a thinner heat map is stretched
static const char FIGURE_KIND[] = "Correlation";

typedef struct {
    FigureLayout *layout;
    Dataset *dataset;
    const FigureOptions *options;
    Lags lags;
    char quantity[48];
} LagPlot;

typedef struct {
    int64_t index; // in its plane
    double value;  // the magnitude, if it is complex
} LagPeak;

// Returns the first maximum of `plane`.
static LagPeak find_peak(const Lags *lags, int64_t plane) {
    LagPeak peak = {.value = -INFINITY};
    for (int64_t first = 0; first < lags->plane_size; first += READ_CHUNK_SIZE) {
        double values[READ_CHUNK_SIZE];
        const int64_t count = min64(READ_CHUNK_SIZE, lags->plane_size - first);
        array_read_magnitudes(lags->data, plane * lags->plane_size + first, count, values);
        for (int64_t i = 0; i < count; i++)
            if (values[i] > peak.value)
                peak = (LagPeak){first + i, values[i]};
    }
    return peak;
}

static void format_quantity_name(LagPlot *plot) {
    const char *name = json_string_value(json_object_get(plot->dataset->transform, "normalize"));
    const bool is_magnitude = plot->lags.dims > 1 && dtype_is_complex(plot->lags.data->dtype);
    const bool is_normalized = name && strcmp(name, "none") != 0;
    snprintf(plot->quantity, sizeof plot->quantity, "%s%s%.16s",
             is_magnitude ? "Magnitude" : FIGURE_KIND, is_normalized ? ", " : "",
             is_normalized ? name : "");
}

// Returns the position of element `index`, from 0 to 1, on an axis of `pixel_count` pixels.
static double get_normalized_position(int64_t index, int64_t count, int pixel_count) {
    if (count > pixel_count)
        return ((double)index + 0.5) / (double)count;
    return count > 1 ? (double)index / (double)(count - 1) : 0.5;
}

// `position` is normalized to [0, 1] from the panel's top-left corner. `lag_text` goes in the
// caption.
static void mark_peak(const LagPlot *plot, int64_t plane, LagPeak peak, Point position,
                      const char *lag_text) {
    FigureLayout *layout = plot->layout;
    const Rect panel = layout_get_panel(layout, plane);
    const Point center = {panel.x + position.x * (panel.width - 1),
                          panel.y + fmin(fmax(position.y, 0), 1) * (panel.height - 1)};
    const StrokeStyle stroke = {lineplot_get_line_width(layout),
                                PEAK_COLOR,
                                {0, 0, layout->canvas.width, layout->canvas.height}};
    marker_draw_ring(&layout->canvas, center, PEAK_RADIUS * layout->em, &stroke);
    const bool has_multiple_planes = plot->lags.plane_count > 1;
    char caption[400];
    snprintf(caption, sizeof caption, "%s%s %.4g at %s",
             has_multiple_planes
                 ? channel_format_label(plot->dataset, plane, plot->lags.plane_count).text
                 : "",
             has_multiple_planes ? ": peak" : "Peak", peak.value, lag_text);
    layout_draw_caption(layout, plane, caption);
}

static void mark_line_peak(const LagPlot *plot, int64_t plane, Range limits) {
    const Axis *lags = axes_get_from_end(&plot->lags.data->axes, 0);
    const LagPeak peak = find_peak(&plot->lags, plane);
    const int64_t lag = plot->lags.first[0] + peak.index;
    char lag_text[96];
    const int length = snprintf(lag_text, sizeof lag_text, "lag %" PRId64, lag);
    if (lags->unit[0])
        snprintf(lag_text + length, sizeof lag_text - length, " (%.6g %s)",
                 axis_get_coordinate(lags, (double)lag), lags->unit);
    const Point position = {
        get_normalized_position(peak.index, plot->lags.count[0], plot->layout->plot_area.width),
        (limits.high - peak.value) / (limits.high - limits.low)};
    mark_peak(plot, plane, peak, position, lag_text);
}

static bool draw_lines(LagPlot *plot, Error *err) {
    LinePlot lines = {.kind = FIGURE_KIND,
                      .x_name = "Lag",
                      .y_name = plot->quantity,
                      .coordinates = *axes_get_from_end(&plot->lags.data->axes, 0),
                      .has_custom_captions = true};
    axis_resample(&lines.coordinates, (double)plot->lags.first[0], 1);
    if (!lineplot_draw_custom(plot->layout, plot->dataset, plot->options, &lines, err))
        return false;
    for (int64_t i = 0; !plot->layout->is_plain && i < plot->lags.plane_count; i++)
        mark_line_peak(plot, i, lines.limits);
    return true;
}

static void mark_map_peak(const LagPlot *plot, int64_t plane) {
    const Lags *lags = &plot->lags;
    const LagPeak peak = find_peak(lags, plane);
    const int64_t row = peak.index / lags->count[1], column = peak.index % lags->count[1];
    const Rect panel = layout_get_panel(plot->layout, plane);
    char lag_text[96];
    snprintf(lag_text, sizeof lag_text, "dy %" PRId64 ", dx %" PRId64, lags->first[0] + row,
             lags->first[1] + column);
    const Point position = {get_normalized_position(column, lags->count[1], panel.width),
                            get_normalized_position(row, lags->count[0], panel.height)};
    mark_peak(plot, plane, peak, position, lag_text);
}

static Range get_lag_range(const Lags *lags, int axis) {
    const double first = (double)lags->first[axis];
    return (Range){first, first + (double)(lags->count[axis] - 1)};
}

static void label_maps(const LagPlot *plot, const ColorScale *scale) {
    FigureLayout *layout = plot->layout;
    const AxisMetrics x_metrics = layout_get_x_metrics(layout),
                      y_metrics = layout_get_y_metrics(layout);
    const AxisMetrics colorbar_metrics = layout_get_colorbar_metrics(layout);
    PlotAxis x, y, colorbar;
    plot_axis_init_pixels(&x, "Lag in x", get_lag_range(&plot->lags, 1), &x_metrics);
    plot_axis_init_pixels(&y, "Lag in y", get_lag_range(&plot->lags, 0), &y_metrics);
    plot_axis_init_values(&colorbar, plot->quantity, (Range){scale->low, scale->high},
                          &colorbar_metrics);
    layout_draw_axes(layout, &x, &y);
    layout_draw_colorbar(layout, scale->colors, &colorbar);
    for (int64_t i = 0; i < plot->lags.plane_count; i++)
        mark_map_peak(plot, i);
}

static bool draw_maps(LagPlot *plot, Error *err) {
    FigureLayout *layout = plot->layout;
    const Lags *lags = &plot->lags;
    const LayoutPlan plan = {.panel_count = lags->plane_count,
                             .has_captions = true,
                             .has_colorbar = true,
                             .kind = FIGURE_KIND};
    const double aspect = (double)lags->count[1] / (double)lags->count[0];
    ColorScale scale;
    if (!heatmap_choose_scale(&scale, lags->data, plot->options, "viridis", err) ||
        !layout_open(layout, plot->options, plan, err) ||
        (!layout->is_plain &&
         !layout_fit_aspect(layout, fmin(fmax(aspect, 1 / MAX_ASPECT), MAX_ASPECT), err)))
        return false;
    for (int64_t i = 0; i < lags->plane_count; i++)
        if (!heatmap_draw_plane(&layout->canvas, layout_get_panel(layout, i), lags->data, i, &scale,
                                err))
            return false;
    if (!layout->is_plain)
        label_maps(plot, &scale);
    return true;
}

bool lagplot_draw(FigureLayout *layout, Dataset *dataset, const FigureOptions *options,
                  Error *err) {
    LagPlot plot = {.layout = layout, .dataset = dataset, .options = options};
    const int ndim = lags_get_axis_count(dataset);
    if (ndim > 2)
        return fail(err, "a correlation in 3-D has no picture; use -o FILE.tif, or --peak");
    const int supported_flags = FIGURE_SIZE | FIGURE_TITLE | FIGURE_CLIM | FIGURE_PLAIN;
    if (!figure_validate_options(
            options, ndim == 1 ? supported_flags : supported_flags | FIGURE_CMAP,
            ndim == 1 ? "a line plot of a correlation" : "a heat map of a correlation", err) ||
        !lags_read(&plot.lags, dataset, err) || !array_load(plot.lags.data, err))
        return false;
    format_quantity_name(&plot);
    return (ndim == 1 ? draw_lines : draw_maps)(&plot, err);
}
