// The CF calendars of climate models, in which every year has the same number of days.
#pragma once

#include "core/data/axes/axes.h"

// The days in a year of the calendar `name`; 0 for a calendar with leap years.
int calendar_get_year_length(const char *name);

// unit_get_ratio, except that a year and a month have their lengths in the calendar of `axis`.
double axis_get_unit_ratio(const Axis *axis, const char *from, const char *to);
