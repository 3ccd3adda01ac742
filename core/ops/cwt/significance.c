#include "core/ops/cwt/significance.h"

#include "core/data/statistics/red_noise.h"

// Returns the quantile of a coefficient's power relative to its mean: chi-square with two degrees
// of freedom, or one if `is_real`.
static double compute_power_quantile(double probability, bool is_real) {
    if (!is_real)
        return -log1p(-probability);
    double low = 0, high = 100;
    for (int i = 0; i < 64; i++)
        *(erf(sqrt((low + high) / 4)) < probability ? &low : &high) = (low + high) / 2;
    return low;
}

bool significance_measure(const CoefficientSource *source, Array *levels, Error *err) {
    const CwtParams *params = source->params;
    Array *signal = source->signal;
    const int side_count = dtype_get_component_count(signal->dtype),
              row_count = source->rows->count;
    levels->dtype = DTYPE_F64, levels->shape = signal->shape;
    levels->shape.size[levels->shape.ndim - 1] = (int64_t)side_count * row_count;
    if (!array_load(signal, err) || !array_alloc(levels, err))
        return false;
    CwtParams l2_params = *params;
    l2_params.norm = NORM_L2;
    const Wavelet wavelet = cwt_rows_make_wavelet(source->rows, &l2_params);
    const double quantile = compute_power_quantile(params->significance, wavelet.is_real);
    double *out = levels->data;
    for (int64_t channel = 0; channel < array_get_element_count(levels) / side_count / row_count;
         channel++) {
        const RedNoise noise = red_noise_fit(signal, channel);
        const double lag1 = params->has_lag1 ? params->lag1 : noise.lag1;
        context_log_method(source->context, "noise: deviation %.6g, lag-1 autocorrelation %.6g",
                           noise.deviation, lag1);
        for (int row = 0; row < side_count * row_count; row++) {
            const double frequency = cwt_get_row_frequency(source->rows, row % row_count);
            const double level =
                noise.deviation / side_count *
                sqrt(red_noise_get_spectrum(lag1, frequency) * quantile) /
                (params->norm == NORM_L2 ? 1 : wavelet_compute_l2_gain(&wavelet, frequency));
            *out++ = params->values == VALUES_POWER ? level * level : level;
        }
    }
    return true;
}
