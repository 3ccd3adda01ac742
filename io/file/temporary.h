// Temporary files in the directory of their target. A Runtime lists all of them, so that a signal
// handler can remove them. Failures set errno.
#pragma once

#include <limits.h>

typedef struct Runtime Runtime;

// Must be zero-initialized, and must not be moved while the file exists.
typedef struct TemporaryFile TemporaryFile;
struct TemporaryFile {
    char path[PATH_MAX];
    bool exists;
    TemporaryFile *next;
};

// Opens a new, empty file, or returns -1.
int temporary_create(TemporaryFile *temporary, const char *target, int mode);
// Creates a temporary hard link to the file that the symbolic link `source` points to.
bool temporary_link(TemporaryFile *temporary, const char *target, const char *source);
bool temporary_rename(TemporaryFile *temporary, const char *target);
// Does nothing if the name does not exist.
void temporary_remove(TemporaryFile *temporary);

// Removes the name that a killed process is likely to have left for `target`.
void temporary_remove_stale(const char *target);

// For a signal handler that then ends the process. Removes the temporary files of `runtime`, and
// blocks forever any thread that goes on to create or rename one.
void temporary_abandon_all(const Runtime *runtime);
