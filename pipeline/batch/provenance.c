#include "pipeline/batch/provenance.h"

#include <string.h>

#include "core/base/version.h"
#include "io/linked_files.h"
#include "pipeline/batch/operand_lookup.h"

// Hashes the name of `path` as well as its version, because the command line does not name the
// file.
static uint64_t hash_operand_file(uint64_t hash, const char *path) {
    if (hash == 0)
        return 0;
    return resume_hash_file_version(resume_hash_text(hash, basename(path)) | 1, path);
}

static bool has_bound_operand(const Pipeline *pipeline) {
    for (int stage = 0; stage < pipeline->stage_count; stage++) {
        const Operands *operands = stage_get_operands(&pipeline->stages[stage]);
        for (int i = 0; operands && i < operands->count; i++)
            if (operands->requests[i].dataset)
                return true;
    }
    return false;
}

uint64_t provenance_hash_shared_state(const Batch *batch) {
    // A dataset in memory has no version, so no output that depends on one is up to date.
    if (has_bound_operand(&batch->plan->pipeline))
        return 0;
    uint64_t hash = resume_hash_text(0, GSIG_VERSION);
    hash = resume_hash_text(hash, batch->plan->destination.format->name) | 1;
    for (int i = 0; pipeline_get_operand_file(&batch->plan->pipeline, i); i++)
        hash = resume_hash_file_version(hash, pipeline_get_operand_file(&batch->plan->pipeline, i));
    if (batch->uses_first_input) {
        const Path first_input = inputs_get_path(&batch->inputs, 0);
        hash = hash_operand_file(hash, first_input.text);
    }
    return hash;
}

Provenance provenance_hash_job(const Batch *batch, const JobFiles *files) {
    const Pipeline *pipeline = &batch->plan->pipeline;
    uint64_t hash = resume_hash_file_version(batch->shared_state_hash, files->input.text);
    if (files->next_input.text[0])
        hash = hash_operand_file(hash, files->next_input.text);
    for (int i = 0; pipeline_get_operand_directory(pipeline, i); i++) {
        const char *directory = pipeline_get_operand_directory(pipeline, i);
        Path operand_path;
        Error ignored; // The job reports a missing operand file.
        if (!find_operand_in_directory(directory, &batch->inputs, files->index, &operand_path,
                                       &ignored))
            hash = 0;
        else
            hash = hash_operand_file(hash, operand_path.text);
    }
    return (Provenance){.command_hash = pipeline_hash_command(pipeline, files->input.text),
                        .state_hash = hash};
}

json_t *provenance_collect_linked_files(const Batch *batch, const JobFiles *files) {
    const Pipeline *pipeline = &batch->plan->pipeline;
    json_t *versions = json_object();
    if (files->provenance.state_hash == 0)
        return versions;
    linked_files_collect(files->input.text, versions);
    linked_files_collect(files->next_input.text, versions);
    for (int i = 0; pipeline_get_operand_file(pipeline, i); i++)
        linked_files_collect(pipeline_get_operand_file(pipeline, i), versions);
    for (int i = 0; pipeline_get_operand_directory(pipeline, i); i++) {
        Path operand_path;
        if (find_operand_in_directory(pipeline_get_operand_directory(pipeline, i), &batch->inputs,
                                      files->index, &operand_path, &(Error){}))
            linked_files_collect(operand_path.text, versions);
    }
    return versions;
}
