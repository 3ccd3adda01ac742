// Records and checks the provenance of outputs for --resume. Thread-safe, and logs nothing.
//
// The record is an extended attribute, so it works for every format and does not change the file's
// content. If the file system cannot store it, it is the sidecar file .gsig-resume/NAME in the
// output's directory.
#pragma once

#include "io/format.h"

typedef struct {
    uint64_t command_hash; // hash of the command line and the input's name
    uint64_t state_hash;   // hash of the input file versions; 0 if an input is a stream
} Provenance;

// Whether `path` is a regular file with the header and ending of a complete file of `format`. The
// bytes between are not read. Always false for raw, which has no structure to check.
bool io_is_complete_file(const char *path, const Format *format);

// Marks an output with its command hash before it is committed. That identifies the file as an
// output, but only resume_record_provenance lets --resume keep it.
void resume_record_command_hash(int fd, uint64_t command_hash);

// Adds `text` and its terminator to `hash`.
uint64_t resume_hash_text(uint64_t hash, const char *text);
// Adds the size and timestamps of the file `path` to `hash`. Returns 0 if and only if `hash` is 0
// or `path` is not a regular file.
uint64_t resume_hash_file_version(uint64_t hash, const char *path);

// Binds `provenance` to the current version of the committed output `path`. Failures are ignored,
// since an output without a record is only regenerated. `linked_files` is from
// linked_files_collect.
void resume_record_provenance(const char *path, Provenance provenance, json_t *linked_files,
                              bool allows_sidecar);
// Whether `path` has a record equal to `provenance`, and neither it nor a linked file was modified
// since.
bool resume_is_up_to_date(const char *path, Provenance provenance);
// Whether the command with `command_hash` wrote `path`, from any version of its inputs.
bool resume_is_output_of(const char *path, uint64_t command_hash);
