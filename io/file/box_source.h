// A producer for an array that a library reads from its file one box at a time.
#pragma once

#include "core/data/array/array.h"
#include "io/file/input.h"

// Must be the first member of its implementation's struct, which is from memory_alloc_zeroed.
typedef struct BoxSource BoxSource;
struct BoxSource {
    Producer producer;
    bool (*read)(BoxSource *self, const Box *box, void *out, Error *err);
    void (*close)(BoxSource *self);
    Shape chunk; // unit of decoding; ndim 0 if every region costs the same
    Input input; // from input_copy
    Array array; // provides the dtype and shape
};

void box_source_free(BoxSource *source);

// Takes ownership of `source`. A large `array` becomes a produced array, and a small one is loaded
// immediately.
bool box_source_attach(BoxSource *source, Array *array, Error *err);
