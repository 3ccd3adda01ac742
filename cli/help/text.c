// Pages for a terminal.
#include <stdio.h>
#include <string.h>

#include "cli/help/page.h"

enum { PAGE_WIDTH = 80, MARGIN = 2, ITEM_MARGIN = 24 };

// Blank lines separate blocks, except directly after a heading.
static bool is_after_heading;

static void start_block(void) {
    if (!is_after_heading)
        putchar('\n');
    is_after_heading = false;
}

// Word-wraps `text` with a left margin of `margin`. The current line already has `column`
// characters.
static void print_wrapped(const char *text, int column, int margin) {
    while (*text) {
        const int length = (int)strcspn(text, " ");
        if (column > margin && column + 1 + length > PAGE_WIDTH) {
            putchar('\n');
            column = 0;
        }
        column += printf("%*s%.*s", column < margin ? margin - column : 1, "", length, text);
        text += length + strspn(text + length, " ");
    }
    putchar('\n');
}

static void print_title(const char *name, const char *summary) {
    printf("%s - %s\n", name, summary);
}

static void print_section(const char *heading) {
    printf("\n%s:\n", heading);
    is_after_heading = true;
}

static void print_paragraph(const char *text) {
    start_block();
    print_wrapped(text, 0, MARGIN);
}

static void print_item(const char *term, const char *text) {
    print_wrapped(text, printf("%*s%s ", MARGIN, "", term), ITEM_MARGIN);
}

static void print_code(const char *purpose, const char *line) {
    start_block();
    if (purpose)
        printf("%*s# %s\n", MARGIN, "", purpose);
    printf("%*s%s\n", MARGIN, "", line);
}

const PageStyle text_style = {print_title, print_section, print_paragraph,
                              print_item,  print_code,    .includes_reference = false};
