// Binds datasets to a public pipeline, and runs it.
#include <stdlib.h>

#include "core/cuda/gpu.h"
#include "pipeline/api/dataset.h"
#include "pipeline/api/error.h"
#include "pipeline/api/pipeline.h"
#include "pipeline/run/driver.h"

// Fills the empty `copy` with arrays that share the memory of `source`. `*gpu_index` is the GPU of
// the other datasets of the run, or -1, and is updated.
static bool create_snapshot(const GsigPipeline *self, GsigDataset *source, Dataset *copy,
                            int *gpu_index, Error *err) {
    if (source->context != self->context)
        return fail_usage(err, "the dataset and the pipeline belong to different contexts");
    pthread_mutex_lock(&source->mutex);
    bool ok = public_dataset_require_arrays(source, err);
    if (ok)
        ok = public_dataset_materialize(source, err);
    if (ok)
        ok = dataset_shallow_copy(&source->data, copy, err);
    const int source_index = public_dataset_get_gpu(source);
    pthread_mutex_unlock(&source->mutex);
    if (!ok)
        return false;
    const Array *main = dataset_get_main(copy);
    if (array_get_element_count(main) == 0 && !copy->column_count)
        return fail(err, "the array '%s' is empty: its shape is %s", main->name,
                    format_shape(&main->shape).text);
    if (source_index < 0)
        return true;
    if (*gpu_index >= 0 && *gpu_index != source_index)
        return fail_usage(err, "the dataset is on cuda:%d, but an operand is on cuda:%d",
                          source_index, *gpu_index);
    *gpu_index = source_index;
    return true;
}

static bool bind_operand(GsigPipeline *self, int stage, const char *name, GsigDataset *operand,
                         Error *err) {
    if (!validate_stage_index(self, stage, err))
        return false;
    const Operator *op = self->engine_pipeline.stages[stage].op;
    const Option *default_option = operator_get_operand_option(op);
    if (!name && !default_option)
        return fail_usage(err, "%s has no default operand option", op->name);
    GsigDataset **operands =
        reallocarray(self->operands, self->operand_count + 1, sizeof *operands);
    if (!operands)
        return fail_memory(err, "not enough memory");
    self->operands = operands;
    GsigDataset *snapshot = public_dataset_create(self->context, err);
    if (!snapshot)
        return false;
    int gpu_index = self->operand_gpu_index;
    bool ok = create_snapshot(self, operand, &snapshot->data, &gpu_index, err);
    if (ok)
        ok = pipeline_bind_operand(&self->engine_pipeline, stage,
                                   name ? name : default_option->name, &snapshot->data, err);
    if (!ok) {
        gsig_dataset_unref(snapshot);
        return false;
    }
    operands[self->operand_count++] = snapshot;
    self->operand_gpu_index = gpu_index;
    return true;
}

GsigStatus gsig_pipeline_bind_operand(GsigPipeline *pipeline, int stage, const char *name,
                                      GsigDataset *operand, GsigError *error) {
    Error err;
    Call call;
    if (!context_enter(pipeline->context, &call, &err))
        return error_export(false, &err, error);
    const bool ok = bind_operand(pipeline, stage, name, operand, &err);
    runtime_leave(&call);
    return error_export_option(ok, &err, name, error);
}

// Data already on a GPU are processed on that GPU, unless `request` is for the CPU.
static bool request_data_gpu(DeviceRequest *request, int gpu_index, Error *err) {
    if (request->has_index && request->index != gpu_index)
        return fail_usage(err, "device is cuda:%d, but the data are on cuda:%d", request->index,
                          gpu_index);
    if (request->kind != REQUEST_CPU)
        *request = (DeviceRequest){.kind = REQUEST_CUDA, .index = gpu_index, .has_index = true};
    return gpu_open(gpu_index, err);
}

// One execution of a pipeline. If `cost` and `result` are both nullptr, the result is written.
typedef struct {
    GsigDataset *input;
    const char *output_path;
    GsigCost *cost;
    GsigDataset *result;
} Request;

static bool estimate_cost(const Pipeline *engine_pipeline, const Dataset *input, GsigCost *estimate,
                          Error *err) {
    Cost cost;
    if (!pipeline_estimate_cost(engine_pipeline, input, &cost, err))
        return false;
    *estimate = (GsigCost){.cpu_seconds = cost.cpu,
                           .cuda_seconds = cost.cuda_setup + cost.cuda + cost.cuda_transfer};
    return true;
}

static bool compute_result(const Pipeline *engine_pipeline, const Dataset *input,
                           GsigDataset *result, Error *err) {
    if (!pipeline_run(engine_pipeline, input, &result->data, err))
        return false;
    // If only a worker thread opened the GPU, it was the requested one.
    const int open_index = gpu_get_open_index();
    result->gpu_index = open_index >= 0 ? open_index : engine_pipeline->settings.device.index;
    // A GPU's failure may have been recovered on the CPU.
    for (int i = 0; i < result->data.count; i++)
        if (array_get_device(&result->data.arrays[i]) == DEVICE_CUDA)
            return gpu_synchronize(err);
    return true;
}

// `snapshot` is empty, and the caller frees it.
static bool execute_request(const GsigPipeline *self, const Request *request, Dataset *snapshot,
                            Error *err) {
    if (self->engine_pipeline.stage_count == 0)
        return fail_usage(err, "the pipeline has no stages");
    Pipeline engine_pipeline = self->engine_pipeline;
    Settings *settings = &engine_pipeline.settings;
    if (self->context->has_launcher && settings->shard.count) {
        settings->shard.is_detected = true;
        settings->shard.local_rank = self->context->local_rank;
    }
    if (request->output_path && !parse_path(nullptr, request->output_path, &settings->output, err))
        return false;
    int gpu_index = self->operand_gpu_index;
    if (request->input && !create_snapshot(self, request->input, snapshot, &gpu_index, err))
        return false;
    if (gpu_index >= 0 && !request_data_gpu(&settings->device, gpu_index, err))
        return false;

    const Dataset *input = request->input ? snapshot : nullptr;
    if (request->cost)
        return estimate_cost(&engine_pipeline, input, request->cost, err);
    if (request->result)
        return compute_result(&engine_pipeline, input, request->result, err);
    return pipeline_run(&engine_pipeline, input, nullptr, err);
}

static GsigStatus execute_in_call(const GsigPipeline *self, const Request *request,
                                  GsigError *error) {
    if (self->option_error.status != GSIG_OK)
        return repeat_option_error(self, error);
    Error err = {};
    Call call;
    if (!context_enter(self->context, &call, &err))
        return error_export(false, &err, error);
    Dataset snapshot = {};
    const bool ok = execute_request(self, request, &snapshot, &err);
    dataset_free(&snapshot);
    runtime_leave(&call);
    return error_export(ok, &err, error);
}

GsigStatus gsig_pipeline_estimate_cost(GsigPipeline *pipeline, GsigDataset *input, GsigCost *cost,
                                       GsigError *error) {
    return execute_in_call(pipeline, &(Request){.input = input, .cost = cost}, error);
}

GsigStatus gsig_pipeline_run(GsigPipeline *pipeline, GsigDataset *input, GsigDataset **result,
                             GsigError *error) {
    GsigStatus status = gsig_dataset_create(pipeline->context, result, error);
    if (status == GSIG_OK)
        status = execute_in_call(pipeline, &(Request){.input = input, .result = *result}, error);
    if (status != GSIG_OK) {
        gsig_dataset_unref(*result);
        *result = nullptr;
    }
    return status;
}

GsigStatus gsig_pipeline_write(GsigPipeline *pipeline, GsigDataset *input, const char *path,
                               GsigError *error) {
    return execute_in_call(pipeline, &(Request){.input = input, .output_path = path}, error);
}
