// An operator whose output at each position depends only on the input near it. It declares that
// neighbourhood and computes one tile; core/data/lazy/executor.h does the rest.
#pragma once

#include "core/data/array/boundary.h"
#include "core/data/lazy/region.h"

// Along one axis, outputs [i, j) * output_step depend on the inputs from i * input_step - before up
// to j * input_step + after.
typedef struct {
    int64_t before, after;
    int64_t output_step, input_step;
} Halo;

// Whether an output tile may, or must, be the memory of its input tile.
typedef enum { IN_PLACE_NEVER, IN_PLACE_ALLOWED, IN_PLACE_ALWAYS } InPlace;

// The base struct of an operator: the first member of its implementation, which is from
// memory_alloc.
typedef struct LocalOperator LocalOperator;
struct LocalOperator {
    // Computes `output` from `input`. The input covers the halo, but stops at the array's edges,
    // where the operator applies its boundary. Only a periodic input may continue past them.
    // nullptr leaves an in-place tile as it is.
    bool (*compute_tile)(LocalOperator *self, const Tile *input, const Tile *output, Error *err);
    // Optional: releases what the operator owns, but not its struct.
    void (*destroy)(LocalOperator *self);
    // Optional: changes `length` from that of a stream that has just ended to that of the output.
    bool (*convert_length)(const LocalOperator *self, int64_t *length, Error *err);
    // Set by an operator whose values depend on the tile boundaries. Its tiles then lie on a fixed
    // grid, with one plane of `plane_dims` axes in each. Returns whether a tile of shape `input`
    // fits in memory, in addition to `layer_bytes` of output.
    bool (*fits_memory)(const LocalOperator *self, const Shape *input, int64_t layer_bytes);
    int plane_dims;

    Device device; // of the input and output tiles
    DType input_dtype, output_dtype;
    Shape output_shape;   // the input is broadcast along its absent and size-1 axes
    Halo halos[MAX_DIMS]; // index 0 is the last axis
    Boundary boundary;
    InPlace in_place; // requires equal dtypes and shapes
};

// Allocates a zeroed struct of `size` bytes that begins with an in-place operator, which keeps the
// shape of `array` and has no halo. Returns nullptr on failure.
[[nodiscard]] void *local_create(int64_t size, const Array *array, DType dtype, Device device,
                                 Error *err);
void local_destroy(LocalOperator *local);

// Returns the box of `input` that the operator needs to compute the box `output`.
Box local_get_input_box(const LocalOperator *local, const Shape *input, const Box *output);
// Returns the largest shape of such a box, for an output box of shape `output` at any position.
Shape local_get_input_shape(const LocalOperator *local, const Shape *input, const Shape *output);
// Returns the maximum overlap of consecutive input boxes along the axis at `reverse_index`.
int64_t local_get_overlap(const LocalOperator *local, const Shape *input, int reverse_index);
