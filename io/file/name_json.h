// File names in JSON.
#pragma once

#include <jansson.h>

// Returns a new JSON string. If `name` is not UTF-8, its non-ASCII bytes are escaped as \xNN.
// `name` must be shorter than PATH_MAX.
json_t *file_name_to_json(const char *name);
