#include "pipeline/options/axes.h"

#include <stdio.h>
#include <string.h>

#include "core/base/numbers.h"
#include "pipeline/options/measure.h"

bool parse_roles(const Option *option, const char *text, void *field, Error *err) {
    (void)option;
    RoleList *roles = field;
    *roles = (RoleList){};
    const char *cursor = text;
    do {
        char name[32];
        const size_t length = strcspn(cursor, ",");
        snprintf(name, sizeof name, "%.*s", (int)length, cursor);
        cursor += length;
        int role = 0;
        if (roles->count == MAX_DIMS)
            return fail_usage(err, "an array has %d axes at most", MAX_DIMS);
        if (!parse_choice(&(Option){.choices = role_names}, name, &role, err))
            return false;
        for (int i = 0; role != ROLE_NONE && i < roles->count; i++)
            if (roles->items[i] == (Role)role)
                return fail_usage(err, "two axes are named %s; call one of them none", name);
        roles->items[roles->count++] = role;
    } while (scan_character(&cursor, ','));
    return true;
}

bool parse_spacing(const Option *option, const char *text, void *field, Error *err) {
    (void)option;
    SpacingList *steps = field;
    *steps = (SpacingList){};
    const char *cursor = text;
    bool ok = true;
    do {
        Measure *step = &steps->items[steps->count++];
        ok = scan_measure(&cursor, step) && unit_get_dimension(step->unit) == DIMENSION_LENGTH &&
             step->value > 1e-30 && step->value < 1e30;
    } while (ok && steps->count < COUNT_OF(steps->items) && scan_character(&cursor, ','));
    return (ok && !*cursor) ||
           fail_expected("one to three lengths, such as 0.2um or 2.2mm,2mm,2mm", text, err);
}
