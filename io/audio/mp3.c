#include "io/audio/mp3.h"

#include <inttypes.h>
#include <mpg123.h>
#include <string.h>

#include "core/base/library.h"
#include "core/base/memory.h"
#include "core/base/numbers.h"
#include "core/data/array/strided.h"
#include "core/data/lazy/stream.h"
#include "io/audio/audio.h"
#include "io/file/bytes.h"

// clang-format off
#define FUNCTIONS(X) \
    X(mpg123_new) X(mpg123_delete) X(mpg123_param) X(mpg123_replace_reader_handle) \
    X(mpg123_open_handle) X(mpg123_framebyframe_next) X(mpg123_framepos) X(mpg123_framedata) \
    X(mpg123_scan) X(mpg123_length) X(mpg123_getformat) X(mpg123_read) X(mpg123_strerror)
// clang-format on
#define SYMBOL(name) FUNCTION_SYMBOL(mpg, name)

static struct {
    FUNCTIONS(FUNCTION_MEMBER)
} mpg;
static Library library = {.id = LIBRARY_MPG123, .symbols = (const Symbol[]){FUNCTIONS(SYMBOL){}}};

enum { BLOCK_SAMPLES = 1 << 13 };

// The byte range of the input that is presented to libmpg123 as a file. It is buffered, because
// libmpg123 reads a few bytes at a time.
typedef struct {
    Input input;
    int64_t begin, end, position; // byte offsets in the input
    int64_t buffer_begin, buffer_end;
    char buffer[1 << 15];
} Window;

typedef struct {
    Stream stream;
    mpg123_handle *handle;
    Window window;
    int channel_count;
    int64_t length, decoded_count; // samples per channel
    float block[BLOCK_SAMPLES];
} Decoder;

static ssize_t window_read(void *state, void *bytes, size_t requested) {
    Window *self = state;
    if (self->position >= self->end)
        return 0;
    if (self->position < self->buffer_begin || self->position >= self->buffer_end) {
        const int64_t count = min64(sizeof self->buffer, self->end - self->position);
        if (!input_read(&self->input, self->position, self->buffer, count, &(Error){}))
            return -1;
        self->buffer_begin = self->position;
        self->buffer_end = self->position + count;
    }
    const int64_t count =
        min64((int64_t)requested, min64(self->buffer_end, self->end) - self->position);
    memcpy(bytes, self->buffer + (self->position - self->buffer_begin), count);
    self->position += count;
    return count;
}

static off_t window_seek(void *state, off_t offset, int whence) {
    Window *self = state;
    const int64_t base = whence == SEEK_SET   ? self->begin
                         : whence == SEEK_CUR ? self->position
                                              : self->end;
    if (base + offset < self->begin)
        return -1;
    self->position = base + offset;
    return self->position - self->begin;
}

static bool check_status(const Decoder *self, int status, Error *err) {
    return status == MPG123_OK ||
           fail(err, "is damaged or unsupported audio: %s", mpg.mpg123_strerror(self->handle));
}

static bool open_window(Decoder *self, int64_t begin, int64_t end, long flags, Error *err) {
    self->window.begin = self->window.position = begin;
    self->window.end = end;
    mpg.mpg123_param(self->handle, MPG123_FLAGS, flags, 0);
    return check_status(self, mpg.mpg123_open_handle(self->handle, &self->window), err);
}

// A contiguous range of MP3 frames in one format.
typedef struct {
    int64_t begin, end;
    int64_t count; // number of audio frames
    // The first frame may be a Xing tag, whose counts libmpg123 does not report.
    int64_t tag_end, declared_count, declared_bytes;
} FrameRange;

static bool read_xing_tag(FrameRange *frames, const unsigned char *body, size_t size) {
    enum { HAS_FRAMES = 1, HAS_BYTES = 2, SEARCHED_BYTES = 36, TAG_BYTES = 16 };
    const size_t search_size = min64(SEARCHED_BYTES, (int64_t)size);
    const unsigned char *tag = memmem(body, search_size, "Xing", 4);
    tag = tag ? tag : memmem(body, search_size, "Info", 4);
    if (!tag || tag + TAG_BYTES > body + size)
        return false;
    const uint32_t flags = load_32(tag + 4, true);
    frames->declared_count = flags & HAS_FRAMES ? load_32(tag + 8, true) : 0;
    frames->declared_bytes = flags & HAS_BYTES ? load_32(tag + 12, true) : 0;
    return true;
}

static bool find_frames(Decoder *self, FrameRange *frames, int64_t end, Error *err) {
    const long flags = MPG123_QUIET | MPG123_IGNORE_INFOFRAME | MPG123_NO_READAHEAD;
    if (!open_window(self, frames->begin, end, flags | MPG123_NO_RESYNC, err))
        return false;
    frames->end = frames->tag_end = frames->begin;
    // Only the first frame may report a new format.
    for (int expected = MPG123_NEW_FORMAT;
         mpg.mpg123_framebyframe_next(self->handle) == expected &&
         frames->begin + mpg.mpg123_framepos(self->handle) == frames->end;
         expected = MPG123_OK) {
        unsigned char *body = nullptr;
        size_t size = 0;
        mpg.mpg123_framedata(self->handle, nullptr, &body, &size);
        frames->end += MP3_FRAME_HEADER_BYTES + (int64_t)size;
        if (expected == MPG123_NEW_FORMAT && read_xing_tag(frames, body, size))
            frames->tag_end = frames->end;
        else
            frames->count++;
    }
    return true;
}

// Only tags may follow the frames. libmpg123 finds a frame in them only if another comes after it.
static bool check_trailer(Decoder *self, const FrameRange *frames, int64_t end, Error *err) {
    const Input *input = &self->window.input;
    if (!open_window(self, frames->end, end, MPG123_QUIET, err))
        return false;
    const int status = mpg.mpg123_framebyframe_next(self->handle);
    const bool has_more = status == MPG123_OK || status == MPG123_NEW_FORMAT;
    if (has_more && frames->end > frames->begin)
        return fail(err, "is damaged at byte %" PRId64 ", or is several MP3 files joined",
                    frames->end);
    // A truncated frame still begins with the sync word, version and layer.
    unsigned char sync[2] = {};
    input_read(input, frames->begin, sync, sizeof sync, &(Error){});
    if (!has_more && frames->end < end && sync[0] == 0xff &&
        mp3_has_bytes_at(input, frames->end, sync, sizeof sync))
        return fail(err, "is truncated");
    return frames->end > frames->begin ||
           fail(err, "is damaged or unsupported audio: it begins with no MP3 frame");
}

static bool check_frame_count(const FrameRange *frames, Error *err) {
    const bool includes_tag_frame = frames->declared_count == frames->count + 1 &&
                                    frames->declared_bytes == frames->end - frames->begin;
    if (frames->declared_count > frames->count && !includes_tag_frame)
        return fail(err, "is truncated: it has %" PRId64 " of the %" PRId64 " frames declared",
                    frames->count, frames->declared_count);
    return frames->count > 0 || fail(err, "is empty: it holds no samples");
}

// The Xing tag also sets the gapless trim, so a tag with a wrong frame count is skipped.
static bool open_decoder(Decoder *self, const FrameRange *frames, Dataset *dataset, Error *err) {
    const int64_t begin = frames->declared_count == frames->count ? frames->begin : frames->tag_end;
    const long flags = MPG123_GAPLESS | MPG123_FORCE_FLOAT | MPG123_NO_READAHEAD;
    long rate = 0;
    if (!open_window(self, begin, frames->end, flags, err) ||
        !check_status(self, mpg.mpg123_scan(self->handle), err) ||
        !check_status(
            self, mpg.mpg123_getformat(self->handle, &rate, &self->channel_count, nullptr), err))
        return false;
    self->length = max64(0, mpg.mpg123_length(self->handle));
    return audio_add_signal(dataset, DTYPE_F32, self->channel_count, self->length, (int)rate, err);
}

static bool decoder_read(Stream *stream, void *out, int64_t stride, int64_t requested,
                         int64_t *count, Error *err) {
    Decoder *self = (Decoder *)stream;
    const int64_t size = sizeof(float), step = self->channel_count * size;
    requested = min64(requested, self->length - self->decoded_count);
    for (*count = 0; *count < requested;) {
        size_t bytes = 0;
        mpg.mpg123_read(self->handle, self->block,
                        min64(sizeof self->block, (requested - *count) * step), &bytes);
        const int64_t sample_count = (int64_t)bytes / step;
        if (sample_count == 0)
            return audio_fail_truncated(self->decoded_count, self->length, err);
        for (int channel = 0; channel < self->channel_count; channel++)
            copy_strided((char *)out + (channel * stride + *count) * size, size,
                         (char *)&self->block[channel], step, sample_count, size);
        *count += sample_count;
        self->decoded_count += sample_count;
    }
    return true;
}

static void decoder_destroy(Stream *stream) {
    Decoder *self = (Decoder *)stream;
    mpg.mpg123_delete(self->handle);
    input_close(&self->window.input);
    memory_free(self);
}

static bool open_mp3(Decoder *self, const Input *input, int64_t begin, int64_t end,
                     Dataset *dataset, Error *err) {
    if (!input_copy(&self->window.input, input, err))
        return false;
    self->handle = mpg.mpg123_new(nullptr, nullptr);
    if (!self->handle)
        return fail(err, "not enough memory");
    mpg.mpg123_replace_reader_handle(self->handle, window_read, window_seek, nullptr);
    mpg.mpg123_param(self->handle, MPG123_RESYNC_LIMIT, -1, 0); // search without limit
    FrameRange frames = {.begin = mp3_skip_id3_tags(input, begin)};
    return find_frames(self, &frames, end, err) && check_trailer(self, &frames, end, err) &&
           check_frame_count(&frames, err) && open_decoder(self, &frames, dataset, err);
}

bool mp3_read(const Input *input, int64_t begin, int64_t end, Dataset *dataset, Error *err) {
    Decoder *self =
        library_load(&library, err) ? memory_alloc_zeroed(1, sizeof *self, err) : nullptr;
    if (!self)
        return false;
    self->stream = (Stream){.read = decoder_read, .destroy = decoder_destroy};
    const bool ok = open_mp3(self, input, begin, end, dataset, err);
    return stream_attach(&self->stream, ok ? dataset_get_main(dataset) : nullptr);
}
