// The help and the man pages: the same text, generated from the descriptors, in two styles.
#pragma once

#include "cli/command.h"

// Each function prints to standard output.
typedef struct {
    void (*print_title)(const char *name, const char *summary);
    void (*print_section)(const char *heading);
    void (*print_paragraph)(const char *text);
    void (*print_item)(const char *term, const char *text);
    void (*print_code)(const char *purpose, const char *line); // `purpose` may be nullptr
    bool includes_reference; // Whether pages include the reference sections.
} PageStyle;

extern const PageStyle text_style, man_style;

// Prints the page of `command`, or the overview of gsig if `command` has no descriptor.
void page_print(const Command *command, const PageStyle *style);
void page_print_shared_options(void);
