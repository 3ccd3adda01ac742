#include "core/ops/stft/stft.h"
#include "pipeline/options/operator.h"

static const char *const description[] = {
    "Rebuilds a signal from complex stft coefficients, at the source's length, rate and depth. "
    "They may have been edited, in NumPy or by threshold or calc. Frequencies that --fmin or "
    "--fmax left out stay out.",
    "The windows must overlap enough to cover every sample, which the default hop does.",
    nullptr,
};

static const GsigExample examples[] = {
    {"Take out faint noise",
     "gsig stft input.wav then threshold --value 0.01 then istft -o clean.wav"},
    {"Silence a band",
     "gsig stft input.wav then calc -e 'where(abs(freq-50)<10, 0, a)' then istft -o notched.wav"},
    {0},
};

static bool run_operator(const void *params, const OperandState *, Dataset *dataset,
                         const Context *context, Error *err) {
    (void)params;
    return istft_run(dataset, context, err);
}

const Operator istft_operator = {
    .name = "istft",
    .summary = "inverse of stft",
    .description = description,
    .examples = examples,
    .input = {.kinds = ACCEPTS_BANDS},
    .result = {.inverse = INVERSE_APPROXIMATED},
    .run = run_operator,
};
