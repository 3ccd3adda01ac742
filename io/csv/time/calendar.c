#include "io/csv/time/calendar.h"

#include <math.h>
#include <time.h>

#include "io/csv/time/iso8601.h"

enum { FIRST_YEAR = 1500, LAST_YEAR = 2300, MONTHS_PER_YEAR = 12 };

// Converts YYYYMMDD or YYYYMM to days since 1970. Returns NaN for an invalid date.
static double convert_date_digits(double number) {
    const double digits = number < 1e6 ? number * 100 + 1 : number;
    if (number != floor(number) || digits < FIRST_YEAR * 1e4 || digits > LAST_YEAR * 1e4)
        return NAN;
    const int date_digits = (int)digits, month = date_digits / 100 % 100 - 1;
    struct tm date = {
        .tm_year = date_digits / 10000 - 1900, .tm_mon = month, .tm_mday = date_digits % 100};
    const double days = (double)timegm(&date) / SECONDS_PER_DAY;
    return date.tm_mon == month ? days : NAN;
}

bool calendar_has_date_digits(const double *numbers, int64_t count) {
    for (int64_t i = 0; i < count; i++)
        if (numbers[i] < FIRST_YEAR * 1e4 || isnan(convert_date_digits(numbers[i])))
            return false;
    return true;
}

// Converts YYYYMMDDhhmm or YYYYMMDDhhmmss to seconds since 1970. Returns NaN for an invalid time.
static double convert_timestamp_digits(double number) {
    const double digits = number < 1e12 ? number * 100 : number;
    const double date = floor(digits / 1e6), time = fmod(digits, 1e6);
    const double hours = floor(time / 1e4), minutes = floor(fmod(time, 1e4) / 100);
    const double seconds = fmod(time, 100);
    if (number != floor(number) || date < FIRST_YEAR * 1e4 || hours > 24 || minutes > 59 ||
        seconds > 59)
        return NAN;
    return convert_date_digits(date) * SECONDS_PER_DAY + hours * 3600 + minutes * 60 + seconds;
}

bool calendar_convert_timestamp_digits(double *numbers, int64_t count) {
    for (int64_t i = 0; i < count; i++)
        if (isnan(convert_timestamp_digits(numbers[i])))
            return false;
    for (int64_t i = 0; i < count; i++)
        numbers[i] = convert_timestamp_digits(numbers[i]);
    return true;
}

Calendar calendar_convert_date_numbers(double *numbers, int64_t count) {
    // The spreadsheet serial days of 1927 to 2119.
    const double first_day = 1e4, last_day = 8e4, spreadsheet_1970 = 25569;
    bool are_date_digits = true, are_serial_days = true;
    for (int64_t i = 0; i < count && (are_date_digits || are_serial_days); i++) {
        are_date_digits = are_date_digits && !isnan(convert_date_digits(numbers[i]));
        are_serial_days &= numbers[i] >= first_day && numbers[i] <= last_day;
    }
    for (int64_t i = 0; are_date_digits && i < count; i++)
        numbers[i] = convert_date_digits(numbers[i]);
    return (Calendar){are_date_digits || are_serial_days ? SECONDS_PER_DAY : 0,
                      are_serial_days ? spreadsheet_1970 : 0};
}

bool calendar_has_integer_days(const double *seconds, int64_t count) {
    int64_t i = 0;
    while (i < count && fmod(seconds[i], SECONDS_PER_DAY) == 0)
        i++;
    return i == count;
}

// The day of the month may vary slightly, so that the first, middle or last days all qualify.
bool calendar_fit_monthly_timing(const Calendar *calendar, const double *timestamps, int64_t count,
                                 Timing *timing) {
    enum { MAX_DAY_SPREAD = 3 };
    int64_t first_month = 0, month_step = 0;
    int min_day = 31, max_day = 1;
    for (int64_t i = 0; i < count; i++) {
        const double seconds = (timestamps[i] - calendar->epoch_offset) * calendar->unit_seconds;
        struct tm date;
        if (!(fabs(seconds) < 1e13) || !gmtime_r(&(time_t){(time_t)seconds}, &date))
            return false;
        const int64_t month = (date.tm_year + (int64_t)1900) * MONTHS_PER_YEAR + date.tm_mon;
        first_month = i == 0 ? month : first_month,
        month_step = i == 1 ? month - first_month : month_step;
        min_day = date.tm_mday < min_day ? date.tm_mday : min_day;
        max_day = date.tm_mday > max_day ? date.tm_mday : max_day;
        if (month != first_month + i * month_step || (i > 0 && month_step < 1) ||
            max_day - min_day > MAX_DAY_SPREAD)
            return false;
    }
    *timing = (Timing){(double)MONTHS_PER_YEAR / (double)month_step,
                       (double)first_month / MONTHS_PER_YEAR};
    return true;
}
