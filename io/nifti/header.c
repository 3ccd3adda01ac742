#include <math.h>

#include "core/base/numbers.h"
#include "io/file/bytes.h"
#include "io/nifti/nifti.h"

#define SYMBOL(name) FUNCTION_SYMBOL(nifti, name)

Nifti nifti;

static void initialize_library(void) {
    nifti.nifti_set_debug_level(0);
}

static Library library = {.id = LIBRARY_NIFTI,
                          .symbols = (const Symbol[]){NIFTI_FUNCTIONS(SYMBOL){}},
                          .prepare = initialize_library};

bool nifti_load(Error *err) {
    return library_load(&library, err);
}

bool nifti_is_swapped(const NiftiHeader *header) {
    return header->bytes[0] == 0;
}

int64_t nifti_get_header_bytes(const NiftiHeader *header) {
    return load_32(header->bytes, nifti_is_swapped(header));
}

static const int codes[DTYPE_COUNT] = {DT_UINT8,   DT_INT8,    DT_UINT16,    DT_INT16,
                                       DT_UINT32,  DT_INT32,   DT_UINT64,    DT_INT64,
                                       DT_FLOAT32, DT_FLOAT64, DT_COMPLEX64, DT_COMPLEX128};

DType nifti_code_to_dtype(int code) {
    DType dtype = 0;
    while (dtype < DTYPE_COUNT && codes[dtype] != code && code != DT_RGB24 && code != DT_RGBA32)
        dtype++;
    return dtype;
}

int nifti_code_from_dtype(DType dtype) {
    return codes[dtype];
}

// The header is validated first, because the library would print about these errors or silently
// repair them.
nifti_image *nifti_parse_header(NiftiHeader header, Error *err) {
    const int version = nifti_get_version(header.bytes);
    if (nifti_is_swapped(&header))
        nifti.swap_nifti_header(&header, version);
    const int64_t ndim = version == 1 ? header.v1.dim[0] : header.v2.dim[0];
    const int code = version == 1 ? header.v1.datatype : header.v2.datatype;
    const double offset = version == 1 ? header.v1.vox_offset : (double)header.v2.vox_offset;
    bool is_valid = version && ndim >= 1 && ndim <= 7 && offset >= 0 && offset < 0x1p31;
    for (int i = 1; is_valid && i <= ndim; i++)
        is_valid = (version == 1 ? header.v1.dim[i] : header.v2.dim[i]) > 0;
    if (!is_valid)
        error_set(err, ERROR_FAILURE, "is a damaged NIfTI file: its sizes are impossible");
    else if (nifti_code_to_dtype(code) == DTYPE_COUNT)
        error_set(err, ERROR_FAILURE, "is a NIfTI file of data type %d; save it as float32", code);
    if (!is_valid || nifti_code_to_dtype(code) == DTYPE_COUNT)
        return nullptr;
    nifti_image *image = version == 1 ? nifti.nifti_convert_n1hdr2nim(header.v1, nullptr)
                                      : nifti.nifti_convert_n2hdr2nim(header.v2, nullptr);
    if (!image) {
        error_set(err, ERROR_FAILURE, "is a damaged NIfTI file");
        return nullptr;
    }
    image->iname_offset =
        max64((int64_t)offset, nifti_get_header_bytes(&header) + (int64_t)sizeof(nifti1_extender));
    // The library replaces an undeclared repetition time with 1.
    const double time_step = version == 1 ? header.v1.pixdim[4] : header.v2.pixdim[4];
    image->pixdim[4] = isfinite(time_step) ? time_step : 0;
    image->dt = image->pixdim[4];
    return image;
}

static bool is_step_valid(double step) {
    return step > 1e-30 && step < 1e30;
}

// The sform defines the voxel positions, so its scale overrides a pixdim that differs by more than
// rounding.
static double get_voxel_size(const nifti_image *image, int number) {
    const double pixdim = unit_round_single(fabs(image->pixdim[number]));
    double squared_length = 0;
    for (int row = 0; image->sform_code > 0 && row < NIFTI_SPACE_AXES; row++)
        squared_length += pow(image->sto_xyz.m[row][number - 1], 2);
    const double length = sqrt(squared_length);
    if (is_step_valid(length) && !(fabs(length - pixdim) <= 1e-5 * length))
        return unit_round_single((float)length);
    return is_step_valid(pixdim) ? pixdim : 1;
}

static const char *get_space_unit(const nifti_image *image) {
    switch (image->xyz_units) {
    case NIFTI_UNITS_METER:
        return "m";
    case NIFTI_UNITS_MICRON:
        return "um";
    default:
        return "mm";
    }
}

static double get_ticks_per_second(const nifti_image *image) {
    switch (image->time_units) {
    case NIFTI_UNITS_MSEC:
        return 1e3;
    case NIFTI_UNITS_USEC:
        return 1e6;
    default:
        return 1;
    }
}

// With no unit declared, every tool assumes millimetres and seconds.
Axis nifti_get_axis(const nifti_image *image, int number) {
    if (number <= NIFTI_SPACE_AXES) {
        Axis space = {.role = ROLE_X + 1 - number, .step = get_voxel_size(image, number)};
        unit_set(space.unit, get_space_unit(image));
        return space;
    }
    if (image->time_units >= NIFTI_UNITS_HZ)
        return (Axis){};
    const double step = unit_round_single(fabs(image->pixdim[number]));
    if (!is_step_valid(step))
        return make_time_axis(0, "");
    return (Axis){.role = ROLE_TIME,
                  .unit = "s",
                  .step = unit_round(step / get_ticks_per_second(image)),
                  .start = unit_round_single(image->toffset) / get_ticks_per_second(image),
                  .is_unit_assumed = image->time_units == NIFTI_UNITS_UNKNOWN};
}

void nifti_get_translation(const nifti_image *image, double translation[NIFTI_SPACE_AXES]) {
    const double qoffset[] = {image->qoffset_x, image->qoffset_y, image->qoffset_z};
    for (int row = 0; row < NIFTI_SPACE_AXES; row++) {
        translation[row] = image->qform_code > 0 ? qoffset[row] : 0;
        if (image->sform_code > 0)
            translation[row] = image->sto_xyz.m[row][3];
    }
}

double nifti_get_start(const nifti_image *image, const NiftiOrigin *origin, int number) {
    double translation[NIFTI_SPACE_AXES];
    nifti_get_translation(image, translation);
    return nifti_origin_get_start(origin, translation, number);
}
