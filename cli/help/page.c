#include "cli/help/page.h"

#include <stdio.h>

#include "cli/error.h"

enum { MAX_LINE_LENGTH = 1024 };

static const char *const overview[] = {
    "With no INPUT, or with -, a command reads standard input. Data goes to standard output, or to "
    "-o, and messages go to standard error. An output file appears whole or not at all.",
    "Commands joined by 'then' run in one process, each on the result of the one before. A "
    "command's own options follow it; the shared ones may stand anywhere. After --, every word is "
    "an input.",
    "Several inputs, or a directory, make a batch, in natural order. Each gets an output in -o "
    "DIR/, or their tables join into one CSV with a column that names the file. A bad input is "
    "reported, and the rest go on.",
    "Channels and columns count from 1, and positions in the data from 0.",
    nullptr,
};

static const GsigExample overview_examples[] = {
    {"Draw a scalogram", "gsig cwt input.wav -o scalogram.png"},
    {"Keep the band from 20 to 40 Hz",
     "gsig cwt input.wav then icwt --fmin 20 --fmax 40 -o band.wav"},
    {"Denoise a directory of images",
     "gsig dwt frames/ then threshold --rule bayes then idwt -o clean/ --to png"},
    {"Read about a command and its options", "gsig help cwt"},
    {"Read about the options that all commands share", "gsig help options"},
    {},
};

static void print_options(const char *heading, const GsigOption *table, const PageStyle *style) {
    style->print_section(heading);
    for (const GsigOption *option = table; option->name; option++) {
        char term[MAX_LINE_LENGTH], text[MAX_LINE_LENGTH];
        const int length = option->short_name ? sprintf(term, "-%c, ", option->short_name) : 0;
        snprintf(term + length, sizeof term - length, "--%s%s%s", option->name,
                 option->value_name ? " " : "", option->value_name ? option->value_name : "");
        if (option->choices)
            snprintf(text, sizeof text, "%s One of %s.", option->help,
                     format_alternatives(option->choices).text);
        else if (option->max_value)
            snprintf(text, sizeof text, "%s At most %d.", option->help, option->max_value);
        style->print_item(term, option->choices || option->max_value ? text : option->help);
    }
}

static void print_description(const char *const *paragraphs, const PageStyle *style) {
    style->print_section("Description");
    for (; *paragraphs; paragraphs++)
        style->print_paragraph(*paragraphs);
}

static void print_examples(const GsigExample *examples, const PageStyle *style) {
    style->print_section("Examples");
    for (; examples->command_line; examples++)
        style->print_code(examples->purpose, examples->command_line);
}

static void print_formats(const PageStyle *style) {
    style->print_section("Formats");
    for (int i = 0; gsig_get_format(i); i++) {
        const GsigFormat *format = gsig_get_format(i);
        const char *support = format->is_readable ? "Read" : "Written";
        if (format->is_readable && format->is_writable)
            support = "Read and written";
        char text[MAX_LINE_LENGTH];
        snprintf(text, sizeof text, "%s. Extension: %s.", support,
                 format_alternatives(format->extensions).text);
        style->print_item(format->name, format->extensions[0] ? text : support);
    }
}

static void print_shared_options(const Command *command, const PageStyle *style) {
    for (int i = 0; get_option_group(i); i++) {
        const GsigOptionGroup *group = get_option_group(i);
        if (command_takes_group(command, group))
            print_options(group->title, group->options, style);
    }
}

// Prints only the option names, so that the command's options and examples fit on the screen.
static void list_shared_options(const Command *command, const PageStyle *style) {
    char line[MAX_LINE_LENGTH] = "";
    int length = 0;
    for (int i = 0; get_option_group(i); i++) {
        const GsigOptionGroup *group = get_option_group(i);
        if (!command_takes_group(command, group))
            continue;
        for (const GsigOption *option = group->options; option->name; option++)
            length += snprintf(line + length, sizeof line - length, "%s--%s", length ? " " : "",
                               option->name);
    }
    style->print_section("Shared options, which 'gsig help options' explains");
    style->print_paragraph(line);
}

static void print_reference(const PageStyle *style) {
    print_shared_options(&(Command){}, style);
    style->print_section("Environment");
    style->print_item("GSIG_DEVICE", "The device to use when --device is not given.");
    style->print_section("Files");
    style->print_item("PREFIX/share/doc/gsig/",
                      "The manual, starting at README.md. PREFIX is /usr for a "
                      "package, and /usr/local by default otherwise.");
    style->print_item("PREFIX/share/doc/gsig/docs/coefficient-file.md",
                      "The specification of the npz files that hold a transform's coefficients.");
    style->print_section("Exit status");
    style->print_item("0", "Success, or the reader of the output closed the pipe.");
    style->print_item("1", "An input, a device or a write failed.");
    style->print_item("2", "The command line is wrong.");
}

static void print_overview(const PageStyle *style) {
    style->print_title("gsig",
                       "wavelets, spectra, convolution and correlation, on the CPU or a GPU");
    style->print_section("Synopsis");
    style->print_code(nullptr,
                      "gsig COMMAND [INPUT...] [OPTIONS] [then COMMAND [OPTIONS]]... [-o OUTPUT]");
    print_description(overview, style);
    style->print_section("Commands");
    for (int i = 0; command_get(i).descriptor; i++)
        style->print_item(command_get(i).descriptor->name, command_get(i).descriptor->summary);
    print_formats(style);
    print_examples(overview_examples, style);
    if (style->includes_reference)
        print_reference(style);
}

static void print_synopsis(const Command *command, const PageStyle *style) {
    const char *argument = command->argument_name;
    const GsigOption *operand = command->descriptor->operand_option;
    char line[MAX_LINE_LENGTH];
    int length = sprintf(line, "gsig %s", command->descriptor->name);
    if (operand)
        length += sprintf(line + length, " [%s [%s] | %s... --%s %s]", argument,
                          operand->value_name, argument, operand->name, operand->value_name);
    else if (argument)
        length += sprintf(line + length, " [%s%s]", argument, command->reads_input ? "..." : "");
    sprintf(line + length, " [OPTIONS]%s", command->print_report ? "" : " [-o OUTPUT]");
    style->print_section("Synopsis");
    style->print_code(nullptr, line);
}

static void print_command(const Command *command, const PageStyle *style) {
    const GsigOperator *descriptor = command->descriptor;
    char title[MAX_LINE_LENGTH];
    snprintf(title, sizeof title, "gsig-%s", descriptor->name);
    style->print_title(title, descriptor->summary);
    print_synopsis(command, style);
    print_description(descriptor->description, style);
    if (descriptor->options)
        print_options("Options", descriptor->options, style);
    print_examples(descriptor->examples, style);
    (style->includes_reference ? print_shared_options : list_shared_options)(command, style);
}

static void print_other_pages(const Command *current, const PageStyle *style) {
    char line[MAX_LINE_LENGTH] = "";
    int length = current->descriptor ? sprintf(line, "gsig(1)") : 0;
    for (int i = 0; command_get(i).descriptor; i++) {
        const GsigOperator *descriptor = command_get(i).descriptor;
        if (descriptor != current->descriptor)
            length += snprintf(line + length, sizeof line - length, "%sgsig-%s(1)",
                               length ? ", " : "", descriptor->name);
    }
    style->print_section("See also");
    style->print_paragraph(line);
}

void page_print(const Command *command, const PageStyle *style) {
    if (command->descriptor)
        print_command(command, style);
    else
        print_overview(style);
    if (style->includes_reference)
        print_other_pages(command, style);
}

void page_print_shared_options(void) {
    text_style.print_title("gsig", "the options that its commands share");
    print_shared_options(&(Command){}, &text_style);
}
