#include "core/ops/threshold/threshold.h"

#include <string.h>

#include "core/ops/dwt/dwt.h"
#include "io/image/image.h"
#include "pipeline/options/level.h"
#include "pipeline/options/operator.h"

#define FIELD(name) .offset = offsetof(ThresholdParams, name)

static const Option options[] = {
    {"value", "T", parse_magnitude_level, FIELD(level),
     "The threshold: a value, or a level of the magnitudes such as -40dB, 3sigma or 99%."},
    {"rule", "NAME", parse_choice, FIELD(rule),
     "Choose it from the noise in the finest details: universal (VisuShrink) is smoothest, and "
     "bayes (BayesShrink) and sure (SureShrink) are closer to the truth. wiener scales each detail "
     "by how far its neighbourhood stands above the noise, and is usually closest.",
     .choices = threshold_rule_names},
    {"sigma", "S", parse_positive, FIELD(sigma),
     .help = "The deviation of the noise in the source, in place of measuring it."},
    {"keep", "FRACTION", parse_non_negative, FIELD(keep),
     "Keep this fraction of the values, largest first."},
    {"shrink", "KIND", parse_choice, FIELD(shrink),
     "soft also moves what is kept toward zero by the threshold; hard leaves it. Default: soft, or "
     "hard with --keep.",
     .choices = shrink_kind_names},
    {0},
};

static const char *const description[] = {
    "Sets small values to zero. Give one of --value, --rule and --keep.",
    "Of the bands from dwt only the details change, and each channel has its own statistics. Of "
    "any other input all the values change, complex values by their magnitude; --rule needs a "
    "dwt. After a stationary or starlet transform, a colour image is denoised in luma and chroma.",
    nullptr,
};

static const GsigExample examples[] = {
    {"Denoise an image",
     "gsig dwt photo.png --wavelet sym4 then threshold --rule bayes then idwt -o clean.png"},
    {"See what a twentieth of the details can show",
     "gsig dwt photo.png | gsig threshold --keep 0.05 | gsig idwt -o compressed.png"},
    {0},
};

static bool validate_params(const void *params, const Settings *settings, Error *err) {
    (void)settings;
    return threshold_check(params, err);
}

static Cost estimate_cost(const void *, const OperandState *, const Dataset *dataset,
                          const Context *context) {
    return dwt_estimate_cost(dataset, context);
}

static bool run_operator(const void *untyped_params, const OperandState *, Dataset *dataset,
                         const Context *context, Error *err) {
    ThresholdParams params = *(const ThresholdParams *)untyped_params;
    params.in_color = image_has_colors(dataset) && dataset_get_main(dataset)->shape.size[0] >= 3;
    const bool ok = threshold_run(&params, dataset, context, err);
    dataset->source.is_filtered = true;
    return ok;
}

const Operator threshold_operator = {
    .name = "threshold",
    .summary = "zero small coefficients, to denoise or compress",
    .description = description,
    .examples = examples,
    .options = options,
    .params_size = sizeof(ThresholdParams),
    .defaults = &(const ThresholdParams)THRESHOLD_DEFAULTS,
    .input = {.kinds = ACCEPTS_BANDS, .color = COLOR_WITHOUT_ALPHA},
    .result = {.inverse = INVERSE_PRESERVED},
    .cost_class = COST_MEMORY_BOUND,
    .validate_params = validate_params,
    .estimate_cost = estimate_cost,
    .run = run_operator,
};
