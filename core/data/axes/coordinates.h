// Lookup of axes by name, and of element indices by coordinate.
#pragma once

#include "core/data/dataset/dataset.h"

// Finds an axis by its role, its name in the file, or its NumPy-style index. Unnamed axes match the
// names that tables give them. Returns -1 if none matches.
int axes_find_by_name(const Axes *axes, const char *name);
// Like axes_find_by_name, but fails with a message that lists the axes.
bool axes_require(const Axes *axes, const char *name, int *axis_index, Error *err);

typedef struct {
    char text[MAX_NAME];
} AxisName;

// Returns a name that axes_find_by_name resolves to `axis_index`.
AxisName axes_get_name(const Axes *axes, int axis_index);

typedef struct {
    Axis axis;
    AxisName name;
    int64_t count;
    const Array *list;               // the materialized coordinate array, or nullptr
    const json_t *nonuniform_values; // or else the non-uniform coordinates of a NetCDF file
    char unit[MAX_UNIT];
} Coordinates;

// Describes one axis of `array`, and loads its coordinate array if it has one. `self` borrows from
// `dataset`.
bool coordinates_init(Coordinates *self, const Dataset *dataset, const Array *array, int axis_index,
                      Error *err);
// Batch axes, such as channels, are numbered from 1 unless they have a unit.
double coordinates_get(const Coordinates *self, int64_t index);
// Interpolates the coordinate at a fractional `position`.
double coordinates_interpolate(const Coordinates *self, double position);

// Copies the axes of `array`. Explicit frequencies that are evenly spaced become a uniform axis, so
// that a width in hertz can be converted to elements.
bool axes_make_uniform(const Dataset *dataset, const Array *array, Axes *axes, Error *err);

// The half-open range A:B, or one position. A number with no unit is an index, as in NumPy, except
// that batch axes count from 1, a frequency is a coordinate, and a lag is in samples.
typedef struct {
    Measure low, high;
    bool has_low, has_high, is_range;
    bool is_coordinate; // a number with no unit is a coordinate, in the axis's unit
    const char *text;   // as the user wrote it
} Interval;

// A selection of elements along one axis.
typedef struct {
    int64_t first, count;
    int64_t *indices; // (count), or nullptr if consecutive; from memory_alloc
} IndexRange;

// Selects the element nearest to a position, or the elements in a range. The range may extend
// beyond the axis unless `requires_inside`. Fails if nothing is selected.
bool coordinates_find(const Coordinates *self, const Interval *interval, bool requires_inside,
                      IndexRange *range, Error *err);
// Replaces consecutive `indices` with `first` and `count`, and frees them.
void index_range_simplify(IndexRange *range);

// Returns an axis that stores its coordinates. Takes ownership of `values`, a list of numbers.
Axis make_nonuniform_axis(Role role, const char *unit, json_t *values, Dataset *dataset);
// Moves the main array's coordinate arrays into its axes, for a result that cannot hold separate
// arrays. Segments are then identified by their numbers.
bool dataset_inline_coordinate_arrays(Dataset *dataset, Error *err);

// Longitudes, which repeat every 360 degrees: longitude.c.

bool coordinates_are_longitudes(const Coordinates *coordinates);

// `longitude` plus the multiple of 360 that puts it in [origin, origin + 360).
double longitude_wrap(double longitude, double origin);

// Whether the range from `west` to `east` needs wrapping: it crosses the axis's wraparound point,
// or uses another convention, such as -180 to 180 on an axis from 0 to 360.
bool longitude_range_wraps(const Coordinates *coordinates, double west, double east);
// Selects the elements from `west` eastwards to before `east`, in the direction of the axis.
[[nodiscard]] bool longitude_select_range(const Coordinates *coordinates, double west, double east,
                                          IndexRange *selection, Error *err);

// Makes the longitudes of a selection that wraps around monotonic, and centres them in [-180, 180].
void longitude_unwrap(double *longitudes, int64_t count);
