// Inflates a compressed variable. matio neither verifies the checksum nor detects truncation.
#pragma once

#include "io/file/input.h"
#include "io/mat/variable.h"

typedef struct {
    int64_t max_bytes; // the limit on the inflated bytes passed to `sink`
    bool requires_end; // the stream must end within `max_bytes`, with a valid checksum
    bool (*sink)(void *state, const void *bytes, int64_t count, Error *err);
    void *state;
} InflateRequest;

bool variable_inflate(const Variable *variable, const Input *input, const InflateRequest *request,
                      Error *err);
