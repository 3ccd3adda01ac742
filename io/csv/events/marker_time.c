#include "io/csv/events/marker_time.h"

#include <math.h>

#include "io/csv/numbers/parse.h"
#include "io/csv/syntax/lines.h"

bool marker_format_has_rate(Span format) {
    for (const char *cursor = format.begin; cursor < format.end; cursor++)
        if (is_digit(*cursor))
            return !span_starts_with(format, "ISO");
    return false;
}

// Parses hours:minutes:seconds:frames. Returns NaN if `cell` has another form.
static double parse_timecode(Span cell, double frame_rate) {
    enum { FIELD_COUNT = 4 };
    double fields[FIELD_COUNT];
    const char *cursor = cell.begin;
    for (int i = 0; i < FIELD_COUNT; i++) {
        if (i > 0 && !span_starts_with((Span){cursor, cell.end}, ":"))
            return NAN;
        cursor += i > 0;
        if (cursor == cell.end || !is_digit(*cursor))
            return NAN;
        cursor = number_scan(cursor, cell.end, '.', &fields[i]);
        if (!cursor)
            return NAN;
    }
    if (cursor != cell.end || fields[3] >= frame_rate)
        return NAN;
    return fields[0] * 3600 + fields[1] * 60 + fields[2] + fields[3] / frame_rate;
}

bool marker_time_parse(Span cell, Span format, double *seconds, Error *err) {
    double rate = 0;
    const char *rate_end = number_scan(format.begin, format.end, '.', &rate);
    const Span unit = rate_end ? span_trim((Span){rate_end, format.end}) : format;
    const bool is_sample_count = span_equals_ignoring_case(unit, "Hz");
    // At a fractional frame rate, timecode drifts from real time or drops frame numbers.
    const bool is_timecode = span_equals_ignoring_case(unit, "fps") && rate == floor(rate);
    if (!(rate > 0) || !(is_sample_count || is_timecode))
        return fail(
            err,
            "its Time Format, '%.*s', is not supported; export the markers as decimal or samples",
            SPAN_ARGS(format));
    *seconds = NAN;
    double sample_count = 0;
    if (is_timecode)
        *seconds = parse_timecode(cell, rate);
    else if (number_scan(cell.begin, cell.end, 0, &sample_count) == cell.end)
        *seconds = sample_count / rate;
    if (!isfinite(*seconds))
        return fail(err, "its time '%.*s' is not %s, as its Time Format '%.*s' requires",
                    SPAN_ARGS(cell), is_timecode ? "H:MM:SS:FF" : "a sample count",
                    SPAN_ARGS(format));
    return true;
}
