// Reading any region of any array, in any dtype and on either device.
#pragma once

#include "core/device_memory.h"

// The elements of a box, packed.
typedef struct {
    Box box;
    void *data;
} Tile;

// Copies the elements that both tiles cover. Both are on `device`.
[[nodiscard]] bool tile_copy(Tile destination, Tile source_tile, DType dtype, Device device,
                             Error *err);
// Clips a host tile to the length of `array_shape`, and packs its rows again.
void tile_clip_to_length(Tile *tile, const Shape *array_shape, DType dtype);

// The caller sets the first three members, and zeroes the rest.
typedef struct {
    Array *array;
    DType dtype;
    Device device;
    Scratch stored, downloaded, converted, result;
} RegionReader;

// Writes the elements of `box`, packed, to `out`. If the array's length is unknown and `box` passes
// its end, sets the length and clips the box to it. The regions of a sequential array must advance.
[[nodiscard]] bool region_read(RegionReader *reader, const Box *box, void *out, Error *err);
// The same for a 2-D region, and for `count` consecutive elements.
[[nodiscard]] bool region_read_2d(RegionReader *reader, const Region2D *region, void *out,
                                  Error *err);
[[nodiscard]] bool region_read_range(RegionReader *reader, int64_t first, int64_t count, void *out,
                                     Error *err);
// Returns the elements of `box`, packed, with no copy where possible. They are valid until the next
// call. Returns nullptr on failure.
[[nodiscard]] const void *region_get(RegionReader *reader, const Box *box, Error *err);
// The same for a 2-D region. Sets `pitch` to the row stride, in elements.
[[nodiscard]] const void *region_get_2d(RegionReader *reader, const Region2D *region,
                                        int64_t *pitch, Error *err);
void region_reader_free(RegionReader *reader);

// region_read to the host, in the array's own dtype.
[[nodiscard]] bool array_read_region(Array *array, const Box *box, void *out, Error *err);

// Puts a sliding window on the host in front of a lazy array: window.c. Its regions may then skip
// elements, and start up to `history` elements (columns, of a stream) before the furthest one so
// far, which are not produced again.
[[nodiscard]] bool array_add_window(Array *array, int64_t history, Error *err);
