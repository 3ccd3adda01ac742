// Classifies the bytes after the declared samples of an audio file. A recorder that is stopped
// between two header updates leaves more samples there.
#include <inttypes.h>
#include <string.h>

#include "core/base/memory.h"
#include "core/base/numbers.h"
#include "io/audio/audio.h"
#include "io/file/bytes.h"

enum { CHUNK_HEADER_BYTES = 8 };

// Chunks of the container, which may be truncated, and tags that programs append to any file.
static const char *const metadata_names[] = {"LIST", "JUNK", "id3 ", "ID3", "TAG", "APETAGEX"};

static bool is_metadata(const Input *input, const uint8_t *bytes, uint64_t size) {
    enum { W64_NAME_BYTES = 16, W64_HEADER_BYTES = 24 };
    for (int i = 0; i < COUNT_OF(metadata_names); i++)
        if (memcmp(bytes, metadata_names[i], strlen(metadata_names[i])) == 0)
            return true;
    if (w64_format.probe(input)) {
        const uint64_t length = load_64(bytes + W64_NAME_BYTES, false);
        return load_32(bytes, false) != 0 && length >= W64_HEADER_BYTES && length <= size;
    }
    for (int i = 0; i < 4; i++)
        if (bytes[i] < ' ' || bytes[i] > '~')
            return false;
    if (caf_format.probe(input))
        return load_64(bytes + 4, true) <= size;
    const bool is_big_endian =
        input_has_magic(input, 0, "FORM") || input_has_magic(input, 0, "RIFX");
    return load_32(bytes + 4, is_big_endian) <= size;
}

// Some devices fill the last sector with zeros.
static bool is_padding(const uint8_t *head, int64_t size) {
    static const uint8_t zeros[TRAILER_HEAD_BYTES] = {};
    return size <= CHUNK_HEADER_BYTES ||
           (size <= TRAILER_HEAD_BYTES && memcmp(head, zeros, size) == 0);
}

static bool fail_concatenated(int64_t offset, Error *err) {
    return fail(err,
                "holds several audio files: the second begins at byte %" PRId64
                "; join them with sox or ffmpeg",
                offset);
}

bool audio_check_trailer(const Input *input, AudioDataChunk *chunk,
                         const uint8_t head[TRAILER_HEAD_BYTES], int64_t size, Error *err) {
    if (is_padding(head, size))
        return true;
    // A chunk is padded to this alignment, though some writers omit the padding.
    const int alignment = w64_format.probe(input) ? 8 : 2;
    const int64_t padding = round_up(chunk->bytes, alignment) - chunk->bytes;
    for (int offset = 0; offset <= padding; offset++) {
        if (memcmp(head + offset, input->head, 4) == 0)
            return fail_concatenated(chunk->offset + chunk->bytes + offset, err);
        if (is_metadata(input, head + offset, size - offset))
            return true;
    }
    chunk->is_unfinished = true;
    chunk->has_stale_length = true;
    return true;
}

bool flac_check_trailer(const Input *input, int64_t offset, Error *err) {
    enum { READ_AHEAD_BYTES = 64 << 10 }; // more than libFLAC buffers
    // The signature, and the header of a STREAMINFO block that is or is not the last block.
    static const uint8_t signatures[][8] = {{'f', 'L', 'a', 'C', 0, 0, 0, 34},
                                            {'f', 'L', 'a', 'C', 0x80, 0, 0, 34}};
    const int64_t first = max64(1, offset - READ_AHEAD_BYTES);
    const int64_t size = min64(input->size, offset + TRAILER_HEAD_BYTES) - first;
    uint8_t *bytes = memory_alloc(size, 1, err);
    if (!bytes)
        return false;
    bool ok = input_read(input, first, bytes, size, err);
    for (int i = 0; ok && i < COUNT_OF(signatures); i++) {
        const uint8_t *found = memmem(bytes, size, signatures[i], sizeof signatures[i]);
        if (found)
            ok = fail_concatenated(first + (found - bytes), err);
    }
    memory_free(bytes);
    return ok;
}
