#include "core/ops/cwt/cwt.h"
#include "pipeline/options/band.h"
#include "pipeline/options/operator.h"

static const Option options[] = {
    {"fmin", "HZ", parse_frequency, .offset = offsetof(Band, fmin),
     "Leave out the rows below this frequency."},
    {"fmax", "HZ", parse_frequency, .offset = offsetof(Band, fmax),
     "Leave out the rows above this frequency."},
    {0},
};

static const char *const description[] = {
    "Rebuilds a signal from the npz that cwt wrote, at the source's rate and depth. The "
    "coefficients must be complex, at every column. They may have been edited in NumPy.",
    "The result is the sum of the rows plus the residual, which holds what no row sees: the mean, "
    "the trend and the band near half the rate. With --fmin or --fmax it is the sum of those rows "
    "alone.",
    nullptr,
};

static const GsigExample examples[] = {
    {"Get the signal back", "gsig icwt coefficients.npz -o back.wav"},
    {"Keep the band from 20 to 40 Hz, with no file between",
     "gsig cwt input.wav then icwt --fmin 20 --fmax 40 -o band.wav"},
    {0},
};

static bool validate_params(const void *band, const Settings *settings, Error *err) {
    (void)settings;
    return band_check(band, true, err);
}

static bool run_operator(const void *band, const OperandState *, Dataset *dataset,
                         const Context *context, Error *err) {
    IcwtParams core = {};
    return band_resolve(band, dataset, &core.fmin, &core.fmax, err) &&
           icwt_run(&core, dataset, context, err);
}

const Operator icwt_operator = {
    .name = "icwt",
    .summary = "inverse of cwt, whole or for a band",
    .description = description,
    .examples = examples,
    .options = options,
    .params_size = sizeof(Band),
    .input = {.kinds = ACCEPTS_BANDS},
    .result = {.inverse = INVERSE_APPROXIMATED},
    .validate_params = validate_params,
    .run = run_operator,
};
