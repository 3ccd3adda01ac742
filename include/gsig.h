// libgsig: wavelets, spectra, convolution and correlation, on the CPU or a GPU.
//
// A context owns caches and devices. A dataset is a few named arrays and their metadata. A pipeline
// is a chain of operators from one dataset to the next. library.md in the manual has an example.
//
// These conventions hold for every function:
// - A function that can fail returns a GsigStatus, and takes a GsigError that may be NULL. After a
//   failure, an object that it would have returned is NULL.
// - Pointer parameters must not be NULL unless their description allows it.
// - Strings and option lists are copied, so they need not outlive the call.
// - Objects may be released in any order, from any thread.
// - Names and values of options are those of the gsig command, without the leading dashes.
#ifndef GSIG_H
#define GSIG_H

#include <stdbool.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#ifdef __GNUC__
#define GSIG_API __attribute__((visibility("default")))
#else
#define GSIG_API
#endif

typedef struct GsigContext GsigContext;
typedef struct GsigDataset GsigDataset;
typedef struct GsigPipeline GsigPipeline;

// ---- Errors and options -------------------------------------------------------------------------

typedef enum GsigStatus {
    GSIG_OK,
    GSIG_ERROR_FAILED,           // An input, a device or a write failed.
    GSIG_ERROR_INVALID_ARGUMENT, // An operator, an option or a parameter is wrong.
    GSIG_ERROR_NOT_FOUND,        // There is no array or device with that name or index.
    GSIG_ERROR_OUT_OF_MEMORY,    // Memory ran out on either device, or reached its limit.
    GSIG_ERROR_CANCELLED,        // The progress callback cancelled the call.
    GSIG_ERROR_CLOSED_PIPE,      // The reader of the output closed the pipe.
} GsigStatus;

typedef struct GsigError {
    GsigStatus status;
    // The option that is unknown or whose value is invalid, or "". `message` does not repeat it, so
    // that each client can spell it in its own way.
    char option[64];
    char message[1024];
} GsigError;

// An element of an option list. A list ends with a NULL name, and a NULL list is empty.
typedef struct GsigOptionValue {
    const char *name;
    const char *value; // NULL for a switch
} GsigOptionValue;

// ---- The library and its operators --------------------------------------------------------------
// These functions are thread-safe, and what they return is valid until the library is unloaded.

typedef struct GsigBuildInfo {
    const char *release_date;    // "YYYY-MM-DD"
    const char *instruction_set; // of the kernels that this CPU runs, such as "avx2"
    const char *cuda_version;    // such as "13.0"; NULL in a build without CUDA
    // "feature (library)" for each optional library that the build omits, ending with NULL.
    const char *const *omitted_features;
} GsigBuildInfo;

// A list of these ends with a NULL name.
typedef struct GsigOption {
    const char *name;
    const char *value_name; // such as "HZ"; NULL for a switch
    const char *help;
    char short_name;            // a letter, or 0
    bool accepts_path;          // the value may name a file
    int max_value;              // of a count that has a limit, or 0
    const char *const *choices; // the only valid values, ending with NULL; or NULL
    const void *internal;
} GsigOption;

// A list of these ends with a NULL command line.
typedef struct GsigExample {
    const char *purpose;
    const char *command_line;
} GsigExample;

typedef struct GsigOperator {
    const char *name;
    const char *summary;            // in lower case, with no full stop
    const char *const *description; // paragraphs, ending with NULL
    const GsigExample *examples;
    const GsigOption *options; // NULL if it has none
    // The element of `options` that a second positional argument stands for, or NULL.
    const GsigOption *operand_option;
} GsigOperator;

// Options that all operators share.
typedef struct GsigOptionGroup {
    const char *title;
    const GsigOption *options;
    bool is_for_reading; // they only say which files are read, and how
    bool is_per_stage;   // they apply to one stage, not to the whole pipeline
} GsigOptionGroup;

typedef struct GsigFormat {
    const char *name;
    const char *const *extensions; // ending with NULL
    bool is_readable;
    bool is_writable;
} GsigFormat;

// Returns the library's version, such as "1.2.0".
GSIG_API const char *gsig_get_version(void);
GSIG_API const GsigBuildInfo *gsig_get_build_info(void);

// Each returns the element at `index`, which counts from 0, or NULL if it is out of range.
GSIG_API const GsigOperator *gsig_get_operator(int index);
GSIG_API const GsigOptionGroup *gsig_get_option_group(int index);
GSIG_API const GsigFormat *gsig_get_format(int index);

// Calls `callback` with each value, or prefix of a value, that completion should offer for
// `option`. `meaning` may be NULL, and both strings are valid only during the callback.
GSIG_API void gsig_suggest_values(const GsigOption *option,
                                  void (*callback)(void *user_data, const char *value,
                                                   const char *meaning),
                                  void *user_data);

// Returns the element of `names`, which ends with NULL, of which `name` is most likely a
// misspelling; or NULL if none is similar.
GSIG_API const char *gsig_find_similar_name(const char *name, const char *const *names);

// ---- Contexts -----------------------------------------------------------------------------------

typedef enum GsigLogLevel {
    GSIG_LOG_ERROR,   // One input of a batch failed, and the others continue.
    GSIG_LOG_WARNING, // A result may not be what was intended.
    GSIG_LOG_DEBUG,   // The plan, the device and the time of each phase.
} GsigLogLevel;

typedef struct GsigProgress {
    const char
        *unit; // a plural noun, valid for the life of the library; NULL if nothing is counted
    double done;
    double total; // negative if unknown
    double rate;  // units per second; 0 if not yet known
} GsigProgress;

// Each callback may be NULL. It may be called from any thread, including the library's own, and
// concurrently. It must not call functions that take this context or one of its objects.
typedef struct GsigCallbacks {
    void *user_data;
    // `message` has no trailing newline, and is valid only during the callback.
    void (*log)(void *user_data, GsigLogLevel level, const char *message);
    // Returning false cancels the call that reported `progress`, and no other.
    bool (*report_progress)(void *user_data, const GsigProgress *progress);
    // These two enclose each write to an output that is a terminal, so that a client can keep its
    // progress bar out of the data.
    void (*lock_terminal)(void *user_data);
    void (*unlock_terminal)(void *user_data, bool is_at_line_start);
} GsigCallbacks;

typedef enum GsigDeviceType { GSIG_DEVICE_CPU, GSIG_DEVICE_CUDA } GsigDeviceType;

typedef struct GsigDeviceInfo {
    char name[256];            // a GPU's model, or the instruction set in use on the CPU
    char description[384];     // one line that presents all the other fields
    int processor_count;       // a GPU's multiprocessors, or the default number of CPU threads
    int64_t memory_bytes;      // 0 for the CPU
    int compute_capability[2]; // major and minor; 0 for the CPU
} GsigDeviceInfo;

// Creates a context. No GPU is started until one is needed. Any number of threads may use one
// context at once, and contexts are independent of each other.
//
// callbacks: is copied; may be NULL.
// options:   those that library.md lists, such as "max-memory" or "log-level".
// context:   receives the context, which the caller releases with gsig_context_destroy.
GSIG_API GsigStatus gsig_context_create(const GsigCallbacks *callbacks,
                                        const GsigOptionValue *options, GsigContext **context,
                                        GsigError *error);

// Changes "log-level" or "local-rank". No other call may be using the context.
GSIG_API GsigStatus gsig_context_set_option(GsigContext *context, const char *name,
                                            const char *value, GsigError *error);

// Describes device `index` of `type`; the CPU has index 0. Past the last GPU it fails with
// GSIG_ERROR_NOT_FOUND, and if there is no GPU the message gives the reason. Thread-safe.
GSIG_API GsigStatus gsig_context_get_device_info(GsigContext *context, GsigDeviceType type,
                                                 int index, GsigDeviceInfo *info, GsigError *error);

// Frees the cached memory and plans that no call is using. Thread-safe.
GSIG_API void gsig_context_clear_cache(GsigContext *context);

// Terminates and reaps the idle child processes that read HDF5 files, as clearing the cache also
// does. It is all that a process needs to call before it exits. Thread-safe.
GSIG_API void gsig_context_stop_child_processes(GsigContext *context);

// Removes the temporary files of unfinished outputs, and blocks forever any thread that goes on to
// create or rename one. Async-signal-safe: it is for a handler that then ends the process.
GSIG_API void gsig_context_remove_temporary_files(GsigContext *context);

// Releases the caller's context, which may be NULL. No call may be using it. Its datasets, exported
// arrays and pipelines remain valid, but no callback is called again.
GSIG_API void gsig_context_destroy(GsigContext *context);

// ---- Datasets -----------------------------------------------------------------------------------
// These functions are thread-safe, on one dataset too.

typedef enum GsigDType {
    GSIG_UINT8,
    GSIG_INT8,
    GSIG_UINT16,
    GSIG_INT16,
    GSIG_UINT32,
    GSIG_INT32,
    GSIG_UINT64,
    GSIG_INT64,
    GSIG_FLOAT32,
    GSIG_FLOAT64,
    GSIG_COMPLEX64, // two float32 values: the real part, then the imaginary part
    GSIG_COMPLEX128,
} GsigDType;

#define GSIG_MAX_DIMS 8

// A contiguous array in C order. Whoever receives one calls release(owner) once, unless `release`
// is NULL, and may do so from any thread.
typedef struct GsigArray {
    const void *data;
    GsigDType dtype;
    int ndim;
    int64_t shape[GSIG_MAX_DIMS];
    GsigDeviceType device;
    int device_index; // of a GPU
    void (*release)(void *owner);
    void *owner;
} GsigArray;

typedef struct GsigArrayInfo {
    char name[128];
    GsigDType dtype;
    int ndim;
    int64_t shape[GSIG_MAX_DIMS]; // a stream's unknown length is -1
    GsigDeviceType device;
    int device_index;
    bool is_main;         // operators take this array, and one-array formats store it
    bool is_materialized; // its elements are in memory
} GsigArrayInfo;

// Creates a dataset with no arrays.
//
// dataset: receives the dataset, which the caller releases with gsig_dataset_unref.
GSIG_API GsigStatus gsig_dataset_create(GsigContext *context, GsigDataset **dataset,
                                        GsigError *error);

// Opens a file in any readable format. Where the format allows, elements are not read until the
// dataset is materialized, and the file must not change before then.
//
// path:    "-" for standard input.
// options: of the groups that have `is_for_reading`, such as "array" or "fs".
// dataset: receives the dataset, which the caller releases with gsig_dataset_unref.
GSIG_API GsigStatus gsig_dataset_read(GsigContext *context, const char *path,
                                      const GsigOptionValue *options, GsigDataset **dataset,
                                      GsigError *error);

// Adds the caller's array to `dataset` without copying it. The first array is the main one. The
// library never writes to it, and the caller must not until it is released. Writes to GPU memory
// must have completed before this call. An array is copied only if its address is not a multiple of
// the element size, or of 16 on a GPU.
//
// name:  unique in the dataset; NULL for "data".
// array: the library takes ownership, even on failure, and calls array->release once no dataset or
//        exported array refers to the memory.
GSIG_API GsigStatus gsig_dataset_import_array(GsigDataset *dataset, const char *name,
                                              const GsigArray *array, GsigError *error);

// Materializes `dataset`, and shares one of its arrays. There is no copy if the array is on
// `device` already. Fails with GSIG_ERROR_NOT_FOUND if there is no such array.
//
// name:  NULL for the main array.
// array: receives read-only memory that is valid until the caller calls array->release, whatever
//        else has been released. On a GPU, all writes to it have completed.
GSIG_API GsigStatus gsig_dataset_export_array(GsigDataset *dataset, const char *name,
                                              GsigDeviceType device, GsigArray *array,
                                              GsigError *error);

// Describes the array at `index`, which counts from 0, without reading its elements. Returns false
// if `index` is out of range.
GSIG_API bool gsig_dataset_get_array_info(GsigDataset *dataset, int index, GsigArrayInfo *info);

// Gets the axes, units, table columns and transform: the `meta` of coefficient-file.md.
//
// json: receives ASCII text, which the caller releases with free().
GSIG_API GsigStatus gsig_dataset_get_metadata(GsigDataset *dataset, char **json, GsigError *error);

// Replaces the metadata, once all the arrays are imported. "format" and "main" may be left out.
// On failure the dataset is unchanged.
GSIG_API GsigStatus gsig_dataset_set_metadata(GsigDataset *dataset, const char *json,
                                              GsigError *error);

// Reads into memory all elements that are not yet there. A failure is permanent: later calls that
// need the elements repeat it.
GSIG_API GsigStatus gsig_dataset_materialize(GsigDataset *dataset, GsigError *error);

// Summarizes the dataset as `gsig info` does, without reading its elements.
//
// as_json: whether to give one JSON object in place of lines of text.
// label:   a file name to include in the summary, or NULL. With one, JSON takes a single line.
// text:    receives text that ends with a newline, which the caller releases with free().
GSIG_API GsigStatus gsig_dataset_describe(GsigDataset *dataset, bool as_json, const char *label,
                                          char **text, GsigError *error);

// Adds a reference to `dataset`, and returns it.
GSIG_API GsigDataset *gsig_dataset_ref(GsigDataset *dataset);
// Releases a reference; the last one frees the dataset. `dataset` may be NULL.
GSIG_API void gsig_dataset_unref(GsigDataset *dataset);

// ---- Pipelines ----------------------------------------------------------------------------------
// One thread at a time may use a pipeline. Datasets must belong to the pipeline's context.

// In place of a stage's index, which counts from 0: selects the shared options alone.
#define GSIG_SHARED_OPTIONS (-1)

// Estimates for comparing the devices. They leave out reading and writing, and any computation that
// would overlap the writing of a large result.
typedef struct GsigCost {
    double cpu_seconds;
    double cuda_seconds; // on a GPU that has been started, copies included
} GsigCost;

// Creates a pipeline with no stages.
//
// options:  of the groups of gsig_get_option_group, such as "fs", "device" or "precision".
// pipeline: receives the pipeline, which the caller releases with gsig_pipeline_destroy.
GSIG_API GsigStatus gsig_pipeline_create(GsigContext *context, const GsigOptionValue *options,
                                         GsigPipeline **pipeline, GsigError *error);

// Appends the operator called `name`, with its own `options`. On failure nothing is appended.
GSIG_API GsigStatus gsig_pipeline_add_stage(GsigPipeline *pipeline, const char *name,
                                            const GsigOptionValue *options, GsigError *error);

// Sets one more option: one of `stage`'s operator if it has that `name`, or else a shared one. A
// later value replaces an earlier one, unless the option's help says that it may be repeated. If
// the name or the value is invalid, the pipeline repeats that error when it is used.
//
// value: NULL for a switch.
GSIG_API GsigStatus gsig_pipeline_set_option(GsigPipeline *pipeline, int stage, const char *name,
                                             const char *value, GsigError *error);

// Gives `operand` to the option `name` of `stage`, such as "kernel" or "with", in place of a file.
// The operand is materialized, and later changes to it do not affect the pipeline.
//
// name: NULL for the operator's `operand_option`.
GSIG_API GsigStatus gsig_pipeline_bind_operand(GsigPipeline *pipeline, int stage, const char *name,
                                               GsigDataset *operand, GsigError *error);

// Returns whether `stage`, with its options so far, has a use for a second positional argument.
GSIG_API bool gsig_pipeline_accepts_operand(const GsigPipeline *pipeline, int stage);

// Adds a file, a directory or "-" to the inputs that are read when no dataset is given. They are
// streamed where the operators allow. With none, standard input is read.
GSIG_API GsigStatus gsig_pipeline_add_input(GsigPipeline *pipeline, const char *path,
                                            GsigError *error);

// Calls `callback` with each input file in order, until it returns false. `is_batch` says whether
// the inputs ask for any number of files, as a directory does. This callback runs on the caller's
// thread, and may call the library.
GSIG_API GsigStatus gsig_pipeline_list_inputs(GsigPipeline *pipeline,
                                              bool (*callback)(void *user_data, const char *path,
                                                               bool is_batch),
                                              void *user_data, GsigError *error);

// Finds the options and stages that conflict, without reading a file. The three functions below do
// this too.
GSIG_API GsigStatus gsig_pipeline_validate(GsigPipeline *pipeline, GsigError *error);

// The next three take an `input`, which is materialized and otherwise unchanged; or NULL for the
// files of gsig_pipeline_add_input. Each may be called any number of times.

// Estimates the time that the stages take for one input, on each device. To learn the shape of
// a later stage's input, it may have to run the earlier stages on the CPU.
GSIG_API GsigStatus gsig_pipeline_estimate_cost(GsigPipeline *pipeline, GsigDataset *input,
                                                GsigCost *cost, GsigError *error);

// Runs the stages on one input.
//
// result: receives a materialized dataset, on the device that computed it, which the caller
//         releases with gsig_dataset_unref. It may share memory with `input`.
GSIG_API GsigStatus gsig_pipeline_run(GsigPipeline *pipeline, GsigDataset *input,
                                      GsigDataset **result, GsigError *error);

// Runs the stages, and writes the result as it is computed. A file appears complete or not at all.
// Several input files make a batch: each failure is logged, the other inputs continue, and the call
// then fails. A closed pipe raises no SIGPIPE.
//
// path: as the value of "output", whose extension names the format; NULL for that option's value,
//       or else standard output.
GSIG_API GsigStatus gsig_pipeline_write(GsigPipeline *pipeline, GsigDataset *input,
                                        const char *path, GsigError *error);

// Frees `pipeline`, which may be NULL.
GSIG_API void gsig_pipeline_destroy(GsigPipeline *pipeline);

#ifdef __cplusplus
}
#endif

#endif
