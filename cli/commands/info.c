#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "cli/error.h"
#include "cli/parse.h"
#include "cli/terminal.h"

static const char *const description[] = {
    "Shows what gsig sees in a file: its format, the type and shape of each array, the axes and "
    "their spacing, the sample rate, duration and start, the depth of its samples, the channels' "
    "names, the events, and the transform that made it. What a file does not have is left out, or "
    "null in JSON.",
    nullptr,
};

static const GsigExample examples[] = {
    {"Describe a recording", "gsig info input.wav"},
    {"Describe coefficients, for a script", "gsig info coefficients.npz --json"},
    {},
};

typedef struct {
    const CommandLine *line;
    bool is_batch;
    int64_t input_count, failure_count;
    GsigError error; // The error of the last failed input.
} Report;

static bool print_input(void *user_data, const char *path, bool is_batch) {
    Report *report = user_data;
    const CommandLine *line = report->line;
    report->is_batch = is_batch;
    report->input_count++;
    if (ferror(stdout))
        return true; // The remaining inputs are only counted.
    GsigDataset *dataset = nullptr;
    char *text = nullptr;
    GsigStatus status =
        gsig_dataset_read(line->context, path, line->read_options, &dataset, &report->error);
    if (status == GSIG_OK)
        status = gsig_dataset_describe(dataset, line->prints_json, is_batch ? path : nullptr, &text,
                                       &report->error);
    if (status == GSIG_OK)
        printf("%s%s", text, is_batch && !line->prints_json ? "\n" : "");
    else if (is_batch)
        terminal_print_message(report->error.message);
    report->failure_count += status != GSIG_OK;
    free(text);
    gsig_dataset_unref(dataset);
    return true;
}

static bool print_report(const CommandLine *line, GsigError *error) {
    Report report = {.line = line};
    if (gsig_pipeline_list_inputs(line->pipeline, print_input, &report, error) != GSIG_OK)
        return false;
    if (report.failure_count == 0)
        return true;
    if (report.is_batch)
        return fail(error, "%" PRId64 " of %" PRId64 " inputs failed", report.failure_count,
                    report.input_count);
    *error = report.error;
    return false;
}

static const GsigOperator descriptor = {
    .name = "info",
    .summary = "describe a file",
    .description = description,
    .examples = examples,
    .options = json_options,
};

const Command info_command = {&descriptor, "INPUT", .reads_input = true,
                              .print_report = print_report};
