#pragma once

#include "io/format.h"

bool mseed_read(Input *input, const ReadOptions *options, Dataset *dataset, Error *err);
