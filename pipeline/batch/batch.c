#include "pipeline/batch/batch.h"

#include <stdlib.h>

#include "core/base/memory.h"

void batch_free(Batch *batch) {
    pipeline_free_operand_states(&batch->plan->pipeline, batch->operands);
    inputs_free(&batch->inputs);
    free(batch->jobs);
    memory_free(batch->sources.ids);
    json_decref(batch->segment_paths);
    json_decref(batch->marks);
}

int64_t batch_get_second_operand(const Batch *batch, Origin origin, int64_t input) {
    return origin == ORIGIN_FIRST ? 0 : inputs_get_next(&batch->inputs, input);
}

bool batch_is_finished(const Batch *batch, const JobFiles *files) {
    return resume_is_up_to_date(files->output.text, files->provenance) &&
           io_is_complete_file(files->output.text, batch->plan->destination.format);
}
