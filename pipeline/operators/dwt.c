#include "core/ops/dwt/dwt.h"

#include <string.h>

#include "pipeline/options/operator.h"
#include "pipeline/options/words.h"

#define WAVELET_FAMILIES                                                                           \
    "cdf97, cdf53, haar, db1 to db38, sym2 to sym20, coif1 to coif17, bior1.1 to bior6.8, "        \
    "rbio1.1 to rbio6.8, dmey and starlet"

// The error for an unknown name gives the range of the closest family, whose members' names are too
// similar for a single suggestion.
static bool parse_wavelet(const Option *option, const char *text, void *field, Error *err) {
    (void)option;
    const DwtWavelet *found = dwt_find_wavelet(text);
    *(const DwtWavelet **)field = found;
    if (found)
        return true;
    NameSearch search = {.input_text = text};
    name_search_add_candidate(&search, dwt_starlet.name);
    for (const DwtWavelet *wavelet = dwt_wavelets; wavelet->name; wavelet++)
        name_search_add_candidate(&search, wavelet->name);
    if (!search.closest_match)
        return fail_usage(err, "unknown wavelet '%s'; there are " WAVELET_FAMILIES, text);
    const size_t stem_length = strcspn(search.closest_match, "0123456789");
    const char *first = nullptr, *last = nullptr;
    for (const DwtWavelet *wavelet = dwt_wavelets; wavelet->name; wavelet++)
        if (strncmp(wavelet->name, search.closest_match, stem_length) == 0) {
            last = wavelet->name;
            first = first ? first : last;
        }
    if (first == last)
        return fail_usage(err, "unknown wavelet '%s'; did you mean '%s'?", text,
                          search.closest_match);
    return fail_usage(err,
                      "unknown wavelet '%s'; did you mean '%s'? That family runs from %s to %s",
                      text, search.closest_match, first, last);
}

static void list_wavelets(SuggestionSink *sink, void *user_data) {
    for (const DwtWavelet *wavelet = dwt_wavelets; wavelet->name; wavelet++)
        sink(user_data, wavelet->name, nullptr);
    sink(user_data, dwt_starlet.name, nullptr);
}

static bool parse_mode(const Option *option, const char *text, void *field, Error *err) {
    DwtParams *params = field;
    params->has_mode = true;
    return parse_choice(option, text, &params->mode, err);
}

static const Option options[] = {
    {"wavelet", "NAME", parse_wavelet, offsetof(DwtParams, wavelet),
     .help = "One of " WAVELET_FAMILIES ". Default: cdf97, or sym4 with --stationary or --packets.",
     .list_values = list_wavelets},
    {"levels", "N", parse_count, offsetof(DwtParams, levels),
     .help = "Up to log2 of the longest axis, rounded up. Default: 5, or as many as fit."},
    {"boundary", "NAME", parse_mode, 0,
     "How the data continue beyond their edges, as in PyWavelets; its constant is edge. Default: "
     "symmetric, or reflect for starlet. cdf97 and cdf53 always reflect.",
     .choices = dwt_mode_names},
    {"stationary", nullptr, parse_switch, offsetof(DwtParams, stationary),
     .help = "Keep every sample of every band, so that a shift of the input only shifts them. It "
             "denoises better."},
    {"packets", nullptr, parse_switch, offsetof(DwtParams, packets),
     .help =
         "Split the details of a signal too, into 2^N bands of equal width: node_aad and so on."},
    {0},
};

static const char *const description[] = {
    "Splits a signal, an image or a volume into bands by scale. cdf97 and cdf53 are JPEG 2000's "
    "transforms; cdf53 is on integers, and its inverse is exact. Every other wavelet gives what "
    "pywt.wavedecn does, but starlet, which is always stationary and has one detail for each "
    "level.",
    "An npz holds approx and detail1, detail2 and so on, level 1 being the finest. With two or "
    "three axes the details are detail1_ad, detail1_da, detail1_dd and so on, a letter for each "
    "axis: a for approximation, d for detail. A PNG shows the bands; npy, raw and CSV hold them "
    "nested in one array.",
    nullptr,
};

static const GsigExample examples[] = {
    {"Look at the bands of a photograph", "gsig dwt photo.png -o bands.png"},
    {"Denoise it",
     "gsig dwt photo.png --stationary then threshold --rule wiener then idwt -o clean.png"},
    {"Save the bands of a recording for NumPy",
     "gsig dwt input.wav --wavelet db4 --levels 8 -o bands.npz"},
    {0},
};

static bool validate_params(const void *params, const Settings *settings, Error *err) {
    (void)settings;
    return dwt_check(params, err);
}

static Cost estimate_cost(const void *params, const OperandState *, const Dataset *dataset,
                          const Context *context) {
    return dwt_estimate_forward_cost(params, dataset, context);
}

static bool run_operator(const void *params, const OperandState *, Dataset *dataset,
                         const Context *context, Error *err) {
    return dwt_run(params, dataset, context, err);
}

const Operator dwt_operator = {
    .name = "dwt",
    .summary = "discrete wavelet transform, in 1 to 3 dimensions",
    .description = description,
    .examples = examples,
    .options = options,
    .params_size = sizeof(DwtParams),
    .input = {.kinds = ACCEPTS_COLUMN_VECTOR, .axes = WORKING_AXES_LAST_DIMS},
    .cost_class = COST_MEMORY_BOUND,
    .validate_params = validate_params,
    .estimate_cost = estimate_cost,
    .run = run_operator,
};
