#include "core/ops/stft/mel.h"

#include <math.h>

// The scale is linear up to 1 kHz, and above it has 27 mels to a ratio of 6.4.
static const double KNEE_HZ = 1000, KNEE_MELS = 15, MELS_PER_RATIO = 27, RATIO = 6.4;

static double convert_hertz_to_mels(double hertz) {
    return hertz < KNEE_HZ ? hertz / KNEE_HZ * KNEE_MELS
                           : KNEE_MELS + MELS_PER_RATIO * log(hertz / KNEE_HZ) / log(RATIO);
}

static double convert_mels_to_hertz(double mels) {
    return mels < KNEE_MELS ? mels / KNEE_MELS * KNEE_HZ
                            : KNEE_HZ * pow(RATIO, (mels - KNEE_MELS) / MELS_PER_RATIO);
}

bool mel_filters_make(MelFilters *self, const StftParams *params, double rate, double *centers,
                      Error *err) {
    const int64_t bin_count = params->window / 2 + 1;
    const double lowest = convert_hertz_to_mels(params->fmin),
                 bin_hertz = rate / (double)params->window;
    const double step =
        (convert_hertz_to_mels(params->fmax > 0 ? params->fmax : rate / 2) - lowest) /
        (double)(params->mel + 1);
    // A bin is in two bands, or by rounding in three.
    *self = (MelFilters){
        .bands = {.dtype = DTYPE_U8, .shape = {2, {params->mel, sizeof(MelBand)}}},
        .weights = {.dtype = DTYPE_F64, .shape = {1, {2 * bin_count + 2 * params->mel}}},
        .first_bin = min64(bin_count - 1, (int64_t)(params->fmin / bin_hertz))};
    if (!array_alloc(&self->bands, err) || !array_alloc(&self->weights, err))
        return false;
    double *weights = self->weights.data;
    int64_t count = 0, bin = 0;
    for (int64_t i = 0; i < params->mel; i++) {
        const double low = convert_mels_to_hertz(lowest + (double)i * step),
                     high = convert_mels_to_hertz(lowest + (double)(i + 2) * step);
        centers[i] = convert_mels_to_hertz(lowest + (double)(i + 1) * step);
        bin = max64(self->first_bin, min64(bin_count, (int64_t)(low / bin_hertz) + 1));
        MelBand *band = (MelBand *)self->bands.data + i;
        *band = (MelBand){.first_row = bin - self->first_bin, .first_weight = count};
        for (; bin < bin_count && (double)bin * bin_hertz < high; bin++, band->row_count++) {
            const double frequency = (double)bin * bin_hertz;
            const double height = fmin((frequency - low) / (centers[i] - low),
                                       (high - frequency) / (high - centers[i]));
            weights[count++] = fmax(0, height) * 2 / (high - low);
        }
        self->empty_band_count += band->row_count == 0;
    }
    self->bin_count = max64(1, bin - self->first_bin);
    self->weights.shape.size[0] = count;
    return true;
}

void mel_filters_free(MelFilters *self) {
    array_free(&self->bands), array_free(&self->weights);
}
