// Applies the options that declare an input's axes: --axes, --fs, --time-unit, --t0 and --spacing.
#pragma once

#include "pipeline/options/settings.h"

bool describe_input(const char *path, const Settings *settings, Dataset *dataset, Error *err);

// Compares with a relative tolerance of 1e-9, because a rate derived from timestamps has rounding
// error.
bool rates_are_equal(double a, double b);

typedef struct {
    char text[48];
} RateText;

// Returns text such as "1000 Hz" or "4 per year".
RateText format_sample_rate(const Axis *time);
