#include "io/plot/draw/canvas.h"

#include <math.h>
#include <string.h>

#include "core/base/memory.h"
#include "core/base/numbers.h"

// Unlike fminf and fmaxf, these compile to one instruction.
static inline float min_float(float a, float b) {
    return a < b ? a : b;
}

static inline float max_float(float a, float b) {
    return a > b ? a : b;
}

bool canvas_create(Canvas *canvas, int width, int height, Error *err) {
    const int64_t pixel_count = multiply_sizes(width, height);
    *canvas = (Canvas){.width = width, .height = height, .rgb = memory_alloc(pixel_count, 3, err)};
    if (!canvas->rgb)
        return false;
    memset(canvas->rgb, 0xff, pixel_count * 3);
    return true;
}

static inline void pixel_blend(uint8_t *pixel, Color color, float opacity) {
    const unsigned weight = (unsigned)(opacity * 256);
    for (int channel = 0; channel < 3; channel++) {
        const unsigned foreground = color >> (16 - 8 * channel) & 0xff;
        pixel[channel] =
            (uint8_t)((foreground * weight + pixel[channel] * (256 - weight) + 128) >> 8);
    }
}

void canvas_blend_pixel(Canvas *canvas, int x, int y, Paint paint) {
    if (x >= 0 && x < canvas->width && y >= 0 && y < canvas->height)
        pixel_blend(canvas_get_pixel(canvas, x, y), paint.color, paint.opacity);
}

void canvas_fill_rect(Canvas *canvas, Rect rect, Color color) {
    const int right = (int)min64(rect.x + rect.width, canvas->width);
    const int bottom = (int)min64(rect.y + rect.height, canvas->height);
    for (int y = (int)max64(rect.y, 0); y < bottom; y++)
        for (int x = (int)max64(rect.x, 0); x < right; x++)
            pixel_set_color(canvas_get_pixel(canvas, x, y), color);
}

void canvas_draw_frame(Canvas *canvas, Rect rect, int thickness, Color color) {
    const int left = rect.x - thickness, width = rect.width + 2 * thickness;
    canvas_fill_rect(canvas, (Rect){left, rect.y - thickness, width, thickness}, color);
    canvas_fill_rect(canvas, (Rect){left, rect.y + rect.height, width, thickness}, color);
    canvas_fill_rect(canvas, (Rect){left, rect.y, thickness, rect.height}, color);
    canvas_fill_rect(canvas, (Rect){rect.x + rect.width, rect.y, thickness, rect.height}, color);
}

// Blends pixel column `x`, weighting each pixel by the fraction that `subcolumns` cover.
static void fill_column(Canvas *canvas, Rect area, int x, const Span subcolumns[SUBCOLUMN_COUNT],
                        Paint paint) {
    Span outer = {INFINITY, -INFINITY}, inner = {-INFINITY, INFINITY};
    for (int i = 0; i < SUBCOLUMN_COUNT; i++) {
        outer = (Span){min_float(outer.top, subcolumns[i].top),
                       max_float(outer.bottom, subcolumns[i].bottom)};
        inner = (Span){max_float(inner.top, subcolumns[i].top),
                       min_float(inner.bottom, subcolumns[i].bottom)};
    }
    outer = (Span){max_float(outer.top, 0), min_float(outer.bottom, (float)area.height)};
    if (outer.top >= outer.bottom)
        return;
    const int end = (int)ceilf(outer.bottom);
    const int64_t stride = 3 * (int64_t)canvas->width;
    uint8_t *column = canvas_get_pixel(canvas, area.x + x, area.y);
    for (int y = (int)outer.top; y < end; y++) {
        const float top = (float)y, bottom = top + 1;
        float coverage = SUBCOLUMN_COUNT;
        if (top < inner.top || bottom > inner.bottom) {
            coverage = 0;
            for (int i = 0; i < SUBCOLUMN_COUNT; i++)
                coverage += max_float(
                    min_float(subcolumns[i].bottom, bottom) - max_float(subcolumns[i].top, top), 0);
        }
        pixel_blend(column + y * stride, paint.color, paint.opacity * coverage / SUBCOLUMN_COUNT);
    }
}

void canvas_fill_spans(Canvas *canvas, Rect area, const Span *spans, Paint paint) {
    for (int x = 0; x < area.width; x++)
        fill_column(canvas, area, x, spans + (int64_t)x * SUBCOLUMN_COUNT, paint);
}

// Returns the span of `subcolumn` that a disc of `radius` pixels sweeps along the curve.
static Span compute_stroke_span(const Span *spans, int64_t count, int64_t subcolumn, float radius) {
    const int64_t subcolumn_radius = (int64_t)(radius * SUBCOLUMN_COUNT);
    Span result = {INFINITY, -INFINITY};
    for (int64_t i = max64(subcolumn - subcolumn_radius, 0);
         i <= min64(subcolumn + subcolumn_radius, count - 1); i++) {
        if (spans[i].top > spans[i].bottom)
            continue;
        const float distance = (float)(i - subcolumn) / SUBCOLUMN_COUNT;
        const float half_chord = sqrtf(max_float(radius * radius - distance * distance, 0));
        result.top = min_float(result.top, spans[i].top - half_chord);
        result.bottom = max_float(result.bottom, spans[i].bottom + half_chord);
    }
    return result;
}

void canvas_stroke_spans(Canvas *canvas, Rect area, const Span *spans, float thickness,
                         Paint paint) {
    const int64_t count = (int64_t)area.width * SUBCOLUMN_COUNT;
    for (int x = 0; x < area.width; x++) {
        Span subcolumns[SUBCOLUMN_COUNT];
        for (int i = 0; i < SUBCOLUMN_COUNT; i++)
            subcolumns[i] =
                compute_stroke_span(spans, count, (int64_t)x * SUBCOLUMN_COUNT + i, thickness / 2);
        fill_column(canvas, area, x, subcolumns, paint);
    }
}
