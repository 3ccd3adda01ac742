#pragma once

#include <gsig.h>

// Creates the context, with the options that environment variables specify.
[[nodiscard]] bool environment_create_context(const GsigCallbacks *callbacks, GsigContext **context,
                                              GsigError *error);
