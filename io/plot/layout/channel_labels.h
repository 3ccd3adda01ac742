// Channel labels for figures.
#pragma once

#include "core/data/dataset/dataset.h"

typedef struct {
    char text[200];
} ChannelLabel;

// Returns the name of channel `index`; nullptr if it is empty or the dataset does not have `count`
// names.
const char *channel_get_name(const Dataset *dataset, int64_t index, int64_t count);
// Returns the channel's name, or a numbered label such as "Channel 2".
ChannelLabel channel_format_label(const Dataset *dataset, int64_t index, int64_t count);
