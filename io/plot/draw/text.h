// One line of anti-aliased UTF-8 text, in the embedded DejaVu Sans.
#pragma once

#include <iconv.h>

#include "io/plot/draw/canvas.h"

typedef struct {
    struct FT_LibraryRec_ *library;
    struct FT_FaceRec_ *face;
    iconv_t decoder;
} Font;

typedef enum { ALIGN_START, ALIGN_CENTER, ALIGN_END } Align;

typedef struct {
    double x, y; // the anchor: set by `align` along the baseline, at half the digit height
    double size; // pixels per em
    Align align;
    bool is_vertical; // rotated to read from bottom to top
    double max_width; // wider text is scaled down, then truncated; 0 for no limit
} TextPlacement;

bool font_open(Font *font, Error *err);
// Accepts a zero-initialized font.
void font_close(Font *font);

double text_measure_width(const Font *font, const char *text, double size);
void text_draw(Canvas *canvas, const Font *font, const char *text, TextPlacement placement,
               Color color);
