#include "cli/help/complete.h"

#include <stdlib.h>
#include <string.h>

#include "cli/command.h"

// The parser state after the completed words. Unlike the parser, completion ignores usage errors.
typedef struct {
    Command command;                  // Empty if the next word must be a command.
    const GsigOption *pending_option; // The option whose value is the next word, or nullptr.
    int argument_count;
    bool has_operand_option; // Whether the option for the second argument was given.
    bool is_chained;         // after "then"
    bool is_literal;         // after "--"
} CompletionState;

typedef struct {
    const GsigOption *option; // The option in the word that takes a value, or nullptr.
    const char *value;        // The start of the value in the word; nullptr if none is attached.
} Flag;

static const GsigOption *find_option(const Command *command, const char *flag, size_t length) {
    for (OptionIterator iterator = {.command = command}; option_iterator_next(&iterator);)
        if (option_matches_flag(iterator.option, flag, length))
            return iterator.option;
    return nullptr;
}

static Flag parse_flag(const Command *command, const char *word) {
    if (word[1] == '-') {
        const size_t length = strcspn(word, "=");
        const GsigOption *option = find_option(command, word, length);
        if (!option || !option->value_name)
            return (Flag){};
        return (Flag){option, word[length] ? word + length + 1 : nullptr};
    }
    for (const char *letter = word + 1; *letter; letter++) {
        const GsigOption *option = find_option(command, (char[]){'-', *letter, 0}, 2);
        if (option && option->value_name)
            return (Flag){option, letter[1] ? letter + 1 : nullptr};
    }
    return (Flag){};
}

static void consume_word(CompletionState *state, const char *word) {
    const GsigOperator *descriptor = state->command.descriptor;
    if (state->pending_option) {
        state->pending_option = nullptr;
    } else if (!state->is_literal && strcmp(word, "--") == 0) {
        state->is_literal = true;
    } else if (!state->is_literal && word[0] == '-' && word[1]) {
        const Flag flag = parse_flag(&state->command, word);
        state->pending_option = flag.value ? nullptr : flag.option;
        state->has_operand_option |=
            descriptor && flag.option && flag.option == descriptor->operand_option;
    } else if (!descriptor) {
        if (!command_find(word, &state->command, &(GsigError){}))
            state->command = (Command){};
    } else if (!state->is_literal && strcmp(word, "then") == 0) {
        *state = (CompletionState){.is_chained = true};
    } else {
        state->argument_count++;
    }
}

// Prints a line for the scripts in packaging/completions/. `description` may be nullptr, and only
// its first sentence is shown.
static void suggest_word(void *, const char *word, const char *description) {
    if (!description) {
        puts(word);
        return;
    }
    const char *sentence_end = strstr(description, ". ");
    size_t length = sentence_end ? (size_t)(sentence_end - description) : strlen(description);
    length -= length && description[length - 1] == '.';
    printf("%s\t%.*s\n", word, (int)length, description);
}

static void suggest_files(void) {
    puts(":files");
}

static void suggest_values(const GsigOption *option) {
    gsig_suggest_values(option, suggest_word, nullptr);
    if (option->accepts_path)
        suggest_files();
}

static void suggest_options(const Command *command) {
    for (OptionIterator iterator = {.command = command}; option_iterator_next(&iterator);) {
        const GsigOption *option = iterator.option;
        char flag[64];
        snprintf(flag, sizeof flag, "--%s", option->name);
        suggest_word(nullptr, flag, option->help);
        if (option->short_name)
            suggest_word(nullptr, (char[]){'-', option->short_name, 0}, option->help);
    }
}

static void suggest_commands(const CompletionState *state) {
    for (int i = 0; command_get(i).descriptor; i++) {
        const Command command = command_get(i);
        if (!command.print_report || !state->is_chained)
            suggest_word(nullptr, command.descriptor->name, command.descriptor->summary);
    }
}

static void suggest_arguments(const CompletionState *state) {
    const Command *command = &state->command;
    const GsigOption *operand_option = command->descriptor->operand_option;
    if (!command->print_report && !state->is_literal)
        suggest_word(nullptr, "then", "chain another command");
    if (command->descriptor == help_command.descriptor && state->argument_count == 0) {
        suggest_commands(state);
        suggest_word(nullptr, "options", "those that all commands share");
    } else if (operand_option && state->argument_count == 1 && !state->has_operand_option) {
        suggest_values(operand_option);
    } else if (command->reads_input && !state->is_chained) {
        suggest_files();
    }
}

static void complete_word(const CompletionState *state, const char *word) {
    const bool is_flag = !state->pending_option && !state->is_literal && word[0] == '-';
    const Flag flag = is_flag ? parse_flag(&state->command, word) : (Flag){};
    printf("%.*s\n", flag.value ? (int)(flag.value - word) : 0, word);
    if (state->pending_option)
        suggest_values(state->pending_option);
    else if (flag.value)
        suggest_values(flag.option);
    else if (is_flag)
        suggest_options(&state->command);
    else if (state->command.descriptor)
        suggest_arguments(state);
    else
        suggest_commands(state);
}

void complete_words(FILE *words) {
    CompletionState state = {};
    char *word = nullptr;
    size_t capacity = 0;
    while (getdelim(&word, &capacity, '\0', words) > 0) {
        if (ungetc(getc(words), words) == EOF)
            complete_word(&state, word);
        else
            consume_word(&state, word);
    }
    free(word);
}
