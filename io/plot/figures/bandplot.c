#include "io/plot/figures/bandplot.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "core/base/memory.h"
#include "core/base/numbers.h"
#include "core/data/array/read_doubles.h"
#include "core/data/axes/time_axis.h"
#include "core/ops/dwt/mosaic.h"
#include "io/plot/figures/lineplot.h"
#include "io/plot/layout/channel_labels.h"

enum { PANEL_HEIGHT = 120, MIN_HEIGHT = 700 };

static const Color CHANNEL_COLORS[] = {0x1b5e9e, 0xee8a1c, 0x2a9d5c, 0xc8323c,
                                       0x8a5cc0, 0x7a5230, 0xe070b8, 0x606060};
static const float OVERLAY_OPACITY = 0.6F;

// Coefficient k of a band is centred on source sample first + k * step.
typedef struct {
    double first, step;
} BandGrid;

static BandGrid get_band_grid(const DwtLayout *bands, const Tile *tile) {
    return (BandGrid){dwt_get_band_center(bands, tile->level, tile->code, 0),
                      dwt_get_band_step(bands, tile->level)};
}

// Interpolates linearly at the fractional index `position` of the row that begins at `row_start`.
static double interpolate_band(const Array *band, int64_t row_start, double position) {
    const int64_t left_index = (int64_t)position;
    double pair[2] = {};
    array_read_doubles(band, row_start + left_index,
                       min64(2, shape_get_last_size(&band->shape) - left_index), pair);
    return pair[0] + (position - (double)left_index) * (pair[1] - pair[0]);
}

// Returns the range of the linearly interpolated `row` between two fractional indices, which are
// clamped to the row.
static Range find_extremes(const Array *band, int64_t row, double start_position,
                           double end_position) {
    const int64_t length = shape_get_last_size(&band->shape), row_start = row * length;
    start_position = fmin(fmax(start_position, 0), (double)length - 1);
    end_position = fmin(fmax(end_position, 0), (double)length - 1);
    const double left = interpolate_band(band, row_start, start_position),
                 right = interpolate_band(band, row_start, end_position);
    Range range = {fmin(left, right), fmax(left, right)};
    for (int64_t first = (int64_t)start_position + 1; first <= (int64_t)end_position;
         first += READ_CHUNK_SIZE) {
        double values[READ_CHUNK_SIZE];
        const int64_t count = min64(READ_CHUNK_SIZE, (int64_t)end_position + 1 - first);
        array_read_doubles(band, row_start + first, count, values);
        for (int64_t i = 0; i < count; i++) {
            range.low = values[i] < range.low ? values[i] : range.low;
            range.high = values[i] > range.high ? values[i] : range.high;
        }
    }
    return range;
}

static void fill_envelope(Envelope *envelope, const DwtLayout *bands, const Tile *tile) {
    const BandGrid grid = get_band_grid(bands, tile);
    const double samples_per_bin =
        (double)(shape_get_last_size(&bands->shape) - 1) / (double)envelope->bin_count;
    const bool is_empty = array_get_element_count(tile->array) == 0;
    for (int64_t i = 0; i < envelope->row_count * envelope->bin_count; i++) {
        const double start_position =
            ((double)(i % envelope->bin_count) * samples_per_bin - grid.first) / grid.step;
        envelope->extremes[i] =
            is_empty ? (Range){INFINITY, -INFINITY}
                     : find_extremes(tile->array, i / envelope->bin_count, start_position,
                                     start_position + samples_per_bin / grid.step);
    }
}

// Draws the panel's ticks, and a caption with the band's name and nominal frequency range.
static void label_panel(FigureLayout *layout, int64_t panel, const Axis *time, const Tile *tile,
                        Range limits) {
    const double edge = ldexp(axis_get_rate(time), -tile->level - 1);
    const char *unit = !time->unit[0] ? "sample" : strcmp(time->unit, "s") == 0 ? "" : time->unit;
    const double low = tile->code ? edge : 0, high = tile->code ? 2 * edge : edge;
    const int digit_count = high < 1e4 ? 4 : 5;
    char caption[MAX_NAME + 96];
    snprintf(caption, sizeof caption, "%s, %.*g to %.*g %s%s", tile->array->name, digit_count, low,
             digit_count, high, unit[0] ? "cycles/" : "Hz", unit);
    const AxisMetrics metrics = layout_get_y_metrics(layout);
    PlotAxis values;
    plot_axis_init_values(&values, caption, limits, &metrics);
    layout_draw_caption(layout, panel, values.title);
    layout_draw_panel_ticks(layout, panel, &values.ticks);
}

static bool draw_band(FigureLayout *layout, const Dataset *dataset, const Mosaic *mosaic,
                      const Tile *tile, Envelope *envelope, const FigureOptions *options,
                      Error *err) {
    const int64_t panel =
        mosaic->count > 1 && tile->code ? mosaic->layout.levels + 1 - tile->level : 0;
    if (!array_load(tile->array, err))
        return false;
    fill_envelope(envelope, &mosaic->layout, tile);
    const Range limits = lineplot_choose_limits(envelope, options);
    if (!range_check_finite(limits, err))
        return false;
    for (int64_t row = 0; row < envelope->row_count && array_get_element_count(tile->array) > 0;
         row++) {
        const Trace trace = {.extremes = envelope->extremes + row * envelope->bin_count,
                             .bin_count = envelope->bin_count,
                             .limits = limits,
                             .thickness = lineplot_get_line_width(layout),
                             .paint = {CHANNEL_COLORS[row], row ? OVERLAY_OPACITY : 1}};
        if (!trace_draw(&layout->canvas, layout_get_panel(layout, panel), &trace, err))
            return false;
    }
    if (!layout->is_plain)
        label_panel(layout, panel, dataset_get_sample_axis(dataset), tile, limits);
    return true;
}

static bool draw_axes(FigureLayout *layout, const Dataset *dataset, int64_t sample_count,
                      int channel_count, Error *err) {
    const AxisMetrics metrics = layout_get_x_metrics(layout);
    PlotAxis time, values = {.title = "Coefficient"};
    if (!plot_axis_init_time(&time, "Time", dataset_get_sample_axis(dataset), sample_count,
                             &metrics, err))
        return false;
    layout_draw_axes(layout, &time, &values);
    ChannelLabel labels[COUNT_OF(CHANNEL_COLORS)];
    LegendEntry entries[COUNT_OF(CHANNEL_COLORS)];
    for (int i = 0; i < channel_count; i++) {
        labels[i] = channel_format_label(dataset, i, channel_count);
        entries[i] = (LegendEntry){.name = labels[i].text, .color = CHANNEL_COLORS[i]};
    }
    if (channel_count > 1)
        layout_draw_legend(layout, entries, channel_count);
    return true;
}

static bool open_layout(FigureLayout *layout, int panel_count, const FigureOptions *options,
                        Error *err) {
    const LayoutPlan plan = {.panel_count = panel_count,
                             .has_captions = true,
                             .has_panel_scales = true,
                             .kind = "Wavelet bands",
                             .overflow_hint = "give dwt fewer --levels"};
    FigureOptions sized_options = *options;
    if (!sized_options.height)
        sized_options.height = (int)max64(MIN_HEIGHT, panel_count * PANEL_HEIGHT);
    return layout_open(layout, &sized_options, plan, err) && layout_fit_value_labels(layout, err);
}

bool bandplot_draw(FigureLayout *layout, Dataset *dataset, const FigureOptions *options,
                   Error *err) {
    Mosaic mosaic;
    if (!mosaic_plan(dataset, dataset->is_main_explicit ? dataset_get_main(dataset) : nullptr,
                     &mosaic, err) ||
        !figure_validate_options(options, FIGURE_SIZE | FIGURE_TITLE | FIGURE_CLIM | FIGURE_PLAIN,
                                 "the line plots of a signal's bands", err))
        return false;
    const int64_t sample_count = shape_get_last_size(&mosaic.layout.shape);
    const int64_t channel_count = shape_get_element_count(&mosaic.layout.shape) / sample_count;
    if (channel_count > COUNT_OF(CHANNEL_COLORS))
        return fail(err,
                    "a plot of bands shows %d channels, not %" PRId64 "; give --channel to dwt",
                    COUNT_OF(CHANNEL_COLORS), channel_count);
    if (!open_layout(layout, mosaic.count, options, err))
        return false;
    Envelope envelope = {.row_count = channel_count,
                         .bin_count = (int64_t)layout->plot_area.width * SUBCOLUMN_COUNT,
                         .component_count = 1};
    envelope.extremes = memory_alloc(channel_count * envelope.bin_count, sizeof(Range), err);
    bool ok = envelope.extremes != nullptr;
    for (int i = 0; ok && i < mosaic.count; i++)
        ok = draw_band(layout, dataset, &mosaic, &mosaic.tiles[i], &envelope, options, err);
    envelope_free(&envelope);
    return ok &&
           (layout->is_plain || draw_axes(layout, dataset, sample_count, (int)channel_count, err));
}
