// The list of a MAT file's variables, built without reading their values.
#pragma once

#include "io/format.h"
#include "io/mat/header.h"
#include "io/mat/types.h"
#include "io/mat/variable.h"

enum { TAG_BYTES = 8 };

// The header text of files that gsig writes. The variable count that follows detects truncation
// between two variables.
#define MAT_GSIG_HEADER "MATLAB 5.0 MAT-file, Created by: gsig, Variables: "

typedef struct {
    MatVersion version;
    bool is_big_endian;
    Variable *variables; // from malloc; owned
    int count;
} Listing;

// A version 5 data element. Offsets are relative to its tag.
typedef struct {
    uint32_t type;
    int64_t bytes, data_offset, next_offset;
} MatElement;

MatElement element_parse_tag(const unsigned char *tag, bool is_big_endian);

// Appends a zeroed variable named `name`, which need not be NUL-terminated.
Variable *listing_add(Listing *listing, const char *name, size_t length, Error *err);
void variable_add_axis(Variable *variable, int64_t size);
// Returns the dtype of a real element or of each complex component; uint8 for a nonnumeric class.
DType variable_get_component_dtype(const Variable *variable);

static inline bool variable_fail_damaged(const Variable *variable, Error *err) {
    return fail(err, "is damaged: cannot read the values of '%s'", variable->name);
}

// Lists a version 4 or 5 file, and fails unless it ends with its last variable. matio is not used,
// because it treats truncation as end of file and allocates any size that a cell array declares.
bool listing_scan(Listing *listing, const Input *input, Error *err);
// Fails unless a numeric or char version 5 variable, uncompressed at `offset`, has all its values.
bool listing_check_values(const Listing *listing, const Variable *variable, const Input *input,
                          int64_t offset, Error *err);

// Returns whether `variable` is a scalar struct.
static inline bool variable_has_fields(const Variable *variable) {
    return variable->class_type == MAT_C_STRUCT && shape_get_element_count(&variable->shape) == 1;
}

// Recursively appends the fields of the scalar struct `parent`, which is uncompressed in `input`.
bool listing_scan_fields(Listing *listing, Variable parent, const Input *input, Error *err);
