// Formats the progress bar.
#pragma once

#include <gsig.h>

typedef struct {
    char text[256];
} ProgressBarText;

// Returns at most `column_count` characters, such as
// " 42% [########------------] 420/1000  96.1 inputs/s  0:06 left".
ProgressBarText format_progress_bar(const GsigProgress *progress, int column_count);
