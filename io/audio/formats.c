#include "io/format.h"

#include "io/audio/audio.h"
#include "io/audio/mp3.h"

static bool is_wav(const Input *input) {
    return (input_has_magic(input, 0, "RIFF") || input_has_magic(input, 0, "RIFX") ||
            input_has_magic(input, 0, "RF64")) &&
           (input->size < 12 || input_has_magic(input, 8, "WAVE"));
}

static bool is_flac(const Input *input) {
    return input_has_magic(input, 0, "fLaC");
}

static bool is_aiff(const Input *input) {
    return input_has_magic(input, 0, "FORM") && input_has_magic(input, 8, "AIF");
}

static bool is_w64(const Input *input) {
    return input_has_magic(input, 0, "riff\x2e\x91\xcf\x11");
}

// Also matches the binary version field, 1, which excludes text.
static bool is_caf(const Input *input) {
    return input_has_magic(input, 0, "caff") && input->head[4] == 0 && input->head[5] == 1;
}

// Matches either byte order. The data offset is small, so its high byte is 0, which excludes text.
static bool is_au(const Input *input) {
    return (input_has_magic(input, 0, ".snd") && input->head[4] == 0) ||
           (input_has_magic(input, 0, "dns.") && input->head[7] == 0);
}

static bool is_ogg(const Input *input) {
    return input_has_magic(input, 0, "OggS");
}

// Matches an ID3 tag with a valid version, or the sync word of a layer III frame.
static bool is_mp3(const Input *input) {
    const unsigned char *head = input->head;
    return (input_has_magic(input, 0, "ID3") && head[3] <= 4) ||
           (head[0] == 0xff && (head[1] & 0xe6) == 0xe2);
}

static bool audio_read(Input *input, const ReadOptions *, Dataset *dataset, Error *err) {
    if (input_is_mp3(input))
        return mp3_read(input, 0, input->size, dataset, err);
    return sndfile_read(input, dataset, err);
}

const Format wav_format = {
    .name = "wav",
    .extensions = (const char *const[]){"wav", nullptr},
    .can_read_pipe = true,
    .can_write_stream = true,
    .probe = is_wav,
    .is_complete = wav_is_complete,
    .read = audio_read,
    .use = USE_ARRAY,
    .write = wav_write,
};

const Format flac_format = {
    .name = "flac",
    .extensions = (const char *const[]){"flac", nullptr},
    .can_write_stream = true,
    .probe = is_flac,
    .is_complete = flac_is_complete,
    .read = audio_read,
    .use = USE_ARRAY,
    .write = flac_write,
};

const Format aiff_format = {
    .name = "aiff",
    .extensions = (const char *const[]){"aiff", "aif", nullptr},
    .can_read_pipe = true,
    .probe = is_aiff,
    .read = audio_read,
};

const Format w64_format = {
    .name = "w64",
    .extensions = (const char *const[]){"w64", nullptr},
    .probe = is_w64,
    .read = audio_read,
};

const Format caf_format = {
    .name = "caf",
    .extensions = (const char *const[]){"caf", nullptr},
    .probe = is_caf,
    .read = audio_read,
};

const Format au_format = {
    .name = "au",
    .extensions = (const char *const[]){"au", nullptr},
    .can_read_pipe = true,
    .probe = is_au,
    .read = audio_read,
};

const Format ogg_format = {
    .name = "ogg",
    .extensions = (const char *const[]){"ogg", "opus", nullptr},
    .probe = is_ogg,
    .read = audio_read,
};

const Format mp3_format = {
    .name = "mp3",
    .extensions = (const char *const[]){"mp3", nullptr},
    .probe = is_mp3,
    .read = audio_read,
};
