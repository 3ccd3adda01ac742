#include "pipeline/options/option.h"

#include <ctype.h>
#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "pipeline/options/words.h"

const Option *option_find(const Option *table, const char *name) {
    for (; table && table->name; table++)
        if (strcmp(table->name, name) == 0)
            return table;
    return nullptr;
}

void option_list_suggestions(const Option *option, SuggestionSink *sink, void *user_data) {
    const char *const *word = option->choices ? option->choices : option->keywords;
    for (; word && *word; word++)
        sink(user_data, *word, nullptr);
    if (option->list_values)
        option->list_values(sink, user_data);
}

bool option_accepts_file(const Option *option) {
    return option->accepts_file || option->parse == parse_path;
}

bool scan_real(const char **cursor, double *value) {
    const char *start = *cursor;
    char *end = nullptr;
    *value = strtod(start, &end);
    *cursor = end;
    return end > start && end <= start + strspn(start, "0123456789+-.eE") && isfinite(*value);
}

bool scan_unsigned_integer(const char **cursor, int64_t *value) {
    if (!isdigit((unsigned char)**cursor))
        return false;
    char *end = nullptr;
    errno = 0;
    *value = strtoll(*cursor, &end, 10);
    *cursor = end;
    return errno == 0;
}

bool scan_character(const char **cursor, char character) {
    const bool found = **cursor == character;
    *cursor += found;
    return found;
}

bool fail_expected(const char *expected, const char *text, Error *err) {
    return fail_usage(err, "expected %s, not '%s'", expected, text);
}

bool parse_switch(const Option *option, const char *text, void *field, Error *err) {
    (void)option, (void)text, (void)err;
    *(bool *)field = true;
    return true;
}

bool parse_text(const Option *option, const char *text, void *field, Error *err) {
    (void)option, (void)err;
    *(const char **)field = text;
    return true;
}

bool parse_path(const Option *option, const char *text, void *field, Error *err) {
    return *text ? parse_text(option, text, field, err) : fail_expected("a file name", text, err);
}

bool parse_choice(const Option *option, const char *text, void *field, Error *err) {
    for (int i = 0; option->choices[i]; i++) {
        if (strcmp(text, option->choices[i]) == 0) {
            *(int *)field = i;
            return true;
        }
    }
    return fail_unknown("value", text, option->choices, err);
}

bool parse_choice_name(const Option *option, const char *text, void *field, Error *err) {
    int index = 0;
    return parse_choice(option, text, &index, err) && parse_text(option, text, field, err);
}

bool parse_positive(const Option *option, const char *text, void *field, Error *err) {
    (void)option;
    const char *cursor = text;
    double *value = field;
    return (scan_real(&cursor, value) && !*cursor && *value > 0 && isnormal(*value)) ||
           fail_expected("a number above 0", text, err);
}

bool parse_non_negative(const Option *option, const char *text, void *field, Error *err) {
    (void)option;
    const char *cursor = text;
    double *value = field;
    return (scan_real(&cursor, value) && !*cursor && *value >= 0) ||
           fail_expected("a number from 0", text, err);
}

bool parse_probability(const Option *option, const char *text, void *field, Error *err) {
    (void)option;
    const char *cursor = text;
    double *value = field;
    return (scan_real(&cursor, value) && !*cursor && *value > 0 && *value < 1) ||
           fail_expected("a probability between 0 and 1, such as 0.95", text, err);
}

bool parse_count(const Option *option, const char *text, void *field, Error *err) {
    const char *cursor = text;
    int64_t *value = field;
    if (scan_unsigned_integer(&cursor, value) && !*cursor && *value >= 1 &&
        (!option->max_value || *value <= option->max_value))
        return true;
    return option->max_value ? fail_usage(err, "expected a whole number from 1 to %d, not '%s'",
                                          option->max_value, text)
                             : fail_expected("a whole number from 1", text, err);
}

bool parse_small_count(const Option *option, const char *text, void *field, Error *err) {
    int64_t value = 0;
    const bool ok = parse_count(option, text, &value, err);
    *(int *)field = (int)value;
    return ok;
}

bool parse_non_negative_integer(const Option *option, const char *text, void *field, Error *err) {
    (void)option;
    const char *cursor = text;
    return (scan_unsigned_integer(&cursor, field) && !*cursor) ||
           fail_expected("a whole number from 0", text, err);
}

bool parse_bytes(const Option *option, const char *text, void *field, Error *err) {
    (void)option;
    static const char prefixes[] = "KMGT";
    const char *cursor = text;
    double bytes = 0;
    const bool is_number = scan_real(&cursor, &bytes);
    const char *prefix = *cursor ? strchr(prefixes, toupper((unsigned char)*cursor)) : nullptr;
    if (prefix) {
        cursor++;
        bytes *= pow(scan_character(&cursor, 'i') ? 1024 : 1000, (double)(prefix - prefixes + 1));
    }
    if (!is_number || (*cursor && strcasecmp(cursor, "B") != 0) || bytes < 1 || bytes >= 0x1p62)
        return fail_expected("a size such as 500M, 2G or 2GiB", text, err);
    *(int64_t *)field = (int64_t)bytes;
    return true;
}
