// Matches two images by their GeoTIFF or FITS georeferencing, where their pixel axes are parallel.
#include <math.h>
#include <string.h>

#include "core/data/source/transposed.h"
#include "pipeline/match/grid.h"
#include "pipeline/match/steps.h"

// The largest displacement, in pixels, of an image's far edge by a rotation or a scale difference.
// A correlation measures displacements, so it tolerates a larger one.
static const double DRIFT_TOLERANCE = 0.05, LAG_DRIFT_TOLERANCE = 1;

static const char remedy_hint[] =
    "reproject both to one grid, or give --spacing to pair pixels by index";

static double compute_determinant(const double *a, const double *b) {
    return a[0] * b[1] - a[1] * b[0];
}

// Solves for one component of a vector in the grid's basis, by Cramer's rule.
static double compute_component(const PlaneGrid *grid, const double *vector, int axis) {
    return compute_determinant(vector, grid->steps[1 - axis]) /
           compute_determinant(grid->steps[axis], grid->steps[1 - axis]);
}

static double get_drift_tolerance(const MatchRule *rule) {
    return rule->mode == MATCH_LAGS ? LAG_DRIFT_TOLERANCE : DRIFT_TOLERANCE;
}

// Gives `other_axis` the coordinates of `reference_axis`. `sampling` is in indices of the
// reference.
static bool locate_axis(const MatchContext *context, int reference_axis, int other_axis,
                        Sampling sampling, Error *err) {
    const MatchRule *rule = context->rule;
    Match *match = context->match;
    const double drift =
        fabs(fabs(sampling.stride) - 1) * (double)match->other.shape.size[other_axis];
    if (!(drift <= get_drift_tolerance(rule)) && !rule->skipped_axes[reference_axis])
        return fail(err, "by their headers, a pixel of %s spans %.6g pixels of %s; %s",
                    rule->other_name, fabs(sampling.stride), rule->reference_name, remedy_hint);
    Axis *axis = &match->other.axes.items[other_axis];
    *axis = match->reference.axes.items[reference_axis];
    axis_resample(axis, sampling.first, copysign(1, sampling.stride));
    match->is_georeferenced[reference_axis] = true;
    return true;
}

static bool locate_plane(const MatchContext *context, const GridPair *pair, Error *err) {
    const MatchRule *rule = context->rule;
    const Array *other = dataset_get_main(context->other);
    const double translation[] = {pair->other.origin[0] - pair->reference.origin[0],
                                  pair->other.origin[1] - pair->reference.origin[1]};
    for (int i = 0; i < 2; i++) {
        const int other_axis = axes_find(&other->axes, (Role)(ROLE_X - i));
        const double steps[] = {compute_component(&pair->reference, pair->other.steps[i], 0),
                                compute_component(&pair->reference, pair->other.steps[i], 1)};
        const int parallel_axis = fabs(steps[1]) > fabs(steps[0]);
        if (fabs(steps[1 - parallel_axis]) * (double)other->shape.size[other_axis] >
            get_drift_tolerance(rule))
            return fail(err, "by their headers, %s is rotated by %.4g degrees against %s; %s",
                        rule->other_name, atan2(fabs(steps[1 - i]), steps[i]) * 180 / M_PI,
                        rule->reference_name, remedy_hint);
        const Sampling sampling = {compute_component(&pair->reference, translation, parallel_axis),
                                   steps[parallel_axis]};
        const int reference_axis =
            axes_find(&context->match->reference.axes, (Role)(ROLE_X - parallel_axis));
        if (!locate_axis(context, reference_axis, other_axis, sampling, err))
            return false;
    }
    return true;
}

static bool has_plane(const Dataset *dataset) {
    const Axes *axes = &dataset_get_main(dataset)->axes;
    return axes_find(axes, ROLE_X) >= 0 && axes_find(axes, ROLE_Y) >= 0;
}

static bool is_invertible(const PlaneGrid *grid) {
    return isnormal(compute_determinant(grid->steps[0], grid->steps[1]));
}

static bool match_planes(const MatchContext *context, Error *err) {
    const MatchRule *rule = context->rule;
    const Axes *axes = &context->match->reference.axes;
    if (!has_plane(context->reference) || !has_plane(context->other) ||
        (rule->skipped_axes[axes_find(axes, ROLE_X)] &&
         rule->skipped_axes[axes_find(axes, ROLE_Y)]))
        return true;
    GridPair pair = {};
    GridRelation relation = geotiff_relate_grids(context->reference, context->other, &pair);
    if (relation == GRIDS_UNDECLARED)
        relation =
            fits_relate_grids(context->reference, context->other, rule->mode == MATCH_LAGS, &pair);
    if (netcdf_find_mapping_difference(context->reference, context->other, &pair))
        relation = GRIDS_INCOMPATIBLE;
    if (relation == GRIDS_INCOMPATIBLE)
        return fail(err, "%s and %s differ in projection: %s; %s", rule->reference_name,
                    rule->other_name, pair.difference, remedy_hint);
    if (relation == GRIDS_UNDECLARED || !is_invertible(&pair.reference) ||
        !is_invertible(&pair.other))
        return true;
    return locate_plane(context, &pair, err);
}

static bool match_world_axis(const MatchContext *context, int number, Error *err) {
    const MatchRule *rule = context->rule;
    FitsWorldAxis reference;
    FitsWorldAxis other;
    if (!fits_get_world_axis(context->reference, number, &reference) ||
        !fits_get_world_axis(context->other, number, &other) ||
        rule->skipped_axes[reference.array_axis])
        return true;
    if (strcmp(reference.type, other.type) != 0)
        return fail(err, "FITS axis %d is %s in %s and %s in %s; %s", number, reference.type,
                    rule->reference_name, other.type, rule->other_name, remedy_hint);
    const Sampling sampling = {(other.start - reference.start) / reference.step,
                               other.step / reference.step};
    return locate_axis(context, reference.array_axis, other.array_axis, sampling, err);
}

static bool has_valid_header(const Dataset *dataset) {
    return !dataset->transform && !dataset_is_transposed(dataset);
}

bool match_projection(const MatchContext *context, Error *err) {
    if (context->rule->ignores_space_origin || !has_valid_header(context->reference) ||
        !has_valid_header(context->other))
        return true;
    for (int number = 1; number <= MAX_DIMS; number++)
        if (!match_world_axis(context, number, err))
            return false;
    return match_planes(context, err);
}
