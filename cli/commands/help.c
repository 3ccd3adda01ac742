#include <string.h>

#include "cli/error.h"
#include "cli/help/complete.h"
#include "cli/help/page.h"
#include "cli/parse.h"

static const GsigOption options[] = {
    {"man", .help = "Print it as a man page."},
    {"complete",
     .help = "Suggest how a command line may go on. The completions for bash, zsh and fish send "
             "its words to standard input, each ending in NUL."},
    {},
};

static const char *const description[] = {
    "Explains a command, with its options and examples. With no COMMAND it lists the commands and "
    "the formats, and 'gsig help options' explains the options that all commands share.",
    nullptr,
};

static const GsigExample examples[] = {
    {"Read about cwt", "gsig help cwt"},
    {"Save its man page", "gsig help cwt --man > gsig-cwt.1"},
    {},
};

static bool print_report(const CommandLine *line, GsigError *error) {
    const char *topic = line->arguments[0];
    if (topic && strcmp(topic, "options") == 0) {
        if (line->prints_man_page)
            return fail_usage(error,
                              "the shared options have no man page of their own; leave out --man");
        page_print_shared_options();
        return true;
    }
    Command command = {};
    if (topic && !command_find(topic, &command, error))
        return false;
    if (line->prints_completions)
        complete_words(stdin);
    else
        page_print(&command, line->prints_man_page ? &man_style : &text_style);
    return true;
}

static const GsigOperator descriptor = {
    .name = "help",
    .summary = "explain a command",
    .description = description,
    .examples = examples,
    .options = options,
};

const Command help_command = {&descriptor, "COMMAND", .print_report = print_report};
