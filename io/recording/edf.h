// EDF and BDF: a text header, then records that each hold a block of every signal in turn. They are
// parsed here, because EDFlib rejects the minor faults that are common in real files.
#pragma once

#include "io/format.h"

typedef struct {
    json_t *label, *unit;               // owned
    int64_t samples_per_record, offset; // `offset` is in bytes within a record
    double gain, physical_offset;       // value = stored * gain + physical_offset
    bool has_annotations;
    bool has_triggers;
    bool is_uncalibrated; // its range is empty, so values are read as stored
} EdfSignal;

typedef struct {
    int sample_bytes; // 2, or 3 in BDF
    bool is_discontinuous;
    bool has_data; // false for a file of annotations alone
    int64_t header_bytes, record_bytes, record_count;
    double record_seconds; // 0 if the header does not give it
    double start_time;     // of the first record, in seconds since 1970, local time; or NaN
    int64_t signal_count;
    EdfSignal *signals; // (signal_count)
    // The start of each record in seconds from the first; nullptr if there are no gaps. Owned.
    double *record_starts;
} Edf;

// The caller must call edf_free, even on failure.
[[nodiscard]] bool edf_read_header(Edf *edf, const Input *input, Error *err);
void edf_free(Edf *edf);

// Reads the bytes of `signal` in one record.
[[nodiscard]] bool edf_read_signal_bytes(const Edf *edf, const Input *input,
                                         const EdfSignal *signal, int64_t record, void *bytes,
                                         Error *err);

// In seconds from the first record.
static inline double edf_get_record_start(const Edf *edf, int64_t record) {
    return edf->record_starts ? edf->record_starts[record] : (double)record * edf->record_seconds;
}

// Appends the annotations and then the triggers to `events`, and sets edf->record_starts.
// `encoding` is that of the labels, or nullptr for UTF-8.
[[nodiscard]] bool edf_read_events(Edf *edf, const Input *input, const char *encoding,
                                   json_t *events, Error *err);

// Appends the events of a file, which need not hold a signal, as rows of an event table. Each has
// the file's "start_time", if that is known.
[[nodiscard]] bool edf_read_event_table(const Input *input, const char *encoding, json_t *rows,
                                        Error *err);
