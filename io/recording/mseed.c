// Reads miniSEED through libmseed: records of any traces in any order, aligned on one time grid.
#include "io/recording/mseed.h"

#include <errno.h>
#include <inttypes.h>
#include <libmseed.h>
#include <math.h>
#include <string.h>
#include <sys/mman.h>

#include "core/base/library.h"
#include "core/base/log.h"
#include "core/base/memory.h"
#include "core/base/numbers.h"
#include "core/data/array/reals.h"
#include "io/recording/mseed_timeline.h"
#include "io/recording/seed_blocks.h"
#include "io/recording/traces.h"

#define FUNCTIONS(X) X(ms_loginit) X(msr_parse) X(msr_free)
#define SYMBOL(name) FUNCTION_SYMBOL(mseed, name)

static struct {
    FUNCTIONS(FUNCTION_MEMBER)
} mseed;

// libmseed reports a failed check of Steim's last sample only to a global callback that has no user
// data. The flag is cleared before each record.
static thread_local bool has_integrity_error;

// NOLINTNEXTLINE(readability-non-const-parameter): libmseed's signature
static void handle_message(char *message) {
    has_integrity_error |= strstr(message, "integrity") != nullptr;
}

static void initialize_library(void) {
    mseed.ms_loginit(handle_message, nullptr, handle_message, nullptr);
}

static Library library = {.id = LIBRARY_MSEED,
                          .symbols = (const Symbol[]){FUNCTIONS(SYMBOL){}},
                          .prepare = initialize_library};

enum { MAX_TRACES = 4096, MAX_GROWTH_FACTOR = 1000, ID_BYTES = 48 };
enum { MAX_ROUNDING_SAMPLES = 2 }; // Rounding the starts of traces can trim one at each end.

typedef struct {
    const Input *input;
    char *bytes;
    MSRecord *parsed;
    MseedRecord *records;
    int64_t record_count, trace_count;
    char ids[MAX_TRACES][ID_BYTES];
    Trace traces[MAX_TRACES];
    Selection selection;
} MseedReader;

static bool parse_record(MseedReader *self, int64_t offset, bool decodes_samples, Error *err) {
    const int64_t remaining_bytes = self->input->size - offset;
    has_integrity_error = false;
    int status = 1; // A positive status is the number of bytes that are missing.
    if (remaining_bytes >= MINRECLEN)
        status = mseed.msr_parse(self->bytes + offset, (int)min64(remaining_bytes, MAXRECLEN),
                                 &self->parsed, -1, (flag)decodes_samples, 0);
    // Without blockette 1000, a record ends at the next header, or else with the file.
    const bool may_be_last_record = remaining_bytes >= MINRECLEN && remaining_bytes <= MAXRECLEN &&
                                    !(remaining_bytes & (remaining_bytes - 1));
    if (status > 0 && may_be_last_record) {
        status = mseed.msr_parse(self->bytes + offset, (int)remaining_bytes, &self->parsed,
                                 (int)remaining_bytes, 0, 0);
        if (status != 0 || self->parsed->Blkt1000)
            status = 1;
        else if (decodes_samples)
            status = mseed.msr_parse(self->bytes + offset, (int)remaining_bytes, &self->parsed,
                                     (int)remaining_bytes, 1, 0);
    }
    if (status > 0)
        return fail(err, "is truncated: it ends inside the record at byte %" PRId64, offset);
    return (status == 0 && !has_integrity_error) ||
           fail(err, "is damaged: cannot decode the record at byte %" PRId64, offset);
}

static bool add_record(MseedReader *self, int64_t offset, Error *err) {
    const MSRecord *parsed = self->parsed;
    char id[ID_BYTES];
    snprintf(id, sizeof id, "%s.%s.%s.%s", parsed->network, parsed->station, parsed->location,
             parsed->channel);
    int64_t trace = self->record_count ? self->records[self->record_count - 1].trace : 0;
    if (strcmp(self->ids[trace], id) != 0)
        for (trace = 0; trace < self->trace_count && strcmp(self->ids[trace], id) != 0;)
            trace++;
    if (trace == MAX_TRACES)
        return fail(err, "holds more than %d traces", MAX_TRACES);
    if (trace == self->trace_count)
        memcpy(self->ids[self->trace_count++], id, sizeof id),
            self->traces[trace].rate = parsed->samprate;
    if (fabs(parsed->samprate / self->traces[trace].rate - 1) > 1e-4)
        return fail(err, "%s changes its rate from %g to %g Hz; split the file", id,
                    self->traces[trace].rate, parsed->samprate);
    const int code = (unsigned char)parsed->encoding;
    self->records[self->record_count++] = (MseedRecord){
        offset, trace, parsed->starttime, parsed->samplecnt,
        .dtype = code == DE_FLOAT64 ? DTYPE_F64
                 : code == DE_FLOAT32 || (code >= DE_GEOSCOPE24 && code <= DE_GEOSCOPE164)
                     ? DTYPE_F32
                     : DTYPE_I32};
    return true;
}

// Records of text, such as logs, have no rate.
static bool has_samples(const MSRecord *record) {
    return record->samplecnt > 0 && isnormal(record->samprate) && record->samprate > 0 &&
           record->encoding != DE_ASCII;
}

// Skips noise records, padding, and the control headers of a full SEED volume.
static bool list_records(MseedReader *self, Error *err) {
    const int64_t size = self->input->size;
    self->records = memory_alloc(size / MINRECLEN + 1, sizeof *self->records, err);
    if (!self->records)
        return false;
    bool is_in_volume = false;
    for (int64_t offset = 0; offset < size;) {
        const unsigned char *block = (const unsigned char *)self->bytes + offset;
        if (size - offset >= SEED_BLOCK_BYTES && !seed_is_data_header(block)) {
            is_in_volume |= seed_is_volume_header(block);
            if (seed_is_blank(block) || (is_in_volume && seed_is_text(block))) {
                offset += SEED_BLOCK_BYTES;
                continue;
            }
        }
        if (!parse_record(self, offset, false, err))
            return false;
        if (has_samples(self->parsed) && !add_record(self, offset, err))
            return false;
        offset += self->parsed->reclen;
    }
    return self->record_count > 0 || fail(err, "holds no samples");
}

static bool is_selected(const MseedReader *self, int64_t trace) {
    for (int64_t row = 0; row < self->selection.channel_count; row++)
        if (self->selection.channels[row] == trace)
            return true;
    return false;
}

static void drop_unselected_traces(MseedReader *self) {
    int64_t count = 0;
    for (int64_t i = 0; i < self->record_count; i++)
        if (is_selected(self, self->records[i].trace))
            self->records[count++] = self->records[i];
    self->record_count = count;
}

// The samples of a record that lie on the grid: [first, end). Those before `overlap_end` are also
// in an earlier record of its trace.
typedef struct {
    int64_t previous_end; // of those earlier records
    int64_t first, overlap_end, end;
} Extent;

// `extent` is that of the previous record, and becomes that of record `index`.
static void advance_extent(const MseedReader *self, int64_t index, int64_t length, Extent *extent) {
    const MseedRecord *record = &self->records[index];
    const bool begins_trace = index == 0 || record[-1].trace != record->trace;
    extent->previous_end = begins_trace ? 0 : max64(extent->previous_end, extent->end);
    extent->first = min64(max64(record->position, 0), length);
    extent->end = min64(max64(record->position + record->sample_count, 0), length);
    extent->overlap_end = max64(extent->first, min64(extent->previous_end, extent->end));
}

// Sets the array's type, and whether some of its samples may be missing.
static bool inspect_coverage(const MseedReader *self, bool allows_missing, Array *array,
                             bool *needs_nan, Error *err) {
    const Axis *time = axes_get_from_end(&array->axes, 0);
    const int64_t length = shape_get_last_size(&array->shape);
    int64_t sample_count = 0;
    Extent extent = {};
    array->dtype = self->records->dtype;
    for (int64_t i = 0; i < self->record_count; i++) {
        const MseedRecord *record = &self->records[i];
        advance_extent(self, i, length, &extent);
        const bool has_gap = extent.first > extent.previous_end;
        if (has_gap && !allows_missing)
            return fail(
                err, "%s has a gap from %.15g to %.15g s; use --missing interpolate, zero or keep",
                self->ids[record->trace], axis_get_coordinate(time, (double)extent.previous_end),
                axis_get_coordinate(time, (double)extent.first));
        const bool ends_trace = i + 1 == self->record_count || record[1].trace != record->trace;
        *needs_nan |= has_gap || (allows_missing && extent.overlap_end > extent.first);
        *needs_nan |= ends_trace && max64(extent.previous_end, extent.end) < length;
        sample_count += record->sample_count;
        if (record->dtype != array->dtype)
            array->dtype = DTYPE_F64;
    }
    if (length / MAX_GROWTH_FACTOR > sample_count)
        return fail(err,
                    "its %" PRId64 " samples are spread over %.3g s, nearly all gaps; split the "
                    "file, or choose with --channel",
                    sample_count, (double)length / time->rate);
    if (*needs_nan)
        array->dtype = precision_get_real_dtype(dtype_get_precision(array->dtype));
    return true;
}

// Copies the decoded `record` into `row`. A sample on which two records disagree is missing.
static bool copy_samples(const MseedReader *self, const MseedRecord *record, const Extent *extent,
                         bool allows_missing, Array *array, int64_t row, Error *err) {
    const size_t size = dtype_get_size(array->dtype);
    char *row_data = (char *)array->data + row * shape_get_last_size(&array->shape) * size;
    const char *samples = self->parsed->datasamples;
    const size_t stored_size = dtype_get_size(record->dtype);
    for (int64_t i = extent->first; i < extent->overlap_end; i++) {
        double storage = 0; // It holds one sample of any type.
        dtype_convert(&storage, array->dtype, samples + (i - record->position) * stored_size,
                      record->dtype, 1);
        if (memcmp((const char *)&storage, row_data + i * size, size) == 0)
            continue;
        if (!allows_missing)
            return fail(err,
                        "%s has overlapping records that disagree at %.15g s; use --missing "
                        "interpolate, zero or keep",
                        self->ids[record->trace],
                        axis_get_coordinate(axes_get_from_end(&array->axes, 0), (double)i));
        real_set(row_data, dtype_get_precision(array->dtype), i, NAN);
    }
    dtype_convert(row_data + extent->overlap_end * size, array->dtype,
                  samples + (extent->overlap_end - record->position) * stored_size, record->dtype,
                  extent->end - extent->overlap_end);
    return true;
}

static bool fill_array(MseedReader *self, bool allows_missing, Array *array, Error *err) {
    bool needs_nan = false;
    if (!inspect_coverage(self, allows_missing, array, &needs_nan, err))
        return false;
    if (!array_alloc(array, err))
        return false;
    for (int64_t i = 0, count = array_get_element_count(array); needs_nan && i < count; i++)
        real_set(array->data, dtype_get_precision(array->dtype), i, NAN);
    Extent extent = {};
    for (int64_t i = 0; i < self->record_count; i++) {
        const MseedRecord *record = &self->records[i];
        advance_extent(self, i, shape_get_last_size(&array->shape), &extent);
        if (extent.first == extent.end)
            continue;
        if (!parse_record(self, record->offset, true, err))
            return false;
        if (self->parsed->numsamples != record->sample_count)
            return fail(err, "is damaged: the record at byte %" PRId64 " lacks samples",
                        record->offset);
        for (int64_t row = 0; row < self->selection.channel_count; row++) {
            if (self->selection.channels[row] != record->trace)
                continue;
            if (!copy_samples(self, record, &extent, allows_missing, array, row, err))
                return false;
        }
    }
    return true;
}

static Array *select_traces(MseedReader *self, const ReadOptions *options, Dataset *dataset,
                            Error *err) {
    json_t *names = dataset_adopt_json(dataset, json_array());
    for (int64_t i = 0; i < self->trace_count; i++) {
        self->traces[i].name = decode_header_text(self->ids[i], ID_BYTES, err);
        if (!self->traces[i].name)
            return nullptr;
        json_array_append_new(names, self->traces[i].name);
    }
    return traces_select(self->traces, self->trace_count, self->input, options, dataset,
                         &self->selection, err);
}

static bool read_traces(MseedReader *self, const ReadOptions *options, Dataset *dataset,
                        Error *err) {
    Array *array = select_traces(self, options, dataset, err);
    if (!array)
        return false;
    drop_unselected_traces(self);
    Axis *time = &array->axes.items[array->shape.ndim - 1];
    MseedGrid grid = mseed_position_records(self->records, self->record_count, time->rate,
                                            options->has_missing_policy);
    if (grid.length <= 0 && options->is_listing) // gsig info still lists the traces.
        grid = mseed_position_records(self->records, self->record_count, time->rate, true);
    if (grid.length <= 0)
        return fail(err, "its traces share no time; choose some with --channel, or pad them with "
                         "--missing keep or zero");
    const int64_t trimmed_count = grid.union_length - grid.length;
    if (trimmed_count > MAX_ROUNDING_SAMPLES)
        log_warning(
            "%s: its traces share %.10g of its %.10g s; --missing keep or zero pads them instead",
            self->input->name, (double)grid.length / grid.rate,
            (double)grid.union_length / grid.rate);
    time->start = grid.start;
    time->rate = grid.rate;
    array->shape.size[array->shape.ndim - 1] = grid.length;
    return fill_array(self, options->allows_missing, array, err);
}

bool mseed_read(Input *input, const ReadOptions *options, Dataset *dataset, Error *err) {
    MseedReader *self =
        library_load(&library, err) ? memory_alloc_zeroed(1, sizeof *self, err) : nullptr;
    if (!self)
        return false;
    self->input = input;
    self->bytes = mmap(nullptr, input->size, PROT_READ | PROT_WRITE, MAP_PRIVATE, input->fd, 0);
    const bool ok = (self->bytes != MAP_FAILED || fail(err, "cannot read: %s", strerror(errno))) &&
                    list_records(self, err) && read_traces(self, options, dataset, err);
    if (self->bytes != MAP_FAILED)
        munmap(self->bytes, input->size);
    mseed.msr_free(&self->parsed);
    memory_free(self->records), memory_free(self->selection.channels);
    memory_free(self);
    return ok;
}
