#include "cli/parse.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cli/error.h"
#include "cli/shard.h"

enum { MAX_OPTIONS = 256, MAX_GROUPS = 16 };

typedef struct {
    char *const *remaining_words;
    CommandLine *line;
    Command first_command;
    Command current_command;  // Empty if the next word must be a command.
    const char *first_report; // The name of the first report command, or nullptr.
    int command_count, stage_count;
    // The last option given in each group, or nullptr.
    const GsigOption *last_options[MAX_GROUPS];
    bool has_operand_option; // Whether the option for the second argument was given.
    bool has_device;
    Shard shard; // Set if the last --shard was auto; otherwise zero.
} Parser;

// An option as it was typed: "--name" or "-n".
typedef struct {
    char text[64];
} Flag;

typedef struct {
    const GsigOption *option;     // nullptr if the flag is unknown
    const GsigOptionGroup *group; // nullptr for an option of the current command
} OptionMatch;

static const GsigOption *find_option(const GsigOption *table, const Flag *flag) {
    for (; table && table->name; table++)
        if (option_matches_flag(table, flag->text, strlen(flag->text)))
            return table;
    return nullptr;
}

static const char *find_similar_option(const Command *command, const char *name) {
    const char *names[MAX_OPTIONS + 1] = {};
    int count = 0;
    for (OptionIterator iterator = {.command = command};
         count < MAX_OPTIONS && option_iterator_next(&iterator);)
        names[count++] = iterator.option->name;
    return gsig_find_similar_name(name, names);
}

// Returns the name of the first command that declares the option `flag`, or nullptr.
static const char *find_option_owner(const Flag *flag) {
    for (int i = 0; command_get(i).descriptor; i++)
        if (find_option(command_get(i).descriptor->options, flag))
            return command_get(i).descriptor->name;
    return nullptr;
}

static void set_unknown_flag_error(const Command *command, const Flag *flag, GsigError *error) {
    const GsigStatus status = GSIG_ERROR_INVALID_ARGUMENT;
    const char *current = command->descriptor ? command->descriptor->name : "";
    const char *owner = find_option_owner(flag);
    const char *similar = find_similar_option(command, flag->text + strspn(flag->text, "-"));
    if (owner && *current)
        set_error(error, status, "%s is an option of %s, not of %s", flag->text, owner, current);
    else if (owner)
        set_error(error, status, "%s is an option of %s, and goes after it", flag->text, owner);
    else if (similar)
        set_error(error, status, "unknown option '%s'; did you mean '--%s'?", flag->text, similar);
    else
        set_error(error, status, "unknown option '%s'; see 'gsig help%s%s'", flag->text,
                  *current ? " " : "", current);
}

static bool match_flag(Parser *parser, const Flag *flag, OptionMatch *match, GsigError *error) {
    const GsigOperator *current = parser->current_command.descriptor;
    *match = (OptionMatch){.option = current ? find_option(current->options, flag) : nullptr};
    for (int i = 0; !match->option && i < MAX_GROUPS && get_option_group(i); i++) {
        match->group = get_option_group(i);
        match->option = find_option(match->group->options, flag);
        if (match->option)
            parser->last_options[i] = match->option;
    }
    if (!match->option)
        set_unknown_flag_error(&parser->current_command, flag, error);
    return match->option != nullptr;
}

static void set_switch(CommandLine *line, const char *name) {
    line->is_quiet |= strcmp(name, "quiet") == 0;
    line->is_verbose |= strcmp(name, "verbose") == 0;
    line->prints_help |= strcmp(name, "help") == 0;
    line->prints_version |= strcmp(name, "version") == 0;
    line->prints_json |= strcmp(name, "json") == 0;
    line->prints_man_page |= strcmp(name, "man") == 0;
    line->prints_completions |= strcmp(name, "complete") == 0;
}

static bool set_option(Parser *parser, OptionMatch match, const char *value, GsigError *error) {
    CommandLine *line = parser->line;
    const Command *command = &parser->current_command;
    const char *name = match.option->name;
    if (match.group ? match.group == &general_options : command->print_report != nullptr) {
        set_switch(line, name);
        return true;
    }
    if (command->print_report && match.group && match.group->is_per_stage)
        return true; // validate_report rejects it.
    if (parser->command_count == 1)
        parser->has_operand_option |=
            strcmp(name, "with") == 0 ||
            match.option == parser->first_command.descriptor->operand_option;
    if (match.group && match.group->is_for_reading)
        line->read_options[line->read_option_count++] = (GsigOptionValue){name, value};
    parser->has_device |= strcmp(name, "device") == 0;
    if (value && strcmp(name, "shard") == 0) {
        parser->shard = (Shard){};
        if (strcmp(value, "auto") == 0)
            return shard_detect(&parser->shard, error);
    }
    const bool is_in_stage = command->descriptor && !command->print_report;
    const int stage = is_in_stage ? parser->stage_count - 1 : GSIG_SHARED_OPTIONS;
    return gsig_pipeline_set_option(line->pipeline, stage, name, value, error) == GSIG_OK;
}

// `value` is the value attached to the flag, as in --name=value, or nullptr.
static bool apply_flag(Parser *parser, OptionMatch match, const Flag *flag, const char *value,
                       GsigError *error) {
    const GsigOption *option = match.option;
    if (value && !option->value_name)
        return fail_usage(error, "%s takes no value", flag->text);
    if (!value && option->value_name) {
        if (!*parser->remaining_words)
            return fail_usage(error, "%s needs a value: %s", flag->text,
                              option->choices ? format_alternatives(option->choices).text
                                              : option->value_name);
        value = *parser->remaining_words++;
    }
    if (set_option(parser, match, value, error))
        return true;
    prefix_error(error, flag->text);
    return false;
}

static bool parse_long_flag(Parser *parser, const char *word, GsigError *error) {
    const size_t length = strcspn(word, "=");
    Flag flag;
    snprintf(flag.text, sizeof flag.text, "%.*s", (int)length, word);
    OptionMatch match;
    if (!match_flag(parser, &flag, &match, error))
        return false;
    return apply_flag(parser, match, &flag, word[length] ? word + length + 1 : nullptr, error);
}

// Switches may be grouped after one dash, and the last letter may have its value attached: -qj4.
static bool parse_short_flags(Parser *parser, const char *word, GsigError *error) {
    // Rejects a long option with one dash, such as "-title", although "-output" could parse as "-o
    // utput".
    const char *similar = find_similar_option(&parser->current_command, word + 1);
    if (similar && strcmp(similar, word + 1) == 0)
        return fail_usage(error, "unknown option '%s'; did you mean '--%s'?", word, similar);

    for (const char *letter = word + 1; *letter; letter++) {
        const Flag flag = {{'-', *letter}};
        OptionMatch match;
        if (!match_flag(parser, &flag, &match, error))
            return false;
        if (match.option->value_name)
            return apply_flag(parser, match, &flag, letter[1] ? letter + 1 : nullptr, error);
        if (!apply_flag(parser, match, &flag, nullptr, error))
            return false;
    }
    return true;
}

static bool parse_command(Parser *parser, const char *word, GsigError *error) {
    Command *command = &parser->current_command;
    if (!command_find(word, command, error))
        return false;
    parser->line->command = *command;
    if (parser->command_count++ == 0)
        parser->first_command = *command;
    if (command->print_report) {
        if (!parser->first_report)
            parser->first_report = word;
        return true;
    }
    parser->stage_count++;
    return gsig_pipeline_add_stage(parser->line->pipeline, word, nullptr, error) == GSIG_OK;
}

static bool parse_argument(Parser *parser, const char *word, GsigError *error) {
    if (!*word)
        return fail_usage(error, "an argument is empty");
    if (parser->command_count > 1)
        return fail_usage(error, "'%s' follows 'then'; the input goes after the first command",
                          word);
    parser->line->arguments[parser->line->argument_count++] = word;
    return true;
}

static bool parse_words(Parser *parser, GsigError *error) {
    bool ok = true;
    bool is_literal = false;
    while (ok && *parser->remaining_words) {
        const char *word = *parser->remaining_words++;
        if (!is_literal && strcmp(word, "--") == 0)
            is_literal = true;
        else if (!is_literal && word[0] == '-' && word[1] == '-')
            ok = parse_long_flag(parser, word, error);
        else if (!is_literal && word[0] == '-' && word[1])
            ok = parse_short_flags(parser, word, error);
        else if (!parser->current_command.descriptor)
            ok = parse_command(parser, word, error);
        else if (!is_literal && strcmp(word, "then") == 0)
            parser->current_command = (Command){};
        else
            ok = parse_argument(parser, word, error);
    }
    return ok;
}

// Assigns a second positional argument to the first command's operand option, if it has one.
static bool assign_operand(const Parser *parser, GsigError *error) {
    CommandLine *line = parser->line;
    const GsigOption *option = parser->first_command.descriptor->operand_option;
    if (!option || parser->has_operand_option || line->argument_count < 2 ||
        !gsig_pipeline_accepts_operand(line->pipeline, 0))
        return true;
    if (line->argument_count > 2)
        return fail_usage(
            error,
            "'%s' is a third argument; with several inputs give --%s %s, and an output follows -o",
            line->arguments[2], option->name, option->value_name);
    const char *operand = line->arguments[--line->argument_count];
    return gsig_pipeline_set_option(line->pipeline, 0, option->name, operand, error) == GSIG_OK;
}

static bool assign_inputs(const Parser *parser, GsigError *error) {
    const CommandLine *line = parser->line;
    const Command *first = &parser->first_command;
    if (!first->reads_input) {
        const int max_count = first->argument_name != nullptr;
        return line->argument_count <= max_count ||
               fail_usage(error, "unexpected argument '%s'; see 'gsig help %s'",
                          line->arguments[max_count], first->descriptor->name);
    }
    for (int i = 0; i < line->argument_count; i++)
        if (gsig_pipeline_add_input(line->pipeline, line->arguments[i], error) != GSIG_OK)
            return false;
    return true;
}

static bool validate_report(const Parser *parser, GsigError *error) {
    if (parser->command_count > 1)
        return fail_usage(error, "%s cannot be chained with 'then'", parser->first_report);
    for (int i = 0; i < MAX_GROUPS; i++)
        if (parser->last_options[i] &&
            !command_takes_group(&parser->first_command, get_option_group(i)))
            return fail_usage(error, "--%s is not an option of %s", parser->last_options[i]->name,
                              parser->first_report);
    return true;
}

static bool apply_default_device(GsigPipeline *pipeline, GsigError *error) {
    const char *device = getenv("GSIG_DEVICE");
    if (!device || !*device)
        return true;
    if (gsig_pipeline_set_option(pipeline, GSIG_SHARED_OPTIONS, "device", device, error) == GSIG_OK)
        return true;
    prefix_error(error, "GSIG_DEVICE");
    return false;
}

static bool finish_parsing(const Parser *parser, GsigError *error) {
    const CommandLine *line = parser->line;
    if (!parser->current_command.descriptor)
        return fail_usage(error, parser->command_count ? "a command must follow 'then'"
                                                       : "no command; see 'gsig help'");
    if (!assign_operand(parser, error))
        return false;
    if (!assign_inputs(parser, error))
        return false;
    if (parser->first_report && !validate_report(parser, error))
        return false;
    if (parser->shard.count && !shard_apply(&parser->shard, line->context, line->pipeline, error))
        return false;
    if (gsig_pipeline_validate(line->pipeline, error) != GSIG_OK)
        return false;
    if (parser->first_report || parser->has_device)
        return true;
    return apply_default_device(line->pipeline, error);
}

bool command_line_parse(GsigContext *context, char *const *words, CommandLine *line,
                        GsigError *error) {
    // A word holds at most one option for each of its bytes, as in -r0.
    size_t capacity = 1;
    for (char *const *word = words; *word; word++)
        capacity += **word == '-' ? strlen(*word) : 1;
    *line = (CommandLine){.context = context,
                          .arguments = calloc(capacity, sizeof *line->arguments),
                          .read_options = calloc(capacity, sizeof *line->read_options)};
    if (!line->arguments || !line->read_options)
        return fail(error, "not enough memory");
    if (gsig_pipeline_create(context, nullptr, &line->pipeline, error) != GSIG_OK)
        return false;
    Parser parser = {.remaining_words = words, .line = line};
    if (!parse_words(&parser, error))
        return false;
    return line->prints_help || line->prints_version || finish_parsing(&parser, error);
}

void command_line_free(CommandLine *line) {
    gsig_pipeline_destroy(line->pipeline);
    free(line->arguments);
    free(line->read_options);
    *line = (CommandLine){};
}
