#include "pipeline/api/pipeline.h"

#include <stdlib.h>
#include <string.h>

#include "pipeline/api/error.h"
#include "pipeline/api/options.h"
#include "pipeline/batch/inputs.h"
#include "pipeline/options/checks.h"

bool validate_stage_index(const GsigPipeline *self, int stage, Error *err) {
    if (stage >= 0 && stage < self->engine_pipeline.stage_count)
        return true;
    return fail_usage(err, "stage=%d is out of range: stage_count=%d", stage,
                      self->engine_pipeline.stage_count);
}

GsigStatus gsig_pipeline_create(GsigContext *context, const GsigOptionValue *options,
                                GsigPipeline **pipeline, GsigError *error) {
    *pipeline = nullptr;
    GsigPipeline *self = malloc(sizeof *self);
    if (!self) {
        Error err;
        return error_export(fail_memory(&err, "not enough memory"), &err, error);
    }
    *self = (GsigPipeline){.context = context_ref(context), .operand_gpu_index = -1};
    GsigStatus status = GSIG_OK;
    for (; options && options->name && status == GSIG_OK; options++)
        status = gsig_pipeline_set_option(self, GSIG_SHARED_OPTIONS, options->name, options->value,
                                          error);
    if (status == GSIG_OK)
        *pipeline = self;
    else
        gsig_pipeline_destroy(self);
    return status;
}

static GsigStatus add_stage(Pipeline *engine_pipeline, const char *name,
                            const GsigOptionValue *options, GsigError *error) {
    Error err;
    const Operator *op = operator_find(name, &err);
    if (!op || !pipeline_add_stage(engine_pipeline, op, &err))
        return error_export(false, &err, error);
    const Pipeline saved_pipeline = *engine_pipeline;
    const GsigStatus status =
        options_set_list(engine_pipeline, engine_pipeline->stage_count - 1, options, error);
    if (status != GSIG_OK) {
        pipeline_remove_last_stage(engine_pipeline);
        engine_pipeline->settings = saved_pipeline.settings;
        engine_pipeline->settings_hash = saved_pipeline.settings_hash;
        memcpy(engine_pipeline->last_option, saved_pipeline.last_option,
               sizeof engine_pipeline->last_option);
    }
    return status;
}

GsigStatus gsig_pipeline_add_stage(GsigPipeline *pipeline, const char *name,
                                   const GsigOptionValue *options, GsigError *error) {
    Error err;
    Call call;
    if (!context_enter(pipeline->context, &call, &err))
        return error_export(false, &err, error);
    const GsigStatus status = add_stage(&pipeline->engine_pipeline, name, options, error);
    runtime_leave(&call);
    return status;
}

GsigStatus repeat_option_error(const GsigPipeline *self, GsigError *error) {
    if (error && self->option_error.status != GSIG_OK)
        *error = self->option_error;
    return self->option_error.status;
}

GsigStatus gsig_pipeline_set_option(GsigPipeline *pipeline, int stage, const char *name,
                                    const char *value, GsigError *error) {
    Error err;
    Call call;
    if (stage != GSIG_SHARED_OPTIONS && !validate_stage_index(pipeline, stage, &err))
        return error_export(false, &err, error);
    if (!context_enter(pipeline->context, &call, &err))
        return error_export(false, &err, error);
    if (pipeline->option_error.status == GSIG_OK)
        options_set(&pipeline->engine_pipeline, stage, name, value, &pipeline->option_error);
    runtime_leave(&call);
    return repeat_option_error(pipeline, error);
}

bool gsig_pipeline_accepts_operand(const GsigPipeline *pipeline, int stage) {
    return validate_stage_index(pipeline, stage, &(Error){}) &&
           stage_get_operand_option(&pipeline->engine_pipeline.stages[stage]);
}

GsigStatus gsig_pipeline_add_input(GsigPipeline *pipeline, const char *path, GsigError *error) {
    Error err;
    return error_export(pipeline_add_input(&pipeline->engine_pipeline, path, &err), &err, error);
}

GsigStatus gsig_pipeline_list_inputs(GsigPipeline *pipeline,
                                     bool (*callback)(void *user_data, const char *path,
                                                      bool is_batch),
                                     void *user_data, GsigError *error) {
    const Pipeline *engine_pipeline = &pipeline->engine_pipeline;
    if (!pipeline_is_batch(engine_pipeline)) {
        callback(user_data, engine_pipeline->input_count ? engine_pipeline->inputs[0] : "-", false);
        return GSIG_OK;
    }
    Error err;
    Call call;
    if (!context_enter(pipeline->context, &call, &err))
        return error_export(false, &err, error);
    InputList inputs = {};
    const bool ok = inputs_collect(&inputs, engine_pipeline, nullptr, &err);
    runtime_leave(&call);
    for (int64_t i = 0; ok && i < inputs.count; i++) {
        const Path path = inputs_get_path(&inputs, i);
        if (!callback(user_data, path.text, true))
            break;
    }
    inputs_free(&inputs);
    return error_export(ok, &err, error);
}

GsigStatus gsig_pipeline_validate(GsigPipeline *pipeline, GsigError *error) {
    if (pipeline->option_error.status != GSIG_OK)
        return repeat_option_error(pipeline, error);
    Error err;
    Call call;
    if (!context_enter(pipeline->context, &call, &err))
        return error_export(false, &err, error);
    const bool ok = pipeline_validate(&pipeline->engine_pipeline, &err);
    runtime_leave(&call);
    return error_export(ok, &err, error);
}

void gsig_pipeline_destroy(GsigPipeline *pipeline) {
    if (!pipeline)
        return;
    pipeline_free(&pipeline->engine_pipeline);
    for (int i = 0; i < pipeline->operand_count; i++)
        gsig_dataset_unref(pipeline->operands[i]);
    free(pipeline->operands);
    context_unref(pipeline->context);
    free(pipeline);
}
