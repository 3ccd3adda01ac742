// Converts a colour image to luma.
#pragma once

#include "core/data/dataset/dataset.h"

// Replaces the channels with 0.299 red + 0.587 green + 0.114 blue, in the image's dtype. Alpha is
// dropped. Fails unless the main array is (height, width) or (1 to 4, height, width).
bool dataset_convert_to_luma(Dataset *dataset, Error *err);
