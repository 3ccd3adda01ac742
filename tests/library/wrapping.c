// The library reads a caller's array without copying it, and never writes to it.
#include <string.h>

#include "cases.h"
#include "check.h"
#include "gpu.h"

static bool has_case_for(const char *name) {
    for (const Case *test_case = cases; test_case < cases + case_count; test_case++)
        for (const char *const *stage = test_case->stages; *stage; stage++)
            if (test_case->expected_status == GSIG_OK && strcspn(*stage, " ") == strlen(name) &&
                strncmp(*stage, name, strlen(name)) == 0)
                return true;
    return false;
}

// Wraps each stage's result for the next, so that every operator reads the test's memory.
static void run_stages_separately(const Inputs *inputs, const Case *test_case,
                                  GsigDeviceType array_device) {
    GsigDataset *input = gsig_dataset_ref(inputs->datasets[test_case->input]);
    for (int i = 0; test_case->stages[i]; i++) {
        Case stage = {.stages = {test_case->stages[i]}, .extension = test_case->extension};
        if (i == 0)
            stage.operand = test_case->operand;
        GsigDataset *result = nullptr;
        GsigError error;
        if (run_case(inputs, &stage, input, &result, &error) != GSIG_OK) {
            CHECK(is_omitted_feature(&error), "%s: %s", stage.stages[0], error.message);
            printf("skipped %s: %s\n", stage.stages[0], error.message);
            break;
        }
        gsig_dataset_unref(input);
        input = create_wrapped_copy(inputs->context, result, array_device);
        gsig_dataset_unref(result);
    }
    gsig_dataset_unref(input);
}

void test_operators_leave_wrapped_arrays_unchanged(const TestSettings *settings) {
    for (int i = 0; gsig_get_operator(i); i++)
        CHECK(has_case_for(gsig_get_operator(i)->name), "%s", gsig_get_operator(i)->name);
    GsigContext *context = nullptr;
    CHECK_OK(gsig_context_create, nullptr, nullptr, &context);
    // With a GPU, this is every combination of the arrays' device and the stages'.
    for (GsigDeviceType device = GSIG_DEVICE_CPU; device <= settings->device; device++) {
        for (GsigDeviceType source = GSIG_DEVICE_CPU; source <= settings->device; source++) {
            Inputs inputs = create_inputs(context, device, source);
            for (int i = 0; i < case_count; i++)
                if (cases[i].expected_status == GSIG_OK)
                    run_stages_separately(&inputs, &cases[i], source);
            release_inputs(&inputs);
        }
    }
    CHECK(get_imported_count() == 0, "%d arrays were not released", get_imported_count());
    gsig_context_destroy(context);
}

static void check_export_shares_memory(const Inputs *inputs, GsigDataset *input,
                                       const void *address) {
    GsigDataset *result = nullptr;
    CHECK_OK(run_case, inputs, &(Case){.stages = {"convert"}}, input, &result);
    GsigArray exported;
    CHECK_OK(gsig_dataset_export_array, result, nullptr, inputs->device, &exported);
    CHECK(exported.data == address, "exported %p, imported %p", exported.data, address);
    gsig_dataset_unref(result);
    exported.release(exported.owner);
}

// The array has 32 MiB, so a copy would exceed each limit. That of conv also allows for its result.
#define SHARED_OPTIONS " axes=channel,time threads=1 "
static const Case limited_cases[] = {
    {.stages = {"cwt voices=1 fmin=0.2 step=64" SHARED_OPTIONS "max-memory=24M"}},
    {.stages = {"conv kernel=gauss:1" SHARED_OPTIONS "max-memory=56M"}},
    {.stages = {"stft" SHARED_OPTIONS "max-memory=24M", "reduce max=time"}},
    {.stages = {"spectrum window=256" SHARED_OPTIONS "max-memory=24M"}},
    {.stages = {"reduce mean=time" SHARED_OPTIONS "max-memory=24M"}},
    // This shows that the limit is enforced.
    {.stages = {"calc expression=2*a" SHARED_OPTIONS "max-memory=24M"},
     .expected_status = GSIG_ERROR_OUT_OF_MEMORY},
};

void test_wrapped_arrays_are_not_copied(const TestSettings *settings) {
    enum { CHANNEL_COUNT = 32, LENGTH = 1 << 18 };
    Inputs inputs = {.device = settings->device};
    CHECK_OK(gsig_context_create, nullptr, nullptr, &inputs.context);
    GsigArray array = {.dtype = GSIG_FLOAT32, .ndim = 2, .shape = {CHANNEL_COUNT, LENGTH}};
    float *samples = malloc(get_array_bytes(&array));
    CHECK(samples, "size=%zu", get_array_bytes(&array));
    for (int i = 0; i < CHANNEL_COUNT * LENGTH; i++)
        samples[i] = (float)(i % 7);
    array.data = samples;
    GsigDataset *input = nullptr;
    CHECK_OK(gsig_dataset_create, inputs.context, &input);
    const void *address = import_copy(input, nullptr, &array, settings->device);
    free(samples);

    check_export_shares_memory(&inputs, input, address);
    for (int i = 0; i < COUNT_OF(limited_cases); i++) {
        GsigDataset *result = nullptr;
        GsigError error = {};
        const GsigStatus status = run_case(&inputs, &limited_cases[i], input, &result, &error);
        CHECK(status == limited_cases[i].expected_status, "%s: status %d: %s",
              limited_cases[i].stages[0], status, error.message);
        gsig_dataset_unref(result);
    }
    gsig_context_destroy(inputs.context);
    CHECK(get_imported_count() == 1, "the array was released before its dataset");
    gsig_dataset_unref(input);
    CHECK(get_imported_count() == 0, "the array was not released with its dataset");
}

void test_misaligned_arrays_are_copied(const TestSettings *settings) {
    enum { COUNT = 100, OFFSET = 4 };
    unsigned char bytes[OFFSET + COUNT * sizeof(double[2])] = {};
    for (int i = 0; i < COUNT_OF(bytes); i++)
        bytes[i] = (unsigned char)(i % 61);
    const bool is_on_gpu = settings->device == GSIG_DEVICE_CUDA;
    unsigned char *memory = is_on_gpu ? gpu_upload(bytes, sizeof bytes) : bytes;
    const GsigArray array = {.data = memory + OFFSET,
                             .dtype = GSIG_COMPLEX128,
                             .device = settings->device,
                             .ndim = 1,
                             .shape = {COUNT},
                             .release = is_on_gpu ? gpu_free : nullptr,
                             .owner = memory};
    GsigContext *context = nullptr;
    CHECK_OK(gsig_context_create, nullptr, nullptr, &context);
    GsigDataset *dataset = nullptr;
    CHECK_OK(gsig_dataset_create, context, &dataset);
    CHECK_OK(gsig_dataset_import_array, dataset, nullptr, &array);
    GsigArray exported;
    CHECK_OK(gsig_dataset_export_array, dataset, nullptr, GSIG_DEVICE_CPU, &exported);
    CHECK(exported.data != array.data, "exported the misaligned address %p", array.data);
    CHECK(memcmp(exported.data, bytes + OFFSET, sizeof bytes - OFFSET) == 0, "the copy differs");
    exported.release(exported.owner);
    gsig_dataset_unref(dataset);
    gsig_context_destroy(context);
}
