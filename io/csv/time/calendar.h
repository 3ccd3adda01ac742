// Calendar timestamps, whose months and years vary in length.
#pragma once

#include "io/csv/time/timestamps.h"

typedef struct {
    double unit_seconds; // seconds per count; 0 if the timestamps are not dates
    double epoch_offset; // count at 1970-01-01
} Calendar;

// Recognises YYYYMMDD or YYYYMM, which it converts in place to days since 1970, and spreadsheet
// serial days. `unit_seconds` is 0 for any other `numbers`.
Calendar calendar_convert_date_numbers(double *numbers, int64_t count);

// Whether every number is a date of eight digits, such as 20240331.
bool calendar_has_date_digits(const double *numbers, int64_t count);
// If every number is written as 202403311200 or 20240331120000, converts them to seconds since 1970
// and returns true.
bool calendar_convert_timestamp_digits(double *numbers, int64_t count);

bool calendar_has_integer_days(const double *seconds, int64_t count);

// Whether the dates have a constant step of an integer number of months. If so, sets `timing`, in
// years.
bool calendar_fit_monthly_timing(const Calendar *calendar, const double *timestamps, int64_t count,
                                 Timing *timing);
