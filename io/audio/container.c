// Validates an audio file against the length that its container declares.
#include <inttypes.h>
#include <string.h>

#include "core/base/numbers.h"
#include "io/audio/audio.h"
#include "io/file/bytes.h"
#include "io/format.h"

enum {
    FIRST_CHUNK_OFFSET = 12,
    RF64_SIZE_OFFSET = 20,
    RF64_DATA_SIZE_OFFSET = 28,
    MAX_CHUNKS = 4096,
};

// A writer on a pipe cannot seek back to its header. SoX leaves a length just under 2 GiB there,
// and FFmpeg leaves UINT32_MAX.
static bool is_placeholder(uint64_t length) {
    return (length >= 0x7fff0000 && length <= 0x80000000) ||
           (length >= MIN_PLACEHOLDER_LENGTH && length <= 0x7f000008) || length == UINT32_MAX;
}

bool audio_check_length(const AudioDataChunk *chunk, int64_t available_bytes, Error *err) {
    return chunk->bytes <= available_bytes ||
           fail(err, "is truncated: it has %" PRId64 " of the %" PRId64 " bytes of sound declared",
                available_bytes, chunk->bytes);
}

static bool read_trailer(const Input *input, AudioDataChunk *chunk, Error *err) {
    uint8_t head[TRAILER_HEAD_BYTES] = {};
    const int64_t end = chunk->offset + chunk->bytes, size = input->size - end;
    if (size <= 0)
        return true;
    if (!input_read(input, end, head, min64(size, sizeof head), err))
        return false;
    if (!audio_check_trailer(input, chunk, head, size, err))
        return false;
    if (chunk->is_unfinished)
        chunk->bytes = UNKNOWN_LENGTH;
    return true;
}

static bool check_samples(Input *input, bool is_length_unknown, AudioDataChunk *chunk, Error *err) {
    if (chunk->bytes < 0 && !is_length_unknown)
        return fail(err, "is damaged: the length of its sound is impossible");
    if (is_length_unknown)
        chunk->bytes = UNKNOWN_LENGTH;
    // libsndfile looks at the first samples too.
    if (!input_spool(input, chunk->offset + INPUT_HEAD_BYTES, err))
        return false;
    if (is_length_unknown || input->pipe >= 0)
        return true;
    if (!audio_check_length(chunk, max64(0, input->size - chunk->offset), err))
        return false;
    return read_trailer(input, chunk, err);
}

// On entry, `chunk` has the offset and size from its chunk header.
static bool locate_samples(Input *input, bool is_big_endian, AudioDataChunk *chunk, Error *err) {
    const int64_t container_end = 8 + (int64_t)load_32(input->head + 4, is_big_endian);
    // A length is not a placeholder, whatever its value, if the container size covers further
    // chunks.
    bool is_length_unknown = !input_has_magic(input, 0, "RF64") && is_placeholder(chunk->bytes) &&
                             container_end <= chunk->offset + chunk->bytes + 1;
    if (input_has_magic(input, 0, "RF64")) {
        chunk->bytes = (int64_t)load_64(input->head + RF64_DATA_SIZE_OFFSET, false);
        is_length_unknown =
            load_64(input->head + RF64_SIZE_OFFSET, false) == 0 && chunk->bytes == 0;
    }
    // A recorder writes the sizes last.
    chunk->is_unfinished =
        !is_length_unknown && chunk->bytes == 0 && container_end <= chunk->offset;
    is_length_unknown |= chunk->is_unfinished;
    if (input_has_magic(input, 0, "FORM")) {
        unsigned char ssnd_header[8]; // offset of the samples, and block size
        if (!input_spool(input, chunk->offset + (int64_t)sizeof ssnd_header, err) ||
            !input_read(input, chunk->offset, ssnd_header, sizeof ssnd_header, err))
            return false;
        const int64_t skipped = (int64_t)sizeof ssnd_header + load_32(ssnd_header, true);
        is_length_unknown |= chunk->bytes == 0; // FFmpeg's placeholder in AIFF
        chunk->offset += skipped;
        chunk->bytes -= skipped;
    }
    return check_samples(input, is_length_unknown, chunk, err);
}

// `offset` is that of the content of the "fmt " chunk.
static bool read_block_align(Input *input, int64_t offset, bool is_big_endian, int *block_align,
                             Error *err) {
    enum { BLOCK_ALIGN_OFFSET = 12 };
    uint8_t bytes[2];
    offset += BLOCK_ALIGN_OFFSET;
    if (!input_spool(input, offset + (int64_t)sizeof bytes, err))
        return false;
    if (!input_read(input, offset, bytes, sizeof bytes, err))
        return false;
    *block_align = is_big_endian ? bytes[0] << 8 | bytes[1] : bytes[1] << 8 | bytes[0];
    return true;
}

static bool check_chunks(Input *input, const char *data_chunk_name, bool is_big_endian,
                         AudioDataChunk *data_chunk, Error *err) {
    int64_t offset = FIRST_CHUNK_OFFSET;
    int block_align = 0;
    for (int i = 0; i < MAX_CHUNKS; i++) {
        struct {
            char name[4];
            uint32_t length;
        } chunk;
        if (!input_spool(input, offset + (int64_t)sizeof chunk, err) ||
            !input_read(input, offset, &chunk, sizeof chunk, err))
            return false;
        offset += sizeof chunk;
        const int64_t length = load_32(&chunk.length, is_big_endian);
        const bool is_format = memcmp(chunk.name, "fmt ", sizeof chunk.name) == 0;
        if (is_format && !read_block_align(input, offset, is_big_endian, &block_align, err))
            return false;
        if (memcmp(chunk.name, data_chunk_name, sizeof chunk.name) == 0) {
            *data_chunk =
                (AudioDataChunk){.offset = offset, .bytes = length, .block_align = block_align};
            return locate_samples(input, is_big_endian, data_chunk, err);
        }
        offset += length + length % 2;
    }
    return fail(err, "is damaged: it has no '%s' chunk", data_chunk_name);
}

// A container whose chunks have lengths of 64 bits.
typedef struct {
    int first_chunk_offset, name_bytes, alignment;
    int included_header_bytes; // chunk header bytes that the length includes
    int prefix_bytes;          // bytes in the data chunk before the samples
    bool is_big_endian;
    int64_t placeholder;
} Container;

static const Container w64 = {.first_chunk_offset = 40,
                              .name_bytes = 16,
                              .alignment = 8,
                              .included_header_bytes = 24,
                              .placeholder = INT64_MAX};
static const Container caf = {.first_chunk_offset = 8,
                              .name_bytes = 4,
                              .alignment = 1,
                              .prefix_bytes = 4,
                              .is_big_endian = true,
                              .placeholder = -1};

static bool check_64_bit_chunks(Input *input, const Container *container,
                                AudioDataChunk *data_chunk, Error *err) {
    unsigned char head[24];
    const int64_t header_bytes = container->name_bytes + (int64_t)sizeof(int64_t);
    int64_t offset = container->first_chunk_offset;
    for (int i = 0; i < MAX_CHUNKS; i++) {
        if (!input_read(input, offset, head, header_bytes, err))
            return false;
        offset += header_bytes;
        const int64_t declared_length =
            (int64_t)load_64(head + container->name_bytes, container->is_big_endian);
        const int64_t length = max64(declared_length, -1) - container->included_header_bytes;
        if (memcmp(head, "data", 4) == 0) {
            *data_chunk = (AudioDataChunk){.offset = offset + container->prefix_bytes,
                                           .bytes = length - container->prefix_bytes};
            return check_samples(input, declared_length == container->placeholder, data_chunk, err);
        }
        if (length < 0 || length > input->size)
            return fail(err, "is truncated or damaged: a chunk runs past its end");
        offset += round_up(length, container->alignment);
    }
    return fail(err, "is damaged: it has no 'data' chunk");
}

static bool check_au(Input *input, AudioDataChunk *chunk, Error *err) {
    enum { HEADER_BYTES = 24 };
    const bool is_big_endian = input_has_magic(input, 0, ".snd");
    *chunk = (AudioDataChunk){.offset = load_32(input->head + 4, is_big_endian),
                              .bytes = load_32(input->head + 8, is_big_endian)};
    if (chunk->offset < HEADER_BYTES)
        return fail(err, "is truncated or damaged: its sound begins inside its header");
    return check_samples(input, chunk->bytes == UINT32_MAX, chunk, err);
}

// Ogg declares no length, but marks its last page.
static bool check_pages(const Input *input, Error *err) {
    enum { FLAGS_OFFSET = 5, LAST_PAGE = 4, SEGMENT_COUNT_OFFSET = 26, HEADER_BYTES = 27 };
    unsigned char header[HEADER_BYTES], lengths[UINT8_MAX];
    int64_t offset = 0;
    do {
        if (!input_read(input, offset, header, sizeof header, err))
            return false;
        if (memcmp(header, "OggS", 4) != 0)
            return fail(err, "is damaged at byte %" PRId64, offset);
        const int segment_count = header[SEGMENT_COUNT_OFFSET];
        if (!input_read(input, offset + HEADER_BYTES, lengths, segment_count, err))
            return false;
        offset += HEADER_BYTES + segment_count;
        for (int i = 0; i < segment_count; i++)
            offset += lengths[i];
    } while (!(header[FLAGS_OFFSET] & LAST_PAGE));
    if (offset > input->size)
        return fail(err, "is truncated");
    if (input->size - offset < HEADER_BYTES)
        return true;
    return input_read(input, offset, header, sizeof header, err) &&
           (memcmp(header, "OggS", 4) != 0 ||
            fail(err, "holds several Ogg streams; convert it to WAV or FLAC first"));
}

bool audio_check_container(Input *input, AudioDataChunk *chunk, Error *err) {
    *chunk = (AudioDataChunk){};
    if (input_has_magic(input, 0, "OggS"))
        return check_pages(input, err);
    if (au_format.probe(input))
        return check_au(input, chunk, err);
    if (w64_format.probe(input))
        return check_64_bit_chunks(input, &w64, chunk, err);
    if (caf_format.probe(input))
        return check_64_bit_chunks(input, &caf, chunk, err);
    if (input_has_magic(input, 0, "FORM"))
        return check_chunks(input, "SSND", true, chunk, err);
    if (input_has_magic(input, 0, "RIF") || input_has_magic(input, 0, "RF64"))
        return check_chunks(input, "data", input_has_magic(input, 0, "RIFX"), chunk, err);
    return true;
}

bool wav_is_complete(const Input *input, Error *err) {
    (void)err;
    const int64_t declared = input_has_magic(input, 0, "RF64")
                                 ? (int64_t)load_64(input->head + RF64_SIZE_OFFSET, false)
                                 : load_32(input->head + 4, false);
    return declared == input->size - 8;
}
