// Matches one dataset to another by what they declare: orientation, axis names, channel names,
// coordinates, units and bit depth. Second operands and the inputs of a reduction over files all
// pass through dataset_match. docs/operands.md is the user's view.
#pragma once

#include "pipeline/match/types.h"

// Computes the conversion of `other` to the layout of `reference`, or fails with the difference
// that cannot be converted. The main array of `other` must be materialized. The caller frees
// `match` with match_free, even after a failure.
[[nodiscard]] bool dataset_match(const MatchRule *rule, const Dataset *reference,
                                 const Dataset *other, Match *match, Error *err);
void match_free(Match *match);

// Inserts an axis of size 1 into `array`, the reference's main array, for each axis that only the
// other dataset has.
void match_expand_reference(const MatchRule *rule, const Match *match, Array *array);
// Converts a loaded array of the other dataset to the layout of the reference, and to `unit`. If
// the elements change, `array` points to a copy that `storage` owns; the original ones are not
// freed.
[[nodiscard]] bool match_convert_array(const MatchRule *rule, const Match *match, const char *unit,
                                       Array *array, Array *storage, Error *err);
