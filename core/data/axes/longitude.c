#include "core/data/axes/coordinates.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "core/base/memory.h"
#include "core/data/axes/index_entry.h"

// Degrees by which float32 coordinates may differ and still be equal.
static const double tolerance = 5e-5;

bool coordinates_are_longitudes(const Coordinates *coordinates) {
    if (strncasecmp(coordinates->unit, "deg", strlen("deg")) != 0)
        return false;
    // CF allows degrees_east, degree_E, degreesE and the like.
    const char *suffix = coordinates->unit + strlen(coordinates->unit) - 1;
    if (strstr(coordinates->unit, "east") || *suffix == 'E')
        return true;
    const char *name = json_string_value(json_object_get(coordinates->axis.dimension, "name"));
    return name && strcasestr(name, "lon");
}

double longitude_wrap(double longitude, double origin) {
    return longitude - 360 * floor((longitude - origin) / 360);
}

bool longitude_range_wraps(const Coordinates *coordinates, double west, double east) {
    if (!isfinite(east - west) || east - west > 360 + tolerance)
        return false;
    if (east < west)
        return true;
    for (int64_t i = 0; i < coordinates->count; i++) {
        const double longitude = coordinates_get(coordinates, i);
        const bool is_inside = longitude >= west - tolerance && longitude < east - tolerance;
        if (!is_inside && longitude_wrap(longitude, west - tolerance) < east - tolerance)
            return true;
    }
    return false;
}

bool longitude_select_range(const Coordinates *coordinates, double west, double east,
                            IndexRange *selection, Error *err) {
    const int64_t count = coordinates->count;
    if (east < west)
        east = longitude_wrap(east, west);
    selection->indices = memory_alloc(count, sizeof *selection->indices, err);
    IndexEntry *meridians =
        selection->indices ? memory_alloc(count, sizeof *meridians, err) : nullptr;
    if (!meridians)
        return false;
    const bool is_descending =
        count > 1 && coordinates_get(coordinates, 1) < coordinates_get(coordinates, 0);
    int64_t inside_count = 0;
    for (int64_t i = 0; i < count; i++) {
        const double longitude = longitude_wrap(coordinates_get(coordinates, i), west - tolerance);
        if (longitude < east - tolerance)
            meridians[inside_count++] = (IndexEntry){is_descending ? -longitude : longitude, i};
    }
    qsort(meridians, inside_count, sizeof *meridians, compare_index_entries);
    // A grid may hold both 0 and 360.
    for (int64_t i = 0; i < inside_count; i++)
        if (i == 0 || meridians[i].coordinate - meridians[i - 1].coordinate > tolerance / 100)
            selection->indices[selection->count++] = meridians[i].index;
    memory_free(meridians);
    return true;
}

void longitude_unwrap(double *longitudes, int64_t count) {
    for (int64_t i = 1; i < count; i++)
        longitudes[i] = longitude_wrap(longitudes[i], longitudes[i - 1] - 180);
    const double centre = (longitudes[0] + longitudes[count - 1]) / 2;
    const double shift = longitude_wrap(centre, tolerance - 180) - centre;
    for (int64_t i = 0; i < count; i++)
        longitudes[i] += 360 * round(shift / 360);
}
