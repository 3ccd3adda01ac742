// Validation, bit depth and gain, shared by WAV and FLAC output.
#include <limits.h>
#include <math.h>

#include "core/base/log.h"
#include "core/data/axes/time_axis.h"
#include "io/audio/audio.h"
#include "io/audio/encoder.h"
#include "io/lags.h"

enum { MIN_ASPECT_RATIO = 32 };

// Returns 0 if the unit of the axis is not one of time.
static double get_rate_in_hertz(const Dataset *dataset) {
    const Axis *axis = dataset_get_sample_axis(dataset);
    return axis_get_rate(axis) * unit_get_ratio("s", axis->unit);
}

static bool check_signal(const Dataset *dataset, const AudioEncoder *encoder, int max_channels,
                         Error *err) {
    const Array *array = dataset_get_main(dataset);
    const double rate = get_rate_in_hertz(dataset);
    if (lags_get_axis_count(dataset))
        return fail(err, "audio cannot hold a correlation; write csv, npy or png");
    if (dataset->kind && dataset->kind->inverse)
        return fail(err,
                    "audio cannot hold %s coefficients; write npz, or invert them first with %s",
                    dataset->kind->name, dataset->kind->inverse);
    if (dataset->transform || axes_find(&array->axes, ROLE_FREQ) >= 0)
        return fail(err, "audio holds a signal, and this is %s%s; write npz or csv",
                    dataset->transform ? "the result of " : "over frequency",
                    dataset_get_transform_name(dataset));
    if (axes_are_spatial_grid(&array->axes))
        return fail(err, "audio cannot hold an image; write png, npy or csv");
    if (dtype_is_complex(array->dtype))
        return fail(err, "audio cannot hold complex numbers; write npy or npz");
    const int64_t frame_count = shape_get_last_size(&array->shape);
    const bool may_be_transposed = array->shape.ndim == 2 && frame_count > 0 &&
                                   frame_count <= MAX_FLAC_CHANNELS &&
                                   encoder->channels >= MIN_ASPECT_RATIO * frame_count;
    if (may_be_transposed)
        return fail(err,
                    "audio is (channels, samples), and the shape is %s; add --axes time,channel "
                    "if the columns are the channels",
                    format_shape(&array->shape).text);
    if (array->shape.ndim > 2 || encoder->channels > max_channels)
        return fail(err, "the format holds (channels, samples) with up to %d channels, not %s",
                    max_channels, format_shape(&array->shape).text);
    if (!dataset_get_sample_axis(dataset)->unit[0])
        return fail(err, "audio needs a sample rate; give one with --fs");
    if (rate == 0)
        return fail(err,
                    "audio needs a rate in Hz, and the axis is in %s; set one, as in --fs 8000Hz",
                    dataset_get_sample_axis(dataset)->unit);
    if (rate != rint(rate) || rate > INT_MAX)
        return fail(err, "audio needs a whole sample rate below 2^31, not %.12g; set one with --fs",
                    rate);
    return true;
}

// Arrays of the sample types of WAV hold PCM. Returns 0 for any other dtype.
static int get_pcm_bits(DType dtype) {
    const bool is_pcm = dtype == DTYPE_U8 || dtype == DTYPE_I16 || dtype == DTYPE_I32;
    return is_pcm ? CHAR_BIT * (int)dtype_get_size(dtype) : 0;
}

static bool select_bit_depth(AudioEncoder *encoder, bool is_flac, const Source *source,
                             const WriteOptions *options, Error *err) {
    const int pcm_bits = get_pcm_bits(encoder->dtype);
    const int source_bits = pcm_bits ? pcm_bits : source->bits;
    encoder->bits = options->bits ? options->bits : source_bits;
    encoder->floating = encoder->bits == 64 || (encoder->bits == 32 && source->is_floating_point);
    // The header precedes the samples, so a result that may clip is floating point from the start.
    const bool may_clip = (source->is_filtered || source->is_fractional) && !options->rescale;
    if (may_clip && !is_flac && !options->bits && !encoder->floating) {
        encoder->bits = 32;
        encoder->floating = true;
    }
    if (encoder->bits == 0) {
        encoder->bits = is_flac ? 24 : 32;
        encoder->floating = !is_flac;
    }
    if (encoder->bits == 8 || encoder->bits == 16 || encoder->bits == 24)
        return true;
    if (is_flac)
        return fail(err, "FLAC holds 8, 16 or 24 bits, not %d; use --bits 24", encoder->bits);
    return encoder->bits == 32 || encoder->bits == 64 ||
           fail(err, "WAV holds 8, 16, 24, 32 or 64 bits, not %d; use --bits", encoder->bits);
}

static bool select_gain(AudioEncoder *encoder, bool rescale, Dataset *dataset, Error *err) {
    encoder->gain = encoder->floating ? 1 : ldexp(1, encoder->bits - 1);
    encoder->zero_level = encoder->dtype == DTYPE_U8 ? 128 : 0;
    if (!rescale) {
        const int pcm_bits = get_pcm_bits(encoder->dtype);
        if (pcm_bits)
            encoder->gain = ldexp(encoder->gain, 1 - pcm_bits);
        return true;
    }
    if (!array_load(dataset_get_main(dataset), err) ||
        !dataset_stream_blocks(dataset, audio_measure_block, encoder, err))
        return false;
    if (encoder->peak > 0)
        encoder->gain = (encoder->floating ? 1 : encoder->gain - 1) / encoder->peak;
    return true;
}

static bool write_audio(Output *output, bool is_flac, const WriteOptions *options, Dataset *dataset,
                        Error *err) {
    const Array *array = dataset_get_main(dataset);
    AudioEncoder encoder = {.dtype = array->dtype, .channels = dataset_get_row_count(dataset)};
    if (!check_signal(dataset, &encoder, is_flac ? MAX_FLAC_CHANNELS : MAX_WAV_CHANNELS, err) ||
        !select_bit_depth(&encoder, is_flac, &dataset->source, options, err))
        return output_locate(output, err);
    if (!select_gain(&encoder, options->rescale, dataset, err))
        return false;
    encoder.rate = (int)get_rate_in_hertz(dataset);
    encoder.declared_frame_count = shape_get_last_size(&array->shape);
    const double full_scale = ldexp(1, encoder.bits - 1);
    encoder.clipping =
        (Clipping){.low = -full_scale, .high = full_scale - 1, .is_requested = options->bits != 0};
    encoder.measures_all_samples = is_flac;
    if (!(is_flac ? flac_encode : wav_encode)(output, &encoder, dataset, err))
        return false;
    if (encoder.floating && !options->rescale && encoder.peak * encoder.gain > 1)
        log_warning("%s: the peak is %.4g, and players clip at 1; --rescale fits it", output->name,
                    encoder.peak);
    encoder.clipping.sample_count = encoder.frame_count * encoder.channels;
    return clipping_check(&encoder.clipping, output->name, "a WAV with --bits 64", err);
}

bool wav_write(Output *output, const WriteOptions *options, Dataset *dataset, Error *err) {
    return write_audio(output, false, options, dataset, err);
}

bool flac_write(Output *output, const WriteOptions *options, Dataset *dataset, Error *err) {
    return write_audio(output, true, options, dataset, err);
}
