// Policies for NaN and infinity in an input: reject them, fill them, or keep them as missing
// values.
#pragma once

#include "core/data/dataset/select.h"

typedef enum { MISSING_REJECT, MISSING_ZERO, MISSING_INTERPOLATE, MISSING_KEEP } MissingPolicy;

// In MissingPolicy's order, ending in nullptr.
extern const char *const missing_names[];

// Fails at the first missing value, and reports its position in the input from which `origin` was
// selected. A lazy array is not loaded: it fails later, when that value is read.
bool missing_reject(Dataset *dataset, const Selection *origin, Error *err);

// Loads the arrays, and adds the number of replaced values to `filled_count`. Interpolation is
// linear along the last axis, and repeats the nearest value at the ends. A row with no finite value
// is interpolated between its neighbours along the other `dims` axes. MISSING_KEEP writes NaN.
bool missing_fill(Dataset *dataset, MissingPolicy policy, int dims, int64_t *filled_count,
                  Error *err);

// Applies MISSING_KEEP to one floating-point array.
bool missing_convert_to_nan(Array *array, Error *err);

// Replaces `value` with NaN in the main array, which then becomes floating point. If
// `is_per_pixel`, does so only where every element along the first axis equals `value`.
bool missing_replace_nodata(Dataset *dataset, double value, bool is_per_pixel, Error *err);

// If `array` may have missing values, counts them and updates its flags. An array that has any is
// loaded on the host, unless it stays lazy.
bool missing_count_values(Array *array, int64_t *count, Error *err);

// Fails if a stage's result is not finite: now or, for a lazy array, when it is read.
bool missing_reject_overflow(Dataset *dataset, Error *err);
