#include "pipeline/api/error.h"

#include <stdio.h>

static GsigStatus fill_error(GsigStatus status, const char *message, const char *option,
                             GsigError *error) {
    if (error) {
        error->status = status;
        snprintf(error->option, sizeof error->option, "%s", option ? option : "");
        snprintf(error->message, sizeof error->message, "%s", message);
    }
    return status;
}

GsigStatus error_export_option(bool ok, const Error *err, const char *option, GsigError *error) {
    static const GsigStatus statuses[] = {
        [ERROR_FAILURE] = GSIG_ERROR_FAILED,
        [ERROR_USAGE] = GSIG_ERROR_INVALID_ARGUMENT,
        [ERROR_CLOSED_PIPE] = GSIG_ERROR_CLOSED_PIPE,
        [ERROR_OUT_OF_MEMORY] = GSIG_ERROR_OUT_OF_MEMORY,
        [ERROR_CANCELLED] = GSIG_ERROR_CANCELLED,
    };
    return ok ? GSIG_OK : fill_error(statuses[err->kind], err->message, option, error);
}

GsigStatus error_export(bool ok, const Error *err, GsigError *error) {
    return error_export_option(ok, err, nullptr, error);
}

GsigStatus error_export_not_found(const Error *err, GsigError *error) {
    return fill_error(GSIG_ERROR_NOT_FOUND, err->message, nullptr, error);
}
