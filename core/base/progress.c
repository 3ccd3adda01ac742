#include "core/base/progress.h"

#include <omp.h>
#include <pthread.h>
#include <stdatomic.h>

#include "core/base/runtime.h"

typedef struct ProgressState ProgressState;

struct ProgressCounter {
    _Atomic int64_t done;
    int64_t total; // 0 while the counter is closed
    ProgressState *state;
};

struct ProgressState {
    _Atomic int64_t skipped_input_count;
    atomic_bool is_cancelled;
    pthread_mutex_t lock; // guards the fields below except `done`, and serializes the callback
    const RuntimeSettings *settings;
    ProgressCounter batch, loop, nested;
    int64_t nested_span; // in the units of `loop`
    const char *unit;
    double start_time;
};

static const StateKind progress_state = {.scope = SCOPE_CALL, .size = sizeof(ProgressState)};
// The size of this thread's current step, in the units of `loop`.
static const StateKind step_state = {.scope = SCOPE_THREAD, .size = sizeof(int64_t)};

// Returns the call's state with its lock held, or nullptr if the call has no callback.
static ProgressState *lock_state(void) {
    const RuntimeSettings *settings = runtime_get_settings();
    if (!settings->report_progress)
        return nullptr;
    ProgressState *state = runtime_get_state(&progress_state);
    pthread_mutex_lock(&state->lock);
    state->settings = settings;
    return state;
}

// Requires `state->lock`.
static void report_progress(ProgressState *state) {
    const ProgressCounter *counter = state->batch.total ? &state->batch : &state->loop;
    double done = (double)counter->done;
    if (state->nested.total)
        done +=
            (double)state->nested_span * (double)state->nested.done / (double)state->nested.total;
    const double seconds = omp_get_wtime() - state->start_time;
    const Progress progress = {.unit = counter->total ? state->unit : nullptr,
                               .done = done + (double)state->skipped_input_count,
                               .total = (double)counter->total,
                               .rate = seconds > 0 ? done / seconds : 0};
    if (!state->settings->report_progress(state->settings->user_data, &progress))
        state->is_cancelled = true;
}

bool progress_check(Error *err) {
    ProgressState *state = lock_state();
    if (!state)
        return true;
    if (!state->is_cancelled)
        report_progress(state);
    pthread_mutex_unlock(&state->lock);
    if (!state->is_cancelled)
        return true;
    error_set(err, ERROR_CANCELLED, "cancelled");
    err->has_location = true; // no file caused it
    return false;
}

// Requires `state->lock`.
static ProgressCounter *open_counter(ProgressState *state, ProgressCounter *counter,
                                     int64_t total) {
    counter->done = 0;
    counter->total = total;
    counter->state = state;
    if (counter != &state->nested ||
        state->loop.done == 0) // the rate excludes the first step's setup
        state->start_time = omp_get_wtime();
    return counter;
}

void progress_begin_batch(int64_t input_count) {
    ProgressState *state = lock_state();
    if (!state)
        return;
    open_counter(state, &state->batch, input_count);
    state->unit = "inputs";
    pthread_mutex_unlock(&state->lock);
}

void progress_finish_input(bool counts_for_rate) {
    ProgressState *state = runtime_get_state(&progress_state);
    if (!state->batch.state)
        return;
    state->skipped_input_count += !counts_for_rate;
    progress_add(&state->batch, counts_for_rate);
}

ProgressCounter *progress_open(int64_t total, const char *unit) {
    ProgressState *state = total ? lock_state() : nullptr;
    if (!state)
        return nullptr;
    ProgressCounter *counter = nullptr;
    if (!state->batch.total && !state->loop.total) {
        counter = open_counter(state, &state->loop, total);
        state->unit = unit;
        report_progress(state);
    }
    pthread_mutex_unlock(&state->lock);
    return counter;
}

void progress_begin_step(ProgressCounter *counter, int64_t count) {
    int64_t *step = runtime_get_state(&step_state);
    if (counter)
        *step = count;
}

ProgressCounter *progress_open_nested(int64_t total) {
    const int64_t *step = runtime_get_state(&step_state);
    ProgressState *state = *step && total > 0 ? lock_state() : nullptr;
    if (!state)
        return nullptr;
    ProgressCounter *counter = open_counter(state, &state->nested, total);
    state->nested_span = *step;
    pthread_mutex_unlock(&state->lock);
    return counter;
}

void progress_add(ProgressCounter *counter, int64_t count) {
    if (!counter)
        return;
    counter->done += count;
    ProgressState *state = counter->state;
    if (pthread_mutex_trylock(&state->lock) != 0)
        return;
    report_progress(state);
    pthread_mutex_unlock(&state->lock);
}

bool progress_is_cancelled(const ProgressCounter *counter) {
    return counter && counter->state->is_cancelled;
}

void progress_close(ProgressCounter *counter) {
    if (!counter)
        return;
    progress_begin_step(counter, 0);
    ProgressState *state = counter->state;
    pthread_mutex_lock(&state->lock);
    counter->total = 0;
    if (counter == &state->loop)
        report_progress(state);
    pthread_mutex_unlock(&state->lock);
}
