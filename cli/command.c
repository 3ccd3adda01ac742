#include "cli/command.h"

#include <string.h>

#include "cli/error.h"

enum { MAX_COMMANDS = 128 };

const GsigOption json_options[] = {{"json", .help = "Print JSON, for scripts."}, {}};

static const GsigOption general_option_table[] = {
    {"quiet", .help = "Print errors only.", .short_name = 'q'},
    {"verbose", .help = "Say which device is used and why, and the time of each phase.",
     .short_name = 'v'},
    {"help", .help = "Show the help.", .short_name = 'h'},
    {"version", .help = "Show the version and the back ends."},
    {},
};

const GsigOptionGroup general_options = {.title = "General options",
                                         .options = general_option_table};

Command command_get(int index) {
    if (gsig_get_operator(index))
        return (Command){gsig_get_operator(index), "INPUT", .reads_input = true};
    int position = 0;
    while (gsig_get_operator(position))
        position++;
    static const Command *const reports[] = {&info_command, &devices_command, &help_command,
                                             nullptr};
    for (const Command *const *report = reports; *report; report++)
        if (position++ == index)
            return **report;
    return (Command){};
}

bool command_find(const char *name, Command *command, GsigError *error) {
    const char *names[MAX_COMMANDS + 1] = {};
    for (int i = 0; i < MAX_COMMANDS; i++) {
        *command = command_get(i);
        if (!command->descriptor)
            break;
        names[i] = command->descriptor->name;
        if (strcmp(name, names[i]) == 0)
            return true;
    }
    const char *similar = gsig_find_similar_name(name, names);
    if (similar)
        return fail_usage(error, "unknown command '%s'; did you mean '%s'?", name, similar);
    return fail_usage(error, "unknown command '%s'; use %s", name, format_alternatives(names).text);
}

const GsigOptionGroup *get_option_group(int index) {
    if (gsig_get_option_group(index))
        return gsig_get_option_group(index);
    return gsig_get_option_group(index - 1) ? &general_options : nullptr;
}

bool command_takes_group(const Command *command, const GsigOptionGroup *group) {
    return !command->print_report || group == &general_options ||
           (group->is_for_reading && command->reads_input);
}

bool option_iterator_next(OptionIterator *iterator) {
    const Command *command = iterator->command;
    if (iterator->option)
        iterator->option++;
    while (!iterator->option || !iterator->option->name) {
        const int group_index = iterator->table_count++ - 1;
        if (group_index < 0) {
            iterator->option = command->descriptor ? command->descriptor->options : nullptr;
            continue;
        }
        const GsigOptionGroup *group = get_option_group(group_index);
        if (!group)
            return false;
        iterator->option = command_takes_group(command, group) ? group->options : nullptr;
    }
    return true;
}

bool option_matches_flag(const GsigOption *option, const char *flag, size_t length) {
    if (flag[1] != '-')
        return option->short_name == flag[1];
    return strncmp(option->name, flag + 2, length - 2) == 0 && !option->name[length - 2];
}
