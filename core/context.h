// The execution settings that the driver resolves once and passes to every stage.
#pragma once

#include "core/base/device.h"
#include "core/base/log.h"
#include "core/data/array/dtype.h"

// How a stage's result is consumed. The stage may omit arrays that the consumer does not read.
typedef enum {
    USE_ALL,    // another stage, or a file that holds every array
    USE_ARRAY,  // a file that holds the main array
    USE_TEXT,   // a table's columns, or else the main array
    USE_FIGURE, // a PNG
} ResultUsage;

typedef struct {
    Device device; // with DEVICE_CUDA, gpu_open has succeeded on this thread
    Precision precision;
    int dims; // number of trailing axes to transform; 0 for the input's default
    bool logs_methods, logs_warnings; // enable context_log_method and context_log_warning
    const char *subject;              // the prefix of a warning; or nullptr
    // The planner's rewrites set these four.
    ResultUsage usage;
    bool is_consumed;       // a later stage or the caller reads the result on its device
    bool is_inverted;       // a later stage inverts the result, with only thresholds between
    bool uses_partial_sums; // the stage reads partial sums from its input's producer

    // An empty dataset that receives a stage's secondary table, or nullptr.
    struct Dataset *side_table;
    // The thread count that method selection assumes; 0 for this thread's OpenMP count. A batch
    // passes the total of the run, so that each input has the same result as in a single run.
    int thread_count;
} Context;

#define context_log_warning(context, ...)                                                          \
    ((context)->logs_warnings ? log_warning_on((context)->subject, __VA_ARGS__) : (void)0)
#define context_log_method(context, ...)                                                           \
    ((context)->logs_methods ? log_debug(__VA_ARGS__) : (void)0)

int context_get_thread_count(const Context *context);
// Returns the element size relative to single precision (1 or 2), which scales cost estimates.
double context_get_precision_factor(const Context *context);
// Returns whether a plan created under `a` is valid under `b`.
bool context_plans_are_compatible(const Context *a, const Context *b);

// The estimated seconds of a stage on each device, excluding the device's startup.
typedef struct {
    double cpu;
    double cuda;          // kernel time on an H100
    double cuda_transfer; // additional transfer and synchronization time, on any GPU
    double cuda_setup;    // kernel loading and planning, for the first input only
} Cost;

static inline Cost cost_add(Cost a, Cost b) {
    const Cost sum = {a.cpu + b.cpu, a.cuda + b.cuda, a.cuda_transfer + b.cuda_transfer,
                      a.cuda_setup + b.cuda_setup};
    return sum;
}
