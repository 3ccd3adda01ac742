#include "io/plot/layers/marks.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

#include "core/base/log.h"
#include "core/base/memory.h"
#include "core/base/numbers.h"
#include "core/data/axes/sample_axis.h"
#include "core/data/statistics/quantile.h"
#include "io/plot/draw/markers.h"

// A light line with a dark outline is visible on any background.
static const Color OUTLINE_COLOR = 0x101010, MAP_MARK_COLOR = 0xffffff,
                   LINE_PLOT_MARK_COLOR = 0xe0301e;
static const double RING_RADIUS = 0.33, LINE_WIDTH = 0.07, OUTLINE_WIDTH = 0.17; // in ems

// The extent on one axis, normalized to [0, 1]. A field is NaN if the row lacks it.
typedef struct {
    double center, low, high;
} Extent;

static double get_cell(const json_t *row, const char *name) {
    const json_t *cell = json_object_get(row, name);
    return json_is_number(cell) ? json_number_value(cell) : NAN;
}

// The table's pixel indices refer to the image that was searched. Its physical coordinates, if
// present, are also valid for a crop.
static Extent get_spatial_extent(const json_t *row, const Coordinates *coordinates) {
    static const char *const sides[][2] = {{"front", "back"}, {"top", "bottom"}, {"left", "right"}};
    const Axis *axis = &coordinates->axis;
    const char *name = role_names[axis->role], *const *edges = sides[axis->role - ROLE_Z];
    const Axis pixels = axis->unit[0] ? *axis : (Axis){};
    char physical_column[MAX_NAME];
    snprintf(physical_column, sizeof physical_column, "%s_%s", name, axis->unit);
    const double from_index = axis_get_coordinate(&pixels, get_cell(row, name)),
                 declared = get_cell(row, physical_column);
    const double shift = isnan(declared - from_index) ? 0 : declared - from_index;
    return (Extent){isnan(declared) ? from_index : declared,
                    axis_get_coordinate(&pixels, get_cell(row, edges[0]) - 0.5) + shift,
                    axis_get_coordinate(&pixels, get_cell(row, edges[1]) + 0.5) + shift};
}

static Extent get_extent(const json_t *row, const AxisScale *axis_scale) {
    const Coordinates *coordinates = &axis_scale->coordinates;
    const Role role = coordinates->axis.role;
    Extent extent = {get_cell(row, role_names[role]), NAN, NAN};
    if (axis_is_sample_axis(&coordinates->axis) || role == ROLE_NONE || role == ROLE_LAG) {
        const char *unit = json_string_value(json_object_get(row, "unit"));
        const double ratio = unit ? unit_get_ratio(unit, coordinates->unit) : 1;
        const double time = ratio > 0 ? get_cell(row, "time") * ratio : NAN,
                     duration = get_cell(row, "duration") * ratio;
        extent = duration > 0 ? (Extent){time, time, time + duration} : (Extent){time, NAN, NAN};
    } else if (role == ROLE_FREQ) {
        extent.low = get_cell(row, "low"), extent.high = get_cell(row, "high");
        extent.center = isnan(extent.center) ? extent.low : extent.center;
    } else if (role_get_family(role) == FAMILY_SPACE) {
        extent = get_spatial_extent(row, coordinates);
    }
    return (Extent){axis_scale_get_position(axis_scale, extent.center),
                    axis_scale_get_position(axis_scale, extent.low),
                    axis_scale_get_position(axis_scale, extent.high)};
}

// Coordinates are clamped to one panel size outside the panel.
static Point map_to_panel(Rect panel, double horizontal, double vertical) {
    return (Point){panel.x + fmin(fmax(horizontal, -1), 2) * (panel.width - 1),
                   panel.y + (1 - fmin(fmax(vertical, -1), 2)) * (panel.height - 1)};
}

typedef struct {
    FigureLayout *layout;
    const AxisScale *x, *y;
    Range values;
    StrokeStyle stroke;
    bool has_visible_mark;
    bool is_outline;       // `stroke` draws the dark outline layer
    double ring_threshold; // a point of smaller magnitude is drawn as a dot
} MarkRenderer;

static void locate_row(const MarkRenderer *self, const json_t *row, Extent *horizontal,
                       Extent *vertical) {
    *horizontal = get_extent(row, self->x);
    const double height =
        (get_cell(row, "value") - self->values.low) / (self->values.high - self->values.low);
    *vertical = self->y ? get_extent(row, self->y) : (Extent){height, NAN, NAN};
}

// A box in an image has a margin, so that a small one does not hide its contents.
static void draw_box(const MarkRenderer *self, Extent horizontal, Extent vertical) {
    const Rect panel = self->stroke.clip;
    const Point a = map_to_panel(panel, horizontal.low, vertical.low),
                b = map_to_panel(panel, horizontal.high, vertical.high);
    const double margin = role_get_family(self->x->coordinates.axis.role) == FAMILY_SPACE
                              ? 0.15 * self->layout->em
                              : 0;
    const double left = round(fmin(a.x, b.x) - margin), right = round(fmax(a.x, b.x) + margin),
                 top = round(fmin(a.y, b.y) - margin), bottom = round(fmax(a.y, b.y) + margin);
    const Point corners[] = {{left, top}, {right, top}, {right, bottom}, {left, bottom}};
    for (int i = 0; i < COUNT_OF(corners); i++)
        marker_draw_line(&self->layout->canvas, corners[i], corners[(i + 1) % COUNT_OF(corners)],
                         &self->stroke);
}

// An extent without bounds collapses to its centre, or spans the axis if it has no centre either.
static Extent expand_to_span(Extent extent) {
    if (!isnan(extent.low) && !isnan(extent.high))
        return extent;
    return isnan(extent.center) ? (Extent){0, -1, 2} : (Extent){0, extent.center, extent.center};
}

static bool is_outside(Extent extent) {
    const Extent span = expand_to_span(extent);
    return fmax(span.low, span.high) < 0 || fmin(span.low, span.high) > 1;
}

static bool draw_row(MarkRenderer *self, const json_t *row, const json_t *previous_row) {
    Extent horizontal, vertical;
    locate_row(self, row, &horizontal, &vertical);
    if (isnan(horizontal.center) && (!self->y || isnan(vertical.center)))
        return false;
    self->has_visible_mark |= !is_outside(horizontal) && (!self->y || !is_outside(vertical));
    const Point center = map_to_panel(self->stroke.clip, horizontal.center, vertical.center);
    const json_t *ridge = json_object_get(row, "ridge");
    if (ridge && json_equal(ridge, json_object_get(previous_row, "ridge")) &&
        get_cell(previous_row, "time") < get_cell(row, "time")) {
        locate_row(self, previous_row, &horizontal, &vertical);
        marker_draw_line(&self->layout->canvas,
                         map_to_panel(self->stroke.clip, horizontal.center, vertical.center),
                         center, &self->stroke);
    } else if (!isnan(horizontal.low) || !isnan(vertical.low) || isnan(horizontal.center) ||
               isnan(vertical.center)) {
        draw_box(self, expand_to_span(horizontal), expand_to_span(vertical));
    } else if (!ridge && fabs(get_cell(row, "value")) < self->ring_threshold) {
        if (!self->is_outline)
            marker_draw_ring(&self->layout->canvas, center, 0, &self->stroke);
    } else if (!ridge) {
        marker_draw_ring(&self->layout->canvas, center, RING_RADIUS * self->layout->em,
                         &self->stroke);
    }
    return true;
}

// Sets `ring_threshold` so that rings cover about a tenth of a map.
static bool choose_ring_threshold(MarkRenderer *self, const json_t *rows, Error *err) {
    const Rect panel = layout_get_panel(self->layout, 0);
    const double ring_area = M_PI * pow((RING_RADIUS + OUTLINE_WIDTH) * self->layout->em, 2),
                 max_ring_count = 0.1 * panel.width * panel.height *
                                  (double)self->layout->plan.panel_count / ring_area;
    const int64_t count = (int64_t)json_array_size(rows);
    if (!self->y || (double)count <= 2 * max_ring_count ||
        json_object_get(json_array_get(rows, 0), "ridge"))
        return true;
    double *values = memory_alloc(count, sizeof *values, err);
    int64_t visible_count = 0;
    for (int64_t i = 0; values && i < count; i++) {
        Extent horizontal, vertical;
        locate_row(self, json_array_get(rows, i), &horizontal, &vertical);
        values[visible_count] = fabs(get_cell(json_array_get(rows, i), "value"));
        visible_count +=
            !isnan(values[visible_count]) && !is_outside(horizontal) && !is_outside(vertical);
    }
    if ((double)visible_count > 2 * max_ring_count) {
        self->ring_threshold =
            quantile(values, visible_count, 1 - max_ring_count / (double)visible_count);
        log_warning("%" PRId64
                    " rings would hide the picture, so the points with values below %.4g are dots",
                    visible_count, self->ring_threshold);
    }
    const bool ok = values != nullptr;
    memory_free(values);
    return ok;
}

static bool is_unitless_crop(const AxisScale *axis_scale) {
    const Axis *axis = axis_scale ? &axis_scale->coordinates.axis : nullptr;
    return axis && role_get_family(axis->role) == FAMILY_SPACE && !axis->unit[0] &&
           axis->start != 0;
}

bool marks_draw(FigureLayout *layout, const json_t *rows, const AxisScale *x, const AxisScale *y,
                Range values, bool has_light_background, Error *err) {
    enum { PLAIN_EM = 14 };
    MarkRenderer self = {.layout = layout, .x = x, .y = y, .values = values};
    layout->em = layout->is_plain ? PLAIN_EM : layout->em;
    if (!choose_ring_threshold(&self, rows, err))
        return false;
    bool has_position = json_array_size(rows) == 0;
    for (int layer = has_light_background; layer < 2; layer++)
        for (int64_t panel = 0; panel < layout->plan.panel_count; panel++) {
            self.is_outline = layer == 0;
            self.stroke = (StrokeStyle){fmax(1, (layer ? LINE_WIDTH : OUTLINE_WIDTH) * layout->em),
                                        !y                               ? LINE_PLOT_MARK_COLOR
                                        : layer && !has_light_background ? MAP_MARK_COLOR
                                                                         : OUTLINE_COLOR,
                                        layout_get_panel(layout, panel)};
            for (size_t i = 0; i < json_array_size(rows); i++) {
                const json_t *row = json_array_get(rows, i);
                const double channel = get_cell(row, "channel");
                const bool is_other_panel =
                    layout->plan.panel_count > 1 && !isnan(channel) && channel != (double)panel + 1;
                has_position |= is_other_panel || draw_row(&self, row, json_array_get(rows, i - 1));
            }
        }
    if (has_position && json_array_size(rows) && !self.has_visible_mark)
        log_warning(
            "none of the marks lies in the picture; a table's x and y count from the corner of "
            "what was searched, and --spacing 1um makes them follow a crop");
    else if (has_position && json_array_size(rows) && (is_unitless_crop(x) || is_unitless_crop(y)))
        log_warning(
            "the marks count from the corner of the uncut image; if they were found in this "
            "part, give --spacing 1um before the cut");
    return has_position ||
           fail(err, "the table of --mark has no column that places a row along %s%s%s",
                x->coordinates.name.text, y ? " or " : "", y ? y->coordinates.name.text : "");
}
