// Converts a signal to the sample format of an audio file.
#pragma once

#include "core/data/dataset/dataset.h"
#include "io/clipping.h"
#include "io/file/output.h"

typedef struct {
    DType dtype; // element type of the signal
    int64_t channels;
    int64_t declared_frame_count; // may be UNKNOWN_LENGTH
    int rate, bits;
    bool floating;
    double zero_level; // element value of silence, subtracted before `gain`
    double gain;       // factor from element to sample value, which is an integer in PCM

    bool measures_all_samples; // `clipping` also measures runs that do not clip

    int64_t frame_count; // frames written so far
    double peak;         // maximum magnitude so far; while writing, only of out-of-range runs
    Clipping clipping;   // PCM clipping statistics so far
} AudioEncoder;

// A TimeBlockSink whose `state` is an AudioEncoder. Updates `peak`, and fails on NaN or infinity.
bool audio_measure_block(void *state, const TimeBlock *block, Error *err);

// Consumes `count` interleaved samples, and may modify them.
typedef bool SampleSink(void *state, void *samples, int64_t count, Error *err);

// Streams the signal to `sink` as little-endian samples of `width` bytes. PCM is signed.
bool audio_write_samples(AudioEncoder *encoder, Dataset *dataset, int width, SampleSink *sink,
                         void *state, Error *err);

bool wav_encode(Output *output, AudioEncoder *encoder, Dataset *dataset, Error *err);
bool flac_encode(Output *output, AudioEncoder *encoder, Dataset *dataset, Error *err);
