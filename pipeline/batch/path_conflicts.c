#include "pipeline/batch/path_conflicts.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/base/memory.h"
#include "core/base/numbers.h"
#include "core/base/runtime.h"
#include "io/file/output.h"
#include "pipeline/batch/operand_lookup.h"
#include "pipeline/batch/segment_names.h"
#include "pipeline/batch/source_ids.h"

static bool validate_not_source(Batch *batch, const char *output, Error *err) {
    return !get_file_id(output, runtime_get_settings()->output_descriptor, &(FileId){}) ||
           (batch_list_sources(batch, err) && validate_output_is_not_input(batch, output, err));
}

// Either path may be empty.
static bool validate_distinct_paths(const char *path, const char *description, const char *output,
                                    Error *err) {
    return !path[0] || !output[0] ||
           (strcmp(path, output) != 0 && !output_paths_are_equivalent(output, path)) ||
           fail_usage(err, "%s: the %s is also an output; give it another name", output,
                      description);
}

static bool validate_output_paths(Batch *batch, Error *err) {
    const Destination *destination = &batch->plan->destination;
    const char *report = destination->report.text, *side_table = destination->side_table.text;
    bool ok = (!report[0] || validate_not_source(batch, report, err)) &&
              (!side_table[0] || validate_not_source(batch, side_table, err)) &&
              validate_distinct_paths(side_table, "table", report, err);
    for (int64_t i = 0; ok && i < (destination->kind == DESTINATION_PER_INPUT ? batch->count : 1);
         i++) {
        Path output;
        ok = destination_get_path(destination, &batch->inputs, batch->jobs[i], &output, err) &&
             validate_not_source(batch, output.text, err) &&
             validate_distinct_paths(report, "report", output.text, err) &&
             validate_distinct_paths(side_table, "table", output.text, err);
    }
    return ok;
}

static int compare_stems(const void *first, const void *second, void *inputs) {
    int lengths[2];
    const char *a = inputs_get_stem(inputs, *(const uint32_t *)first, &lengths[0]);
    const char *b = inputs_get_stem(inputs, *(const uint32_t *)second, &lengths[1]);
    const int order = memcmp(a, b, min64(lengths[0], lengths[1]));
    return order ? order : lengths[0] - lengths[1];
}

// Checks the inputs of every shard, so that all shards reach the same result.
static bool validate_unique_outputs(const Batch *batch, Error *err) {
    InputList inputs = batch->inputs;
    uint32_t *order = memory_alloc(inputs.count, sizeof *order, err);
    if (!order)
        return false;
    for (int64_t i = 0; i < inputs.count; i++)
        order[i] = (uint32_t)i;
    qsort_r(order, inputs.count, sizeof *order, compare_stems, &inputs);
    bool ok = true;
    for (int64_t i = 1; ok && i < inputs.count; i++) {
        if (compare_stems(&order[i - 1], &order[i], &inputs) != 0)
            continue;
        Path output;
        const Path a = inputs_get_path(&inputs, order[i - 1]),
                   b = inputs_get_path(&inputs, order[i]);
        ok = destination_get_path(&batch->plan->destination, &inputs, order[i], &output, err) &&
             fail_usage(
                 err, "%s and %s would both be written to %s; %s", a.text, b.text, output.text,
                 strcmp(basename(a.text), basename(b.text)) == 0 && strcmp(a.text, b.text) != 0
                     ? "-r on the directory above them keeps them apart"
                     : "leave one out");
    }
    if (ok)
        ok = segment_names_validate_pattern(batch, order, err);
    memory_free(order);
    return ok;
}

static bool validate_single_reads(const Batch *batch, Error *err) {
    const Pipeline *pipeline = &batch->plan->pipeline;
    const Path first = inputs_get_path(&batch->inputs, 0);
    int stdin_reader_count = is_standard_stream(first.text);
    const char *path = nullptr;
    for (int i = 0; (path = pipeline_get_operand_file(pipeline, i)); i++) {
        struct stat status;
        stdin_reader_count += is_standard_stream(path);
        if (batch->inputs.is_batch &&
            (is_standard_stream(path) || (stat(path, &status) == 0 && S_ISFIFO(status.st_mode))))
            return fail_usage(err, "%s: a batch reads it more than once; save it as a file",
                              get_input_display_name(path));
        // An unreadable operand is reported once here, instead of failing every job.
        if (batch->inputs.is_batch && access(path, R_OK) != 0)
            return fail(err, "%s: %m", path);
    }
    return stdin_reader_count <= 1 || fail_usage(err, "standard input can be read only once");
}

bool validate_batch_paths(Batch *batch, Error *err) {
    return (batch->plan->destination.splitting_stage < 0 || batch_list_sources(batch, err)) &&
           validate_output_paths(batch, err) && validate_single_reads(batch, err) &&
           (batch->plan->destination.kind != DESTINATION_PER_INPUT ||
            validate_unique_outputs(batch, err));
}

bool exclude_earlier_outputs(Batch *batch, Error *err) {
    InputList *inputs = &batch->inputs;
    if (batch->plan->destination.kind != DESTINATION_PER_INPUT)
        return true;
    FileId *outputs = memory_alloc(inputs->count, sizeof *outputs, err), id, input_id;
    bool ok = outputs && batch_list_sources(batch, err);
    int64_t output_count = 0, retained_count = 0;
    for (int64_t i = 0; ok && i < inputs->count; i++) {
        JobFiles files;
        ok = batch_get_job_files(batch, i, &files, err);
        if (ok && get_file_id(files.output.text, runtime_get_settings()->output_descriptor, &id) &&
            bsearch(&id, batch->sources.ids, batch->sources.count, sizeof id, compare_file_ids) &&
            get_file_id(files.input.text, runtime_get_settings()->input_descriptor, &input_id) &&
            compare_file_ids(&id, &input_id) != 0 &&
            resume_is_output_of(files.output.text, files.provenance.command_hash))
            outputs[output_count++] = id;
    }
    if (ok && output_count) {
        qsort(outputs, output_count, sizeof id, compare_file_ids);
        for (int64_t i = 0; i < inputs->count; i++) {
            const Path path = inputs_get_path(inputs, i);
            if (!inputs->entries[i].is_from_directory ||
                !get_file_id(path.text, runtime_get_settings()->input_descriptor, &id) ||
                !bsearch(&id, outputs, output_count, sizeof id, compare_file_ids))
                inputs->entries[retained_count++] = inputs->entries[i];
        }
        inputs->count = retained_count;
        memory_free(batch->sources.ids);
        batch->sources = (SourceIdSet){};
    }
    memory_free(outputs);
    return ok;
}
