#include "pipeline/options/shard.h"

bool parse_shard(const Option *option, const char *text, void *field, Error *err) {
    (void)option;
    Shard *shard = field;
    *shard = (Shard){.count = 1, .local_rank = -1};
    const char *cursor = text;
    int64_t number = 0;
    if (!scan_unsigned_integer(&cursor, &number) || !scan_character(&cursor, '/') ||
        !scan_unsigned_integer(&cursor, &shard->count) || *cursor || number < 1 ||
        number > shard->count)
        return fail_expected("auto, or I/N with I from 1 to N, such as 1/4", text, err);
    shard->index = number - 1;
    return true;
}
