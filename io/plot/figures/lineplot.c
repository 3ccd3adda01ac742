#include "io/plot/figures/lineplot.h"

#include <math.h>

#include "core/ops/calc/evaluate.h"
#include "core/ops/pca/pca.h"
#include "io/plot/layers/marks.h"
#include "io/plot/layout/channel_labels.h"

// Blue and orange differ in lightness too, for grey print and colour-blind readers.
static const LegendEntry COMPONENT_STYLES[] = {{.name = "Real", .color = 0x1b5e9e},
                                               {.name = "Imaginary", .color = 0xee8a1c}};
static const float OVERLAY_OPACITY = 0.75F;
static const double LINE_THICKNESS = 0.08; // in ems
static const double HEADROOM = 0.05;       // of the range, above and below

// Time series are compared on a shared axis, so they stay stacked up to a higher count and get
// wider panels.
static double choose_grid_aspect(const AxisScale *axis_scale, int64_t channel_count) {
    if (axis_scale->coordinates.axis.role == ROLE_TIME)
        return channel_count > 10 ? 6 : 0;
    return channel_count > 4 ? 2.5 : 0;
}

float lineplot_get_line_width(const FigureLayout *layout) {
    return (float)fmax(LINE_THICKNESS * layout->em, 1.2);
}

Range lineplot_choose_limits(const Envelope *envelope, const FigureOptions *options) {
    if (options->has_limits)
        return (Range){options->limits[0], options->limits[1]};
    const Range range = envelope_get_range(envelope);
    if (range.low > range.high)
        return (Range){-1, 1};
    const double span = range.high - range.low;
    // A signal that is constant up to rounding error is centred.
    const double size = fabs(range.high) < MIN_SPAN ? 1 : fabs(range.high);
    const bool is_constant = span < fmax(1e-13 * fabs(range.high), MIN_SPAN);
    const double margin = is_constant ? size : HEADROOM * span;
    return (Range){range.low - margin, range.high + margin};
}

static bool draw_traces(FigureLayout *layout, const Envelope *envelope, Range limits, Error *err) {
    if (!range_check_finite(limits, err))
        return false;
    for (int64_t i = 0; i < envelope->row_count * envelope->component_count; i++) {
        const int64_t component = i % envelope->component_count;
        const Trace trace = {
            .extremes = envelope->extremes + i * envelope->bin_count,
            .bin_count = envelope->bin_count,
            .limits = limits,
            .thickness = lineplot_get_line_width(layout),
            .paint = {COMPONENT_STYLES[component].color, component ? OVERLAY_OPACITY : 1}};
        if (!trace_draw(&layout->canvas, layout_get_panel(layout, i / envelope->component_count),
                        &trace, err))
            return false;
    }
    return true;
}

static bool draw_axes(FigureLayout *layout, const Dataset *dataset, const FigureOptions *options,
                      const LinePlot *plot, Error *err) {
    const Array *data = dataset_get_main(dataset);
    const int64_t channel_count = layout->plan.panel_count;
    const AxisMetrics x_metrics = layout_get_x_metrics(layout),
                      y_metrics = layout_get_y_metrics(layout);
    const char *name = plot->y_name         ? plot->y_name
                       : channel_count == 1 ? channel_get_name(dataset, 0, 1)
                                            : nullptr;
    PlotAxis time, values;
    if (!(plot->axis_scale
              ? axis_scale_build_axis(plot->axis_scale, options, &x_metrics, &time, err)
              : plot_axis_init_time(&time, plot->x_name, &plot->coordinates,
                                    shape_get_last_size(&data->shape), &x_metrics, err)))
        return false;
    const bool is_waveform =
        !plot->axis_scale || plot->axis_scale->coordinates.axis.role == ROLE_TIME;
    plot_axis_init_values(&values,
                          format_value_title(&data->axes.values, name          ? name
                                                                 : is_waveform ? "Amplitude"
                                                                               : "Value")
                              .text,
                          plot->limits, &y_metrics);
    layout_draw_axes(layout, &time, &values);
    for (int64_t i = 0; !plot->has_custom_captions && channel_count > 1 && i < channel_count; i++)
        layout_draw_caption(layout, i, channel_format_label(dataset, i, channel_count).text);
    if (dtype_is_complex(data->dtype))
        layout_draw_legend(layout, COMPONENT_STYLES, 2);
    return true;
}

bool lineplot_draw_custom(FigureLayout *layout, Dataset *dataset, const FigureOptions *options,
                          LinePlot *plot, Error *err) {
    Array *data = dataset_get_main(dataset);
    if (options->shows_decibels)
        return fail_usage(
            err,
            "--db is for scalograms, and this is a line plot; add 'then normalize --decibels'");
    if (array_get_element_count(data) < 1)
        return fail(err, "there are no samples to plot");
    const int64_t channel_count = array_get_element_count(data) / shape_get_last_size(&data->shape);
    const LayoutPlan plan = {
        .panel_count = channel_count,
        .has_captions =
            plot->has_custom_captions || channel_count > 1 || dtype_is_complex(data->dtype),
        .kind = plot->kind,
        .grid_aspect = plot->axis_scale ? choose_grid_aspect(plot->axis_scale, channel_count) : 0};
    if (!layout_open(layout, options, plan, err) || !layout_fit_value_labels(layout, err))
        return false;
    Envelope envelope;
    bool ok = envelope_read(&envelope, data, layout_get_panel(layout, 0).width, err);
    if (ok) {
        plot->limits = lineplot_choose_limits(&envelope, options);
        ok = draw_traces(layout, &envelope, plot->limits, err) &&
             (layout->is_plain || draw_axes(layout, dataset, options, plot, err));
    }
    envelope_free(&envelope);
    return ok;
}

// A zero becomes NaN, which breaks the line.
static bool convert_to_decibels(Array *data, Error *err) {
    ValueAxis *values = &data->axes.values;
    if (values->quantity == QUANTITY_DECIBELS || values->quantity == QUANTITY_PHASE)
        return fail_usage(err, "its values are decibels or phases; leave out --db");
    const char *expression = values->quantity == QUANTITY_POWER
                                 ? "where(a==0, nan, 10*log10(abs(a)))"
                                 : "where(a==0, nan, 20*log10(abs(a)))";
    *values = (ValueAxis){QUANTITY_DECIBELS, .labels = values->labels};
    data->has_missing_values = true;
    return array_apply_expression(data, expression, &(Context){.precision = PRECISION_DOUBLE}, err);
}

bool lineplot_draw(FigureLayout *layout, Dataset *dataset, const FigureOptions *options,
                   Error *err) {
    Array *data = dataset_get_main(dataset);
    if (data->shape.ndim == 0)
        data->shape = (Shape){1, {1}}, data->axes.ndim = 1;
    Axis *last = &data->axes.items[data->shape.ndim - 1];
    last->role = last->role ? last->role : ROLE_TIME;
    if (options->shows_periods && last->role != ROLE_FREQ)
        return fail_usage(err, "--period is for an axis of frequency, and it has none");
    FigureOptions local_options = *options;
    if (local_options.shows_decibels && last->role == ROLE_FREQ && !convert_to_decibels(data, err))
        return false;
    local_options.shows_decibels &= last->role != ROLE_FREQ, options = &local_options;
    const bool is_waveform =
        last->role == ROLE_TIME && data->axes.values.quantity == QUANTITY_PLAIN;
    AxisScale axis_scale;
    LinePlot plot = {.kind = pca_get_variance_ratios(dataset) ? "Principal components"
                             : is_waveform                    ? "Waveform"
                             : last->role == ROLE_FREQ        ? "Spectrum"
                                                              : "",
                     .axis_scale = &axis_scale};
    if (!axis_scale_init_x(&axis_scale, dataset, err) ||
        !lineplot_draw_custom(layout, dataset, options, &plot, err))
        return false;
    axis_scale_fit_width(&axis_scale, layout_get_panel(layout, 0).width);
    return marks_draw(layout, options->marks, &axis_scale, nullptr, plot.limits, true, err);
}
