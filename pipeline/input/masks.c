#include "pipeline/input/masks.h"

#include <math.h>

#include "core/data/array/broadcast.h"
#include "core/data/array/read_doubles.h"
#include "core/data/array/reals.h"
#include "core/data/lazy/crop.h"
#include "io/image/image.h"
#include "pipeline/input/describe.h"
#include "pipeline/input/load.h"
#include "pipeline/match/match.h"

// Writes `fill` where the mask is 0. The mask repeats over the array's planes. Both are loaded.
static bool apply_mask(Array *array, const Array *mask, double fill, Error *err) {
    const Precision precision = dtype_get_precision(array->dtype);
    const int64_t mask_size = array_get_element_count(mask), count = array_get_element_count(array);
    if (dtype_is_complex(array->dtype))
        return true;
    for (int64_t first = 0; first < mask_size; first += READ_CHUNK_SIZE) {
        double mask_values[READ_CHUNK_SIZE];
        const int64_t length = min64(READ_CHUNK_SIZE, mask_size - first);
        array_read_doubles(mask, first, length, mask_values);
        for (int64_t i = 0; i < length; i++) {
            if (mask_values[i] != 0)
                continue;
            if (!array_make_writable_on(array, precision_get_real_dtype(precision), DEVICE_CPU,
                                        err))
                return false;
            array->has_missing_values |= isnan(fill) != 0;
            for (int64_t offset = first + i; offset < count; offset += mask_size)
                real_set(array->data, precision, offset, fill);
        }
    }
    return true;
}

static bool copy_alpha(Array *image, Array *alpha, Error *err) {
    Crop alpha_crop = {.dims = image->shape.ndim};
    for (int reverse_index = 0; reverse_index < alpha_crop.dims; reverse_index++)
        alpha_crop.count[reverse_index] = shape_get_size_from_end(&image->shape, reverse_index);
    alpha_crop.first[alpha_crop.dims - 1] = alpha_crop.count[alpha_crop.dims - 1] - 1,
                                       alpha_crop.count[alpha_crop.dims - 1] = 1;
    return array_load(image, err) && array_crop(image, &alpha_crop, alpha, err);
}

bool convert_colors_to_luma(const char *name, const Settings *settings, bool masks_transparency,
                            Dataset *dataset, Error *err) {
    const bool keeps_channels =
        settings->channels ||
        settings->read.dims > axes_count_operation_dims(dataset_get_source_axes(dataset));
    if (keeps_channels || dataset->transform ||
        dtype_is_complex(dataset_get_main(dataset)->dtype) || !image_has_colors(dataset))
        return true;
    Array alpha = {};
    const bool has_alpha =
        (masks_transparency || name) && dataset_get_main(dataset)->shape.size[0] % 2 == 0;
    bool ok = true;
    if (has_alpha)
        ok = copy_alpha(dataset_get_main(dataset), &alpha, err);
    if (ok)
        ok = reduce_to_gray(dataset, err);
    if (ok && has_alpha)
        ok = apply_mask(dataset_get_main(dataset), &alpha, masks_transparency ? NAN : 0, err);
    array_free(&alpha);
    return ok;
}

static bool has_size_of(const Array *array, const Array *mask, int dims) {
    bool is_same_size = mask->shape.ndim <= max64(dims, array->shape.ndim);
    for (int reverse_index = 0; is_same_size && reverse_index < max64(dims, mask->shape.ndim);
         reverse_index++)
        is_same_size = shape_get_size_from_end(&array->shape, reverse_index) ==
                       shape_get_size_from_end(&mask->shape, reverse_index);
    return is_same_size;
}

static bool load_mask(const char *path, const Settings *settings, int dims, Dataset *mask,
                      Error *err) {
    Settings mask_settings = {.read.dims = dims,
                              .ignores_orientation = settings->ignores_orientation};
    const Format *format = nullptr;
    if (!load_input(path, &mask_settings, false, mask, &format, err))
        return false;
    if (!prepare_input(path, &mask_settings, mask, err))
        return false;
    if (!convert_colors_to_luma(nullptr, &mask_settings, false, mask, err))
        return false;
    // --axes and --spacing describe the axes that remain after the conversion to luma.
    mask_settings.read.is_operand = true;
    mask_settings.axes = settings->axes;
    mask_settings.spacing = settings->spacing;
    if (!describe_input(path, &mask_settings, mask, err))
        return false;
    return array_load(dataset_get_main(mask), err);
}

// Copies `mask`, shifted by shifts[i] elements on axis i. Elements that it no longer covers are
// unmasked.
static bool shift_mask(const Array *mask, const int64_t *shifts, Array *shifted, Error *err) {
    *shifted = (Array){.dtype = DTYPE_U8, .shape = mask->shape};
    if (!array_alloc(shifted, err))
        return false;
    for (int64_t i = 0, count = array_get_element_count(mask); i < count; i++) {
        int64_t source = 0;
        int64_t stride = 1;
        bool is_covered = true;
        for (int axis = mask->shape.ndim - 1; is_covered && axis >= 0; axis--) {
            const int64_t size = mask->shape.size[axis];
            const int64_t index = i / stride % size - shifts[axis];
            is_covered = index >= 0 && index < size;
            source += is_covered ? index * stride : 0;
            stride *= size;
        }
        double value = 1;
        if (is_covered)
            array_read_doubles(mask, source, 1, &value);
        ((uint8_t *)shifted->data)[i] = value != 0;
    }
    return true;
}

// `relative_match` locates `operand` relative to the input, and is nullptr for the input itself.
static bool mask_operand(Array *operand, const Match *relative_match, const Array *mask,
                         const Match *match, Error *err) {
    int64_t shifts[MAX_DIMS] = {};
    bool is_shifted = false;
    for (int reverse_index = 0; reverse_index < mask->shape.ndim; reverse_index++) {
        const AxisMatch *axis = &match->axes[match->ndim - 1 - reverse_index];
        AxisMatch operand_axis = {.has_offset = !relative_match};
        if (relative_match && reverse_index < relative_match->ndim)
            operand_axis = relative_match->axes[relative_match->ndim - 1 - reverse_index];
        if (!axis->has_offset || !operand_axis.has_offset)
            continue;
        const int64_t shift = llround(axis->offset - operand_axis.offset);
        shifts[mask->shape.ndim - 1 - reverse_index] = shift;
        is_shifted |= shift != 0;
    }
    if (!array_load(operand, err))
        return false;
    if (!is_shifted)
        return apply_mask(operand, mask, NAN, err);
    Array shifted = {};
    bool ok = shift_mask(mask, shifts, &shifted, err);
    if (ok)
        ok = apply_mask(operand, &shifted, NAN, err);
    array_free(&shifted);
    return ok;
}

static bool mask_matching_operands(const MatchRule *rule, const Match *match, const Array *mask,
                                   Array *input, const MaskedOperand *second_operand, Error *err) {
    const bool fits_input = has_size_of(input, mask, rule->dims);
    const bool fits_second_operand =
        second_operand && has_size_of(second_operand->array, mask, rule->dims);
    if (!fits_input && !fits_second_operand)
        return fail(err, "its shape is %s, and the mask %s is %s", format_shape(&input->shape).text,
                    rule->other_name, format_shape(&mask->shape).text);
    if (fits_input && !mask_operand(input, nullptr, mask, match, err))
        return false;
    return !fits_second_operand ||
           mask_operand(second_operand->array, second_operand->match, mask, match, err);
}

bool apply_operand_mask(const Operands *operands, const OperandContext *context, int dims,
                        Dataset *input, const MaskedOperand *second_operand, Error *err) {
    Dataset *cached = &context->state->cached_mask;
    if (!cached->count && !load_mask(operands->mask_path, context->settings, dims, cached, err)) {
        error_add_location(err, "%s", operands->mask_path);
        dataset_free(cached);
        return false;
    }
    MatchRule rule = {.mode = MATCH_LAGS,
                      .reference_name = get_input_display_name(context->input.path),
                      .other_name = operands->mask_path,
                      .dims = dims,
                      .allows_other_channels = true,
                      .ignores_space_origin = context->settings->spacing.count > 0};
    // A mask of a signal has one element for each sample, whatever rate its file declares.
    const Axes *axes = &dataset_get_main(input)->axes;
    for (int axis = 0; axis < axes->ndim; axis++)
        rule.skipped_axes[axis] = axes->items[axis].role == ROLE_TIME;
    Match match;
    Array mask = *dataset_get_main(cached);
    Array storage = {};
    bool ok = dataset_match(&rule, input, cached, &match, err);
    if (ok)
        ok = match_convert_array(&rule, &match, dataset_get_main(cached)->axes.values.unit, &mask,
                                 &storage, err);
    if (ok)
        ok = mask_matching_operands(&rule, &match, &mask, dataset_get_main(input), second_operand,
                                    err);
    array_free(&storage);
    match_free(&match);
    return ok;
}
