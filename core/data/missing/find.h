// Detects NaN and infinity.
#pragma once

#include "core/base/device.h"
#include "core/base/error.h"
#include "core/data/array/reals.h"

// Floating-point elements, accessed as real and imaginary components.
typedef struct {
    void *data;
    Precision precision;
    int component_count; // 1 if real, 2 if complex
} Reals;

Reals make_reals(const void *data, DType dtype);

bool is_missing(Reals reals, int64_t element);
// Returns the first missing element in [first, end), or `end`.
int64_t find_missing(Reals reals, int64_t first, int64_t end);
// Like find_missing over [0, count), in parallel. It is for data that should have none.
int64_t find_first_missing(Reals reals, int64_t count);

// Returns whether a search on this thread has seen a value so large that a stage could overflow.
// Until then, results need no overflow check. Each job resets the flag when it starts.
bool get_overflow_risk(void);

enum { OVERFLOW_RISK_EXPONENT = 40 };
void record_overflow_risk(void);
void reset_overflow_risk(void);
// Searches all `count` elements, past any that are missing.
void scan_for_overflow_risk(Reals reals, int64_t count);

// Sets `has_missing` if any of `count` elements on `device` is missing. Also records overflow risk.
[[nodiscard]] bool find_missing_on(Device device, Reals reals, int64_t count, bool *has_missing,
                                   Error *err);
// Searches `count` elements on the GPU for missing values, and for values that risk overflow.
bool gpu_find_missing(Reals reals, int64_t count, bool *has_missing, bool *has_large_values,
                      Error *err);

static inline bool fail_overflow(Precision precision, Error *err) {
    return precision == PRECISION_SINGLE
               ? fail(err, "its values overflow single precision; use --precision double")
               : fail(err, "its values overflow double precision; scale them down");
}
