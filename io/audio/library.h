// libsndfile, loaded on first use: with its seven codecs, it doubles the time that gsig takes to
// start.
#pragma once

#include <sndfile.h>

#include "core/base/library.h"

// clang-format off
#define SNDFILE_FUNCTIONS(X) \
    X(sf_open_fd) X(sf_open_virtual) X(sf_close) X(sf_command) X(sf_seek) X(sf_readf_short) \
    X(sf_readf_int) X(sf_readf_float) X(sf_readf_double) X(sf_write_int) X(sf_error) \
    X(sf_error_number) X(sf_strerror)
// clang-format on

typedef struct {
    SNDFILE_FUNCTIONS(FUNCTION_MEMBER)
} Sndfile;

// Valid after sndfile_load has succeeded.
extern Sndfile sndfile;

bool sndfile_load(Error *err);

// Both are thread-safe, and return nullptr on failure. sndfile_open reads `fd` from offset 0.
SNDFILE *sndfile_open(int fd, SF_INFO *info, Error *err);
SNDFILE *sndfile_open_virtual(SF_VIRTUAL_IO *callbacks, int mode, SF_INFO *info, void *state,
                              Error *err);
