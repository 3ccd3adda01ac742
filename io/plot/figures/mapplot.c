#include "io/plot/figures/mapplot.h"

#include <math.h>
#include <stdio.h>

#include "core/base/memory.h"
#include "core/data/statistics/decimate.h"
#include "io/plot/draw/palette.h"
#include "io/plot/layers/cone.h"
#include "io/plot/layers/heatmap.h"
#include "io/plot/layers/marks.h"
#include "io/plot/layers/overlays.h"
#include "io/plot/layout/channel_labels.h"

static const double DECIBEL_RANGE = 60, GRID_ASPECT = 1.8;
enum { MAX_STACKED_COUNT = 4 };

typedef struct {
    Dataset *dataset;
    FigureOptions options;
    MapPlan plan;
    Array *data;
    Array *coi, *levels, *phase; // nullptr for any that is not drawn
    Array decimated_phase;       // `phase`, in the shape of `pixels`
    ValueAxis values;            // the displayed quantity and unit
    AxisScale x, y;
    int64_t panel_count, row_count;
    Palette palette;
    Array pixels;          // (panel_count, row_count, width) float64; width is at most the panel's
    double *row_positions; // (rows)
    bool has_missing_values;
} MapPlot;

static bool is_nonnegative_quantity(Quantity quantity) {
    return quantity == QUANTITY_MAGNITUDE || quantity == QUANTITY_POWER ||
           quantity == QUANTITY_COHERENCE;
}

// Reduces each (min, max) pair to one pixel, and returns the colour range. Signed data show the
// value of larger magnitude. Decibels show the maximum, because nulls would hide all other values.
static Range merge_extremes(MapPlot *plot) {
    double *pixels = plot->pixels.data;
    const int64_t count = array_get_element_count(&plot->pixels);
    const Range total_range = compute_finite_range(
        &(Array){.dtype = DTYPE_F64, .shape = {1, {2 * count}}, .data = pixels});
    const bool is_diverging =
        has_both_signs(total_range) && plot->values.quantity != QUANTITY_DECIBELS;
    const bool has_negative = -total_range.low > fmax(1e-6 * total_range.high, MIN_SPAN);
    for (int64_t i = 0; i < count; i++) {
        const double low = pixels[2 * i], high = pixels[2 * i + 1];
        plot->has_missing_values |= low > high;
        pixels[i] = low > high                    ? NAN
                    : !has_negative               ? fmax(-low, high)
                    : is_diverging && -low > high ? low
                                                  : high;
    }
    if (!is_nonnegative_quantity(plot->values.quantity))
        return is_diverging ? total_range : compute_finite_range(&plot->pixels);
    if (!has_negative)
        return (Range){0, compute_finite_range(&plot->pixels).high};
    plot->values = (ValueAxis){};
    return (Range){total_range.low, fmax(total_range.high, 0)};
}

// The upper limit is the maximum, not a percentile, so that an isolated transient keeps its
// contrast.
static bool choose_colors(MapPlot *plot, Range range, Error *err) {
    ColorScale *scale = &plot->palette.scale;
    if (plot->options.shows_decibels && range.low < 0)
        return fail(err, "'%s' has negative values, which have no decibels; leave out --db",
                    plot->data->name);
    if (scale->is_angular)
        range = (Range){-M_PI, M_PI};
    if (plot->values.quantity == QUANTITY_COHERENCE)
        range = (Range){0, 1};
    if (range.low == 0 && !(range.high >= MIN_SPAN))
        range.high = 1;
    if (scale->decibel_factor) {
        range.high = scale->decibel_factor * log10(range.high);
        range.low = range.high - DECIBEL_RANGE;
    } else if (plot->values.quantity == QUANTITY_DECIBELS && !has_both_signs(range)) {
        range.low = fmax(range.low, range.high - DECIBEL_RANGE);
    }
    return resolve_percentiles(&plot->options, &plot->pixels, scale->decibel_factor, err) &&
           palette_choose(&plot->palette, range, &plot->options, err);
}

static bool read_pixels(MapPlot *plot, int64_t width, Error *err) {
    // A lazy cwt that fuses decimation produces no negative values.
    const Fusions *fusions = plot->data->producer ? plot->data->producer->fusions : nullptr;
    const bool may_be_negative =
        !dtype_is_complex(plot->data->dtype) && !(fusions && fusions->decimate_max_magnitude);
    // The maximum of many coherences is near 1 for any signals, so the middle sample is used.
    const DecimateMode mode =
        plot->palette.scale.is_angular || plot->values.quantity == QUANTITY_COHERENCE
            ? DECIMATE_MIDDLE
        : may_be_negative ? DECIMATE_EXTREMES
                          : DECIMATE_MAX_MAGNITUDE;
    Array *pixels = &plot->pixels;
    *pixels =
        (Array){.dtype = DTYPE_F64, .shape = {3, {plot->panel_count, plot->row_count, width}}};
    if (!array_alloc_zeroed(
            pixels, array_get_element_count(pixels) * (mode == DECIMATE_EXTREMES ? 2 : 1), err) ||
        !array_decimate(plot->data, width, mode, pixels->data, err))
        return false;
    plot->has_missing_values = plot->data->has_missing_values && mode == DECIMATE_MIDDLE;
    return choose_colors(plot,
                         mode == DECIMATE_EXTREMES ? merge_extremes(plot)
                                                   : (Range){0, compute_finite_range(pixels).high},
                         err);
}

static void flip_rows(double *values, int64_t panel_count, int64_t row_count, int64_t width) {
    for (; panel_count > 0; panel_count--, values += row_count * width)
        for (int64_t i = 0; i < row_count / 2 * width; i++) {
            const int64_t mirrored_index = (row_count - 1 - i / width) * width + i % width;
            const double swapped = values[i];
            values[i] = values[mirrored_index], values[mirrored_index] = swapped;
        }
}

static bool read_overlays(MapPlot *plot, int64_t width, Error *err) {
    plot->decimated_phase = (Array){.dtype = DTYPE_F64, .shape = plot->pixels.shape};
    return (!plot->phase || (array_alloc(&plot->decimated_phase, err) &&
                             array_decimate(plot->phase, width, DECIMATE_MIDDLE,
                                            plot->decimated_phase.data, err))) &&
           (!plot->levels || array_cast(plot->levels, DTYPE_F64, err));
}

// Positions each row by its coordinate, so that the axis stays correct if rows were removed.
static bool compute_row_positions(MapPlot *plot, Error *err) {
    const int64_t row_count = plot->row_count, width = shape_get_last_size(&plot->pixels.shape);
    plot->row_positions = memory_alloc(row_count, sizeof *plot->row_positions, err);
    if (!plot->row_positions)
        return false;
    const bool is_flipped =
        axis_scale_get_position(&plot->y, coordinates_get(&plot->y.coordinates, 0)) < 0.5;
    for (int64_t row = 0; row < row_count; row++)
        plot->row_positions[is_flipped ? row_count - 1 - row : row] =
            row_count > 1
                ? 1 - axis_scale_get_position(&plot->y, coordinates_get(&plot->y.coordinates, row))
                : 0;
    if (!is_flipped)
        return true;
    flip_rows(plot->pixels.data, plot->panel_count, row_count, width);
    if (plot->phase)
        flip_rows(plot->decimated_phase.data, plot->panel_count, row_count, width);
    if (plot->levels)
        flip_rows(plot->levels->data, plot->panel_count, row_count, 1);
    return true;
}

static bool draw_panels(FigureLayout *layout, MapPlot *plot, Error *err) {
    const int64_t width =
        min64(layout_get_panel(layout, 0).width, shape_get_last_size(&plot->data->shape));
    axis_scale_fit_width(&plot->x, layout_get_panel(layout, 0).width);
    if (!read_pixels(plot, width, err) || !read_overlays(plot, width, err) ||
        !compute_row_positions(plot, err))
        return false;
    // Do not interpolate across missing values or between segments.
    const bool uses_nearest = plot->has_missing_values ||
                              (role_get_family(plot->y.coordinates.axis.role) == FAMILY_BATCH &&
                               plot->row_count <= layout_get_panel(layout, 0).height);
    for (int64_t i = 0; i < plot->panel_count; i++) {
        const Heatmap map = {(double *)plot->pixels.data + i * plot->row_count * width,
                             plot->row_positions, plot->row_count, width};
        if (uses_nearest)
            heatmap_draw_cells(&layout->canvas, layout_get_panel(layout, i), &map,
                               &plot->palette.scale);
        else if (!heatmap_draw(&layout->canvas, layout_get_panel(layout, i), &map,
                               &plot->palette.scale, err))
            return false;
        if (plot->levels)
            contour_draw(layout, layout_get_panel(layout, i), &map,
                         (double *)plot->levels->data + i * plot->row_count);
        if (plot->phase)
            phase_arrows_draw(layout, layout_get_panel(layout, i), &map,
                              (double *)plot->decimated_phase.data + i * plot->row_count * width);
    }
    return true;
}

static void draw_captions(FigureLayout *layout, const MapPlot *plot) {
    const int plane_count = 1 + plot->plan.has_two_planes;
    const int64_t channel_count = plot->panel_count / plane_count;
    for (int64_t i = 0; i < plot->panel_count; i++) {
        const ChannelLabel channel =
            channel_format_label(plot->dataset, i / plane_count, channel_count);
        char caption[sizeof channel.text + 32];
        if (plane_count == 1)
            snprintf(caption, sizeof caption, "%s", channel.text);
        else if (channel_count == 1)
            snprintf(caption, sizeof caption, "%s frequencies", i % 2 ? "Negative" : "Positive");
        else
            snprintf(caption, sizeof caption, "%s, %s frequencies", channel.text,
                     i % 2 ? "negative" : "positive");
        layout_draw_caption(layout, i, caption);
    }
}

static void draw_colorbar(FigureLayout *layout, const MapPlot *plot) {
    const ColorScale *scale = &plot->palette.scale;
    ValueAxis values = plot->values;
    if (scale->decibel_factor || scale->is_angular)
        unit_set(values.unit, scale->is_angular ? "rad" : "dB");
    const ValueTitle title = format_value_title(&values, "Value");
    const AxisMetrics metrics = layout_get_colorbar_metrics(layout);
    PlotAxis axis;
    if (scale->is_angular && !plot->options.has_limits)
        plot_axis_init_angles(&axis, title.text, &metrics);
    else
        plot_axis_init_values(&axis, title.text, (Range){scale->low, scale->high}, &metrics);
    layout_draw_colorbar(layout, scale->colors, &axis);
}

static bool draw_with_axes(FigureLayout *layout, MapPlot *plot, Error *err) {
    const AxisMetrics y_metrics = layout_get_y_metrics(layout);
    PlotAxis x, y;
    if (!axis_scale_build_axis(&plot->y, &plot->options, &y_metrics, &y, err) ||
        !layout_fit_labels(layout, ticks_get_max_label_width(&y.ticks, &y_metrics), err))
        return false;
    const AxisMetrics x_metrics = layout_get_x_metrics(layout);
    // The cone is read first: arrays are streamed in their order.
    Cone cone = {.band = plot->y.range};
    const bool ok = axis_scale_build_axis(&plot->x, &plot->options, &x_metrics, &x, err) &&
                    (!plot->coi || cone_read(&cone, plot->coi, layout, err)) &&
                    draw_panels(layout, plot, err) && (!plot->coi || cone_draw(&cone, layout, err));
    if (ok) {
        layout_draw_axes(layout, &x, &y);
        draw_colorbar(layout, plot);
        if (layout->plan.has_captions)
            draw_captions(layout, plot);
    }
    cone_free(&cone);
    return ok;
}

static bool describe_values(MapPlot *plot, Error *err) {
    ColorScale *scale = &plot->palette.scale;
    ValueAxis *values = &plot->values;
    *values = plot->data->axes.values;
    if (dtype_is_complex(plot->data->dtype) ||
        (plot->dataset->transform && values->quantity == QUANTITY_PLAIN))
        values->quantity = values->quantity == QUANTITY_POWER ? QUANTITY_POWER : QUANTITY_MAGNITUDE;
    scale->is_angular = values->quantity == QUANTITY_PHASE;
    if (plot->options.shows_decibels &&
        (scale->is_angular || values->quantity == QUANTITY_DECIBELS))
        return fail_usage(err, "%s; leave out --db",
                          scale->is_angular ? "a phase has no decibels"
                                            : "its values are decibels already");
    if (plot->options.shows_decibels)
        scale->decibel_factor = values->quantity == QUANTITY_POWER ? 10 : 20;
    return !plot->options.shows_periods || axes_find(&plot->data->axes, ROLE_FREQ) >= 0 ||
           fail_usage(err, "--period is for an axis of frequency, and it has none");
}

// The file may have been edited, so each overlay's shape is validated.
static void find_overlays(MapPlot *plot) {
    Array *levels = dataset_find(plot->dataset, "significance"),
          *phase = dataset_find(plot->dataset, "phase");
    if (plot->options.is_plain || !plot->dataset->transform)
        return;
    if (levels && levels != plot->data &&
        array_get_element_count(levels) == plot->panel_count * plot->row_count)
        plot->levels = levels;
    if (phase && plot->values.quantity == QUANTITY_COHERENCE &&
        shape_equal(&phase->shape, &plot->data->shape))
        plot->phase = phase;
}

bool mapplot_draw_with_plan(FigureLayout *layout, Dataset *dataset, const FigureOptions *options,
                            MapPlan plan, Error *err) {
    MapPlot plot = {
        .dataset = dataset, .options = *options, .plan = plan, .data = dataset_get_main(dataset)};
    if (!describe_values(&plot, err) || !axis_scale_init_x(&plot.x, dataset, err) ||
        !axis_scale_init_y(&plot.y, dataset, err))
        return false;
    plot.row_count = plot.y.coordinates.count;
    plot.panel_count = array_get_element_count(plot.data) / plot.row_count /
                       shape_get_last_size(&plot.data->shape);
    if (!options->is_plain && !options->no_coi && plot.y.is_logarithmic &&
        plot.x.coordinates.axis.role == ROLE_TIME)
        plot.coi = dataset_find(dataset, "coi");
    find_overlays(&plot);
    const LayoutPlan layout_plan = {
        .panel_count = plot.panel_count,
        .has_captions = plot.panel_count > 1,
        .has_colorbar = true,
        .kind = plan.kind,
        .overflow_hint = plan.overflow_hint,
        .grid_aspect =
            plot.panel_count > MAX_STACKED_COUNT && !plan.disables_grid ? GRID_ASPECT : 0};
    const bool ok = layout_open(layout, options, layout_plan, err) &&
                    (layout->is_plain ? draw_panels : draw_with_axes)(layout, &plot, err) &&
                    marks_draw(layout, options->marks, &plot.x, &plot.y, (Range){0, 1},
                               plot.palette.scale.is_diverging, err) &&
                    marks_draw(layout, dataset->source.markers, &plot.x, &plot.y, (Range){0, 1},
                               plot.palette.scale.is_diverging, err);
    array_free(&plot.pixels), array_free(&plot.decimated_phase);
    memory_free(plot.row_positions);
    return ok;
}

bool mapplot_draw(FigureLayout *layout, Dataset *dataset, const FigureOptions *options,
                  Error *err) {
    const Axes *axes = &dataset_get_main(dataset)->axes;
    const bool is_scalogram = axes_get_from_end(axes, 1)->positions == COORDINATES_LOGARITHMIC &&
                              axes_get_from_end(axes, 0)->role == ROLE_TIME;
    const bool has_two_planes = is_scalogram && axes->ndim > 2 &&
                                !axes_get_from_end(axes, 2)->role &&
                                dataset_get_main(dataset)->shape.size[axes->ndim - 3] == 2;
    const char *kind = axes->values.quantity == QUANTITY_COHERENCE ? "Coherence"
                       : is_scalogram                              ? "Scalogram"
                                                                   : "";
    return mapplot_draw_with_plan(
        layout, dataset, options,
        (MapPlan){kind, "pick some with cut --where", has_two_planes, false}, err);
}
