#include "io/tiff/curve.h"

#include <math.h>

#include "core/data/array/reals.h"
#include "core/data/source/calibrate.h"

enum {
    QUADRATIC = 1,
    CUBIC = 2,
    QUARTIC = 3,
    EXPONENTIAL = 4,
    POWER = 5,
    LOGARITHM = 6,
    RODBARD = 7,
    EXPONENTIAL_WITH_OFFSET = 11,
    EXPONENTIAL_RECOVERY = 13,
};

// Returns false if `curve->function` is not implemented.
static bool evaluate_curve(const Curve *curve, double x, double *y) {
    const double *c = curve->coefficients;
    switch (curve->function) {
    case QUADRATIC:
    case CUBIC:
    case QUARTIC:
        *y = 0;
        for (int degree = curve->function + 1; degree >= 0; degree--)
            *y = *y * x + c[degree];
        return true;
    case EXPONENTIAL:
        *y = c[0] * exp(c[1] * x);
        return true;
    case POWER:
        *y = x == 0 ? 0 : c[0] * pow(x, c[1]);
        return true;
    case LOGARITHM:
        *y = c[0] * log(c[1] * x);
        return true;
    case RODBARD:
        *y = c[3] + (c[0] - c[3]) / (1 + pow(x / c[2], c[1]));
        return true;
    case EXPONENTIAL_WITH_OFFSET:
        *y = c[0] * exp(-c[1] * x) + c[2];
        return true;
    case EXPONENTIAL_RECOVERY:
        *y = c[0] * (1 - exp(-c[1] * x)) + c[2];
        return true;
    default:
        return false;
    }
}

bool curve_apply(const Curve *curve, Dataset *dataset, Error *err) {
    double value = 0;
    if (!evaluate_curve(curve, 1, &value))
        return fail(err,
                    "its values are calibrated by ImageJ's function cf=%d, which gsig lacks; save "
                    "it there as 32-bit, or read the stored values with --indexed",
                    curve->function);
    if (!dataset_calibrate(dataset, 1, 0, err))
        return false;
    Array *array = dataset_get_main(dataset);
    const Precision precision = dtype_get_precision(array->dtype);
    for (int64_t i = 0, count = array_get_element_count(array); i < count; i++) {
        evaluate_curve(curve, real_get(array->data, precision, i), &value);
        real_set(array->data, precision, i, value);
    }
    return true;
}
