// The paths and the format of a run's outputs, from -o, --to and --report.
#pragma once

#include "core/data/dataset/segments.h"
#include "pipeline/batch/inputs.h"

typedef enum {
    DESTINATION_SINGLE,    // a file or standard output, for one input or a reduction over files
    DESTINATION_PER_INPUT, // a file for each input
    DESTINATION_JOINED,    // one table for all inputs
} DestinationKind;

typedef struct {
    DestinationKind kind;
    bool is_memory; // the result is returned as a dataset, and not written
    const Format *format;
    bool may_print;      // No format was specified, so a result of a few numbers is printed.
    int joining_stage;   // The index of the stage that joins a batch's inputs, or -1.
    int splitting_stage; // The index of the stage whose segments each go to a file, or -1.
    Path output;         // "-", a path, a pattern with {}, or empty for a result in memory
    Path directory;      // For a pattern, the directory before its first {}.
    Path report;         // empty for none
    int side_stage;      // The index of the stage that writes a side table, or -1.
    Path side_table;
    bool joins_side_table; // Whether the side table has rows from several inputs.
} Destination;

// Whether the value of -o, which may be nullptr, gives each segment a file.
bool output_names_segments(const char *output);

// Resolves the outputs, and reports the usage errors that can be detected without reading an input.
// `self` must be zero except for `is_memory`, `joining_stage` and `splitting_stage`.
[[nodiscard]] bool destination_init(Destination *self, const Pipeline *pipeline, Error *err);

// Sets `path` to the output path of input `index`.
bool destination_get_path(const Destination *self, const InputList *inputs, int64_t index,
                          Path *path, Error *err);

// Sets `path` to the output path of `segment` of input `index`. Names and labels are inserted
// literally, even if they contain a placeholder.
[[nodiscard]] bool destination_expand(const Destination *self, const InputList *inputs,
                                      int64_t index, const Segment *segment, Path *path,
                                      Error *err);

// Creates the missing parent directories of `path`.
bool create_parent_directories(const char *path, Error *err);
