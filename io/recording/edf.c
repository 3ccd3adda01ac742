// The signals of an EDF or BDF file, as a stream of physical values.
#include "io/recording/edf.h"

#include <ctype.h>
#include <math.h>
#include <string.h>

#include "core/base/log.h"
#include "core/base/memory.h"
#include "core/base/numbers.h"
#include "core/data/lazy/stream.h"
#include "io/recording/traces.h"

typedef struct {
    Stream stream;
    Input input;
    Edf edf;
    Selection selection; // channel indices refer to all signals of the file
    int64_t position;    // of the next sample, counting gaps
    int64_t samples_per_record;
    char *buffer; // holds `capacity` records
    int64_t capacity, first_buffered_record, buffered_count;
} Decoder;

static void decode_samples(const char *stored, int sample_bytes, const EdfSignal *signal,
                           float *out, int64_t count) {
    const double gain = signal->gain, physical_offset = signal->physical_offset;
    for (int64_t i = 0; sample_bytes == 2 && i < count; i++) {
        int16_t sample = 0;
        memcpy(&sample, stored + 2 * i, sizeof sample);
        out[i] = (float)(sample * gain + physical_offset);
    }
    for (int64_t i = 0; sample_bytes == 3 && i < count; i++) {
        int32_t word = 0; // includes one byte of the following data
        memcpy(&word, stored + 3 * i, sizeof word);
        out[i] = (float)((((word & 0xffffff) ^ 0x800000) - 0x800000) * gain + physical_offset);
    }
}

// The position of the first sample of `record`.
static int64_t locate_record(const Decoder *self, int64_t record) {
    const Edf *edf = &self->edf;
    if (!edf->record_starts)
        return record * self->samples_per_record;
    // Rounding only the sum of the gaps keeps adjacent records adjacent.
    const double gap_records = edf->record_starts[record] / edf->record_seconds - (double)record;
    return record * self->samples_per_record +
           llround(gap_records * (double)self->samples_per_record + 1e-3);
}

// The first record that ends after `position`; the record count if there is none.
static int64_t find_record(const Decoder *self, int64_t position) {
    if (!self->edf.record_starts)
        return min64(position / self->samples_per_record, self->edf.record_count);
    int64_t low = 0;
    int64_t high = self->edf.record_count;
    while (low < high) {
        const int64_t middle = low + (high - low) / 2;
        if (locate_record(self, middle) + self->samples_per_record <= position)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

// Returns the bytes of `record` in the buffer; nullptr on failure.
static const char *load_record(Decoder *self, int64_t record, Error *err) {
    const Edf *edf = &self->edf;
    if (record < self->first_buffered_record ||
        record >= self->first_buffered_record + self->buffered_count) {
        self->first_buffered_record = record;
        self->buffered_count = min64(self->capacity, edf->record_count - record);
        if (!input_read(&self->input, edf->header_bytes + record * edf->record_bytes, self->buffer,
                        self->buffered_count * edf->record_bytes, err))
            return nullptr;
    }
    return self->buffer + (record - self->first_buffered_record) * edf->record_bytes;
}

static void fill_gap(float *out, int64_t row_count, int64_t stride, int64_t count) {
    for (int64_t row = 0; row < row_count; row++)
        for (int64_t i = 0; i < count; i++)
            out[row * stride + i] = NAN;
}

static bool decoder_read(Stream *stream, void *out, int64_t stride, int64_t requested,
                         int64_t *count, Error *err) {
    Decoder *self = (Decoder *)stream;
    const Edf *edf = &self->edf;
    for (*count = 0; *count < requested;) {
        const int64_t record = find_record(self, self->position);
        if (record == edf->record_count)
            break;
        float *destination = (float *)out + *count;
        const int64_t offset = self->position - locate_record(self, record);
        const int64_t available = offset < 0 ? -offset : self->samples_per_record - offset;
        const int64_t length = min64(available, requested - *count);
        *count += length;
        self->position += length;
        if (offset < 0) {
            fill_gap(destination, self->selection.channel_count, stride, length);
            continue;
        }
        const char *stored = load_record(self, record, err);
        if (!stored)
            return false;
        for (int64_t row = 0; row < self->selection.channel_count; row++) {
            const EdfSignal *signal = &edf->signals[self->selection.channels[row]];
            decode_samples(stored + signal->offset + offset * edf->sample_bytes, edf->sample_bytes,
                           signal, destination + row * stride, length);
        }
    }
    return true;
}

static bool decoder_seek(Stream *stream, int64_t position, Error *err) {
    (void)err;
    ((Decoder *)stream)->position = position;
    return true;
}

static void decoder_destroy(Stream *stream) {
    Decoder *self = (Decoder *)stream;
    edf_free(&self->edf);
    input_close(&self->input);
    memory_free(self->selection.channels), memory_free(self->buffer);
    memory_free(self);
}

static bool is_trace(const EdfSignal *signal) {
    return !signal->has_annotations && signal->samples_per_record > 0;
}

static Array *select_signals(Decoder *self, const ReadOptions *options, Dataset *dataset,
                             Error *err) {
    const Edf *edf = &self->edf;
    Trace *traces = memory_alloc(edf->signal_count, sizeof *traces, err);
    if (!traces)
        return nullptr;
    const double record_seconds = edf->record_seconds > 0 ? edf->record_seconds : 1;
    int64_t trace_count = 0;
    for (const EdfSignal *signal = edf->signals; signal < edf->signals + edf->signal_count;
         signal++)
        if (is_trace(signal))
            traces[trace_count++] =
                (Trace){.name = signal->label,
                        .rate = unit_round((double)signal->samples_per_record / record_seconds),
                        .has_triggers = signal->has_triggers};
    Array *array =
        traces_select(traces, trace_count, &self->input, options, dataset, &self->selection, err);
    memory_free(traces);
    for (int64_t i = 0; array && i < self->selection.channel_count; i++)
        for (int64_t signal = 0, *channel = &self->selection.channels[i]; signal <= *channel;
             signal++)
            *channel += !is_trace(&edf->signals[signal]);
    return array;
}

static bool describe_signals(const Decoder *self, Array *array, Error *err) {
    const EdfSignal *first = &self->edf.signals[self->selection.channels[0]];
    bool has_common_unit = true;
    for (int64_t i = 0; i < self->selection.channel_count; i++) {
        const EdfSignal *signal = &self->edf.signals[self->selection.channels[i]];
        has_common_unit &=
            json_equal(signal->unit, first->unit) && json_string_length(first->unit) < MAX_UNIT;
        if (signal->is_uncalibrated)
            log_warning("%s: %s has an empty range in the header, so its values are read as stored",
                        self->input.name, json_string_value(signal->label));
        if (signal->samples_per_record != first->samples_per_record)
            return fail(err, "its channels differ slightly in rate; choose one with --channel");
    }
    unit_set(array->axes.values.unit, has_common_unit ? json_string_value(first->unit) : "");
    return true;
}

// Without a record duration, the time axis counts samples and events have no position, unless --fs
// gives the rate.
static bool read_timeline(Decoder *self, const ReadOptions *options, Dataset *dataset, Error *err) {
    Edf *edf = &self->edf;
    Array *array = dataset_get_main(dataset);
    const int time_index = array->shape.ndim - 1;
    self->samples_per_record = edf->signals[self->selection.channels[0]].samples_per_record;
    if (edf->record_seconds == 0) {
        array->axes.items[time_index] = make_time_axis(options->grid_rate, "s");
        if (options->grid_rate > 0)
            edf->record_seconds = (double)self->samples_per_record / options->grid_rate;
    }
    json_t *events = dataset_adopt_json(dataset, json_array());
    if (edf->record_seconds > 0 &&
        !edf_read_events(edf, &self->input, options->encoding, events, err))
        return false;
    dataset->source.events = json_array_size(events) ? events : nullptr;
    array->shape.size[time_index] =
        locate_record(self, edf->record_count - 1) + self->samples_per_record;
    return true;
}

// Stores the fields for matching with another input: the start time, and each channel's unit if
// they differ.
static void retain_header(const Decoder *self, Dataset *dataset) {
    json_t *header = json_object();
    if (isfinite(self->edf.start_time))
        json_object_set_new(header, "start_time", json_real(self->edf.start_time));
    if (!dataset_get_main(dataset)->axes.values.unit[0]) {
        json_t *units = json_object();
        for (int64_t i = 0; i < self->selection.channel_count; i++) {
            const EdfSignal *signal = &self->edf.signals[self->selection.channels[i]];
            json_object_set(units, json_string_value(signal->label), signal->unit);
        }
        json_object_set_new(header, "units", units);
    }
    dataset->source.header = dataset_adopt_json(dataset, json_pack("{so}", "edf", header));
}

static bool open_decoder(Decoder *self, Input *input, const ReadOptions *options, Dataset *dataset,
                         Error *err) {
    enum { BUFFER_BYTES = 1 << 18 };
    if (!input_copy(&self->input, input, err))
        return false;
    if (!edf_read_header(&self->edf, input, err))
        return false;
    if (!self->edf.has_data)
        return fail(err, "holds no signal, only annotations; give it to cut --at");
    Array *array = select_signals(self, options, dataset, err);
    if (!array)
        return false;
    if (!describe_signals(self, array, err))
        return false;
    if (!read_timeline(self, options, dataset, err))
        return false;
    retain_header(self, dataset);
    self->capacity = ceil_div(BUFFER_BYTES, self->edf.record_bytes);
    self->buffer = memory_alloc_zeroed(self->capacity * self->edf.record_bytes + 1, 1, err);
    return self->buffer != nullptr;
}

static bool edf_read(Input *input, const ReadOptions *options, Dataset *dataset, Error *err) {
    Decoder *self = memory_alloc_zeroed(1, sizeof *self, err);
    if (!self)
        return false;
    self->stream = (Stream){.read = decoder_read, .seek = decoder_seek, .destroy = decoder_destroy};
    const bool ok = open_decoder(self, input, options, dataset, err);
    return stream_attach(&self->stream, ok ? dataset_get_main(dataset) : nullptr);
}

// Text columns may also begin with a 0 and spaces, but they have line breaks or no letters.
static bool is_edf(const Input *input) {
    enum { FIXED_BYTES = 256 };
    const unsigned char *head = input->head;
    bool has_letter = false;
    for (int i = 0; i < 2 * FIXED_BYTES; i++)
        has_letter |= isalpha(head[i]) && tolower(head[i]) != 'e';
    const bool has_version_field = head[0] == '0' && (input_has_magic(input, 1, "       ") ||
                                                      memcmp(head + 1, "\0\0\0\0\0\0\0", 7) == 0);
    return input_has_magic(input, 0,
                           "\xff"
                           "BIOSEMI") ||
           (has_version_field && input->size >= FIXED_BYTES && !memchr(head, '\n', FIXED_BYTES) &&
            has_letter);
}

const Format edf_format = {
    .name = "edf",
    .extensions = (const char *const[]){"edf", "bdf", nullptr},
    .probe = is_edf,
    .read = edf_read,
};
