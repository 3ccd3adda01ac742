#include "io/plot/figure.h"

#include <math.h>

#include "core/base/numbers.h"
#include "core/data/array/gather.h"
#include "core/ops/coherence/coherence.h"
#include "core/ops/cwt/result.h"
#include "core/ops/dwt/packets.h"
#include "core/ops/dwt/result.h"
#include "core/ops/pca/pca.h"
#include "core/ops/stft/stft.h"
#include "core/ops/xcorr/results.h"
#include "io/lags.h"
#include "io/plot/draw/palette.h"
#include "io/plot/figures/bandmap.h"
#include "io/plot/figures/bandplot.h"
#include "io/plot/figures/flowplot.h"
#include "io/plot/figures/gridplot.h"
#include "io/plot/figures/imageplot.h"
#include "io/plot/figures/lagplot.h"
#include "io/plot/figures/lineplot.h"
#include "io/plot/figures/mapplot.h"
#include "io/plot/figures/scalogram.h"

static bool check_limits(const FigureOptions *options, Error *err) {
    const double span = options->limits[1] - options->limits[0];
    if (options->has_limits && !options->is_percentile[0] && !options->is_percentile[1] &&
        !(span >= MIN_SPAN && isfinite(span)))
        return fail_usage(err, "--clim LO:HI needs finite numbers, with LO below HI");
    return true;
}

static bool has_lags(const Dataset *dataset) {
    return lags_get_axis_count(dataset) > 0;
}

static bool has_planar_bands(const Dataset *dataset) {
    return json_integer_value(json_object_get(dataset->transform, "dims")) > 1;
}

static bool has_packets(const Dataset *dataset) {
    DwtLayout layout;
    return dataset->kind == &dwt_result &&
           dwt_layout_read_description(dataset->transform, &layout, &(Error){}) &&
           layout.kind == DWT_PACKETS;
}

// Returns whether each element of the axis is drawn in a separate panel.
static bool is_panel_axis(const Axes *axes, int axis_index) {
    const Role role = axes->items[axis_index].role;
    return axis_index < axes->ndim - 1 &&
           (role == ROLE_CHANNEL || role == ROLE_KERNEL || role == ROLE_NONE);
}

static int count_drawn_axes(const Axes *axes) {
    int count = 0;
    for (int axis_index = 0; axis_index < axes->ndim; axis_index++)
        count += !is_panel_axis(axes, axis_index);
    return count;
}

static bool is_image(const Dataset *dataset) {
    return axes_are_spatial_grid(&dataset_get_main(dataset)->axes);
}

static bool has_two_axes(const Dataset *dataset) {
    return count_drawn_axes(&dataset_get_main(dataset)->axes) == 2;
}

// Moves the panel axes to the front. Drops other axes of length 1 if they are batch axes or more
// than two remain.
static bool arrange_axes(Array *array, Error *err) {
    const Axes *axes = &array->axes;
    for (int axis_index = 0; axis_index < axes->ndim - 1; axis_index++)
        if (array->shape.size[axis_index] == 1 && !is_panel_axis(axes, axis_index) &&
            (count_drawn_axes(axes) > 2 ||
             role_get_family(axes->items[axis_index].role) == FAMILY_BATCH))
            array_drop_axis(array, axis_index--);
    for (int axis_index = 0, channel_count = 0; axis_index < axes->ndim; axis_index++) {
        if (count_drawn_axes(axes) > 2 && !is_panel_axis(axes, axis_index)) {
            const char *name = role_names[axes->items[axis_index].role];
            const bool is_batch = role_get_family(axes->items[axis_index].role) == FAMILY_BATCH;
            return fail(err,
                        "a picture shows two axes, and it is %s; take one away, as with 'cut "
                        "--where %s=%d' or 'reduce --%s %s'%s",
                        format_shape(&array->shape).text, name, is_batch,
                        axes->items[axis_index].role == ROLE_Z ? "max" : "mean", name,
                        axes_are_spatial_grid(axes) ? ", or use -o FILE.tif" : "");
        }
        if (is_panel_axis(axes, axis_index) &&
            !array_move_axis(array, axis_index, channel_count++, err))
            return false;
    }
    return true;
}

typedef struct {
    const ResultKind *kind;                   // nullptr for plain data
    bool (*supports)(const Dataset *dataset); // nullptr matches every dataset of `kind`
    // Exactly one is set: `draw` for a figure with axes, `render` for a bare raster.
    bool (*draw)(FigureLayout *layout, Dataset *dataset, const FigureOptions *options, Error *err);
    bool (*render)(Dataset *dataset, const FigureOptions *options, Raster *raster, Error *err);
    // from its displayed values; if false, they come from the main array
    bool resolves_percentiles;
} Figure;

// The first matching entry is used.
static const Figure figures[] = {
    {nullptr, has_vector_field, .draw = gridplot_draw, .resolves_percentiles = true},
    {nullptr, is_image, .draw = imageplot_draw, .resolves_percentiles = true},
    {nullptr, has_two_axes, .draw = mapplot_draw, .resolves_percentiles = true},
    {nullptr, .draw = lineplot_draw},
    {&cwt_result, .draw = scalogram_draw, .resolves_percentiles = true},
    {&stft_result, .draw = spectrogram_draw, .resolves_percentiles = true},
    {&coherence_result, .draw = coherence_draw, .resolves_percentiles = true},
    {&dwt_result, has_planar_bands, .render = bandmap_draw},
    {&dwt_result, .draw = bandplot_draw},
    {&xcorr_result, has_lags, .draw = lagplot_draw},
    {&xcorr_flow_result, .draw = flowplot_draw},
};

static const Figure *find_figure(const Dataset *dataset) {
    const bool is_known_kind = dataset->kind || !dataset->transform;
    for (const Figure *figure = figures; is_known_kind && figure < figures + COUNT_OF(figures);
         figure++)
        if (figure->kind == dataset->kind && (!figure->supports || figure->supports(dataset)))
            return figure;
    return nullptr;
}

bool figure_exists(const Dataset *dataset) {
    return (dataset->kind || has_vector_field(dataset) || pca_get_variance_ratios(dataset)) &&
           find_figure(dataset);
}

bool figure_draw(Dataset *dataset, const FigureOptions *options, Raster *raster, Texture *texture,
                 Error *err) {
    if (has_packets(dataset) && !packets_make_magnitude_map(dataset, err))
        return false;
    Array *main_array = dataset_get_main(dataset);
    if (!dataset->transform && !arrange_axes(main_array, err))
        return false;
    const Figure *figure = find_figure(dataset);
    FigureOptions resolved = *options;
    if (figure && !figure->resolves_percentiles &&
        (options->is_percentile[0] || options->is_percentile[1])) {
        if (dataset->column_count || dataset->kind == &dwt_result)
            return fail_usage(err, "--clim takes no percentiles for this figure; give values");
        if (!array_load(main_array, err) || !resolve_percentiles(&resolved, main_array, 0, err))
            return false;
    }
    options = &resolved;
    *texture = figure && figure->render ? TEXTURE_NOISY : TEXTURE_SMOOTH;
    if (figure && figure->render)
        return figure->render(dataset, options, raster, err);
    if (!check_limits(options, err))
        return false;
    if (!figure)
        return fail(err, "there is no figure for the result of '%s'",
                    dataset_get_transform_name(dataset));

    FigureLayout layout = {};
    const bool ok = figure->draw(&layout, dataset, options, err);
    *raster = (Raster){.width = layout.canvas.width,
                       .height = layout.canvas.height,
                       .channel_count = 3,
                       .bits = 8,
                       .samples = layout.canvas.rgb};
    layout.canvas.rgb = nullptr;
    layout_close(&layout);
    return ok;
}
