#include "pipeline/options/band.h"

#include "core/data/axes/time_axis.h"

bool band_check(const Band *band, bool allows_equal, Error *err) {
    const double low = band->fmin.value, high = band->fmax.value;
    return high == 0 || low < high || (low == high && allows_equal) ||
           fail_usage(err, "--fmin %g is %s --fmax %g", low, low > high ? "above" : "not below",
                      high);
}

bool band_resolve(const Band *band, const Dataset *dataset, double *low, double *high, Error *err) {
    const Axis time = dataset_make_signal_axis(dataset);
    return axis_convert_frequency(&time, band->fmin, low, err) &&
           axis_convert_frequency(&time, band->fmax, high, err);
}
