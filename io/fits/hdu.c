#include "io/fits/hdu.h"

#include <stdio.h>
#include <string.h>
#include <strings.h>

#include "io/fits/cards.h"
#include "io/fits/header.h"

void hdu_set_name(Hdu *hdu) {
    const CardText name = cards_get_text(hdu->cards, "EXTNAME", 0);
    const double version = cards_get_number(hdu->cards, "EXTVER", 0, 1);
    if (name.text[0] && version != 1)
        snprintf(hdu->name, MAX_NAME, "%s,%.6g", name.text, version);
    else if (name.text[0])
        snprintf(hdu->name, MAX_NAME, "%s", name.text);
    else if (hdu->number > 0)
        snprintf(hdu->name, MAX_NAME, "%d", hdu->number);
    else
        snprintf(hdu->name, MAX_NAME, "PRIMARY");
}

// `requested` may be the HDU's name, its name and version (as in "SCI,1"), or its number.
static bool matches_name(const Hdu *hdu, const char *requested) {
    char versioned_name[MAX_NAME + 2], digits[16];
    snprintf(versioned_name, sizeof versioned_name, "%s,1", hdu->name);
    snprintf(digits, sizeof digits, "%d", hdu->number);
    return strcasecmp(requested, hdu->name) == 0 || strcasecmp(requested, versioned_name) == 0 ||
           strcmp(requested, digits) == 0;
}

// An image that follows a table is usually ancillary to it, such as an aperture mask.
static bool is_selected(const HduSearch *search, const Hdu *hdu) {
    if (search->requested)
        return matches_name(hdu, search->requested);
    return !search->first_table[0] || matches_name(hdu, "SCI");
}

bool hdu_search_visit(HduSearch *search, Hdu *hdu, Dataset *dataset, Error *err) {
    if (hdu->number == 0)
        search->primary_cards = json_incref(hdu->cards);
    if (hdu->has_rows && search->requested && matches_name(hdu, search->requested))
        return fail(err, "%s is a table, and gsig reads only images; save a column as CSV or npy",
                    hdu->name);
    if (hdu->has_rows && !search->first_table[0])
        memcpy(search->first_table, hdu->name, MAX_NAME);
    if (hdu->shape.ndim == 0)
        return true;
    if (!is_selected(search, hdu))
        return dataset_add(dataset, hdu->name, DTYPE_U8, hdu->shape, err) != nullptr;
    dataset->count = 0;
    if (!dataset_add(dataset, search->requested ? hdu->name : "data", DTYPE_U8, hdu->shape, err))
        return false;
    dataset->main_index = 0;
    dataset->is_main_explicit = search->requested != nullptr;
    if (hdu->number > 0)
        fits_inherit_cards(hdu->cards, search->primary_cards);
    return true;
}

bool hdu_search_fail(const HduSearch *search, const Dataset *dataset, Error *err) {
    if (dataset->count > 0)
        return fail(err,
                    "its data begin with the table %s, and gsig reads only images; save a column "
                    "as CSV or npy, or read the image after it with --array %s",
                    search->first_table, dataset->arrays[0].name);
    if (!search->first_table[0])
        return fail(err, "holds no image");
    return fail(err, "holds no image; save a column of its table %s as CSV or npy",
                search->first_table);
}
