// The conversion of the engine's errors into public ones.
#pragma once

#include <gsig.h>

#include "core/base/error.h"

// Returns GSIG_OK if `ok`. Otherwise returns the status of `err`, and copies `err` to `error`,
// which may be nullptr.
GsigStatus error_export(bool ok, const Error *err, GsigError *error);
// Like error_export, for a failure that `option` caused. `option` may be nullptr.
GsigStatus error_export_option(bool ok, const Error *err, const char *option, GsigError *error);
// Fails with GSIG_ERROR_NOT_FOUND and the message of `err`.
GsigStatus error_export_not_found(const Error *err, GsigError *error);
