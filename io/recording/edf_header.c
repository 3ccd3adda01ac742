#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <time.h>

#include "core/base/log.h"
#include "core/base/memory.h"
#include "io/recording/edf.h"
#include "io/recording/traces.h"

enum {
    BLOCK_BYTES = 256,
    VARIANT_OFFSET = 192,
    RECORD_COUNT_OFFSET = 236,
    RECORD_SECONDS_OFFSET = 244,
    SIGNAL_COUNT_OFFSET = 252
};

// Each signal field is an array with an element per signal. It starts at its offset times the
// signal count.
enum { LABEL_OFFSET = 0, UNIT_OFFSET = 96, RANGES_OFFSET = 104, SAMPLE_COUNT_OFFSET = 216 };
enum { LABEL_BYTES = 16, NUMBER_BYTES = 8, COUNT_BYTES = 4 };

// Returns NaN if `field` is not a number. Some writers use a decimal comma.
static double parse_number(const void *field, size_t size) {
    char text[NUMBER_BYTES + 1] = "", *end = nullptr;
    memcpy(text, field, size);
    char *comma = strchr(text, ',');
    if (comma)
        *comma = '.';
    const double value = strtod(text, &end);
    return end > text && !end[strspn(end, " ")] && isfinite(value) ? value : NAN;
}

static bool read_signal(Edf *edf, const char *fields, int64_t index, Error *err) {
    EdfSignal *signal = &edf->signals[index];
    const int64_t signal_count = edf->signal_count;
    const char *signal_fields = fields + index * NUMBER_BYTES;
    signal->label = decode_header_text(fields + signal_count * LABEL_OFFSET + index * LABEL_BYTES,
                                       LABEL_BYTES, err);
    signal->unit =
        decode_header_text(signal_fields + signal_count * UNIT_OFFSET, NUMBER_BYTES, err);
    if (!signal->label || !signal->unit)
        return false;
    const char *label = json_string_value(signal->label);
    signal->has_annotations =
        strcmp(label, "EDF Annotations") == 0 || strcmp(label, "BDF Annotations") == 0;
    signal->has_triggers = strcasecmp(label, "Status") == 0 || strcasecmp(label, "Trigger") == 0;

    double ranges[4]; // the physical minimum and maximum, then the digital ones
    for (int i = 0; i < 4; i++)
        ranges[i] = parse_number(signal_fields + signal_count * (RANGES_OFFSET + i * NUMBER_BYTES),
                                 NUMBER_BYTES);
    const double sample_count =
        parse_number(signal_fields + signal_count * SAMPLE_COUNT_OFFSET, NUMBER_BYTES);
    if (!(sample_count >= 0 && sample_count < 1e8 && sample_count == floor(sample_count)) ||
        (!signal->has_annotations && isnan(ranges[0] + ranges[1] + ranges[2] + ranges[3])))
        return fail(err, "is a damaged EDF file: the header of signal %" PRId64 " lacks a number",
                    index + 1);
    signal->samples_per_record = (int64_t)sample_count, signal->offset = edf->record_bytes;
    edf->record_bytes += signal->samples_per_record * edf->sample_bytes;

    signal->gain = (ranges[1] - ranges[0]) / (ranges[3] - ranges[2]);
    signal->physical_offset = ranges[0] - ranges[2] * signal->gain;
    if (!isnormal(signal->gain) && !signal->has_annotations) {
        signal->is_uncalibrated = true;
        signal->gain = 1, signal->physical_offset = 0;
        json_string_set(signal->unit, "");
    }
    return true;
}

// A recorder writes the count last, if at all.
static bool count_records(Edf *edf, const Input *input, Error *err) {
    const double declared_count = parse_number(input->head + RECORD_COUNT_OFFSET, NUMBER_BYTES);
    const int64_t bytes = input->size - edf->header_bytes;
    edf->record_count = bytes / edf->record_bytes;
    if (edf->record_count == 0 ||
        (declared_count > (double)edf->record_count && bytes % edf->record_bytes))
        return fail(err, "is truncated: it ends inside record %" PRId64 " of %.0f",
                    edf->record_count + 1, fmax(1, declared_count));
    if (declared_count > (double)edf->record_count)
        log_warning("%s: its header counts %.0f records, but it ends after %" PRId64, input->name,
                    declared_count, edf->record_count);
    return true;
}

// Returns NaN for a malformed date, and for 01.01.85 00.00.00, which anonymised files have.
static double parse_start_time(const Input *input) {
    enum { DATE_OFFSET = 168, FIRST_YEAR = 85 };
    char text[sizeof "dd.mm.yy hh.mm.ss"] = "";
    memcpy(text, input->head + DATE_OFFSET, NUMBER_BYTES);
    text[NUMBER_BYTES] = ' ';
    memcpy(text + NUMBER_BYTES + 1, input->head + DATE_OFFSET + NUMBER_BYTES, NUMBER_BYTES);
    for (char *letter = text; *letter; letter++)
        if (strchr(":-/", *letter))
            *letter = '.';
    struct tm date = {};
    if (strcmp(text, "01.01.85 00.00.00") == 0 || !strptime(text, "%d.%m.%y %H.%M.%S", &date))
        return NAN;
    if (date.tm_year < FIRST_YEAR)
        date.tm_year += 100;
    return (double)timegm(&date);
}

bool edf_read_header(Edf *edf, const Input *input, Error *err) {
    const double signal_count = parse_number(input->head + SIGNAL_COUNT_OFFSET, COUNT_BYTES);
    *edf = (Edf){.sample_bytes = input->head[0] == 0xff ? 3 : 2,
                 .is_discontinuous = input_has_magic(input, VARIANT_OFFSET + 1, "DF+D"),
                 .start_time = parse_start_time(input),
                 .record_seconds = parse_number(input->head + RECORD_SECONDS_OFFSET, NUMBER_BYTES)};
    if (input->size >= BLOCK_BYTES &&
        !(signal_count >= 1 && signal_count < 1e4 && edf->record_seconds >= 0))
        return fail(err, "is a damaged EDF file: its header gives no count of signals, or no "
                         "length of a record");
    if (input->size < BLOCK_BYTES || (double)input->size < (signal_count + 1) * BLOCK_BYTES)
        return fail(err, "is truncated: it ends inside its header");
    edf->signals = memory_alloc_zeroed((int64_t)signal_count, sizeof *edf->signals, err);
    char *fields = edf->signals ? memory_alloc((int64_t)signal_count, BLOCK_BYTES, err) : nullptr;
    edf->signal_count = fields ? (int64_t)signal_count : 0;
    edf->header_bytes = (edf->signal_count + 1) * BLOCK_BYTES;
    bool ok =
        fields && input_read(input, BLOCK_BYTES, fields, edf->signal_count * BLOCK_BYTES, err);
    for (int64_t i = 0; ok && i < edf->signal_count; i++) {
        ok = read_signal(edf, fields, i, err);
        edf->has_data |= !edf->signals[i].has_annotations && edf->signals[i].samples_per_record > 0;
    }
    memory_free(fields);
    if (!ok)
        return false;
    if (edf->record_bytes == 0)
        return fail(err, "is a damaged EDF file: its records hold no samples");
    if (edf->record_seconds < 1e-9)
        edf->record_seconds = 0;
    return count_records(edf, input, err);
}

bool edf_read_signal_bytes(const Edf *edf, const Input *input, const EdfSignal *signal,
                           int64_t record, void *bytes, Error *err) {
    const int64_t offset = edf->header_bytes + record * edf->record_bytes + signal->offset;
    return input_read(input, offset, bytes, signal->samples_per_record * edf->sample_bytes, err);
}

void edf_free(Edf *edf) {
    for (int64_t i = 0; i < edf->signal_count; i++)
        json_decref(edf->signals[i].label), json_decref(edf->signals[i].unit);
    memory_free(edf->signals);
    memory_free(edf->record_starts);
}
