// Splits the channels of one input into two operands.
#pragma once

#include "core/data/dataset/dataset.h"

typedef struct {
    const char *command;
    // --channel and --with-channel. If `operand_channels` is nullptr, channels 1 and 2 are used.
    const char *input_channels, *operand_channels;
    int dims; // The value of --dims; MAX_DIMS if it is not given.
} ChannelSplit;

// Reduces `input` to split->input_channels, and fills the empty `second_operand` with
// split->operand_channels.
bool split_channels(const ChannelSplit *split, Dataset *input, Dataset *second_operand, Error *err);
