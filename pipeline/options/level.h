// The value of --above, and of threshold's --value. Each parser fills a Level.
#pragma once

#include "core/data/statistics/level.h"
#include "pipeline/options/option.h"

OptionParser parse_level;
OptionParser parse_level_or_otsu;
OptionParser parse_magnitude_level; // not below 0
