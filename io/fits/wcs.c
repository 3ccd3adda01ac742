// With pixels counted from 1, source = first + 1 + stride * (output - 1) along each axis.
#include "io/fits/wcs.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "io/fits/cards.h"

// What one WCS, primary or alternate, declares about one axis.
typedef struct {
    bool is_described;
    bool has_crpix, has_cdelt, has_pc_diagonal;
    bool has_cd_element; // in its row or its column
    bool is_coupled;     // by a non-zero PC element off the diagonal
    bool has_pc, has_cd; // anywhere in the matrix
    bool has_distortion; // between the PC matrix and CDELT
} AxisSummary;

static bool is_matrix_element(const IndexedKeyword *keyword) {
    return is_word_in_list(keyword->stem, "PC CD") && keyword->second > 0;
}

static void summarize_matrix_element(AxisSummary *summary, const IndexedKeyword *keyword,
                                     double value, int number) {
    const bool is_pc = strcmp(keyword->stem, "PC") == 0;
    summary->has_pc |= is_pc;
    summary->has_cd |= !is_pc;
    if (keyword->first != number && keyword->second != number)
        return;
    summary->is_described = true;
    summary->has_cd_element |= !is_pc;
    summary->has_pc_diagonal |= is_pc && keyword->first == keyword->second;
    summary->is_coupled |= is_pc && keyword->first != keyword->second && value != 0;
}

static AxisSummary summarize_axis(const json_t *cards, const char *alternate, int number) {
    AxisSummary summary = {};
    for (size_t i = 0; i < json_array_size(cards); i++) {
        const char *card = cards_get(cards, i);
        if (card[0] != 'C' && card[0] != 'P')
            continue;
        const IndexedKeyword keyword = card_parse_keyword(card);
        if (strcmp(keyword.alternate, alternate) != 0)
            continue;
        if (is_matrix_element(&keyword))
            summarize_matrix_element(&summary, &keyword, card_get_number(card), number);
        if (keyword.first != number)
            continue;
        summary.is_described |= is_word_in_list(keyword.stem, "CTYPE CRVAL CRPIX CDELT");
        summary.has_crpix |= strcmp(keyword.stem, "CRPIX") == 0;
        summary.has_cdelt |= strcmp(keyword.stem, "CDELT") == 0;
        summary.has_distortion |=
            strcmp(keyword.stem, "CQDIS") == 0 || strstr(card_get_text(card).text, "-TPV");
    }
    return summary;
}

bool wcs_describes_axis(const json_t *cards, int number) {
    return summarize_axis(cards, "", number).is_described;
}

// CDELT scales a row of the PC matrix, and the stride a column. They are interchangeable only for
// an uncoupled axis, where CDELT is preferred because many readers ignore the matrix.
static bool is_scaled_by_pc(const AxisSummary *summary) {
    return summary->has_pc && (summary->is_coupled || summary->has_distortion);
}

static void append_default(json_t *cards, const char *stem, int number, bool is_diagonal,
                           const char *alternate, double value) {
    char keyword[CARD_BYTES];
    if (is_diagonal)
        snprintf(keyword, sizeof keyword, "%s%d_%d%s", stem, number, number, alternate);
    else
        snprintf(keyword, sizeof keyword, "%s%d%s", stem, number, alternate);
    if (!cards_find(cards, keyword, 0))
        cards_append_number(cards, keyword, 0, value);
}

// A keyword that is absent has a default value, which must be updated too.
static void append_wcs_defaults(json_t *cards, const AxisSummary *summary, const char *alternate,
                                int number, Sampling sampling) {
    if (!summary->has_crpix)
        append_default(cards, "CRPIX", number, false, alternate, 0);
    if (sampling.stride == 1)
        return;
    if (is_scaled_by_pc(summary)) {
        if (!summary->has_pc_diagonal)
            append_default(cards, "PC", number, true, alternate, 1);
    } else if (summary->has_pc || !summary->has_cd) {
        append_default(cards, "CDELT", number, false, alternate, 1);
    } else if (!summary->has_cd_element && !summary->has_cdelt) {
        append_default(cards, "CD", number, true, alternate, 1);
    }
}

static double resample_position(double position, Sampling sampling) {
    return (position - 1 - sampling.first) / sampling.stride + 1;
}

static void resample_linear_wcs(json_t *cards, const char *alternate, int number,
                                Sampling sampling) {
    const AxisSummary summary = summarize_axis(cards, alternate, number);
    if (!summary.is_described)
        return;
    append_wcs_defaults(cards, &summary, alternate, number, sampling);
    const bool scales_pc = is_scaled_by_pc(&summary);
    for (size_t i = 0; i < json_array_size(cards); i++) {
        const IndexedKeyword keyword = card_parse_keyword(cards_get(cards, i));
        const int pixel_axis = is_matrix_element(&keyword) ? keyword.second : keyword.first;
        if (pixel_axis != number || strcmp(keyword.alternate, alternate) != 0)
            continue;
        const double value = card_get_number(cards_get(cards, i));
        if (strcmp(keyword.stem, "CRPIX") == 0)
            cards_set_number(cards, i, resample_position(value, sampling));
        else if (is_word_in_list(keyword.stem, scales_pc ? "CD PC" : "CD CDELT"))
            cards_set_number(cards, i, value * sampling.stride);
    }
}

bool wcs_parse_sip_term(const char *card, int *axis, int powers[2]) {
    const CardText keyword = card_get_keyword(card);
    if (keyword.text[0] != 'A' && keyword.text[0] != 'B')
        return false;
    *axis = keyword.text[0] == 'A' ? 1 : 2;
    const char *rest = keyword.text + (keyword.text[1] == 'P' ? 2 : 1);
    for (int i = 0; i < 2; i++) {
        if (rest[0] != '_' || strspn(rest + 1, "0123456789") == 0)
            return false;
        char *end = nullptr;
        powers[i] = (int)strtol(rest + 1, &end, 10);
        rest = end;
    }
    return *rest == '\0';
}

// SIP polynomials take and give offsets in pixels from CRPIX.
static void resample_sip(json_t *cards, int number, double stride) {
    for (size_t i = 0; i < json_array_size(cards); i++) {
        const char *card = cards_get(cards, i);
        int axis = 0;
        int powers[2] = {};
        if (wcs_parse_sip_term(card, &axis, powers))
            cards_set_number(cards, i,
                             card_get_number(card) *
                                 pow(stride, powers[number - 1] - (axis == number)));
        else if (card_has_keyword(card, number == 1 ? "A_DMAX" : "B_DMAX"))
            cards_set_number(cards, i, card_get_number(card) / fabs(stride));
    }
}

// A Digitized Sky Survey pixel lies at (pixel + CNPIX - 0.5) * PIXELSZ on the plate. Camera
// software records the size of a binned pixel likewise.
static void resample_plate(json_t *cards, int number, Sampling sampling) {
    if (cards_find(cards, "PPO", 3))
        append_default(cards, "CNPIX", number, false, "", 0);
    const char *sizes = number == 1 ? "XPIXELSZ XPIXSZ XBINNING" : "YPIXELSZ YPIXSZ YBINNING";
    for (size_t i = 0; i < json_array_size(cards); i++) {
        const char *card = cards_get(cards, i);
        const double value = card_get_number(card);
        if (card_has_keyword(card, number == 1 ? "CNPIX1" : "CNPIX2"))
            cards_set_number(cards, i, (value + sampling.first + 0.5) / sampling.stride - 0.5);
        else if (is_word_in_list(card_get_keyword(card).text, sizes))
            cards_set_number(cards, i, value * sampling.stride);
    }
}

// IRAF's pixel = LTM * physical + LTV. Its WAT cards refer to physical coordinates.
static void resample_physical(json_t *cards, int number, Sampling sampling) {
    bool is_used = cards_find(cards, "WAT0_001", 0) != nullptr;
    for (size_t i = 0; i < json_array_size(cards); i++)
        is_used |= is_word_in_list(card_parse_keyword(cards_get(cards, i)).stem, "LTV LTM");
    if (!is_used)
        return;
    append_default(cards, "LTV", number, false, "", 0);
    append_default(cards, "LTM", number, true, "", 1);
    for (size_t i = 0; i < json_array_size(cards); i++) {
        const IndexedKeyword keyword = card_parse_keyword(cards_get(cards, i));
        const double value = card_get_number(cards_get(cards, i));
        if (keyword.first == number && strcmp(keyword.stem, "LTV") == 0)
            cards_set_number(cards, i, resample_position(value, sampling));
        else if (keyword.first == number && strcmp(keyword.stem, "LTM") == 0)
            cards_set_number(cards, i, value / sampling.stride);
    }
}

void wcs_resample(json_t *cards, const FitsGrid *grid) {
    for (int number = 1; number <= MAX_FITS_AXES; number++) {
        const Sampling sampling = grid->axes[number].sampling;
        if (sampling.first == 0 && sampling.stride == 1)
            continue;
        resample_linear_wcs(cards, "", number, sampling);
        for (char alternate[] = "A"; alternate[0] <= 'Z'; alternate[0]++)
            resample_linear_wcs(cards, alternate, number, sampling);
        resample_physical(cards, number, sampling);
        if (number <= 2) {
            resample_sip(cards, number, sampling.stride);
            resample_plate(cards, number, sampling);
        }
    }
}
