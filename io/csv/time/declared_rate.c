// Parses a sample rate or step that a line above the data declares: "Sampling Rate (Hz):= 1000.00".
#include <ctype.h>
#include <math.h>
#include <string.h>
#include <strings.h>

#include "core/base/numbers.h"
#include "io/csv/numbers/parse.h"
#include "io/csv/syntax/column_names.h"
#include "io/csv/table.h"

// Advances `line` past a rate or step key, ignoring punctuation between its words.
static bool parse_key(Span *line, bool *is_step, bool *needs_unit) {
    static const char *const sample_words[] = {"sample", "sampling", nullptr};
    static const char *const rate_words[] = {"rate", "frequency", "freq", nullptr},
                             *const step_words[] = {"interval", "period", nullptr};
    static const char *const standalone_keys[] = {"fs", "samplerate", "samplingrate", nullptr};
    for (Span previous_word = {}, word; span_length(word = span_consume_word(line)) > 0;
         previous_word = word) {
        const bool follows_sample_word = span_matches_any(previous_word, sample_words);
        // Without a unit of time, these may be a step's number or a difference of temperature.
        *needs_unit = (span_equals_ignoring_case(previous_word, "time") &&
                       span_equals_ignoring_case(word, "step")) ||
                      (span_equals_ignoring_case(previous_word, "delta") &&
                       span_equals_ignoring_case(word, "t")) ||
                      (!previous_word.begin && span_equals_ignoring_case(word, "dt"));
        *is_step = *needs_unit || (follows_sample_word && span_matches_any(word, step_words)) ||
                   (span_equals_ignoring_case(previous_word, "delta") &&
                    span_equals_ignoring_case(word, "x"));
        if (*is_step || (follows_sample_word && span_matches_any(word, rate_words)) ||
            (!previous_word.begin && span_matches_any(word, standalone_keys)))
            return true;
    }
    return false;
}

// Parses a unit after any punctuation. Returns its value in Hz, or minus its value in seconds for a
// time unit. Returns 0 if there is no word, and NaN for an unknown one.
static double parse_unit(Span *text) {
    static const char *const rate_words[] = {
        "Hz", "hertz", "Sa/s", "S/s", "sps", "samples/s", "samples/sec", "samples/second", nullptr};
    while (text->begin < text->end && strchr(" \t:=,;\"()[]_", *text->begin))
        text->begin++;
    Span word = {text->begin, text->begin};
    while (word.end < text->end && (isalpha((unsigned char)*word.end) || *word.end == '/' ||
                                    (unsigned char)*word.end >= 0x80))
        word.end++;
    text->begin = word.end;
    if (span_length(word) == 0 || span_matches_any(word, rate_words))
        return span_length(word) > 0;
    const char *prefix = strchr("kKMG", *word.begin);
    if (prefix && span_matches_any((Span){word.begin + 1, word.end}, rate_words))
        return *prefix == 'G' ? 1e9 : *prefix == 'M' ? 1e6 : 1e3;
    const Unit *time = time_unit_find_by_name(word);
    return time && strcmp(time->base_unit, "s") == 0 ? -1 / time->per_unit : NAN;
}

// Returns the rate in Hz, or 0 if `line` declares none or it is ambiguous.
static double parse_rate(Span line, char decimal) {
    bool is_step = false, needs_unit = false;
    if (!parse_key(&line, &is_step, &needs_unit))
        return 0;
    double unit = parse_unit(&line), value = 0;
    const char *end =
        parse_unit(&line) == 0 ? number_scan(line.begin, line.end, decimal, &value) : nullptr;
    // "1,000" and "1 000" would be read as 1.
    if (!end || (line.end - end > 1 && strchr(", .'", *end) && is_digit(end[1])))
        return 0;
    line.begin = end;
    const double trailing_unit = parse_unit(&line);
    if (needs_unit && unit == 0 && trailing_unit == 0)
        return 0;
    unit = unit != 0 ? unit : trailing_unit != 0 ? trailing_unit : is_step ? -1 : 1;
    const double rate = unit > 0 ? value * unit : -1 / (value * unit);
    return isnormal(rate) && rate > 0 && !(is_step && unit > 0) ? timestamps_round_rate(rate, 1e-12)
                                                                : 0;
}

bool table_find_declared_rate(const Table *table, double *declared_rate, Error *err) {
    enum { MAX_LINES = 200, MAX_LINE_BYTES = 1000 };
    Span line = {};
    double found_rate = 0;
    *declared_rate = 0;
    for (int i = 0; i < MAX_LINES && text_next_line(&table->text, &line) &&
                    line.begin < table->first_row.begin;
         i++) {
        // LabVIEW declares the dimension of its steps, which must be time.
        if (span_starts_with(line, "X_Dimension") &&
            !memmem(line.begin, span_length(line), "Time", 4))
            return true;
        const double rate =
            span_length(line) < MAX_LINE_BYTES ? parse_rate(line, table->number_format.decimal) : 0;
        if (rate > 0 && found_rate > 0 && fabs(rate / found_rate - 1) > 1e-3) {
            if (table->options->grid_rate)
                return true;
            error_set(err, ERROR_FAILURE,
                      "the header gives both %.10g and %.10g Hz; choose with --fs", found_rate,
                      rate);
            return table_locate(table, line, err);
        }
        found_rate = found_rate > 0 ? found_rate : rate;
    }
    *declared_rate = found_rate;
    return true;
}
