#include "cli/terminal.h"

#include <ctype.h>
#include <poll.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <unistd.h>

#define CLEAR_TO_END "\033[K"

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static bool is_line_unfinished;
static atomic_bool is_status_shown, is_status_disabled;

static void erase_status(void) {
    static const char erase_sequence[] = "\r" CLEAR_TO_END;
    if (is_status_shown && write(STDERR_FILENO, erase_sequence, sizeof erase_sequence - 1) > 0)
        is_status_shown = false;
}

void terminal_show_status(const char *line) {
    pthread_mutex_lock(&mutex);
    if (!*line) {
        erase_status();
    } else if (!is_line_unfinished && !is_status_disabled) {
        is_status_shown = true;
        fprintf(stderr, "\r%s" CLEAR_TO_END, line);
    }
    pthread_mutex_unlock(&mutex);
}

void terminal_lock(void *) {
    pthread_mutex_lock(&mutex);
    erase_status();
}

void terminal_unlock(void *, bool is_at_line_start) {
    is_line_unfinished = !is_at_line_start;
    pthread_mutex_unlock(&mutex);
}

void terminal_disable_status(void) {
    is_status_disabled = true;
    // A terminal that Ctrl-S has stopped must not keep the process alive.
    if (poll(&(struct pollfd){.fd = STDERR_FILENO, .events = POLLOUT}, 1, 0) > 0)
        erase_status();
}

void terminal_print_message(const char *message) {
    char line[1024];
    snprintf(line, sizeof line, "%s", message);
    // Replaces control characters, so that a file's name or content cannot inject line breaks or
    // escape sequences.
    for (char *character = line; *character; character++)
        if (iscntrl((unsigned char)*character))
            *character = '?';
    terminal_lock(nullptr);
    fprintf(stderr, "gsig: %s\n", line);
    terminal_unlock(nullptr, true);
}
