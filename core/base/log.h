// Messages to the log callback of this thread's call.
#pragma once

#include "core/base/runtime_settings.h"

// Logs one line, after "subject: " unless `subject` is nullptr. Control characters become '?'.
__attribute__((format(printf, 3, 4))) void log_message(LogLevel level, const char *subject,
                                                       const char *format, ...);

#define log_error(...) log_message(LOG_LEVEL_ERROR, nullptr, __VA_ARGS__)
#define log_warning(...) log_message(LOG_LEVEL_WARNING, nullptr, __VA_ARGS__)
#define log_warning_on(subject, ...) log_message(LOG_LEVEL_WARNING, subject, __VA_ARGS__)
#define log_debug(...) log_message(LOG_LEVEL_DEBUG, nullptr, __VA_ARGS__)

// Discards the call's warnings while `suppress` is set, as for a trial run that is repeated later.
void log_suppress_warnings(bool suppress);

// Below LOG_LEVEL_DEBUG, counts a warning that repeats an earlier one's format, and omits it.
void log_begin_batch(void);
// Logs those counts.
void log_end_batch(void);
