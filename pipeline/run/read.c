#include "pipeline/run/read.h"

#include "core/base/memory.h"
#include "core/base/numbers.h"
#include "pipeline/input/column.h"
#include "pipeline/input/label_images.h"
#include "pipeline/input/underflow.h"

bool run_read_ahead(const Run *run, Dataset *dataset, Error *err) {
    Array *array = dataset_get_main(dataset);
    const int64_t bytes = array_get_byte_count(array);
    if (run->job->batch->inputs.is_batch || run->input.source.dataset || array->data)
        return true;
    if (bytes < 0 || bytes > min64((int64_t)1 << 30, memory_get_available_bytes() / 8) ||
        !device_is_starting(run->choice))
        return true;
    return array_load(array, err);
}

// An audio file declares its length, so the GPU can be initialized while the file is decoded.
static bool collect_stream(const Run *run, Dataset *dataset, Error *err) {
    const StagePlan *first = run->plan->stages;
    if (shape_get_last_size(&dataset_get_main(dataset)->shape) != UNKNOWN_LENGTH) {
        const Context context = run_make_context(run, first, dataset);
        device_initialize_early(run->choice, first->stage->op->estimate_cost(first->stage->params,
                                                                             run->job->operands,
                                                                             dataset, &context));
    }
    return dataset_load_stream(dataset, err);
}

static bool check_underflow(Run *run, const Settings *settings, Dataset *dataset, Error *err) {
    if (!run->plan->input.checks_underflow || run->may_underflow)
        return true;
    // The first stage searches the same values, unless the options change them first.
    const bool is_changed =
        settings_have_selection(settings) || settings->gray || settings->missing != MISSING_REJECT;
    const bool is_searched_by_first_stage = run->plan->stages->stage->op->input.is_squared &&
                                            dataset_get_main(dataset)->data && !is_changed &&
                                            !run->input.is_operand;
    return is_searched_by_first_stage || detect_underflow(dataset, &run->may_underflow, err);
}

bool run_read_input(Run *run, Dataset *dataset, Error *err) {
    const InputPlan *plan = &run->plan->input;
    const InputSource *source = &run->input.source;
    Settings settings = plan->settings;
    if (run->input.channels)
        settings.channels = run->input.channels;
    const Format *format = nullptr;
    if (!load_source(source, &settings, dataset, &format, err))
        return false;
    if (plan->reads_labels && !source->dataset &&
        !reload_as_indices(source->path, &settings, dataset, err))
        return false;
    if (!check_underflow(run, &settings, dataset, err))
        return false;
    const bool takes_bands = run->plan->stages->stage->op->input.kinds & ACCEPTS_BANDS;
    if (!takes_bands && !isolate_selected_band(dataset, err))
        return false;
    if (!prepare_input(source->path, &settings, dataset, err))
        return false;
    if (plan->collects_stream && array_is_stream(dataset_get_main(dataset)) &&
        !collect_stream(run, dataset, err))
        return false;
    run_log_elapsed_time(run, "read");
    return true;
}
