// The library neither depends on nor disturbs the state of the process that hosts it.
#include <errno.h>
#include <fenv.h>
#include <signal.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cases.h"
#include "check.h"

// `descriptor_option` names the context's option that takes `fd`, or is nullptr.
static Inputs create_context_and_inputs(const TestSettings *settings, const char *descriptor_option,
                                        int fd) {
    char value[16];
    snprintf(value, sizeof value, "%d", fd);
    const GsigOptionValue options[] = {{descriptor_option, value}, {}};
    GsigContext *context = nullptr;
    CHECK_OK(gsig_context_create, nullptr, options, &context);
    return create_inputs(context, settings->device, GSIG_DEVICE_CPU);
}

static void release_context_and_inputs(Inputs *inputs) {
    release_inputs(inputs);
    gsig_context_destroy(inputs->context);
}

static GsigStatus write_signal(const Inputs *inputs, const char *path, GsigError *error) {
    GsigPipeline *pipeline = nullptr;
    CHECK_OK(gsig_pipeline_create, inputs->context, nullptr, &pipeline);
    CHECK_OK(gsig_pipeline_add_stage, pipeline, "convert", nullptr);
    const GsigStatus status =
        gsig_pipeline_write(pipeline, inputs->datasets[INPUT_SIGNAL], path, error);
    gsig_pipeline_destroy(pipeline);
    return status;
}

static void check_signal_is_read(const Inputs *inputs, const char *path) {
    GsigDataset *dataset = nullptr;
    CHECK_OK(gsig_dataset_read, inputs->context, path, nullptr, &dataset);
    GsigArray actual;
    GsigArray expected;
    CHECK_OK(gsig_dataset_export_array, dataset, nullptr, GSIG_DEVICE_CPU, &actual);
    CHECK_OK(gsig_dataset_export_array, inputs->datasets[INPUT_SIGNAL], nullptr, GSIG_DEVICE_CPU,
             &expected);
    const size_t size = get_array_bytes(&actual);
    CHECK(size == get_array_bytes(&expected) && memcmp(actual.data, expected.data, size) == 0, "%s",
          path);
    actual.release(actual.owner);
    expected.release(expected.owner);
    gsig_dataset_unref(dataset);
}

void test_host_state_is_restored(const TestSettings *settings) {
    Inputs inputs = create_context_and_inputs(settings, nullptr, 0);
    const Case test_case = {INPUT_SIGNAL, .stages = {"cwt fs=0.3"}};
    uint64_t expected = 0;
    uint64_t actual = 0;
    CHECK_OK(compute_case_digest, &inputs, &test_case, &expected);
    gsig_context_clear_cache(inputs.context);
    fesetround(FE_UPWARD);
    CHECK_OK(compute_case_digest, &inputs, &test_case, &actual);
    CHECK(fegetround() == FE_UPWARD, "rounding mode %d", fegetround());
    fesetround(FE_TONEAREST);
    CHECK(actual == expected, "the result depends on the caller's rounding mode");
    release_context_and_inputs(&inputs);
}

void test_failed_writes_raise_no_signal(const TestSettings *settings) {
    signal(SIGPIPE, SIG_DFL);
    signal(SIGXFSZ, SIG_DFL);
    int ends[2];
    CHECK(pipe(ends) == 0, "%m");
    close(ends[0]);
    Inputs inputs = create_context_and_inputs(settings, "stdout-fd", ends[1]);
    GsigError error = {};
    GsigStatus status = write_signal(&inputs, "-", &error);
    CHECK(status == GSIG_ERROR_CLOSED_PIPE, "status %d: %s", status, error.message);
    close(ends[1]);

    struct rlimit limit;
    getrlimit(RLIMIT_FSIZE, &limit);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){100, limit.rlim_max});
    status = write_signal(&inputs, "limited.npy", &error);
    setrlimit(RLIMIT_FSIZE, &limit);
    CHECK(status == GSIG_ERROR_FAILED, "status %d: %s", status, error.message);
    CHECK(access("limited.npy", F_OK) != 0, "a failed write left its output");

    sigset_t mask;
    pthread_sigmask(SIG_BLOCK, nullptr, &mask);
    CHECK(!sigismember(&mask, SIGPIPE) && !sigismember(&mask, SIGXFSZ), "a signal stays blocked");
    release_context_and_inputs(&inputs);
}

void test_contexts_use_separate_descriptors(const TestSettings *settings) {
    int ends[2];
    CHECK(pipe(ends) == 0, "%m");
    Inputs reader = create_context_and_inputs(settings, "stdin-fd", ends[0]);
    Inputs writer = create_context_and_inputs(settings, "stdout-fd", ends[1]);
    CHECK_OK(write_signal, &writer, "-");
    CHECK(close(ends[1]) == 0, "%m");
    check_signal_is_read(&reader, "-");
    CHECK(close(ends[0]) == 0, "%m");
    release_context_and_inputs(&reader);
    release_context_and_inputs(&writer);
}

static bool has_child_process(void) {
    return waitpid(-1, nullptr, WNOHANG) >= 0 || errno != ECHILD;
}

// The library reads HDF5 in a child process, which it keeps for the next file.
void test_child_processes_end_with_the_cache(const TestSettings *) {
    Inputs inputs =
        create_context_and_inputs(&(TestSettings){.device = GSIG_DEVICE_CPU}, nullptr, 0);
    GsigError error;
    if (write_signal(&inputs, "signal.nc", &error) != GSIG_OK) {
        CHECK(is_omitted_feature(&error), "%s", error.message);
        printf("skipped: %s\n", error.message);
        release_context_and_inputs(&inputs);
        return;
    }
    check_signal_is_read(&inputs, "signal.nc");
    CHECK(has_child_process(), "expected an idle worker");

    // A forked host starts a separate worker, and does not affect its parent's worker.
    const pid_t pid = fork();
    if (pid == 0) {
        check_signal_is_read(&inputs, "signal.nc");
        CHECK(has_child_process(), "the forked host used its parent's worker");
        gsig_context_clear_cache(inputs.context);
        _exit(0);
    }
    int status = 0;
    CHECK(waitpid(pid, &status, 0) == pid && status == 0, "status %d", status);
    CHECK(waitpid(-1, nullptr, WNOHANG) == 0, "the forked host terminated its parent's worker");

    gsig_context_clear_cache(inputs.context);
    CHECK(!has_child_process(), "a worker outlives the cache");
    check_signal_is_read(&inputs, "signal.nc");
    gsig_context_stop_child_processes(inputs.context);
    CHECK(!has_child_process(), "a worker was not stopped");
    check_signal_is_read(&inputs, "signal.nc");
    release_context_and_inputs(&inputs);
    CHECK(!has_child_process(), "a worker outlives the context");
    unlink("signal.nc");
}
