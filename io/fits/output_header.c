#include <math.h>
#include <stdio.h>
#include <string.h>

#include "core/base/log.h"
#include "core/data/source/source_unit.h"
#include "io/fits/beam.h"
#include "io/fits/cards.h"
#include "io/fits/header.h"
#include "io/fits/wcs.h"
#include "io/image/image.h"

bool fits_needs_offset(DType dtype) {
    return dtype_is_integer(dtype) && (dtype_get_kind(dtype) == 'u') == (dtype_get_size(dtype) > 1);
}

static void append_storage_cards(json_t *header, DType dtype, const FitsGrid *grid) {
    const int bits = 8 * dtype_get_size(dtype);
    json_array_append_new(header, json_sprintf("SIMPLE  = %20s", "T"));
    cards_append_number(header, "BITPIX", 0, dtype_is_integer(dtype) ? bits : -bits);
    cards_append_number(header, "NAXIS", 0, grid->naxis);
    for (int number = 1; number <= grid->naxis; number++)
        cards_append_number(header, "NAXIS", number, (double)grid->axes[number].size);
    if (fits_needs_offset(dtype))
        json_array_append_new(
            header, json_sprintf("BZERO   = %20.0f", bits == 8 ? -128 : ldexp(1, bits - 1)));
}

// The array carries the unit, unless it is too long for a ValueAxis.
static bool is_source_unit_retained(const char *card, const Dataset *dataset) {
    const ValueAxis *values = &dataset_get_main(dataset)->axes.values;
    return strlen(card_get_text(card).text) >= MAX_UNIT && !values->unit[0] &&
           values->quantity == QUANTITY_PLAIN && dataset_is_source_unit_valid(dataset);
}

static bool describes_values(const char *card, const Dataset *dataset) {
    if (card_has_keyword(card, "BUNIT"))
        return !is_source_unit_retained(card, dataset);
    return is_word_in_list(card_get_keyword(card).text,
                           "DATAMIN DATAMAX DATAMEAN DATAMEDN DATARMS DATASKEW DATAKURT IRAF-MIN "
                           "IRAF-MAX GOODMIN GOODMAX GOODMEAN");
}

static void remove_channel_types(json_t *cards) {
    for (size_t i = json_array_size(cards); i-- > 0;) {
        const IndexedKeyword keyword = card_parse_keyword(cards_get(cards, i));
        if (strcmp(keyword.stem, "CTYPE") == 0 && fits_is_channel_axis(cards, keyword.first))
            cards_remove(cards, i);
    }
}

static void log_removed_keywords(const char *output_name, json_t *removed) {
    enum { MAX_LISTED_COUNT = 6 };
    char list[MAX_LISTED_COUNT * (CARD_BYTES + 2) + 1] = "";
    size_t listed_count = 0;
    for (void *entry = json_object_iter(removed); entry && listed_count < MAX_LISTED_COUNT;
         entry = json_object_iter_next(removed, entry)) {
        const size_t length = strlen(list);
        snprintf(list + length, sizeof list - length, "%s%s", length ? ", " : "",
                 json_object_iter_key(entry));
        listed_count++;
    }
    if (listed_count > 0)
        log_warning_on(output_name,
                       "omitted header keywords that cannot be updated for this output: %s%s", list,
                       listed_count < json_object_size(removed) ? ", ..." : "");
}

static void append_source_cards(json_t *header, json_t *source, const FitsGrid *grid,
                                const Dataset *dataset, const char *output_name) {
    json_t *cards = json_copy(source);
    json_t *removed = json_object();
    remove_channel_types(cards);
    beam_update(cards, grid, dataset, removed);
    wcs_remove_stale_cards(cards, grid, removed);
    log_removed_keywords(output_name, removed);
    wcs_resample(cards, grid);
    for (size_t i = 0; i < json_array_size(cards);) {
        const char *card = cards_get(cards, i);
        if (card_describes_storage(card) || describes_values(card, dataset))
            cards_remove(cards, i);
        else
            i++;
    }
    json_array_extend(header, cards);
    json_decref(removed);
    json_decref(cards);
}

// Describes an axis for which the source's header has no coordinates.
static void append_axis_cards(json_t *header, const Dataset *dataset, const Axis *axis,
                              int number) {
    if (axis->role == ROLE_CHANNEL && axes_are_spatial_grid(&dataset_get_main(dataset)->axes)) {
        const bool is_rgb =
            image_has_colors(dataset) && dataset_get_main(dataset)->shape.size[0] >= 3;
        if (!cards_find(header, "CTYPE", number))
            cards_append_text(header, "CTYPE", number, is_rgb ? "RGB" : "CHANNEL");
        return;
    }
    if (axis->role == ROLE_TIME && !axis->unit[0] && number > 2 &&
        !wcs_describes_axis(header, number))
        cards_append_text(header, "CTYPE", number, "TIME");
    if (!axis->unit[0] || axis->positions != COORDINATES_UNIFORM ||
        wcs_describes_axis(header, number) || cards_find(header, "CUNIT", number))
        return;
    cards_append_number(header, "CRPIX", number, 1);
    cards_append_number(header, "CRVAL", number, axis->start);
    cards_append_number(header, "CDELT", number, axis_get_spacing(axis));
    cards_append_text(header, "CUNIT", number, axis->unit);
}

json_t *fits_make_header(const Dataset *dataset, const char *output_name, Error *err) {
    const Array *array = dataset_get_main(dataset);
    json_t *source = dataset->transform ? nullptr : json_object_get(dataset->source.header, "fits");
    const FitsGrid grid = fits_map_grid(source, dataset);
    json_t *header = json_array();
    append_storage_cards(header, array->dtype, &grid);
    if (array->axes.values.unit[0])
        cards_append_text(header, "BUNIT", 0, array->axes.values.unit);
    if (json_is_array(source))
        append_source_cards(header, source, &grid, dataset, output_name);
    for (int number = 1; number <= grid.naxis; number++)
        if (grid.axes[number].axis)
            append_axis_cards(header, dataset, grid.axes[number].axis, number);
    if (json_array_append_new(header, json_string("END")) != 0) {
        json_decref(header);
        error_set(err, ERROR_FAILURE, "not enough memory");
        return nullptr;
    }
    return header;
}
