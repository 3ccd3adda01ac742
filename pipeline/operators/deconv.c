#include "core/ops/deconv/deconv.h"

#include "core/data/source/source_blur.h"
#include "pipeline/options/operator.h"

enum { DEFAULT_ITERATIONS = 25, MAX_ITERATIONS = 100000 };
static const double DEFAULT_BALANCE = 0.01;

typedef struct {
    DeconvParams core;
    Operands kernel;
} Params;

#define FIELD(name) .offset = offsetof(Params, name)

static const Option options[] = {
    {"kernel", "KERNEL", parse_kernel, FIELD(kernel),
     "What blurred the data: a file, such as an image of a bead, or a name as for conv, such as "
     "gauss:0.3um,0.1um,0.1um.",
     .short_name = 'k', .list_values = list_kernel_names, .accepts_file = true},
    {"method", "NAME", parse_choice, FIELD(core.method),
     "lucy is Richardson-Lucy, and accelerated does as much in a quarter of the iterations. wiener "
     "is one linear filter, and takes negative data. Default: accelerated.",
     .choices = deconv_method_names},
    {"iterations", "N", parse_small_count, FIELD(core.iteration_count),
     "More are sharper and noisier. Default: 25.", .max_value = MAX_ITERATIONS},
    {"balance", "B", parse_positive, FIELD(core.balance),
     "For wiener: the power of the noise over that of the signal. More is smoother. Default: "
     "0.01."},
    {0},
};

static const char *const description[] = {
    "Undoes a known blur of a signal, an image or a volume. The kernel is scaled to sum to 1, and "
    "its origin is at index size / 2, or at the first tap if it has a sample rate. The estimate "
    "reaches beyond the data, so the edges do not ring.",
    "The result has the input's size, and a TIFF holds it in floating point. A volume that is "
    "larger than memory is done in overlapping tiles.",
    nullptr,
};

static const GsigExample examples[] = {
    {"Sharpen a photograph", "gsig deconv photo.png -k gauss:1.5 -o sharp.tif"},
    {"Undo the smoothing of a signal",
     "gsig deconv input.wav -k gauss:2ms --method wiener -o sharp.npy"},
    {0},
};

static bool validate_params(const void *untyped_params, const Settings *settings, Error *err) {
    (void)settings;
    const Params *params = untyped_params;
    if (params->core.method == DECONV_WIENER ? params->core.iteration_count > 0
                                             : params->core.balance > 0)
        return fail_usage(err, params->core.method == DECONV_WIENER
                                   ? "wiener has no --iterations; --balance sets its sharpness"
                                   : "--balance is for --method wiener");
    return params->kernel.count == 1 ||
           fail_usage(err, "deconv needs one kernel: -k FILE, or a name such as -k gauss:2");
}

static DeconvParams make_core_params(const Params *params, const OperandState *operands) {
    return (DeconvParams){operands->loaded, params->core.method,
                          params->core.iteration_count ? params->core.iteration_count
                                                       : DEFAULT_ITERATIONS,
                          params->core.balance > 0 ? params->core.balance : DEFAULT_BALANCE};
}

static Cost estimate_cost(const void *untyped_params, const OperandState *operands,
                          const Dataset *dataset, const Context *context) {
    const DeconvParams params = make_core_params(untyped_params, operands);
    return deconv_estimate_cost(&params, dataset, context);
}

static bool run_operator(const void *untyped_params, const OperandState *operands, Dataset *dataset,
                         const Context *context, Error *err) {
    const DeconvParams params = make_core_params(untyped_params, operands);
    dataset_add_source_blur(dataset, (SourceBlur){.is_unknown = true});
    return deconv_run(&params, dataset, context, err);
}

const Operator deconv_operator = {
    .name = "deconv",
    .summary = "deconvolution: undo a known blur, in 1 to 3 dimensions",
    .operands = &(const OperandRule){OPERAND_KERNEL, &options[0], offsetof(Params, kernel),
                                     DECONV_MAX_DIMS, .is_required = nullptr},
    .description = description,
    .examples = examples,
    .options = options,
    .params_size = sizeof(Params),
    .input = {.axes = WORKING_AXES_LAST_DIMS, .color = COLOR_WITHOUT_ALPHA},
    .validate_params = validate_params,
    .estimate_cost = estimate_cost,
    .run = run_operator,
};
