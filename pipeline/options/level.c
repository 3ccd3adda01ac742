#include "pipeline/options/level.h"

#include <string.h>

#include "core/base/numbers.h"

static bool scan_level(const char *text, Level *level) {
    static const struct {
        const char *unit;
        LevelKind kind;
    } forms[] = {{"", LEVEL_VALUE},
                 {"dB", LEVEL_DECIBELS},
                 {"db", LEVEL_DECIBELS},
                 {"sigma", LEVEL_SIGMAS},
                 {"%", LEVEL_PERCENT}};
    level->kind = LEVEL_NONE;
    if (!scan_real(&text, &level->value))
        return false;
    for (int i = 0; i < COUNT_OF(forms); i++)
        if (strcmp(text, forms[i].unit) == 0)
            level->kind = forms[i].kind;
    return level->kind == LEVEL_PERCENT ? level->value >= 0 && level->value <= 100
                                        : level->kind != LEVEL_NONE;
}

bool parse_level(const Option *option, const char *text, void *field, Error *err) {
    (void)option;
    return scan_level(text, field) ||
           fail_expected("a number, or a level such as -40dB, 4sigma or 99%", text, err);
}

bool parse_level_or_otsu(const Option *option, const char *text, void *field, Error *err) {
    (void)option;
    if (strcmp(text, "otsu") != 0)
        return scan_level(text, field) ||
               fail_expected("a number, otsu, or a level such as -40dB, 4sigma or 99%", text, err);
    *(Level *)field = (Level){.kind = LEVEL_OTSU};
    return true;
}

bool parse_magnitude_level(const Option *option, const char *text, void *field, Error *err) {
    (void)option;
    const Level *level = field;
    return (scan_level(text, field) && (level->value >= 0 || level->kind == LEVEL_DECIBELS)) ||
           fail_expected("a number from 0, or a level such as -40dB, 4sigma or 99%", text, err);
}
