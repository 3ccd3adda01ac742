#include "pipeline/options/interval.h"

#include <stdio.h>
#include <string.h>

static bool scan_bound(const char **cursor, Measure *bound) {
    if (!scan_real(cursor, &bound->value))
        return false;
    const size_t length = strcspn(*cursor, ":,");
    snprintf(bound->unit, sizeof bound->unit, "%.*s", (int)length, *cursor);
    unit_set(bound->unit, unit_get_symbol(bound->unit));
    const bool is_word = !length || !strchr("+-. ", **cursor);
    *cursor += length;
    return is_word && length < MAX_UNIT;
}

bool scan_interval(const char *text, Interval *interval) {
    *interval = (Interval){.text = text, .has_low = *text != ':'};
    if (interval->has_low && !scan_bound(&text, &interval->low))
        return false;
    interval->is_range = scan_character(&text, ':');
    interval->has_high = interval->is_range && *text;
    if ((interval->has_high && !scan_bound(&text, &interval->high)) || *text)
        return false;
    // A single unit, as in 1:2s, applies to both bounds.
    if (interval->has_low && !interval->low.unit[0])
        unit_set(interval->low.unit, interval->high.unit);
    if (interval->has_high && !interval->high.unit[0])
        unit_set(interval->high.unit, interval->low.unit);
    return true;
}

bool parse_range(const Option *option, const char *text, void *field, Error *err) {
    (void)option;
    return (scan_interval(text, field) && ((Interval *)field)->is_range) ||
           fail_expected("a range such as -0.2s:1s", text, err);
}
