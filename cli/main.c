#include <jansson.h>
#include <signal.h>
#include <stdlib.h>

#include "cli/environment.h"
#include "cli/progress.h"
#include "cli/run.h"
#include "cli/terminal.h"

// The context is never destroyed: a signal handler may use it at any time, and process exit frees
// its caches faster.
static GsigContext *context;

// The signal is blocked while this runs, and ends the process when it returns.
static void handle_termination_signal(int signal_number) {
    gsig_context_remove_temporary_files(context);
    terminal_disable_status();
    signal(signal_number, SIG_DFL);
    raise(signal_number);
}

static void install_signal_handlers(void) {
    struct sigaction action = {.sa_handler = handle_termination_signal, .sa_flags = SA_RESTART};
    sigfillset(&action.sa_mask);
    static const int signal_numbers[] = {SIGINT, SIGTERM, SIGHUP, 0};
    for (const int *signal_number = signal_numbers; *signal_number; signal_number++) {
        // A signal that the parent ignores, as nohup does, stays ignored.
        struct sigaction inherited;
        if (sigaction(*signal_number, nullptr, &inherited) == 0 && inherited.sa_handler != SIG_IGN)
            sigaction(*signal_number, &action, nullptr);
    }
}

// Exits on failure, because Jansson would otherwise omit the value from the output without an
// error.
static void *allocate_json(size_t size) {
    void *block = malloc(size);
    if (block)
        return block;
    gsig_context_remove_temporary_files(context);
    terminal_print_message("not enough memory");
    _Exit(1);
}

static void print_log_message(void *, GsigLogLevel, const char *message) {
    terminal_print_message(message);
}

// Returns the exit status.
static int report_failure(const GsigError *error) {
    if (error->status == GSIG_ERROR_CLOSED_PIPE)
        return 0;
    terminal_print_message(error->message);
    return error->status == GSIG_ERROR_INVALID_ARGUMENT ? 2 : 1;
}

int main(int argc, char **argv) {
    // With these signals ignored, a closed pipe or the file size limit makes the write fail
    // instead.
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);

    const GsigCallbacks callbacks = {
        .log = print_log_message,
        .report_progress = progress_is_displayable() ? progress_record : nullptr,
        .lock_terminal = terminal_lock,
        .unlock_terminal = terminal_unlock,
    };
    GsigError error = {};
    if (!environment_create_context(&callbacks, &context, &error))
        return report_failure(&error);
    install_signal_handlers();
    json_set_alloc_funcs(allocate_json, free);

    CommandLine line;
    bool ok = command_line_parse(context, argv + (argc > 0), &line, &error);
    if (ok)
        ok = command_line_run(&line, &error);
    command_line_free(&line);
    // Reaps the child processes, which would remain zombies in a container with no init process.
    gsig_context_stop_child_processes(context);
    return ok ? 0 : report_failure(&error);
}
