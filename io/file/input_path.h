// Provides a real path for an input. HDF5 resolves the path that it is given, and a spooled pipe
// has none.
#pragma once

#include "io/file/input.h"
#include "io/file/temporary.h"

// Sets `name->path` to the path of `input`, or of a temporary copy. The caller opens it and then
// calls temporary_remove, also after a failure.
bool input_resolve_path(const Input *input, TemporaryFile *name, Error *err);

// Creates a file in the Runtime's temporary directory. Returns its descriptor, or -1.
int temporary_create_in_tmpdir(TemporaryFile *temporary);
