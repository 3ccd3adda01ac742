// Times in a marker list of Adobe Audition, whose Time Format column gives their notation.
#pragma once

#include "core/base/error.h"
#include "io/csv/syntax/cell.h"

// Whether `format` is one such as "48000 Hz" or "30 fps", as opposed to "decimal".
bool marker_format_has_rate(Span format);
// Converts a sample count or a timecode to seconds. Fails for any other `format`.
[[nodiscard]] bool marker_time_parse(Span cell, Span format, double *seconds, Error *err);
