#include "core/base/thread.h"

#include <omp.h>

static void *run_thread(void *argument) {
    const Thread *thread = argument;
    omp_set_num_threads(thread->openmp_thread_count);
    Binding binding;
    runtime_bind_thread(thread->call, &binding);
    thread->run(thread->argument);
    runtime_unbind_thread(&binding);
    return nullptr;
}

int thread_start(Thread *thread, void (*run)(void *argument), void *argument) {
    *thread = (Thread){.run = run,
                       .argument = argument,
                       .call = runtime_get_call(),
                       .openmp_thread_count = omp_get_max_threads()};
    return pthread_create(&thread->handle, nullptr, run_thread, thread);
}
