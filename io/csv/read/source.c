// Loads the text of a table as UTF-8.
#include <errno.h>
#include <string.h>
#include <sys/mman.h>

#include "core/base/memory.h"
#include "io/csv/table.h"
#include "io/file/encoding.h"

bool input_has_utf16_mark(const Input *input) {
    return input_has_magic(input, 0, "\xff\xfe") || input_has_magic(input, 0, "\xfe\xff");
}

static bool decode_text(Table *table, const char *encoding, Error *err) {
    enum { MAX_UTF8_EXPANSION = 3 }; // bytes of UTF-8 for one input byte
    int64_t size = MAX_UTF8_EXPANSION * table->mapped_size;
    table->decoded = memory_alloc_zeroed(size, 1, err);
    if (!table->decoded)
        return false;
    if (!text_convert(encoding, "UTF-8", table->mapped, table->mapped_size, table->decoded, size,
                      err))
        return false;
    while (size > 0 && table->decoded[size - 1] == '\0')
        size--;
    if (memchr(table->decoded, '\0', size))
        return fail(err, "holds NUL characters when decoded as %s; check --encoding", encoding);
    table->text = text_from_bytes(table->decoded, size);
    return true;
}

bool table_open(Table *table, const Input *input, const ReadOptions *options, Error *err) {
    *table = (Table){.name = input->name, .options = options};
    if (!options->encoding && input_has_utf16_mark(input))
        return fail(err, "is UTF-16 text; add --encoding utf-16");
    char *bytes = mmap(nullptr, input->size, PROT_READ, MAP_PRIVATE, input->fd, 0);
    if (bytes == MAP_FAILED)
        return fail(err, "cannot read: %s", strerror(errno));
    table->mapped = bytes;
    table->mapped_size = input->size;
    table->text = text_from_bytes(bytes, input->size);
    if (options->encoding && !decode_text(table, options->encoding, err))
        return false;
    return table_join_quoted_lines(table, err);
}

void table_close(Table *table) {
    row_free(&table->row);
    row_free(&table->names);
    row_free(&table->units);
    memory_free(table->columns);
    memory_free(table->dates);
    memory_free(table->times_of_day);
    memory_free(table->text.joined_breaks);
    memory_free(table->decoded);
    if (table->mapped)
        munmap(table->mapped, table->mapped_size);
}
