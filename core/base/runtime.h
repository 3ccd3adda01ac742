// A Runtime owns the engine's mutable state. Several threads may call into one at the same time.
//
// The Runtime is not passed as an argument. Each call binds it to the calling thread, and modules
// find their state through that binding:
//
//     Call call;
//     if (!runtime_enter(runtime, &call, err))
//         return false;
//     const bool ok = do_work(err);
//     runtime_leave(&call);
//
// Any other thread must join the call before it allocates, logs, reads a setting, or parses or
// formats a floating-point number. thread_start and JOIN_CALL do that.
#pragma once

#include <fenv.h>
#include <locale.h>
#include <signal.h>
#include <stdint.h>

#include "core/base/account.h"
#include "core/base/error.h"
#include "core/base/runtime_settings.h"
#include "core/base/state.h"

typedef struct Runtime Runtime;

// Descriptors 0 and 1, LOG_LEVEL_WARNING, and zero for all else.
RuntimeSettings runtime_get_default_settings(void);

// Copies `settings` and its strings. The result has one reference.
[[nodiscard]] Runtime *runtime_create(const RuntimeSettings *settings, Error *err);
Runtime *runtime_ref(Runtime *runtime);
// The last reference destroys the Runtime. Memory that it allocated stays valid until it is freed.
void runtime_unref(Runtime *runtime);
// Frees the cached plans, blocks and GPU resources that no running call holds.
void runtime_clear_cache(Runtime *runtime);
// The same, without the SCOPE_RUNTIME states. Returns false if no workspace was idle.
bool runtime_free_idle_workspaces(Runtime *runtime);

typedef struct Call Call;
typedef struct RuntimeWorkspace RuntimeWorkspace;

// The link between one thread and a call. Its fields are private.
typedef struct Binding {
    Call *call;
    RuntimeWorkspace *workspace; // acquired on first use
    bool is_team_member;         // such a thread has no workspace
    struct Binding *previous;
    fenv_t saved_float_environment;
    locale_t saved_locale;
    int saved_thread_count;
    StateTable states;
} Binding;

struct Call {
    Runtime *runtime;
    RuntimeSettings settings; // a copy, which may be changed until another thread joins
    Account *account;         // its parent is the Runtime's
    StateTable states;
    sigset_t blocked_signals; // those that the call blocks and its caller did not
    Binding binding;          // of the thread that entered
};

// Starts `call` on this thread, with the default floating-point environment, the C locale and the
// Runtime's thread count. runtime_leave restores all three, and the CUDA device. SIGPIPE and
// SIGXFSZ are blocked until then, so that they only fail a write. Calls may nest.
[[nodiscard]] bool runtime_enter(Runtime *runtime, Call *call, Error *err);
void runtime_leave(Call *call);

// Binds this thread to `call`, which another thread entered, until runtime_unbind_thread.
void runtime_bind_thread(Call *call, Binding *binding);
void runtime_unbind_thread(Binding *binding);

// Binds a thread of an OpenMP team to `call` until the end of the enclosing block. It does nothing
// on the thread that started the team, and leaves the floating-point environment alone.
#define JOIN_CALL(call)                                                                            \
    [[gnu::cleanup(runtime_leave_team)]] Binding team_binding;                                     \
    runtime_join_team(call, &team_binding)

void runtime_join_team(Call *call, Binding *binding);
void runtime_leave_team(Binding *binding);

// Returns nullptr if this thread is not bound.
Call *runtime_get_call(void);
// The settings of this thread's call.
RuntimeSettings *runtime_get_settings(void);

// Returns this thread's state of `kind`. The thread must be bound. The result is never nullptr,
// except for SCOPE_WORKSPACE on a team's thread, or when the system has no memory left.
void *runtime_get_state(const StateKind *kind);
// Finds a SCOPE_RUNTIME state without a binding; nullptr if it was never used. Async-signal-safe.
void *runtime_find_state(const Runtime *runtime, const StateKind *kind);
