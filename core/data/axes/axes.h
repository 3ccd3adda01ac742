// The meaning of an array's axes and values. Zero-initialised Axes have no roles or units.
#pragma once

#include <stdint.h>

#include "core/base/error.h"
#include "core/data/axes/units.h"

enum { MAX_DIMS = 8 };

typedef enum {
    ROLE_NONE,
    ROLE_TIME,
    ROLE_FREQ,
    ROLE_LAG,
    ROLE_LAG_Z,
    ROLE_LAG_Y,
    ROLE_LAG_X,
    ROLE_Z,
    ROLE_Y,
    ROLE_X,
    ROLE_CHANNEL,
    ROLE_SEGMENT,
    ROLE_KERNEL,
    ROLE_FILE,
} Role;

// In Role's order, ending in nullptr.
extern const char *const role_names[];

// A stage operates on axes of one family together.
typedef enum { FAMILY_UNNAMED, FAMILY_TIME, FAMILY_LAG, FAMILY_SPACE, FAMILY_BATCH } AxisFamily;

AxisFamily role_get_family(Role role);

// Non-uniform coordinates are stored in the dataset's array that is named after the axis's role.
typedef enum { COORDINATES_UNIFORM, COORDINATES_EXPLICIT, COORDINATES_LOGARITHMIC } CoordinateKind;

// The coordinate of element i is start + p * step / rate, where p is i or entry i of the coordinate
// array. Time uses `rate` and space uses `step`, so that each is exact in its customary form.
typedef struct {
    Role role;
    CoordinateKind positions;
    char unit[MAX_UNIT]; // empty for samples
    double start;
    double step, rate;     // 0 means 1; a spatial step may be negative
    struct json_t *labels; // a string for each element, or nullptr; the dataset owns them
    struct json_t
        *dimension;       // NetCDF metadata or nullptr, owned by the dataset: see io/netcdf/axes.c
    bool is_unit_assumed; // the unit is seconds by default, and was not declared
} Axis;

typedef enum {
    QUANTITY_PLAIN,
    QUANTITY_MAGNITUDE,
    QUANTITY_POWER,
    QUANTITY_DECIBELS,
    QUANTITY_PHASE,
    QUANTITY_COHERENCE, // from 0 to 1
} Quantity;

// In Quantity's order, ending in nullptr.
extern const char *const quantity_names[];

typedef struct {
    Quantity quantity;
    char unit[MAX_UNIT];
    struct json_t *labels; // a list with the name of a single channel; the dataset owns it
} ValueAxis;

typedef struct {
    int ndim;
    Axis items[MAX_DIMS];
    ValueAxis values;
} Axes;

// Copies `name` to `unit`, and truncates it if it is too long.
void unit_set(char unit[MAX_UNIT], const char *name);

// If `rate` is 0, the axis has no unit and counts samples.
Axis make_time_axis(double rate, const char *unit);

static inline double axis_get_coordinate(const Axis *axis, double position) {
    return axis->start + position * (axis->step ? axis->step : 1) / (axis->rate ? axis->rate : 1);
}

// Returns the distance between elements, in the axis's unit or, without one, in source samples.
double axis_get_step(const Axis *axis);
// Return that step and its reciprocal, or 1 for an axis with no unit.
double axis_get_spacing(const Axis *axis);
double axis_get_rate(const Axis *axis);
// Returns the unit, or "samples" if there is none.
const char *axis_get_unit_name(const Axis *axis);
// Updates the coordinates so that element i is the previous element first + i * stride.
void axis_resample(Axis *axis, double first, double stride);
// Maps an axis to the axis that it was cut from: element i is the original's first + i * stride.
typedef struct {
    double first, stride;
} Sampling;

// If the units of `axis` and `origin` are incompatible, assumes a stride of 1.
Sampling axis_get_sampling(const Axis *axis, const Axis *origin);

// Converts `length` to a number of elements; a value with no unit is one already. Fails if the unit
// of `length` is incompatible with that of `axis`.
bool axis_convert_length(const Axis *axis, Measure length, double *count, Error *err);
// Like axis_convert_length, rounded to an integer of at least 1. A `length` of 0 gives
// `default_count`.
bool axis_convert_to_samples(const Axis *axis, Measure length, int64_t default_count,
                             int64_t *sample_count, Error *err);
// Converts `frequency` to cycles per unit of `axis`; a value with no unit is unchanged.
bool axis_convert_frequency(const Axis *axis, Measure frequency, double *cycles, Error *err);

// Returns the axis at `reverse_index` (0 is the last), or an unnamed axis if it is out of range.
const Axis *axes_get_from_end(const Axes *axes, int reverse_index);
// Returns the index of the last axis with `role`, or -1.
int axes_find(const Axes *axes, Role role);
// Returns the family of the last axis.
AxisFamily axes_get_family(const Axes *axes);
// Returns how many axes a stage operates on by default: the trailing axes of one family.
int axes_count_operation_dims(const Axes *axes);
// Return whether those are at least two spatial axes, and whether they are three.
bool axes_are_spatial_grid(const Axes *axes);
bool axes_are_volume(const Axes *axes);

// Return `ndim` axes that end in `time`, or in `dims` spatial axes. If any remain, the first is the
// channel axis.
Axes make_signal_axes(int ndim, Axis time);
Axes make_spatial_axes(int ndim, int dims);

// Requires axes->ndim < MAX_DIMS.
void axes_insert(Axes *axes, int axis_index, Axis axis);
void axes_remove(Axes *axes, int axis_index);
// Converts every spatial axis with a compatible unit to the unit of the last axis.
void axes_unify_spatial_units(Axes *axes);
