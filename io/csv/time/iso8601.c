#include "io/csv/time/iso8601.h"

#include <stddef.h>
#include <string.h>

#include "io/csv/numbers/parse.h"

typedef struct {
    const char *position, *end;
    char separator;
} Cursor;

static inline bool consume_char(Cursor *text, char expected) {
    if (text->position == text->end || *text->position != expected || expected == text->separator)
        return false;
    text->position++;
    return true;
}

static inline bool parse_two_digits(Cursor *text, int max_value, int *field) {
    if (text->end - text->position < 2 || !is_digit(text->position[0]) ||
        !is_digit(text->position[1]))
        return false;
    *field = (text->position[0] - '0') * 10 + text->position[1] - '0';
    text->position += 2;
    return *field <= max_value;
}

// A spreadsheet drops the hour's leading zero.
static inline bool parse_hour(Cursor *text, int *hour) {
    if (text->end - text->position < 2 || !is_digit(text->position[0]) || text->position[1] != ':')
        return parse_two_digits(text, 24, hour);
    *hour = *text->position++ - '0';
    return true;
}

static inline double parse_fraction(Cursor *text) {
    const int64_t max_scale = INT64_C(1000000000000000);
    int64_t digits = 0, scale = 1;
    if (!consume_char(text, '.') && !consume_char(text, ','))
        return 0;
    for (; text->position < text->end && is_digit(*text->position); text->position++) {
        if (scale < max_scale) {
            digits = digits * 10 + (*text->position - '0');
            scale *= 10;
        }
    }
    return (double)digits / (double)scale;
}

// Returns the offset in minutes east of UTC, or 0 if no zone follows.
static inline int parse_zone(Cursor *text) {
    Cursor zone = *text;
    consume_char(&zone, ' ');
    const bool is_west = consume_char(&zone, '-');
    int hour = 0, minute = 0;
    if (is_west || consume_char(&zone, '+')) {
        if (!parse_two_digits(&zone, 23, &hour))
            return 0;
        const bool has_minutes =
            consume_char(&zone, ':') || (zone.position < zone.end && is_digit(*zone.position));
        if (has_minutes && !parse_two_digits(&zone, 59, &minute))
            return 0;
    } else if (zone.end - zone.position >= 3 && memcmp(zone.position, "UTC", 3) == 0) {
        zone.position += 3;
    } else if (!consume_char(&zone, 'Z')) {
        return 0;
    }
    *text = zone;
    return (hour * 60 + minute) * (is_west ? -1 : 1);
}

// Without a date, "10:30" could be hours or minutes, so the seconds are required.
static inline bool parse_time_of_day(Cursor *text, bool has_date, double *seconds) {
    int hour = 0, minute = 0, second = 0;
    if (!parse_hour(text, &hour) || !consume_char(text, ':') ||
        !parse_two_digits(text, 59, &minute))
        return false;
    const bool has_seconds = consume_char(text, ':');
    if (has_seconds ? !parse_two_digits(text, 60, &second) : !has_date)
        return false;
    const double fraction = has_seconds ? parse_fraction(text) : 0;
    *seconds = (hour * 60 + minute - parse_zone(text)) * 60 + second + fraction;
    return true;
}

// The year comes first, so slashes are as unambiguous as dashes.
static inline bool parse_date(Cursor *text, int64_t *days) {
    static const int days_before_month[] = {0,   31,  59,  90,  120, 151, 181,
                                            212, 243, 273, 304, 334, 365};
    enum { DAYS_TO_1970 = 719528 };
    const char delimiter = text->position[4] == '/' ? '/' : '-';
    int century = 0, year = 0, month = 0, day = 0;
    if (!parse_two_digits(text, 99, &century) || !parse_two_digits(text, 99, &year) ||
        !consume_char(text, delimiter) || !parse_two_digits(text, 12, &month) ||
        !consume_char(text, delimiter) || !parse_two_digits(text, 31, &day))
        return false;
    const bool is_leap_year = (year ? year : century) % 4 == 0;
    if (month == 0 || day == 0 ||
        day >
            days_before_month[month] - days_before_month[month - 1] + (is_leap_year && month == 2))
        return false;
    year += 100 * century;
    const int leap_days = (year + 3) / 4 - (year + 99) / 100 + (year + 399) / 400;
    *days = year * 365 + leap_days + days_before_month[month - 1] + (is_leap_year && month > 2) +
            day - 1 - DAYS_TO_1970;
    return true;
}

const char *iso8601_scan(const char *begin, const char *end, char separator, double *seconds) {
    enum { MIN_LENGTH = sizeof "h:mm:ss" - 1 };
    if (end - begin < MIN_LENGTH)
        return nullptr;
    Cursor text = {begin, end, separator};
    const bool has_date = begin[1] != ':' && begin[2] != ':';
    int64_t days = 0;
    if (has_date && !parse_date(&text, &days))
        return nullptr;
    Cursor rest = text;
    double time_of_day = 0;
    if ((!has_date || consume_char(&rest, 'T') || consume_char(&rest, ' ')) &&
        parse_time_of_day(&rest, has_date, &time_of_day))
        text = rest;
    *seconds = (double)(days * SECONDS_PER_DAY) + time_of_day;
    return text.position > begin ? text.position : nullptr;
}
