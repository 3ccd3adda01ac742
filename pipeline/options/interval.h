// Positions and ranges on an axis: 12, 0.5s:2s, :40Hz.
#pragma once

#include "core/data/axes/coordinates.h"
#include "pipeline/options/option.h"

// Accepts any word as a unit, because a file may declare its unit. Returns false if `text` is not a
// position or a range.
bool scan_interval(const char *text, Interval *interval);

OptionParser parse_range; // Interval: A:B, either of which may be left out
