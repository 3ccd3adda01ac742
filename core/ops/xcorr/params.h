// The parameters of the xcorr stage.
#pragma once

#include "core/data/dataset/operand.h"
#include "core/ops/conv/params.h"

enum { XCORR_MAX_DIMS = 3 };

// Returns the role of the lag axis `reverse_index` from the last. The array that lists the lags is
// named after the role.
static inline Role xcorr_get_lag_role(int dims, int reverse_index) {
    return dims == 1 ? ROLE_LAG : (Role)(ROLE_LAG_X - reverse_index);
}

typedef enum {
    NORMALIZE_NONE,
    NORMALIZE_BIASED,   // by the longer operand's length, along each axis
    NORMALIZE_UNBIASED, // by the overlap
    NORMALIZE_COEFF,
    NORMALIZE_ZNCC,
    NORMALIZE_PHAT,    // in a DFT whose length is the first 2^a 3^b 5^c from N + K - 1 on
    NORMALIZE_PEARSON, // over the overlap, excluding missing values
} Normalization;

// In Normalization's order, ending in nullptr.
extern const char *const normalization_names[];

// Requests a displacement field if `window` is not 0. The caller sets all fields.
typedef struct {
    int64_t window, search, overlap, pass_count;
    double min_ratio; // of a valid vector's peak to its second peak
    double rate;      // frames for each `time_unit`; 0 if it is not known
    char time_unit[MAX_UNIT];
    bool is_grid_output;
} FlowParams;

typedef struct {
    // The operand B, in memory and finite, of any dtype; nullptr for an autocorrelation. Its last
    // axes are correlated, and its leading axes broadcast against the input's, as in NumPy.
    const Array *other;
    const char *other_name;      // for messages
    const double *other_offsets; // Operand.offsets, or nullptr
    ConvMode mode;
    bool has_max_lag;
    Measure max_lag; // along each axis
    Normalization normalization;
    ConvMethod method;
    double fmin, fmax;             // for phat, in cycles per sample; 0 for no bound
    bool finds_peak, is_absolute;  // `absolute` selects the largest magnitude
    bool is_default_normalization; // enables corrections where pearson is known to fail
    FlowParams flow;
} XcorrParams;
