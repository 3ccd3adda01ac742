// Declarations that the fuzzer's files share.
#pragma once

#include <gsig.h>
#include <stddef.h>
#include <stdint.h>

typedef struct {
    const uint8_t *data;
    size_t size;
} Bytes;

// Converts the fuzzed `input` to a file, and writes it to `fd`.
typedef void Builder(Bytes input, int fd);

// Writes `input` unchanged.
void write_raw_bytes(Bytes input, int fd);
// In a PNG, replaces a zero checksum with the correct one, and deflates a chunk of type "rows" into
// an IDAT. Other input is written unchanged.
void build_image(Bytes input, int fd);
// Corrects the header length of an npy file. Other input is written unchanged.
void build_numpy(Bytes input, int fd);
// Writes an npz file. `input` is the text of `meta`, followed for each member by a newline, "@", a
// name, "=" and an npy file.
void build_npz(Bytes input, int fd);

typedef struct {
    const char *name;
    // Files of other formats are skipped, so that the corpus stays specific to this target.
    const char *formats;
    Builder *build;                   // nullptr if the input is not a file
    const char *const *command_lines; // nullptr-terminated; each reads the file
    void (*fuzz_bytes)(Bytes input);  // for input that is neither a file nor a command line
} Target;

// Builds the file, runs the checks of --resume on it, and passes it to each command line as
// standard input. The first command line also reads it through a pipe. The file is saved at
// $FUZZ_SAVE if that is set.
void fuzz_file(GsigContext *context, const Target *target, Bytes input);
// Parses a command line that has one argument per line. It is never run, so it accesses no file.
void fuzz_arguments(GsigContext *context, Bytes input);
// Evaluate `input` as an expression on a small signal, or as a table of events at which to segment
// that signal.
void fuzz_expression(Bytes input);
void fuzz_events(Bytes input);

// Aborts, which makes libFuzzer save the input.
[[noreturn]] void report_fault(const char *message);

static inline void require(bool condition, const char *message) {
    if (!condition)
        report_fault(message);
}

// Returns a mask in which bit i is set if file descriptor i is open, for i < 64.
uint64_t get_open_fd_mask(void);
