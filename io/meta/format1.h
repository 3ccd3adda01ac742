// The keys of `meta` that every format 1 file has, which summarize its axes: content, dims, rate,
// start, time_unit and channel_names.
#pragma once

#include "core/data/dataset/dataset.h"

typedef enum { CONTENT_ARRAY, CONTENT_SIGNAL, CONTENT_IMAGE, CONTENT_VOLUME } Content;

typedef struct {
    Content content;
    int dims;       // for CONTENT_ARRAY, the number of non-channel axes; 0 for all
    Axis time_axis; // from rate, start and time_unit
    json_t *names;  // channel names, or nullptr; borrowed
} Summary;

// Returns nullptr if `key` is absent or null, which are equivalent.
json_t *meta_get_field(const json_t *meta, const char *key);
bool meta_fail_field(const char *key, const char *expected, Error *err);

// Adds the summary keys to `meta`, derived from the source axes of `dataset`.
void summary_encode(const Dataset *dataset, json_t *meta);
bool summary_decode(const json_t *meta, Summary *summary, Error *err);

// Returns the `ndim` axes that `summary` implies, for a file that declares none.
Axes summary_get_axes(const Summary *summary, int ndim);
// Returns the minimum number of axes that is consistent with `summary`.
int summary_get_min_ndim(const Summary *summary);
// Whether `axes` have the content and dims of `summary`. A time axis may count as z or as unnamed,
// as in files of version 1.1.0.
bool summary_matches_axes(const Summary *summary, const Axes *axes);
// If the time axis or the names in `summary` differ from the source axes, the summary was edited
// and overrides them. Returns whether the axes changed.
bool summary_override_axes(const Summary *summary, Dataset *dataset);
