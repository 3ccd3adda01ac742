// The public interface: errors, options, metadata and lifetimes. It uses gsig.h alone.
#include <gsig.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "tests/unit/check.h"

#define OPTIONS(...) ((const GsigOptionValue[]){__VA_ARGS__, {}})

enum { LENGTH = 256 };

static GsigError error;

// Aborts on failure, because the rest of a test needs the call's result.
static void require_ok(GsigStatus status) {
    if (!expect(status == GSIG_OK, "%s %s", error.option, error.message))
        abort();
}

static void expect_error(GsigStatus status, GsigStatus expected_status, const char *option,
                         const char *message_part) {
    expect(status == expected_status && error.status == status &&
               strcmp(error.option, option) == 0 && strstr(error.message, message_part),
           "expected status %d, option '%s' and '%s'; got %d, '%s' and '%s'", expected_status,
           option, message_part, status, error.option, error.message);
}

static void expect_invalid(GsigStatus status, const char *option, const char *message_part) {
    expect_error(status, GSIG_ERROR_INVALID_ARGUMENT, option, message_part);
}

static GsigContext *create_context(const GsigCallbacks *callbacks) {
    GsigContext *context = nullptr;
    require_ok(gsig_context_create(callbacks, nullptr, &context, &error));
    return context;
}

static GsigPipeline *create_pipeline(GsigContext *context, const char *name,
                                     const GsigOptionValue *options) {
    GsigPipeline *pipeline = nullptr;
    require_ok(gsig_pipeline_create(context, nullptr, &pipeline, &error));
    require_ok(gsig_pipeline_add_stage(pipeline, name, options, &error));
    return pipeline;
}

// Two channels, in which each sample equals its index in the array.
typedef struct {
    double samples[2 * LENGTH];
    int release_count;
} Ramp;

static void count_release(void *owner) {
    ((Ramp *)owner)->release_count++;
}

static GsigArray wrap_ramp(Ramp *ramp) {
    *ramp = (Ramp){};
    for (int i = 0; i < 2 * LENGTH; i++)
        ramp->samples[i] = i;
    return (GsigArray){.data = ramp->samples,
                       .dtype = GSIG_FLOAT64,
                       .ndim = 2,
                       .shape = {2, LENGTH},
                       .release = count_release,
                       .owner = ramp};
}

static GsigDataset *import_array(GsigContext *context, GsigArray array) {
    GsigDataset *dataset = nullptr;
    require_ok(gsig_dataset_create(context, &dataset, &error));
    require_ok(gsig_dataset_import_array(dataset, nullptr, &array, &error));
    return dataset;
}

static GsigArray export_main_array(GsigDataset *dataset) {
    GsigArray array;
    require_ok(gsig_dataset_export_array(dataset, nullptr, GSIG_DEVICE_CPU, &array, &error));
    return array;
}

// Expects `factor` times a Ramp's samples, and releases `array`.
static void expect_scaled_ramp(GsigArray array, double factor, double tolerance) {
    if (expect(array.dtype == GSIG_FLOAT64 && array.ndim == 2 && array.shape[0] == 2 &&
                   array.shape[1] == LENGTH,
               "the dtype or the shape changed")) {
        int mismatch_count = 0;
        for (int i = 0; i < 2 * LENGTH; i++)
            mismatch_count += !(fabs(((const double *)array.data)[i] - factor * i) <= tolerance);
        expect(mismatch_count == 0, "%d values are not %g times the input", mismatch_count, factor);
    }
    array.release(array.owner);
}

static char *get_metadata(GsigDataset *dataset) {
    char *json = nullptr;
    require_ok(gsig_dataset_get_metadata(dataset, &json, &error));
    return json;
}

static const char stereo_metadata[] =
    "{\"axes\": {\"data\": [{\"name\": \"channel\", \"labels\": [\"left\", \"right\"]}, "
    "{\"name\": \"time\", \"unit\": \"s\", \"rate\": 8000}]}}";

static void check_errors_name_their_option(void) {
    GsigContext *context = nullptr;
    expect_invalid(gsig_context_create(nullptr, OPTIONS({"max-memory", "lots"}), &context, &error),
                   "max-memory", "'lots'");
    expect(!context, "a failed call returned a context");
    context = create_context(nullptr);
    expect_invalid(gsig_context_set_option(context, "threads", "1", &error), "threads", "only by");

    GsigPipeline *pipeline = nullptr;
    expect_invalid(gsig_pipeline_create(context, OPTIONS({"fs", "-1"}), &pipeline, &error), "fs",
                   "'-1'");
    expect(!pipeline, "a failed call returned a pipeline");
    require_ok(gsig_pipeline_create(context, nullptr, &pipeline, &error));
    expect_invalid(gsig_pipeline_add_stage(pipeline, "cwtt", nullptr, &error), "", "'cwt'");
    expect_invalid(gsig_pipeline_add_stage(pipeline, "cwt", OPTIONS({"voics", "4"}), &error),
                   "voics", "did you mean 'voices'?");
    expect_invalid(gsig_pipeline_add_stage(pipeline, "cwt", OPTIONS({"voices", nullptr}), &error),
                   "voices", "needs a value");
    expect_invalid(gsig_pipeline_add_stage(pipeline, "cwt", OPTIONS({"gray", "1"}), &error), "gray",
                   "takes no value");
    expect(gsig_pipeline_add_stage(pipeline, "cwtt", nullptr, nullptr) ==
               GSIG_ERROR_INVALID_ARGUMENT,
           "the status depends on the GsigError");
    expect_invalid(gsig_pipeline_set_option(pipeline, 0, "voices", "4", &error), "", "stage=0");
    expect_invalid(gsig_pipeline_write(pipeline, nullptr, nullptr, &error), "", "no stages");

    require_ok(gsig_pipeline_add_stage(pipeline, "cwt", nullptr, &error));
    expect_invalid(gsig_pipeline_set_option(pipeline, 0, "voices", "0", &error), "voices", "'0'");
    error = (GsigError){};
    expect_invalid(gsig_pipeline_write(pipeline, nullptr, nullptr, &error), "voices", "'0'");
    gsig_pipeline_destroy(pipeline);

    GsigDataset *dataset = nullptr;
    expect_invalid(gsig_dataset_read(context, "a.npy", OPTIONS({"to", "csv"}), &dataset, &error),
                   "to", "not of reading");
    expect_error(gsig_dataset_read(context, "/dev/null/a.npy", nullptr, &dataset, &error),
                 GSIG_ERROR_FAILED, "", "/dev/null/a.npy: ");
    expect(!dataset, "a failed call returned a dataset");
    gsig_context_destroy(context);
}

// A pipeline must accept every described option, with each of its choices.
static void check_described_options_are_accepted(void) {
    GsigContext *context = create_context(nullptr);
    int choice_count = 0;
    for (int i = 0; gsig_get_operator(i); i++) {
        const GsigOperator *op = gsig_get_operator(i);
        GsigPipeline *pipeline = create_pipeline(context, op->name, nullptr);
        for (const GsigOption *option = op->options; option && option->name; option++) {
            if (!option->value_name)
                require_ok(gsig_pipeline_set_option(pipeline, 0, option->name, nullptr, &error));
            for (const char *const *choice = option->choices; choice && *choice; choice++) {
                require_ok(gsig_pipeline_set_option(pipeline, 0, option->name, *choice, &error));
                choice_count++;
            }
        }
        expect(op->operand_option || !gsig_pipeline_accepts_operand(pipeline, 0),
               "%s accepts an operand, but has no option for it", op->name);
        gsig_pipeline_destroy(pipeline);
    }
    expect(choice_count > 0, "no option has choices");
    expect(!gsig_get_operator(-1) && !gsig_get_option_group(-1) && !gsig_get_format(-1),
           "index -1 is in range");
    gsig_context_destroy(context);
}

static void check_invalid_imports_are_released(void) {
    GsigContext *context = create_context(nullptr);
    Ramp first, ramp;
    GsigDataset *dataset = import_array(context, wrap_ramp(&first));
    const GsigArray valid = wrap_ramp(&ramp);
    GsigArray arrays[] = {valid, valid, valid, valid, valid};
    static const char *const messages[] = {"ndim=9", "shape[1]=-1", "overflows", "NULL",
                                           "dtype=12"};
    arrays[0].ndim = GSIG_MAX_DIMS + 1;
    arrays[1].shape[1] = -1;
    arrays[2].shape[1] = INT64_MAX / 4;
    arrays[3].data = nullptr;
    arrays[4].dtype = GSIG_COMPLEX128 + 1; // NOLINT(clang-analyzer-optin.core.EnumCastOutOfRange)
    int count = 0;
    for (; count < (int)(sizeof arrays / sizeof *arrays); count++)
        expect_invalid(gsig_dataset_import_array(dataset, "b", &arrays[count], &error), "",
                       messages[count]);
    expect_invalid(gsig_dataset_import_array(dataset, "data", &valid, &error), "", "already");
    expect_invalid(gsig_dataset_import_array(dataset, "meta", &valid, &error), "", "'meta'");
    expect(ramp.release_count == count + 2, "release_count=%d", ramp.release_count);

    GsigArrayInfo info;
    expect(!gsig_dataset_get_array_info(dataset, 1, &info), "a failed import added an array");
    GsigArray exported;
    expect_error(gsig_dataset_export_array(dataset, "b", GSIG_DEVICE_CPU, &exported, &error),
                 GSIG_ERROR_NOT_FOUND, "", "'b'");
    gsig_dataset_unref(dataset);
    gsig_context_destroy(context);
}

static void check_export_shares_and_outlives_import(void) {
    GsigContext *context = create_context(nullptr);
    Ramp ramp;
    GsigDataset *dataset = import_array(context, wrap_ramp(&ramp));
    const GsigArray exported = export_main_array(dataset);
    expect(exported.data == ramp.samples, "the array was copied");
    gsig_dataset_unref(gsig_dataset_ref(dataset));
    gsig_dataset_unref(dataset);
    gsig_context_destroy(context);
    expect(ramp.release_count == 0, "the array was released while it was exported");
    expect_scaled_ramp(exported, 1, 0);
    expect(ramp.release_count == 1, "release_count=%d", ramp.release_count);
}

static void check_misaligned_import_is_copied(void) {
    GsigContext *context = create_context(nullptr);
    Ramp ramp;
    GsigArray array = wrap_ramp(&ramp);
    alignas(double) char bytes[sizeof ramp.samples + 1];
    array.data = memcpy(bytes + 1, ramp.samples, sizeof ramp.samples);
    GsigDataset *dataset = import_array(context, array);
    expect(ramp.release_count == 1, "release_count=%d", ramp.release_count);
    expect_scaled_ramp(export_main_array(dataset), 1, 0);
    gsig_dataset_unref(dataset);
    gsig_context_destroy(context);
}

static void check_result_outlives_its_sources(void) {
    GsigContext *context = create_context(nullptr);
    Ramp ramp, operand_ramp;
    GsigDataset *input = import_array(context, wrap_ramp(&ramp));
    GsigDataset *operand = import_array(context, wrap_ramp(&operand_ramp));
    GsigPipeline *pipeline = create_pipeline(context, "calc", OPTIONS({"expression", "a+2*b"}));
    require_ok(gsig_pipeline_bind_operand(pipeline, 0, nullptr, operand, &error));
    gsig_dataset_unref(operand);
    GsigDataset *results[2];
    require_ok(gsig_pipeline_run(pipeline, input, &results[0], &error));
    gsig_context_destroy(context);
    require_ok(gsig_pipeline_run(pipeline, input, &results[1], &error));
    expect_scaled_ramp(export_main_array(input), 1, 0);
    gsig_dataset_unref(input);
    gsig_pipeline_destroy(pipeline);
    expect(ramp.release_count == 1 && operand_ramp.release_count == 1,
           "the input was released %d times, and the operand %d", ramp.release_count,
           operand_ramp.release_count);
    for (int i = 0; i < 2; i++) {
        const GsigArray exported = export_main_array(results[i]);
        gsig_dataset_unref(results[i]);
        expect_scaled_ramp(exported, 3, 0);
    }
}

static void check_unusable_datasets_are_rejected(void) {
    GsigContext *context = create_context(nullptr);
    GsigContext *other_context = create_context(nullptr);
    Ramp ramp;
    GsigDataset *foreign = import_array(other_context, wrap_ramp(&ramp));
    GsigDataset *empty = nullptr;
    require_ok(gsig_dataset_create(context, &empty, &error));
    GsigPipeline *pipeline = create_pipeline(context, "cwt", nullptr);
    GsigDataset *result = empty;
    expect_invalid(gsig_pipeline_run(pipeline, foreign, &result, &error), "", "different contexts");
    expect(!result, "a failed call returned a dataset");
    expect_invalid(gsig_pipeline_run(pipeline, empty, &result, &error), "", "no arrays");
    expect_invalid(gsig_pipeline_bind_operand(pipeline, 0, nullptr, empty, &error), "", "cwt");
    gsig_pipeline_destroy(pipeline);
    gsig_dataset_unref(empty);
    gsig_dataset_unref(foreign);
    gsig_context_destroy(context);
    gsig_context_destroy(other_context);
}

static void check_invalid_metadata_changes_nothing(void) {
    GsigContext *context = create_context(nullptr);
    Ramp ramp;
    GsigDataset *dataset = import_array(context, wrap_ramp(&ramp));
    require_ok(gsig_dataset_set_metadata(dataset, stereo_metadata, &error));
    char *before = get_metadata(dataset);
    expect(strstr(before, "\"rate\": 8000") && strstr(before, "\"left\""), "metadata: %s", before);
    static const char *const cases[][2] = {{"{", "not JSON"},
                                           {"[]", "not a JSON object"},
                                           {"{\"rate\": -1}", "\"rate\""},
                                           {"{\"main\": \"b\"}", "'b'"},
                                           {"{\"axes\": {\"b\": []}}", "'b'"},
                                           {"{\"axes\": {\"data\": [{}]}}", "(2, 256)"}};
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++)
        expect_invalid(gsig_dataset_set_metadata(dataset, cases[i][0], &error), "", cases[i][1]);
    char *after = get_metadata(dataset);
    expect(strcmp(before, after) == 0, "metadata changed to %s", after);
    free(before);
    free(after);
    gsig_dataset_unref(dataset);
    gsig_context_destroy(context);
}

// Coefficients that a binding exports, and imports again with their metadata, can be inverted.
static void check_metadata_round_trip_keeps_transform(void) {
    GsigContext *context = create_context(nullptr);
    Ramp ramp;
    GsigDataset *input = import_array(context, wrap_ramp(&ramp));
    require_ok(gsig_dataset_set_metadata(input, stereo_metadata, &error));
    GsigPipeline *forward = create_pipeline(context, "dwt", nullptr);
    GsigDataset *bands = nullptr, *rebuilt = nullptr, *restored = nullptr;
    require_ok(gsig_pipeline_run(forward, input, &bands, &error));

    require_ok(gsig_dataset_create(context, &rebuilt, &error));
    GsigArrayInfo info;
    for (int i = 0; gsig_dataset_get_array_info(bands, i, &info); i++) {
        GsigArray array;
        require_ok(gsig_dataset_export_array(bands, info.name, info.device, &array, &error));
        require_ok(gsig_dataset_import_array(rebuilt, info.name, &array, &error));
    }
    char *original = get_metadata(bands);
    gsig_dataset_unref(bands);
    require_ok(gsig_dataset_set_metadata(rebuilt, original, &error));
    char *copy = get_metadata(rebuilt);
    expect(strcmp(original, copy) == 0, "%s became %s", original, copy);

    GsigPipeline *inverse = create_pipeline(context, "idwt", nullptr);
    require_ok(gsig_pipeline_run(inverse, rebuilt, &restored, &error));
    expect_scaled_ramp(export_main_array(restored), 1, 1e-8);
    free(original);
    free(copy);
    gsig_pipeline_destroy(forward);
    gsig_pipeline_destroy(inverse);
    gsig_dataset_unref(input);
    gsig_dataset_unref(rebuilt);
    gsig_dataset_unref(restored);
    gsig_context_destroy(context);
}

static void check_file_round_trip(void) {
    char path[] = "/tmp/gsig-api-XXXXXX.npz";
    close(mkstemps(path, strlen(".npz")));
    GsigContext *context = create_context(nullptr);
    Ramp ramp;
    GsigDataset *input = import_array(context, wrap_ramp(&ramp));
    require_ok(gsig_dataset_set_metadata(input, stereo_metadata, &error));
    GsigPipeline *pipeline = create_pipeline(context, "convert", nullptr);
    // A rejected stage must not change the pipeline's shared options.
    const GsigOptionValue rejected[] = {{"channel", "1"}, {"title", "a"}, {"voices", "0"}, {}};
    expect_invalid(gsig_pipeline_add_stage(pipeline, "cwt", rejected, &error), "voices", "'0'");
    require_ok(gsig_pipeline_write(pipeline, input, path, &error));

    GsigDataset *opened = nullptr, *streamed = nullptr;
    require_ok(gsig_pipeline_add_input(pipeline, path, &error));
    require_ok(gsig_pipeline_run(pipeline, nullptr, &streamed, &error));
    expect_scaled_ramp(export_main_array(streamed), 1, 0);
    require_ok(gsig_dataset_read(context, path, nullptr, &opened, &error));
    gsig_context_destroy(context);

    GsigArrayInfo info;
    expect(gsig_dataset_get_array_info(opened, 0, &info) && info.is_main && !info.is_materialized &&
               info.shape[1] == LENGTH,
           "the opened array is described wrongly");
    char *written = get_metadata(input);
    char *read_back = get_metadata(opened);
    expect(strcmp(written, read_back) == 0, "%s became %s", written, read_back);
    expect_scaled_ramp(export_main_array(opened), 1, 0);
    free(written);
    free(read_back);
    gsig_pipeline_destroy(pipeline);
    gsig_dataset_unref(input);
    gsig_dataset_unref(opened);
    gsig_dataset_unref(streamed);
    unlink(path);
}

typedef struct {
    _Atomic int warning_count;
    _Atomic bool should_cancel;
} Client;

static void count_warning(void *user_data, GsigLogLevel level, const char *) {
    ((Client *)user_data)->warning_count += level == GSIG_LOG_WARNING;
}

static bool report_progress(void *user_data, const GsigProgress *) {
    return !((Client *)user_data)->should_cancel;
}

static GsigStatus run_and_discard(GsigPipeline *pipeline, GsigDataset *input) {
    GsigDataset *result = nullptr;
    const GsigStatus status = gsig_pipeline_run(pipeline, input, &result, &error);
    gsig_dataset_unref(result);
    return status;
}

static void check_callbacks(void) {
    Client client = {};
    GsigContext *context = create_context(&(GsigCallbacks){
        .user_data = &client, .log = count_warning, .report_progress = report_progress});
    Ramp ramp;
    GsigDataset *input = import_array(context, wrap_ramp(&ramp));
    require_ok(gsig_dataset_set_metadata(input, stereo_metadata, &error));
    // Overriding the rate logs a warning.
    GsigPipeline *pipeline = create_pipeline(context, "cwt", OPTIONS({"fs", "100"}));
    require_ok(run_and_discard(pipeline, input));
    expect(client.warning_count == 1, "warning_count=%d", client.warning_count);
    require_ok(gsig_context_set_option(context, "log-level", "error", &error));
    client.should_cancel = true;
    expect_error(run_and_discard(pipeline, input), GSIG_ERROR_CANCELLED, "", "");
    client.should_cancel = false;
    require_ok(run_and_discard(pipeline, input));

    require_ok(gsig_context_set_option(context, "log-level", "warning", &error));
    gsig_context_destroy(context);
    client.should_cancel = true;
    require_ok(run_and_discard(pipeline, input));
    expect(client.warning_count == 1, "warning_count=%d at the end", client.warning_count);
    gsig_pipeline_destroy(pipeline);
    gsig_dataset_unref(input);
}

static void check_cost_grows_with_work(void) {
    GsigContext *context = create_context(nullptr);
    Ramp ramp;
    GsigDataset *input = import_array(context, wrap_ramp(&ramp));
    require_ok(gsig_dataset_set_metadata(input, stereo_metadata, &error));
    GsigPipeline *pipeline = create_pipeline(context, "cwt", OPTIONS({"voices", "4"}));
    require_ok(gsig_pipeline_add_stage(pipeline, "peaks", nullptr, &error));
    GsigCost coarse, fine;
    require_ok(gsig_pipeline_estimate_cost(pipeline, input, &coarse, &error));
    require_ok(gsig_pipeline_set_option(pipeline, 0, "voices", "48", &error));
    require_ok(gsig_pipeline_estimate_cost(pipeline, input, &fine, &error));
    expect(coarse.cpu_seconds > 0 && fine.cpu_seconds > coarse.cpu_seconds && fine.cuda_seconds > 0,
           "4 voices take %g s; 48 take %g s, or %g s on a GPU", coarse.cpu_seconds,
           fine.cpu_seconds, fine.cuda_seconds);
    gsig_pipeline_destroy(pipeline);
    gsig_dataset_unref(input);
    gsig_context_destroy(context);
}

// Tests each combination of the input's device and the stage's device, or only CPU to CPU without a
// GPU.
static void check_arrays_cross_devices(void) {
    GsigContext *context = create_context(nullptr);
    GsigDeviceInfo gpu;
    const GsigStatus status =
        gsig_context_get_device_info(context, GSIG_DEVICE_CUDA, 0, &gpu, &error);
    expect(status == GSIG_OK || status == GSIG_ERROR_NOT_FOUND, "%s", error.message);
    Ramp ramp;
    GsigDataset *host = import_array(context, wrap_ramp(&ramp));
    for (int i = 0; i < (status == GSIG_OK ? 4 : 1); i++) {
        const GsigDeviceType source = i % 2, target = i / 2;
        GsigArray array;
        require_ok(gsig_dataset_export_array(host, nullptr, source, &array, &error));
        GsigDataset *input = import_array(context, array);
        GsigPipeline *pipeline = create_pipeline(
            context, "calc", OPTIONS({"expression", "2*a"}, {"device", target ? "cuda" : "cpu"}));
        GsigDataset *result = nullptr;
        require_ok(gsig_pipeline_run(pipeline, input, &result, &error));
        GsigArrayInfo info;
        expect(gsig_dataset_get_array_info(result, 0, &info) && info.device == target,
               "the result is not on device %d", target);
        expect_scaled_ramp(export_main_array(result), 2, 0);
        expect_scaled_ramp(export_main_array(input), 1, 0);
        gsig_pipeline_destroy(pipeline);
        gsig_dataset_unref(input);
        gsig_dataset_unref(result);
    }
    gsig_dataset_unref(host);
    gsig_context_destroy(context);
}

const Check api_checks[] = {
    {"api: errors name their option", check_errors_name_their_option},
    {"api: described options are accepted", check_described_options_are_accepted},
    {"api: invalid imports are released", check_invalid_imports_are_released},
    {"api: an export shares and outlives its import", check_export_shares_and_outlives_import},
    {"api: a misaligned import is copied", check_misaligned_import_is_copied},
    {"api: a result outlives its sources", check_result_outlives_its_sources},
    {"api: a pipeline rejects foreign and empty datasets", check_unusable_datasets_are_rejected},
    {"api: invalid metadata changes nothing", check_invalid_metadata_changes_nothing},
    {"api: a metadata round trip keeps the transform", check_metadata_round_trip_keeps_transform},
    {"api: a file round trip keeps values and metadata", check_file_round_trip},
    {"api: callbacks warn, cancel, and end with the context", check_callbacks},
    {"api: the cost grows with the work", check_cost_grows_with_work},
    {"api: arrays cross devices", check_arrays_cross_devices},
    {},
};
