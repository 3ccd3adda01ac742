#include "io/csv/events/event_columns.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

#include "core/base/numbers.h"
#include "io/csv/syntax/column_names.h"
#include "io/csv/syntax/lines.h"
#include "io/file/encoding.h"

typedef struct {
    const char *key;
    FieldKind kind;
    const char *const names[12]; // in lower case, with no spaces or underscores
} Field;

// The names are those of gsig, Raven, BIDS, MNE and crowsetta, and common ones in spreadsheets.
static const Field fields[] = {
    {"begin",
     FIELD_TIME,
     {"begin", "begintime", "start", "starttime", "onset", "onsettime", "tmin"}},
    {"end", FIELD_TIME, {"end", "endtime", "stop", "stoptime", "finish", "tmax"}},
    {"offset", FIELD_TIME, {"offset", "offsettime"}},
    {"time", FIELD_TIME, {"time", "timestamp"}},
    {"duration", FIELD_TIME, {"duration", "dur"}},
    {"file_offset", FIELD_TIME, {"fileoffset"}},
    {"low", FIELD_FREQUENCY, {"low", "lowfreq"}},
    {"high", FIELD_FREQUENCY, {"high", "highfreq"}},
    {"label", FIELD_TEXT, {"label", "annotation", "trialtype", "description"}},
    {"file", FIELD_TEXT, {"file", "filename", "beginfile", "beginpath", "notatedpath"}},
    {"x", FIELD_POSITION, {"x"}},
    {"y", FIELD_POSITION, {"y"}},
    {"freq", FIELD_POSITION, {"freq"}},
    {"index", FIELD_POSITION, {"index"}},
    {"selection", FIELD_POSITION, {"selection"}},
};

static const Field *find_field(Span name) {
    char letters[MAX_NAME];
    int count = 0;
    for (; name.begin < name.end && count < MAX_NAME; name.begin++)
        if (!strchr(" _.-", *name.begin))
            letters[count++] = *name.begin;
    for (int i = 0; i < COUNT_OF(fields); i++)
        if (span_matches_any((Span){letters, letters + count}, fields[i].names))
            return &fields[i];
    return nullptr;
}

static bool is_sample_unit(Span unit) {
    return span_equals_ignoring_case(unit, "sample") || span_equals_ignoring_case(unit, "samples");
}

// Splits "onset (ms)", "onset_ms" or "OnsetMs" into a name and a unit.
static Span strip_unit(Span *name) {
    for (const char *cursor = name->begin; cursor < name->end; cursor++) {
        const Span rest = {cursor, name->end};
        const Span stem = {name->begin, cursor};
        if (!find_field(stem))
            continue;
        if (span_starts_with(rest, " in ") &&
            is_time_unit((Span){cursor + strlen(" in "), rest.end})) {
            *name = stem;
            return (Span){cursor + strlen(" in "), rest.end};
        }
        if (strchr("([", *cursor) && strchr(")]", rest.end[-1]) && span_length(rest) > 2) {
            *name = stem;
            return span_trim((Span){rest.begin + 1, rest.end - 1});
        }
        const Span word = {cursor + (*cursor == '/'), name->end};
        const bool begins_word =
            strchr(" _.", cursor[-1]) || isupper((unsigned char)*cursor) || *cursor == '/';
        if (begins_word &&
            (is_time_unit(word) || is_sample_unit(word) || span_equals_ignoring_case(word, "hz") ||
             span_equals_ignoring_case(word, "khz"))) {
            *name = stem;
            return word;
        }
    }
    return (Span){};
}

static void set_time_unit(EventColumn *column, Span unit) {
    const Unit *known_unit = time_unit_find_by_name(unit);
    if (known_unit) {
        unit_set(column->unit, known_unit->base_unit);
        column->divisor = known_unit->per_unit;
    } else if (is_sample_unit(unit)) {
        unit_set(column->unit, "samples");
    } else if (!span_contains(unit, ':')) { // "(hh:mm:ss)" describes the notation
        unit_set(column->unit, "?");
        unit_set_if_valid(column->unit, unit.begin, span_length(unit));
    }
}

EventColumn event_column_parse(Span name, Span declared_unit) {
    EventColumn column = {.divisor = 1};
    Span stem = name;
    Span unit = strip_unit(&stem);
    if (span_length(unit) == 0)
        unit = declared_unit;
    const Field *field = find_field(stem);
    const bool is_measured_position =
        field && field->kind == FIELD_POSITION && stem.end != name.end;
    if (!field || is_measured_position) {
        snprintf(column.key, sizeof column.key, "%.*s", (int)span_length(name), name.begin);
        for (char *character = column.key; *character; character++)
            *character = (char)tolower((unsigned char)*character);
        return column;
    }
    snprintf(column.key, sizeof column.key, "%s", field->key);
    column.kind = field->kind;
    column.is_alias = !span_equals_ignoring_case(name, field->key);
    column.implies_seconds = span_equals_ignoring_case(name, "onset");
    if (field->kind == FIELD_TIME && span_length(unit) > 0)
        set_time_unit(&column, unit);
    if (field->kind == FIELD_FREQUENCY && span_equals_ignoring_case(unit, "khz"))
        column.divisor = 1e-3;
    return column;
}
