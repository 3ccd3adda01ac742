#include "core/ops/cwt/rows.h"

#include <inttypes.h>

#define BAND_TOLERANCE 1e-9

bool cwt_is_in_band(double frequency, double fmin, double fmax) {
    return frequency >= fmin * (1 - BAND_TOLERANCE) &&
           (fmax == 0 || frequency <= fmax * (1 + BAND_TOLERANCE));
}

bool cwt_rows_choose(CwtRows *rows, const CwtParams *params, int64_t sample_count, double rate,
                     Error *err) {
    const Wavelet wavelet = wavelet_make(params);
    const double highest = 0.5 / wavelet_find_upper_edge(&wavelet, wavelet.cutoff);
    const double largest_scale = floor((double)sample_count / (2 * wavelet.time_deviation));
    // A signal too short for the smallest scale still gets that one row.
    const double lowest_peak = params->cycles[0] > 0 ? params->cycles[0] : wavelet.peak;
    const double lowest = fmin(highest, lowest_peak / (2 * M_PI * largest_scale));
    const char *unit = rate == 1 ? " cycles per sample (--fs gives a rate)" : "";
    if (!cwt_is_in_band(params->fmax, 0, rate / 2))
        return fail(err, "--fmax %g is above the Nyquist frequency, %g%s", params->fmax, rate / 2,
                    unit);

    if (params->freqs) {
        *rows = (CwtRows){params->freq_count, fmin(params->freqs[0] / rate, 0.5),
                          (double)params->voices, params->freqs, rate};
        if (params->freqs[rows->count - 1] * (double)sample_count < rate)
            return fail(err, "--freqs has %g, whose period is longer than its %" PRId64 " samples",
                        params->freqs[rows->count - 1], sample_count);
        return cwt_is_in_band(params->freqs[0], 0, rate / 2) ||
               fail(err, "--freqs has %g, above the Nyquist frequency, %g%s", params->freqs[0],
                    rate / 2, unit);
    }
    *rows = (CwtRows){.top_frequency = params->fmax > 0 ? fmin(params->fmax / rate, 0.5) : highest,
                      .voices = (double)params->voices};
    while (cwt_is_in_band(cwt_get_row_frequency(rows, rows->count),
                          fmax(lowest, params->fmin / rate), 0))
        rows->count++;
    if (rows->count == 0)
        return fail(err,
                    "the band holds no row: %" PRId64 " samples cover %.4g to %.4g%s; "
                    "change --fmin or --fmax",
                    sample_count, lowest * rate, highest * rate, unit);
    return true;
}

Wavelet cwt_rows_make_wavelet(const CwtRows *rows, const CwtParams *params) {
    Wavelet wavelet = wavelet_make(params);
    wavelet.top_frequency = rows->top_frequency;
    if (rows->count > 1)
        wavelet.peak_slope = (params->cycles[1] - params->cycles[0]) /
                             (rows->top_frequency - cwt_get_row_frequency(rows, rows->count - 1));
    return wavelet;
}
