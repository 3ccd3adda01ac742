// Reads a text table of events with the CSV reader's encodings, dialects and numbers.
#pragma once

#include "io/format.h"

// Appends an object to `row_count` for each event. See annotations.h for the keys.
[[nodiscard]] bool event_table_read(const Input *input, const ReadOptions *options, json_t *rows,
                                    Error *err);

// Sets "time" from "begin" and "duration" from "end", if present. Fails if the duration is
// negative.
[[nodiscard]] bool event_derive_times(json_t *row, Error *err);
