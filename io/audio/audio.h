// Audio files. They are read as streams, and written in time order.
#pragma once

#include "io/format.h"

// Reads any audio format except MP3, through libsndfile.
bool sndfile_read(Input *input, Dataset *dataset, Error *err);
bool wav_write(Output *output, const WriteOptions *options, Dataset *dataset, Error *err);
bool flac_write(Output *output, const WriteOptions *options, Dataset *dataset, Error *err);
bool wav_is_complete(const Input *input, Error *err);
bool flac_is_complete(const Input *input, Error *err);

// Adds the array that an audio stream fills. `length` is in frames and may be UNKNOWN_LENGTH; 0 is
// an error. `rate` is in Hz.
bool audio_add_signal(Dataset *dataset, DType dtype, int channel_count, int64_t length, int rate,
                      Error *err);
// Reports that the decoder ended after `decoded` of the declared `length` frames, and returns
// false.
bool audio_fail_truncated(int64_t decoded, int64_t length, Error *err);

enum { MAX_WAV_CHANNELS = 1024, MAX_FLAC_CHANNELS = 8 };

// Declared lengths of at least this many bytes may be placeholders.
enum { MIN_PLACEHOLDER_LENGTH = 0x7eff0000 };

// The location of the samples in a WAV, AIFF, W64, CAF or AU file.
typedef struct {
    int64_t offset; // 0 in any other format
    // UNKNOWN_LENGTH if the header has a placeholder; the samples then extend to the end of the
    // file.
    int64_t bytes;
    int block_align;       // bytes per frame that a WAV declares; 0 in any other format
    bool has_stale_length; // `is_unfinished`, and more samples follow the declared ones
    bool is_unfinished;    // the header declares fewer samples than there are, or none
} AudioDataChunk;

// Sets `chunk`. Fails for a file of those formats, or an Ogg, that libsndfile would read only
// partly without an error. For a pipe, spools and checks only the header.
bool audio_check_container(Input *input, AudioDataChunk *chunk, Error *err);
// Fails if `available_bytes` is less than the declared size of `chunk`.
bool audio_check_length(const AudioDataChunk *chunk, int64_t available_bytes, Error *err);

// The number of bytes after the declared samples that suffices to classify a trailer.
enum { TRAILER_HEAD_BYTES = 512 };

// Checks the `size` bytes that follow the declared samples, and begin with `head`. Sets
// chunk->unfinished if they are more samples, and fails if they are a second file.
[[nodiscard]] bool audio_check_trailer(const Input *input, AudioDataChunk *chunk,
                                       const uint8_t head[TRAILER_HEAD_BYTES], int64_t size,
                                       Error *err);
// Fails if a second FLAC file begins near `offset`, where the decoder of the first has stopped.
[[nodiscard]] bool flac_check_trailer(const Input *input, int64_t offset, Error *err);
