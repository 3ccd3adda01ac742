// Monthly, seasonal and yearly times in any CF calendar.
#pragma once

#include "io/csv/time/timestamps.h"

// Returns whether `values`, in `units` such as "days since 1850-01-01", have a constant step in
// months. If so, sets `timing` in years. `count` must be at least 2.
bool netcdf_find_monthly_timing(const char *units, const char *calendar, const double *values,
                                int64_t count, Timing *timing);
