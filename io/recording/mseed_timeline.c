#include "io/recording/mseed_timeline.h"

#include <math.h>
#include <stdlib.h>

#include "core/base/numbers.h"

constexpr double microseconds_per_second = 1e6;
constexpr double max_position = 0x1p60;

static int compare_records(const void *first, const void *second) {
    const MseedRecord *a = first;
    const MseedRecord *b = second;
    int64_t order = a->trace - b->trace;
    if (order == 0)
        order = a->start - b->start;
    if (order == 0)
        order = a->offset - b->offset;
    return (order > 0) - (order < 0);
}

static bool begins_trace(const MseedRecord *records, int64_t index) {
    return index == 0 || records[index - 1].trace != records[index].trace;
}

static double count_samples(int64_t microseconds, double rate) {
    return (double)microseconds * rate / microseconds_per_second;
}

// Whether record `index` starts within half a sample of the end of the previous one.
static bool is_contiguous(const MseedRecord *records, int64_t index, double rate) {
    if (begins_trace(records, index))
        return false;
    const MseedRecord *previous = &records[index - 1];
    const double distance = count_samples(records[index].start - previous->start, rate);
    return fabs(distance - (double)previous->sample_count) <= 0.5;
}

// The mean rate of the contiguous records, by their timestamps.
static double measure_rate(const MseedRecord *records, int64_t count, double nominal_rate) {
    double sample_count = 0;
    double microseconds = 0;
    for (int64_t i = 1; i < count; i++) {
        if (!is_contiguous(records, i, nominal_rate))
            continue;
        sample_count += (double)records[i - 1].sample_count;
        microseconds += (double)(records[i].start - records[i - 1].start);
    }
    return microseconds > 0 ? sample_count * microseconds_per_second / microseconds : nominal_rate;
}

// A record follows the previous one while their run stays within half a sample of its timestamps.
// Otherwise it starts a new run at its own time. Returns how many runs clock drift alone has split.
static int64_t assign_positions(MseedRecord *records, int64_t count, int64_t origin, double rate) {
    int64_t split_count = 0;
    const MseedRecord *run_start = records;
    for (int64_t i = 0; i < count; i++) {
        MseedRecord *record = &records[i];
        if (!begins_trace(records, i)) {
            record->position = record[-1].position + record[-1].sample_count;
            const double elapsed = count_samples(record->start - run_start->start, rate);
            if (fabs(elapsed - (double)(record->position - run_start->position)) <= 0.5)
                continue;
            split_count += is_contiguous(records, i, rate);
        }
        const double position = count_samples(record->start - origin, rate);
        record->position = llround(fmax(-max_position, fmin(position, max_position)));
        run_start = record;
    }
    return split_count;
}

// The start of the earliest trace, or of the latest.
static int64_t find_origin(const MseedRecord *records, int64_t count, bool is_earliest) {
    int64_t origin = records[0].start;
    for (int64_t i = 1; i < count; i++)
        if (begins_trace(records, i))
            origin = (is_earliest ? min64 : max64)(origin, records[i].start);
    return origin;
}

MseedGrid mseed_position_records(MseedRecord *records, int64_t count, double nominal_rate,
                                 bool spans_union) {
    qsort(records, count, sizeof *records, compare_records);
    const int64_t origin = find_origin(records, count, spans_union);
    MseedGrid grid = {.rate = nominal_rate, .start = (double)origin / microseconds_per_second};
    const int64_t split_count = assign_positions(records, count, origin, nominal_rate);
    if (split_count > 0) {
        const double measured_rate = measure_rate(records, count, nominal_rate);
        if (assign_positions(records, count, origin, measured_rate) == 0)
            grid.rate = measured_rate;
        else
            assign_positions(records, count, origin, nominal_rate);
    }

    int64_t first_position = 0;
    int64_t shared_end = INT64_MAX;
    int64_t union_end = 0;
    int64_t trace_end = INT64_MIN;
    for (int64_t i = 0; i < count; i++) {
        first_position = min64(first_position, records[i].position);
        trace_end = max64(trace_end, records[i].position + records[i].sample_count);
        if (i + 1 < count && !begins_trace(records, i + 1))
            continue;
        shared_end = min64(shared_end, trace_end);
        union_end = max64(union_end, trace_end);
        trace_end = INT64_MIN;
    }
    grid.length = spans_union ? union_end : shared_end;
    grid.union_length = union_end - first_position;
    return grid;
}
