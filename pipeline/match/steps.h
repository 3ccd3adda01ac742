// The steps of dataset_match, in their order.
#pragma once

#include "pipeline/match/types.h"

typedef struct {
    const MatchRule *rule;
    const Dataset *reference, *other;
    Match *match;
} MatchContext;

// Renames the axes of match->other after the reference's parallel ones, and gives them coordinates
// in the reference's frame. Does nothing unless both datasets have an affine.
[[nodiscard]] bool match_orientation(const MatchContext *context, Error *err);
// Like match_orientation, for GeoTIFF tags or a FITS WCS. Fails unless the grids differ only by a
// translation, a reflection or a multiple of 90 degrees.
[[nodiscard]] bool match_projection(const MatchContext *context, Error *err);
// Sets match->ndim, and the axis indices of match->axes.
[[nodiscard]] bool match_axis_names(const MatchContext *context, Error *err);
// These two functions require an `axis` that both datasets have.
[[nodiscard]] bool match_channel_names(const MatchContext *context, AxisMatch *axis, Error *err);
[[nodiscard]] bool match_coordinates(const MatchContext *context, AxisMatch *axis, Error *err);
// Fails if the values are in units or bit depths that cannot be converted.
[[nodiscard]] bool match_values(const MatchContext *context, Error *err);

// Fails if two channels of one name differ in unit. `indices` may be nullptr for the same order.
[[nodiscard]] bool check_channel_units(const MatchContext *context, const json_t *reference,
                                       const json_t *other, const int64_t *indices, Error *err);

// The name of the axis's NetCDF dimension, or nullptr.
static inline const char *axis_get_dimension_name(const Axis *axis) {
    return json_string_value(json_object_get(axis->dimension, "name"));
}

// Returns whether `name` is a generated channel name, such as "ch2".
bool is_default_channel_name(const char *name);
