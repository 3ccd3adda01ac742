// The settings of a Runtime, and the arguments of its callbacks.
#pragma once

#include <stdint.h>

typedef enum {
    LOG_LEVEL_ERROR,   // a failure that does not end the call, such as one input of a batch
    LOG_LEVEL_WARNING, // a result that may not be what the user meant
    LOG_LEVEL_DEBUG,   // methods, devices and timings
} LogLevel;

typedef struct {
    const char *unit;   // nullptr while nothing is measured
    double done, total; // the total is negative if unknown
    double rate;        // per second; 0 if not yet known
} Progress;

typedef struct {
    int64_t max_memory;              // bytes for all calls together, on each device; 0 for no limit
    int thread_count;                // for each call; 0 for the caller's OpenMP thread count
    const char *temporary_directory; // nullptr for /tmp
    const char *library_search_path; // prefixes of NVIDIA's libraries, separated by ':'; or nullptr
    int input_descriptor;            // what the path "-" reads
    int output_descriptor;           // what the path "-" writes

    // The callbacks are optional. Any thread of a call may invoke them, one thread at a time.
    LogLevel log_level; // the most verbose level that reaches `log`
    void (*log)(void *user_data, LogLevel level, const char *message);
    bool (*report_progress)(void *user_data, const Progress *progress); // false cancels the call
    // These two enclose each write to an output that is a terminal. Set both or neither.
    void (*lock_terminal)(void *user_data);
    void (*unlock_terminal)(void *user_data, bool line_ended);
    void *user_data;
} RuntimeSettings;
