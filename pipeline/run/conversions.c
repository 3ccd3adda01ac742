#include "pipeline/run/conversions.h"

#include "core/data/dataset/auxiliary_arrays.h"
#include "core/data/lazy/tiling.h"
#include "io/io.h"
#include "pipeline/input/column.h"
#include "pipeline/input/label_images.h"
#include "pipeline/input/masks.h"
#include "pipeline/input/underflow.h"
#include "pipeline/run/arrange.h"
#include "pipeline/run/missing_values.h"

static bool reject_phase(const Operator *op, const Dataset *dataset, Error *err) {
    if (dataset_get_main(dataset)->axes.values.quantity != QUANTITY_PHASE)
        return true;
    return fail(err,
                "%s cannot take phases, which wrap at pi; calc -e 'exp(1j*a)' makes them "
                "continuous, and calc -e '1*a' plain numbers",
                op->name);
}

// A scan of one slice is treated as an image, so that a kernel does not spread it into nonexistent
// slices.
static bool drop_single_slice(Dataset *dataset, Error *err) {
    Array *array = dataset_get_main(dataset);
    const int z_axis = array->shape.ndim - 3;
    if (!dataset->source.header || dataset->transform || !axes_are_volume(&array->axes) ||
        array->axes.items[z_axis].role != ROLE_Z || array->shape.size[z_axis] > 1)
        return true;
    if (!array_load(array, err))
        return false;
    dataset_record_dropped_axis(dataset, &array->axes.items[z_axis]);
    array_drop_axis(array, z_axis);
    return true;
}

// With an operand, an image's transparency may be a mask.
static bool convert_to_luma(const Run *run, const Stage *stage, Dataset *dataset, Error *err) {
    const Operands *operands = stage_get_operands(stage);
    return convert_colors_to_luma(
        operands ? get_input_display_name(run->input.source.path) : nullptr,
        &run->plan->pipeline.settings, operands && operands->masks_transparency, dataset, err);
}

static bool run_conversion(Run *run, const StagePlan *plan, Conversion conversion, Dataset *dataset,
                           Error *err) {
    const Stage *stage = plan->stage;
    switch (conversion) {
    case CONVERSION_SELECT_COLUMN:
        // The joined inputs of a batch have had their column selected already.
        if (run->input.index < 0 && plan->index == run->plan->destination.joining_stage)
            return true;
        return select_column(stage->settings.column, dataset, err);
    case CONVERSION_REQUIRE_STATISTICS:
        if (dataset->kind && dataset->kind->is_statistics_table)
            return true;
        [[fallthrough]];
    case CONVERSION_REJECT_TABLE:
        return reject_table(stage->op->name, "--column", dataset, err);
    case CONVERSION_REJECT_PHASE:
        return reject_phase(stage->op, dataset, err);
    case CONVERSION_REJECT_COEFFICIENTS:
        return dataset_require_plain(dataset, err);
    case CONVERSION_ISOLATE_BAND:
        return isolate_selected_band(dataset, err);
    case CONVERSION_DROP_SINGLE_SLICE:
        return drop_single_slice(dataset, err);
    case CONVERSION_ARRANGE_AXES:
        return arrange_input(&run->plan->pipeline, plan->index, dataset, err);
    case CONVERSION_REJECT_MISSING:
        return reject_missing_values(stage->op->name, dataset, err);
    case CONVERSION_MARK_MISSING: {
        const Context context = run_make_context(run, plan, dataset);
        return mark_missing_values(&context, dataset, err);
    }
    case CONVERSION_COLLECT_PIPE:
        return array_has_random_access(dataset_get_main(dataset)) ||
               dataset_load_stream(dataset, err);
    case CONVERSION_COLLECT_STREAM:
        return dataset_load_stream(dataset, err);
    case CONVERSION_CHECK_UNDERFLOW:
        if (run->may_underflow || !dataset_get_main(dataset)->data)
            return true;
        return detect_underflow(dataset, &run->may_underflow, err);
    case CONVERSION_PACK_LABELS:
        return pack_label_colors(dataset, err);
    case CONVERSION_TO_LUMA:
        return convert_to_luma(run, stage, dataset, err);
    case CONVERSION_END:
    case CONVERSION_COUNT:
        break;
    }
    return true;
}

bool run_conversions(Run *run, const StagePlan *stage, const Conversion *conversions,
                     Dataset *dataset, Error *err) {
    for (; *conversions != CONVERSION_END; conversions++)
        if (!run_conversion(run, stage, *conversions, dataset, err))
            return false;
    return true;
}
