// One row of an option table, and the parsers that turn its text into a field.
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "core/base/error.h"

typedef struct Option Option;

// Parses `text` into `field`. Fails with a usage error if `text` is invalid.
typedef bool OptionParser(const Option *option, const char *text, void *field, Error *err);

// Receives a value that an option may take. `description` may be nullptr.
typedef void SuggestionSink(void *user_data, const char *word, const char *description);

// A table ends in a row with no name.
struct Option {
    const char *name;       // without the dashes
    const char *value_name; // The value's name in the help; nullptr for a switch.
    OptionParser *parse;
    size_t offset; // The field's offset in the struct that the table fills.
    const char *help;
    char short_name;            // the short form, if any
    const char *const *choices; // ending in nullptr
    int max_value;              // The upper limit of a count, which the help shows; 0 for none.
    // For completion, where there are no `choices`. Each is optional.
    const char *const *keywords; // ending in nullptr
    void (*list_values)(SuggestionSink *sink, void *user_data);
    bool accepts_file; // implied by parse_path
};

void option_list_suggestions(const Option *option, SuggestionSink *sink, void *user_data);
bool option_accepts_file(const Option *option);

// `name` has no dashes. Returns nullptr if there is no such option, or no table.
const Option *option_find(const Option *table, const char *name);

// Each comment gives the type of the parser's field.
OptionParser parse_switch;               // bool
OptionParser parse_text;                 // const char *
OptionParser parse_path;                 // const char *, not empty
OptionParser parse_choice;               // an enum: the index among the choices
OptionParser parse_choice_name;          // const char *: one of the choices
OptionParser parse_positive;             // double
OptionParser parse_non_negative;         // double
OptionParser parse_probability;          // double, between 0 and 1
OptionParser parse_count;                // int64_t, from 1
OptionParser parse_small_count;          // int, from 1; for an option that has a limit
OptionParser parse_non_negative_integer; // int64_t, from 0
OptionParser parse_bytes;                // int64_t: "500M", "1.5GiB"

// These functions parse a decimal number at `*cursor`, and advance past it. They reject spaces,
// infinity and NaN.
bool scan_real(const char **cursor, double *value);
bool scan_unsigned_integer(const char **cursor, int64_t *value); // Also rejects a sign.
// Advances `*cursor` past `character` if it is next, and returns whether it was.
bool scan_character(const char **cursor, char character);

bool fail_expected(const char *expected, const char *text, Error *err);
