// Small pipelines that together use every operator, several formats, and several kinds of failure.
#pragma once

#include "arrays.h"

enum { MAX_STAGE_COUNT = 3 };

typedef struct {
    InputKind input;
    // Each is an operator's name, followed by space-separated options (NAME or NAME=VALUE), which
    // may be shared options.
    const char *stages[MAX_STAGE_COUNT + 1];
    InputKind operand;     // of the first stage
    const char *extension; // of a file that the result is written to and read from; or nullptr
    GsigStatus expected_status;
} Case;

extern const Case cases[];
extern const int case_count;

// The datasets of each InputKind.
typedef struct {
    GsigContext *context;
    GsigDeviceType device; // The device that runs the stages.
    GsigDataset *datasets[INPUT_COUNT];
} Inputs;

// The arrays are on `array_device`.
Inputs create_inputs(GsigContext *context, GsigDeviceType device, GsigDeviceType array_device);
void release_inputs(Inputs *inputs);

// Whether a failure is due to a library that this build omits.
bool is_omitted_feature(const GsigError *error);

// Runs the stages of `test_case` on `input`, ignoring `test_case->input`.
[[nodiscard]] GsigStatus run_case(const Inputs *inputs, const Case *test_case, GsigDataset *input,
                                  GsigDataset **result, GsigError *error);
// Sets `digest` to a hash of the result's metadata and arrays, or of the error.
[[nodiscard]] GsigStatus compute_case_digest(const Inputs *inputs, const Case *test_case,
                                             uint64_t *digest, GsigError *error);
