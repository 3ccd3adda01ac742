// The producer of a decoder that gives a signal in order of time, all its channels together.
#pragma once

#include "core/device_memory.h"

// The base struct of a decoder: the first member of its implementation, which sets the three
// functions.
typedef struct Stream Stream;
struct Stream {
    Producer producer;
    // Fills the first *count samples of each row of `out`, (channels, stride). *count is less than
    // `requested` only at the end, and 0 after it.
    bool (*read)(Stream *self, void *out, int64_t stride, int64_t requested, int64_t *count,
                 Error *err);
    // Optional: the next read begins at that sample, which lies inside the stream.
    bool (*seek)(Stream *self, int64_t position, Error *err);
    void (*destroy)(Stream *self);
    int64_t position;
    Scratch block;
};

// Makes `stream` the producer of `array`, which then owns it. The array's dtype is real, and every
// axis before the last counts as channels. Its length may be UNKNOWN_LENGTH. If `array` is nullptr,
// as after a failure to open the decoder, destroys the stream and returns false.
[[nodiscard]] bool stream_attach(Stream *stream, Array *array);
