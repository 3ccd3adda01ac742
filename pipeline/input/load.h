// Reads an input according to the shared options. The caller adds the file name to errors.
#pragma once

#include "pipeline/options/settings.h"

// Reads `path` into the empty `dataset`, and applies the options of describe.h. Missing values are
// accepted if `is_lenient` is set, or if prepare_input may still remove them.
bool load_input(const char *path, const Settings *settings, bool is_lenient, Dataset *dataset,
                const Format **format, Error *err);

// An input: a file, or a dataset in memory.
typedef struct {
    const char *path;       // For a dataset, only its name in messages.
    const Dataset *dataset; // materialized, borrowed and never modified; or nullptr
} InputSource;

// Like load_input, for a file or a dataset. For a dataset, `*format` becomes nullptr.
[[nodiscard]] bool load_source(const InputSource *source, const Settings *settings,
                               Dataset *dataset, const Format **format, Error *err);

// Whether --channel, --start or --duration is given.
bool settings_have_selection(const Settings *settings);
// Applies --channel, --start, --duration, --missing and --gray.
bool prepare_input(const char *path, const Settings *settings, Dataset *dataset, Error *err);

// Implements --gray: converts a colour image to luma.
bool reduce_to_gray(Dataset *dataset, Error *err);
