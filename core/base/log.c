#include "core/base/log.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>

#include "core/base/runtime.h"

enum { LINE_BYTES = 1024, MAX_FORMAT_COUNT = 64, QUOTED_BYTES = 60 };

typedef struct {
    const char *format;
    char first_line[QUOTED_BYTES + 2]; // the extra character shows that it was longer
    int64_t repeat_count;
} Warning;

typedef struct {
    atomic_bool suppresses_warnings;
    pthread_mutex_t lock; // guards the fields below, and serializes the callback
    bool counts_repeats;
    int warning_count;
    Warning warnings[MAX_FORMAT_COUNT];
} LogState;

static const StateKind log_state = {.scope = SCOPE_CALL, .size = sizeof(LogState)};

// Records a warning, and returns whether an earlier one had the same format.
static bool count_warning(LogState *state, const char *format, const char *line) {
    for (int i = 0; i < state->warning_count; i++)
        if (state->warnings[i].format == format) {
            state->warnings[i].repeat_count++;
            return true;
        }
    if (state->warning_count < MAX_FORMAT_COUNT) {
        Warning *warning = &state->warnings[state->warning_count++];
        *warning = (Warning){.format = format};
        memcpy(warning->first_line, line, strnlen(line, QUOTED_BYTES + 1));
    }
    return false;
}

void log_message(LogLevel level, const char *subject, const char *format, ...) {
    const RuntimeSettings *settings = runtime_get_settings();
    if (!settings->log || level > settings->log_level)
        return;
    LogState *state = runtime_get_state(&log_state);
    const bool is_warning = level == LOG_LEVEL_WARNING;
    if (is_warning && state->suppresses_warnings)
        return;

    char line[LINE_BYTES];
    const int length = subject ? snprintf(line, sizeof line, "%.500s: ", subject) : 0;
    va_list args;
    va_start(args, format);
    vsnprintf(line + length, sizeof line - length, format, args);
    va_end(args);
    // A file's name or content must not break the line or control a terminal.
    for (char *character = line; *character; character++)
        if ((unsigned char)*character < ' ' || *character == '\x7f')
            *character = '?';

    pthread_mutex_lock(&state->lock);
    const bool is_repeat =
        is_warning && state->counts_repeats && count_warning(state, format, line);
    if (!is_repeat)
        settings->log(settings->user_data, level, line);
    pthread_mutex_unlock(&state->lock);
}

void log_suppress_warnings(bool suppress) {
    LogState *state = runtime_get_state(&log_state);
    state->suppresses_warnings = suppress;
}

void log_begin_batch(void) {
    LogState *state = runtime_get_state(&log_state);
    state->counts_repeats = runtime_get_settings()->log_level < LOG_LEVEL_DEBUG;
}

void log_end_batch(void) {
    LogState *state = runtime_get_state(&log_state);
    state->counts_repeats = false;
    for (int i = 0; i < state->warning_count; i++) {
        const Warning *warning = &state->warnings[i];
        const char *line = warning->first_line;
        int length = (int)strnlen(line, QUOTED_BYTES);
        while (length > 0 && line[length] && line[length] != ' ')
            length--;
        if (warning->repeat_count > 0)
            log_warning("%" PRId64 " more like '%.*s%s'; -v shows each", warning->repeat_count,
                        length, line, line[length] ? " ..." : "");
    }
    state->warning_count = 0;
}
