// Compares the CF grid mappings that io/netcdf/attributes.c retains.
#include <math.h>
#include <stdio.h>

#include "core/base/numbers.h"
#include "pipeline/match/grid.h"

static const json_t *find_mapping(const Dataset *dataset) {
    json_t *scalars = json_object_get(json_object_get(dataset->source.header, "netcdf"), "scalars");
    const char *name = nullptr;
    json_t *scalar = nullptr;
    json_object_foreach(scalars, name, scalar) {
        const json_t *attributes = json_object_get(scalar, "attributes");
        if (json_is_string(json_object_get(attributes, "grid_mapping_name")))
            return attributes;
    }
    return nullptr;
}

static bool find_parameter_difference(const json_t *reference, const json_t *other,
                                      const char *name, GridPair *pair) {
    const json_t *values = json_object_get(reference, name);
    const json_t *other_values = json_object_get(other, name);
    for (size_t i = 0; i < json_array_size(values) && i < json_array_size(other_values); i++) {
        const double value = json_number_value(json_array_get(values, i));
        const double other_value = json_number_value(json_array_get(other_values, i));
        // One file may hold the parameter as a float32, and a longitude in another convention.
        const double tolerance = 1e-6 * fmax(fabs(value), fabs(other_value));
        const double difference = fabs(value - other_value);
        if (difference <= tolerance || fabs(difference - 360) <= tolerance)
            continue;
        snprintf(pair->difference, sizeof pair->difference, "%s is %.12g and %.12g", name, value,
                 other_value);
        return true;
    }
    return false;
}

bool netcdf_find_mapping_difference(const Dataset *reference, const Dataset *other,
                                    GridPair *pair) {
    static const char *const parameters[] = {"longitude_of_central_meridian",
                                             "longitude_of_projection_origin",
                                             "latitude_of_projection_origin",
                                             "standard_parallel",
                                             "straight_vertical_longitude_from_pole",
                                             "grid_north_pole_latitude",
                                             "grid_north_pole_longitude",
                                             "false_easting",
                                             "false_northing",
                                             "scale_factor_at_central_meridian",
                                             "scale_factor_at_projection_origin",
                                             "perspective_point_height"};
    const json_t *mapping = find_mapping(reference);
    const json_t *other_mapping = find_mapping(other);
    if (!mapping || !other_mapping)
        return false;
    const json_t *name = json_object_get(mapping, "grid_mapping_name");
    const json_t *other_name = json_object_get(other_mapping, "grid_mapping_name");
    if (!json_equal(name, other_name)) {
        snprintf(pair->difference, sizeof pair->difference,
                 "grid_mapping_name is '%.100s' and '%.100s'", json_string_value(name),
                 json_string_value(other_name));
        return true;
    }
    for (int i = 0; i < COUNT_OF(parameters); i++)
        if (find_parameter_difference(mapping, other_mapping, parameters[i], pair))
            return true;
    return false;
}
