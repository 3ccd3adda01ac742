// Associated alpha, by which a TIFF's colors were multiplied before they were stored.
#pragma once

#include "io/tiff/tiff.h"

// Whether the current page has associated alpha as its only extra sample.
bool tiff_is_premultiplied(TIFF *tiff, const Page *page);
// Divides the colors of `array`, which is in memory, by its last channel, so that its alpha means
// what that of any other image does. Transparent pixels stay as they are.
void tiff_divide_by_alpha(Array *array);
