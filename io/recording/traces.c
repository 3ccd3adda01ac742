#include "io/recording/traces.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

#include "core/base/log.h"
#include "core/base/memory.h"
#include "core/data/axes/channels.h"
#include "io/file/encoding.h"

json_t *decode_header_text(const char *field, size_t size, Error *err) {
    char text[256] = "";
    for (size = strnlen(field, size); size > 0 && field[size - 1] == ' ';)
        size--;
    for (; size > 0 && *field == ' '; size--)
        field++;
    if (!text_convert("ISO-8859-1", "UTF-8", field, size, text, sizeof text - 1, err))
        return nullptr;
    json_t *string = json_string(text);
    if (!string)
        error_set(err, ERROR_FAILURE, "not enough memory");
    return string;
}

static bool are_rates_equal(double rate, double other) {
    return fabs(rate / other - 1) < 1e-4;
}

static bool select_highest_rate(const Trace *traces, int64_t count, const char *file,
                                Selection *selection, Error *err) {
    bool skips_triggers = false;
    for (int64_t i = 0; i < count; i++)
        skips_triggers |= !traces[i].has_triggers;
    double max_rate = 0;
    for (int64_t i = 0; i < count; i++)
        if (!skips_triggers || !traces[i].has_triggers)
            max_rate = fmax(max_rate, traces[i].rate);
    selection->channels = memory_alloc(count, sizeof *selection->channels, err);
    if (!selection->channels)
        return false;
    char others[300] = "";
    for (int64_t i = 0; i < count; i++) {
        if (skips_triggers && traces[i].has_triggers)
            continue;
        const size_t length = strlen(others);
        if (are_rates_equal(traces[i].rate, max_rate))
            selection->channels[selection->channel_count++] = i;
        else
            snprintf(others + length, sizeof others - length, "%s%s at %g Hz", length ? ", " : "",
                     json_string_value(traces[i].name), traces[i].rate);
    }
    if (*others)
        log_warning("%s: the channels at %g Hz are read; --channel NAME takes another: %s", file,
                    max_rate, others);
    return true;
}

static bool select_listed(const Trace *traces, int64_t count, const ReadOptions *options,
                          Selection *selection, Error *err) {
    json_t *names = json_array();
    for (int64_t i = 0; i < count; i++)
        json_array_append(names, traces[i].name);
    Array all = {.shape = {2, {count, 1}}, .axes = make_signal_axes(2, make_time_axis(0, ""))};
    all.axes.items[0].labels = names;
    const bool ok = options->resolve_channels(
        options->channels, &(Dataset){.arrays = &all, .count = 1}, selection, err);
    json_decref(names);
    if (!ok)
        return false;
    const Trace *first = &traces[selection->channels[0]];
    for (int64_t i = 1; i < selection->channel_count; i++) {
        const Trace *other = &traces[selection->channels[i]];
        if (!are_rates_equal(first->rate, other->rate))
            return fail(err, "%s is at %g Hz and %s at %g Hz; give --channel those of one rate",
                        json_string_value(first->name), first->rate, json_string_value(other->name),
                        other->rate);
    }
    return true;
}

Array *traces_select(const Trace *traces, int64_t count, const Input *input,
                     const ReadOptions *options, Dataset *dataset, Selection *selection,
                     Error *err) {
    if (options->channels ? !select_listed(traces, count, options, selection, err)
                          : !select_highest_rate(traces, count, input->name, selection, err))
        return nullptr;
    dataset->source.has_channels = true;
    const Shape shape =
        selection->channel_count > 1 ? (Shape){2, {selection->channel_count}} : (Shape){.ndim = 1};
    Array *array = dataset_add(dataset, "data", DTYPE_F32, shape, err);
    if (!array)
        return nullptr;
    json_t *names = dataset_adopt_json(dataset, json_array());
    for (int64_t i = 0; i < selection->channel_count; i++)
        json_array_append(names, traces[selection->channels[i]].name);
    array->axes =
        make_signal_axes(shape.ndim, make_time_axis(traces[selection->channels[0]].rate, "s"));
    axes_set_channel_names(&array->axes, names);
    return array;
}
