#include "pipeline/input/match.h"

#include <math.h>

#include "core/base/log.h"
#include "core/data/array/broadcast.h"
#include "core/data/array/gather.h"
#include "core/data/axes/time_axis.h"
#include "core/data/dataset/auxiliary_arrays.h"
#include "pipeline/input/masks.h"
#include "pipeline/input/overlap.h"

typedef struct {
    const Operands *operands;
    const OperandContext *context;
    Dataset *input;
    CachedOperand *cached;
    Operand *operand;
    MatchRule rule;
    Match match;
} OperandMatch;

static MatchRule make_rule(const OperandMatch *self, Origin origin, int dims) {
    static const MatchMode modes[] = {[OPERAND_KERNEL] = MATCH_KERNEL,
                                      [OPERAND_SECOND_INPUT] = MATCH_LAGS,
                                      [OPERAND_ELEMENTS] = MATCH_ELEMENTS};
    const OperandContext *context = self->context;
    const Operands *operands = self->operands;
    const Settings *settings = context->settings;
    const OperandUse use = context->rule->use;
    const bool is_template =
        operands->is_template && !operands->crops_to_overlap && !operands->pairs_windows;
    const bool is_part_of_input = is_other_input(origin) && !context->second_operand_path[0];
    return (MatchRule){
        .mode = modes[use],
        .reference_name = get_input_display_name(context->input.path),
        .other_name = self->operand->name,
        .dims = dims,
        .is_same_source = origin == ORIGIN_SELF || is_part_of_input,
        .pairs_batch_by_index = context->rule->iterates_frames || use == OPERAND_KERNEL,
        .pairs_channels_by_index = operands->channels != nullptr,
        .allows_other_channels = true,
        .ignores_time_origin = is_template,
        .ignores_epoch = settings->has_t0,
        .ignores_space_origin =
            is_template || (settings->spacing.count > 0 && !operands->crops_to_overlap),
        .crops = operands->crops_to_overlap || context->rule->shares_time};
}

// Rejects operands that MATLAB and NumPy would align with different axes of the input.
static bool check_mat_axes(const OperandMatch *self, Error *err) {
    const Array *operand = &self->operand->array;
    const bool has_matlab_axes = self->input->source.has_matlab_axes;
    const int dims = self->rule.dims;
    if (!self->cached->format)
        return true;
    if (has_matlab_axes && axes_are_volume(&operand->axes) && dims == 3)
        return fail(err,
                    "%s: it is a volume, and the input a MAT array whose depth could be any axis; "
                    "save both as plain MAT variables",
                    self->operand->name);
    return (self->cached->format != &mat_format && !has_matlab_axes) ||
           axes_get_family(&operand->axes) == FAMILY_TIME || operand->shape.ndim >= dims ||
           fail(
               err,
               "%s: its %s could lie several ways in %d axes; give --dims %d to work on each slice",
               self->operand->name, format_shape(&operand->shape).text, dims, operand->shape.ndim);
}

// Prevents the channels of a recording from being interpreted as the rows of an image.
static bool check_kind(const OperandMatch *self, Error *err) {
    static const char *const kinds[] = {"a number", "a signal", "an image", "a volume"};
    const Axes *axes = &self->operand->array.axes;
    const int dims = axes_count_operation_dims(axes);
    return self->context->settings->read.dims > 0 || axes_get_family(axes) == FAMILY_UNNAMED ||
           dims == self->rule.dims ||
           fail(err, "it is %d-D and %s is %s; --dims says how many axes to correlate",
                self->rule.dims, self->operand->name, kinds[min64(dims, 3)]);
}

// An input with no sample rate receives the operand's. --start and --duration have already been
// applied to each, in its original units.
static bool inherit_sample_rate(const OperandMatch *self, Error *err) {
    const Settings *settings = self->context->settings;
    const Axis *time = dataset_get_sample_axis(self->input);
    const Axis *other = dataset_get_sample_axis(&self->cached->dataset);
    const bool has_time_range =
        !self->operands->is_template && (settings->start.value > 0 || settings->duration.value > 0);
    if (has_time_range && !time->unit[0] != !other->unit[0])
        return fail(err,
                    "only one of it and %s has a sample rate, so --start and --duration would cut "
                    "them differently; add --fs",
                    self->operand->name);
    if (time == dataset_get_time_axis(self->input) && !time->unit[0] && other->unit[0]) {
        dataset_set_rate(self->input, axis_get_rate(other));
        unit_set(dataset_get_time_axis(self->input)->unit, other->unit);
    }
    return true;
}

// Runs dataset_match, and converts both operands to the resulting axes and unit.
static bool convert_operands(OperandMatch *self, Error *err) {
    Array *input = dataset_get_main(self->input);
    if (!dataset_match(&self->rule, self->input, &self->cached->dataset, &self->match, err))
        return false;
    match_expand_reference(&self->rule, &self->match, input);
    array_free(&self->cached->converted);
    return match_convert_array(&self->rule, &self->match, input->axes.values.unit,
                               &self->operand->array, &self->cached->converted, err);
}

static bool crop_operands(OperandMatch *self, Error *err) {
    return crop_to_overlap(&self->rule, &self->match, self->operands->crops_to_overlap, self->input,
                           &self->operand->array, &self->cached->converted, err);
}

// A mask may reallocate the elements, so it applies to the array that owns them.
static bool apply_mask(const OperandMatch *self, Error *err) {
    Array *operand = &self->operand->array;
    Array *owner = self->cached->converted.data ? &self->cached->converted
                                                : dataset_get_main(&self->cached->dataset);
    const MaskedOperand second_operand = {owner, &self->match};
    if (!apply_operand_mask(self->operands, self->context, self->rule.dims, self->input,
                            &second_operand, err))
        return false;
    array_set_buffer(operand, owner->buffer); // borrowed
    operand->dtype = owner->dtype;
    operand->has_missing_values = owner->has_missing_values;
    return true;
}

static bool match_kernel(OperandMatch *self, Error *err) {
    if (!check_mat_axes(self, err))
        return false;
    return dataset_match(&self->rule, self->input, &self->cached->dataset, &self->match, err);
}

static bool is_shifted(const Match *match) {
    for (int axis = 0; axis < match->ndim; axis++)
        if (llround(match->axes[axis].offset) != 0)
            return true;
    return false;
}

static bool match_second_input(OperandMatch *self, Error *err) {
    const bool is_self = operands_get_origin(self->operands) == ORIGIN_SELF;
    if (!is_self && (!check_mat_axes(self, err) || !check_kind(self, err)))
        return false;
    if (!convert_operands(self, err))
        return false;
    if (!is_self && !inherit_sample_rate(self, err))
        return false;
    if (self->operands->mask_path && !apply_mask(self, err))
        return false;
    const bool crops =
        self->rule.crops || (self->operands->pairs_windows && is_shifted(&self->match));
    if (crops && !crop_operands(self, err))
        return false;
    for (int reverse_index = 0; reverse_index < self->match.ndim; reverse_index++)
        self->operand->offsets[reverse_index] =
            self->match.axes[self->match.ndim - 1 - reverse_index].offset;
    return true;
}

// Broadcasts the input over the axes on which only the operand has several elements.
static bool broadcast_input(const OperandMatch *self, Error *err) {
    Dataset *input = self->input;
    const Array *operand = &self->operand->array;
    Array *array = dataset_get_main(input);
    Shape shape = array->shape;
    for (int axis = 0; axis < shape.ndim; axis++) {
        if (!broadcast_size(&shape.size[axis], operand->shape.size[axis]))
            return fail(
                err,
                "it is %s and %s is %s; cut them to one size, or name their axes alike with "
                "--axes",
                format_layout(&self->match.reference).text, self->operand->name,
                format_layout(&self->match.other).text);
        if (shape.size[axis] == array->shape.size[axis])
            continue;
        Axis *expanded_axis = &array->axes.items[axis];
        *expanded_axis = operand->axes.items[axis];
        if (expanded_axis->positions != COORDINATES_UNIFORM)
            return fail(err, "it lacks the %s axis of %s; swap the two",
                        role_names[expanded_axis->role], self->operand->name);
        dataset_adopt_json(input, json_incref(expanded_axis->labels));
        dataset_adopt_json(input, json_incref(expanded_axis->dimension));
        array->axes.values.labels = nullptr;
    }
    if (shape_equal(&shape, &array->shape))
        return true;
    dataset_clear_transform(input);
    array = dataset_get_main(input);
    const View view = view_broadcast(&shape, &array->shape);
    return array_rearrange(array, &view, shape, err);
}

static bool match_elements(OperandMatch *self, Error *err) {
    Dataset *input = self->input;
    if (array_get_element_count(&self->operand->array) == 1)
        return convert_operands(self, err);
    if (dataset_has_subbands(input) || dataset_has_subbands(&self->cached->dataset) ||
        input->column_count)
        return fail(err,
                    "the bands of a dwt can meet only a lone number; take one band with --array");
    // The residual of a batch with unnamed axes would be dropped as an unrelated array.
    if (!input->kind || !input->kind->has_residual || input->is_main_explicit)
        dataset_drop_unrelated_arrays(input);
    if (!convert_operands(self, err))
        return false;
    if (!crop_operands(self, err))
        return false;
    return broadcast_input(self, err);
}

bool operand_match(const Operands *operands, int index, const OperandContext *context, int dims,
                   Dataset *input, Error *err) {
    OperandMatch self = {.operands = operands,
                         .context = context,
                         .input = input,
                         .cached = &context->state->cached[index],
                         .operand = &context->state->loaded[index]};
    self.rule = make_rule(&self, operands_get_request(operands, index)->origin, dims);
    bool ok = false;
    if (self.rule.mode == MATCH_KERNEL)
        ok = match_kernel(&self, err);
    else if (self.rule.mode == MATCH_LAGS)
        ok = match_second_input(&self, err);
    else
        ok = match_elements(&self, err);
    match_free(&self.match);
    return ok;
}
