#include "core/base/runtime.h"

#include <omp.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "core/base/numbers.h"

enum { STRING_SETTING_COUNT = 2 };

struct RuntimeWorkspace {
    StateTable states;
    RuntimeWorkspace *next;
};

struct Runtime {
    atomic_long reference_count;
    RuntimeSettings settings;
    char *strings[STRING_SETTING_COUNT];
    locale_t c_locale;
    Account *account;
    StateTable states;
    pthread_mutex_t lock;              // guards `idle_workspaces`
    RuntimeWorkspace *idle_workspaces; // a stack, so that consecutive calls get the same one
};

// The engine's only thread-local variable.
static thread_local Binding *current_binding;

RuntimeSettings runtime_get_default_settings(void) {
    return (RuntimeSettings){.output_descriptor = 1, .log_level = LOG_LEVEL_WARNING};
}

static bool copy_string_settings(Runtime *runtime) {
    RuntimeSettings *settings = &runtime->settings;
    const char **fields[STRING_SETTING_COUNT] = {&settings->temporary_directory,
                                                 &settings->library_search_path};
    for (int i = 0; i < COUNT_OF(fields); i++) {
        if (!*fields[i])
            continue;
        runtime->strings[i] = strdup(*fields[i]);
        if (!runtime->strings[i])
            return false;
        *fields[i] = runtime->strings[i];
    }
    return true;
}

static void free_runtime(Runtime *runtime) {
    for (int i = 0; i < STRING_SETTING_COUNT; i++)
        free(runtime->strings[i]);
    if (runtime->c_locale)
        freelocale(runtime->c_locale);
    account_unref(runtime->account);
    free(runtime);
}

Runtime *runtime_create(const RuntimeSettings *settings, Error *err) {
    Runtime *runtime = calloc(1, sizeof *runtime);
    if (runtime) {
        runtime->reference_count = 1;
        runtime->settings = *settings;
        runtime->c_locale = newlocale(LC_ALL_MASK, "C", nullptr);
        runtime->account = account_create(nullptr);
        if (runtime->c_locale && runtime->account && copy_string_settings(runtime))
            return runtime;
        free_runtime(runtime);
    }
    error_set(err, ERROR_OUT_OF_MEMORY, "not enough memory");
    return nullptr;
}

Runtime *runtime_ref(Runtime *runtime) {
    runtime->reference_count++;
    return runtime;
}

void runtime_unref(Runtime *runtime) {
    if (!runtime || --runtime->reference_count > 0)
        return;
    runtime_clear_cache(runtime);
    free_runtime(runtime);
}

bool runtime_free_idle_workspaces(Runtime *runtime) {
    pthread_mutex_lock(&runtime->lock);
    RuntimeWorkspace *workspace = runtime->idle_workspaces;
    runtime->idle_workspaces = nullptr;
    pthread_mutex_unlock(&runtime->lock);
    if (!workspace)
        return false;

    // Without a binding, what is freed does not go into another cache.
    Binding *binding = current_binding;
    current_binding = nullptr;
    while (workspace) {
        RuntimeWorkspace *next = workspace->next;
        state_table_release(&workspace->states);
        free(workspace);
        workspace = next;
    }
    current_binding = binding;
    return true;
}

void runtime_clear_cache(Runtime *runtime) {
    runtime_free_idle_workspaces(runtime);
    state_table_release(&runtime->states);
}

static RuntimeWorkspace *acquire_workspace(Runtime *runtime) {
    pthread_mutex_lock(&runtime->lock);
    RuntimeWorkspace *workspace = runtime->idle_workspaces;
    if (workspace)
        runtime->idle_workspaces = workspace->next;
    pthread_mutex_unlock(&runtime->lock);
    if (workspace)
        return workspace;
    workspace = malloc(sizeof *workspace);
    if (workspace)
        state_table_init(&workspace->states);
    return workspace;
}

static void return_workspace(Runtime *runtime, RuntimeWorkspace *workspace) {
    pthread_mutex_lock(&runtime->lock);
    workspace->next = runtime->idle_workspaces;
    runtime->idle_workspaces = workspace;
    pthread_mutex_unlock(&runtime->lock);
}

static void push_binding(Call *call, Binding *binding, bool is_team_member) {
    binding->call = call;
    binding->workspace = nullptr;
    binding->is_team_member = is_team_member;
    binding->previous = current_binding;
    state_table_init(&binding->states);
    binding->saved_locale = uselocale(call->runtime->c_locale);
    current_binding = binding;
}

static void pop_binding(Binding *binding) {
    state_table_release(&binding->states);
    if (binding->workspace)
        return_workspace(binding->call->runtime, binding->workspace);
    uselocale(binding->saved_locale);
    current_binding = binding->previous;
}

void runtime_bind_thread(Call *call, Binding *binding) {
    push_binding(call, binding, false);
    fegetenv(&binding->saved_float_environment);
    fesetenv(FE_DFL_ENV);
    binding->saved_thread_count = omp_get_max_threads();
}

void runtime_unbind_thread(Binding *binding) {
    pop_binding(binding);
    if (omp_get_max_threads() != binding->saved_thread_count)
        omp_set_num_threads(binding->saved_thread_count);
    fesetenv(&binding->saved_float_environment);
}

void runtime_join_team(Call *call, Binding *binding) {
    if (runtime_get_call() != call)
        push_binding(call, binding, true);
}

void runtime_leave_team(Binding *binding) {
    if (current_binding == binding)
        pop_binding(binding);
}

static void block_write_signals(sigset_t *blocked) {
    static const int numbers[] = {SIGPIPE, SIGXFSZ};
    sigemptyset(blocked);
    for (int i = 0; i < COUNT_OF(numbers); i++)
        sigaddset(blocked, numbers[i]);
    sigset_t previous;
    pthread_sigmask(SIG_BLOCK, blocked, &previous);
    for (int i = 0; i < COUNT_OF(numbers); i++)
        if (sigismember(&previous, numbers[i]))
            sigdelset(blocked, numbers[i]);
}

// Discards the signals that the call raised, before it unblocks them.
static void unblock_write_signals(const sigset_t *blocked) {
    while (sigtimedwait(blocked, nullptr, &(struct timespec){}) > 0)
        continue;
    pthread_sigmask(SIG_UNBLOCK, blocked, nullptr);
}

bool runtime_enter(Runtime *runtime, Call *call, Error *err) {
    call->account = account_create(runtime->account);
    RuntimeWorkspace *workspace = call->account ? acquire_workspace(runtime) : nullptr;
    if (!workspace) {
        account_unref(call->account);
        return fail_memory(err, "not enough memory");
    }
    call->runtime = runtime_ref(runtime);
    call->settings = runtime->settings;
    state_table_init(&call->states);
    block_write_signals(&call->blocked_signals);
    runtime_bind_thread(call, &call->binding);
    call->binding.workspace = workspace;
    if (call->settings.thread_count > 0)
        omp_set_num_threads(call->settings.thread_count);
    return true;
}

void runtime_leave(Call *call) {
    runtime_unbind_thread(&call->binding);
    state_table_release(&call->states);
    account_unref(call->account);
    unblock_write_signals(&call->blocked_signals);
    runtime_unref(call->runtime);
}

Call *runtime_get_call(void) {
    return current_binding ? current_binding->call : nullptr;
}

RuntimeSettings *runtime_get_settings(void) {
    return &current_binding->call->settings;
}

void *runtime_get_state(const StateKind *kind) {
    Binding *binding = current_binding;
    switch (kind->scope) {
    case SCOPE_RUNTIME:
        return state_table_get(&binding->call->runtime->states, kind);
    case SCOPE_CALL:
        return state_table_get(&binding->call->states, kind);
    case SCOPE_THREAD:
        return state_table_get(&binding->states, kind);
    case SCOPE_WORKSPACE:
        break;
    }
    if (!binding->workspace && !binding->is_team_member)
        binding->workspace = acquire_workspace(binding->call->runtime);
    return binding->workspace ? state_table_get(&binding->workspace->states, kind) : nullptr;
}

void *runtime_find_state(const Runtime *runtime, const StateKind *kind) {
    return state_table_find(&runtime->states, kind);
}
