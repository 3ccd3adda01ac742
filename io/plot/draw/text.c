#include "io/plot/draw/text.h"

#include <build_config.h>
#include <errno.h>
#include <freetype/freetype.h>
#include <freetype/ftadvanc.h>
#include <freetype/ftoutln.h>
#include <math.h>
#include <string.h>
#include <wchar.h>

// GCC 13 has no #embed.
__asm__(".pushsection .rodata\n"
        ".globl embedded_font, embedded_font_end\n"
        ".hidden embedded_font, embedded_font_end\n"
        "embedded_font: .incbin \"" FONT_PATH "\"\n"
        "embedded_font_end:\n"
        ".popsection");
extern const unsigned char embedded_font[], embedded_font_end[];

enum { SUBPIXEL_COUNT = 64 }; // FreeType's outline coordinates are 26.6 fixed point
enum { MAX_GLYPH_COUNT = 256 };
static const double DIGIT_HEIGHT = 0.73; // in ems
static const double MIN_FONT_SCALE = 0.75;

// Lengths are in ems.
typedef struct {
    int count;
    FT_UInt glyphs[MAX_GLYPH_COUNT];
    double starts[MAX_GLYPH_COUNT];
    double width;
} Line;

static bool fail_freetype(FT_Error status, Error *err) {
    if (status == FT_Err_Out_Of_Memory)
        return fail(err, "not enough memory");
    return fail(err, "cannot open the embedded font " FONT_PATH ": FreeType error %d", status);
}

bool font_open(Font *font, Error *err) {
    const FT_Long byte_count = (FT_Long)((uintptr_t)embedded_font_end - (uintptr_t)embedded_font);
    FT_Error status = FT_Init_FreeType(&font->library);
    if (status == 0)
        status = FT_New_Memory_Face(font->library, embedded_font, byte_count, 0, &font->face);
    if (status != 0)
        return fail_freetype(status, err);
    iconv_t decoder = iconv_open("WCHAR_T//IGNORE", "UTF-8");
    if ((intptr_t)decoder == -1)
        return fail(err, "cannot decode UTF-8: %s", strerror(errno));
    font->decoder = decoder;
    return true;
}

void font_close(Font *font) {
    if (font->decoder)
        iconv_close(font->decoder);
    FT_Done_FreeType(font->library);
    *font = (Font){};
}

static void line_append_glyph(Line *line, const Font *font, wchar_t character) {
    const double em = 1.0 / font->face->units_per_EM;
    const FT_UInt glyph = FT_Get_Char_Index(font->face, character);
    FT_Vector kerning = {};
    if (line->count > 0)
        FT_Get_Kerning(font->face, line->glyphs[line->count - 1], glyph, FT_KERNING_UNSCALED,
                       &kerning);
    line->width += em * kerning.x;
    line->glyphs[line->count] = glyph;
    line->starts[line->count++] = line->width;
    FT_Fixed advance = 0;
    FT_Get_Advance(font->face, glyph, FT_LOAD_NO_SCALE, &advance);
    line->width += em * advance;
}

static void line_set_text(Line *line, const Font *font, const char *text) {
    wchar_t characters[MAX_GLYPH_COUNT] = {};
    char *in = (char *)text, *out = (char *)characters;
    size_t remaining_input = strlen(text),
           remaining_output = sizeof characters - sizeof characters[0];
    iconv(font->decoder, &in, &remaining_input, &out, &remaining_output);
    line->count = 0;
    line->width = 0;
    for (const wchar_t *character = characters; *character; character++)
        line_append_glyph(line, font, *character);
}

static void line_truncate(Line *line, const Font *font, double width) {
    const double ellipsis_width = 1;
    while (line->count > 0 && line->width + ellipsis_width > width)
        line->width = line->starts[--line->count];
    line_append_glyph(line, font, L'…');
}

double text_measure_width(const Font *font, const char *text, double size) {
    Line line;
    line_set_text(&line, font, text);
    return line.width * size;
}

typedef struct {
    Canvas *canvas;
    Color color;
    bool is_vertical;
    int origin, baseline; // the glyph's origin in pixels, parallel and perpendicular to the text
} GlyphTarget;

// FreeType's callback for one scan line, whose `y` counts up from the baseline.
static void blend_spans(int y, int span_count, const FT_Span *spans, void *state) {
    const GlyphTarget *target = state;
    const int v = target->baseline - 1 - y;
    for (const FT_Span *span = spans; span < spans + span_count; span++) {
        const Paint paint = {target->color, (float)span->coverage / 255};
        const int first = target->origin + span->x;
        for (int u = first; u < first + span->len; u++)
            canvas_blend_pixel(target->canvas, target->is_vertical ? v : u,
                               target->is_vertical ? -1 - u : v, paint);
    }
}

// `offset` is the distance along the text from the anchor of `placement`. The baseline lies on a
// pixel edge, which keeps horizontal strokes sharp. The outline is not hinted.
static void draw_glyph(Canvas *canvas, const Font *font, FT_UInt glyph, double offset,
                       const TextPlacement *placement, Color color) {
    if (FT_Load_Glyph(font->face, glyph, FT_LOAD_NO_SCALE) != 0)
        return;
    const double position = offset + (placement->is_vertical ? -placement->y : placement->x);
    const double middle = placement->is_vertical ? placement->x : placement->y;
    GlyphTarget target = {canvas, color, placement->is_vertical, (int)floor(position),
                          (int)lround(middle + DIGIT_HEIGHT * placement->size / 2)};
    const FT_Fixed scale =
        lround(0x1p16 * SUBPIXEL_COUNT * placement->size / font->face->units_per_EM);
    FT_Outline *outline = &font->face->glyph->outline;
    FT_Outline_Transform(outline, &(FT_Matrix){.xx = scale, .yy = scale});
    FT_Outline_Translate(outline, lround(SUBPIXEL_COUNT * (position - target.origin)), 0);
    FT_Outline_Render(font->library, outline,
                      &(FT_Raster_Params){.flags = FT_RASTER_FLAG_AA | FT_RASTER_FLAG_DIRECT,
                                          .gray_spans = blend_spans,
                                          .user = &target});
}

void text_draw(Canvas *canvas, const Font *font, const char *text, TextPlacement placement,
               Color color) {
    Line line;
    line_set_text(&line, font, text);
    if (placement.max_width > 0 && line.width * placement.size > placement.max_width) {
        const double fitted_size = placement.max_width / line.width,
                     min_size = MIN_FONT_SCALE * placement.size;
        placement.size = fmax(fitted_size, min_size);
        if (fitted_size < min_size)
            line_truncate(&line, font, placement.max_width / placement.size);
    }
    const double start = -line.width * placement.align / ALIGN_END;
    for (int i = 0; i < line.count; i++)
        draw_glyph(canvas, font, line.glyphs[i], (start + line.starts[i]) * placement.size,
                   &placement, color);
}
