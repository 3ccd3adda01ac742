// The coordinate cards that cannot be updated for an output, and are removed from its header.
#include <string.h>

#include "io/fits/cards.h"
#include "io/fits/wcs.h"

// Stems whose first index is an axis number.
static const char axis_stems[] =
    "CTYPE CUNIT CRVAL CRPIX CDELT CROTA CNAME CRDER CSYER PC CD PV PS "
    "LTV LTM CNPIX CPDIS CQDIS CPERR CQERR DP DQ";
// Rectangles of pixels, and scalar pixel scales.
static const char section_keywords[] = "DATASEC TRIMSEC BIASSEC CCDSEC DETSEC AMPSEC";
static const char scale_keywords[] = "CCDSUM PIXSCALE PIXSCAL1 PIXSCAL2 SECPIX SECPIX1 SECPIX2 "
                                     "PIXAR_SR PIXAR_A2";

typedef struct {
    bool is_stale[MAX_FITS_AXES + 1]; // by axis number
    bool is_cropped, is_rescaled;     // along axis 1 or 2
    bool has_prior_table, has_sequent_table;
} GridChanges;

static bool starts_with(const char *text, const char *prefix) {
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

// SIP, plate solutions and IRAF attributes, which describe axes 1 and 2 together.
static bool is_plane_solution(const char *card) {
    int axis = 0;
    int powers[2] = {};
    return wcs_parse_sip_term(card, &axis, powers) ||
           is_word_in_list(card_get_keyword(card).text,
                           "A_ORDER B_ORDER AP_ORDER BP_ORDER A_DMAX B_DMAX PLTRAH PLTRAM PLTRAS "
                           "PLTDECSN PLTDECD PLTDECM PLTDECS XPIXELSZ YPIXELSZ") ||
           is_word_in_list(card_parse_keyword(card).stem, "AMDX AMDY AMDREX AMDREY PPO WAT");
}

bool wcs_is_coordinate_card(const char *card) {
    return is_word_in_list(card_parse_keyword(card).stem, axis_stems) || is_plane_solution(card) ||
           starts_with(card, "WCSAXES");
}

static bool is_axis_stale(const GridChanges *changes, int number) {
    return number >= 1 && number <= MAX_FITS_AXES && changes->is_stale[number];
}

// Whether the card makes the coordinates of another axis depend on a stale one.
static bool couples_stale_axis(const GridChanges *changes, const char *card) {
    const IndexedKeyword keyword = card_parse_keyword(card);
    if (is_word_in_list(keyword.stem, "PC CD"))
        return is_axis_stale(changes, keyword.first) != is_axis_stale(changes, keyword.second) &&
               card_get_number(card) != 0;
    if (is_plane_solution(card) ||
        (strcmp(keyword.stem, "CROTA") == 0 && card_get_number(card) != 0))
        return changes->is_stale[1] || changes->is_stale[2];
    if (strcmp(keyword.stem, "CTYPE") != 0 || !is_axis_stale(changes, keyword.first))
        return false;
    const CardText type = card_get_text(card);
    return starts_with(type.text, "RA--") || starts_with(type.text, "DEC-") ||
           strstr(type.text, "LON-") || strstr(type.text, "LAT-") || strstr(type.text, "LN-") ||
           strstr(type.text, "LT-");
}

static GridChanges find_changes(const json_t *cards, const FitsGrid *grid) {
    GridChanges changes = {};
    for (int number = 1; number <= MAX_FITS_AXES; number++)
        changes.is_stale[number] = grid->axes[number].is_stale;
    for (int number = 1; number <= 2; number++) {
        const FitsAxis *axis = &grid->axes[number];
        changes.is_rescaled |= axis->is_stale || axis->sampling.stride != 1;
        changes.is_cropped |= changes.is_rescaled || axis->sampling.first != 0 ||
                              (double)axis->size != cards_get_number(cards, "NAXIS", number, 1);
    }
    // Tables lie in other HDUs, which are not written.
    for (size_t i = 0; i < json_array_size(cards); i++) {
        const IndexedKeyword keyword = card_parse_keyword(cards_get(cards, i));
        const CardText value = card_get_text(cards_get(cards, i));
        const bool is_lookup = is_word_in_list(value.text, "Lookup LOOKUP");
        changes.has_prior_table |= is_lookup && strcmp(keyword.stem, "CPDIS") == 0;
        changes.has_sequent_table |= is_lookup && strcmp(keyword.stem, "CQDIS") == 0;
        if (strcmp(keyword.stem, "CTYPE") == 0 && keyword.first <= MAX_FITS_AXES &&
            !keyword.alternate[0] && strstr(value.text, "-TAB"))
            changes.is_stale[keyword.first] = true;
    }
    bool is_all_stale = false;
    for (size_t i = 0; i < json_array_size(cards); i++)
        is_all_stale |= couples_stale_axis(&changes, cards_get(cards, i));
    for (int number = 1; is_all_stale && number <= MAX_FITS_AXES; number++)
        changes.is_stale[number] = true;
    return changes;
}

static bool is_card_stale(const GridChanges *changes, const char *card) {
    const CardText name = card_get_keyword(card);
    const IndexedKeyword keyword = card_parse_keyword(card);
    if (starts_with(name.text, "D2IM"))
        return true;
    if (is_word_in_list(name.text, section_keywords))
        return changes->is_cropped;
    if (is_word_in_list(name.text, scale_keywords))
        return changes->is_rescaled;
    if (is_plane_solution(card))
        return changes->is_stale[1];
    // A prior distortion is a function of the source's pixel coordinates.
    if (is_word_in_list(keyword.stem, "CPDIS CPERR DP") &&
        (changes->has_prior_table || changes->is_cropped))
        return true;
    if (is_word_in_list(keyword.stem, "CQDIS CQERR DQ") && changes->has_sequent_table)
        return true;
    if (is_word_in_list(keyword.stem, "PC CD LTM") && is_axis_stale(changes, keyword.second))
        return true;
    return is_word_in_list(keyword.stem, axis_stems) && is_axis_stale(changes, keyword.first);
}

void wcs_remove_stale_cards(json_t *cards, const FitsGrid *grid, json_t *removed) {
    const GridChanges changes = find_changes(cards, grid);
    for (size_t i = 0; i < json_array_size(cards);) {
        const char *card = cards_get(cards, i);
        if (is_card_stale(&changes, card)) {
            json_object_set_new(removed, card_get_keyword(card).text, json_true());
            cards_remove(cards, i);
        } else {
            i++;
        }
    }
}
