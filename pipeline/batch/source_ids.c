#include "pipeline/batch/source_ids.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/base/memory.h"
#include "core/base/runtime.h"
#include "pipeline/batch/operand_lookup.h"

bool get_file_id(const char *path, int standard_descriptor, FileId *id) {
    struct stat status;
    if ((is_standard_stream(path) ? fstat(standard_descriptor, &status) : stat(path, &status)) != 0)
        return false;
    *id = (FileId){status.st_dev, status.st_ino};
    return S_ISREG(status.st_mode);
}

int compare_file_ids(const void *first, const void *second) {
    return memcmp(first, second, sizeof(FileId));
}

static void add_source(SourceIdSet *self, const char *path) {
    self->count +=
        get_file_id(path, runtime_get_settings()->input_descriptor, &self->ids[self->count]);
}

bool batch_list_sources(Batch *batch, Error *err) {
    SourceIdSet *self = &batch->sources;
    const Pipeline *pipeline = &batch->plan->pipeline;
    if (self->ids)
        return true;
    int operand_file_count = 0;
    while (pipeline_get_operand_file(pipeline, operand_file_count))
        operand_file_count++;
    int directory_count = 0;
    while (pipeline_get_operand_directory(pipeline, directory_count))
        directory_count++;
    self->ids = memory_alloc(batch->inputs.count * (1 + directory_count) + operand_file_count + 1,
                             sizeof *self->ids, err);
    if (!self->ids)
        return false;
    for (int64_t i = 0; !pipeline->input_dataset && i < batch->inputs.count; i++) {
        Path path = inputs_get_path(&batch->inputs, i);
        add_source(self, path.text);
        for (int directory_index = 0; directory_index < directory_count; directory_index++)
            if (find_operand_in_directory(pipeline_get_operand_directory(pipeline, directory_index),
                                          &batch->inputs, i, &path, &(Error){}))
                add_source(self, path.text);
    }
    for (int i = 0; i < operand_file_count; i++)
        add_source(self, pipeline_get_operand_file(pipeline, i));
    if (pipeline->settings.files_from)
        add_source(self, pipeline->settings.files_from);
    qsort(self->ids, self->count, sizeof *self->ids, compare_file_ids);
    return true;
}

bool validate_output_is_not_input(const Batch *batch, const char *output, Error *err) {
    FileId id;
    if (!get_file_id(output, runtime_get_settings()->output_descriptor, &id))
        return true;
    const Path first = inputs_get_path(&batch->inputs, 0);
    const bool is_batch = batch->inputs.is_batch;
    return !bsearch(&id, batch->sources.ids, batch->sources.count, sizeof id, compare_file_ids) ||
           fail_usage(err, "%s: the output is %s input; write to another %s",
                      !is_standard_stream(output) ? output
                      : is_batch                  ? "standard output"
                                                  : get_input_display_name(first.text),
                      is_batch ? "an" : "the", is_batch ? "place" : "file");
}
