// The value of --channel: a comma-separated list of one-based numbers, ranges and names.
#pragma once

#include "core/data/dataset/select.h"
#include "pipeline/options/option.h"

// Validates the syntax, which needs no input. The field is a const char *.
OptionParser parse_channels;

// Allocates selection->channels, which the caller frees with memory_free, even after a failure.
bool channels_resolve(const char *list, const Dataset *dataset, Selection *selection, Error *err);
