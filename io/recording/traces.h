// Channel selection for files in which each channel has its own sample rate.
#pragma once

#include "io/format.h"

typedef struct {
    json_t *name; // borrowed
    double rate;
    bool has_triggers;
} Trace;

// Selects the traces of --channel, or else those with the highest rate, and warns of the others.
// Triggers are selected only by --channel, or if there is nothing else. Adds the dataset's array,
// with axes but no length. The caller frees `selection->channels`.
[[nodiscard]] Array *traces_select(const Trace *traces, int64_t count, const Input *input,
                                   const ReadOptions *options, Dataset *dataset,
                                   Selection *selection, Error *err);

// Decodes a Latin-1 header field without its padding. Returns a new reference, or nullptr on
// failure.
json_t *decode_header_text(const char *field, size_t size, Error *err);
