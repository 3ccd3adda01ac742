// WAV and RF64 output. The header is made here because libsndfile writes neither to a pipe.
#include <string.h>
#include <unistd.h>

#include "core/base/numbers.h"
#include "io/audio/encoder.h"

enum {
    TAG_PCM = 1,
    TAG_FLOAT = 3,
    TAG_EXTENSIBLE = 0xfffe,
    DS64_BYTES = 28,
    PLACEHOLDER = 0x7ffff000, // the length that SoX writes to a pipe, and reads past
};

// The maximum data size for which data and header fit a 32-bit length.
static const int64_t max_wav_bytes = UINT32_MAX - (1 << 16);

typedef struct {
    char bytes[128];
    int length;
} Header;

static void append_fourcc(Header *header, const char name[4]) {
    memcpy(header->bytes + header->length, name, 4);
    header->length += 4;
}

static void append_integer(Header *header, int64_t number, int width) {
    memcpy(header->bytes + header->length, &number, width);
    header->length += width;
}

// `reserves_ds64` writes a JUNK chunk in place of the ds64 chunk if the file does not need RF64.
static Header make_header(const AudioEncoder *encoder, int64_t frame_count, bool reserves_ds64) {
    const int64_t frame_bytes = encoder->channels * encoder->bits / 8;
    const int64_t bytes = frame_count == UNKNOWN_LENGTH ? PLACEHOLDER : frame_count * frame_bytes;
    const bool is_rf64 = bytes > max_wav_bytes;
    const int tag = encoder->floating ? TAG_FLOAT : TAG_PCM;
    const bool is_extensible = encoder->channels > 2 || (!encoder->floating && encoder->bits > 16);
    const int format_bytes = is_extensible ? 40 : encoder->floating ? 18 : 16;
    const int64_t riff_bytes = 4 + (is_rf64 || reserves_ds64 ? 8 + DS64_BYTES : 0) + 8 +
                               format_bytes + (encoder->floating ? 12 : 0) + 8 + bytes + bytes % 2;
    Header header = {};
    append_fourcc(&header, is_rf64 ? "RF64" : "RIFF");
    append_integer(&header, is_rf64 ? UINT32_MAX : riff_bytes, 4);
    append_fourcc(&header, "WAVE");
    if (is_rf64 || reserves_ds64) {
        append_fourcc(&header, is_rf64 ? "ds64" : "JUNK");
        append_integer(&header, DS64_BYTES, 4);
        append_integer(&header, riff_bytes, 8);
        append_integer(&header, bytes, 8);
        append_integer(&header, frame_count, 8);
        append_integer(&header, 0, 4); // length of the table of other large chunks
    }
    append_fourcc(&header, "fmt ");
    append_integer(&header, format_bytes, 4);
    append_integer(&header, is_extensible ? TAG_EXTENSIBLE : tag, 2);
    append_integer(&header, encoder->channels, 2);
    append_integer(&header, encoder->rate, 4);
    append_integer(&header, encoder->rate * frame_bytes, 4);
    append_integer(&header, frame_bytes, 2);
    append_integer(&header, encoder->bits, 2);
    if (format_bytes > 16)
        append_integer(&header, format_bytes - 18, 2);
    if (is_extensible) {
        append_integer(&header, encoder->bits, 2);
        // FLAC's default channel masks. Its encoder rejects a WAV whose mask is 0.
        static const int channel_masks[] = {0, 0x4, 0x3, 0x7, 0x33, 0x37, 0x3f, 0x70f, 0x63f};
        append_integer(
            &header,
            encoder->channels < COUNT_OF(channel_masks) ? channel_masks[encoder->channels] : 0, 4);
        append_integer(&header, 0x0010000000000000 | tag, 8); // the tag as a GUID
        append_integer(&header, 0x719b3800aa000080, 8);
    }
    if (encoder->floating) {
        append_fourcc(&header, "fact");
        append_integer(&header, 4, 4);
        append_integer(&header, is_rf64 ? UINT32_MAX : bytes / frame_bytes, 4);
    }
    append_fourcc(&header, "data");
    append_integer(&header, is_rf64 ? UINT32_MAX : bytes, 4);
    return header;
}

typedef struct {
    Output *output;
    int width;
    Header header; // written with the first samples, so that an early failure writes nothing
} WavSink;

static bool write_samples(void *state, void *samples, int64_t count, Error *err) {
    WavSink *sink = state;
    if (sink->width == 1) // 8-bit WAV samples are unsigned
        for (int64_t i = 0; i < count; i++)
            ((uint8_t *)samples)[i] ^= 0x80;
    const int pending_bytes = sink->header.length;
    sink->header.length = 0;
    return output_write(sink->output, sink->header.bytes, pending_bytes, err) &&
           output_write(sink->output, samples, count * sink->width, err);
}

bool wav_encode(Output *output, AudioEncoder *encoder, Dataset *dataset, Error *err) {
    const bool is_length_known = encoder->declared_frame_count != UNKNOWN_LENGTH;
    const bool rewrites_header = !is_length_known && output_can_rewind(output);
    WavSink sink = {.output = output,
                    .width = encoder->bits / 8,
                    .header = make_header(encoder, encoder->declared_frame_count, rewrites_header)};
    if (!audio_write_samples(encoder, dataset, sink.width, write_samples, &sink, err))
        return false;
    // After a placeholder length, a pad byte would be read as a sample.
    const int64_t padding = is_length_known || rewrites_header
                                ? encoder->frame_count * encoder->channels * sink.width % 2
                                : 0;
    const Header header = make_header(encoder, encoder->frame_count, true);
    return output_write(output, "", padding, err) &&
           (!rewrites_header ||
            pwrite(output->fd, header.bytes, header.length, 0) == header.length ||
            output_fail(output, err));
}
