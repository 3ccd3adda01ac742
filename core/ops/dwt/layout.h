// The arrays of a discrete wavelet transform, and their shapes.
#pragma once

#include "core/data/dataset/dataset.h"
#include "core/ops/dwt/modes.h"
#include "core/ops/dwt/wavelets.h"

enum {
    DWT_MAX_DIMS = 3,
    DWT_MAX_BANDS = 1 << DWT_MAX_DIMS,
    DWT_MAX_LEVELS = 40,
    DWT_MAX_PACKET_LEVELS = 10,
    DWT_MAX_ARRAYS = 1 << DWT_MAX_PACKET_LEVELS
};

typedef enum { DWT_DECIMATED, DWT_STATIONARY, DWT_STARLET, DWT_PACKETS } DwtKind;

typedef struct {
    const DwtWavelet *wavelet;
    DwtMode mode;
    int dims, levels;
    // Source shape: the last `dims` axes are transformed, and the others are batch axes.
    Shape shape;
    DType dtype; // Source dtype.
    DwtKind kind;
    // Extra samples of a stationary band before and after the source on each axis, last axis first.
    // After trimming, every coefficient is aligned with its sample.
    int64_t margins[DWT_MAX_DIMS][2];
    bool is_trimmed;
} DwtLayout;

// A band's code has a bit for each transformed axis, set if it is high-pass along it; the last axis
// is bit 0. Code 0 of a level is its approximation, which is kept only at the last level. A high
// band of an axis of length 1 is empty under cdf53 and cdf97. A starlet has one detail, code 1.
// Packets have only the last level, whose codes are in order of frequency.
Shape dwt_get_band_shape(const DwtLayout *layout, int level, int code);

int dwt_count_band_codes(const DwtLayout *layout);

typedef struct {
    int level, code;
} DwtBandId;

// Advances `band_id` through the bands in array order, starting from a zeroed value. Returns false
// after the last band.
bool dwt_get_next_band(const DwtLayout *layout, DwtBandId *band_id);
// Returns one bit per level of a packet, set if that level is high-pass. The last level is bit 0.
static inline int dwt_get_packet_path(int code) {
    return code ^ code >> 1; // Decimating a high band reverses its frequency order.
}

typedef struct {
    char text[MAX_NAME];
} DwtBandName;

// "approx", "detail2", "detail2_ad" or "node_aad".
DwtBandName dwt_format_band_name(const DwtLayout *layout, int level, int code);
Array *dwt_find_band(const Dataset *dataset, const DwtLayout *layout, int level, int code);

// Returns the length of the low (`high` = 0) or high (1) band of an axis of `length` samples.
int64_t dwt_get_half_length(const DwtLayout *layout, int64_t length, int high);
// Returns the center of a band's coefficient 0, in source samples, on axis `reverse_axis` (0 is the
// last axis).
double dwt_get_band_center(const DwtLayout *layout, int level, int code, int reverse_axis);
// Returns the coefficient spacing at `level`, in source samples.
double dwt_get_band_step(const DwtLayout *layout, int level);
// Returns the period of the extended source on `reverse_axis`; INT64_MAX if it is not periodic.
int64_t dwt_get_period(const DwtLayout *layout, int reverse_axis);
void dwt_choose_margins(DwtLayout *layout);

// Returns the maximum level count for the source's shape.
int dwt_get_max_levels(const DwtLayout *layout);

// A dataset's transform: {"name": "dwt", "wavelet", "boundary", "levels", "dims", "shape",
// "dtype"}, with "kind" unless it is decimated, and "margins" if it is stationary.
json_t *dwt_layout_describe(const DwtLayout *layout);
bool dwt_layout_read_description(json_t *transform, DwtLayout *layout, Error *err);
// Reads the layout of `dataset`, and checks that every band exists, is real and has the expected
// shape.
bool dwt_layout_read(const Dataset *dataset, DwtLayout *layout, Error *err);
