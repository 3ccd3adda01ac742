#include "io/plot/layers/cone.h"

#include <math.h>

#include "core/base/memory.h"
#include "core/data/statistics/decimate.h"

// Both are translucent, so that the data stay visible.
static const Paint FILL_PAINT = {0xdcdcdc, 0.38F}, OUTLINE_PAINT = {0xffffff, 0.8F};
static const double OUTLINE_THICKNESS = 0.075; // in ems

bool cone_read(Cone *cone, Array *coi, const FigureLayout *layout, Error *err) {
    cone->count = min64((int64_t)layout_get_panel(layout, 0).width * SUBCOLUMN_COUNT,
                        shape_get_last_size(&coi->shape));
    cone->limits = memory_alloc(cone->count, sizeof *cone->limits, err);
    return cone->limits &&
           array_decimate(coi, cone->count, DECIMATE_MAX_MAGNITUDE, cone->limits, err);
}

void cone_free(Cone *cone) {
    memory_free(cone->limits);
    cone->limits = nullptr;
}

// Returns the cone's boundary (0 at the top, 1 at the bottom) at the horizontal `position` in [0,
// 1]. Interpolates periods, because they are proportional to the distance from the signal's nearest
// end.
static double get_boundary_y(const Cone *cone, double position) {
    const double index = position * (double)(cone->count - 1);
    const int64_t left = (int64_t)index, right = min64(left + 1, cone->count - 1);
    const double fraction = index - (double)left;
    const double period = (1 - fraction) / cone->limits[left] + fraction / cone->limits[right];
    if (cone->band.low == cone->band.high)
        return period * cone->band.high > 1 + 1e-6;
    const double y = log(cone->band.high * period) / log(cone->band.high / cone->band.low);
    return fmax(fmin(y, 1), 0);
}

static void draw_on_panel(FigureLayout *layout, Rect panel, const Cone *cone, Span *spans) {
    const int64_t subcolumn_count = (int64_t)panel.width * SUBCOLUMN_COUNT;
    const float height = (float)panel.height;
    const float thickness = (float)fmax(OUTLINE_THICKNESS * layout->em, 1);
    // For a long signal the boundary is close to the panel's sides, where an outline would cover
    // the first and last columns of data.
    const int64_t clearance = (int64_t)((1 + thickness) * SUBCOLUMN_COUNT);
    Span *fill = spans, *outline = spans + subcolumn_count;
    float left = height * (float)get_boundary_y(cone, 0);
    for (int64_t i = 0; i < subcolumn_count; i++) {
        const float right =
            height * (float)get_boundary_y(cone, (double)(i + 1) / (double)subcolumn_count);
        const Span boundary = {fminf(left, right), fmaxf(left, right)};
        const bool has_outline = boundary.bottom > 0.01F && boundary.top < height &&
                                 i >= clearance && i < subcolumn_count - clearance;
        fill[i] = (Span){(left + right) / 2, height};
        outline[i] = has_outline ? boundary : (Span){1, 0};
        left = right;
    }
    canvas_fill_spans(&layout->canvas, panel, fill, FILL_PAINT);
    canvas_stroke_spans(&layout->canvas, panel, outline, thickness, OUTLINE_PAINT);
}

bool cone_draw(const Cone *cone, FigureLayout *layout, Error *err) {
    Span *spans = memory_alloc((int64_t)layout_get_panel(layout, 0).width * SUBCOLUMN_COUNT,
                               2 * sizeof *spans, err);
    if (!spans)
        return false;
    for (int64_t i = 0; i < layout->plan.panel_count; i++)
        draw_on_panel(layout, layout_get_panel(layout, i), cone, spans);
    memory_free(spans);
    return true;
}
