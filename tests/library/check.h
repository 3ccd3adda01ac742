// Assertions that end the process, and the settings of a test run.
#pragma once

#include <gsig.h>
#include <stdio.h>
#include <stdlib.h>

#define COUNT_OF(array) ((int)(sizeof(array) / sizeof *(array)))

#define CHECK(condition, ...)                                                                      \
    do {                                                                                           \
        if (!(condition)) {                                                                        \
            fprintf(stderr, "%s:%d: failed: %s: ", __FILE__, __LINE__, #condition);                \
            fprintf(stderr, __VA_ARGS__);                                                          \
            fputc('\n', stderr);                                                                   \
            _Exit(EXIT_FAILURE);                                                                   \
        }                                                                                          \
    } while (false)

// Calls a library function, and supplies its last argument, the error.
#define CHECK_OK(function, ...)                                                                    \
    do {                                                                                           \
        GsigError call_error;                                                                      \
        CHECK(function(__VA_ARGS__, &call_error) == GSIG_OK, "%s", call_error.message);            \
    } while (false)

typedef struct {
    GsigDeviceType device;
    int pipeline_count; // of the concurrency test
} TestSettings;

void test_operators_leave_wrapped_arrays_unchanged(const TestSettings *settings);
void test_wrapped_arrays_are_not_copied(const TestSettings *settings);
void test_misaligned_arrays_are_copied(const TestSettings *settings);
void test_concurrent_pipelines_match_fresh_processes(const TestSettings *settings);
void test_host_state_is_restored(const TestSettings *settings);
void test_failed_writes_raise_no_signal(const TestSettings *settings);
void test_contexts_use_separate_descriptors(const TestSettings *settings);
void test_child_processes_end_with_the_cache(const TestSettings *settings);
