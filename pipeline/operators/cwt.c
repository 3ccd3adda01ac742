#include "core/ops/cwt/cwt.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "pipeline/options/band.h"
#include "pipeline/options/operator.h"

// Handles Morlet names separately, because edit distance would suggest a different wavelet.
static bool parse_wavelet(const Option *option, const char *text, void *field, Error *err) {
    if (strncasecmp(text, "morl", 4) == 0 || strncasecmp(text, "cmor", 4) == 0)
        return fail_usage(err, "unknown value '%s'; the analytic Morlet wavelet is 'amor'", text);
    return parse_choice(option, text, field, err);
}

static bool parse_boundary(const Option *option, const char *text, void *field, Error *err) {
    const Option all_boundaries = {.choices = boundary_names};
    int index = 0;
    return parse_choice(option, text, &index, err) &&
           parse_choice(&all_boundaries, text, field, err);
}

typedef struct {
    CwtParams core;
    Band band;
    double freqs[MAX_LISTED_ROWS];
} Params;

static int compare_descending(const void *a, const void *b) {
    return (*(const double *)a < *(const double *)b) - (*(const double *)a > *(const double *)b);
}

// As in MATLAB, a range includes its end.
static bool parse_freqs(const Option *option, const char *text, void *field, Error *err) {
    (void)option;
    Params *params = field;
    const char *cursor = text, separator = strchr(text, ':') ? ':' : ',';
    double *freqs = params->freqs;
    int count = 0;
    bool ok = true;
    do {
        ok = count < MAX_LISTED_ROWS && scan_real(&cursor, &freqs[count]) && freqs[count] > 0;
        count += ok;
    } while (ok && scan_character(&cursor, separator));
    if (ok && separator == ':') {
        const double low = freqs[0], step = freqs[2],
                     step_count = count == 3 ? (freqs[1] - low) / step + 1e-9 : -1;
        ok = step_count >= 0 && step_count < MAX_LISTED_ROWS;
        for (count = 0; ok && count <= step_count; count++)
            freqs[count] = unit_round(low + count * step);
    }
    qsort(freqs, count, sizeof *freqs, compare_descending);
    for (int i = 1; i < count; i++)
        ok &= freqs[i] < freqs[i - 1];
    params->core.freqs = freqs, params->core.freq_count = count;
    return (ok && !*cursor) ||
           fail_expected("up to 1024 different frequencies, such as 4,8,13 or LO:HI:STEP", text,
                         err);
}

static bool parse_cycles(const Option *option, const char *text, void *field, Error *err) {
    (void)option;
    double *cycles = field;
    const char *cursor = text;
    bool ok = scan_real(&cursor, &cycles[0]);
    cycles[1] = cycles[0];
    ok = ok && (!scan_character(&cursor, ':') || scan_real(&cursor, &cycles[1])) && !*cursor;
    return (ok && fmin(cycles[0], cycles[1]) >= 1 && fmax(cycles[0], cycles[1]) <= 100) ||
           fail_expected("from 1 to 100 cycles, or LO:HI", text, err);
}

static bool parse_lag1(const Option *option, const char *text, void *field, Error *err) {
    (void)option;
    CwtParams *core = field;
    const char *cursor = text;
    core->has_lag1 = true;
    return (scan_real(&cursor, &core->lag1) && !*cursor && fabs(core->lag1) < 1) ||
           fail_expected("an autocorrelation between -1 and 1", text, err);
}

#define FIELD(name) .offset = offsetof(Params, core.name)

static const Option options[] = {
    {"wavelet", "NAME", parse_wavelet, FIELD(wavelet),
     "Default: morse. amor is the analytic Morlet wavelet, and mexh the Mexican hat, which is "
     "real.",
     .choices = cwt_wavelet_names},
    {"gamma", "G", parse_positive, FIELD(gamma), "The Morse wavelet's symmetry. Default: 3."},
    {"time-bandwidth", "P", parse_positive, FIELD(time_bandwidth),
     "The Morse wavelet's time-bandwidth product: larger is sharper in frequency and wider in "
     "time. Default: 60."},
    {"cycles", "N|LO:HI", parse_cycles, FIELD(cycles),
     "The cycles of amor, as MNE's n_cycles. LO:HI runs from the lowest row to the highest. "
     "Default: 6."},
    {"voices", "N", parse_count, FIELD(voices), "Rows per octave. Default: 10. At most 1024."},
    {"fmin", "HZ", parse_frequency, .offset = offsetof(Params, band.fmin),
     "The lowest frequency. Default: the lowest whose wavelet fits in the signal."},
    {"fmax", "HZ", parse_frequency, .offset = offsetof(Params, band.fmax),
     "The first row's frequency, at most half the rate. Default: the highest whose wavelet fits "
     "below that."},
    {"freqs", "LIST", parse_freqs,
     .help = "The rows themselves: a list such as 4,8,13, or LO:HI:STEP with both ends."},
    {"boundary", "NAME", parse_boundary, FIELD(boundary),
     "How the signal continues beyond its ends. Default: symmetric.",
     .choices = (const char *const[]){"symmetric", "periodic", "zero", nullptr}},
    {"values", "KIND", parse_choice, FIELD(values),
     "What to keep of each coefficient. Default: complex.", .choices = cwt_values_names},
    {"step", "K", parse_count, FIELD(step), "Keep every Kth column. Default: 1."},
    {"norm", "NAME", parse_choice, FIELD(norm),
     "Under l1 a unit cosine has magnitude 1, and under l2 white noise has its variance as mean "
     "power. Default: l1.",
     .choices = cwt_norm_names},
    {"significance", "P", parse_probability, FIELD(significance),
     "Add the level that red noise stays below with this probability, and draw its contour."},
    {"lag1", "A", parse_lag1, .offset = offsetof(Params, core),
     "That noise's lag-1 autocorrelation; 0 is white noise. Default: the signal's."},
    {"squeeze", nullptr, parse_switch, FIELD(is_squeezed),
     .help = "Synchrosqueeze: move each coefficient to the row of its own frequency."},
    {0},
};

static const char *const description[] = {
    "Transforms each channel along its last axis, with the conventions of MATLAB's cwt: analytic "
    "wavelets, scaled so that a unit cosine has magnitude 1. With no sample rate, frequencies are "
    "in cycles per sample.",
    "A PNG output is a scalogram. An npz holds cfs (..., rows, time), freq (descending), coi (the "
    "frequency below which the edges matter) and, if it can be inverted, residual. Other formats "
    "hold cfs alone. Complex input gives two planes, for positive and negative frequencies.",
    nullptr,
};

static const GsigExample examples[] = {
    {"Draw a scalogram", "gsig cwt input.wav --wavelet morse --fs 1000 -o scalogram.png"},
    {"Save the coefficients for NumPy, or for icwt", "gsig cwt input.wav -o coefficients.npz"},
    {"Look closely at two seconds, in decibels",
     "gsig cwt input.wav --start 9 --duration 2 --voices 24 --db -o detail.png"},
    {"Make a training image", "gsig cwt input.wav --plain --size 224x224 -o plain.png"},
    {"Sharpen the lines of a scalogram", "gsig cwt input.wav --squeeze --voices 32 -o sharp.png"},
    {"Draw a quarterly record", "gsig cwt record.csv --fs 4 --time-unit year -o record.png"},
    {0},
};

static bool validate_params(const void *untyped_params, const Settings *settings, Error *err) {
    (void)settings;
    const Params *params = untyped_params;
    CwtParams core = params->core;
    core.fmin = params->band.fmin.value, core.fmax = params->band.fmax.value;
    return cwt_check(&core, err);
}

static Cost estimate_cost(const void *params, const OperandState *, const Dataset *dataset,
                          const Context *context) {
    return cwt_estimate_cost(&((const Params *)params)->core, dataset, context);
}

static bool run_operator(const void *untyped_params, const OperandState *, Dataset *dataset,
                         const Context *context, Error *err) {
    const Params *params = untyped_params;
    CwtParams core = params->core;
    return band_resolve(&params->band, dataset, &core.fmin, &core.fmax, err) &&
           cwt_check(&core, err) && cwt_run(&core, dataset, context, err);
}

const Operator cwt_operator = {
    .name = "cwt",
    .summary = "continuous wavelet transform, or its scalogram",
    .description = description,
    .examples = examples,
    .options = options,
    .params_size = sizeof(Params),
    .defaults = &(const Params){.core = CWT_DEFAULTS},
    .input = {.axes = WORKING_AXES_TIME, .is_squared = true},
    .validate_params = validate_params,
    .estimate_cost = estimate_cost,
    .run = run_operator,
};
