// The annotations of EDF+, and the record times that they give. An annotation list is +onset,
// optionally \25 and a duration, then texts that each end in \24, then NUL.
#include <ctype.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "core/base/memory.h"
#include "io/file/encoding.h"
#include "io/recording/edf.h"
#include "io/recording/edf_triggers.h"

enum { END_OF_TEXT = 20, DURATION_MARKER = 21 };

// Bounds the length of a recording with gaps, so that sample positions stay exact.
constexpr double max_span_bytes = 0x1p46;

typedef struct {
    Edf *edf;
    json_t *events;
    const char *encoding; // of the labels; nullptr for UTF-8
    int64_t record;
    double origin;         // the onset of the first record
    double previous_start; // as declared by the previous record, relative to `origin`
    double gap_seconds;    // the sum of the gaps so far
} AnnotationScan;

// Writers round onsets, so a smaller difference is no gap: 1 ms, or half of the shortest sample.
static double get_onset_tolerance(const Edf *edf) {
    int64_t max_samples = 1;
    for (const EdfSignal *signal = edf->signals; signal < edf->signals + edf->signal_count;
         signal++)
        if (!signal->has_annotations && signal->samples_per_record > max_samples)
            max_samples = signal->samples_per_record;
    return fmax(1e-3, edf->record_seconds / (double)max_samples / 2);
}

static bool add_gap(AnnotationScan *scan, double start, double expected_start, Error *err) {
    Edf *edf = scan->edf;
    if (start < expected_start)
        return fail(err,
                    "is a damaged EDF+ file: record %" PRId64 " starts at %.10g s, before the "
                    "previous one ends at %.10g s",
                    scan->record + 1, start, expected_start);
    if (start / edf->record_seconds * (double)edf->record_bytes > max_span_bytes)
        return fail(err, "is a damaged EDF+ file: record %" PRId64 " jumps from %.10g to %.10g s",
                    scan->record + 1, expected_start, start);
    scan->gap_seconds += start - expected_start;
    if (edf->record_starts)
        return true;
    edf->record_starts = memory_alloc(edf->record_count, sizeof *edf->record_starts, err);
    if (!edf->record_starts)
        return false;
    for (int64_t record = 0; record < scan->record; record++)
        edf->record_starts[record] = (double)record * edf->record_seconds;
    return true;
}

// A record's first list begins with an empty text, and gives the record's start.
static bool scan_record_start(AnnotationScan *scan, const char *text, double tolerance,
                              Error *err) {
    Edf *edf = scan->edf;
    char *end = nullptr;
    const double onset = strtod(text, &end);
    const bool has_start =
        end > text && isfinite(onset) && end[0] == END_OF_TEXT && end[1] == END_OF_TEXT;
    // Without signals, records may start at their events. The origin is within the first second.
    if (has_start && scan->record == 0 && (edf->has_data || onset < 1))
        scan->origin = onset;
    if (!edf->has_data)
        return true;

    const double gapless_start = (double)scan->record * edf->record_seconds;
    const double expected_start = gapless_start + scan->gap_seconds;
    const double start = has_start ? onset - scan->origin : expected_start;
    bool has_gap = fabs(start - expected_start) > tolerance;
    // A file that is declared continuous may have imprecise onsets, so only a large jump is a gap.
    if (!edf->is_discontinuous)
        has_gap &= start > fmax(expected_start, scan->previous_start + 1.5 * edf->record_seconds);
    scan->previous_start = start;
    if (has_gap && !add_gap(scan, start, expected_start, err))
        return false;
    if (edf->record_starts)
        edf->record_starts[scan->record] = gapless_start + scan->gap_seconds;
    return true;
}

// Returns nullptr if the `size` bytes are not text in `encoding`.
static json_t *decode_label(const char *text, int64_t size, const char *encoding) {
    enum { MAX_UTF8_BYTES = 4 };
    if (!encoding)
        return json_stringn(text, size);
    Error ignored;
    char *decoded = memory_alloc_zeroed(size + 1, MAX_UTF8_BYTES, &ignored);
    json_t *label = nullptr;
    if (decoded &&
        text_convert(encoding, "UTF-8", text, size, decoded, size * MAX_UTF8_BYTES, &ignored))
        label = json_string(decoded);
    memory_free(decoded);
    return label;
}

// The label is [first, end) without the white space that pads it. An empty one is no event.
static void add_annotation(AnnotationScan *scan, double onset, double duration, const char *first,
                           const char *end) {
    while (first < end && isspace((unsigned char)*first))
        first++;
    while (first < end && isspace((unsigned char)end[-1]))
        end--;
    if (first == end)
        return;
    json_t *label = decode_label(first, end - first, scan->encoding);
    if (!label) // The signals are still readable.
        label = json_sprintf("(not %s; use --encoding)", scan->encoding ? scan->encoding : "UTF-8");
    json_array_append_new(scan->events,
                          json_pack("{sf sf so}", "time", unit_round(onset - scan->origin),
                                    "duration", duration, "label", label));
}

// `end` points to a NUL.
static void scan_annotations(AnnotationScan *scan, char *text, const char *end) {
    for (; text < end; text += strlen(text) + 1) {
        if (*text != '+' && *text != '-')
            continue;
        const double onset = strtod(text, &text);
        const double duration = *text == DURATION_MARKER ? strtod(text + 1, &text) : 0;
        while (*text == END_OF_TEXT) {
            char *label_end = strchr(text + 1, END_OF_TEXT);
            if (!label_end)
                break;
            add_annotation(scan, onset, duration, text + 1, label_end);
            text = label_end;
        }
    }
}

static bool scan_signal(AnnotationScan *scan, const Input *input, const EdfSignal *signal,
                        bool is_timekeeping, Error *err) {
    const Edf *edf = scan->edf;
    const double tolerance = get_onset_tolerance(edf);
    const int64_t size = signal->samples_per_record * edf->sample_bytes;
    char *bytes = memory_alloc_zeroed(size + 2, 1, err);
    bool ok = bytes != nullptr;
    for (scan->record = 0; ok && scan->record < edf->record_count; scan->record++) {
        ok = edf_read_signal_bytes(edf, input, signal, scan->record, bytes, err);
        if (ok && is_timekeeping)
            ok = scan_record_start(scan, bytes, tolerance, err);
        if (ok)
            scan_annotations(scan, bytes, bytes + size);
    }
    memory_free(bytes);
    return ok;
}

bool edf_read_events(Edf *edf, const Input *input, const char *encoding, json_t *events,
                     Error *err) {
    AnnotationScan scan = {.edf = edf, .events = events, .encoding = encoding};
    bool is_timekeeping = edf->record_seconds > 0 || !edf->has_data;
    for (const EdfSignal *signal = edf->signals; signal < edf->signals + edf->signal_count;
         signal++) {
        if (!signal->has_annotations)
            continue;
        if (!scan_signal(&scan, input, signal, is_timekeeping, err))
            return false;
        is_timekeeping = false;
    }
    edf->start_time += scan.origin;
    for (const EdfSignal *signal = edf->signals; signal < edf->signals + edf->signal_count;
         signal++) {
        if (!signal->has_triggers || signal->samples_per_record == 0 || edf->record_seconds == 0)
            continue;
        if (!edf_read_triggers(edf, input, signal, events, err))
            return false;
    }
    return true;
}

bool edf_read_event_table(const Input *input, const char *encoding, json_t *rows, Error *err) {
    Edf edf = {};
    bool ok = edf_read_header(&edf, input, err);
    if (ok)
        ok = edf_read_events(&edf, input, encoding, rows, err);
    edf_free(&edf);
    for (size_t i = 0; i < json_array_size(rows); i++) {
        json_t *row = json_array_get(rows, i);
        json_object_set_new(row, "unit", json_string("s"));
        if (isfinite(edf.start_time))
            json_object_set_new(row, "start_time", json_real(edf.start_time));
    }
    return ok;
}
