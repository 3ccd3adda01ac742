// The paths of one job of a batch, and the state of the files that it depends on.
#include "pipeline/batch/batch.h"
#include "pipeline/batch/provenance.h"

bool batch_get_job_files(const Batch *batch, int64_t input, JobFiles *files, Error *err) {
    const int64_t next_input = batch->pairing            ? inputs_get_next(&batch->inputs, input)
                               : batch->uses_first_input ? 0
                                                         : -1;
    files->index = input;
    files->input = inputs_get_path(&batch->inputs, input);
    files->next_input.text[0] = files->output.text[0] = '\0';
    if (next_input >= 0)
        files->next_input = inputs_get_path(&batch->inputs, next_input);
    files->provenance = (Provenance){};
    if (batch->plan->destination.kind != DESTINATION_JOINED &&
        batch->plan->destination.joining_stage < 0 && !batch->plan->pipeline.input_dataset &&
        !batch->result)
        files->provenance = provenance_hash_job(batch, files);
    return destination_get_path(&batch->plan->destination, &batch->inputs, input, &files->output,
                                err);
}
