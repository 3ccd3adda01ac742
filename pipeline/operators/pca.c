#include "core/ops/pca/pca.h"

#include "pipeline/options/operator.h"

static const Option options[] = {
    {"count", "K", parse_count, offsetof(PcaParams, count),
     .help = "Keep the K strongest components. Default: all."},
    {"whiten", nullptr, parse_switch, offsetof(PcaParams, whitens),
     .help = "Scale each component to a variance of 1."},
    {0},
};

static const char *const description[] = {
    "Finds the principal components of a recording's channels, an image's colours or a stack's "
    "frames. They take the place of those, strongest first, as the channels pc1, pc2 and so on. "
    "There may be 8192 channels at most.",
    "An npz or MAT file also holds 'vectors', with a row of weights for each component, and "
    "'variance', each one's share of the total. A figure gives the shares in its captions.",
    nullptr,
};

static const GsigExample examples[] = {
    {"Draw what two channels share, and what they do not", "gsig pca stereo.wav -o components.png"},
    {"Transform only the strongest component",
     "gsig pca stereo.wav --count 1 then cwt -o strongest.png"},
    {0},
};

static Cost estimate_cost(const void *params, const OperandState *, const Dataset *dataset,
                          const Context *context) {
    return pca_estimate_cost(params, dataset, context);
}

static bool run_operator(const void *params, const OperandState *, Dataset *dataset,
                         const Context *context, Error *err) {
    const bool ok = pca_run(params, dataset, context, err);
    dataset->source.is_filtered = true;
    return ok;
}

const Operator pca_operator = {
    .name = "pca",
    .summary = "find the principal components of channels or frames",
    .description = description,
    .examples = examples,
    .options = options,
    .params_size = sizeof(PcaParams),
    .input = {.missing_values = MISSING_VALUES_SKIPPED, .color = COLOR_WITHOUT_ALPHA},
    .estimate_cost = estimate_cost,
    .run = run_operator,
};
