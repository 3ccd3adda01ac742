// FLAC output, through libsndfile.
#include <unistd.h>

#include "core/base/numbers.h"
#include "io/audio/audio.h"
#include "io/audio/encoder.h"
#include "io/audio/library.h"

// Virtual I/O state. libsndfile drops the errors of some writes, including the last, so they are
// recorded here. The encoder finally seeks back to write the length and checksum; on a pipe that
// write is discarded.
typedef struct {
    Output *output;
    const AudioEncoder *encoder;
    SNDFILE *file;
    bool can_rewind;
    int64_t position, length;
    bool has_failed;
    Error err;
} FlacSink;

static sf_count_t get_sink_position(void *state) {
    return ((FlacSink *)state)->position;
}

static sf_count_t get_sink_length(void *state) {
    return ((FlacSink *)state)->length;
}

static sf_count_t seek_sink(sf_count_t offset, int whence, void *state) {
    FlacSink *sink = state;
    sink->position = offset + (whence == SEEK_SET   ? 0
                               : whence == SEEK_CUR ? sink->position
                                                    : sink->length);
    return sink->can_rewind ? lseek(sink->output->fd, sink->position, SEEK_SET) : sink->position;
}

// Writes `bytes`, and patches a known frame count into the header's zeroed 36-bit big-endian field.
static bool write_with_length(FlacSink *sink, const uint8_t *bytes, int64_t count) {
    enum { LENGTH_END = 26, LENGTH_BYTES = 5, LENGTH_BITS = 36 };
    const int64_t declared_frame_count = sink->encoder->declared_frame_count;
    const int64_t frame_count =
        declared_frame_count > 0 && declared_frame_count < 1LL << LENGTH_BITS ? declared_frame_count
                                                                              : 0;
    uint8_t head[LENGTH_END];
    const int64_t header_byte_count = max64(0, min64(count, LENGTH_END - sink->position));
    for (int64_t i = 0; i < header_byte_count; i++) {
        const int64_t byte_index = LENGTH_END - 1 - (sink->position + i);
        head[i] = bytes[i] | (byte_index < LENGTH_BYTES ? frame_count >> 8 * byte_index & 0xff : 0);
    }
    return output_write(sink->output, head, header_byte_count, &sink->err) &&
           output_write(sink->output, bytes + header_byte_count, count - header_byte_count,
                        &sink->err);
}

static sf_count_t write_sink(const void *bytes, sf_count_t count, void *state) {
    FlacSink *sink = state;
    if (!sink->has_failed && (sink->can_rewind || sink->position == sink->length))
        sink->has_failed = !write_with_length(sink, bytes, count);
    sink->position += count;
    sink->length = max64(sink->length, sink->position);
    return sink->has_failed ? 0 : count;
}

static bool fail_encoding(const Output *output, const char *cause, Error *err) {
    error_set(err, ERROR_FAILURE, "cannot write: %s", cause);
    return output_locate(output, err);
}

// libsndfile scales floats by 32767 on write but by 32768 on read, so it is given integers,
// left-aligned in an int.
static bool encode_samples(void *state, void *samples, int64_t count, Error *err) {
    const FlacSink *sink = state;
    const int shift = 32 - sink->encoder->bits;
    for (int64_t i = 0; i < count; i++)
        ((uint32_t *)samples)[i] <<= shift;
    return sndfile.sf_write_int(sink->file, samples, count) == count ||
           fail_encoding(sink->output, sndfile.sf_strerror(sink->file), err);
}

bool flac_encode(Output *output, AudioEncoder *encoder, Dataset *dataset, Error *err) {
    if (!sndfile_load(err))
        return false;
    const int depths[] = {SF_FORMAT_PCM_S8, SF_FORMAT_PCM_16, SF_FORMAT_PCM_24};
    SF_INFO info = {.samplerate = encoder->rate,
                    .channels = (int)encoder->channels,
                    .format = SF_FORMAT_FLAC | depths[encoder->bits / 8 - 1]};
    SF_VIRTUAL_IO callbacks = {.get_filelen = get_sink_length,
                               .seek = seek_sink,
                               .write = write_sink,
                               .tell = get_sink_position};
    // A signal that is already in memory is buffered, so that the checksum can be written.
    if (dataset_get_main(dataset)->data && !output_make_seekable(output, err))
        return false;
    FlacSink sink = {.output = output, .encoder = encoder, .can_rewind = output_can_rewind(output)};
    sink.file = sndfile_open_virtual(&callbacks, SFM_WRITE, &info, &sink, err);
    if (!sink.file)
        output_locate(output, err);
    const bool ok =
        sink.file && audio_write_samples(encoder, dataset, sizeof(int), encode_samples, &sink, err);
    // encodes the last frame
    const int close_status = sink.file ? sndfile.sf_close(sink.file) : 0;
    if (ok && close_status)
        fail_encoding(output, sndfile.sf_error_number(close_status), err);
    if (sink.has_failed)
        *err = sink.err;
    return ok && !close_status && !sink.has_failed;
}

// FLAC has no end marker, so this decodes the last declared frame, which has a checksum.
bool flac_is_complete(const Input *input, Error *err) {
    SF_INFO info;
    SNDFILE *file = sndfile_load(err) ? sndfile_open(input->fd, &info, err) : nullptr;
    if (!file)
        return false;
    int last_frame[MAX_FLAC_CHANNELS];
    const bool is_complete = info.channels <= MAX_FLAC_CHANNELS && info.frames > 0 &&
                             sndfile.sf_seek(file, info.frames - 1, SEEK_SET) == info.frames - 1 &&
                             sndfile.sf_readf_int(file, last_frame, 1) == 1 &&
                             sndfile.sf_error(file) == SF_ERR_NO_ERROR;
    sndfile.sf_close(file);
    return is_complete;
}
