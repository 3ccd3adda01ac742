// The last rows of a transform, left on their coarse grids for a kernel that interpolates them.
// They are stored in the output memory of those rows, in a layout that depends only on the levels
// and the window.
#pragma once

#include "core/ops/cwt/plan.h"

typedef struct {
    Track track;   // Positions of the columns on the grid.
    int64_t start; // Output index of the first tap of cell 0 in the first row.
    int pitch, first_row;
} CwtCoarseLevel;

typedef struct {
    int level_count; // 0 if all rows were written at full resolution.
    const void
        // Device pointer to the scale of the values and the sign of their imaginary parts.
        *scale_and_sign;
    CwtCoarseLevel levels[CWT_MAX_LEVELS];
} CwtCoarseRows;
