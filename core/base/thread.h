// Threads that run as part of the call that starts them.
#pragma once

#include <pthread.h>

#include "core/base/runtime.h"

typedef struct {
    pthread_t handle; // for pthread_join, which must precede the end of the call
    void (*run)(void *argument);
    void *argument;
    Call *call;
    int openmp_thread_count;
} Thread;

// Runs `run(argument)` on a new thread that has this thread's call and OpenMP thread count.
// `thread` must stay at its address until it is joined. Returns the result of pthread_create.
[[nodiscard]] int thread_start(Thread *thread, void (*run)(void *argument), void *argument);
