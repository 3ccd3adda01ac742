// Reads an array as real frames on the device, a few frames at a time.
#pragma once

#include "core/data/lazy/region.h"
#include "core/device_memory.h"
#include "core/ops/align/kernels.h"

// A plane is the last few axes of `array`. A frame is one plane, or the sum of its color planes.
typedef struct {
    Array array;
    Context context;
    int64_t size[FRAME_AXES], count;
    int64_t color_count, color_stride; // `color_stride` is in planes
    RegionReader readers[2];           // indexed by Device
    Scratch sums, uploaded;
} Frames;

// Borrows `array`. With `sums_colors`, the channels are summed into one frame.
Frames frames_from_array(const Array *array, int dims, bool sums_colors, const Context *context);
int64_t frames_get_frame_index(const Frames *self, int64_t plane);

// Both return a device address that is valid until the next call of either, or nullptr on failure.
const void *frames_read_planes(Frames *self, int64_t first, int64_t count, Error *err);
const void *frames_read(Frames *self, int64_t first, int64_t count, Error *err);

// Frees the buffers, but not `self->array`.
void frames_release(Frames *self);
