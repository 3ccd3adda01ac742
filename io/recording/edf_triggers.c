#include "io/recording/edf_triggers.h"

#include <math.h>
#include <string.h>

#include "core/base/memory.h"

// The port has 16 lines. In BDF, the bits above those report the amplifier's state.
enum { STATE_COUNT = 1 << 16, LOW_LINES = 0x00ff, HIGH_LINES = 0xff00 };

// The lines of one code switch within this time of each other, or within one sample.
constexpr double max_skew_seconds = 0.5e-3;

typedef struct {
    const Edf *edf;
    const Input *input;
    const EdfSignal *signal;
    unsigned char *bytes; // of the signal in the current record
} Port;

static int get_state(const Port *port, int64_t index) {
    if (port->edf->sample_bytes == 3)
        return port->bytes[3 * index] | port->bytes[3 * index + 1] << 8;
    // EDF writers scale a trigger channel like any other.
    int16_t stored = 0;
    memcpy(&stored, port->bytes + 2 * index, sizeof stored);
    return (int)(llround(stored * port->signal->gain + port->signal->physical_offset) &
                 (STATE_COUNT - 1));
}

// Unconnected inputs and idle buttons read as high. Unlike a code that is active for most of the
// recording, they leave the low byte clear or never go low.
static int choose_idle_state(const int64_t *histogram, int64_t sample_count) {
    int always_high = STATE_COUNT - 1;
    int majority = 0;
    for (int state = 0; state < STATE_COUNT; state++) {
        if (histogram[state] > 0)
            always_high &= state;
        if (histogram[state] > sample_count / 2)
            majority = state;
    }
    if (majority != 0 && (majority == always_high || (majority & LOW_LINES) == 0))
        return majority;
    return always_high & HIGH_LINES;
}

static bool find_idle_state(const Port *port, int *idle_state, Error *err) {
    const Edf *edf = port->edf;
    int64_t *histogram = memory_alloc_zeroed(STATE_COUNT, sizeof *histogram, err);
    bool ok = histogram != nullptr;
    for (int64_t record = 0; ok && record < edf->record_count; record++) {
        ok = edf_read_signal_bytes(edf, port->input, port->signal, record, port->bytes, err);
        for (int64_t i = 0; ok && i < port->signal->samples_per_record; i++)
            histogram[get_state(port, i)]++;
    }
    if (ok)
        *idle_state =
            choose_idle_state(histogram, edf->record_count * port->signal->samples_per_record);
    memory_free(histogram);
    return ok;
}

// A run of samples with the same code.
typedef struct {
    int code;
    int64_t first; // sample index, not counting gaps
    int64_t length;
} CodeRun;

// Ends `run`, which `next_code` follows. `*stable_code` is the code of the last run that was not
// transient.
static void finish_run(const Port *port, CodeRun run, int next_code, int *stable_code,
                       json_t *events) {
    const int64_t per_record = port->signal->samples_per_record;
    const double sample_seconds = port->edf->record_seconds / (double)per_record;
    const bool is_brief =
        run.length == 1 || (double)run.length * sample_seconds <= max_skew_seconds;
    // While the port switches, each line has its old or its new level.
    const bool is_intermediate = ((run.code ^ *stable_code) & (run.code ^ next_code)) == 0;
    if (run.first > 0 && is_brief && is_intermediate)
        return;
    if (run.first > 0 && (run.code & ~*stable_code)) {
        const double time = edf_get_record_start(port->edf, run.first / per_record) +
                            (double)(run.first % per_record) * sample_seconds;
        json_array_append_new(events, json_pack("{sf sf so}", "time", unit_round(time), "duration",
                                                0.0, "label", json_sprintf("%d", run.code)));
    }
    *stable_code = run.code;
}

static bool scan_codes(const Port *port, int idle_state, json_t *events, Error *err) {
    CodeRun run = {};
    int stable_code = 0;
    for (int64_t record = 0; record < port->edf->record_count; record++) {
        if (!edf_read_signal_bytes(port->edf, port->input, port->signal, record, port->bytes, err))
            return false;
        for (int64_t i = 0; i < port->signal->samples_per_record; i++) {
            const int code = get_state(port, i) ^ idle_state;
            if (code != run.code) {
                finish_run(port, run, code, &stable_code, events);
                run = (CodeRun){.code = code, .first = run.first + run.length};
            }
            run.length++;
        }
    }
    finish_run(port, run, 0, &stable_code, events);
    return true;
}

bool edf_read_triggers(const Edf *edf, const Input *input, const EdfSignal *signal, json_t *events,
                       Error *err) {
    const Port port = {edf, input, signal,
                       memory_alloc(signal->samples_per_record, edf->sample_bytes, err)};
    if (!port.bytes)
        return false;
    int idle_state = 0;
    bool ok = find_idle_state(&port, &idle_state, err);
    if (ok)
        ok = scan_codes(&port, idle_state, events, err);
    memory_free(port.bytes);
    return ok;
}
