#include "pipeline/batch/segment_names.h"

#include <ctype.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "core/base/numbers.h"
#include "pipeline/batch/source_ids.h"

enum { MAX_AFFIX_DIGITS = 6 }; // The maximum length of a segment number.

typedef struct {
    const InputList *inputs;
    const char *text;
    int length;
} StemKey;

static int compare_stem(const void *key_pointer, const void *index) {
    const StemKey *key = key_pointer;
    int length = 0;
    const char *stem = inputs_get_stem(key->inputs, *(const uint32_t *)index, &length);
    const int order = memcmp(key->text, stem, min64(key->length, length));
    return order ? order : key->length - length;
}

// Fails if segment 1 of input `index` has the path of segment `number` of input `shorter_index`.
static bool validate_pair(const Batch *batch, int64_t index, int64_t shorter_index, int64_t number,
                          Error *err) {
    const InputList *inputs = &batch->inputs;
    Path path;
    Path other_path;
    if (!destination_expand(&batch->plan->destination, inputs, index, &(Segment){.number = 1},
                            &path, err))
        return false;
    if (!destination_expand(&batch->plan->destination, inputs, shorter_index,
                            &(Segment){.number = number}, &other_path, err))
        return false;
    if (strcmp(path.text, other_path.text) != 0)
        return true;
    const Path input = inputs_get_path(inputs, index);
    const Path shorter_input = inputs_get_path(inputs, shorter_index);
    return fail_usage(err,
                      "segment %" PRId64 " of %s and segment 1 of %s would both be written to %s; "
                      "put a separator in -o, as in {}-{segment}",
                      number, shorter_input.text, input.text, path.text);
}

// Looks for inputs whose stem is that of input `index` without some leading or trailing digits.
static bool validate_affixes(const Batch *batch, const uint32_t *order, int64_t index,
                             bool is_suffix, Error *err) {
    const InputList *inputs = &batch->inputs;
    int length = 0;
    const char *stem = inputs_get_stem(inputs, index, &length);
    int64_t affix = 0;
    int64_t scale = 1;
    for (int digit_count = 1; digit_count < min64(length, MAX_AFFIX_DIGITS); digit_count++) {
        const char digit = is_suffix ? stem[length - digit_count] : stem[digit_count - 1];
        if (!isdigit((unsigned char)digit))
            break;
        affix = is_suffix ? (digit - '0') * scale + affix : affix * 10 + (digit - '0');
        scale *= 10;
        const StemKey key = {inputs, is_suffix ? stem : stem + digit_count, length - digit_count};
        const uint32_t *found = bsearch(&key, order, inputs->count, sizeof *order, compare_stem);
        const int64_t number = is_suffix ? affix * 10 + 1 : scale + affix;
        if (found && !validate_pair(batch, index, *found, number, err))
            return false;
    }
    return true;
}

bool segment_names_validate_pattern(const Batch *batch, const uint32_t *order, Error *err) {
    // Labels are known only once an input is read.
    if (batch->plan->destination.splitting_stage < 0 ||
        strstr(batch->plan->destination.output.text, "{label}"))
        return true;
    for (int64_t index = 0; index < batch->inputs.count; index++) {
        if (!validate_affixes(batch, order, index, true, err))
            return false;
        if (!validate_affixes(batch, order, index, false, err))
            return false;
    }
    return true;
}

// Fills `paths` with a key for each segment.
static bool collect_paths(const Batch *batch, int64_t input_index, const Segments *segments,
                          json_t *paths, Error *err) {
    for (int64_t i = 0; i < segments->count; i++) {
        Path path;
        if (!destination_expand(&batch->plan->destination, &batch->inputs, input_index,
                                &segments->items[i], &path, err))
            return false;
        if (!validate_output_is_not_input(batch, path.text, err))
            return false;
        if (json_object_get(paths, path.text))
            return fail(err,
                        "several segments would be written to %.800s; add {segment} to its name",
                        path.text);
        if (json_object_set_new_nocheck(paths, path.text, json_integer(input_index)) != 0)
            return fail(err, "not enough memory");
    }
    return true;
}

// Adds all of `paths` to the batch's, or none. Requires the lock.
static bool merge_paths(const Batch *batch, json_t *paths, Error *err) {
    for (void *entry = json_object_iter(paths); entry;
         entry = json_object_iter_next(paths, entry)) {
        const char *path = json_object_iter_key(entry);
        const json_t *owner = json_object_get(batch->segment_paths, path);
        if (!owner || json_equal(owner, json_object_iter_value(entry)))
            continue;
        const Path other_input = inputs_get_path(&batch->inputs, json_integer_value(owner));
        return fail(err,
                    "%.400s is also the output of a segment of %.400s; give each input a "
                    "directory, with {}/ in -o",
                    path, other_input.text);
    }
    if (json_object_update(batch->segment_paths, paths) != 0)
        return fail(err, "not enough memory");
    return true;
}

bool segment_names_reserve(const Batch *batch, int64_t input_index, const Segments *segments,
                           Error *err) {
    pthread_mutex_t *lock = (pthread_mutex_t *)&batch->segment_paths_lock;
    json_t *paths = json_object();
    bool ok = collect_paths(batch, input_index, segments, paths, err);
    pthread_mutex_lock(lock);
    if (ok)
        ok = merge_paths(batch, paths, err);
    json_decref(paths); // Under the lock, since the batch now shares its values.
    pthread_mutex_unlock(lock);
    return ok;
}
