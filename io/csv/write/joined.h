// Concatenates the tables of many inputs into one CSV, with a first column `file`.
#pragma once

#include "core/data/dataset/dataset.h"
#include "io/format.h"

typedef struct JoinedTable JoinedTable;

// `path` may be "-", and must outlive the table. Returns nullptr on failure.
JoinedTable *joined_open(const char *path, Error *err);

// One input's table.
typedef struct {
    char *csv; // as csv_print_table writes it
    size_t bytes, capacity;
    json_t *columns;       // see columns_describe; owned
    json_t *channel_names; // or nullptr; owned
} TablePart;

// Sets `columns` and `channel_names` from `table`.
void table_part_describe(TablePart *part, const Dataset *table);
void table_part_free(TablePart *part);

// The first part defines the columns, their units and the numbers of named channels. A later part
// is converted to them, and must have the same columns, except for optional ones and `channel`,
// which defaults to 1.
bool joined_check_part(const JoinedTable *self, const TablePart *part, Error *err);
// Appends `part`, which must be the last one that joined_check_part accepted.
bool joined_add_part(JoinedTable *self, const char *file, const TablePart *part, Error *err);
bool joined_commit(JoinedTable *self, Error *err);
// `self` may be nullptr.
void joined_close(JoinedTable *self);
