// Fills and anti-aliased lines on an RGB canvas. Coordinates are in pixels, and y increases
// downward.
#pragma once

#include "core/data/dataset/dataset.h"
#include "io/plot/options.h"

typedef struct {
    int width, height;
    uint8_t *rgb; // (height, width, 3), from memory_alloc
} Canvas;

typedef uint32_t Color; // 0xRRGGBB

typedef struct {
    Color color;
    float opacity;
} Paint;

typedef struct {
    int x, y, width, height;
} Rect;

// A curve or region is rasterized from one Span per subcolumn, with SUBCOLUMN_COUNT per pixel
// column.
enum { SUBCOLUMN_COUNT = 4 };

// A vertical interval, measured from the area's top edge. It is empty unless top <= bottom.
typedef struct {
    float top, bottom;
} Span;

static inline uint8_t *canvas_get_pixel(const Canvas *canvas, int x, int y) {
    return canvas->rgb + 3 * ((int64_t)y * canvas->width + x);
}

static inline void pixel_set_color(uint8_t *pixel, Color color) {
    pixel[0] = (uint8_t)(color >> 16);
    pixel[1] = (uint8_t)(color >> 8);
    pixel[2] = (uint8_t)color;
}

// Allocates a white canvas. The caller frees `rgb` with memory_free.
bool canvas_create(Canvas *canvas, int width, int height, Error *err);

// Both functions clip to the canvas.
void canvas_blend_pixel(Canvas *canvas, int x, int y, Paint paint);
void canvas_fill_rect(Canvas *canvas, Rect rect, Color color);

// Draws a border immediately outside `rect`.
void canvas_draw_frame(Canvas *canvas, Rect rect, int thickness, Color color);

// Both functions clip to `area`. `spans` has SUBCOLUMN_COUNT * area.width elements.
void canvas_fill_spans(Canvas *canvas, Rect area, const Span *spans, Paint paint);
// Strokes the curve that passes through `spans` with a round brush of diameter `thickness`.
void canvas_stroke_spans(Canvas *canvas, Rect area, const Span *spans, float thickness,
                         Paint paint);
