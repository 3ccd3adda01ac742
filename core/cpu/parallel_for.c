#include "core/cpu/parallel_for.h"

#include <omp.h>

void run_parallel_for(int thread_count, int64_t count, LoopBody *body, const void *state) {
    if (thread_count == 1) {
        for (int64_t index = 0; index < count; index++)
            body(state, index, 0);
        return;
    }
#pragma omp parallel for num_threads(thread_count)
    for (int64_t index = 0; index < count; index++)
        body(state, index, omp_get_thread_num());
}
