#include "io/tiff/band_scale.h"

#include <expat.h>
#include <float.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/base/memory.h"
#include "core/data/array/reals.h"
#include "core/data/source/calibrate.h"
#include "io/tiff/tags.h"

typedef struct {
    double gain, offset;
} BandScale;

typedef struct {
    BandScale *bands;
    int band_count;
    double *target; // which the text of the current Item sets, or nullptr
    char text[64];
} ScaleParser;

char *band_scale_copy_xml(TIFF *tiff) {
    const void *xml = nullptr;
    const int64_t length = tiff_get_values(tiff, TIFFTAG_GDAL_METADATA, TIFF_ASCII, &xml);
    return length ? strndup(xml, length) : nullptr;
}

// An item has the form <Item name="SCALE" sample="0" role="scale">0.01</Item>.
static void begin_item(void *state, const char *, const char **attributes) {
    ScaleParser *parser = state;
    const char *role = "";
    int64_t band = -1;
    for (; *attributes; attributes += 2) {
        if (strcmp(attributes[0], "role") == 0)
            role = attributes[1];
        if (strcmp(attributes[0], "sample") == 0)
            band = strtoll(attributes[1], nullptr, 10);
    }
    parser->text[0] = '\0';
    parser->target = nullptr;
    if (band < 0 || band >= parser->band_count)
        return;
    if (strcmp(role, "scale") == 0)
        parser->target = &parser->bands[band].gain;
    if (strcmp(role, "offset") == 0)
        parser->target = &parser->bands[band].offset;
}

static void append_text(void *state, const char *text, int length) {
    ScaleParser *parser = state;
    const size_t used = strlen(parser->text);
    snprintf(parser->text + used, sizeof parser->text - used, "%.*s", length, text);
}

static void end_item(void *state, const char *) {
    ScaleParser *parser = state;
    char *end = nullptr;
    const double value = strtod(parser->text, &end);
    if (parser->target && end > parser->text && isfinite(value))
        *parser->target = value;
    parser->target = nullptr;
}

static bool parse_scales(const char *xml, BandScale *bands, int band_count, Error *err) {
    for (int band = 0; band < band_count; band++)
        bands[band] = (BandScale){.gain = 1};
    ScaleParser state = {.bands = bands, .band_count = band_count};
    XML_Parser parser = XML_ParserCreate(nullptr);
    if (!parser)
        return fail(err, "not enough memory");
    XML_SetUserData(parser, &state);
    XML_SetElementHandler(parser, begin_item, end_item);
    XML_SetCharacterDataHandler(parser, append_text);
    XML_Parse(parser, xml, (int)strnlen(xml, INT32_MAX), true);
    XML_ParserFree(parser);
    return true;
}

static bool scale_bands(const BandScale *bands, int band_count, const ReadOptions *options,
                        Dataset *dataset, Error *err) {
    bool is_identity = true;
    for (int band = 0; band < band_count; band++)
        is_identity &= bands[band].gain == 1 && bands[band].offset == 0;
    if (is_identity)
        return true;
    if (!dataset_calibrate(dataset, 1, 0, err))
        return false;
    Array *array = dataset_get_main(dataset);
    Source *source = &dataset->source;
    const Precision precision = dtype_get_precision(array->dtype);
    // The file's marker is replaced, because a scaled value could equal it.
    double stored_marker = source->has_nodata ? source->nodata : NAN, marker = -FLT_MAX;
    if (options->ignores_fill) {
        stored_marker = options->nodata;
        marker = options->nodata;
    }
    if (precision == PRECISION_SINGLE)
        stored_marker = (float)stored_marker;
    source->nodata = marker;
    const int64_t band_size = array_get_element_count(array) / band_count;
    for (int band = 0; band < band_count; band++) {
        for (int64_t i = band * band_size; i < (band + 1) * band_size; i++) {
            const double stored = real_get(array->data, precision, i);
            const double value = stored * bands[band].gain + bands[band].offset;
            real_set(array->data, precision, i, stored == stored_marker ? marker : value);
        }
    }
    return true;
}

bool band_scale_apply(const char *xml, int band_count, const ReadOptions *options, Dataset *dataset,
                      Error *err) {
    BandScale *bands = memory_alloc(band_count, sizeof *bands, err);
    if (!bands)
        return false;
    bool ok = parse_scales(xml, bands, band_count, err);
    if (ok)
        ok = scale_bands(bands, band_count, options, dataset, err);
    memory_free(bands);
    return ok;
}
