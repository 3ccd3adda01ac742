#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#include "core/base/log.h"
#include "core/base/memory.h"
#include "core/base/numbers.h"
#include "core/data/lazy/stream.h"
#include "io/audio/audio.h"
#include "io/audio/library.h"
#include "io/audio/mp3.h"

// holds at least one frame, since libsndfile allows 1024 channels
enum { BLOCK_SAMPLES = 1 << 15 };

typedef struct {
    Stream stream;
    Input input;
    SNDFILE *file;
    SF_INFO info;
    int frame_bytes;       // size of a stored frame
    DType decoded_dtype;   // type requested from libsndfile: int16, float32 or float64
    int64_t decoded_count; // frames
    bool has_ended;
    // stored channel for each channel in WAV order; nullptr for identity
    const uint8_t *channel_order;

    // libsndfile can neither read a pipe whose header was consumed, nor read past a placeholder
    // length. In those cases it reads the samples as a headerless file.
    bool is_headerless;
    AudioDataChunk chunk;
    int64_t offset;    // input offset of the next byte
    Error *read_error; // receives the error of a failed input read
    bool has_read_failed;

    union {
        int16_t int16[BLOCK_SAMPLES];
        float float32[BLOCK_SAMPLES];
        double float64[BLOCK_SAMPLES];
    } block;
} Decoder;

// Returns the bit depth of `subtype`, or 0 for a lossy codec.
static int get_stored_bits(int subtype) {
    switch (subtype) {
    case SF_FORMAT_PCM_S8:
    case SF_FORMAT_PCM_U8:
        return 8;
    case SF_FORMAT_PCM_16:
    case SF_FORMAT_ULAW:
    case SF_FORMAT_ALAW:
        return 16;
    case SF_FORMAT_PCM_24:
        return 24;
    case SF_FORMAT_PCM_32:
    case SF_FORMAT_FLOAT:
        return 32;
    case SF_FORMAT_DOUBLE:
        return 64;
    default:
        return 0;
    }
}

// Returns 0 for a codec whose samples have no fixed size.
static int get_frame_bytes(const SF_INFO *info) {
    const int subtype = info->format & SF_FORMAT_SUBMASK;
    const bool is_companded = subtype == SF_FORMAT_ULAW || subtype == SF_FORMAT_ALAW;
    return info->channels * (is_companded ? 1 : get_stored_bits(subtype) / 8);
}

static sf_count_t get_headerless_length(void *state) {
    (void)state;
    return SF_COUNT_MAX / 16; // unbounded, but without overflow in libsndfile
}

static sf_count_t get_headerless_position(void *state) {
    const Decoder *decoder = state;
    return decoder->offset - decoder->chunk.offset;
}

static sf_count_t seek_headerless(sf_count_t offset, int whence, void *state) {
    (void)offset;
    (void)whence;
    return get_headerless_position(state);
}

static sf_count_t read_headerless(void *bytes, sf_count_t requested, void *state) {
    Decoder *decoder = state;
    int64_t count = 0;
    if (!input_read_next(&decoder->input, &decoder->offset, bytes, requested, &count,
                         decoder->read_error))
        decoder->has_read_failed = true;
    return decoder->has_read_failed ? 0 : count;
}

// ALSA's S24_LE pads each sample to 4 bytes. libsndfile guesses that layout from the samples, and
// decodes noise when it guesses wrong.
static bool check_block_align(const Decoder *decoder, Error *err) {
    const int subtype = decoder->info.format & SF_FORMAT_SUBMASK;
    if (subtype != SF_FORMAT_PCM_24 || decoder->chunk.block_align != 4 * decoder->info.channels)
        return true;
    return fail(err,
                "its 24-bit samples are padded to 4 bytes, and the header does not say at which "
                "end; record with -f S24_3LE or S32_LE, or use --from raw --dtype int32");
}

static bool open_container(Decoder *decoder, Error *err) {
    if (decoder->file)
        sndfile.sf_close(decoder->file);
    decoder->file = sndfile_open(decoder->input.fd, &decoder->info, err);
    decoder->frame_bytes = get_frame_bytes(&decoder->info);
    return decoder->file != nullptr;
}

static bool open_headerless(Decoder *decoder, Error *err) {
    SF_INFO *info = &decoder->info;
    const bool is_byte_swapped =
        sndfile.sf_command(decoder->file, SFC_RAW_DATA_NEEDS_ENDSWAP, nullptr, 0);
    const int order = is_byte_swapped ? SF_ENDIAN_BIG : SF_ENDIAN_LITTLE;
    info->format = SF_FORMAT_RAW | (info->format & SF_FORMAT_SUBMASK) | order;
    decoder->is_headerless = true;
    decoder->offset = decoder->chunk.offset;
    decoder->read_error = err;
    SF_VIRTUAL_IO callbacks = {.get_filelen = get_headerless_length,
                               .seek = seek_headerless,
                               .read = read_headerless,
                               .tell = get_headerless_position};
    sndfile.sf_close(decoder->file);
    decoder->file = sndfile_open_virtual(&callbacks, SFM_READ, info, decoder, err);
    if (!decoder->file)
        return false;
    const int64_t bytes = decoder->chunk.bytes;
    info->frames = bytes == UNKNOWN_LENGTH ? SF_COUNT_MAX : bytes / decoder->frame_bytes;
    return true;
}

// Data of undeclared length must end on a frame boundary, or with the chunk's pad byte.
static bool check_last_frame(const Decoder *decoder, int64_t bytes, Error *err) {
    const int64_t remainder_bytes = bytes % decoder->frame_bytes;
    return remainder_bytes == 0 || decoder->chunk.is_unfinished ||
           (remainder_bytes == 1 && bytes % 2 == 0) ||
           fail(err, "is truncated: it ends in the middle of a sample");
}

static bool contains_mp3(const Decoder *decoder) {
    return (decoder->info.format & SF_FORMAT_SUBMASK) == SF_FORMAT_MPEG_LAYER_III;
}

static bool open_decoder(Decoder *decoder, Error *err) {
    Input *input = &decoder->input;
    AudioDataChunk *chunk = &decoder->chunk;

    if (!audio_check_container(input, chunk, err))
        return false;
    if (input->pipe >= 0 && open_container(decoder, err) && decoder->frame_bytes)
        return open_headerless(decoder, err);
    // ADPCM, or a header that continues after the samples, requires the complete file.
    if (input->pipe >= 0 &&
        (!input_spool(input, INT64_MAX, err) || !audio_check_container(input, chunk, err)))
        return false;
    if (!open_container(decoder, err))
        return false;
    const bool is_length_unknown = chunk->bytes == UNKNOWN_LENGTH;
    if (is_length_unknown)
        chunk->bytes = max64(0, input->size - chunk->offset);
    if (contains_mp3(decoder))
        return true;
    // In W64 and AU, libsndfile decodes any trailing bytes as samples.
    if (!is_length_unknown && chunk->offset && decoder->frame_bytes)
        decoder->info.frames = min64(decoder->info.frames, chunk->bytes / decoder->frame_bytes);
    if (!is_length_unknown)
        return true;
    if (decoder->frame_bytes)
        return check_last_frame(decoder, chunk->bytes, err) && open_headerless(decoder, err);
    if (chunk->has_stale_length)
        return fail(err, "has more compressed samples than its header declares; convert it to PCM "
                         "with 'ffmpeg -ignore_length 1'");
    return chunk->bytes < MIN_PLACEHOLDER_LENGTH ||
           fail(err, "runs past the length that its header can hold; convert it to PCM or FLAC");
}

// Reads the pipe to its end, so that its writer does not get SIGPIPE.
static bool drain_pipe(Decoder *decoder, Error *err) {
    for (int64_t count = 1; count > 0;)
        if (!input_read_next(&decoder->input, &decoder->offset, &decoder->block,
                             sizeof decoder->block, &count, err))
            return false;
    return true;
}

// The declared length has already been propagated, so additional samples are an error.
static bool check_pipe_end(Decoder *decoder, Error *err) {
    AudioDataChunk *chunk = &decoder->chunk;
    uint8_t head[TRAILER_HEAD_BYTES] = {};
    int64_t count = 0;
    const bool is_at_trailer = get_headerless_position(decoder) == chunk->bytes;
    if (!input_read_next(&decoder->input, &decoder->offset, head, sizeof head, &count, err))
        return false;
    if (!drain_pipe(decoder, err))
        return false;
    const int64_t size = get_headerless_position(decoder);
    if (!audio_check_length(chunk, size, err))
        return false;
    if (!is_at_trailer)
        return true;
    if (!audio_check_trailer(&decoder->input, chunk, head, size - chunk->bytes, err))
        return false;
    if (!chunk->is_unfinished)
        return true;
    return fail(err,
                "its header declares %" PRId64 " bytes of samples, and %" PRId64
                " arrived; pass it as a file to read them all",
                chunk->bytes, size);
}

static bool check_headerless_end(Decoder *decoder, Error *err) {
    const bool is_pipe = decoder->input.pipe >= 0;
    if (decoder->chunk.bytes != UNKNOWN_LENGTH)
        return !is_pipe || check_pipe_end(decoder, err);
    if (is_pipe && !drain_pipe(decoder, err))
        return false;
    return check_last_frame(decoder, get_headerless_position(decoder), err);
}

static bool check_end(Decoder *decoder, Error *err) {
    if (decoder->has_read_failed || (decoder->is_headerless && !check_headerless_end(decoder, err)))
        return false;
    const int64_t frame_count = decoder->info.frames;
    if (frame_count != SF_COUNT_MAX && decoder->decoded_count < frame_count)
        return audio_fail_truncated(decoder->decoded_count, frame_count, err);
    // libsndfile's descriptor is a duplicate of the input's, and shares its offset.
    if (flac_format.probe(&decoder->input) &&
        !flac_check_trailer(&decoder->input, lseek(decoder->input.fd, 0, SEEK_CUR), err))
        return false;
    if (sndfile.sf_error(decoder->file))
        return fail(err, "is damaged: %s", sndfile.sf_strerror(decoder->file));
    return decoder->decoded_count > 0 || fail(err, "is empty: it holds no samples");
}

static int64_t decode_block(Decoder *decoder, int64_t frame_count) {
    switch (decoder->decoded_dtype) {
    case DTYPE_I16:
        return sndfile.sf_readf_short(decoder->file, decoder->block.int16, frame_count);
    case DTYPE_F32:
        return sndfile.sf_readf_float(decoder->file, decoder->block.float32, frame_count);
    default:
        return sndfile.sf_readf_double(decoder->file, decoder->block.float64, frame_count);
    }
}

// Inlined, so that a constant `channel_count` lets the loops vectorise.
__attribute__((always_inline)) static inline void split_channels(const Decoder *decoder,
                                                                 int channel_count,
                                                                 int64_t frame_count, void *out,
                                                                 int64_t stride, int64_t first) {
    for (int channel = 0; channel < channel_count; channel++) {
        const int64_t start = channel * stride + first;
        const int stored_channel =
            channel_count > 2 && decoder->channel_order ? decoder->channel_order[channel] : channel;
        if (decoder->decoded_dtype == DTYPE_I16)
            for (int64_t i = 0; i < frame_count; i++)
                ((float *)out)[start + i] =
                    decoder->block.int16[i * channel_count + stored_channel] * 0x1p-15F;
        else if (decoder->decoded_dtype == DTYPE_F32)
            for (int64_t i = 0; i < frame_count; i++)
                ((float *)out)[start + i] =
                    decoder->block.float32[i * channel_count + stored_channel];
        else
            for (int64_t i = 0; i < frame_count; i++)
                ((double *)out)[start + i] =
                    decoder->block.float64[i * channel_count + stored_channel];
    }
}

static bool decoder_read(Stream *self, void *out, int64_t stride, int64_t requested, int64_t *count,
                         Error *err) {
    Decoder *decoder = (Decoder *)self;
    const int channel_count = decoder->info.channels;
    decoder->read_error = err;
    for (*count = 0; *count < requested && !decoder->has_ended;) {
        const int64_t block_frame_count =
            min64(min64(BLOCK_SAMPLES / channel_count, requested - *count),
                  decoder->info.frames - decoder->decoded_count);
        const int64_t frame_count = decode_block(decoder, block_frame_count);
        if (channel_count == 1)
            split_channels(decoder, 1, frame_count, out, stride, *count);
        else if (channel_count == 2)
            split_channels(decoder, 2, frame_count, out, stride, *count);
        else
            split_channels(decoder, channel_count, frame_count, out, stride, *count);
        *count += frame_count;
        decoder->decoded_count += frame_count;
        decoder->has_ended = frame_count == 0 || decoder->decoded_count == decoder->info.frames ||
                             (decoder->is_headerless && frame_count < block_frame_count) ||
                             sndfile.sf_error(decoder->file);
        if (decoder->has_ended)
            return check_end(decoder, err);
    }
    return true;
}

static bool decoder_seek(Stream *self, int64_t position, Error *err) {
    Decoder *decoder = (Decoder *)self;
    decoder->decoded_count = position, decoder->has_ended = position >= decoder->info.frames;
    return decoder->has_ended || sndfile.sf_seek(decoder->file, position, SEEK_SET) == position ||
           fail(err, "is truncated or damaged: it has no sample %" PRId64, position);
}

static void decoder_destroy(Stream *self) {
    Decoder *decoder = (Decoder *)self;
    if (decoder->file)
        sndfile.sf_close(decoder->file);
    input_close(&decoder->input);
    memory_free(decoder);
}

// Vorbis orders the centre channel between left and right, and LFE last. So does Opus mapping
// family 1.
static const uint8_t *get_surround_order(const Decoder *decoder) {
    enum { OPUS_FAMILY_OFFSET = 46 };
    static const uint8_t orders[][8] = {
        {0, 2, 1},          {0, 1, 2, 3},          {0, 2, 1, 3, 4},
        {0, 2, 1, 5, 3, 4}, {0, 2, 1, 6, 5, 3, 4}, {0, 2, 1, 7, 5, 6, 3, 4}};
    const int subtype = decoder->info.format & SF_FORMAT_SUBMASK,
              channel_count = decoder->info.channels;
    const bool is_surround =
        subtype == SF_FORMAT_VORBIS ||
        (subtype == SF_FORMAT_OPUS && decoder->input.head[OPUS_FAMILY_OFFSET] == 1);
    return is_surround && channel_count >= 3 && channel_count <= 8 ? orders[channel_count - 3]
                                                                   : nullptr;
}

static bool describe_signal(Decoder *decoder, Dataset *dataset, Error *err) {
    const SF_INFO *info = &decoder->info;

    const int subtype = info->format & SF_FORMAT_SUBMASK, bits = get_stored_bits(subtype);
    dataset->source = (Source){
        .bits = bits,
        .is_floating_point = subtype == SF_FORMAT_FLOAT || subtype == SF_FORMAT_DOUBLE,
    };
    const DType dtype =
        subtype == SF_FORMAT_PCM_32 || subtype == SF_FORMAT_DOUBLE ? DTYPE_F64 : DTYPE_F32;
    decoder->decoded_dtype = bits == 8 || bits == 16 ? DTYPE_I16 : dtype;
    decoder->channel_order = get_surround_order(decoder);
    // A lossy codec decodes slightly different samples after a seek.
    decoder->stream.seek =
        bits && !decoder->is_headerless && info->seekable ? decoder_seek : nullptr;

    const int64_t length = info->frames == SF_COUNT_MAX ? UNKNOWN_LENGTH : info->frames;
    return audio_add_signal(dataset, dtype, info->channels, length, info->samplerate, err);
}

static bool open_audio(Decoder *decoder, Input *input, Error *err) {
    if (!input_copy(&decoder->input, input, err) || !open_decoder(decoder, err))
        return false;
    if (!check_block_align(decoder, err))
        return false;
    if (decoder->chunk.is_unfinished && decoder->input.size > decoder->chunk.offset)
        log_warning(
            "%s: its header declares too few samples, as when a recorder is stopped; it is read "
            "to its end",
            input->name);
    return true;
}

bool sndfile_read(Input *input, Dataset *dataset, Error *err) {
    Decoder *decoder = sndfile_load(err) ? memory_alloc_zeroed(1, sizeof *decoder, err) : nullptr;
    if (!decoder)
        return false;
    decoder->stream = (Stream){.read = decoder_read, .destroy = decoder_destroy};
    const AudioDataChunk *chunk = &decoder->chunk;
    bool ok = open_audio(decoder, input, err);
    if (ok && contains_mp3(decoder)) {
        // MP3 inside a WAV is decoded by a separate MP3 stream.
        ok = mp3_read(&decoder->input, chunk->offset, chunk->offset + chunk->bytes, dataset, err);
        decoder_destroy(&decoder->stream);
        return ok;
    }
    return stream_attach(&decoder->stream, ok && describe_signal(decoder, dataset, err)
                                               ? dataset_get_main(dataset)
                                               : nullptr);
}
