#include <string.h>

#include "io/fits/cards.h"
#include "io/fits/fits.h"
#include "io/fits/header.h"
#include "io/fits/wcs.h"

// Replaces unprintable bytes, and strips trailing spaces.
static CardText decode_card(const char *bytes) {
    CardText card = {};
    int length = 0;
    for (int i = 0; i < CARD_BYTES; i++) {
        card.text[i] = (char)(bytes[i] >= ' ' && bytes[i] <= '~' ? bytes[i] : '?');
        if (bytes[i] != ' ')
            length = i + 1;
    }
    card.text[length] = '\0';
    return card;
}

json_t *fits_read_cards(const Input *input, int64_t start, int64_t end, Error *err) {
    json_t *cards = json_array();
    char block[FITS_BLOCK_BYTES];
    for (int64_t offset = start; offset < end; offset += FITS_BLOCK_BYTES) {
        if (!input_read(input, offset, block, sizeof block, err)) {
            json_decref(cards);
            return nullptr;
        }
        for (int i = 0; i < FITS_BLOCK_BYTES; i += CARD_BYTES) {
            const CardText card = decode_card(block + i);
            if (card_has_keyword(card.text, "END"))
                return cards;
            if (json_array_append_new(cards, json_string(card.text)) != 0) {
                json_decref(cards);
                error_set(err, ERROR_FAILURE, "not enough memory");
                return nullptr;
            }
        }
    }
    return cards;
}

static bool describes_compressed_table(const char *card) {
    const CardText keyword = card_get_keyword(card);
    if (strcmp(keyword.text, "EXTNAME") == 0)
        return strcmp(card_get_text(card).text, "COMPRESSED_IMAGE") == 0;
    return is_word_in_list(keyword.text,
                           "XTENSION BITPIX NAXIS PCOUNT GCOUNT TFIELDS THEAP CHECKSUM DATASUM "
                           "ZIMAGE ZCMPTYPE ZMASKCMP ZQUANTIZ ZDITHER0 ZSIMPLE ZTENSION ZEXTEND "
                           "ZBLOCKED ZPCOUNT ZGCOUNT ZHECKSUM ZDATASUM ZSCALE ZZERO") ||
           is_word_in_list(card_parse_keyword(card).stem,
                           "NAXIS TTYPE TFORM TUNIT TSCAL TZERO TNULL TDIM ZTILE ZNAME ZVAL");
}

void fits_decompress_header(json_t *cards) {
    for (size_t i = 0; i < json_array_size(cards);) {
        const char *card = cards_get(cards, i);
        if (describes_compressed_table(card)) {
            cards_remove(cards, i);
            continue;
        }
        const CardText keyword = card_get_keyword(card);
        const bool is_prefixed = is_word_in_list(keyword.text, "ZBITPIX ZNAXIS ZBLANK") ||
                                 strcmp(card_parse_keyword(card).stem, "ZNAXIS") == 0;
        if (is_prefixed && strlen(card) > KEYWORD_BYTES)
            json_array_set_new(cards, i,
                               json_sprintf("%-8s%s", keyword.text + 1, card + KEYWORD_BYTES));
        i++;
    }
}

// The coordinates and the unit of a primary HDU that has pixels describe those pixels alone.
static bool is_inherited(const char *card, const json_t *cards, bool inherits_coordinates,
                         bool inherits_unit) {
    const CardText keyword = card_get_keyword(card);
    if (!card[0] || card_describes_storage(card) ||
        is_word_in_list(keyword.text, "EXTNAME EXTVER EXTLEVEL HDUNAME"))
        return false;
    if (!keyword.text[0] || is_word_in_list(keyword.text, "COMMENT HISTORY"))
        return true;
    if (wcs_is_coordinate_card(card) && !inherits_coordinates)
        return false;
    if (strcmp(keyword.text, "BUNIT") == 0 && !inherits_unit)
        return false;
    return !cards_find(cards, keyword.text, 0);
}

void fits_inherit_cards(json_t *cards, const json_t *primary) {
    const bool is_primary_empty = cards_get_number(primary, "NAXIS", 0, 0) == 0;
    const bool inherits_coordinates = is_primary_empty && !wcs_describes_axis(cards, 1);
    json_t *inherited = json_array();
    for (size_t i = 0; i < json_array_size(primary); i += cards_get_span(primary, i)) {
        if (!is_inherited(cards_get(primary, i), cards, inherits_coordinates, is_primary_empty))
            continue;
        for (size_t k = 0, span = cards_get_span(primary, i); k < span; k++)
            json_array_append(inherited, json_array_get(primary, i + k));
    }
    json_array_extend(cards, inherited);
    json_decref(inherited);
}
