#include "core/data/axes/model_calendar.h"

#include <jansson.h>
#include <string.h>
#include <strings.h>

#include "core/base/numbers.h"

int calendar_get_year_length(const char *name) {
    static const struct {
        const char *name;
        int days;
    } calendars[] = {
        {"360_day", 360}, {"365_day", 365}, {"noleap", 365}, {"366_day", 366}, {"all_leap", 366}};
    for (int i = 0; i < COUNT_OF(calendars); i++)
        if (strcasecmp(name, calendars[i].name) == 0)
            return calendars[i].days;
    return 0;
}

// The length of `unit` in a calendar, relative to the length that unit_get_ratio assumes.
static double get_unit_scale(const char *unit, int year_length) {
    const char *symbol = unit_get_symbol(unit);
    if (strcmp(symbol, "year") != 0 && strcmp(symbol, "month") != 0)
        return 1;
    return year_length / unit_get_ratio("year", "day");
}

double axis_get_unit_ratio(const Axis *axis, const char *from, const char *to) {
    const json_t *attributes = json_object_get(axis->dimension, "attributes");
    const char *calendar = json_string_value(json_object_get(attributes, "calendar"));
    const int year_length = calendar ? calendar_get_year_length(calendar) : 0;
    const double ratio = unit_get_ratio(from, to);
    if (year_length == 0)
        return ratio;
    return ratio * (get_unit_scale(from, year_length) / get_unit_scale(to, year_length));
}
