#include "core/ops/dwt/dwt.h"
#include "pipeline/options/operator.h"

static const Option options[] = {
    {"drop-levels", "K", parse_non_negative_integer, offsetof(IdwtParams, drop_levels),
     .help = "Leave out the K finest levels: a preview, 2^K times smaller along each axis."},
    {0},
};

static const char *const description[] = {
    "Rebuilds the data from the npz that dwt wrote, in the source's shape, rate and depth. The "
    "file says which wavelet made it. Its bands may have been edited, by threshold or in NumPy.",
    nullptr,
};

static const GsigExample examples[] = {
    {"Get an image back, bit for bit",
     "gsig dwt photo.png --wavelet cdf53 | gsig idwt -o same.png"},
    {"Make one a quarter as wide", "gsig dwt photo.png then idwt --drop-levels 2 -o small.png"},
    {0},
};

static Cost estimate_cost(const void *, const OperandState *, const Dataset *dataset,
                          const Context *context) {
    return dwt_estimate_cost(dataset, context);
}

static bool run_operator(const void *params, const OperandState *, Dataset *dataset,
                         const Context *context, Error *err) {
    return idwt_run(params, dataset, context, err);
}

const Operator idwt_operator = {
    .name = "idwt",
    .summary = "inverse of dwt",
    .description = description,
    .examples = examples,
    .options = options,
    .params_size = sizeof(IdwtParams),
    .input = {.kinds = ACCEPTS_BANDS},
    .result = {.inverse = INVERSE_EXACT},
    .cost_class = COST_MEMORY_BOUND,
    .estimate_cost = estimate_cost,
    .run = run_operator,
};
