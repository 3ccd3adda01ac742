#include "pipeline/options/words.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

#include "core/base/numbers.h"

enum { MAX_WORD_LENGTH = 40 };

static bool is_same_letter(char a, char b) {
    return tolower((unsigned char)a) == tolower((unsigned char)b);
}

// Counts insertions, deletions, substitutions and transpositions of adjacent letters, ignoring
// case.
static int compute_edit_distance(const char *a, int a_length, const char *b, int b_length) {
    int64_t cost[MAX_WORD_LENGTH + 1][MAX_WORD_LENGTH + 1] = {};
    for (int i = 0; i <= a_length; i++) {
        for (int j = 0; j <= b_length; j++) {
            if (i == 0 || j == 0) {
                cost[i][j] = i + j;
                continue;
            }
            cost[i][j] = min64(min64(cost[i - 1][j], cost[i][j - 1]) + 1,
                               cost[i - 1][j - 1] + !is_same_letter(a[i - 1], b[j - 1]));
            if (i > 1 && j > 1 && is_same_letter(a[i - 1], b[j - 2]) &&
                is_same_letter(a[i - 2], b[j - 1]))
                cost[i][j] = min64(cost[i][j], cost[i - 2][j - 2] + 1);
        }
    }
    return (int)cost[a_length][b_length];
}

void name_search_add_candidate(NameSearch *search, const char *candidate) {
    const int input_length = (int)strnlen(search->input_text, MAX_WORD_LENGTH);
    const int length = (int)strnlen(candidate, MAX_WORD_LENGTH);
    int distance = compute_edit_distance(search->input_text, input_length, candidate, length);
    // A prefix of three or more letters counts as one edit.
    if (distance > 1 && input_length >= 3 &&
        !strncasecmp(search->input_text, candidate, input_length))
        distance = 1;
    const bool is_plausible = distance <= (max64(input_length, length) + 1) / 3;
    if (is_plausible && (!search->closest_match || distance < search->distance)) {
        search->closest_match = candidate;
        search->distance = distance;
    }
}

void word_list_append(WordList *list, const char *word) {
    const size_t length = strlen(list->text);
    snprintf(list->text + length, sizeof list->text - length, "%s%s", length ? ", " : "", word);
}

WordList format_word_list(const char *const *words) {
    WordList list = {""};
    for (int i = 0; words[i]; i++) {
        const size_t length = strlen(list.text);
        const char *separator = i == 0 ? "" : words[i + 1] ? ", " : " or ";
        snprintf(list.text + length, sizeof list.text - length, "%s%s", separator, words[i]);
    }
    return list;
}

bool fail_unknown(const char *kind_name, const char *input_text, const char *const *words,
                  Error *err) {
    NameSearch search = {.input_text = input_text};
    for (int i = 0; words[i]; i++)
        name_search_add_candidate(&search, words[i]);
    if (search.closest_match)
        return fail_usage(err, "unknown %s '%s'; did you mean '%s'?", kind_name, input_text,
                          search.closest_match);
    return fail_usage(err, "unknown %s '%s'; use %s", kind_name, input_text,
                      format_word_list(words).text);
}
