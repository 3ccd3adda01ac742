// Threads share one context and its inputs, and no call affects another.
#include "concurrency.h"

#include <dirent.h>
#include <inttypes.h>
#include <malloc.h>
#include <pthread.h>
#include <spawn.h>
#include <stdatomic.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cases.h"
#include "gpu.h"

enum { THREAD_COUNT = 4, CANCELLATION_PERIOD = 7, CACHE_CLEARING_PERIOD = 499 };

typedef struct {
    Inputs inputs;
    uint64_t *expected_digests;
    int end_index;
    atomic_int next_index;
    atomic_int failed_count;
    atomic_int cancelled_count;
} Workload;

// The number of progress reports until this thread cancels its call; 0 for never.
static thread_local int reports_until_cancellation;

static bool report_progress(void *, const GsigProgress *) {
    if (reports_until_cancellation == 0)
        return true;
    reports_until_cancellation--;
    return reports_until_cancellation > 0;
}

void print_case_digest(const TestSettings *settings, int case_index) {
    CHECK(case_index >= 0 && case_index < case_count, "case_index=%d", case_index);
    GsigContext *context = nullptr;
    CHECK_OK(gsig_context_create, nullptr, nullptr, &context);
    Inputs inputs = create_inputs(context, settings->device, settings->device);
    const Case *test_case = &cases[case_index];
    uint64_t digest = 0;
    GsigError error = {};
    const GsigStatus status = compute_case_digest(&inputs, test_case, &digest, &error);
    CHECK(status == test_case->expected_status || is_omitted_feature(&error), "%s: status %d: %s",
          test_case->stages[0], status, error.message);
    printf("%" PRIx64 "\n", digest);
    release_inputs(&inputs);
    gsig_context_destroy(context);
}

static uint64_t compute_digest_in_new_process(GsigDeviceType device, int case_index) {
    char program[4096] = "";
    CHECK(readlink("/proc/self/exe", program, sizeof program - 1) > 0, "%m");
    char index_option[32];
    snprintf(index_option, sizeof index_option, "--case=%d", case_index);
    char *arguments[] = {program, index_option,
                         device == GSIG_DEVICE_CUDA ? "--device=cuda" : "--device=cpu", nullptr};
    FILE *output = tmpfile();
    CHECK(output, "%m");
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, fileno(output), STDOUT_FILENO);
    pid_t pid = 0;
    int status = posix_spawn(&pid, program, &actions, nullptr, arguments, environ);
    posix_spawn_file_actions_destroy(&actions);
    CHECK(status == 0, "posix_spawn returned %d", status);
    CHECK(waitpid(pid, &status, 0) == pid && status == 0, "%s: status %d", index_option, status);
    char line[32] = "";
    CHECK(pread(fileno(output), line, sizeof line - 1, 0) > 0, "%s printed nothing", index_option);
    fclose(output);
    return strtoull(line, nullptr, 16);
}

static void run_pipeline(Workload *workload, int index) {
    // The order differs in each pass over the cases, so each case follows and overlaps many others.
    const int pass = index / case_count;
    const int case_index = (index % case_count * (pass + 1) + pass) % case_count;
    const bool may_cancel = pass > 0 && index % CANCELLATION_PERIOD == 0;
    reports_until_cancellation = may_cancel ? 1 + pass % 3 : 0;
    uint64_t digest = 0;
    GsigError error = {};
    const GsigStatus status =
        compute_case_digest(&workload->inputs, &cases[case_index], &digest, &error);
    if (may_cancel && status == GSIG_ERROR_CANCELLED) {
        workload->cancelled_count++;
        return;
    }
    CHECK(digest == workload->expected_digests[case_index],
          "pipeline %d, case %d, %s: status %d %s", index, case_index, cases[case_index].stages[0],
          status, error.message);
    workload->failed_count += status != GSIG_OK;
}

static void *run_thread(void *argument) {
    Workload *workload = argument;
    for (int index = workload->next_index++; index < workload->end_index;
         index = workload->next_index++) {
        run_pipeline(workload, index);
        if (index % CACHE_CLEARING_PERIOD == CACHE_CLEARING_PERIOD - 1)
            gsig_context_clear_cache(workload->inputs.context);
    }
    return nullptr;
}

static void run_pipelines_until(Workload *workload, int end_index) {
    workload->next_index = workload->end_index;
    workload->end_index = end_index;
    pthread_t threads[THREAD_COUNT];
    for (int i = 0; i < THREAD_COUNT; i++)
        CHECK(pthread_create(&threads[i], nullptr, run_thread, workload) == 0, "thread %d", i);
    for (int i = 0; i < THREAD_COUNT; i++)
        pthread_join(threads[i], nullptr);
}

typedef struct {
    int64_t heap_bytes;
    int64_t resident_bytes; // 0 under a sanitizer, which quarantines freed memory
    int64_t gpu_bytes;
    int64_t descriptor_count;
} ResourceUsage;

// The sanitizers replace malloc, and define this.
[[gnu::weak]] size_t
get_sanitizer_heap_bytes(void) __asm__("__sanitizer_get_current_allocated_bytes");

static int64_t get_resident_bytes(void) {
    FILE *file = fopen("/proc/self/statm", "r");
    char line[256];
    CHECK(file && fgets(line, sizeof line, file), "%m");
    fclose(file);
    char *second_field = nullptr;
    strtoll(line, &second_field, 10);
    return strtoll(second_field, nullptr, 10) * getpagesize();
}

static int64_t count_descriptors(void) {
    DIR *directory = opendir("/proc/self/fd");
    CHECK(directory, "%m");
    int64_t count = 0;
    while (readdir(directory))
        count++;
    closedir(directory);
    return count;
}

static ResourceUsage measure_usage(const Inputs *inputs) {
    ResourceUsage usage = {};
    if (!get_sanitizer_heap_bytes)
        usage.resident_bytes = get_resident_bytes();
    // What the caches hold depends on which pipelines ran last.
    gsig_context_clear_cache(inputs->context);
    const struct mallinfo2 heap = mallinfo2();
    usage.heap_bytes = (int64_t)(heap.uordblks + heap.hblkhd);
    if (get_sanitizer_heap_bytes)
        usage.heap_bytes = (int64_t)get_sanitizer_heap_bytes();
    if (inputs->device == GSIG_DEVICE_CUDA)
        usage.gpu_bytes = (int64_t)gpu_get_used_bytes();
    usage.descriptor_count = count_descriptors();
    return usage;
}

static void check_growth(const char *name, int64_t before, int64_t after, int64_t tolerance) {
    printf("%s: %" PRId64 " to %" PRId64 "\n", name, before, after);
    CHECK(after - before <= tolerance, "%s grew by %" PRId64, name, after - before);
}

void test_concurrent_pipelines_match_fresh_processes(const TestSettings *settings) {
    const int warm_up_count = settings->pipeline_count / 4;
    CHECK(warm_up_count >= case_count, "--pipelines must be at least %d", 4 * case_count);
    Workload workload = {.expected_digests = calloc(case_count, sizeof(uint64_t))};
    CHECK(workload.expected_digests, "case_count=%d", case_count);
    for (int i = 0; i < case_count; i++)
        workload.expected_digests[i] = compute_digest_in_new_process(settings->device, i);
    GsigContext *context = nullptr;
    CHECK_OK(gsig_context_create, &(GsigCallbacks){.report_progress = report_progress}, nullptr,
             &context);
    workload.inputs = create_inputs(context, settings->device, settings->device);

    run_pipelines_until(&workload, warm_up_count);
    const ResourceUsage before = measure_usage(&workload.inputs);
    run_pipelines_until(&workload, settings->pipeline_count);
    const ResourceUsage after = measure_usage(&workload.inputs);

    printf("%d pipelines, %d failed, %d cancelled\n", settings->pipeline_count,
           workload.failed_count, workload.cancelled_count);
    CHECK(workload.failed_count > 0 && workload.cancelled_count > 0, "expected some of each");
    // NVIDIA's libraries have caches of their own on the heap.
    const int64_t heap_tolerance = settings->device == GSIG_DEVICE_CUDA ? 4 << 20 : 64 << 10;
    check_growth("heap bytes", before.heap_bytes, after.heap_bytes, heap_tolerance);
    check_growth("resident bytes", before.resident_bytes, after.resident_bytes, 32 << 20);
    check_growth("GPU bytes", before.gpu_bytes, after.gpu_bytes, 32 << 20);
    check_growth("descriptors", before.descriptor_count, after.descriptor_count, 0);
    release_inputs(&workload.inputs);
    CHECK(get_imported_count() == 0, "%d arrays were not released", get_imported_count());
    gsig_context_destroy(context);
    free(workload.expected_digests);
}
