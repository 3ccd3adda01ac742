// The layout of a small pair in cache or shared memory for the direct sum: B, and the zero-padded
// part of A that it overlaps.
#pragma once

#include "core/context.h"
#include "core/ops/xcorr/pairs.h"

enum {
    TAP_GROUP = 4,    // rows of B are padded to a multiple of it
    UNIT_COLUMNS = 8, // outputs that a GPU thread sums at once
    SMALL_THREADS = 256,
};

typedef struct {
    int span[AXES];                        // size of the padded A; the last entry is the row pitch
    int data_start[AXES], data_size[AXES]; // the offset and the size of A's data in it
    int taps;                              // the pitch of B's rows
    int a_size, b_size;                    // elements

    // GPU only. A block of `thread_count` threads processes one pair. A unit is UNIT_COLUMNS
    // outputs. The threads that share a unit each sum every `row_partition_count`-th row of B, and
    // one of `tap_partition_count` ranges of its taps.
    int unit_count, thread_count, row_partition_count, tap_partition_count;
    int sums_size;
} SmallLayout;

// Returns false if the pair is complex or does not fit.
bool small_layout_plan(const Pairs *pairs, const Context *context, SmallLayout *layout);
