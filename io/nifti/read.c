#include "core/base/memory.h"
#include "core/base/numbers.h"
#include "core/data/dataset/reorder.h"
#include "core/data/source/calibrate.h"
#include "io/file/bytes.h"
#include "io/file/gzip.h"
#include "io/file/stored_array.h"
#include "io/image/image.h"
#include "io/nifti/nifti.h"

static NiftiHeader peek_header(const Input *input) {
    NiftiHeader header;
    gzip_peek(input, &header, sizeof header);
    return header;
}

static int get_color_count(const nifti_image *image) {
    return image->datatype == DT_RGB24 ? 3 : image->datatype == DT_RGBA32 ? 4 : 1;
}

// The file's first axis varies fastest. A vector field has a placeholder time axis of length 1,
// which is dropped.
static Array describe_array(const nifti_image *image) {
    Array array = {.name = "data", .dtype = nifti_code_to_dtype(image->datatype)};
    for (int number = (int)image->ndim; number >= 1; number--) {
        if (number >= 4 && number < image->ndim && image->dim[number] == 1)
            continue;
        axes_insert(&array.axes, array.shape.ndim,
                    number <= 4 ? nifti_get_axis(image, number)
                                : (Axis){.role = number == 5 ? ROLE_CHANNEL : ROLE_NONE});
        array.shape.size[array.shape.ndim++] = image->dim[number];
    }
    if (get_color_count(image) > 1) {
        axes_insert(&array.axes, array.shape.ndim, (Axis){.role = ROLE_CHANNEL});
        array.shape.size[array.shape.ndim++] = get_color_count(image);
    }
    return array;
}

// Returns -1 on overflow.
static int64_t get_file_bytes(const nifti_image *image) {
    const Array array = describe_array(image);
    return array_get_byte_count(&array) < 0 || array_get_byte_count(&array) > INT64_MAX / 2
               ? -1
               : image->iname_offset + array_get_byte_count(&array);
}

// Takes ownership of `source`.
static bool read_voxels(ByteSource *source, const nifti_image *image, bool is_swapped,
                        Dataset *dataset, Error *err) {
    enum { MAX_RETAINED_BYTES = 1 << 22 };
    const Array described = describe_array(image);
    unsigned char *header = memory_alloc(image->iname_offset, 1, err);
    Array *array = header && source->read(source, header, image->iname_offset, err)
                       ? dataset_add(dataset, "", DTYPE_U8, (Shape){}, err)
                       : nullptr;
    if (array)
        nifti_retain_header(header,
                            image->iname_offset > MAX_RETAINED_BYTES
                                ? (int64_t)sizeof(nifti_2_header)
                                : image->iname_offset,
                            dataset);
    memory_free(header);
    if (!array) {
        source->destroy(source);
        return false;
    }
    *array = described;
    return stored_attach(array, (Encoding){.is_big_endian = is_swapped}, source, err);
}

static bool apply_origin(const nifti_image *image, Dataset *dataset, Error *err) {
    NiftiExtensions extensions;
    if (!nifti_load_extensions(dataset, &extensions, err))
        return false;
    Axes *axes = &dataset_get_main(dataset)->axes;
    for (int number = 1; number <= NIFTI_SPACE_AXES; number++) {
        const int index = axes_find(axes, ROLE_X + 1 - number);
        if (index >= 0)
            axes->items[index].start = nifti_get_start(image, &extensions.origin, number);
    }
    memory_free(extensions.bytes);
    return true;
}

static bool apply_header(const nifti_image *image, Dataset *dataset, Error *err) {
    if (!apply_origin(image, dataset, err))
        return false;
    Array *array = dataset_get_main(dataset);
    if (get_color_count(image) > 1) {
        array->axes.items[array->axes.ndim - 1].labels =
            dataset_adopt_json(dataset, image_make_channel_names(get_color_count(image)));
        return dataset_order_axes(dataset, err);
    }
    if (image->scl_slope == 0 || (image->scl_slope == 1 && image->scl_inter == 0))
        return true;
    return dtype_is_complex(array->dtype)
               ? fail(err, "its complex values are scaled; save it again with nibabel")
               : dataset_calibrate(dataset, image->scl_slope, image->scl_inter, err);
}

bool nifti_read(Input *input, const ReadOptions *options, Dataset *dataset, Error *err) {
    (void)options;
    const NiftiHeader header = peek_header(input);
    nifti_image *image = nifti_load(err) ? nifti_parse_header(header, err) : nullptr;
    if (!image)
        return false;
    const int64_t bytes = get_file_bytes(image);
    ByteSource *source = nullptr;
    if (bytes < 0 || bytes / (input_is_gzip(input) ? DEFLATE_MAX_RATIO : 1) > input->size) {
        const Shape shape = describe_array(image).shape;
        error_set(err, ERROR_FAILURE, "is truncated: too short for the %s voxels in its header",
                  format_shape(&shape).text);
    } else {
        source = (input_is_gzip(input) ? gzip_source_open : byte_source_open)(input, err);
    }
    if (source && input_is_gzip(input))
        source->remaining = bytes;
    const bool ok = source && read_voxels(source, image, nifti_is_swapped(&header), dataset, err) &&
                    apply_header(image, dataset, err);
    nifti.nifti_image_free(image);
    return ok;
}

// A gzip file ends with its inflated size.
bool nifti_is_complete(const Input *input, Error *err) {
    nifti_image *image = nifti_load(err) ? nifti_parse_header(peek_header(input), err) : nullptr;
    if (!image)
        return false;
    const int64_t bytes = get_file_bytes(image);
    nifti.nifti_image_free(image);
    return input_is_gzip(input) ? input_has_trailing_magic(input, 4, (const char *)&bytes, 4, err)
                                : bytes == input->size;
}
