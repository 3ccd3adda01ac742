// Matches two scans by their affines, where their voxel axes are parallel.
#include <math.h>

#include "io/affine.h"
#include "pipeline/match/steps.h"

// The largest difference between parallel unit vectors: 0.1 voxel over 1,000 voxels.
static const double DIRECTION_TOLERANCE = 1e-4;

static double compute_determinant(const double *a, const double *b, const double *c) {
    return a[0] * (b[1] * c[2] - b[2] * c[1]) - a[1] * (b[0] * c[2] - b[2] * c[0]) +
           a[2] * (b[0] * c[1] - b[1] * c[0]);
}

// Solves for one component of a vector in the affine's basis, by Cramer's rule.
static double compute_component(const Affine *affine, const double *vector, int axis) {
    const double *second = affine->directions[(axis + 1) % 3];
    const double *third = affine->directions[(axis + 2) % 3];
    return compute_determinant(vector, second, third) /
           compute_determinant(affine->directions[axis], second, third);
}

// Returns the affine's axis that is parallel (`sign` 1) or antiparallel (-1) to `direction`, or -1.
static int find_parallel_axis(const Affine *affine, const double *direction, int *sign) {
    for (int axis = 0; axis < 3; axis++)
        for (*sign = 1; *sign >= -1; *sign -= 2) {
            double difference = 0;
            for (int row = 0; row < 3; row++)
                difference =
                    hypot(difference, direction[row] - *sign * affine->directions[axis][row]);
            if (difference <= DIRECTION_TOLERANCE)
                return axis;
        }
    return -1;
}

bool match_orientation(const MatchContext *context, Error *err) {
    const MatchRule *rule = context->rule;
    Affine reference = {};
    Affine other = {};
    if (!dataset_get_affine(context->reference, &reference) ||
        !dataset_get_affine(context->other, &other))
        return true;
    double translation[3];
    for (int row = 0; row < 3; row++)
        translation[row] = other.origin[row] - reference.origin[row];

    Axes axes = context->match->other.axes;
    for (Axis *axis = axes.items; axis < axes.items + axes.ndim; axis++) {
        if (role_get_family(axis->role) != FAMILY_SPACE)
            continue;
        int sign = 1;
        const int parallel_axis =
            find_parallel_axis(&reference, other.directions[ROLE_X - axis->role], &sign);
        if (parallel_axis < 0 && rule->ignores_space_origin)
            return true;
        if (parallel_axis < 0)
            return fail(
                err,
                "by their affines, the %s axis of %s is parallel to no axis of %s; resample "
                "both to one grid, or give --spacing to pair voxels by index",
                role_names[axis->role], rule->other_name, rule->reference_name);
        const double millimetres = compute_component(&reference, translation, parallel_axis);
        axis->role = (Role)(ROLE_X - parallel_axis);
        axis->start = sign * axis->start + millimetres * unit_get_ratio("mm", axis->unit);
        axis->step = sign * (axis->step ? axis->step : 1);
    }
    context->match->other.axes = axes;
    return true;
}
