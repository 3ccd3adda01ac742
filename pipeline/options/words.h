// Formats lists of names for messages, and suggests the closest name to a misspelled one.
#pragma once

#include "core/base/error.h"

typedef struct {
    const char *input_text;
    const char *closest_match; // nullptr until a candidate is close enough.
    int distance;
} NameSearch;

// Sets search->closest_match to `candidate` if it is strictly closer than the earlier candidates.
void name_search_add_candidate(NameSearch *search, const char *candidate);

typedef struct {
    char text[512];
} WordList;

// Appends `word`, after a comma unless the list is empty.
void word_list_append(WordList *list, const char *word);
// Formats the nullptr-terminated `words` as "a, b or c".
WordList format_word_list(const char *const *words);

// Sets a usage error for `input_text`, which is not in `words`. It suggests the closest word, or
// else lists all. Returns false.
bool fail_unknown(const char *kind_name, const char *input_text, const char *const *words,
                  Error *err);
