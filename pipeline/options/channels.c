#include "pipeline/options/channels.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "core/base/memory.h"
#include "core/data/axes/channels.h"
#include "pipeline/options/words.h"

typedef struct {
    char text[256];
    bool is_numeric;
    int64_t first, last; // One-based and inclusive, if `is_numeric`.
} ChannelItem;

// Parses the item at `*cursor`, which becomes nullptr after the last item.
static ChannelItem scan_item(const char **cursor) {
    const size_t length = strcspn(*cursor, ",");
    ChannelItem item = {};
    snprintf(item.text, sizeof item.text, "%.*s", (int)length, *cursor);
    *cursor = (*cursor)[length] ? *cursor + length + 1 : nullptr;

    const char *rest = item.text;
    const bool starts_numeric = scan_unsigned_integer(&rest, &item.first);
    item.last = item.first;
    item.is_numeric = starts_numeric &&
                      (!scan_character(&rest, '-') || scan_unsigned_integer(&rest, &item.last)) &&
                      !*rest;
    return item;
}

bool parse_channels(const Option *option, const char *text, void *field, Error *err) {
    for (const char *cursor = text; cursor;) {
        const ChannelItem item = scan_item(&cursor);
        if (item.is_numeric && item.first == 0)
            return fail_usage(err, "channels count from 1, not 0");
        if (!item.text[0] || (item.is_numeric && item.last < item.first))
            return fail_expected("numbers, rising ranges or names, such as 1,3-5", text, err);
    }
    return parse_text(option, text, field, err);
}

// A number is a channel index if the input has that many channels, and is otherwise tried as a
// name.
static bool locate_item(ChannelItem *item, const Dataset *dataset, Error *err) {
    const int64_t channel_count = dataset_get_channel_count(dataset);
    if (item->is_numeric && item->last <= channel_count)
        return true;
    const json_t *names = axes_get_channel_names(&dataset_get_main(dataset)->axes);
    NameSearch search = {.input_text = item->text};
    for (int64_t i = 0; i < channel_count; i++) {
        const char *name = json_string_value(json_array_get(names, i));
        if (name && strcmp(name, item->text) == 0) {
            item->first = item->last = i + 1;
            return true;
        }
        if (name)
            name_search_add_candidate(&search, name);
    }
    if (item->is_numeric)
        return fail(err, "no channel %" PRId64 "; it has %" PRId64, item->last, channel_count);
    if (search.closest_match)
        return fail(err, "no channel '%s'; did you mean '%s'?", item->text, search.closest_match);
    return fail(err, "no channel '%s'; %s", item->text,
                names ? "'gsig info' lists them" : "they have no names, so give a number from 1");
}

// Counts the channels of `list`, and stores their indices if selection->channels is allocated.
static bool collect_channels(const char *list, const Dataset *dataset, Selection *selection,
                             Error *err) {
    selection->channel_count = 0;
    for (const char *cursor = list; cursor;) {
        ChannelItem item = scan_item(&cursor);
        if (!locate_item(&item, dataset, err))
            return false;
        for (int64_t number = item.first; number <= item.last; number++) {
            if (selection->channels)
                selection->channels[selection->channel_count] = number - 1;
            selection->channel_count++;
        }
    }
    return true;
}

bool channels_resolve(const char *list, const Dataset *dataset, Selection *selection, Error *err) {
    if (!collect_channels(list, dataset, selection, err))
        return false;
    selection->channels = memory_alloc(selection->channel_count, sizeof(int64_t), err);
    return selection->channels && collect_channels(list, dataset, selection, err);
}
