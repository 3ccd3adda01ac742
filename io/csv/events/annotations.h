// Tables of events and detections: gsig's own, Raven's selection tables and Audacity's labels.
#pragma once

#include <jansson.h>

#include "io/format.h"

// Returns a table for annotations_get_for_file, or nullptr on failure. The caller owns the
// reference. Only `encoding`, `decimal` and `separator` of `options` apply.
[[nodiscard]] json_t *annotations_load(const char *path, const ReadOptions *options, Error *err);

// Returns a new reference to a list of rows: those for the input `path` if `table` has a column
// `file`, and otherwise all. Each row is an object keyed by gsig's column names. A row with times
// is also an event, as in Source, with "unit" if the table declares one.
json_t *annotations_get_for_file(json_t *table, const char *path);
