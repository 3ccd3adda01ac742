// Rounding, clipping and interleaving a signal.
#include "io/audio/encoder.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "core/base/memory.h"
#include "core/base/numbers.h"

enum {
    RUN_LENGTH = 1024,       // samples of one channel that are converted at a time
    BATCH_BYTES = 128 << 10, // bytes per write; more than the largest frame
};

// Converted samples of one channel, before they are narrowed to the stored width.
typedef union {
    int32_t int32[RUN_LENGTH];
    float float32[RUN_LENGTH];
    double float64[RUN_LENGTH];
} SampleRun;

static const void *get_element(const AudioEncoder *encoder, const TimeBlock *block, int64_t channel,
                               int64_t frame) {
    return (const char *)block->data +
           (channel * block->stride + frame) * dtype_get_size(encoder->dtype);
}

static void load_centered_values(const AudioEncoder *encoder, const void *elements, double *values,
                                 int64_t count) {
    dtype_convert(values, DTYPE_F64, elements, encoder->dtype, count);
    const double zero_level = encoder->zero_level;
    if (zero_level == 0)
        return;
    for (int64_t i = 0; i < count; i++)
        values[i] -= zero_level;
}

static bool measure_run(AudioEncoder *encoder, const TimeBlock *block, int64_t channel,
                        int64_t first, int64_t count, Error *err) {
    double values[RUN_LENGTH];
    load_centered_values(encoder, get_element(encoder, block, channel, first), values, count);
    for (int64_t i = 0; i < count; i++) {
        if (!isfinite(values[i]))
            return fail(err,
                        "audio cannot hold the %g at channel %" PRId64 ", sample %" PRId64
                        "; use --missing",
                        values[i], channel + 1, block->first + first + i);
        if (fabs(values[i]) > encoder->peak)
            encoder->peak = fabs(values[i]);
    }
    return true;
}

bool audio_measure_block(void *state, const TimeBlock *block, Error *err) {
    AudioEncoder *encoder = state;
    for (int64_t channel = 0; channel < encoder->channels; channel++)
        for (int64_t first = 0; first < block->count; first += RUN_LENGTH)
            if (!measure_run(encoder, block, channel, first,
                             min64(RUN_LENGTH, block->count - first), err))
                return false;
    return true;
}

// Adding 1.5 * 2^23 rounds a float and leaves the integer in its low bits, where it can be clamped.
// Unlike rint, that vectorises on any processor. Returns the number of clipped samples.
static int quantize_to_16_bits(const float *values, int32_t *words, int64_t count) {
    enum { ZERO = 0x4b400000, MIN_BITS = ZERO + INT16_MIN, MAX_BITS = ZERO + INT16_MAX };
    int clipped_count = 0;
    for (int64_t i = 0; i < count; i++) {
        const float shifted = values[i] * 0x1p15F + 0x1.8p23F;
        int32_t rounded = 0;
        memcpy(&rounded, &shifted, sizeof rounded);
        const int32_t clamped = rounded > MAX_BITS   ? MAX_BITS
                                : rounded < MIN_BITS ? MIN_BITS
                                                     : rounded;
        clipped_count += clamped != rounded;
        words[i] = clamped - ZERO;
    }
    return clipped_count;
}

static int quantize_samples(const AudioEncoder *encoder, const double *values, int32_t *words,
                            int64_t count) {
    const double min_sample = -ldexp(1, encoder->bits - 1), max_sample = -min_sample - 1,
                 gain = encoder->gain;
    int clipped_count = 0;
    for (int64_t i = 0; i < count; i++) {
        const double rounded = values[i] * gain + 0x1.8p52 - 0x1.8p52;
        const bool is_in_range = rounded >= min_sample && rounded <= max_sample;
        clipped_count += !is_in_range;
        words[i] = (int32_t)(is_in_range ? rounded : rounded > 0 ? max_sample : min_sample);
    }
    return clipped_count;
}

static int copy_floats(const float *values, float *destination, int64_t count) {
    int out_of_range_count = 0;
    for (int64_t i = 0; i < count; i++) {
        out_of_range_count += !(fabsf(values[i]) <= 1);
        destination[i] = values[i];
    }
    return out_of_range_count;
}

// Returns the number of samples that are out of range or not finite.
static int convert_run(const AudioEncoder *encoder, const void *elements, SampleRun *run,
                       int64_t count) {
    if (encoder->dtype == DTYPE_F32 && encoder->bits == 16 && encoder->gain == 0x1p15)
        return quantize_to_16_bits(elements, run->int32, count);
    if (encoder->dtype == DTYPE_F32 && encoder->bits == 32 && encoder->floating &&
        encoder->gain == 1)
        return copy_floats(elements, run->float32, count);
    double values[RUN_LENGTH];
    load_centered_values(encoder, elements, values, count);
    if (!encoder->floating)
        return quantize_samples(encoder, values, run->int32, count);
    int out_of_range_count = 0;
    for (int64_t i = 0; i < count; i++) {
        const double sample = values[i] * encoder->gain;
        out_of_range_count += !(fabs(sample) <= 1);
        if (encoder->bits == 64)
            run->float64[i] = sample;
        else
            run->float32[i] = (float)sample;
    }
    return out_of_range_count;
}

// Inlined, so that each copy has a constant width.
__attribute__((always_inline)) static inline void
scatter_fixed_width(int width, const SampleRun *run, char *out, int64_t stride, int64_t count) {
#pragma GCC unroll 4
    for (int64_t i = 0; i < count; i++)
        if (width == 2)
            memcpy(out + i * stride, &(int16_t){(int16_t)run->int32[i]}, sizeof(int16_t));
        else
            memcpy(out + i * stride, width == 8 ? (const void *)&run->float64[i] : &run->int32[i],
                   width);
}

// Copies `count` samples of `width` bytes to `out`, with a stride of `stride` bytes.
static void scatter_samples(int width, const SampleRun *run, char *out, int64_t stride,
                            int64_t count) {
    switch (width) {
    case 1:
        scatter_fixed_width(1, run, out, stride, count);
        break;
    case 2:
        if (stride == 2) // a constant stride vectorises
            scatter_fixed_width(2, run, out, 2, count);
        else
            scatter_fixed_width(2, run, out, stride, count);
        break;
    case 3:
        scatter_fixed_width(3, run, out, stride, count);
        break;
    case 4:
        scatter_fixed_width(4, run, out, stride, count);
        break;
    default:
        scatter_fixed_width(8, run, out, stride, count);
    }
}

typedef struct {
    AudioEncoder *encoder;
    int width;
    SampleSink *sink;
    void *state;
    char *batch; // (BATCH_BYTES)
} Packer;

static void measure_clipping(AudioEncoder *encoder, const void *elements, int64_t count,
                             int clipped_count) {
    double samples[RUN_LENGTH];
    load_centered_values(encoder, elements, samples, count);
    for (int64_t i = 0; i < count; i++)
        samples[i] *= encoder->gain;
    clipping_measure(&encoder->clipping, samples, count);
    encoder->clipping.clipped_count += clipped_count;
}

static bool pack_frames(const Packer *packer, const TimeBlock *block, int64_t first, int64_t count,
                        char *out, Error *err) {
    AudioEncoder *encoder = packer->encoder;
    for (int64_t channel = 0; channel < encoder->channels; channel++) {
        SampleRun run;
        const int out_of_range_count =
            convert_run(encoder, get_element(encoder, block, channel, first), &run, count);
        if (out_of_range_count && !measure_run(encoder, block, channel, first, count, err))
            return false;
        if (!encoder->floating && (out_of_range_count || encoder->measures_all_samples))
            measure_clipping(encoder, get_element(encoder, block, channel, first), count,
                             out_of_range_count);
        scatter_samples(packer->width, &run, out + channel * packer->width,
                        encoder->channels * packer->width, count);
    }
    return true;
}

static bool pack_block(void *state, const TimeBlock *block, Error *err) {
    const Packer *packer = state;
    const int64_t channel_count = packer->encoder->channels,
                  frame_bytes = channel_count * packer->width;
    for (int64_t first = 0, count = 0; first < block->count; first += count) {
        count = min64(BATCH_BYTES / frame_bytes, block->count - first);
        for (int64_t offset = 0; offset < count; offset += RUN_LENGTH)
            if (!pack_frames(packer, block, first + offset, min64(RUN_LENGTH, count - offset),
                             packer->batch + offset * frame_bytes, err))
                return false;
        if (!packer->sink(packer->state, packer->batch, count * channel_count, err))
            return false;
    }
    packer->encoder->frame_count += block->count;
    return true;
}

bool audio_write_samples(AudioEncoder *encoder, Dataset *dataset, int width, SampleSink *sink,
                         void *state, Error *err) {
    Packer packer = {.encoder = encoder,
                     .width = width,
                     .sink = sink,
                     .state = state,
                     .batch = memory_alloc(BATCH_BYTES, 1, err)};
    const bool ok = packer.batch && dataset_stream_blocks(dataset, pack_block, &packer, err);
    memory_free(packer.batch);
    return ok;
}
