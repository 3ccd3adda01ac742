// The JSON that describes the arrays of an npz or a MAT file. See docs/coefficient-file.md.
#pragma once

#include "core/data/dataset/dataset.h"

// Returns ASCII JSON, which the caller frees, or nullptr on failure.
char *meta_encode(const Dataset *dataset, Error *err);
// Like meta_encode, with an additional format-specific `key`.
char *meta_encode_with_key(const Dataset *dataset, const char *key, json_t *value, Error *err);
// A new list of the names of a table's columns; nullptr for any other dataset.
json_t *meta_list_columns(const Dataset *dataset);

// A decoded meta, which is read before the arrays that it describes.
typedef struct {
    char main[MAX_NAME]; // empty if there is no meta
    json_t *json;        // owned
} Meta;

// Whether `text` is gsig's meta. Other programs also name an array `meta`.
bool meta_is_gsig_json(const char *text);
bool meta_decode(const char *text, Meta *meta, Error *err);
// Call after `dataset` has its arrays. Orders a table's columns, and restores the axes, source and
// transform. `dataset->main` is negative if the main array is missing. `file` is the file name, for
// warnings.
bool meta_apply(const Meta *meta, const char *file, Dataset *dataset, Error *err);

// The part of meta_apply that restores `dataset->source`, without arrays or axes.
void meta_restore_source(const Meta *meta, Dataset *dataset);
// Flags `array` as having missing values if "gaps" in `meta` lists `key`.
void meta_restore_missing_flags(const json_t *meta, const char *key, Array *array);
