// Header cards. A header is a JSON array of strings, each a card without its trailing spaces.
#pragma once

#include <jansson.h>

enum { CARD_BYTES = 80, KEYWORD_BYTES = 8 };

typedef struct {
    char text[CARD_BYTES + 1];
} CardText;

// A keyword of the form CRPIX2, CRPIX2A, PC1_2A or PC001002. Any other has an empty stem.
typedef struct {
    char stem[KEYWORD_BYTES + 1];
    int first, second; // the indices; `second` is 0 if there is only one
    char alternate[2]; // the letter of an alternate WCS; empty for the primary WCS
} IndexedKeyword;

// For a HIERARCH card, returns all text before the equals sign.
CardText card_get_keyword(const char *card);
IndexedKeyword card_parse_keyword(const char *card);
bool card_has_keyword(const char *card, const char *keyword);
// Whether `word` is in `list`, whose entries are separated by single spaces.
bool is_word_in_list(const char *word, const char *list);
// Whether the card describes how an HDU is stored, or summarises its bytes.
bool card_describes_storage(const char *card);
// Returns NaN if the value is not a finite number.
double card_get_number(const char *card);
// Returns empty text if the value is not a string.
CardText card_get_text(const char *card);

// These functions use the keyword `stem` followed by `number`, or `stem` alone if `number` is 0.
const char *cards_find(const json_t *cards, const char *stem, int number);
CardText cards_get_text(const json_t *cards, const char *stem, int number);
double cards_get_number(const json_t *cards, const char *stem, int number, double default_value);
void cards_append_number(json_t *cards, const char *stem, int number, double value);
void cards_append_text(json_t *cards, const char *stem, int number, const char *text);

// Returns "" if `index` is out of range or the entry is not a string.
const char *cards_get(const json_t *cards, size_t index);
// Returns the number of cards in the entry at `index`, including its CONTINUE cards.
size_t cards_get_span(const json_t *cards, size_t index);
// Replaces the numeric value at `index`, and keeps the comment.
void cards_set_number(json_t *cards, size_t index, double value);
// Removes the card at `index` and its CONTINUE cards.
void cards_remove(json_t *cards, size_t index);
