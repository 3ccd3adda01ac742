#include "pipeline/api/context.h"

#include <limits.h>
#include <omp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/base/memory.h"
#include "core/cpu/simd.h"
#include "core/cuda/gpu.h"
#include "io/file/temporary.h"
#include "io/hdf5/worker.h"
#include "pipeline/api/error.h"
#include "pipeline/options/option.h"

static_assert((int)GSIG_LOG_ERROR == LOG_LEVEL_ERROR && (int)GSIG_LOG_DEBUG == LOG_LEVEL_DEBUG);

static bool parse_index(const Option *, const char *text, void *field, Error *err) {
    const char *cursor = text;
    int64_t value = 0;
    if (!scan_unsigned_integer(&cursor, &value) || *cursor || value > INT_MAX)
        return fail_expected("a whole number from 0", text, err);
    *(int *)field = (int)value;
    return true;
}

static bool parse_local_rank(const Option *option, const char *text, void *field, Error *err) {
    GsigContext *context = field;
    if (strcmp(text, "unknown") == 0)
        context->local_rank = -1;
    else if (!parse_index(option, text, &context->local_rank, err))
        return false;
    context->has_launcher = true;
    return true;
}

// These options set fields of GsigContext, and may be changed after its creation.
static const Option mutable_options[] = {
    {"log-level", .parse = parse_choice, .offset = offsetof(GsigContext, log_level),
     .choices = (const char *const[]){"error", "warning", "debug", nullptr}},
    {"local-rank", .parse = parse_local_rank},
    {},
};

#define SETTING(name) .offset = offsetof(RuntimeSettings, name)

static const Option creation_options[] = {
    {"max-memory", .parse = parse_bytes, SETTING(max_memory)},
    {"threads", .parse = parse_small_count, SETTING(thread_count), .max_value = INT_MAX},
    {"temporary-directory", .parse = parse_path, SETTING(temporary_directory)},
    {"library-search-path", .parse = parse_text, SETTING(library_search_path)},
    {"stdin-fd", .parse = parse_index, SETTING(input_descriptor)},
    {"stdout-fd", .parse = parse_index, SETTING(output_descriptor)},
    {},
};

// `settings` is nullptr once the runtime exists.
static bool set_option(GsigContext *context, RuntimeSettings *settings, const char *name,
                       const char *value, Error *err) {
    void *target = context;
    const Option *option = option_find(mutable_options, name);
    if (!option) {
        target = settings;
        option = option_find(creation_options, name);
    }
    if (!option)
        return fail_usage(err, "unknown option");
    if (!target)
        return fail_usage(err, "it can be set only by gsig_context_create");
    if (!value)
        return fail_usage(err, "it needs a value");
    return option->parse(option, value, (char *)target + option->offset, err);
}

static void forward_log(void *user_data, LogLevel level, const char *message) {
    const GsigCallbacks *callbacks = user_data;
    callbacks->log(callbacks->user_data, (GsigLogLevel)level, message);
}

static bool forward_progress(void *user_data, const Progress *progress) {
    const GsigCallbacks *callbacks = user_data;
    const GsigProgress copy = {progress->unit, progress->done, progress->total, progress->rate};
    return callbacks->report_progress(callbacks->user_data, &copy);
}

static void forward_lock(void *user_data) {
    const GsigCallbacks *callbacks = user_data;
    callbacks->lock_terminal(callbacks->user_data);
}

static void forward_unlock(void *user_data, bool is_at_line_start) {
    const GsigCallbacks *callbacks = user_data;
    callbacks->unlock_terminal(callbacks->user_data, is_at_line_start);
}

bool context_enter(GsigContext *context, Call *call, Error *err) {
    if (!runtime_enter(context->runtime, call, err))
        return false;
    if (context->is_destroyed)
        return true;
    const GsigCallbacks *callbacks = &context->callbacks;
    RuntimeSettings *settings = &call->settings;
    settings->user_data = &context->callbacks;
    settings->log_level = context->log_level;
    if (callbacks->log)
        settings->log = forward_log;
    if (callbacks->report_progress)
        settings->report_progress = forward_progress;
    if (callbacks->lock_terminal && callbacks->unlock_terminal) {
        settings->lock_terminal = forward_lock;
        settings->unlock_terminal = forward_unlock;
    }
    return true;
}

GsigContext *context_ref(GsigContext *context) {
    context->reference_count++;
    return context;
}

void context_unref(GsigContext *context) {
    if (--context->reference_count > 0)
        return;
    runtime_unref(context->runtime);
    free(context);
}

// Parses in a temporary runtime, because numbers must be read in the C locale.
static GsigStatus parse_options(const GsigOptionValue *options, GsigContext *context,
                                RuntimeSettings *settings, GsigError *error) {
    Error err;
    Call call;
    Runtime *runtime = runtime_create(settings, &err);
    const bool is_entered = runtime && runtime_enter(runtime, &call, &err);
    runtime_unref(runtime);
    if (!is_entered)
        return error_export(false, &err, error);
    while (options->name && set_option(context, settings, options->name, options->value, &err))
        options++;
    runtime_leave(&call);
    return error_export_option(!options->name, &err, options->name, error);
}

GsigStatus gsig_context_create(const GsigCallbacks *callbacks, const GsigOptionValue *options,
                               GsigContext **context, GsigError *error) {
    *context = nullptr;
    Error err;
    if (!simd_check_cpu(&err))
        return error_export(false, &err, error);
    GsigContext *self = malloc(sizeof *self);
    if (!self)
        return error_export(fail_memory(&err, "not enough memory"), &err, error);
    *self = (GsigContext){.reference_count = 1, .log_level = LOG_LEVEL_WARNING};
    if (callbacks)
        self->callbacks = *callbacks;
    RuntimeSettings settings = runtime_get_default_settings();
    GsigStatus status = options ? parse_options(options, self, &settings, error) : GSIG_OK;
    if (status == GSIG_OK) {
        self->runtime = runtime_create(&settings, &err);
        status = error_export(self->runtime != nullptr, &err, error);
    }
    if (status == GSIG_OK)
        *context = self;
    else
        free(self);
    return status;
}

GsigStatus gsig_context_set_option(GsigContext *context, const char *name, const char *value,
                                   GsigError *error) {
    Error err;
    return error_export_option(set_option(context, nullptr, name, value, &err), &err, name, error);
}

static GsigStatus describe_cpu(int index, GsigDeviceInfo *info, GsigError *error) {
    if (index != 0) {
        Error err;
        error_set(&err, ERROR_FAILURE, "the CPU has index 0, not %d", index);
        return error_export_not_found(&err, error);
    }
    const char *instruction_set = simd_names[simd_get_level()];
    *info = (GsigDeviceInfo){.processor_count = omp_get_max_threads()};
    snprintf(info->name, sizeof info->name, "%s", instruction_set);
    snprintf(info->description, sizeof info->description, "%d thread%s, %s", info->processor_count,
             info->processor_count == 1 ? "" : "s", instruction_set);
    return GSIG_OK;
}

static GsigStatus describe_gpu(int index, GsigDeviceInfo *info, GsigError *error) {
    Error err;
    const int count = gpu_get_device_count(&err);
    if (index < 0 || index >= count) {
        if (count > 0)
            error_set(&err, ERROR_FAILURE, "GPU index %d is not from 0 to %d", index, count - 1);
        return error_export_not_found(&err, error);
    }
    GpuInfo gpu;
    if (!gpu_get_info(index, &gpu, &err))
        return error_export(false, &err, error);
    *info = (GsigDeviceInfo){.processor_count = gpu.multiprocessor_count,
                             .memory_bytes = gpu.memory_bytes,
                             .compute_capability = {gpu.major, gpu.minor}};
    snprintf(info->name, sizeof info->name, "%s", gpu.name);
    snprintf(info->description, sizeof info->description,
             "%s, %s, compute capability %d.%d, %d multiprocessors", gpu.name,
             format_size(gpu.memory_bytes).text, gpu.major, gpu.minor, gpu.multiprocessor_count);
    return GSIG_OK;
}

GsigStatus gsig_context_get_device_info(GsigContext *context, GsigDeviceType type, int index,
                                        GsigDeviceInfo *info, GsigError *error) {
    Error err;
    Call call;
    if (!context_enter(context, &call, &err))
        return error_export(false, &err, error);
    const GsigStatus status = type == GSIG_DEVICE_CPU ? describe_cpu(index, info, error)
                                                      : describe_gpu(index, info, error);
    runtime_leave(&call);
    return status;
}

void gsig_context_clear_cache(GsigContext *context) {
    runtime_clear_cache(context->runtime);
}

void gsig_context_stop_child_processes(GsigContext *context) {
    worker_terminate_idle(context->runtime);
}

void gsig_context_remove_temporary_files(GsigContext *context) {
    temporary_abandon_all(context->runtime);
}

void gsig_context_destroy(GsigContext *context) {
    if (!context)
        return;
    context->is_destroyed = true;
    runtime_clear_cache(context->runtime);
    context_unref(context);
}
