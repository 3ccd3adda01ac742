#include "io/mat/inflate.h"

#include <inttypes.h>
#include <zlib.h>

#include "core/base/numbers.h"

enum { TAG_BYTES = 8, BUFFER_BYTES = 1 << 16 };

typedef struct {
    z_stream stream;
    unsigned char in[BUFFER_BYTES], out[BUFFER_BYTES];
} Inflater;

static bool inflate_stream(Inflater *inflater, const Variable *variable, const Input *input,
                           const InflateRequest *request, Error *err) {
    z_stream *stream = &inflater->stream;
    unsigned char *in = inflater->in, *out = inflater->out;
    const int64_t end = variable->offset + variable->bytes;
    int64_t position = variable->offset + TAG_BYTES, remaining_bytes = request->max_bytes;
    int status = Z_OK;
    while (status == Z_OK && remaining_bytes > 0) {
        if (stream->avail_in == 0) {
            stream->next_in = in;
            stream->avail_in = min64(min64(BUFFER_BYTES, request->max_bytes), end - position);
            if (!input_read(input, position, in, stream->avail_in, err))
                return false;
            position += stream->avail_in;
        }
        stream->next_out = out;
        stream->avail_out = min64(BUFFER_BYTES, remaining_bytes);
        status = inflate(stream, Z_NO_FLUSH);
        remaining_bytes -= stream->next_out - out;
        if (!request->sink(request->state, out, stream->next_out - out, err))
            return false;
    }
    return status == Z_STREAM_END || (status == Z_OK && !request->requires_end) ||
           fail(err, "is damaged: the variable at byte %" PRId64 " does not decompress: %s",
                variable->offset, stream->msg ? stream->msg : "its length is wrong");
}

bool variable_inflate(const Variable *variable, const Input *input, const InflateRequest *request,
                      Error *err) {
    Inflater inflater = {};
    if (inflateInit(&inflater.stream) != Z_OK)
        return fail(err, "not enough memory");
    const bool ok = inflate_stream(&inflater, variable, input, request, err);
    inflateEnd(&inflater.stream);
    return ok;
}
