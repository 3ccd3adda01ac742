#include "pipeline/api/dataset.h"

#include <stdlib.h>
#include <string.h>

#include "pipeline/api/error.h"
#include "pipeline/api/options.h"
#include "pipeline/input/load.h"
#include "pipeline/options/checks.h"

GsigDataset *public_dataset_create(GsigContext *context, Error *err) {
    GsigDataset *self = malloc(sizeof *self);
    if (!self) {
        error_set(err, ERROR_OUT_OF_MEMORY, "not enough memory");
        return nullptr;
    }
    *self = (GsigDataset){
        .reference_count = 1, .context = context_ref(context), .mutex = PTHREAD_MUTEX_INITIALIZER};
    return self;
}

bool public_dataset_enter(GsigDataset *self, Call *call, Error *err) {
    if (!context_enter(self->context, call, err))
        return false;
    pthread_mutex_lock(&self->mutex);
    return true;
}

void public_dataset_leave(GsigDataset *self, Call *call) {
    pthread_mutex_unlock(&self->mutex);
    runtime_leave(call);
}

static bool load_arrays(Dataset *dataset, Error *err) {
    if (dataset->is_listing)
        return fail(err, "holds several arrays; choose one with the option 'array'");

    for (int i = 0; i < dataset->count; i++)
        if (!array_load(&dataset->arrays[i], err))
            return false;
    return true;
}

bool public_dataset_materialize(GsigDataset *self, Error *err) {
    if (!self->is_lazy)
        return true;
    // A sequential source cannot be read again after a failure.
    if (!self->has_failed && load_arrays(&self->data, &self->failure)) {
        self->is_lazy = false;
        return true;
    }
    self->has_failed = true;
    *err = self->failure;
    error_add_location(err, "%s", get_input_display_name(self->reader.inputs[0]));
    return false;
}

bool public_dataset_require_arrays(const GsigDataset *self, Error *err) {
    return self->data.count > 0 || fail_usage(err, "the dataset has no arrays");
}

int public_dataset_get_gpu(const GsigDataset *self) {
    for (int i = 0; i < self->data.count; i++)
        if (array_get_device(&self->data.arrays[i]) == DEVICE_CUDA)
            return self->gpu_index;
    return -1;
}

GsigStatus gsig_dataset_create(GsigContext *context, GsigDataset **dataset, GsigError *error) {
    Error err;
    *dataset = public_dataset_create(context, &err);
    return error_export(*dataset != nullptr, &err, error);
}

static bool open_file(GsigDataset *self, const char *path, Error *err) {
    Pipeline *reader = &self->reader;
    if (!pipeline_add_input(reader, path, err))
        return false;
    if (!pipeline_validate(reader, err))
        return false;
    self->is_lazy = true;
    if (load_input(reader->inputs[0], &reader->settings, true, &self->data, &self->format, err))
        return true;
    error_add_location(err, "%s", get_input_display_name(path));
    return false;
}

static GsigStatus read_dataset(GsigDataset *self, const char *path, const GsigOptionValue *options,
                               GsigError *error) {
    const GsigStatus status = options_set_list(&self->reader, GSIG_SHARED_OPTIONS, options, error);
    if (status != GSIG_OK)
        return status;
    Error err;
    for (Group group = 0; group < GROUP_COUNT; group++) {
        const Option *option = self->reader.last_option[group];
        if (option && !gsig_get_option_group(group)->is_for_reading) {
            error_set(&err, ERROR_USAGE, "it is an option of a pipeline, not of reading");
            return error_export_option(false, &err, option->name, error);
        }
    }
    return error_export(open_file(self, path, &err), &err, error);
}

GsigStatus gsig_dataset_read(GsigContext *context, const char *path, const GsigOptionValue *options,
                             GsigDataset **dataset, GsigError *error) {
    *dataset = nullptr;
    Error err;
    Call call;
    if (!context_enter(context, &call, &err))
        return error_export(false, &err, error);
    GsigDataset *self = public_dataset_create(context, &err);
    const GsigStatus status =
        self ? read_dataset(self, path, options, error) : error_export(false, &err, error);
    runtime_leave(&call);
    if (status == GSIG_OK)
        *dataset = self;
    else
        gsig_dataset_unref(self);
    return status;
}

GsigStatus gsig_dataset_materialize(GsigDataset *dataset, GsigError *error) {
    Error err;
    Call call;
    if (!public_dataset_enter(dataset, &call, &err))
        return error_export(false, &err, error);
    const bool ok = public_dataset_materialize(dataset, &err);
    public_dataset_leave(dataset, &call);
    return error_export(ok, &err, error);
}

GsigDataset *gsig_dataset_ref(GsigDataset *dataset) {
    dataset->reference_count++;
    return dataset;
}

void gsig_dataset_unref(GsigDataset *dataset) {
    if (!dataset || --dataset->reference_count > 0)
        return;
    // Lazy arrays require an active Call to close their sources. If one cannot be allocated, they
    // are leaked.
    Call call;
    if (context_enter(dataset->context, &call, &(Error){})) {
        dataset_free(&dataset->data);
        runtime_leave(&call);
    }
    pipeline_free(&dataset->reader);
    pthread_mutex_destroy(&dataset->mutex);
    context_unref(dataset->context);
    free(dataset);
}
