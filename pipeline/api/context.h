// The public context: a Runtime, and the callbacks of its client.
#pragma once

#include <gsig.h>
#include <stdatomic.h>

#include "core/base/runtime.h"

struct GsigContext {
    atomic_long reference_count; // One for the caller, and one for each object of the context.
    atomic_bool is_destroyed;    // Set by gsig_context_destroy. No callback is called afterwards.
    Runtime *runtime;
    GsigCallbacks callbacks;
    LogLevel log_level;
    bool has_launcher; // "local-rank" was set
    int local_rank;    // -1 if unknown
};

GsigContext *context_ref(GsigContext *context);
void context_unref(GsigContext *context);

// Starts a public call. After success, runtime_leave must end it.
[[nodiscard]] bool context_enter(GsigContext *context, Call *call, Error *err);
