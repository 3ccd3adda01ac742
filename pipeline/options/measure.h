// Options whose number may have a unit: 0.2s, 5kHz, 2mm, 4um2.
#pragma once

#include "core/data/axes/units.h"
#include "pipeline/options/option.h"

// Parses a number and an optional known unit at `*cursor`, and advances `*cursor` past them.
bool scan_measure(const char **cursor, Measure *measure);
// Returns whether `measure` has no unit, or a unit of `dimension`.
bool measure_has_dimension(Measure measure, Dimension dimension);
// Returns whether `measure` has a unit of known dimension, such as time or length.
bool measure_is_extent(Measure measure);

// Each fills a Measure.
OptionParser parse_time;                  // of any sign
OptionParser parse_offset;                // a time from 0
OptionParser parse_duration;              // a time above 0
OptionParser parse_frequency;             // above 0; with a unit, it becomes Hz
OptionParser parse_distance;              // samples from 1, or a time, a length or a bandwidth
OptionParser parse_non_negative_distance; // like parse_distance, but accepts 0
