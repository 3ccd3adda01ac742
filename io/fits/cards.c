#include "io/fits/cards.h"

#include <ctype.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { VALUE_OFFSET = 10 };

CardText card_get_keyword(const char *card) {
    size_t length = strcspn(card, " =");
    if (length > KEYWORD_BYTES)
        length = KEYWORD_BYTES;
    if (strncmp(card, "HIERARCH ", strlen("HIERARCH ")) == 0)
        length = strcspn(card, "=");
    while (length > 0 && card[length - 1] == ' ')
        length--;
    CardText keyword;
    snprintf(keyword.text, sizeof keyword.text, "%.*s", (int)length, card);
    return keyword;
}

IndexedKeyword card_parse_keyword(const char *card) {
    enum { LEGACY_MATRIX_DIGITS = 6, LEGACY_INDEX_BASE = 1000 };
    const CardText keyword = card_get_keyword(card);
    const size_t stem_length = strspn(keyword.text, "ABCDEFGHIJKLMNOPQRSTUVWXYZ");
    const char *digits = keyword.text + stem_length;
    if (stem_length == 0 || !isdigit((unsigned char)*digits))
        return (IndexedKeyword){};
    IndexedKeyword parsed = {};
    memcpy(parsed.stem, keyword.text, stem_length);
    char *rest = nullptr;
    parsed.first = (int)strtol(digits, &rest, 10);
    if (rest - digits == LEGACY_MATRIX_DIGITS) {
        parsed.second = parsed.first % LEGACY_INDEX_BASE;
        parsed.first /= LEGACY_INDEX_BASE;
    } else if (rest[0] == '_' && isdigit((unsigned char)rest[1])) {
        parsed.second = (int)strtol(rest + 1, &rest, 10);
    }
    if (isupper((unsigned char)*rest))
        parsed.alternate[0] = *rest++;
    return *rest ? (IndexedKeyword){} : parsed;
}

bool card_has_keyword(const char *card, const char *keyword) {
    return card[0] == keyword[0] && strcmp(card_get_keyword(card).text, keyword) == 0;
}

bool is_word_in_list(const char *word, const char *list) {
    const size_t word_length = strlen(word);
    while (*list) {
        const size_t length = strcspn(list, " ");
        if (length == word_length && memcmp(list, word, length) == 0)
            return true;
        list += length + (list[length] == ' ');
    }
    return false;
}

bool card_describes_storage(const char *card) {
    return is_word_in_list(card_get_keyword(card).text,
                           "SIMPLE XTENSION BITPIX NAXIS EXTEND NEXTEND PCOUNT GCOUNT GROUPS "
                           "BSCALE BZERO BLANK CHECKSUM DATASUM DATAMD5 INHERIT END") ||
           strcmp(card_parse_keyword(card).stem, "NAXIS") == 0;
}

static const char *get_value_field(const char *card) {
    if (!card || strlen(card) <= VALUE_OFFSET || card[KEYWORD_BYTES] != '=')
        return "";
    return card + VALUE_OFFSET;
}

double card_get_number(const char *card) {
    char text[CARD_BYTES + 1];
    snprintf(text, sizeof text, "%s", get_value_field(card));
    char *exponent = strchr(text, 'D');
    if (exponent)
        *exponent = 'E';
    char *end = nullptr;
    const double value = strtod(text, &end);
    return end > text && isfinite(value) ? value : NAN;
}

CardText card_get_text(const char *card) {
    CardText value = {};
    const char *text = get_value_field(card);
    text += strspn(text, " ");
    if (*text != '\'')
        return value;
    size_t length = 0;
    for (text++; *text && length < CARD_BYTES; text++) {
        if (*text == '\'' && text[1] != '\'')
            break;
        text += *text == '\'';
        value.text[length++] = *text;
    }
    while (length > 0 && value.text[length - 1] == ' ')
        value.text[--length] = '\0';
    return value;
}

static CardText format_keyword(const char *stem, int number) {
    CardText keyword;
    snprintf(keyword.text, sizeof keyword.text, "%s%.0d", stem, number);
    return keyword;
}

const char *cards_get(const json_t *cards, size_t index) {
    const char *card = json_string_value(json_array_get(cards, index));
    return card ? card : "";
}

const char *cards_find(const json_t *cards, const char *stem, int number) {
    const CardText keyword = format_keyword(stem, number);
    for (size_t i = 0; i < json_array_size(cards); i++)
        if (card_has_keyword(cards_get(cards, i), keyword.text))
            return cards_get(cards, i);
    return nullptr;
}

CardText cards_get_text(const json_t *cards, const char *stem, int number) {
    return card_get_text(cards_find(cards, stem, number));
}

double cards_get_number(const json_t *cards, const char *stem, int number, double default_value) {
    const double value = card_get_number(cards_find(cards, stem, number));
    return isnan(value) ? default_value : value;
}

void cards_append_number(json_t *cards, const char *stem, int number, double value) {
    json_array_append_new(cards,
                          json_sprintf("%-8s= %20.16G", format_keyword(stem, number).text, value));
}

// A header is ASCII, so the micro sign becomes "u". Quotes are doubled.
void cards_append_text(json_t *cards, const char *stem, int number, const char *text) {
    char escaped[CARD_BYTES] = "";
    for (size_t length = 0; *text && length + 2 < sizeof escaped; text++) {
        if (strncmp(text, "µ", strlen("µ")) == 0) {
            escaped[length++] = 'u';
            text += strlen("µ") - 1;
            continue;
        }
        if (*text == '\'')
            escaped[length++] = '\'';
        escaped[length++] = *text;
    }
    json_array_append_new(cards,
                          json_sprintf("%-8s= '%-8s'", format_keyword(stem, number).text, escaped));
}

size_t cards_get_span(const json_t *cards, size_t index) {
    size_t span = 1;
    while (card_has_keyword(cards_get(cards, index + span), "CONTINUE"))
        span++;
    return span;
}

void cards_set_number(json_t *cards, size_t index, double value) {
    const char *card = cards_get(cards, index);
    if (!isfinite(value) || value == card_get_number(card))
        return;
    const char *comment = strchr(get_value_field(card), '/');
    json_array_set_new(cards, index,
                       json_sprintf("%-8s= %20.16G %s", card_get_keyword(card).text, value,
                                    comment ? comment : ""));
}

void cards_remove(json_t *cards, size_t index) {
    for (size_t span = cards_get_span(cards, index); span > 0; span--)
        json_array_remove(cards, index);
}
