// The thread that draws the progress bar.
#pragma once

#include <gsig.h>

// Whether standard error is a terminal that can show the bar.
bool progress_is_displayable(void);
// Implements GsigCallbacks.report_progress. It never cancels the run.
bool progress_record(void *unused, const GsigProgress *progress);

void progress_start_display(void);
// Erases the bar.
void progress_stop_display(void);
