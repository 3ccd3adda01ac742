#include "cases.h"

#include <string.h>
#include <unistd.h>

#include "check.h"

const Case cases[] = {
    {INPUT_SIGNAL, .stages = {"cwt fs=1000 voices=4", "icwt"}},
    {INPUT_SIGNAL, .stages = {"cwt voices=4", "ridges"}},
    {INPUT_SIGNAL, .stages = {"cwt voices=2 values=power", "reduce mean=time"}},
    {INPUT_SIGNAL, .stages = {"cwt voices=2", "peaks top=3"}},
    {INPUT_SIGNAL, .stages = {"stft window=64", "istft"}},
    {INPUT_INTEGER_SIGNAL, .stages = {"spectrum fs=1000"}},
    {INPUT_CHANNELS, .stages = {"coherence axes=channel,time voices=2"}},
    {INPUT_SIGNAL, .stages = {"dwt", "threshold rule=bayes", "idwt"}},
    {INPUT_IMAGE, .stages = {"dwt axes=y,x", "threshold keep=0.2", "idwt"}},
    {INPUT_SIGNAL, .stages = {"threshold value=0.5", "find"}},
    {INPUT_IMAGE, .stages = {"conv axes=y,x kernel=gauss:1", "regions above=0.1"}},
    {INPUT_SIGNAL, .stages = {"conv method=fft"}, .operand = INPUT_SIGNAL},
    {INPUT_IMAGE, .stages = {"deconv axes=y,x kernel=gauss:1 method=wiener"}},
    {INPUT_SIGNAL, .stages = {"calc expression=a*a", "deconv kernel=gauss:2 iterations=2"}},
    {INPUT_SIGNAL, .stages = {"xcorr normalize=coeff"}, .operand = INPUT_INTEGER_SIGNAL},
    {INPUT_SIGNAL, .stages = {"cwt voices=4 values=power", "reduce mean=freq every=2"}},
    {INPUT_CHANNELS, .stages = {"align axes=channel,time max-lag=20"}},
    {INPUT_SIGNAL, .stages = {"cut fs=100 every=0.5s", "normalize zscore"}},
    {INPUT_SIGNAL, .stages = {"reduce median=time"}},
    {INPUT_SIGNAL, .stages = {"calc expression=a-2*b"}, .operand = INPUT_INTEGER_SIGNAL},
    {INPUT_SIGNAL, .stages = {"resample fs=1000 rate=500 precision=double"}},
    {INPUT_NAN_SIGNAL, .stages = {"conv kernel=gauss:1 missing=zero"}},
    {INPUT_MATRIX, .stages = {"solve"}, .operand = INPUT_MATRIX},
    {INPUT_MATRIX, .stages = {"eigs"}},
    {INPUT_CHANNELS, .stages = {"pca axes=channel,time"}},
    {INPUT_SIGNAL, .stages = {"dwt"}, .extension = "npz"},
    {INPUT_IMAGE, .stages = {"dwt axes=y,x"}, .extension = "npy"},
    {INPUT_SIGNAL, .stages = {"peaks"}, .extension = "csv"},
    {INPUT_SIGNAL, .stages = {"convert fs=8000"}, .extension = "wav"},
    {INPUT_SIGNAL, .stages = {"cwt voices=2 plain size=32x16"}, .extension = "png"},
    {INPUT_IMAGE, .stages = {"convert axes=y,x"}, .extension = "tif"},
    {INPUT_IMAGE, .stages = {"convert axes=y,x"}, .extension = "fits"},
    {INPUT_SIGNAL, .stages = {"convert"}, .extension = "mat"},
    {INPUT_SIGNAL, .stages = {"convert"}, .extension = "nc"},
    {INPUT_SIGNAL, .stages = {"cwt voices=none"}, .expected_status = GSIG_ERROR_INVALID_ARGUMENT},
    {INPUT_SIGNAL, .stages = {"cwt", "unknown"}, .expected_status = GSIG_ERROR_INVALID_ARGUMENT},
    {INPUT_HUGE_SIGNAL, .stages = {"conv"}, .operand = INPUT_HUGE_SIGNAL,
     .expected_status = GSIG_ERROR_FAILED},
    {INPUT_NAN_SIGNAL, .stages = {"cwt"}, .expected_status = GSIG_ERROR_FAILED},
    {INPUT_SIGNAL, .stages = {"cwt voices=2", "idwt"}, .expected_status = GSIG_ERROR_FAILED},
    {INPUT_SIGNAL, .stages = {"conv kernel=absent.npy"}, .expected_status = GSIG_ERROR_FAILED},
    {INPUT_SIGNAL, .stages = {"cwt voices=64 max-memory=64K"},
     .expected_status = GSIG_ERROR_OUT_OF_MEMORY},
};
const int case_count = COUNT_OF(cases);

Inputs create_inputs(GsigContext *context, GsigDeviceType device, GsigDeviceType array_device) {
    Inputs inputs = {.context = context, .device = device};
    for (InputKind kind = 0; kind < INPUT_COUNT; kind++)
        inputs.datasets[kind] = create_input(context, kind, array_device);
    return inputs;
}

void release_inputs(Inputs *inputs) {
    for (InputKind kind = 0; kind < INPUT_COUNT; kind++)
        gsig_dataset_unref(inputs->datasets[kind]);
}

bool is_omitted_feature(const GsigError *error) {
    return strstr(error->message, "left out of this build") ||
           strstr(error->message, "which cannot be loaded");
}

static GsigStatus add_stage(GsigPipeline *pipeline, int stage, const char *text, GsigError *error) {
    char words[256];
    snprintf(words, sizeof words, "%s", text);
    char *remainder = words;
    GsigStatus status = gsig_pipeline_add_stage(pipeline, strsep(&remainder, " "), nullptr, error);
    while (status == GSIG_OK && remainder) {
        char *value = strsep(&remainder, " ");
        const char *name = strsep(&value, "=");
        status = gsig_pipeline_set_option(pipeline, stage, name, value, error);
    }
    return status;
}

static GsigStatus run_through_file(GsigContext *context, GsigPipeline *pipeline, GsigDataset *input,
                                   const char *extension, GsigDataset **result, GsigError *error) {
    char path[64];
    snprintf(path, sizeof path, "result-%d.%s", gettid(), extension);
    GsigStatus status = gsig_pipeline_write(pipeline, input, path, error);
    if (status != GSIG_OK) {
        CHECK(access(path, F_OK) != 0, "a failed write left %s", path);
        return status;
    }
    status = gsig_dataset_read(context, path, nullptr, result, error);
    if (status == GSIG_OK)
        status = gsig_dataset_materialize(*result, error);
    unlink(path);
    return status;
}

GsigStatus run_case(const Inputs *inputs, const Case *test_case, GsigDataset *input,
                    GsigDataset **result, GsigError *error) {
    const GsigOptionValue options[] = {
        {"device", inputs->device == GSIG_DEVICE_CUDA ? "cuda" : "cpu"}, {}};
    GsigPipeline *pipeline = nullptr;
    CHECK_OK(gsig_pipeline_create, inputs->context, options, &pipeline);
    GsigStatus status = GSIG_OK;
    for (int stage = 0; status == GSIG_OK && test_case->stages[stage]; stage++)
        status = add_stage(pipeline, stage, test_case->stages[stage], error);
    GsigDataset *operand = inputs->datasets[test_case->operand];
    if (status == GSIG_OK && operand)
        status = gsig_pipeline_bind_operand(pipeline, 0, nullptr, operand, error);
    *result = nullptr;
    if (status == GSIG_OK && test_case->extension)
        status =
            run_through_file(inputs->context, pipeline, input, test_case->extension, result, error);
    else if (status == GSIG_OK)
        status = gsig_pipeline_run(pipeline, input, result, error);
    gsig_pipeline_destroy(pipeline);
    return status;
}

// FNV-1a.
static void hash_bytes(uint64_t *digest, const void *bytes, size_t size) {
    for (size_t i = 0; i < size; i++)
        *digest = (*digest ^ ((const unsigned char *)bytes)[i]) * 0x100000001b3;
}

static GsigStatus hash_dataset(uint64_t *digest, GsigDataset *dataset, GsigError *error) {
    char *metadata = nullptr;
    CHECK_OK(gsig_dataset_get_metadata, dataset, &metadata);
    hash_bytes(digest, metadata, strlen(metadata));
    free(metadata);
    GsigArrayInfo info;
    for (int i = 0; gsig_dataset_get_array_info(dataset, i, &info); i++) {
        GsigArray array;
        const GsigStatus status =
            gsig_dataset_export_array(dataset, info.name, GSIG_DEVICE_CPU, &array, error);
        if (status != GSIG_OK)
            return status;
        hash_bytes(digest, array.shape, array.ndim * sizeof *array.shape);
        hash_bytes(digest, array.data, get_array_bytes(&array));
        array.release(array.owner);
    }
    return GSIG_OK;
}

GsigStatus compute_case_digest(const Inputs *inputs, const Case *test_case, uint64_t *digest,
                               GsigError *error) {
    *digest = 0xcbf29ce484222325;
    GsigDataset *result = nullptr;
    GsigStatus status =
        run_case(inputs, test_case, inputs->datasets[test_case->input], &result, error);
    if (status == GSIG_OK)
        status = hash_dataset(digest, result, error);
    else if (!is_omitted_feature(error)) // that message names a file, which differs between threads
        hash_bytes(digest, error->message, strlen(error->message));
    gsig_dataset_unref(result);
    return status;
}
