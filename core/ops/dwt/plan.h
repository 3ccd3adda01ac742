// A discrete transform as a list of passes over memory, for both back ends.
#pragma once

#include "core/context.h"
#include "core/ops/dwt/layout.h"

// Splits each of `plane_count` images in y, in x or in both; the inverse joins them. A 1-D
// transform filters x only, and the first axis of a 3-D transform is y of (depth, height * width).
typedef struct {
    int64_t plane_count, height, width;
    bool filters_y, filters_x;
    void *image;
    DType image_dtype; // The plan's dtype, or uint8 or uint16 for the first forward pass.
    void *bands[4];    // Indexed by 2 * (high in y) + (high in x).
    int64_t band_height[2], band_width[2]; // low and high; an axis that is not split is all low
} DwtPass;

// On one axis, both directions compute a pair of outputs from a run of inputs. Coefficients are
// indexed as if interleaved: low at even positions, high at odd. The pair starting at 2m +
// `out_shift` depends on the `span` positions from 2m + `in_shift`.
typedef struct {
    DwtScheme scheme;
    DwtMode mode;
    bool inverse;
    int span, in_shift, out_shift;
} DwtRule;

typedef struct {
    DwtRule rule;
    double taps[2][DWT_MAX_TAPS]; // Filter-bank taps for the first and second output of a pair.
    DType dtype;                  // float32 or float64; int32 or int64 for cdf53
    int pass_count;
    DwtPass passes[3 * DWT_MAX_LEVELS]; // in the order in which they run
    Array scratch;                      // the approximations between levels, and halves of volumes
} DwtPlan;

// Addresses on the plan's device.
typedef struct {
    int first_level; // the inverse stops at this level's approximation; 0 is the source
    void *data;
    DType data_dtype;
    void *bands[DWT_MAX_LEVELS + 1][DWT_MAX_BANDS]; // by level and code
} DwtArrays;

typedef struct {
    const DwtLayout *layout;
    const DwtArrays *arrays;
    DType dtype;
    Device device;
    bool inverse;
} DwtRequest;

bool dwt_plan_create(DwtPlan *plan, const DwtRequest *request, Error *err);
void dwt_plan_destroy(DwtPlan *plan);

bool dwt_run_cpu(const DwtPlan *plan, Error *err);
bool dwt_run_cuda(const DwtPlan *plan, Error *err);

// Returns the index of the first sample that coefficient 0 of a filter bank depends on.
int dwt_get_filter_origin(const DwtLayout *layout);

// Returns the number of pairs that cover an axis of `length` samples and `low` low coefficients.
PORTABLE int64_t dwt_count_pairs(const DwtRule *rule, int64_t length, int64_t low) {
    const int64_t output_count = rule->inverse || rule->scheme != SCHEME_FILTERS ? length : 2 * low;
    return (output_count - rule->out_shift + 1) / 2;
}

// JPEG 2000 mirrors the interleaved coefficients. Returns the index of `position` within its band;
// -1 for a zero.
PORTABLE int64_t dwt_mirror_coefficient_index(int64_t position, int64_t length) {
    if (length == 1)
        return position & 1 ? -1 : 0;
    return boundary_map_index(BOUNDARY_REFLECT, position, length) >> 1;
}

// Returns the index of `position` within its band for any `rule`; -1 for a zero. A filter bank
// reads outside its bands only under periodization.
PORTABLE int64_t dwt_get_coefficient_index(const DwtRule *rule, int64_t position, int64_t length,
                                           int64_t low) {
    if (rule->scheme != SCHEME_FILTERS)
        return dwt_mirror_coefficient_index(position, length);
    return boundary_map_index(rule->mode == MODE_PERIODIZATION ? BOUNDARY_PERIODIC : BOUNDARY_ZERO,
                              position >> 1, low);
}
