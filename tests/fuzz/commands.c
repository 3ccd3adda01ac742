// Runs gsig's command line on a fuzzed input, as main does.
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <unistd.h>

#include "cli/run.h"
#include "io/file/fd_path.h"
#include "io/file/input.h"
#include "io/formats.h"
#include "io/resume.h"
#include "tests/fuzz/fuzz.h"

enum { MAX_ARGUMENT_COUNT = 64, PIPE_BYTES = 1 << 16 };

// `arguments` must have a capacity of MAX_ARGUMENT_COUNT. The result is nullptr-terminated.
static void split_arguments(char *text, const char *separator, char **arguments) {
    for (int i = 0; i < MAX_ARGUMENT_COUNT - 1 && text; i++)
        *arguments++ = strsep(&text, separator);
    *arguments = nullptr;
}

static void run_command_line(GsigContext *context, const char *line, int input_fd) {
    char text[256], *arguments[MAX_ARGUMENT_COUNT];
    snprintf(text, sizeof text, "%s%s", line,
             strncmp(line, "info", strlen("info")) == 0 ? "" : " --device cpu -o /dev/null");
    split_arguments(text, " ", arguments);
    require(dup2(input_fd, STDIN_FILENO) == STDIN_FILENO, "cannot replace standard input");
    CommandLine parsed;
    GsigError error = {};
    require(command_line_parse(context, arguments, &parsed, &error), error.message);
    const bool ok = command_line_run(&parsed, &error);
    command_line_free(&parsed);
    require(ok || strstr(error.message, "standard input") == error.message ||
                strstr(error.message, "/dev/null") == error.message,
            "a refusal does not name its file");
}

// The file must fit in the pipe's buffer, because it is written before the reader starts.
static void run_piped(GsigContext *context, const char *line, int file_fd) {
    int pipe_fds[2];
    off_t offset = 0;
    require(pipe2(pipe_fds, O_NONBLOCK) == 0 &&
                sendfile(pipe_fds[1], file_fd, &offset, PIPE_BYTES) >= 0,
            "cannot fill a pipe");
    close(pipe_fds[1]);
    run_command_line(context, line, pipe_fds[0]);
    close(pipe_fds[0]);
}

static bool is_target_format(const Target *target, const char *path) {
    Input input;
    Error ignored;
    const Format *format =
        input_open(&input, path, &ignored) ? format_detect(&input, &ignored) : nullptr;
    input_close(&input);
    return !format || strstr(target->formats, format->name);
}

static void run_command_lines(GsigContext *context, const char *const *command_lines,
                              const char *path, int file_fd) {
    for (const Format *const *format = formats; *format; format++)
        if ((*format)->write)
            io_is_complete_file(path, *format);
    run_piped(context, *command_lines, file_fd);
    for (; *command_lines; command_lines++) {
        lseek(file_fd, 0, SEEK_SET);
        run_command_line(context, *command_lines, file_fd);
    }
}

void fuzz_file(GsigContext *context, const Target *target, Bytes input) {
    const char *save_path = getenv("FUZZ_SAVE");
    const int file_fd =
        save_path ? open(save_path, O_RDWR | O_CREAT | O_TRUNC, 0644) : memfd_create("input", 0);
    require(file_fd >= 0, "cannot create the file");
    target->build(input, file_fd);
    const FdPath path = get_fd_path(file_fd);
    if (is_target_format(target, path.text))
        run_command_lines(context, target->command_lines, path.text, file_fd);
    close(file_fd);
}

void fuzz_arguments(GsigContext *context, Bytes input) {
    char *text = strndup((const char *)input.data, input.size), *arguments[MAX_ARGUMENT_COUNT];
    split_arguments(text, "\n", arguments);
    // Each argument gets a separate allocation, so that the sanitizer detects a read past its end.
    for (char **argument = arguments; *argument; argument++)
        *argument = strdup(*argument);
    free(text);
    CommandLine parsed;
    GsigError error = {};
    const bool ok = command_line_parse(context, arguments, &parsed, &error);
    require(ok || (error.status == GSIG_ERROR_INVALID_ARGUMENT && *error.message),
            "a bad command line is not a usage error");
    command_line_free(&parsed);
    for (char **argument = arguments; *argument; argument++)
        free(*argument);
}
