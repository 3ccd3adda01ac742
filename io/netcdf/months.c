#include "io/netcdf/months.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "core/base/numbers.h"
#include "core/data/axes/model_calendar.h"

enum {
    MONTHS_PER_YEAR = 12,
    MAX_DAY_SPREAD = 3,                            // between the ends of months, or their middles
    GREGORIAN_REFORM = 1582 * MONTHS_PER_YEAR + 9, // October 1582, in months since year 0
};

typedef struct {
    int year_length;               // in days; 0 if there are leap years
    int64_t first_gregorian_month; // earlier months follow the Julian rule
} CfCalendar;

static CfCalendar parse_calendar(const char *name) {
    CfCalendar calendar = {calendar_get_year_length(name), GREGORIAN_REFORM + 1};
    if (strcasecmp(name, "julian") == 0)
        calendar.first_gregorian_month = INT64_MAX;
    if (strcasecmp(name, "proleptic_gregorian") == 0)
        calendar.first_gregorian_month = INT64_MIN;
    return calendar;
}

// The number of the first day of `month`, which counts from January of year 0. Years begin in March
// here, so that February comes last.
static double get_first_day(const CfCalendar *calendar, int64_t month) {
    if (calendar->year_length == 360)
        return 30 * (double)month;
    const double year = floor((double)(month - 2) / MONTHS_PER_YEAR);
    const double months_since_march = (double)(month - 2) - year * MONTHS_PER_YEAR;
    const double day_of_year = floor((153 * months_since_march + 2) / 5);
    if (calendar->year_length)
        return year * calendar->year_length + day_of_year;
    const double julian_day = 365 * year + floor(year / 4) + day_of_year;
    if (month < calendar->first_gregorian_month)
        return julian_day;
    return julian_day - floor(year / 100) + floor(year / 400) + 2;
}

static int64_t find_month(const CfCalendar *calendar, double day) {
    const double year_length = calendar->year_length ? calendar->year_length : 365.25;
    int64_t month = (int64_t)(day / year_length * MONTHS_PER_YEAR);
    while (get_first_day(calendar, month) > day)
        month--;
    while (get_first_day(calendar, month + 1) <= day)
        month++;
    return month;
}

// Parses "1850-1-1 12:00", in which all but the year is optional.
static double parse_epoch(const CfCalendar *calendar, const char *text) {
    static const char *const separators[] = {"-", "-", " T", ":", ""};
    long fields[] = {0, 1, 1, 0, 0};
    for (int i = 0; i < COUNT_OF(fields); i++) {
        char *end = nullptr;
        const long number = strtol(text, &end, 10);
        if (end == text && i == 0)
            return NAN;
        if (end == text)
            break;
        if (number < -1000000 || number > 1000000)
            return NAN;
        fields[i] = number;
        if (!*end || !strchr(separators[i], *end))
            break;
        text = end + 1;
    }
    const double first_day = get_first_day(calendar, fields[0] * MONTHS_PER_YEAR + fields[1] - 1);
    return first_day + (double)(fields[2] - 1) + (double)(fields[3] * 60 + fields[4]) / (24 * 60);
}

bool netcdf_find_monthly_timing(const char *units, const char *calendar_name, const double *values,
                                int64_t count, Timing *timing) {
    const char *since = strstr(units, " since ");
    if (!since)
        return false;
    char unit[MAX_UNIT];
    snprintf(unit, sizeof unit, "%.*s", (int)(since - units), units);
    const double counts_per_day = unit_get_ratio("day", unit);
    if (counts_per_day < 1)
        return false;
    const CfCalendar calendar = parse_calendar(calendar_name);
    const double epoch = parse_epoch(&calendar, since + strlen(" since "));
    int64_t first_month = 0;
    int64_t month_step = 0;
    double min_day = INFINITY;
    double max_day = -INFINITY;
    for (int64_t i = 0; i < count; i++) {
        const double day = floor(epoch + values[i] / counts_per_day);
        if (!(fabs(day) < 1e9))
            return false;
        const int64_t month = find_month(&calendar, day);
        if (i == 0)
            first_month = month;
        if (i == 1)
            month_step = month - first_month;
        min_day = fmin(min_day, day - get_first_day(&calendar, month));
        max_day = fmax(max_day, day - get_first_day(&calendar, month));
        if (month != first_month + i * month_step || (i > 0 && month_step < 1) ||
            max_day - min_day > MAX_DAY_SPREAD)
            return false;
    }
    *timing = (Timing){.rate = (double)MONTHS_PER_YEAR / (double)month_step,
                       .start = (double)first_month / MONTHS_PER_YEAR};
    return true;
}
