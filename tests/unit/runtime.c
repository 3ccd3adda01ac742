// The Runtime: bindings, memory accounts, caches, logging and cancellation.
#include <complex.h>
#include <math.h>
#include <omp.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/base/cache.h"
#include "core/base/log.h"
#include "core/base/memory.h"
#include "core/base/progress.h"
#include "core/base/thread.h"
#include "core/fft/cpu.h"
#include "core/ops/cwt/cached_plan.h"
#include "tests/unit/check.h"

enum { MEGABYTE = 1 << 20 };

static void enter_runtime(Runtime *runtime, Call *call) {
    Error err;
    if (!runtime || !runtime_enter(runtime, call, &err))
        abort();
}

// Starts a call that holds the only reference to a new Runtime.
static void enter_new_runtime(Call *call) {
    const RuntimeSettings settings = runtime_get_default_settings();
    Error err;
    Runtime *runtime = runtime_create(&settings, &err);
    enter_runtime(runtime, call);
    runtime_unref(runtime);
}

static void check_caller_state_is_restored(void) {
    Call *outer = runtime_get_call();
    const int thread_count = omp_get_max_threads();
    fesetround(FE_UPWARD);
    Call call;
    enter_new_runtime(&call);
    expect(fegetround() == FE_TONEAREST, "the call has the caller's rounding mode");
    omp_set_num_threads(thread_count + 1);
    runtime_leave(&call);
    expect(fegetround() == FE_UPWARD, "the rounding mode was not restored");
    fesetround(FE_TONEAREST);
    expect(omp_get_max_threads() == thread_count, "the thread count was not restored");
    expect(runtime_get_call() == outer, "the outer call was not restored");
}

static void *free_unbound(void *block) {
    memory_free(block);
    return nullptr;
}

static void free_on_unbound_thread(void *block) {
    pthread_t thread;
    if (pthread_create(&thread, nullptr, free_unbound, block) != 0)
        abort();
    pthread_join(thread, nullptr);
}

static void check_limits(void) {
    RuntimeSettings settings = runtime_get_default_settings();
    settings.max_memory = 1000;
    Error err;
    Runtime *runtime = runtime_create(&settings, &err);
    Call call;
    enter_runtime(runtime, &call);
    void *result = memory_alloc(600, 1, &err);
    memory_set_limit(700);
    expect(memory_get_available_bytes() == 100, "the call's limit does not apply");
    runtime_leave(&call);

    enter_runtime(runtime, &call);
    expect(memory_get_available_bytes() == 400,
           "the Runtime's limit omits an earlier call's result");
    expect(!memory_alloc(500, 1, &err) && err.kind == ERROR_OUT_OF_MEMORY, "exceeded the limit");
    free_on_unbound_thread(result);
    expect(memory_get_available_bytes() == 1000,
           "a block freed on another thread is still counted");
    result = memory_alloc(600, 1, &err);
    runtime_leave(&call);
    runtime_unref(runtime);
    free_on_unbound_thread(result);
}

typedef struct {
    int key;
    int *live_count;
} TestPlan;

static bool has_key(const void *plan, const void *key) {
    return ((const TestPlan *)plan)->key == *(const int *)key;
}

static void destroy_test_plan(void *plan) {
    --*((TestPlan *)plan)->live_count;
    memory_free(plan);
}

static const CacheKind test_plans = {has_key, destroy_test_plan, PLAN_MAX_AGE};

// Finds or creates a plan of `bytes`, and releases it. Returns whether it was in the cache.
static bool use_plan(int key, int64_t bytes, int *live_count) {
    TestPlan *plan = cache_take(&test_plans, 0, &key);
    const bool was_cached = plan != nullptr;
    if (!was_cached) {
        Error err;
        plan = memory_alloc(bytes, 1, &err);
        *plan = (TestPlan){key, live_count};
        ++*live_count;
    }
    cache_put(&test_plans, 0, plan);
    return was_cached;
}

static void check_plans_are_reused(void) {
    int live_count = 0;
    Call call;
    enter_new_runtime(&call);
    Runtime *runtime = runtime_ref(call.runtime);
    for (int i = 0; i < 12; i++)
        expect(use_plan(i % 4, 4L * MEGABYTE, &live_count) == (i >= 4), "plan %d of a cycle", i);
    cache_finish_input();
    runtime_leave(&call);

    enter_runtime(runtime, &call);
    expect(use_plan(0, MEGABYTE, &live_count), "a plan did not survive its call");
    runtime_leave(&call);
    runtime_clear_cache(runtime);
    expect(live_count == 0, "%d plans survive runtime_clear_cache", live_count);
    runtime_unref(runtime);
}

static void check_plans_are_evicted(void) {
    int live_count = 0;
    Call call;
    enter_new_runtime(&call);
    for (int key = 0; key < 1000; key++)
        use_plan(key, sizeof(TestPlan), &live_count);
    expect(live_count <= 64, "%d plans are cached", live_count);
    for (int input = 0; input <= PLAN_MAX_AGE; input++)
        cache_finish_input();
    expect(live_count == 0, "%d unused plans did not expire", live_count);

    use_plan(0, 4L * MEGABYTE, &live_count);
    Error err;
    memory_free(memory_alloc(4, MEGABYTE, &err));
    expect(live_count == 0, "an idle plan raised the peak memory");
    runtime_leave(&call);
}

static void check_cwt_plan_owns_its_frequencies(void) {
    double frequencies[] = {0.2, 0.1};
    const CwtParams params = CWT_DEFAULTS;
    const CwtRows rows = {
        .count = 2, .top_frequency = 0.2, .voices = 10, .list = frequencies, .rate = 1};
    Error err;
    CwtCachedPlan *first = cwt_cached_plan_acquire(&params, &rows, 256, &(Context){}, &err);
    if (!expect(first != nullptr, "%s", err.message))
        return;
    cwt_cached_plan_release(first);
    frequencies[1] = 0.05;
    CwtCachedPlan *second = cwt_cached_plan_acquire(&params, &rows, 256, &(Context){}, &err);
    if (!expect(second != nullptr, "%s", err.message))
        return;
    expect(second != first, "a plan for other frequencies at the same address was reused");
    cwt_cached_plan_release(second);
}

enum { MAX_FFT_SIZE = 200 };

// Returns whether `fft`, of `size` points, transforms an impulse to a constant.
static bool transforms_impulse(const CpuFft *fft, int size) {
    alignas(CPU_FFT_ALIGNMENT) double complex in[MAX_FFT_SIZE] = {1};
    alignas(CPU_FFT_ALIGNMENT) double complex out[MAX_FFT_SIZE] = {};
    cpu_fft_inverse(fft, in, out);
    return cabs(out[size - 1] - 1) < 1e-12;
}

typedef struct {
    Runtime *runtime;
    atomic_int failure_count;
} StressTest;

// Each call holds one FFT plan while other calls evict plans and clear the cache.
static void *run_calls(void *argument) {
    StressTest *test = argument;
    for (int i = 0; i < 2 * MAX_FFT_SIZE; i++) {
        Call call;
        enter_runtime(test->runtime, &call);
        const int size = 1 + i % MAX_FFT_SIZE;
        Error err;
        const CpuFft *fft = cpu_fft_plan(&(Shape){1, {size}}, PRECISION_DOUBLE, &err);
        void *block = memory_alloc(size, 1000, &err);
        if (size == MAX_FFT_SIZE)
            runtime_clear_cache(test->runtime);
        test->failure_count += !fft || !block || !transforms_impulse(fft, size);
        memory_free(block);
        cpu_fft_release(fft);
        cache_finish_input();
        runtime_leave(&call);
    }
    return nullptr;
}

static void check_concurrent_calls(void) {
    enum { THREAD_COUNT = 4 };
    Call call;
    enter_new_runtime(&call);
    StressTest test = {.runtime = call.runtime};
    pthread_t threads[THREAD_COUNT];
    for (int i = 0; i < THREAD_COUNT; i++)
        if (pthread_create(&threads[i], nullptr, run_calls, &test) != 0)
            abort();
    for (int i = 0; i < THREAD_COUNT; i++)
        pthread_join(threads[i], nullptr);
    expect(test.failure_count == 0, "%d calls failed", test.failure_count);
    expect(account_get_bytes(account_get_parent(call.account), DEVICE_CPU) == 0, "memory leaked");
    runtime_leave(&call);
}

enum { LOG_BYTES = 256 };

static void append_message(void *log, LogLevel, const char *message) {
    const size_t length = strlen(log);
    snprintf((char *)log + length, LOG_BYTES - length, "%s|", message);
}

static void log_from_thread(void *) {
    log_warning_on("a\nb", "thread");
}

static void check_threads_share_the_log(void) {
    char log[LOG_BYTES] = "";
    Call call;
    enter_new_runtime(&call);
    call.settings.log = append_message;
    call.settings.user_data = log;
    log_debug("too verbose");
    Thread thread;
    if (thread_start(&thread, log_from_thread, nullptr) != 0)
        abort();
    pthread_join(thread.handle, nullptr);
    log_begin_batch();
#pragma omp parallel for num_threads(3)
    for (int i = 0; i < 3; i++) {
        JOIN_CALL(&call);
        log_warning("team");
    }
    log_end_batch();
    runtime_leave(&call);
    expect(strcmp(log, "a?b: thread|team|2 more like 'team'; -v shows each|") == 0, "%s", log);
}

static bool cancel_at_half_progress(void *, const Progress *progress) {
    return !progress->unit || progress->done < progress->total / 2;
}

static void check_cancellation(void) {
    Call call;
    enter_new_runtime(&call);
    call.settings.report_progress = cancel_at_half_progress;
    Error err;
    ProgressCounter *meter = progress_open(10, "steps");
    int step_count = 0;
    for (; step_count < 10 && progress_check(&err); step_count++)
        progress_add(meter, 1);
    progress_close(meter);
    expect(step_count == 5, "stopped after %d steps", step_count);
    expect(!progress_check(&err) && err.kind == ERROR_CANCELLED, "the cancellation did not last");

    Call other;
    enter_runtime(call.runtime, &other);
    other.settings.report_progress = cancel_at_half_progress;
    expect(progress_check(&err), "another call was cancelled too");
    runtime_leave(&other);
    runtime_leave(&call);
}

const Check runtime_checks[] = {
    {"runtime: leaving a call restores the caller's state", check_caller_state_is_restored},
    {"runtime: limits count memory until any thread frees it", check_limits},
    {"runtime: plans are reused within and between calls", check_plans_are_reused},
    {"runtime: plans are evicted by count, age and peak memory", check_plans_are_evicted},
    {"runtime: a cwt plan owns its frequencies", check_cwt_plan_owns_its_frequencies},
    {"runtime: concurrent calls share FFT plans", check_concurrent_calls},
    {"runtime: all threads of a call share its log", check_threads_share_the_log},
    {"runtime: cancellation stops one call", check_cancellation},
    {}};
