// Updating the keywords that map pixels to world coordinates, after a crop or a change of step.
#pragma once

#include "io/fits/axes.h"

// Returns whether `card` is part of the pixel-to-world mapping.
bool wcs_is_coordinate_card(const char *card);
// Whether the primary WCS has a keyword for the axis.
bool wcs_describes_axis(const json_t *cards, int number);

// Edits `cards` in place so that each pixel of `grid` retains its coordinates. Requires that
// wcs_remove_stale_cards has run.
void wcs_resample(json_t *cards, const FitsGrid *grid);

// Removes the cards that wcs_resample cannot update, and those that refer to another HDU. Adds
// each of their keywords to the JSON object `removed`, as a key.
void wcs_remove_stale_cards(json_t *cards, const FitsGrid *grid, json_t *removed);

// Returns whether `card` is a SIP coefficient. If so, sets `axis` to 1 or 2, and `powers` to the
// exponents of u and v.
bool wcs_parse_sip_term(const char *card, int *axis, int powers[2]);
