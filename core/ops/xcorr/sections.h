// Correlation by cross-spectra. B is divided into sections, each is transformed together with the
// part of A that it overlaps, and their cross-spectra are summed before one inverse transform. A
// small lag range therefore needs only short FFTs for any data length. Two real sections are packed
// as the real and imaginary parts of one complex block.
#pragma once

#include "core/ops/xcorr/pairs.h"

typedef struct {
    int64_t block[AXES], length[AXES], count[AXES];
    int64_t origin[AXES]; // the lag at point 0 of the result's block
    int64_t step_count;   // blocks of each operand, for each plane
    bool whitens;         // for phat, with one section
    double fmin, fmax;    // its band, in cycles per sample along one axis; 0 for no bound
} Sections;

// Returns whether the CPU folds the block to half its length (core/ops/xcorr/cpu_blocks.h). Folding
// shifts the frequency bins, which phat does not allow.
PORTABLE bool sections_can_fold(const Pairs *pairs, const Sections *sections) {
    return pairs->component_count == 1 && !sections->whitens &&
           xcorr_count_elements(sections->count) == 1 && sections->block[AXIS_LAST] % 2 == 0;
}

// Point x of a row of a block is element start + x of the plane for first <= x < end, else zero.
typedef struct {
    int64_t start, first, end;
} RowSpan;

// The element of a plane at point 0 of a section's block.
typedef struct {
    int64_t position[AXES];
    bool is_b, exists; // `exists` is false for the section after the last
} SectionCorner;

PORTABLE SectionCorner get_section_corner(const Sections *sections, bool is_b, int64_t section) {
    SectionCorner corner;
    for (int axis = AXIS_LAST; axis >= 0; section /= sections->count[axis--])
        corner.position[axis] = section % sections->count[axis] * sections->length[axis] +
                                (is_b ? 0 : sections->origin[axis]);
    corner.is_b = is_b, corner.exists = !section;
    return corner;
}

PORTABLE RowSpan get_row_from_corner(const Pairs *pairs, const Sections *sections,
                                     const SectionCorner *corner, int64_t z, int64_t y) {
    const int64_t *size = corner->is_b ? pairs->b : pairs->a;
    const int64_t *extent = corner->is_b ? sections->length : sections->block;
    const int64_t block_index[AXES] = {z, y, 0};
    const int64_t position[AXES] = {corner->position[0] + z, corner->position[1] + y,
                                    corner->position[AXIS_LAST]};
    bool is_inside = corner->exists;
    for (int axis = 0; axis < AXIS_LAST; axis++)
        is_inside &=
            block_index[axis] < extent[axis] && position[axis] >= 0 && position[axis] < size[axis];
    const RowSpan span = {
        (position[0] * size[1] + position[1]) * size[AXIS_LAST] + position[AXIS_LAST],
        max64(0, -position[AXIS_LAST]),
        is_inside ? min64(extent[AXIS_LAST], size[AXIS_LAST] - position[AXIS_LAST]) : 0};
    return span;
}

PORTABLE RowSpan get_section_row(const Pairs *pairs, const Sections *sections, bool is_b,
                                 int64_t section, int64_t row) {
    const SectionCorner corner = get_section_corner(sections, is_b, section);
    return get_row_from_corner(pairs, sections, &corner, row / sections->block[1],
                               row % sections->block[1]);
}

// With phat, a bin whose power is below this fraction of its operand's energy is rounding error,
// and has no valid phase.
#define EMPTY_BIN 1e-26

PORTABLE bool bin_is_in_band(const Sections *sections, int64_t bin) {
    const int64_t size = sections->block[AXIS_LAST];
    const double frequency = (double)min64(bin, size - bin) / (double)size, tolerance = 1e-12;
    return frequency >= sections->fmin * (1 - tolerance) &&
           (sections->fmax == 0 || frequency <= sections->fmax * (1 + tolerance));
}
