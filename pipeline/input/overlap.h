// Crops the input and a matched operand to the coordinates that both cover.
#pragma once

#include "pipeline/match/match.h"

// Crops the time axis and, if rule->crops is set, the spatial axes or else the last rule->dims
// axes. `operand` and `storage` are those of match_convert_array. Each offset in `match` is reduced
// to its fractional part. Unless `is_quiet` is set, a warning reports the remaining size.
[[nodiscard]] bool crop_to_overlap(const MatchRule *rule, Match *match, bool is_quiet,
                                   Dataset *input, Array *operand, Array *storage, Error *err);
