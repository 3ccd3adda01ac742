// Reads the grid and the coordinate reference system from the tags that io/tiff/geotiff.c retains.
#include <math.h>
#include <stdio.h>

#include "core/base/numbers.h"
#include "pipeline/match/grid.h"

enum { KEY_LENGTH = 4, DOUBLE_PARAMS_TAG = 34736, RASTER_TYPE_KEY = 1025, PIXEL_IS_POINT = 2 };
enum { TIEPOINT_LENGTH = 6, MATRIX_ORDER = 4, MATRIX_LENGTH = 16 };

static const json_t *get_tags(const Dataset *dataset) {
    return json_object_get(json_object_get(dataset->source.header, "image"), "geotiff");
}

static double get_number(const json_t *list, size_t index) {
    return json_number_value(json_array_get(list, index));
}

// Returns the first value of a GeoKey, or NaN if it is absent or text.
static double get_key_value(const json_t *tags, int key) {
    const json_t *keys = json_object_get(tags, "GeoKeyDirectory");
    for (size_t i = KEY_LENGTH; i + KEY_LENGTH <= json_array_size(keys); i += KEY_LENGTH) {
        if (get_number(keys, i) != key)
            continue;
        if (get_number(keys, i + 1) == 0)
            return get_number(keys, i + 3);
        if (get_number(keys, i + 1) == DOUBLE_PARAMS_TAG)
            return get_number(json_object_get(tags, "GeoDoubleParams"),
                              json_integer_value(json_array_get(keys, i + 3)));
    }
    return NAN;
}

static bool read_raster_grid(const json_t *tags, PlaneGrid *grid) {
    const json_t *scale = json_object_get(tags, "ModelPixelScale");
    const json_t *tiepoint = json_object_get(tags, "ModelTiepoint");
    const json_t *matrix = json_object_get(tags, "ModelTransformation");
    const bool has_scale = scale && json_array_size(tiepoint) == TIEPOINT_LENGTH;
    *grid = (PlaneGrid){};
    for (size_t row = 0; row < 2; row++) {
        if (has_scale) {
            const double step = get_number(scale, row) * (row == 0 ? 1 : -1);
            grid->steps[row][row] = step;
            grid->origin[row] = get_number(tiepoint, 3 + row) - get_number(tiepoint, row) * step;
        } else {
            grid->steps[0][row] = get_number(matrix, row * MATRIX_ORDER);
            grid->steps[1][row] = get_number(matrix, row * MATRIX_ORDER + 1);
            grid->origin[row] = get_number(matrix, row * MATRIX_ORDER + 3);
        }
    }
    return has_scale || json_array_size(matrix) == MATRIX_LENGTH;
}

// A NetCDF field has no tags, so its axes give the map coordinates, in degrees or metres.
static bool read_coordinate_grid(const Dataset *dataset, PlaneGrid *grid) {
    const Axes *axes = &dataset_get_main(dataset)->axes;
    *grid = (PlaneGrid){};
    for (int i = 0; i < 2; i++) {
        const Axis *axis = &axes->items[axes_find(axes, (Role)(ROLE_X - i))];
        if (!axis->dimension || !axis->unit[0] || axis->positions != COORDINATES_UNIFORM)
            return false;
        const double metres = unit_get_ratio(axis->unit, "m");
        const double scale = metres > 0 ? metres : 1;
        grid->origin[i] = axis->start * scale;
        grid->steps[i][i] = axis_get_step(axis) * scale;
    }
    return true;
}

static bool read_grid(const Dataset *dataset, PlaneGrid *grid) {
    const json_t *tags = get_tags(dataset);
    if (!tags)
        return read_coordinate_grid(dataset, grid);
    if (!read_raster_grid(tags, grid))
        return false;
    const double centre = get_key_value(tags, RASTER_TYPE_KEY) == PIXEL_IS_POINT ? 0 : 0.5;
    const Axes *axes = &dataset_get_main(dataset)->axes;
    for (int i = 0; i < 2; i++) {
        // Without a unit, an axis counts the pixels of the original raster.
        const Axis *axis = &axes->items[axes_find(axes, (Role)(ROLE_X - i))];
        if (axis->unit[0] || axis->positions != COORDINATES_UNIFORM)
            return false;
        for (int row = 0; row < 2; row++) {
            grid->origin[row] += (axis->start + centre) * grid->steps[i][row];
            grid->steps[i][row] *= axis_get_step(axis);
        }
    }
    return true;
}

// Writers differ in which implied keys they add, so only those that both files have are compared.
static bool find_crs_difference(const json_t *reference, const json_t *other, GridPair *pair) {
    static const struct {
        int first, last;
        const char *description;
    } ranges[] = {{1024, 1024, "model type"},
                  {3072, 3072, "projected CRS, EPSG"},
                  {2048, 2048, "geographic CRS, EPSG"},
                  {3074, 3096, "projection parameter"},
                  {2050, 2061, "datum parameter"}};
    for (int i = 0; i < COUNT_OF(ranges); i++)
        for (int key = ranges[i].first; key <= ranges[i].last; key++) {
            const double value = get_key_value(reference, key);
            const double other_value = get_key_value(other, key);
            if (!(fabs(value - other_value) > 1e-9 * fabs(value)))
                continue;
            snprintf(pair->difference, sizeof pair->difference, "GeoKey %d (%s) is %.12g and %.12g",
                     key, ranges[i].description, value, other_value);
            return true;
        }
    return false;
}

GridRelation geotiff_relate_grids(const Dataset *reference, const Dataset *other, GridPair *pair) {
    if (!get_tags(reference) && !get_tags(other))
        return GRIDS_UNDECLARED;
    if (!read_grid(reference, &pair->reference) || !read_grid(other, &pair->other))
        return GRIDS_UNDECLARED;
    return find_crs_difference(get_tags(reference), get_tags(other), pair) ? GRIDS_INCOMPATIBLE
                                                                           : GRIDS_COMPARABLE;
}
