#include "io/plot/figures/flowplot.h"

#include <math.h>

#include "core/base/memory.h"
#include "core/base/numbers.h"
#include "core/data/dataset/table.h"
#include "io/plot/layers/arrows.h"
#include "io/plot/layers/heatmap.h"
#include "io/plot/layout/channel_labels.h"

// Both contrast with a dark frame and with the white background, and differ for colour-blind
// readers.
static const Color VALID_COLOR = 0x19c3e6, INVALID_COLOR = 0xff5a1f;
static const Color NO_FRAME_COLOR = 0x202020;
// the brightest pixel is dimmed to this, so that arrows stay visible
static const double FRAME_BRIGHTNESS = 0.6;

static const double MIN_DISPLACEMENT = 0.01; // in the frame's pixels
// in pitches, so that an outlier does not cross the field
static const double MAX_INVALID_LENGTH = 1.5;

typedef struct {
    int64_t count, plane_count;
    const double *y, *x, *dy, *dx, *valid, *channel; // (count); channel is nullptr for one plane
    Array *frame;                                    // or nullptr
    Point first;                                     // the top-left centre
    Point last;                                      // the frame's bottom-right pixel
    double step;                                     // the distance between window centres
} VectorField;

static bool read_column(Dataset *table, const char *name, const double **values, Error *err) {
    Array *column = dataset_find(table, name);
    if (!column || column >= table->arrays + table->column_count)
        return fail(err, "a displacement field needs the column '%s'", name);
    if (!array_cast(column, DTYPE_F64, err))
        return false;
    *values = column->data;
    for (int64_t i = 0; i < table_get_row_count(table); i++)
        if (!(fabs((*values)[i]) <= INT32_MAX))
            return fail(err, "the column '%s' holds %g, which cannot be drawn", name, (*values)[i]);
    return true;
}

// A table loaded from a file has no frame, so its margins are assumed to be symmetric.
static void compute_extent(VectorField *field) {
    Point max_center = {};
    field->first = (Point){INFINITY, INFINITY};
    field->plane_count = 1;
    for (int64_t i = 0; i < field->count; i++) {
        field->first =
            (Point){fmin(field->first.x, field->x[i]), fmin(field->first.y, field->y[i])};
        max_center = (Point){fmax(max_center.x, field->x[i]), fmax(max_center.y, field->y[i])};
        if (field->channel)
            field->plane_count = max64(field->plane_count, (int64_t)field->channel[i]);
    }
    Point last = {max_center.x + field->first.x, max_center.y + field->first.y};
    if (field->frame) {
        const Shape *shape = &field->frame->shape;
        last = (Point){(double)shape_get_last_size(shape) - 1,
                       (double)shape->size[shape->ndim - 2] - 1};
    }
    field->last = (Point){fmax(last.x, 1), fmax(last.y, 1)};
}

static bool read_field(VectorField *field, Dataset *table, Error *err) {
    *field = (VectorField){.count = table->column_count ? table_get_row_count(table) : 0,
                           .frame = dataset_find(table, "frame"),
                           .step = json_number_value(json_object_get(table->transform, "window")) -
                                   json_number_value(json_object_get(table->transform, "overlap"))};
    if (field->count == 0)
        return fail(err, "there are no vectors to draw");
    if (field->step < 1)
        return fail(err, "the 'overlap' of a displacement field must be below its 'window'");
    if (field->frame &&
        (field->frame->shape.ndim < 2 || array_get_element_count(field->frame) == 0))
        return fail(err, "'frame' has shape %s, and is no image",
                    format_shape(&field->frame->shape).text);
    if (!read_column(table, "y", &field->y, err) || !read_column(table, "x", &field->x, err) ||
        !read_column(table, "dy", &field->dy, err) || !read_column(table, "dx", &field->dx, err) ||
        !read_column(table, "valid", &field->valid, err) ||
        (dataset_find(table, "channel") && !read_column(table, "channel", &field->channel, err)))
        return false;
    compute_extent(field);
    return true;
}

static bool draw_frames(FigureLayout *layout, const VectorField *field,
                        const FigureOptions *options, Error *err) {
    if (!field->frame) {
        for (int64_t i = 0; i < field->plane_count; i++)
            canvas_fill_rect(&layout->canvas, layout_get_panel(layout, i), NO_FRAME_COLOR);
        return true;
    }
    ColorScale scale;
    if (!array_load(field->frame, err) ||
        !heatmap_choose_scale(&scale, field->frame, options, "gray", err))
        return false;
    if (!options->has_limits && !options->colormap)
        scale.high = scale.low + (scale.high - scale.low) / FRAME_BRIGHTNESS;
    // One reference frame may have been correlated with several planes.
    const Shape *shape = &field->frame->shape;
    const int64_t frame_count =
        shape_get_element_count(shape) / shape_get_last_size(shape) / shape->size[shape->ndim - 2];
    for (int64_t i = 0; i < field->plane_count; i++)
        if (!heatmap_draw_plane(&layout->canvas, layout_get_panel(layout, i), field->frame,
                                i % frame_count, &scale, err))
            return false;
    return true;
}

static bool choose_arrows(const FigureLayout *layout, const VectorField *field, ArrowGrid *arrows,
                          Error *err) {
    double *lengths = memory_alloc(field->count, sizeof *lengths, err);
    if (!lengths)
        return false;
    int64_t count = 0;
    for (int64_t i = 0; i < field->count; i++)
        if (field->valid[i] != 0)
            lengths[count++] = hypot(field->dy[i], field->dx[i]);
    *arrows =
        arrows_choose_grid(layout, field->step * layout->plot_area.width / (field->last.x + 1),
                           lengths, count, MIN_DISPLACEMENT);
    memory_free(lengths);
    return true;
}

static bool is_drawn(const VectorField *field, const ArrowGrid *arrows, int64_t i) {
    const double row = round((field->y[i] - field->first.y) / field->step);
    const double column = round((field->x[i] - field->first.x) / field->step);
    return fmod(row, arrows->stride) == 0 && fmod(column, arrows->stride) == 0;
}

static void draw_arrows(FigureLayout *layout, const VectorField *field, const ArrowGrid *arrows) {
    for (int64_t i = 0; i < field->count; i++) {
        const int64_t plane = field->channel ? (int64_t)field->channel[i] - 1 : 0;
        if (plane < 0 || !is_drawn(field, arrows, i))
            continue;
        const bool is_valid = field->valid[i] != 0;
        const Rect panel = layout_get_panel(layout, plane);
        const double length = arrows->gain * hypot(field->dy[i], field->dx[i]);
        const double max_length = is_valid ? INFINITY : MAX_INVALID_LENGTH * arrows->pitch;
        const double gain = length > max_length ? arrows->gain * max_length / length : arrows->gain;
        const Point tail = {panel.x + field->x[i] / field->last.x * (panel.width - 1),
                            panel.y + field->y[i] / field->last.y * (panel.height - 1)};
        const Point tip = {tail.x + gain * field->dx[i], tail.y + gain * field->dy[i]};
        const StrokeStyle stroke =
            arrows_get_stroke(arrows, is_valid ? VALID_COLOR : INVALID_COLOR, panel);
        marker_draw_arrow(&layout->canvas, tail, tip, &stroke);
    }
}

static void draw_legend(FigureLayout *layout, const VectorField *field, const ArrowGrid *arrows) {
    bool has_invalid = false;
    for (int64_t i = 0; i < field->count; i++)
        has_invalid |= field->valid[i] == 0;
    arrows_draw_legend(layout, arrows, "px", VALID_COLOR, has_invalid ? INVALID_COLOR : 0);
}

static void draw_axes(FigureLayout *layout, const Dataset *table, const VectorField *field) {
    const AxisMetrics x_metrics = layout_get_x_metrics(layout),
                      y_metrics = layout_get_y_metrics(layout);
    PlotAxis x, y;
    plot_axis_init_pixels(&x, "x", (Range){0, field->last.x}, &x_metrics);
    plot_axis_init_pixels(&y, "y", (Range){0, field->last.y}, &y_metrics);
    layout_draw_axes(layout, &x, &y);
    for (int64_t i = 0; field->plane_count > 1 && i < field->plane_count; i++)
        layout_draw_caption(layout, i, channel_format_label(table, i, field->plane_count).text);
}

bool flowplot_draw(FigureLayout *layout, Dataset *table, const FigureOptions *options, Error *err) {
    const int supported_flags =
        FIGURE_SIZE | FIGURE_TITLE | FIGURE_CMAP | FIGURE_CLIM | FIGURE_PLAIN;
    VectorField field;
    if (!figure_validate_options(options, supported_flags, "a displacement field", err) ||
        !read_field(&field, table, err))
        return false;
    const LayoutPlan plan = {
        .panel_count = field.plane_count, .has_captions = true, .kind = "Displacement"};
    if (!layout_open(layout, options, plan, err) ||
        !layout_fit_aspect(layout, (field.last.x + 1) / (field.last.y + 1), err) ||
        !draw_frames(layout, &field, options, err))
        return false;
    ArrowGrid arrows;
    if (!choose_arrows(layout, &field, &arrows, err))
        return false;
    draw_arrows(layout, &field, &arrows);
    if (!layout->is_plain) {
        draw_axes(layout, table, &field);
        draw_legend(layout, &field, &arrows);
    }
    return true;
}
