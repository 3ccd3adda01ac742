// Pages in the man(7) language.
#include <ctype.h>
#include <stdio.h>

#include "cli/help/page.h"

// mandoc requires source lines under 80 bytes. This limit allows for one more word.
enum { WRAP_COLUMN = 56 };

// A heading already starts a paragraph.
static bool is_after_heading;

static void start_paragraph(void) {
    if (!is_after_heading)
        puts(".PP");
    is_after_heading = false;
}

static void print_uppercase(const char *text) {
    for (; *text; text++)
        putchar(toupper((unsigned char)*text));
}

// Prints `text` with roff escapes, so that dashes and quotes can be copied from the page into a
// shell.
static void print_text(const char *text, bool should_wrap) {
    int column = 0;
    for (const char *character = text; *character; character++) {
        const bool ends_sentence = character > text && character[-1] == '.';
        if (*character == ' ' && should_wrap && (column > WRAP_COLUMN || ends_sentence)) {
            putchar('\n');
            column = 0;
        } else if (*character == '-') {
            column += printf("\\-");
        } else if (*character == '\'') {
            column += printf("\\(aq");
        } else if (*character == '\\') {
            column += printf("\\e");
        } else {
            column += printf("%s%c", *character == '.' && column == 0 ? "\\&" : "", *character);
        }
    }
    putchar('\n');
}

static void print_section(const char *heading) {
    printf(".SH ");
    print_uppercase(heading);
    putchar('\n');
    is_after_heading = true;
}

static void print_title(const char *name, const char *summary) {
    printf(".\\\" Made by `make man` from the tables under cli/.\n.TH ");
    print_uppercase(name);
    printf(" 1 %s \"gsig %s\" \"User Commands\"\n", gsig_get_build_info()->release_date,
           gsig_get_version());
    print_section("Name");
    printf("%s \\- ", name);
    print_text(summary, false);
}

static void print_paragraph(const char *text) {
    start_paragraph();
    print_text(text, true);
}

static void print_item(const char *term, const char *text) {
    printf(".TP\n.B ");
    print_text(term, false);
    print_text(text, true);
}

static void print_code(const char *purpose, const char *line) {
    if (purpose) {
        print_paragraph(purpose);
        puts(".RS 4");
    }
    puts(".EX");
    print_text(line, false);
    puts(purpose ? ".EE\n.RE" : ".EE");
}

const PageStyle man_style = {print_title, print_section, print_paragraph,
                             print_item,  print_code,    .includes_reference = true};
