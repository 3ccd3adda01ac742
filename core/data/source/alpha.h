// Preserves an image's alpha channel across a stage that processes only its color channels.
#pragma once

#include "core/data/dataset/dataset.h"

typedef struct {
    Array plane;         // the alpha channel, with the image's axes; no data if nothing is saved
    int64_t color_count; // the channels before it
} SavedAlpha;

// Copies the last channel of the main array into `saved`, if it is an image's and named alpha.
// With `removes_alpha`, the image loses that channel. The caller frees saved->plane.
[[nodiscard]] bool alpha_save(Dataset *dataset, bool removes_alpha, SavedAlpha *saved, Error *err);

// Gives the stage's result the saved channel, if the result still has the image's colors. Where the
// stage changed the image's extent, alpha is cropped, or extended by its edge values.
[[nodiscard]] bool alpha_restore(const SavedAlpha *saved, Dataset *dataset, Error *err);
