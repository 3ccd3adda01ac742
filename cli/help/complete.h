// Completion of a command line, from the same tables as the help.
#pragma once

#include <stdio.h>

// Reads the words after "gsig" from `words`, each NUL-terminated; the last is the one being typed.
// Prints a line with the flag that prefixes that word ("--to=", "-k" or nothing), then the
// suggestions for the rest of the word. The shell filters them.
void complete_words(FILE *words);
