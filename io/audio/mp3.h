// MP3 through libmpg123. libsndfile would stop at a length guessed from the first frame's bit rate.
#pragma once

#include "io/format.h"

enum { MP3_FRAME_HEADER_BYTES = 4 };

// Whether the `count` bytes at `offset` equal `expected`. `count` is at most a frame header's.
bool mp3_has_bytes_at(const Input *input, int64_t offset, const void *expected, int count);
// Returns the offset after any ID3v2 tags at `offset`.
int64_t mp3_skip_id3_tags(const Input *input, int64_t offset);

// Whether `input` is MP3, as opposed to FLAC behind an ID3 tag.
bool input_is_mp3(const Input *input);

// Adds a stream for the MP3 in bytes [begin, end) of `input`. Fails if any frames are missing.
bool mp3_read(const Input *input, int64_t begin, int64_t end, Dataset *dataset, Error *err);
