// Checks that the values of two datasets can be combined.
#include <string.h>
#include <strings.h>

#include "core/base/numbers.h"
#include "core/data/array/read_doubles.h"
#include "core/data/axes/value_units.h"
#include "core/data/dataset/auxiliary_arrays.h"
#include "pipeline/match/steps.h"

// Whether a loaded array holds only 0 and one other value.
static bool is_mask(const Array *array) {
    double foreground = 0;
    for (int64_t first = 0, total = array_get_element_count(array); first < total;
         first += READ_CHUNK_SIZE) {
        double values[READ_CHUNK_SIZE];
        const int64_t count = min64(READ_CHUNK_SIZE, total - first);
        array_read_doubles(array, first, count, values);
        for (int64_t i = 0; i < count; i++) {
            foreground = foreground == 0 ? values[i] : foreground;
            if (values[i] != 0 && values[i] != foreground)
                return false;
        }
    }
    return true;
}

// A greater bit depth is ambiguous: it may store the same brightness on a finer scale, or the same
// count with headroom.
static bool check_bit_depths(const MatchContext *context, Error *err) {
    const MatchRule *rule = context->rule;
    if (rule->mode == MATCH_LAGS || !dataset_bit_depths_differ(context->reference, context->other))
        return true;
    Array *reference = dataset_get_main(context->reference);
    const Array *other = dataset_get_main(context->other);
    if (rule->mode == MATCH_ELEMENTS && !array_is_stream(dataset_get_main(context->reference)) &&
        !dtype_is_complex(reference->dtype) && !dtype_is_complex(other->dtype)) {
        if (!array_load(reference, err))
            return false;
        if (is_mask(reference) != is_mask(other))
            return true;
    }
    return fail(
        err,
        "the pixels of %s have %d bits and those of %s have %d; scale one with 'gsig convert "
        "--bits 16', or convert it to npy to keep its values",
        rule->reference_name, context->reference->source.bits, rule->other_name,
        context->other->source.bits);
}

// The operands of an expression may be different quantities, as in voltage * current. Between
// temperature scales, the conversion depends on whether a value is a difference.
static bool check_units(const MatchRule *rule, const char *reference, const char *other,
                        Error *err) {
    if (!reference[0] || !other[0] || value_unit_get_ratio(other, reference) > 0)
        return true;
    const bool are_temperatures =
        value_unit_is_temperature(reference) && value_unit_is_temperature(other);
    if (rule->mode == MATCH_LAGS || (rule->mode == MATCH_ELEMENTS && !are_temperatures))
        return true;
    return fail(err,
                "the values of %s are in %s and those of %s in %s; convert one with calc first",
                rule->reference_name, reference, rule->other_name, other);
}

// Returns the name of the only channel, or of a NetCDF variable; or nullptr.
static const char *get_quantity_name(const Array *array) {
    const char *name = json_string_value(json_array_get(array->axes.values.labels, 0));
    if (array->axes.ndim == 1 + axes_count_operation_dims(&array->axes) &&
        json_array_size(array->axes.items[0].labels) == 1)
        name = json_string_value(json_array_get(array->axes.items[0].labels, 0));
    if (!name && array->axes.items[0].dimension)
        name = array->name;
    return is_default_channel_name(name) ? nullptr : name;
}

static bool check_quantities(const MatchRule *rule, const Array *reference, const Array *other,
                             Error *err) {
    const Quantity quantity = reference->axes.values.quantity;
    const Quantity other_quantity = other->axes.values.quantity;
    if (quantity && other_quantity && quantity != other_quantity)
        return fail(err, "%s holds %s and %s holds %s; compute both with the same options",
                    rule->reference_name, quantity_names[quantity], rule->other_name,
                    quantity_names[other_quantity]);
    const char *name = get_quantity_name(reference);
    const char *other_name = get_quantity_name(other);
    if (rule->allows_other_channels || !name || !other_name || strcasecmp(name, other_name) == 0)
        return true;
    return fail(
        err, "%s holds '%.200s' and %s holds '%.200s'; if they are one quantity, give --channel 1",
        rule->reference_name, name, rule->other_name, other_name);
}

bool match_values(const MatchContext *context, Error *err) {
    const MatchRule *rule = context->rule;
    const Array *reference = &context->match->reference;
    const Array *other = &context->match->other;
    if (!check_units(rule, reference->axes.values.unit, other->axes.values.unit, err))
        return false;
    if (rule->mode == MATCH_STACK && !check_quantities(rule, reference, other, err))
        return false;
    if (!check_channel_units(context, reference->axes.values.labels, other->axes.values.labels,
                             nullptr, err))
        return false;
    return check_bit_depths(context, err);
}
