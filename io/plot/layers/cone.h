// The cone of influence: an outlined, translucent overlay on the region of a scalogram with edge
// effects.
#pragma once

#include "io/plot/layout/layout.h"

typedef struct {
    Range band;     // the range of the frequency axis; set by the caller
    double *limits; // (count): frequencies, from a panel's left edge to its right
    int64_t count;
} Cone;

// Decimates `coi` to the resolution of the layout's panels. Consumes `coi`.
bool cone_read(Cone *cone, Array *coi, const FigureLayout *layout, Error *err);
// Draws on every panel.
bool cone_draw(const Cone *cone, FigureLayout *layout, Error *err);
void cone_free(Cone *cone);
