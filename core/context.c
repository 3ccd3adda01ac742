#include "core/context.h"

#include <omp.h>

int context_get_thread_count(const Context *context) {
    return context->thread_count ? context->thread_count : omp_get_max_threads();
}

double context_get_precision_factor(const Context *context) {
    return context->precision == PRECISION_DOUBLE ? 2 : 1;
}

bool context_plans_are_compatible(const Context *a, const Context *b) {
    return a->device == b->device && a->precision == b->precision &&
           a->thread_count == b->thread_count;
}
