// A chain of stages with its options and inputs, built from names and values.
#pragma once

#include "pipeline/options/operator.h"

typedef struct {
    const Operator *op;
    void *params; // owned
    StageSettings settings;
    uint64_t hash; // The hash of the operator and its options.
} Stage;

bool stage_produces_table(const Stage *stage);
// Returns nullptr if the stage's operator takes no operands.
const Operands *stage_get_operands(const Stage *stage);
// Returns the origin of the stage's second operand, or of its first kernel.
Origin stage_get_origin(const Stage *stage);
// Returns the option that a second positional argument sets; nullptr if the stage needs no operand.
const Option *stage_get_operand_option(const Stage *stage);

typedef struct OwnedString OwnedString;

// A zeroed Pipeline is empty. A run does not modify it, so several threads may run it concurrently.
// It belongs to no runtime, and owns its arrays and a copy of every string.
typedef struct {
    Stage *stages;
    int stage_count;
    const char **inputs; // paths
    int input_count;
    const Dataset *input_dataset; // Borrowed. Replaces `inputs`, in a plan's copy.
    Settings settings;
    uint64_t settings_hash; // The hash of the shared options that affect the result.
    const Option *last_option[GROUP_COUNT]; // The last option set in each group, or nullptr.
    OwnedString *strings;
} Pipeline;

[[nodiscard]] bool pipeline_add_stage(Pipeline *pipeline, const Operator *op, Error *err);
// Shared options that were set after the stage was added remain set.
void pipeline_remove_last_stage(Pipeline *pipeline);
[[nodiscard]] bool pipeline_add_input(Pipeline *pipeline, const char *path, Error *err);

// The option of stage `stage_index` that has this long name, or else the shared one; nullptr if
// there is neither. With a `stage_index` of -1, only shared options are found.
const Option *pipeline_find_option(const Pipeline *pipeline, int stage_index, const char *name);
// Sets the option that pipeline_find_option returns. `value` is nullptr for a switch. The error for
// an invalid value omits the option's name, because each client formats that differently.
[[nodiscard]] bool pipeline_set_option(Pipeline *pipeline, int stage_index, const char *name,
                                       const char *value, Error *err);
// Gives `dataset` to the option "with" or "kernel" in place of a file. The dataset is materialized,
// is never modified, and must outlive the pipeline.
[[nodiscard]] bool pipeline_bind_operand(Pipeline *pipeline, int stage_index, const char *name,
                                         const Dataset *dataset, Error *err);

void pipeline_free(Pipeline *pipeline);

// Returns whether a stage from index `first` on has a cost model, and so may benefit from a GPU.
bool pipeline_has_cost(const Pipeline *pipeline, int first);

// Returns operand file `index` of those that the options name, such as kernels; nullptr past the
// last.
const char *pipeline_get_operand_file(const Pipeline *pipeline, int index);
// Like pipeline_get_operand_file, for the directories that hold an operand for each input.
const char *pipeline_get_operand_directory(const Pipeline *pipeline, int index);

// Hashes everything that determines the output for `input`, except file contents. Never returns 0.
uint64_t pipeline_hash_command(const Pipeline *pipeline, const char *input);

// Allocates an empty state for each stage, for one thread of one run. Free it with
// pipeline_free_operand_states.
[[nodiscard]] OperandState *pipeline_create_operand_states(const Pipeline *pipeline, Error *err);
// `states` may be nullptr.
void pipeline_free_operand_states(const Pipeline *pipeline, OperandState *states);
