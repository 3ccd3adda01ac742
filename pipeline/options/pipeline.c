#include "pipeline/options/pipeline.h"

#include <limits.h>
#include <lzma.h>
#include <stdlib.h>
#include <string.h>

#include "core/base/memory.h"
#include "core/base/names.h"

struct OwnedString {
    OwnedString *next;
    char text[];
};

bool stage_produces_table(const Stage *stage) {
    return stage->op->result.is_table && stage->op->result.is_table(stage->params);
}

static Operands *get_mutable_operands(const Stage *stage) {
    const OperandRule *rule = stage->op->operands;
    return rule ? (Operands *)((char *)stage->params + rule->offset) : nullptr;
}

const Operands *stage_get_operands(const Stage *stage) {
    return get_mutable_operands(stage);
}

Origin stage_get_origin(const Stage *stage) {
    return stage->op->operands ? operands_get_origin(stage_get_operands(stage)) : ORIGIN_SELF;
}

const Option *stage_get_operand_option(const Stage *stage) {
    const OperandRule *rule = stage->op->operands;
    if (rule && rule->is_required && !rule->is_required(stage->params))
        return nullptr;
    return operator_get_operand_option(stage->op);
}

static const char *copy_string(Pipeline *pipeline, const char *text, Error *err) {
    const size_t size = strlen(text) + 1;
    OwnedString *copy = malloc(sizeof *copy + size);
    if (!copy) {
        error_set(err, ERROR_FAILURE, "not enough memory");
        return nullptr;
    }
    copy->next = pipeline->strings;
    pipeline->strings = copy;
    return memcpy(copy->text, text, size);
}

static uint64_t hash_text(uint64_t hash, const char *text) {
    return text ? lzma_crc64((const uint8_t *)text, strlen(text) + 1, hash) : hash;
}

// The hash is independent of the order of options, but depends on the order of stages and of a
// bank's kernels. `stage_index` is -1 for a shared option.
static void update_command_hash(Pipeline *pipeline, int stage_index, const char *name,
                                const char *value) {
    static const char *const neutral_options[] = {"output", "to",      "recursive",  "files-from",
                                                  "null",   "resume",  "shard",      "report",
                                                  "device", "threads", "max-memory", nullptr};
    if (name_list_find(neutral_options, name) >= 0)
        return;
    uint64_t position = (uint64_t)(stage_index + 1) << 32;
    if (strcmp(name, "kernel") == 0)
        position |= (uint64_t)stage_get_operands(&pipeline->stages[stage_index])->count;
    const uint64_t hash = hash_text(hash_text(position, name), value);
    uint64_t *sum =
        stage_index < 0 ? &pipeline->settings_hash : &pipeline->stages[stage_index].hash;
    *sum += hash * (hash >> 32 | 1); // The multiplication removes the linearity of the CRC.
}

bool pipeline_add_stage(Pipeline *pipeline, const Operator *op, Error *err) {
    Stage *stages = reallocarray(pipeline->stages, pipeline->stage_count + 1, sizeof *stages);
    if (!stages)
        return fail(err, "not enough memory");
    pipeline->stages = stages;
    void *params = calloc(1, op->params_size ? op->params_size : 1);
    if (!params)
        return fail(err, "not enough memory");
    if (op->defaults)
        memcpy(params, op->defaults, op->params_size);
    stages[pipeline->stage_count] = (Stage){.op = op, .params = params};
    update_command_hash(pipeline, pipeline->stage_count, "", op->name);
    pipeline->stage_count++;
    return true;
}

void pipeline_remove_last_stage(Pipeline *pipeline) {
    const Stage *stage = &pipeline->stages[--pipeline->stage_count];
    if (stage->op->operands)
        free(stage_get_operands(stage)->requests);
    free(stage->params);
}

bool pipeline_add_input(Pipeline *pipeline, const char *path, Error *err) {
    if (!*path)
        return fail_usage(err, "an argument is empty");
    const size_t count = pipeline->input_count;
    // The capacity is the next power of two.
    if ((count & (count - 1)) == 0) {
        const char **inputs = reallocarray(pipeline->inputs, count ? 2 * count : 1, sizeof *inputs);
        if (!inputs)
            return fail(err, "not enough memory");
        pipeline->inputs = inputs;
    }
    pipeline->inputs[count] = copy_string(pipeline, path, err);
    if (!pipeline->inputs[count])
        return false;
    pipeline->input_count++;
    return true;
}

// Sets `*group` to GROUP_COUNT for an option that the operator declares.
static const Option *find_option(const Pipeline *pipeline, int stage_index, const char *name,
                                 Group *group) {
    const Option *operator_options =
        stage_index >= 0 ? pipeline->stages[stage_index].op->options : nullptr;
    const Option *option = option_find(operator_options, name);
    *group = GROUP_COUNT;
    while (!option && *group > 0) {
        --*group;
        option = option_find(option_groups[*group].options, name);
    }
    return option;
}

const Option *pipeline_find_option(const Pipeline *pipeline, int stage_index, const char *name) {
    return find_option(pipeline, stage_index, name, &(Group){0});
}

bool pipeline_set_option(Pipeline *pipeline, int stage_index, const char *name, const char *value,
                         Error *err) {
    Group group = 0;
    const Option *option = find_option(pipeline, stage_index, name, &group);
    if (!option)
        return fail_usage(err, "unknown option '%s'", name);
    if (!value != !option->value_name)
        return fail_usage(err, value ? "it takes no value" : "it needs a value");
    if (group == GROUP_STAGE && stage_index < 0)
        return fail_usage(err, "it goes after the command that it applies to");
    const char *copy = value ? copy_string(pipeline, value, err) : nullptr;
    if (value && !copy)
        return false;

    void *target = &pipeline->settings;
    if (group == GROUP_COUNT)
        target = pipeline->stages[stage_index].params;
    else if (group == GROUP_STAGE)
        target = &pipeline->stages[stage_index].settings;
    if (group != GROUP_COUNT)
        pipeline->last_option[group] = option;
    update_command_hash(pipeline, target == &pipeline->settings ? -1 : stage_index, name, copy);
    return option->parse(option, copy, (char *)target + option->offset, err);
}

bool pipeline_bind_operand(Pipeline *pipeline, int stage_index, const char *name,
                           const Dataset *dataset, Error *err) {
    const Stage *stage = &pipeline->stages[stage_index];
    const bool is_kernel = strcmp(name, "kernel") == 0;
    const bool is_operand = is_kernel || strcmp(name, "with") == 0;
    if (!is_operand || !option_find(stage->op->options, name))
        return fail_usage(err, "%s takes no dataset for '%s'", stage->op->name, name);
    Operands *operands = get_mutable_operands(stage);
    const bool appends = stage->op->operands->use == OPERAND_KERNEL;
    return operands_bind_dataset(operands, appends, is_kernel ? "the kernel" : "the second operand",
                                 dataset, err);
}

void pipeline_free(Pipeline *pipeline) {
    while (pipeline->stage_count)
        pipeline_remove_last_stage(pipeline);
    while (pipeline->strings) {
        OwnedString *next = pipeline->strings->next;
        free(pipeline->strings);
        pipeline->strings = next;
    }
    free(pipeline->stages);
    free(pipeline->inputs);
    *pipeline = (Pipeline){};
}

bool pipeline_has_cost(const Pipeline *pipeline, int first) {
    for (int i = first; i < pipeline->stage_count; i++)
        if (pipeline->stages[i].op->estimate_cost)
            return true;
    return false;
}

const char *pipeline_get_operand_file(const Pipeline *pipeline, int index) {
    for (int stage = 0; stage < pipeline->stage_count; stage++) {
        const Operands *operands = stage_get_operands(&pipeline->stages[stage]);
        for (int i = 0; operands && i < operands->count; i++) {
            const OperandRequest *request = &operands->requests[i];
            if (request->origin == ORIGIN_FILE && !request->dataset && index-- == 0)
                return request->text;
        }
        if (operands && operands->mask_path && index-- == 0)
            return operands->mask_path;
    }
    const char *marks = pipeline->settings.marks;
    return index == 0 && marks && strcmp(marks, "events") != 0 ? marks : nullptr;
}

const char *pipeline_get_operand_directory(const Pipeline *pipeline, int index) {
    for (int stage = 0; stage < pipeline->stage_count; stage++) {
        const Operands *operands = stage_get_operands(&pipeline->stages[stage]);
        for (int i = 0; operands && i < operands->count; i++)
            if (operands->requests[i].origin == ORIGIN_DIRECTORY && index-- == 0)
                return operands->requests[i].text;
    }
    return nullptr;
}

static const char *get_last_two_components(const char *path) {
    const char *name = strrchr(path, '/');
    const char *directory = memrchr(path, '/', name - path);
    return (directory ? directory : name) + 1;
}

uint64_t pipeline_hash_command(const Pipeline *pipeline, const char *input) {
    // Only the last two path components are hashed, so that a project directory can be moved.
    char path[PATH_MAX];
    const char *name = realpath(input, path) ? get_last_two_components(path) : input;
    uint64_t hash = pipeline->settings_hash;
    for (int i = 0; i < pipeline->stage_count; i++)
        hash += pipeline->stages[i].hash;
    return hash_text(hash, name) | 1;
}

OperandState *pipeline_create_operand_states(const Pipeline *pipeline, Error *err) {
    return memory_alloc_zeroed(pipeline->stage_count, sizeof(OperandState), err);
}

void pipeline_free_operand_states(const Pipeline *pipeline, OperandState *states) {
    for (int i = 0; states && i < pipeline->stage_count; i++)
        operand_state_free(&states[i]);
    memory_free(states);
}
