// Detects common file types that gsig does not read.
#pragma once

#include "io/file/input.h"

// Fails if `input` is such a type. The message names the type and a conversion command.
bool check_supported_file_type(const Input *input, Error *err);
