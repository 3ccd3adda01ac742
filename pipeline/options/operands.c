#include "pipeline/options/operands.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/base/memory.h"
#include "core/base/names.h"
#include "pipeline/options/channels.h"
#include "pipeline/options/measure.h"
#include "pipeline/options/option.h"
#include "pipeline/options/words.h"

static const struct {
    int value_count;
    const char *expected;
} kernel_syntaxes[] = {
    [KERNEL_GAUSS] = {1, "gauss:SIGMA, with SIGMA above 0, or gauss:SY,SX or gauss:fwhm=W"},
    [KERNEL_LOG] = {1, "log:SIGMA, with SIGMA above 0"},
    [KERNEL_DOG] = {2, "dog:A:B, with two sigmas above 0"},
    [KERNEL_BOX] = {1, "box:N, with a whole number from 1"},
    [KERNEL_SOBEL_X] = {0, "sobel-x alone"},
    [KERNEL_SOBEL_Y] = {0, "sobel-y alone"},
    [KERNEL_LOWPASS] = {1, "lowpass:HZ, with HZ above 0"},
    [KERNEL_HIGHPASS] = {1, "highpass:HZ, with HZ above 0"},
    [KERNEL_BANDPASS] = {2, "bandpass:LO:HI, with 0 < LO < HI"},
    [KERNEL_ANALYTIC] = {2, "analytic:LO:HI, with 0 < LO < HI"},
};

static bool scan_sizes(const char **cursor, KernelKind kind, KernelSizes *sizes) {
    const bool is_fwhm = kind <= KERNEL_DOG && strncmp(*cursor, "fwhm=", 5) == 0;
    *cursor += is_fwhm ? 5 : 0;
    bool has_positive_size = false;
    do {
        Measure *size = &sizes->of[sizes->count++];
        if (!scan_measure(cursor, size) ||
            !((isnormal(size->value) && size->value > 0) ||
              (size->value == 0 && kind != KERNEL_LOG)) ||
            (size->unit[0] ? !measure_is_extent(*size)
                           : kind == KERNEL_BOX && size->value != floor(size->value)))
            return false;
        size->value /= is_fwhm ? sqrt(8 * M_LN2) : 1, has_positive_size |= size->value > 0;
    } while (sizes->count < KERNEL_MAX_SIZES && scan_character(cursor, ','));
    return has_positive_size;
}

static bool scan_cutoff(const char **cursor, double lower_bound, Measure *cutoff) {
    return scan_measure(cursor, cutoff) && isnormal(cutoff->value) && cutoff->value > lower_bound &&
           measure_has_dimension(*cutoff, DIMENSION_FREQUENCY);
}

static bool scan_values(const char *cursor, NamedKernel *kernel) {
    KernelSizes *values = kernel->values;
    for (int i = 0; i < kernel_syntaxes[kernel->kind].value_count; i++)
        if (!scan_character(&cursor, ':') ||
            !(kernel->kind >= KERNEL_LOWPASS
                  ? scan_cutoff(&cursor, i ? values->of->value : 0, values[i].of)
                  : scan_sizes(&cursor, kernel->kind, &values[i])))
            return false;
    return !*cursor;
}

static OperandRequest *add_request(Operands *operands, Error *err) {
    OperandRequest *requests =
        reallocarray(operands->requests, operands->count + 1, sizeof *requests);
    if (!requests) {
        error_set(err, ERROR_FAILURE, "not enough memory");
        return nullptr;
    }
    operands->requests = requests;
    requests[operands->count] = (OperandRequest){};
    return &requests[operands->count++];
}

static Origin get_path_origin(const char *text) {
    struct stat status;
    return stat(text, &status) == 0 && S_ISDIR(status.st_mode) ? ORIGIN_DIRECTORY : ORIGIN_FILE;
}

bool parse_kernel(const Option *option, const char *text, void *field, Error *err) {
    (void)option;
    OperandRequest *request = add_request(field, err);
    if (!request)
        return false;
    *request = (OperandRequest){.origin = ORIGIN_NAMED, .text = text};
    const size_t length = strcspn(text, ":");
    char name[MAX_NAME];
    snprintf(name, sizeof name, "%.*s", (int)length, text);
    const int kind = name_list_find(kernel_names, name);
    if (kind >= 0) {
        request->named.kind = kind;
        return scan_values(text + length, &request->named) ||
               fail_expected(kernel_syntaxes[kind].expected, text, err);
    }
    request->origin = get_path_origin(text);
    return strcspn(text, "./") < length || strcmp(text, "-") == 0 || access(text, F_OK) == 0 ||
           fail_unknown("file or kernel", name, kernel_names, err);
}

bool parse_second_operand(const Option *option, const char *text, void *field, Error *err) {
    Operands *operands = field;
    if (!operands->count && !add_request(operands, err))
        return false;
    operands->requests->dataset = nullptr;
    // An existing file named "first" or "pairs" takes precedence over the keyword, since scripts
    // may use those names.
    const Origin path_origin = get_path_origin(text);
    const bool is_keyword = path_origin == ORIGIN_DIRECTORY || access(text, F_OK) != 0;
    operands->requests->origin = strcmp(text, "self") == 0                  ? ORIGIN_SELF
                                 : strcmp(text, "next") == 0                ? ORIGIN_NEXT
                                 : is_keyword && strcmp(text, "pairs") == 0 ? ORIGIN_PAIRS
                                 : is_keyword && strcmp(text, "first") == 0 ? ORIGIN_FIRST
                                                                            : path_origin;
    return parse_path(option, text, &operands->requests->text, err);
}

bool parse_events(const Option *option, const char *text, void *field, Error *err) {
    Operands *operands = field;
    if (!operands->count && !add_request(operands, err))
        return false;
    operands->requests->origin = strcmp(text, "events") == 0 ? ORIGIN_SELF : get_path_origin(text);
    return parse_path(option, text, &operands->requests->text, err);
}

bool parse_second_operand_channels(const Option *option, const char *text, void *field,
                                   Error *err) {
    Operands *operands = field;
    return (operands->count || add_request(operands, err)) &&
           parse_channels(option, text, &operands->channels, err);
}

bool operands_bind_dataset(Operands *operands, bool appends, const char *name,
                           const Dataset *dataset, Error *err) {
    OperandRequest *request =
        appends || !operands->count ? add_request(operands, err) : operands->requests;
    if (!request)
        return false;
    *request = (OperandRequest){.origin = ORIGIN_FILE, .text = name, .dataset = dataset};
    return true;
}

const char *const second_operand_keywords[] = {"self", "next", "first", "pairs", nullptr};

void list_kernel_names(SuggestionSink *sink, void *user_data) {
    for (KernelKind kind = 0; kernel_names[kind]; kind++) {
        char word[MAX_NAME];
        snprintf(word, sizeof word, "%s%s", kernel_names[kind],
                 kernel_syntaxes[kind].value_count ? ":" : "");
        sink(user_data, word,
             kernel_syntaxes[kind].value_count ? kernel_syntaxes[kind].expected : nullptr);
    }
}

const OperandRequest *operands_get_request(const Operands *operands, int index) {
    static const OperandRequest self = {.origin = ORIGIN_SELF, .text = "self"};
    return operands->count ? &operands->requests[index] : &self;
}

void operand_state_free(OperandState *state) {
    for (int i = 0; state->cached && i < state->count; i++) {
        dataset_free(&state->cached[i].dataset);
        array_free(&state->cached[i].converted);
    }
    dataset_free(&state->cached_mask);
    json_decref(state->events);
    memory_free(state->cached);
    memory_free(state->loaded);
}
