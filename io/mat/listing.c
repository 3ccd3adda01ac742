#include "io/mat/listing.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "core/base/memory.h"
#include "core/base/numbers.h"
#include "io/file/bytes.h"
#include "io/mat/inflate.h"
#include "io/mat/mat.h"

enum {
    PREFIX_BYTES = 1024, // of a variable: enough for its flags, sizes and name
    MAX_VARIABLE_COUNT = 1 << 16,
};

static const int mat4_classes[MAT4_CLASS_COUNT] = {MAT_C_DOUBLE, MAT_C_CHAR, MAT_C_SPARSE};

Variable *listing_add(Listing *listing, const char *name, size_t length, Error *err) {
    if (listing->count == MAX_VARIABLE_COUNT) {
        error_set(err, ERROR_FAILURE, "holds more than %d variables", MAX_VARIABLE_COUNT);
        return nullptr;
    }
    if ((listing->count & (listing->count - 1)) == 0) {
        Variable *variables =
            reallocarray(listing->variables, 2 * listing->count + 1, sizeof *variables);
        if (!variables) {
            error_set(err, ERROR_FAILURE, "not enough memory");
            return nullptr;
        }
        listing->variables = variables;
    }
    Variable *variable = &listing->variables[listing->count++];
    *variable = (Variable){};
    for (size_t i = 0; i < length && i < MAX_NAME - 1 && name[i]; i++)
        variable->name[i] = isprint((unsigned char)name[i]) ? name[i] : '?';
    return variable;
}

void variable_add_axis(Variable *variable, int64_t size) {
    if (variable->shape.ndim < MAX_DIMS)
        variable->shape.size[variable->shape.ndim++] = size;
    else
        variable->has_too_many_axes = true;
}

DType variable_get_component_dtype(const Variable *variable) {
    DType dtype = DTYPE_U8;
    mat_get_class_dtype(variable->class_type, &dtype);
    return dtype;
}

static bool fail_at_offset(int64_t offset, Error *err) {
    return fail(err, "is damaged: no variable begins at byte %" PRId64, offset);
}

static bool check_bounds(const Input *input, int64_t offset, int64_t bytes, Error *err) {
    return (bytes >= 0 && bytes <= input->size - offset) ||
           fail(err, "is truncated: it ends inside the variable at byte %" PRId64, offset);
}

static bool scan_version_4_variable(Listing *listing, const Input *input, int64_t *offset,
                                    Error *err) {
    unsigned char bytes[MAT4_HEADER_BYTES + MAX_NAME] = {};
    Mat4Header header;
    if (!check_bounds(input, *offset, MAT4_HEADER_BYTES, err) ||
        !input_read(input, *offset, bytes, min64(sizeof bytes, input->size - *offset), err))
        return false;
    if (!mat4_parse_header(bytes, &header))
        return fail_at_offset(*offset, err);
    const int64_t values_offset = MAT4_HEADER_BYTES + header.name_bytes,
                  value_bytes =
                      multiply_sizes(multiply_sizes(header.row_count, header.column_count),
                                     header.component_count * header.number_bytes);
    if (!check_bounds(input, *offset, value_bytes, err) ||
        !check_bounds(input, *offset, values_offset + value_bytes, err))
        return false;
    Variable *variable = listing_add(listing, (char *)bytes + MAT4_HEADER_BYTES, MAX_NAME, err);
    if (!variable)
        return false;
    variable->class_type = mat4_classes[header.class_code];
    variable->is_complex = header.component_count == 2;
    variable->shape = (Shape){2, {header.row_count, header.column_count}};
    variable->offset = *offset;
    variable->bytes = values_offset + value_bytes;
    *offset += variable->bytes;
    return true;
}

// The small data element format stores up to four bytes in the second half of the tag.
MatElement element_parse_tag(const unsigned char *tag, bool is_big_endian) {
    const uint32_t first = load_32(tag, is_big_endian), bytes = load_32(tag + 4, is_big_endian);
    if (first >> 16)
        return (MatElement){first >> 16 <= 4 ? first & 0xffff : 0, first >> 16, 4, TAG_BYTES};
    return (MatElement){first, bytes, TAG_BYTES, TAG_BYTES + round_up(bytes, TAG_BYTES)};
}

typedef struct {
    unsigned char bytes[PREFIX_BYTES];
    int64_t length, position;
    bool is_big_endian;
} VariablePrefix;

// Returns the data of the next element and advances, or nullptr if it extends past the prefix.
static const unsigned char *read_element(VariablePrefix *prefix, int64_t *bytes) {
    if (prefix->position + TAG_BYTES > prefix->length)
        return nullptr;
    const unsigned char *tag = prefix->bytes + prefix->position;
    const MatElement element = element_parse_tag(tag, prefix->is_big_endian);
    if (!element.type || prefix->position + element.data_offset + element.bytes > prefix->length)
        return nullptr;
    prefix->position += element.next_offset;
    *bytes = element.bytes;
    return tag + element.data_offset;
}

static bool append_to_prefix(void *state, const void *bytes, int64_t count, Error *err) {
    (void)err;
    VariablePrefix *prefix = state;
    memcpy(prefix->bytes + prefix->length, bytes, count);
    prefix->length += count;
    return true;
}

// `location` supplies the variable's offset, size and compression.
static bool add_variable(Listing *listing, VariablePrefix *prefix, const Variable *location,
                         Error *err) {
    const bool is_big_endian = listing->is_big_endian;
    int64_t flag_bytes = 0, size_bytes = 0, name_bytes = 0;
    const unsigned char *flag_data = read_element(prefix, &flag_bytes);
    if (!flag_data || flag_bytes != 8 || load_32(prefix->bytes, is_big_endian) != MAT_T_MATRIX)
        return fail_at_offset(location->offset, err);
    const uint32_t flags = load_32(flag_data, is_big_endian), class_type = flags & 0xff;
    const bool has_shape = class_type != MAT_C_OPAQUE;
    const unsigned char *sizes = has_shape ? read_element(prefix, &size_bytes) : nullptr,
                        *name = read_element(prefix, &name_bytes);
    if (!name || (has_shape && (!sizes || size_bytes < 8 || size_bytes % 4)))
        return fail_at_offset(location->offset, err);
    if (name_bytes == 0 && !location->is_field) // MATLAB's internal storage for object contents
        return true;

    Variable *variable = location->is_field
                             ? listing_add(listing, location->name, MAX_NAME, err)
                             : listing_add(listing, (const char *)name, name_bytes, err);
    if (!variable)
        return false;
    variable->class_type = (int)class_type;
    variable->is_complex = flags & MAT_F_COMPLEX;
    variable->is_logical = flags & MAT_F_LOGICAL;
    variable->offset = location->offset;
    variable->bytes = location->bytes;
    variable->is_compressed = location->is_compressed;
    variable->is_field = location->is_field, variable->struct_fd = location->struct_fd;
    variable->values_offset = prefix->position;
    for (int64_t position = 0; position < size_bytes; position += 4)
        variable_add_axis(variable, load_32(sizes + position, is_big_endian));
    return true;
}

static bool scan_element(Listing *listing, const Input *input, int64_t *offset, Error *err) {
    VariablePrefix prefix = {.position = TAG_BYTES, .is_big_endian = listing->is_big_endian};
    if (!check_bounds(input, *offset, TAG_BYTES, err) ||
        !input_read(input, *offset, prefix.bytes, TAG_BYTES, err))
        return false;
    const uint32_t type = load_32(prefix.bytes, listing->is_big_endian);
    const Variable location = {.offset = *offset,
                               .bytes = TAG_BYTES +
                                        (int64_t)load_32(prefix.bytes + 4, listing->is_big_endian),
                               .is_compressed = type == MAT_T_COMPRESSED};
    if (type != MAT_T_MATRIX && !location.is_compressed)
        return fail_at_offset(*offset, err);
    if (!check_bounds(input, *offset, location.bytes, err))
        return false;
    *offset += location.bytes;
    const InflateRequest request = {
        .max_bytes = PREFIX_BYTES, .sink = append_to_prefix, .state = &prefix};
    if (location.is_compressed && !variable_inflate(&location, input, &request, err))
        return false;
    if (!location.is_compressed) {
        prefix.length = min64(PREFIX_BYTES, location.bytes);
        if (!input_read(input, location.offset, prefix.bytes, prefix.length, err))
            return false;
    }
    return add_variable(listing, &prefix, &location, err);
}

// A struct's name is followed by the width of its field names, the names, and an unnamed matrix for
// each field.
bool listing_scan_fields(Listing *listing, Variable parent, const Input *input, Error *err) {
    const bool is_big_endian = listing->is_big_endian;
    const int64_t end = parent.offset + parent.bytes, start = parent.offset + parent.values_offset;
    unsigned char tags[2 * TAG_BYTES];
    if (!input_read(input, start, tags, sizeof tags, err))
        return false;
    const int64_t name_width = load_32(tags + 4, is_big_endian);
    const MatElement names = element_parse_tag(tags + TAG_BYTES, is_big_endian);
    int64_t position = start + TAG_BYTES + names.next_offset;
    for (int64_t field = 0; name_width > 0 && field < names.bytes / name_width; field++) {
        char name[MAX_NAME] = "";
        VariablePrefix prefix = {.position = TAG_BYTES, .is_big_endian = is_big_endian};
        Variable location = {.offset = position, .is_field = true, .struct_fd = input->fd};
        if (position + TAG_BYTES > end)
            return variable_fail_damaged(&parent, err);
        prefix.length = min64(PREFIX_BYTES, end - position);
        if (!input_read(input, start + TAG_BYTES + names.data_offset + field * name_width, name,
                        min64(name_width, MAX_NAME - 1), err) ||
            !input_read(input, position, prefix.bytes, prefix.length, err))
            return false;
        location.bytes = TAG_BYTES + (int64_t)load_32(prefix.bytes + 4, is_big_endian);
        position += location.bytes;
        if (position > end)
            return variable_fail_damaged(&parent, err);
        // The limit on the name's length also bounds the recursion depth.
        if (location.bytes == TAG_BYTES ||
            snprintf(location.name, MAX_NAME, "%s.%s", parent.name, name) >= MAX_NAME)
            continue;
        if (!add_variable(listing, &prefix, &location, err))
            return false;
        const Variable field_variable = listing->variables[listing->count - 1];
        if (variable_has_fields(&field_variable) &&
            !listing_scan_fields(listing, field_variable, input, err))
            return false;
    }
    return true;
}

static bool check_count(const Listing *listing, const Input *input, Error *err) {
    if (!input_has_magic(input, 0, MAT_GSIG_HEADER))
        return true;
    char digits[8] = "";
    memcpy(digits, input->head + strlen(MAT_GSIG_HEADER), sizeof digits - 1);
    const long declared_count = strtol(digits, nullptr, 10);
    return listing->count >= declared_count ||
           fail(err, "is truncated: it has %d of its %ld variables", listing->count,
                declared_count);
}

bool listing_scan(Listing *listing, const Input *input, Error *err) {
    *listing = (Listing){.version = mat_get_version(input),
                         .is_big_endian = input_has_magic(input, MAT_ENDIAN_OFFSET, "MI")};
    const bool is_version_4 = listing->version == MAT_VERSION_4;
    int64_t offset = is_version_4 ? 0 : MAT_HEADER_BYTES;
    if (offset > input->size)
        return fail(err, "is truncated: it ends inside its header");
    while (offset < input->size)
        if (!(is_version_4 ? scan_version_4_variable : scan_element)(listing, input, &offset, err))
            return false;
    return check_count(listing, input, err);
}

bool listing_check_values(const Listing *listing, const Variable *variable, const Input *input,
                          int64_t offset, Error *err) {
    const int64_t count = shape_get_element_count(&variable->shape);
    int64_t position = offset + variable->values_offset;
    for (int component = 0; component <= variable->is_complex; component++) {
        unsigned char tag[TAG_BYTES];
        if (position + TAG_BYTES > input->size || !input_read(input, position, tag, TAG_BYTES, err))
            return variable_fail_damaged(variable, err);
        const MatElement values = element_parse_tag(tag, listing->is_big_endian);
        const int size = mat_get_type_size(values.type);
        const bool is_text = values.type >= MAT_T_UTF8;
        const bool has_valid_size =
            is_text ? variable->class_type == MAT_C_CHAR && values.bytes >= count
                    : values.bytes == multiply_sizes(count, size);
        if (!size || !has_valid_size || position + values.data_offset + values.bytes > input->size)
            return fail(err, "is damaged: '%s' does not hold the %s values that it declares",
                        variable->name, format_shape(&variable->shape).text);
        position += values.next_offset;
    }
    return true;
}

// Returns whether `input` is a nonempty version 5 file that ends with its last variable.
bool mat_is_complete(const Input *input, Error *err) {
    Listing listing = {};
    const bool is_complete = mat_get_version(input) == MAT_VERSION_5 &&
                             listing_scan(&listing, input, err) && listing.count > 0;
    free(listing.variables);
    return is_complete;
}
