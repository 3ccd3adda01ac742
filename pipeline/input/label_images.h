// Label images that are stored as colours.
#pragma once

#include "pipeline/options/settings.h"

// Reloads a palette image as its indices. Does nothing for other files, or for a pipe, which cannot
// be read twice.
[[nodiscard]] bool reload_as_indices(const char *path, const Settings *settings, Dataset *dataset,
                                     Error *err);

// Replaces an 8-bit colour image with one 0xRRGGBB label per pixel, because luma would merge
// different colours. Does nothing unless the image has several non-black colours and is not all
// gray.
[[nodiscard]] bool pack_label_colors(Dataset *dataset, Error *err);
