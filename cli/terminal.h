// Standard error, which messages and a status line share. These functions are thread-safe.
#pragma once

// Prints "gsig: message" on a separate line.
void terminal_print_message(const char *message);

// Shows `line` until the next status or message replaces it. An empty `line` erases the status.
void terminal_show_status(const char *line);

// Any other write to a terminal must be between these two calls. No status is shown after an unlock
// with `is_at_line_start` false.
void terminal_lock(void *unused);
void terminal_unlock(void *unused, bool is_at_line_start);

// Disables the status line, and erases it if the terminal accepts output. Async-signal-safe.
void terminal_disable_status(void);
