// The rule that two datasets are matched by, and the conversion that results.
#pragma once

#include "core/data/dataset/dataset.h"

typedef enum {
    MATCH_ELEMENTS, // element by element, with broadcasting
    MATCH_STACK,    // element by element, as repeated measurements of one quantity
    MATCH_LAGS,     // the last `dims` axes slide against each other
    // Like MATCH_LAGS, but the other dataset holds weights, and only its steps are checked.
    MATCH_KERNEL,
} MatchMode;

typedef struct {
    MatchMode mode;
    const char *reference_name, *other_name; // for messages
    int dims;
    bool is_same_source;       // both come from one array, so only their axes are paired
    bool pairs_batch_by_index; // batch axes pair from the last, whatever their names
    bool pairs_channels_by_index;
    bool allows_other_channels;  // channels pair by index if the two have no name in common
    bool ignores_time_origin;    // both start at the same time
    bool ignores_epoch;          // times count from one epoch, whatever their files declare
    bool ignores_space_origin;   // both start at the same position
    bool crops;                  // the caller crops both to their overlap, in time and in space
    bool skipped_axes[MAX_DIMS]; // the reference's axes whose elements are not paired
} MatchRule;

// One axis of the result.
typedef struct {
    int reference_axis, other_axis; // -1 for a dataset that lacks it
    bool is_reversed;               // the other dataset runs in the opposite direction
    int64_t *indices; // the other's index for each of the reference's, or nullptr; owned
    int64_t index_count;
    double offset;   // by how many elements the other, once converted, starts after the reference
    bool has_offset; // Both datasets declare an origin, and the rule does not ignore it.
} AxisMatch;

typedef struct {
    int ndim;
    AxisMatch axes[MAX_DIMS];
    // The main arrays' shapes and axes, without elements. Those of `other` are reoriented.
    Array reference, other;
    bool is_georeferenced[MAX_DIMS]; // the reference's axes on which headers locate the other
} Match;

typedef struct {
    char text[MAX_DIMS * 48];
} LayoutText;

// Returns text such as "(channel 2, time 600)".
LayoutText format_layout(const Array *array);
