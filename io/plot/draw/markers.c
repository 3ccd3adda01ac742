#include "io/plot/draw/markers.h"

#include <math.h>

// An arrowhead is HEAD_LENGTH line widths long, but at most MAX_HEAD_FRACTION of the arrow.
static const double HEAD_LENGTH = 4.5, MAX_HEAD_FRACTION = 0.5;
static const double HEAD_SLOPE = 0.45; // of its sides

// Returns the distance from `point`, relative to the origin of `shape`, to its edge: positive
// inside.
typedef double SignedDistance(const void *shape, Point point);

static double clamp(double value, double low, double high) {
    return fmin(fmax(value, low), high);
}

// `shape` must lie within `margin` of the box with the corners `origin` and `end`.
static void rasterize_shape(Canvas *canvas, Point origin, Point end, double margin,
                            const StrokeStyle *stroke, SignedDistance *get_distance,
                            const void *shape) {
    const Rect clip = stroke->clip;
    const int left = (int)clamp(fmin(origin.x, end.x) - margin, clip.x, clip.x + clip.width);
    const int right = (int)clamp(fmax(origin.x, end.x) + margin + 2, clip.x, clip.x + clip.width);
    const int top = (int)clamp(fmin(origin.y, end.y) - margin, clip.y, clip.y + clip.height);
    const int bottom = (int)clamp(fmax(origin.y, end.y) + margin + 2, clip.y, clip.y + clip.height);
    for (int y = top; y < bottom; y++) {
        for (int x = left; x < right; x++) {
            const double coverage = get_distance(shape, (Point){x - origin.x, y - origin.y}) + 0.5;
            if (coverage > 0)
                canvas_blend_pixel(canvas, x, y, (Paint){stroke->color, (float)fmin(coverage, 1)});
        }
    }
}

typedef struct {
    Point direction; // of length 1
    double length, head_length, half_thickness;
} Arrow;

static double get_arrow_distance(const void *shape, Point point) {
    const Arrow *arrow = shape;
    const double axial = point.x * arrow->direction.x + point.y * arrow->direction.y;
    const double lateral = fabs(point.y * arrow->direction.x - point.x * arrow->direction.y);
    const double shaft_length = arrow->length - arrow->head_length,
                 overshoot = axial - clamp(axial, 0, shaft_length);
    const double shaft_distance =
        arrow->half_thickness - sqrt(overshoot * overshoot + lateral * lateral);
    const double head_distance =
        ((arrow->length - axial) * HEAD_SLOPE - lateral) / hypot(1, HEAD_SLOPE);
    return fmax(shaft_distance, fmin(head_distance, axial - shaft_length));
}

static Arrow make_arrow(Point tail, Point tip, const StrokeStyle *stroke) {
    const Point delta = {tip.x - tail.x, tip.y - tail.y};
    const double length = hypot(delta.x, delta.y);
    return (Arrow){.direction =
                       length > 0 ? (Point){delta.x / length, delta.y / length} : (Point){1, 0},
                   .length = length,
                   .head_length = fmin(HEAD_LENGTH * stroke->thickness, MAX_HEAD_FRACTION * length),
                   .half_thickness = stroke->thickness / 2};
}

void marker_draw_arrow(Canvas *canvas, Point tail, Point tip, const StrokeStyle *stroke) {
    const Arrow arrow = make_arrow(tail, tip, stroke);
    rasterize_shape(canvas, tail, tip, arrow.head_length * HEAD_SLOPE + stroke->thickness, stroke,
                    get_arrow_distance, &arrow);
}

static double get_line_distance(const void *shape, Point point) {
    const Arrow *line = shape;
    const double axial =
        clamp(point.x * line->direction.x + point.y * line->direction.y, 0, line->length);
    return line->half_thickness -
           hypot(point.x - axial * line->direction.x, point.y - axial * line->direction.y);
}

void marker_draw_line(Canvas *canvas, Point from, Point to, const StrokeStyle *stroke) {
    const Arrow line = make_arrow(from, to, stroke);
    rasterize_shape(canvas, from, to, stroke->thickness, stroke, get_line_distance, &line);
}

typedef struct {
    double radius, half_thickness;
} Ring;

static double get_ring_distance(const void *shape, Point point) {
    const Ring *ring = shape;
    return ring->half_thickness - fabs(hypot(point.x, point.y) - ring->radius);
}

void marker_draw_ring(Canvas *canvas, Point center, double radius, const StrokeStyle *stroke) {
    rasterize_shape(canvas, center, center, radius + stroke->thickness, stroke, get_ring_distance,
                    &(Ring){radius, stroke->thickness / 2});
}
