#include "core/ops/conv/conv.h"

#include "core/base/memory.h"
#include "core/data/source/redeclared.h"
#include "core/data/source/source_blur.h"
#include "pipeline/options/operator.h"

typedef struct {
    ConvParams conv;
    Optional boundary;
    Operands kernels;
} Params;

static bool parse_kernel_operand(const Option *option, const char *text, void *field, Error *err) {
    const Operands *kernels = field;
    return (!kernels->count || fail_usage(err, "it names the only kernel; leave out -k")) &&
           parse_second_operand(option, text, field, err) &&
           (operands_get_origin(kernels) != ORIGIN_SELF ||
            fail_usage(err, "name the input's file again in place of self"));
}

#define FIELD(name) .offset = offsetof(Params, name)

static const Option options[] = {
    {"kernel", "KERNEL", parse_kernel, FIELD(kernels),
     "A file, or a name from above. Repeat it for a bank, whose results gain a leading axis.",
     .short_name = 'k', .list_values = list_kernel_names, .accepts_file = true},
    {"with", "FILE", parse_kernel_operand, FIELD(kernels),
     "The kernel, as a second operand. " SECOND_OPERAND_HELP, .keywords = second_operand_keywords,
     .accepts_file = true},
    {"mode", "NAME", parse_choice, FIELD(conv.mode),
     "The result's size: the input's, all that the kernel touches, or only where it fits whole. "
     "Default: same.",
     .choices = conv_mode_names},
    {"boundary", "NAME", parse_optional, FIELD(boundary),
     "How the data continue beyond their edges. Default: symmetric for a named kernel; zero for a "
     "file, and under --mode full.",
     .choices = boundary_names},
    {"method", "NAME", parse_choice, FIELD(conv.method),
     "Default: auto, the faster for these sizes; -v says which.", .choices = conv_method_names},
    {"normalize-kernel", nullptr, parse_switch, FIELD(kernels.normalizes_sum),
     .help = "Scale each kernel, and each channel of one, to sum to 1."},
    {0},
};

static const char *const description[] = {
    "Convolves a signal, an image or a volume with a kernel of any size, as scipy.signal.convolve "
    "does. Under --mode same, the result starts at (K - 1) / 2 of the full one, rounded down; "
    "MATLAB starts one later for an even K. A kernel with a sample rate is an impulse response, so "
    "the result starts at its first tap.",
    "A kernel is a file: CSV (a matrix, or one row or column for a signal), npy, audio at the "
    "input's rate, or an image. Its channels broadcast against the input's, as in NumPy.",
    "Or it is a name. gauss:SIGMA, log:SIGMA, box:N, sobel-x and sobel-y span every convolved "
    "axis, and equal scipy.ndimage's gaussian_filter, gaussian_laplace, uniform_filter and sobel. "
    "dog:A:B is gauss:A less gauss:B, which keeps the spots between those sizes.",
    "A size is in samples, or has a unit, as in gauss:2mm. gauss:SZ,SY,SX has one for each axis, "
    "and gauss:fwhm=6mm gives the full width at half the height.",
    "lowpass:HZ, highpass:HZ and bandpass:LO:HI are Kaiser-window filters along time, or along "
    "every axis of an image or a volume, "
    "with 80 dB of stop band and, under --mode same, no delay. The gain at a cut-off is a half. "
    "The transition is centred there, and its width is the least of a fifth of the lowest cut-off, "
    "the distance from the highest to half the rate, and half of HI - LO. With no sample rate, "
    "frequencies are in cycles per sample.",
    "analytic:LO:HI is bandpass:LO:HI for positive frequencies alone, with a gain of 2. Its result "
    "is complex, and the magnitude is the envelope of that band.",
    "The coefficients of a cwt are convolved over frequency and time, or with --dims 1 over time "
    "alone, and keep their axes.",
    nullptr,
};

static const GsigExample examples[] = {
    {"Blur a photograph", "gsig conv photo.png gauss:2 -o blurred.png"},
    {"Keep the band from 20 to 40 Hz", "gsig conv input.wav -k bandpass:20:40 -o band.wav"},
    {"Apply an impulse response, and keep its tail",
     "gsig conv input.wav room.wav --mode full --rescale -o reverb.wav"},
    {"Save both gradients for NumPy", "gsig conv photo.png -k sobel-y -k sobel-x -o gradients.npy"},
    {0},
};

static bool validate_params(const void *untyped_params, const Settings *settings, Error *err) {
    (void)settings;
    const Params *params = untyped_params;
    if (params->kernels.count > 1 && is_other_input(operands_get_origin(&params->kernels)))
        return fail_usage(err, "--with names the only kernel; leave out -k");
    return params->kernels.count > 0 ||
           fail_usage(err, "conv needs a kernel: -k FILE, or a name such as -k gauss:2");
}

// The default is zero padding, except for a named kernel with --mode same: a full convolution is
// defined over zeros, and SciPy and MATLAB pad with zeros for any kernel array.
static Boundary get_boundary(const Params *params, int kernel_index) {
    if (params->boundary.is_set)
        return (Boundary)params->boundary.value;
    const bool is_named = params->kernels.requests[kernel_index].origin == ORIGIN_NAMED;
    return is_named && params->conv.mode == CONV_SAME ? BOUNDARY_SYMMETRIC : BOUNDARY_ZERO;
}

static bool has_mixed_boundaries(const Params *params) {
    for (int i = 1; i < params->kernels.count; i++)
        if (get_boundary(params, i) != get_boundary(params, 0))
            return true;
    return false;
}

static ConvParams make_core_params(const Params *params, const OperandState *operands) {
    ConvParams conv = params->conv;
    conv.kernels = operands->loaded;
    conv.kernel_count = params->kernels.count;
    conv.boundary = has_mixed_boundaries(params) ? BOUNDARY_ZERO : get_boundary(params, 0);
    return conv;
}

static Cost estimate_cost(const void *untyped_params, const OperandState *operands,
                          const Dataset *dataset, const Context *context) {
    const ConvParams params = make_core_params(untyped_params, operands);
    return conv_estimate_cost(&params, dataset, context);
}

// Computes the Gaussian's variance on the axis `reverse_index` from the last. Returns false if the
// size's unit does not apply to that axis.
static bool get_variance(const Dataset *dataset, const KernelSizes *sizes, int reverse_index,
                         double *variance) {
    const Axis *axis = axes_get_from_end(&dataset_get_main(dataset)->axes, reverse_index);
    const int size_index = sizes->count > 1 ? sizes->count - 1 - reverse_index : 0;
    double sigma = 0;
    if (!axis_convert_length(axis, sizes->of[size_index], &sigma, &(Error){}))
        return false;
    const Axis header_axis = dataset_get_header_axis(dataset, axis);
    sigma *= axis_get_step(&header_axis);
    *variance = sigma * sigma;
    return true;
}

static SourceBlur get_blur(const Operands *kernels, int dims, const Dataset *dataset) {
    const SourceBlur unknown = {.is_unknown = true};
    const Axes *axes = &dataset_get_main(dataset)->axes;
    const OperandRequest *kernel = kernels->requests;
    if (kernels->count != 1 || kernel->origin != ORIGIN_NAMED || kernel->named.kind != KERNEL_GAUSS)
        return unknown;
    if (dims == 1 || axes_get_from_end(axes, 0)->role != ROLE_X ||
        axes_get_from_end(axes, 1)->role != ROLE_Y)
        return unknown;
    SourceBlur blur = {};
    if (!get_variance(dataset, kernel->named.values, 0, &blur.x_variance))
        return unknown;
    if (!get_variance(dataset, kernel->named.values, 1, &blur.y_variance))
        return unknown;
    return blur;
}

// An average stays within the range of the source's samples or pixels.
static bool has_only_averages(const Operands *kernels) {
    for (int i = 0; i < kernels->count; i++) {
        const OperandRequest *kernel = &kernels->requests[i];
        if (kernel->origin != ORIGIN_NAMED ||
            (kernel->named.kind != KERNEL_GAUSS && kernel->named.kind != KERNEL_BOX))
            return false;
    }
    return true;
}

static bool run_operator(const void *untyped_params, const OperandState *operands, Dataset *dataset,
                         const Context *context, Error *err) {
    ConvParams params = make_core_params(untyped_params, operands);
    bool *is_symmetric = nullptr;
    if (has_mixed_boundaries(untyped_params)) {
        is_symmetric = memory_alloc(params.kernel_count, sizeof *is_symmetric, err);
        if (!is_symmetric)
            return false;
        for (int i = 0; i < params.kernel_count; i++)
            is_symmetric[i] = get_boundary(untyped_params, i) == BOUNDARY_SYMMETRIC;
    }
    params.is_symmetric = is_symmetric;
    const Operands *kernels = &((const Params *)untyped_params)->kernels;
    dataset_add_source_blur(dataset, get_blur(kernels, context->dims, dataset));
    const bool ok = conv_run_with_auxiliary_arrays(&params, dataset, context, err);
    dataset->source.is_filtered |= !has_only_averages(kernels);
    memory_free(is_symmetric);
    return ok;
}

const Operator conv_operator = {
    .name = "conv",
    .summary = "convolution with a kernel or a filter, in 1 to 4 dimensions",
    .operands = &(const OperandRule){OPERAND_KERNEL, &options[0], offsetof(Params, kernels),
                                     CONV_MAX_DIMS, .is_required = nullptr},
    .description = description,
    .examples = examples,
    .options = options,
    .params_size = sizeof(Params),
    .input = {.axes = WORKING_AXES_LAST_DIMS,
              .missing_values = MISSING_VALUES_SKIPPED,
              .color = COLOR_WITHOUT_ALPHA,
              .access = ACCESS_STREAM},
    .validate_params = validate_params,
    .estimate_cost = estimate_cost,
    .run = run_operator,
};
