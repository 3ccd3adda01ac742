#include "pipeline/input/overlap.h"

#include <inttypes.h>
#include <math.h>

#include "core/base/log.h"
#include "core/data/array/broadcast.h"
#include "core/data/lazy/crop.h"
#include "core/ops/cut/cut.h"

// `reverse_index` is 0 for the last axis.
static bool is_cropped(const MatchRule *rule, const Match *match, const Array *input,
                       const Array *operand, int reverse_index) {
    if (rule->mode == MATCH_LAGS)
        return reverse_index < rule->dims && reverse_index < operand->shape.ndim;
    if (shape_get_size_from_end(&input->shape, reverse_index) == 1 ||
        shape_get_size_from_end(&operand->shape, reverse_index) == 1)
        return false;
    const Role role = axes_get_from_end(&input->axes, reverse_index)->role;
    if (role == ROLE_TIME)
        return axes_get_from_end(&operand->axes, reverse_index)->role == ROLE_TIME;
    return rule->crops && (role_get_family(role) == FAMILY_SPACE ||
                           match->axes[match->ndim - 1 - reverse_index].has_offset);
}

bool crop_to_overlap(const MatchRule *rule, Match *match, bool is_quiet, Dataset *input,
                     Array *operand, Array *storage, Error *err) {
    Crop crop = {.dims = operand->shape.ndim};
    bool crops_operand = false;
    for (int reverse_index = 0; reverse_index < crop.dims; reverse_index++) {
        const Array *array = dataset_get_main(input);
        const int64_t input_size = shape_get_size_from_end(&array->shape, reverse_index);
        const int64_t operand_size = shape_get_size_from_end(&operand->shape, reverse_index);
        crop.count[reverse_index] = operand_size;
        if (!is_cropped(rule, match, array, operand, reverse_index))
            continue;
        const int axis = array->shape.ndim - 1 - reverse_index;
        AxisMatch *pair = &match->axes[match->ndim - 1 - reverse_index];
        const int64_t offset = llround(pair->offset);
        const int64_t first = max64(0, offset);
        const int64_t count = min64(input_size, offset + operand_size) - first;
        if (count <= 0)
            return fail(err, "it and %s have no %s in common; %s starts both together",
                        rule->other_name, axes_get_name(&array->axes, axis).text,
                        array->axes.items[axis].role == ROLE_TIME ? "--t0 0" : "--spacing");
        pair->offset -= (double)offset;
        crop.first[reverse_index] = first - offset;
        crop.count[reverse_index] = count;
        crops_operand |= count < operand_size;
        if (!is_quiet && count < max64(input_size, operand_size))
            log_warning("%s: it and %s are cut to the %" PRId64
                        " samples that they share, of %" PRId64 " and %" PRId64,
                        rule->reference_name, rule->other_name, count, input_size, operand_size);
        const AxisSelectorList range = {{make_index_selector(&array->axes, axis, first, count)}, 1};
        if (count < input_size && !cut_dataset(&range, input, err))
            return false;
    }
    if (!crops_operand)
        return true;
    Array cropped = {};
    if (!array_crop(operand, &crop, &cropped, err))
        return false;
    array_free(storage);
    *storage = cropped;
    *operand = cropped;
    return true;
}
