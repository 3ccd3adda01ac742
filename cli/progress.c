#include "cli/progress.h"

#include <errno.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <time.h>
#include <unistd.h>

#include "cli/bar.h"
#include "cli/terminal.h"

enum {
    TICK_NANOSECONDS = 125 * 1000 * 1000,
    INITIAL_DELAY_TICKS = 4, // A run shorter than 0.5 s shows no bar.
    DEFAULT_COLUMNS = 80,
};

static pthread_t display_thread;
static bool is_displaying;
static sem_t finished_semaphore;

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static GsigProgress latest_progress; // guarded by `mutex`

bool progress_is_displayable(void) {
    const char *terminal = getenv("TERM");
    return (!terminal || strcmp(terminal, "dumb") != 0) && isatty(STDERR_FILENO);
}

bool progress_record(void *, const GsigProgress *progress) {
    pthread_mutex_lock(&mutex);
    latest_progress = *progress;
    pthread_mutex_unlock(&mutex);
    return true;
}

// Returns false once the run has ended.
static bool wait_for_tick(void) {
    struct timespec deadline;
    clock_gettime(CLOCK_MONOTONIC, &deadline);
    const long nanoseconds_per_second = 1000L * 1000 * 1000,
               nanoseconds = deadline.tv_nsec + TICK_NANOSECONDS;
    deadline.tv_sec += nanoseconds / nanoseconds_per_second;
    deadline.tv_nsec = nanoseconds % nanoseconds_per_second;
    return sem_clockwait(&finished_semaphore, CLOCK_MONOTONIC, &deadline) != 0 &&
           (errno == ETIMEDOUT || errno == EINTR);
}

static bool is_in_background(void) {
    const pid_t foreground = tcgetpgrp(STDERR_FILENO);
    return foreground > 0 && foreground != getpgrp();
}

static int get_terminal_width(void) {
    struct winsize size;
    return ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col ? size.ws_col
                                                                       : DEFAULT_COLUMNS;
}

static void *draw_until_finished(void *) {
    for (int64_t tick = 1; wait_for_tick(); tick++) {
        if (tick < INITIAL_DELAY_TICKS || is_in_background())
            continue;
        pthread_mutex_lock(&mutex);
        const GsigProgress progress = latest_progress;
        pthread_mutex_unlock(&mutex);
        // Some terminals wrap as soon as their last column is written.
        const int column_count = get_terminal_width() - 1;
        terminal_show_status(progress.unit ? format_progress_bar(&progress, column_count).text
                                           : "");
    }
    terminal_show_status("");
    return nullptr;
}

void progress_start_display(void) {
    if (sem_init(&finished_semaphore, 0, 0) == 0)
        is_displaying = pthread_create(&display_thread, nullptr, draw_until_finished, nullptr) == 0;
}

void progress_stop_display(void) {
    if (!is_displaying)
        return;
    sem_post(&finished_semaphore);
    pthread_join(display_thread, nullptr);
    is_displaying = false;
}
