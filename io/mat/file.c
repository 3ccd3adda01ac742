#include "io/mat/file.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "core/base/memory.h"
#include "io/file/bytes.h"
#include "io/file/fd_path.h"
#include "io/mat/inflate.h"
#include "io/mat/library.h"

// The two tags of a complex variable's values, their padding, and a margin.
enum { VALUE_OVERHEAD_BYTES = 64, MAX_NUMBER_BYTES = 8 };

bool mat_open(MatFile *file, const Input *input, Error *err) {
    *file = (MatFile){.input = input, .listing.version = mat_get_version(input)};
    if (file->listing.version != MAT_VERSION_7_3)
        return listing_scan(&file->listing, input, err) && matio_load(err);
    if (input->size < MAT_HEADER_BYTES)
        return fail(err, "is truncated");
    if (memcmp(input->head + MAT_VERSION_OFFSET, "\0\2IM", 4) != 0 &&
        memcmp(input->head + MAT_VERSION_OFFSET, "\2\0MI", 4) != 0)
        return fail(err, "is a damaged MAT file: its header gives two versions");
    return mat_list_hdf5(file, err);
}

void mat_close(MatFile *file) {
    if (file->hdf5)
        mat_close_hdf5(file);
    for (int i = 0; i < file->listing.count; i++) {
        const Variable *variable = &file->listing.variables[i];
        if (!variable->is_field && variable->struct_fd > 0)
            close(variable->struct_fd);
    }
    free(file->listing.variables);
}

bool mat_check_size(const MatFile *file, const Variable *variable, Error *err) {
    int64_t count = shape_get_element_count(&variable->shape);
    int64_t max_count =
        multiply_sizes(variable->bytes, variable->is_compressed ? DEFLATE_MAX_RATIO : 1);
    if (file->hdf5) {
        // Version 7.3 never stores a class in a narrower type.
        const DType dtype = variable_get_component_dtype(variable);
        max_count = multiply_sizes(file->input->size, DEFLATE_MAX_RATIO) / dtype_get_size(dtype);
    }
    return (count >= 0 && count <= max_count) ||
           fail(err, "is damaged: it is too short for the %s values that '%s' declares",
                format_shape(&variable->shape).text, variable->name);
}

static bool fail_copy(Error *err) {
    return fail(err, "cannot copy a variable to memory: %s", strerror(errno));
}

static bool append_to_file(void *state, const void *bytes, int64_t count, Error *err) {
    const Input *memory_file = state;
    return write(memory_file->fd, bytes, count) == count || fail_copy(err);
}

// Writes a MAT file with only `variable` to `memory_file`, inflated and validated, so that matio
// never reads truncated or corrupt data.
static bool copy_variable(Input *memory_file, const MatFile *file, const Variable *variable,
                          Error *err) {
    const bool is_version_4 = file->listing.version == MAT_VERSION_4;
    const InflateRequest request = {.max_bytes = variable->values_offset + VALUE_OVERHEAD_BYTES +
                                                 shape_get_element_count(&variable->shape) *
                                                     MAX_NUMBER_BYTES * (1 + variable->is_complex),
                                    .requires_end = true,
                                    .sink = append_to_file,
                                    .state = memory_file};
    if (!is_version_4 && !append_to_file(memory_file, file->input->head, MAT_HEADER_BYTES, err))
        return false;
    if (variable->is_compressed && !variable_inflate(variable, file->input, &request, err))
        return false;
    if (!variable->is_compressed &&
        !input_copy_range(variable->is_field ? &(Input){.fd = variable->struct_fd} : file->input,
                          variable->offset, variable->bytes, memory_file->fd))
        return fail_copy(err);
    memory_file->size = lseek(memory_file->fd, 0, SEEK_CUR);
    return is_version_4 ||
           listing_check_values(&file->listing, variable, memory_file, MAT_HEADER_BYTES, err);
}

static bool matches_listing(const matvar_t *info, const Variable *variable) {
    bool is_equal = info->dims && info->rank == variable->shape.ndim &&
                    (int)info->class_type == variable->class_type &&
                    (info->isComplex != 0) == variable->is_complex;
    for (int axis = 0; is_equal && axis < info->rank; axis++)
        is_equal = (int64_t)info->dims[axis] == variable->shape.size[axis];
    return is_equal;
}

static bool has_values(const matvar_t *info, const Variable *variable) {
    const DType dtype = variable_get_component_dtype(variable);
    const mat_complex_split_t *components = info->data;
    return components && (!info->isComplex || (components->Re && components->Im)) &&
           (int64_t)info->nbytes >=
               shape_get_element_count(&variable->shape) * dtype_get_size(dtype);
}

// Takes ownership of `info`, which may be nullptr.
static matvar_t *read_values(mat_t *mat, matvar_t *info, const Variable *variable, Error *err) {
    matio_poll_error();
    if (info && matches_listing(info, variable) && matio.Mat_VarReadDataAll(mat, info) == 0 &&
        !matio_poll_error() && has_values(info, variable))
        return info;
    matio.Mat_VarFree(info);
    variable_fail_damaged(variable, err);
    return nullptr;
}

bool mat_fetch_values(const MatFile *file, const Variable *variable, MatValues *values,
                      Error *err) {
    *values = (MatValues){};
    if (file->hdf5)
        return mat_fetch_hdf5(file, variable, values, err);
    // This block is never accessed. It charges matio's allocation to the memory budget.
    const DType component = variable_get_component_dtype(variable);
    values->block =
        memory_alloc(shape_get_element_count(&variable->shape),
                     (int64_t)dtype_get_size(component) * (1 + variable->is_complex), err);
    if (!values->block)
        return false;
    Input memory_file = {.fd = memfd_create("gsig-variable", MFD_CLOEXEC), .pipe = -1};
    if (memory_file.fd < 0 ? fail_copy(err) : copy_variable(&memory_file, file, variable, err)) {
        mat_t *mat = matio.Mat_Open(get_fd_path(memory_file.fd).text, MAT_ACC_RDONLY);
        values->info =
            read_values(mat, mat ? matio.Mat_VarReadNextInfo(mat) : nullptr, variable, err);
        if (mat)
            matio.Mat_Close(mat);
    }
    input_close(&memory_file);
    const matvar_t *info = values->info;
    if (!info)
        return false;
    const mat_complex_split_t *split = info->data;
    values->components[0] = variable->is_complex ? split->Re : info->data;
    values->components[1] = variable->is_complex ? split->Im : nullptr;
    values->dtype = variable->class_type == MAT_C_CHAR && mat_get_type_size(info->data_type) == 2
                        ? DTYPE_U16
                        : component;
    values->count = (int64_t)info->nbytes / dtype_get_size(values->dtype);
    return true;
}

void mat_release_values(MatValues *values) {
    if (values->info)
        matio.Mat_VarFree(values->info);
    memory_free(values->block);
}

static bool load_struct(MatFile *file, int index, Error *err) {
    Variable *variable = &file->listing.variables[index];
    Input memory_file = {.fd = variable->struct_fd = memfd_create("gsig-struct", MFD_CLOEXEC)};
    const InflateRequest request = {.max_bytes = memory_get_available_bytes() / 2,
                                    .sink = append_to_file,
                                    .state = &memory_file};
    if (memory_file.fd < 0 ||
        (!variable->is_compressed &&
         !input_copy_range(file->input, variable->offset, variable->bytes, memory_file.fd)))
        return fail_copy(err);
    if (variable->is_compressed && !variable_inflate(variable, file->input, &request, err))
        return false;
    memory_file.size = lseek(memory_file.fd, 0, SEEK_CUR);
    if (variable->is_compressed && memory_file.size == request.max_bytes)
        return fail(err, "not enough memory to open the struct '%s'", variable->name);
    Variable inflated = *variable;
    inflated.offset = 0, inflated.bytes = memory_file.size;
    return listing_scan_fields(&file->listing, inflated, &memory_file, err);
}

bool mat_list_fields(MatFile *file, Error *err) {
    const int count = file->has_fields || file->hdf5 ? 0 : file->listing.count;
    file->has_fields = true;
    for (int i = 0; i < count; i++)
        if (variable_has_fields(&file->listing.variables[i]) && !load_struct(file, i, err))
            return false;
    return true;
}
