// The commands: the library's operators, followed by the reports, which only print information.
#pragma once

#include <gsig.h>
#include <stddef.h>

typedef struct CommandLine CommandLine;

typedef struct {
    const GsigOperator *descriptor; // nullptr for no command
    const char *argument_name;      // "INPUT", for example; nullptr if it takes no argument
    bool reads_input;
    bool (*print_report)(const CommandLine *line, GsigError *error); // nullptr for an operator
} Command;

extern const Command info_command, devices_command, help_command;

// The option table of the reports that can print JSON.
extern const GsigOption json_options[];

// Returns a command with a null `descriptor` if `index` is past the last command.
Command command_get(int index);
// Fails if `name` is unknown. The error suggests the most similar command name.
[[nodiscard]] bool command_find(const char *name, Command *command, GsigError *error);

// The library's option groups, followed by the command's general options; nullptr past the last.
const GsigOptionGroup *get_option_group(int index);
extern const GsigOptionGroup general_options;

// Returns true for every group if `command` has no descriptor.
bool command_takes_group(const Command *command, const GsigOptionGroup *group);

// Iterates over the command's options, and then over those of the groups that it accepts:
// for (OptionIterator iterator = {command}; option_iterator_next(&iterator);)
typedef struct {
    const Command *command;
    const GsigOption *option;
    int table_count; // The number of option tables entered so far.
} OptionIterator;

bool option_iterator_next(OptionIterator *iterator);

// Whether `flag`, of `length` bytes, is "--name" or "-n" of `option`. Abbreviations are not
// accepted, because each new option would break some.
bool option_matches_flag(const GsigOption *option, const char *flag, size_t length);
