#include "io/plot/layout/layout.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

#include "core/base/memory.h"
#include "core/base/numbers.h"
#include "io/plot/draw/markers.h"

enum { DEFAULT_WIDTH = 1200, DEFAULT_HEIGHT = 700 };
static const Color FOREGROUND_COLOR = 0x1a1a1a;
// In pixels. The default is 8 points in a figure printed 7 inches wide.
static const double DEFAULT_EM = 19, MIN_EM = 9;

// In ems.
static const double TITLE_SIZE = 1.15, LABEL_SIZE = 0.9;
static const double MARGIN = 0.7, TITLE_LINE = 1.7, CAPTION_LINE = 1.5, AXIS_TITLE_LINE = 1.6;
static const double TICK_LENGTH = 0.32, MINOR_TICK_LENGTH = 0.18, LABEL_DISTANCE = 0.6;
static const double BAR_DISTANCE = 1.1, BAR_WIDTH = 1.1, LAST_LABEL_OVERHANG = 1.6;
static const double MIN_PANEL_HEIGHT = 2.5, MIN_PANEL_WIDTH = 6, COLUMN_GAP = 2;

static int ems_to_pixels(const FigureLayout *layout, double ems) {
    return (int)lround(ems * layout->em);
}

static void set_title(FigureLayout *layout, const FigureOptions *options) {
    if (options->title)
        snprintf(layout->title, sizeof layout->title, "%s", options->title);
    else
        snprintf(layout->title, sizeof layout->title, "%s%s%s", layout->plan.kind,
                 options->subject && *layout->plan.kind ? " of " : "",
                 options->subject ? options->subject : "");
}

// Returns the number of panel rows that fit in `height`.
static int64_t set_heights(FigureLayout *layout, int height, double em) {
    layout->em = em;
    layout->line_width = (int)max64(1, lround(em / DEFAULT_EM));
    const double caption = layout->plan.has_captions ? CAPTION_LINE : 0;
    const double title = layout->title[0] ? TITLE_LINE : 0;
    const double bottom_margin = LABEL_DISTANCE + LABEL_SIZE + AXIS_TITLE_LINE + MARGIN;
    layout->row_gap = ems_to_pixels(layout, caption + 2 * TICK_LENGTH);
    layout->plot_area.y = ems_to_pixels(layout, MARGIN + title + caption);
    layout->plot_area.height = height - layout->plot_area.y - ems_to_pixels(layout, bottom_margin);
    return (layout->plot_area.height + layout->row_gap) /
           (ems_to_pixels(layout, MIN_PANEL_HEIGHT) + layout->row_gap);
}

// Scales the font with the canvas, and reduces it until the panels fit. Returns the maximum row
// count.
static int64_t choose_text_size(FigureLayout *layout, int width, int height) {
    const double x_ratio = (double)width / DEFAULT_WIDTH, y_ratio = (double)height / DEFAULT_HEIGHT;
    double em = DEFAULT_EM * fmin(sqrt(x_ratio * y_ratio), 1.25 * fmin(x_ratio, 1.5 * y_ratio));
    for (;;) {
        const int64_t max_row_count = set_heights(layout, height, fmax(em, MIN_EM));
        if ((max_row_count >= 2 * layout->row_count &&
             width >= 14 * em * (double)(layout->column_count - 1)) ||
            em <= MIN_EM)
            return max_row_count;
        em *= 0.95;
    }
}

// Minimizes the deviation from `grid_aspect` plus a penalty for empty grid cells.
static int64_t choose_columns(const LayoutPlan *plan, int width, int height) {
    enum { MIN_COLUMN_WIDTH = 100 }; // pixels
    int64_t best_column_count = 1;
    double min_cost = INFINITY;
    for (int64_t column_count = 1;
         plan->grid_aspect > 0 &&
         column_count <= min64(plan->panel_count, width / MIN_COLUMN_WIDTH);
         column_count++) {
        const int64_t row_count = ceil_div(plan->panel_count, column_count);
        const double aspect = (double)width / (double)column_count * (double)row_count / height;
        const double cost =
            fabs(log(aspect / plan->grid_aspect)) +
            2 * (double)(row_count * column_count - plan->panel_count) / (double)column_count;
        if (cost < min_cost)
            min_cost = cost, best_column_count = column_count;
    }
    return best_column_count;
}

static bool fail_too_small(int width, int height, Error *err) {
    return fail(err, "%dx%d leaves no room for the axes; use a larger --size, or --plain", width,
                height);
}

bool layout_open(FigureLayout *layout, const FigureOptions *options, LayoutPlan plan, Error *err) {
    const int width = options->width ? options->width : DEFAULT_WIDTH;
    const int height = options->height ? options->height : DEFAULT_HEIGHT;
    layout->plan = plan;
    layout->is_plain = options->is_plain;
    layout->plot_area = (Rect){0, 0, width, height};
    layout->column_count = layout->is_plain ? 1 : choose_columns(&plan, width, height);
    layout->row_count = ceil_div(plan.panel_count, layout->column_count);
    set_title(layout, options);
    const int64_t max_row_count =
        layout->is_plain ? height : choose_text_size(layout, width, height);
    if (max_row_count < 1)
        return fail_too_small(width, height, err);
    if (max_row_count < layout->row_count)
        return fail(err,
                    "%" PRId64 " panels do not fit in %dx%d, which holds %" PRId64
                    "; %s, or use a taller --size",
                    plan.panel_count, width, height, max_row_count * layout->column_count,
                    plan.overflow_hint ? plan.overflow_hint : "pick some with --channel");
    return canvas_create(&layout->canvas, width, height, err) &&
           (layout->is_plain || font_open(&layout->font, err));
}

bool layout_fit_labels(FigureLayout *layout, double label_width, Error *err) {
    const double label_margin = LABEL_DISTANCE + AXIS_TITLE_LINE + MARGIN;
    const double right = layout->plan.has_colorbar ? BAR_DISTANCE + BAR_WIDTH + label_margin +
                                                         VALUE_LABEL_WIDTH * LABEL_SIZE
                                                   : LAST_LABEL_OVERHANG + MARGIN;
    layout->plot_area.x = ems_to_pixels(layout, label_margin + label_width / layout->em);
    layout->plot_area.width =
        layout->canvas.width - layout->plot_area.x - ems_to_pixels(layout, right);
    layout->column_gap = ems_to_pixels(layout, COLUMN_GAP);
    if (layout_get_panel(layout, 0).width < ems_to_pixels(layout, MIN_PANEL_WIDTH))
        return fail_too_small(layout->canvas.width, layout->canvas.height, err);
    return true;
}

bool layout_fit_value_labels(FigureLayout *layout, Error *err) {
    return layout->is_plain ||
           layout_fit_labels(layout, VALUE_LABEL_WIDTH * LABEL_SIZE * layout->em, err);
}

bool layout_fit_aspect(FigureLayout *layout, double aspect, Error *err) {
    if (!layout_fit_value_labels(layout, err))
        return false;
    Rect *stack = &layout->plot_area;
    const Rect panel = layout_get_panel(layout, 0);
    const double panel_height = fmin(panel.height, panel.width / aspect);
    const int width = (int)layout->column_count *
                          ((int)max64(lround(panel_height * aspect), 1) + layout->column_gap) -
                      layout->column_gap;
    const int height =
        (int)layout->row_count * ((int)max64(lround(panel_height), 1) + layout->row_gap) -
        layout->row_gap;
    layout->inset_x = (stack->width - width) / 2;
    layout->inset_y = (stack->height - height) / 2;
    *stack = (Rect){stack->x + layout->inset_x, stack->y + layout->inset_y, width, height};
    return true;
}

void layout_close(FigureLayout *layout) {
    font_close(&layout->font);
    memory_free(layout->canvas.rgb);
    layout->canvas.rgb = nullptr;
}

Rect layout_get_panel(const FigureLayout *layout, int64_t index) {
    const int64_t length = layout->plot_area.height + layout->row_gap,
                  row = index / layout->column_count;
    const int top = (int)(row * length / layout->row_count),
              next = (int)((row + 1) * length / layout->row_count);
    const int pitch = (layout->plot_area.width + layout->column_gap) / (int)layout->column_count;
    return (Rect){layout->plot_area.x + (int)(index % layout->column_count) * pitch,
                  layout->plot_area.y + top, pitch - layout->column_gap,
                  next - top - layout->row_gap};
}

static AxisMetrics make_axis_metrics(const FigureLayout *layout, int length, bool is_horizontal) {
    return (AxisMetrics){&layout->font, LABEL_SIZE * layout->em, length, is_horizontal};
}

AxisMetrics layout_get_x_metrics(const FigureLayout *layout) {
    return make_axis_metrics(layout, layout_get_panel(layout, 0).width, true);
}

AxisMetrics layout_get_y_metrics(const FigureLayout *layout) {
    return make_axis_metrics(layout, layout_get_panel(layout, 0).height, false);
}

AxisMetrics layout_get_colorbar_metrics(const FigureLayout *layout) {
    return make_axis_metrics(layout, layout->plot_area.height, false);
}

static void draw_text(FigureLayout *layout, const char *text, TextPlacement placement) {
    text_draw(&layout->canvas, &layout->font, text, placement, FOREGROUND_COLOR);
}

static int get_tick_length(const FigureLayout *layout, const Tick *tick) {
    return layout->line_width +
           ems_to_pixels(layout, tick->label[0] ? TICK_LENGTH : MINOR_TICK_LENGTH);
}

// Returns the offset of a tick's line on a side of `length` pixels. End ticks align with the frame.
static int get_tick_offset(const FigureLayout *layout, double position, int length) {
    const int pixel = (int)lround(position * (length - 1));
    if (pixel == 0)
        return -layout->line_width;
    return pixel == length - 1 ? length : pixel - layout->line_width / 2;
}

static void draw_x_ticks(FigureLayout *layout, Rect panel, const Ticks *ticks, bool has_labels) {
    const int bottom = panel.y + panel.height;
    for (const Tick *tick = ticks->items; tick < ticks->items + ticks->count; tick++) {
        const int x = panel.x + get_tick_offset(layout, tick->position, panel.width);
        canvas_fill_rect(&layout->canvas,
                         (Rect){x, bottom, layout->line_width, get_tick_length(layout, tick)},
                         FOREGROUND_COLOR);
        if (has_labels)
            draw_text(layout, tick->label,
                      (TextPlacement){.x = x + layout->line_width / 2.0,
                                      .y = bottom + (LABEL_DISTANCE + LABEL_SIZE / 2) * layout->em,
                                      .size = LABEL_SIZE * layout->em,
                                      .align = ALIGN_CENTER});
    }
}

typedef enum { SIDE_LEFT = -1, SIDE_RIGHT = 1 } Side;

// Returns the x coordinate that is `ems` outside `side` of `box`.
static double get_outer_x(const FigureLayout *layout, Rect box, Side side, double ems) {
    return box.x + (side == SIDE_RIGHT ? box.width : 0) + side * ems * layout->em;
}

static void draw_y_ticks(FigureLayout *layout, Rect box, const Ticks *ticks, Side side,
                         bool has_labels) {
    for (const Tick *tick = ticks->items; tick < ticks->items + ticks->count; tick++) {
        const int y = box.y + get_tick_offset(layout, 1 - tick->position, box.height);
        const int length = get_tick_length(layout, tick);
        const int x = side == SIDE_LEFT ? box.x - length : box.x + box.width;
        canvas_fill_rect(&layout->canvas, (Rect){x, y, length, layout->line_width},
                         FOREGROUND_COLOR);
        draw_text(layout, has_labels ? tick->label : "",
                  (TextPlacement){.x = get_outer_x(layout, box, side, LABEL_DISTANCE),
                                  .y = y + layout->line_width / 2.0,
                                  .size = LABEL_SIZE * layout->em,
                                  .align = side == SIDE_LEFT ? ALIGN_END : ALIGN_START});
    }
}

static void draw_y_title(FigureLayout *layout, Rect box, const PlotAxis *axis, Side side) {
    const AxisMetrics metrics = layout_get_y_metrics(layout);
    const double label_width = layout->plan.has_panel_scales
                                   ? VALUE_LABEL_WIDTH * LABEL_SIZE
                                   : ticks_get_max_label_width(&axis->ticks, &metrics) / layout->em;
    draw_text(
        layout, axis->title,
        (TextPlacement){.x = get_outer_x(layout, box, side,
                                         LABEL_DISTANCE + label_width + AXIS_TITLE_LINE - 0.5),
                        .y = box.y + box.height / 2.0,
                        .size = layout->em,
                        .align = ALIGN_CENTER,
                        .is_vertical = true,
                        .max_width = box.height + 2 * box.y - layout->em});
}

// Centres `text` on the plot area. `y` is in pixels and `size` in ems.
static void draw_centered_text(FigureLayout *layout, const char *text, double y, double size) {
    const double x = layout->plot_area.x + layout->plot_area.width / 2.0;
    draw_text(layout, text,
              (TextPlacement){.x = x,
                              .y = y,
                              .size = size * layout->em,
                              .align = ALIGN_CENTER,
                              .max_width = 2 * fmin(x, layout->canvas.width - x) - layout->em});
}

void layout_draw_axes(FigureLayout *layout, const PlotAxis *x, const PlotAxis *y) {
    for (int64_t i = 0; i < layout->plan.panel_count; i++) {
        const Rect panel = layout_get_panel(layout, i);
        canvas_draw_frame(&layout->canvas, panel, layout->line_width, FOREGROUND_COLOR);
        draw_x_ticks(layout, panel, &x->ticks,
                     i + layout->column_count >= layout->plan.panel_count);
        draw_y_ticks(layout, panel, &y->ticks, SIDE_LEFT, i % layout->column_count == 0);
    }
    draw_y_title(layout, layout->plot_area, y, SIDE_LEFT);
    draw_centered_text(layout, x->title,
                       layout->canvas.height - layout->inset_y - (MARGIN + 0.5) * layout->em, 1);
    draw_centered_text(layout, layout->title,
                       layout->inset_y + (MARGIN + TITLE_SIZE / 2) * layout->em, TITLE_SIZE);
}

void layout_draw_panel_ticks(FigureLayout *layout, int64_t panel, const Ticks *ticks) {
    draw_y_ticks(layout, layout_get_panel(layout, panel), ticks, SIDE_LEFT, true);
}

static TextPlacement get_caption_placement(const FigureLayout *layout, int64_t panel) {
    const Rect box = layout_get_panel(layout, panel);
    return (TextPlacement){.x = box.x,
                           .y = box.y - CAPTION_LINE / 2 * layout->em,
                           .size = LABEL_SIZE * layout->em,
                           .max_width = layout->column_count > 1
                                            ? box.width + layout->em
                                            : layout->canvas.width - box.x - layout->em};
}

void layout_draw_caption(FigureLayout *layout, int64_t panel, const char *caption) {
    draw_text(layout, caption, get_caption_placement(layout, panel));
}

static void draw_swatch(FigureLayout *layout, const LegendEntry *entry, Point left, double length) {
    Canvas *canvas = &layout->canvas;
    const StrokeStyle stroke = {
        2 * layout->line_width, entry->color, {0, 0, canvas->width, canvas->height}};
    const Rect line = {(int)left.x, (int)left.y - layout->line_width, (int)lround(length),
                       2 * layout->line_width};
    if (entry->arrow_length > 0)
        marker_draw_arrow(canvas, left, (Point){left.x + length, left.y}, &stroke);
    else
        canvas_fill_rect(canvas, line, entry->color);
}

void layout_draw_legend(FigureLayout *layout, const LegendEntry *entries, int count) {
    TextPlacement placement = get_caption_placement(layout, 0);
    // Narrowed panels cannot fit both the legend and a channel name, so the legend uses the inset.
    placement.x += layout->plot_area.width + (layout->plan.panel_count > 1 ? layout->inset_x : 0);
    placement.align = ALIGN_END;
    for (int i = count - 1; i >= 0; i--) {
        draw_text(layout, entries[i].name, placement);
        const double length =
            entries[i].arrow_length > 0 ? entries[i].arrow_length : 1.2 * layout->em;
        placement.x -= text_measure_width(&layout->font, entries[i].name, placement.size) + length +
                       0.4 * layout->em;
        draw_swatch(layout, &entries[i], (Point){placement.x, placement.y}, length);
        placement.x -= layout->em;
    }
}

void layout_draw_colorbar(FigureLayout *layout, const Color *colors, const PlotAxis *axis) {
    const Rect colorbar = {
        layout->plot_area.x + layout->plot_area.width + ems_to_pixels(layout, BAR_DISTANCE),
        layout->plot_area.y, ems_to_pixels(layout, BAR_WIDTH), layout->plot_area.height};
    for (int y = 0; y < colorbar.height; y++) {
        const int level = (int)((colorbar.height - y - 0.5) / colorbar.height * COLORMAP_SIZE);
        canvas_fill_rect(&layout->canvas, (Rect){colorbar.x, colorbar.y + y, colorbar.width, 1},
                         colors[level]);
    }
    canvas_draw_frame(&layout->canvas, colorbar, layout->line_width, FOREGROUND_COLOR);
    draw_y_ticks(layout, colorbar, &axis->ticks, SIDE_RIGHT, true);
    draw_y_title(layout, colorbar, axis, SIDE_RIGHT);
}
