// Sentinel values that denote missing data.
#pragma once

#include "core/data/dataset/dataset.h"
#include "pipeline/options/settings.h"

// Replaces the no-data value, from --nodata or else from the file, with NaN.
bool apply_nodata(const Settings *settings, Dataset *dataset, Error *err);
