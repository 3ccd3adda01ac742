// The axes of time-frequency results, whose rows are frequencies and whose columns are times.
#pragma once

#include "core/data/dataset/dataset.h"

// Returns a frequency axis whose unit is the reciprocal of the unit of `time`.
Axis make_frequency_axis(const Axis *time, CoordinateKind positions);
// Returns the value axis of `quantity` after a unit-gain transform of `signal`. A magnitude keeps
// the signal's unit.
ValueAxis make_value_axis(const ValueAxis *signal, Quantity quantity);
// Returns the quantity that the "values" key of the dataset's transform names.
Quantity transform_get_quantity(const Dataset *dataset);

typedef struct {
    const char *name; // the array of coefficients
    ValueAxis values;
    CoordinateKind positions; // of the frequency axis
    int64_t step;             // samples from one column to the next
    bool has_two_planes;
} TimeFrequency;

// Records in a new transform that its frequencies are per unit of length, if they are. Those of a
// file without this record are per sample along an axis of space.
void time_frequency_record_spacing(Dataset *dataset);
// Assigns the axes of the array `layout->name` and its auxiliary arrays, from the source axes.
void time_frequency_assign_axes(Dataset *dataset, const TimeFrequency *layout);
// Updates the source axes and the transform's "samples" after a cut of the main array.
void time_frequency_update_after_cut(Dataset *dataset, int64_t step, bool has_two_planes);
// Derives the input's shape from the array `name` and the transform's "samples".
Shape time_frequency_get_source_shape(const Dataset *dataset, const char *name,
                                      bool has_two_planes);
// Returns the integer `key` of the transform's description, or 1 if it is missing or below 1.
int64_t transform_get_count(const Dataset *dataset, const char *key);
