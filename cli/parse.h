// The grammar: gsig COMMAND [INPUT...] [OPTIONS] [then COMMAND [OPTIONS]]...
#pragma once

#include "cli/command.h"

struct CommandLine {
    GsigContext *context;
    GsigPipeline *pipeline; // Owned. For a report, it has inputs and options but no stage.
    Command command;        // The last command; empty if only --help or --version was given.
    const char **arguments; // owned
    int argument_count;
    GsigOptionValue *read_options; // Owned. The options of the groups with `is_for_reading`.
    int read_option_count;
    // Switches that the tool handles without the library.
    bool is_quiet, is_verbose, prints_help, prints_version, prints_json, prints_man_page,
        prints_completions;
};

// Reports every usage error that can be detected without opening files. `words` ends with nullptr
// and must outlive `line`. The caller frees `line`, even after a failure.
[[nodiscard]] bool command_line_parse(GsigContext *context, char *const *words, CommandLine *line,
                                      GsigError *error);
void command_line_free(CommandLine *line);
