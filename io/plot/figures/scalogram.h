// The figure of a cwt: colour over time and logarithmic frequency, a panel for each channel.
#pragma once

#include "io/plot/layout/layout.h"

// Opens `layout` and draws the figure. The caller closes it, even after a failure.
bool scalogram_draw(FigureLayout *layout, Dataset *dataset, const FigureOptions *options,
                    Error *err);
// These draw the results of stft and coherence in the same way.
bool spectrogram_draw(FigureLayout *layout, Dataset *dataset, const FigureOptions *options,
                      Error *err);
bool coherence_draw(FigureLayout *layout, Dataset *dataset, const FigureOptions *options,
                    Error *err);
