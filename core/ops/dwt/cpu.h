// The interface between the CPU scheduler (cpu.c) and its kernels (*.simd.c).
#pragma once

#include "core/ops/dwt/plan.h"

enum {
    // Wide enough that memory is read in long runs, narrow enough that a tile's lines stay in L2.
    TILE_PAIRS = 1024,
    // Includes the longest filter's halo and one vector of overrun.
    HALF_LINE_LENGTH = TILE_PAIRS + 96,
    EXTRA_LINES = 4, // Lines in addition to the rule's span.
};

// A range of output pairs of one plane in y and x. An axis that is not split counts samples
// instead, up to 2 * TILE_PAIRS in x.
typedef struct {
    int64_t plane;
    int64_t first_y, end_y, first_x, end_x;
} DwtTile;

typedef struct {
    // `lines` is (span + EXTRA_LINES, 2 * HALF_LINE_LENGTH) finite elements, of the plan's size.
    void (*run_tile)(const DwtPlan *plan, const DwtPass *pass, const DwtTile *tile, void *lines);
} DwtKernels;

// Rows too short for a tile's vectors are processed as strips of equal shape, one strip per SIMD
// lane. A strip is an entire plane, a range of interior rows of a tall plane, or several signals.
typedef struct {
    int64_t count, strips_per_plane;
    int64_t plane_count;         // Planes per strip; more than 1 only for signals.
    int64_t first_y, pair_count; // Start of a plane's first strip, and the pairs in y per strip.
    int64_t cell_count;          // Maximum elements of a strip, as an image or as bands.
    int64_t position_count;      // Maximum positions on one axis, including the filter's halo.
} DwtStrips;

// Each thread needs 2 * `cell_count` vectors, plus this many per position.
enum { STRIP_VECTORS_PER_POSITION = 3 };

typedef struct {
    int lane_count, vector_bytes;
    // Processes one strip per lane, starting at strip `first`.
    void (*run)(const DwtPlan *plan, const DwtPass *pass, const DwtStrips *strips, int64_t first,
                void *memory);
} DwtStripKernels;
