// Chunks that the worker fetches and the main process decodes. This saves a copy, and libdeflate on
// all threads is several times faster than the library's single-threaded zlib.
#pragma once

#include "io/file/input.h"
#include "io/hdf5/storage.h"

// Returns whether chunks_decode supports `variable`, and `box` covers enough of its chunks that the
// library's chunk cache would not help.
bool chunks_can_decode(const RemoteVariable *variable, const Box *box);

// Runs in the worker, and puts the encoded chunks of `tile`, or their addresses, in `slot`. Returns
// false if the library must decode them: one is unwritten, skips a filter or cannot be read, or
// they do not fit.
[[nodiscard]] bool chunks_fetch(const RemoteVariable *variable, const Box *tile, void *slot);

// Decodes that slot into `out`, which holds `box`. `tile` is part of `box`.
[[nodiscard]] bool chunks_decode(const Input *input, const RemoteVariable *variable,
                                 const Box *tile, const void *slot, const Box *box, void *out,
                                 Error *err);
