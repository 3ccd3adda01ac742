#include "pipeline/input/operands.h"

#include <stdio.h>
#include <string.h>

#include "core/base/log.h"
#include "core/base/memory.h"
#include "core/base/numbers.h"
#include "core/data/axes/time_axis.h"
#include "core/data/dataset/auxiliary_arrays.h"
#include "core/data/dataset/matrices.h"
#include "core/data/dataset/reorder.h"
#include "io/file/path.h"
#include "io/formats.h"
#include "pipeline/batch/operand_lookup.h"
#include "pipeline/input/column.h"
#include "pipeline/input/events.h"
#include "pipeline/input/leading_axis.h"
#include "pipeline/input/load.h"
#include "pipeline/input/masks.h"
#include "pipeline/input/match.h"
#include "pipeline/input/split.h"
#include "pipeline/input/weights.h"

typedef struct {
    const Operands *operands;
    const OperandContext *context;
    Dataset *input;
    int dims;
} OperandLoader;

bool operands_split_input_channels(const Operands *operands) {
    return operands->channels && operands_get_origin(operands) == ORIGIN_SELF;
}

static bool accepts_any_array(const OperandRule *rule) {
    return rule->use == OPERAND_ELEMENTS || rule->use == OPERAND_RIGHT_HAND_SIDE;
}

static bool read_second_operand(const OperandLoader *self, const InputSource *source,
                                CachedOperand *cached, Error *err) {
    const char *path = source->path;
    const Operands *operands = self->operands;
    Dataset *second_operand = &cached->dataset;
    Settings settings = *self->context->settings;
    const bool is_any_array = accepts_any_array(self->context->rule);
    settings.read.dims = is_any_array ? settings.read.dims : self->dims;
    settings.read.is_volume = axes_are_volume(&dataset_get_main(self->input)->axes);
    settings.read.is_operand = !operands->array;
    settings.read.array = operands->array ? operands->array : settings.read.array;
    // A raw capture may be compared with a file that has a header.
    const Format *extension_format = format_find_by_extension(path);
    if (extension_format && extension_format->probe)
        settings.read.format_name = nullptr;
    if (operands->channels)
        settings.channels = operands->channels;
    if (operands->is_template)
        settings.start = settings.duration = (Measure){};

    if (!load_source(source, &settings, second_operand, &cached->format, err) ||
        !reject_table(self->context->command, "--array", second_operand, err) ||
        !isolate_selected_band(second_operand, err))
        return false;
    if (!is_any_array && !dataset_require_plain(second_operand, err))
        return false;
    // A single-channel operand pairs with any selection of the input's channels.
    if (!operands->channels && dataset_get_main(second_operand)->shape.ndim <= self->dims)
        settings.channels = nullptr;
    if (!prepare_input(path, &settings, second_operand, err))
        return false;
    if (!is_any_array && self->dims > 1 && !dataset_move_time_before_space(second_operand, err))
        return false;
    return (is_any_array ||
            convert_colors_to_luma(get_input_display_name(path), &settings,
                                   operands->masks_transparency, second_operand, err)) &&
           array_load(dataset_get_main(second_operand), err);
}

static bool split_input(const OperandLoader *self, Dataset *second_operand, Error *err) {
    const Settings *settings = self->context->settings;
    const ChannelSplit split = {self->context->command, settings->channels,
                                self->operands->channels,
                                settings->read.dims ? self->dims : MAX_DIMS};
    return split_channels(&split, self->input, second_operand, err);
}

static bool have_same_spacing(const Axis *a, const Axis *b) {
    return axis_get_rate(a) == axis_get_rate(b) && strcmp(a->unit, b->unit) == 0;
}

static bool is_cache_valid(const OperandLoader *self, Origin origin, const CachedOperand *cached) {
    const Axes *axes = &dataset_get_main(self->input)->axes;
    if (self->context->staged->count || !cached->dataset.count)
        return false;
    if (origin == ORIGIN_FIRST || cached->dims != self->dims)
        return origin == ORIGIN_FIRST;
    if (origin == ORIGIN_FILE)
        return cached->matlab_axes == self->input->source.has_matlab_axes &&
               axes_are_volume(&cached->axes) == axes_are_volume(axes);
    bool is_compatible =
        origin == ORIGIN_NAMED &&
        have_same_spacing(&cached->time_axis, dataset_get_sample_axis(self->input));
    for (int reverse_index = 0; is_compatible && reverse_index < self->dims; reverse_index++)
        is_compatible = have_same_spacing(axes_get_from_end(&cached->axes, reverse_index),
                                          axes_get_from_end(axes, reverse_index));
    return is_compatible;
}

static bool load_into_cache(const OperandLoader *self, const OperandRequest *request,
                            CachedOperand *cached, Error *err) {
    dataset_free(&cached->dataset);
    array_free(&cached->converted);
    *cached = (CachedOperand){.dims = self->dims,
                              .matlab_axes = self->input->source.has_matlab_axes,
                              .axes = dataset_get_main(self->input)->axes,
                              .time_axis = *dataset_get_sample_axis(self->input)};
    const bool is_kernel = self->context->rule->use == OPERAND_KERNEL;
    if (request->origin == ORIGIN_SELF)
        return self->context->rule->use == OPERAND_RIGHT_HAND_SIDE
                   ? read_second_operand(self, &self->context->input, cached, err)
                   : split_input(self, &cached->dataset, err);
    if (self->context->staged->count) {
        cached->dataset = *self->context->staged;
        *self->context->staged = (Dataset){};
        Array *array = dataset_get_main(&cached->dataset);
        return !is_kernel ||
               array_make_writable_on(
                   array, dtype_is_complex(array->dtype) ? DTYPE_C128 : DTYPE_F64, DEVICE_CPU, err);
    }
    Path path;
    OperandRequest resolved = *request;
    if (request->origin == ORIGIN_DIRECTORY) {
        if (!find_operand_in_directory(request->text, self->context->inputs, self->context->index,
                                       &path, err))
            return false;
        resolved = (OperandRequest){.origin = ORIGIN_FILE, .text = path.text};
    }
    const bool ok = is_kernel
                        ? weights_load(&resolved, &self->context->settings->read, self->input,
                                       self->dims, &cached->dataset, &cached->format, err)
                        : read_second_operand(self, &(InputSource){resolved.text, resolved.dataset},
                                              cached, err);
    if (!ok)
        error_add_location(err, "%s", get_input_display_name(resolved.text));
    return ok;
}

static bool fit_kernel(const OperandLoader *self, int index, bool needs_load, Error *err) {
    const Operands *operands = self->operands;
    const OperandState *state = self->context->state;
    const Format *format = state->cached[index].format;
    Operand *kernel = &state->loaded[index];
    const OperandRequest *request = &operands->requests[index];
    kernel->is_separable = request->origin == ORIGIN_NAMED &&
                           named_kernel_is_in_lines(&request->named, &kernel->array.shape);
    if (kernel->is_separable) // A separable named kernel already fits, and sums to 1.
        return true;
    if (weights_fit(&kernel->array, format && format->is_text,
                    &dataset_get_main(self->input)->shape, self->dims, err) &&
        (!needs_load || !operands->normalizes_sum ||
         weights_scale_to_unit_sum(request, self->dims, &kernel->array, err)))
        return true;
    error_add_location(err, "%s", kernel->name);
    return false;
}

static bool load_operand(const OperandLoader *self, int index, Error *err) {
    const OperandContext *context = self->context;
    const OperandRequest *request = operands_get_request(self->operands, index);
    CachedOperand *cached = &context->state->cached[index];
    Operand *operand = &context->state->loaded[index];
    const OperandUse use = context->rule->use;

    const bool needs_load = !is_cache_valid(self, request->origin, cached);
    bool ok = !needs_load || load_into_cache(self, request, cached, err);
    snprintf(cached->name, sizeof cached->name, "%.255s",
             request->origin == ORIGIN_SELF
                 ? (self->operands->array ? self->operands->array : "--with-channel")
                 : get_input_display_name(index == 0 && context->second_operand_path[0]
                                              ? context->second_operand_path
                                              : request->text));
    if (ok)
        *operand = (Operand){.name = cached->name, .array = *dataset_get_main(&cached->dataset)};
    if (ok && use == OPERAND_RIGHT_HAND_SIDE)
        return require_rows_first(&cached->dataset, err) ||
               (error_add_location(err, "%s", cached->name), false);
    const bool is_loaded = ok;
    if (ok)
        ok = operand_match(self->operands, index, context, self->dims, self->input, err);
    if (ok && use == OPERAND_KERNEL)
        ok = fit_kernel(self, index, needs_load, err);
    // Invalidates the cache, so that unnormalized weights are not reused as normalized ones.
    if (!ok && needs_load && (!is_loaded || self->operands->normalizes_sum))
        dataset_free(&cached->dataset);
    return ok;
}

bool operands_load(const Operands *operands, const OperandContext *context, Dataset *input,
                   Error *err) {
    OperandLoader self = {operands, context, input, 0};
    const bool is_second_input = context->rule->use == OPERAND_SECOND_INPUT;
    if (context->rule->use == OPERAND_EVENTS ||
        (accepts_any_array(context->rule) && !operands->count && !operands->array))
        return !operands->count || events_load_table(operands, context, input, err);
    if (context->rule->use == OPERAND_KERNEL && input->kind && input->kind->is_searchable) {
        dataset_drop_unrelated_arrays(input);
        dataset_clear_transform(input);
    }
    const bool is_any_array = accepts_any_array(context->rule);
    const Origin origin = operands_get_origin(operands);
    const bool is_from_input =
        origin == ORIGIN_SELF ||
        (is_other_input(origin) && origin != ORIGIN_PAIRS && !context->second_operand_path[0]);
    if (context->rule->iterates_frames && is_from_input)
        return true;
    if ((!is_any_array && !dataset_require_plain(input, err)) ||
        (is_second_input && !dataset_load_stream(input, err)) ||
        (is_other_input(origin) && !context->second_operand_path[0] &&
         !pair_leading_axis(operands->requests, is_any_array, context->settings->read.dims, input,
                            context->staged, err)))
        return false;
    // Selecting channels may still remove an axis.
    const int max_dims = operands_split_input_channels(operands) || context->rule->iterates_frames
                             ? MAX_DIMS
                             : context->rule->max_dims;
    if (context->rule->shares_time || context->rule->use == OPERAND_RIGHT_HAND_SIDE)
        self.dims = context->rule->max_dims;
    else if (dataset_get_main(input)->shape.ndim >= is_any_array &&
             !dataset_resolve_dims(input, context->settings->read.dims, max_dims, &self.dims, err))
        return false;

    if (is_second_input && operands_get_origin(operands) == ORIGIN_SELF && !operands->channels &&
        !context->rule->shares_time)
        return !operands->mask_path ||
               apply_operand_mask(operands, context, self.dims, input, nullptr, err);

    OperandState *state = context->state;
    state->count = (int)max64(1, operands->count);
    if (!state->cached)
        state->cached = memory_alloc_zeroed(state->count, sizeof(CachedOperand), err);
    if (!state->loaded)
        state->loaded = memory_alloc_zeroed(state->count, sizeof(Operand), err);
    bool ok = state->cached && state->loaded;
    for (int i = 0; ok && i < state->count; i++)
        ok = load_operand(&self, i, err);
    return ok;
}
