// Functions shared by the audio readers.
#include <inttypes.h>

#include "io/audio/audio.h"

bool audio_add_signal(Dataset *dataset, DType dtype, int channel_count, int64_t length, int rate,
                      Error *err) {
    if (length == 0)
        return fail(err, "is empty: it holds no samples");
    const Shape shape =
        channel_count == 1 ? (Shape){1, {length}} : (Shape){2, {channel_count, length}};
    Array *samples = dataset_add(dataset, "data", dtype, shape, err);
    if (samples)
        samples->axes = make_signal_axes(shape.ndim, make_time_axis(rate, "s"));
    return samples != nullptr;
}

bool audio_fail_truncated(int64_t decoded, int64_t length, Error *err) {
    return fail(err, "is truncated or damaged: it has %" PRId64 " of its %" PRId64 " samples",
                decoded, length);
}
