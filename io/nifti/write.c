#include <math.h>

#include "core/base/log.h"
#include "core/base/memory.h"
#include "core/base/numbers.h"
#include "core/data/dataset/auxiliary_arrays.h"
#include "core/data/source/source_blur.h"
#include "core/data/source/transposed.h"
#include "io/file/gzip.h"
#include "io/nifti/nifti.h"

// Axes are numbered from 1, as in the header.
enum { TIME_NUMBER = 4, CHANNEL_NUMBER = 5, MAX_AXIS_COUNT = 7 };

typedef struct {
    GzipWriter gzip;
    bool is_compressed;
    Dataset *dataset;
    nifti_image *image; // the source's header, which is edited into the output's
    bool is_new;        // there is no source header
    bool is_version_2;
    NiftiExtensions extensions;
    const Axis *axes[MAX_AXIS_COUNT + 1]; // the array's; nullptr for one that it lacks
    bool is_changed[MAX_AXIS_COUNT + 1];  // its elements are not those of the source
} Writer;

// Returns the lowest axis number that `role` may have.
static int get_min_number(Role role) {
    if (role_get_family(role) == FAMILY_SPACE)
        return ROLE_X + 1 - (int)role;
    if (role == ROLE_NONE)
        return 1;
    return role == ROLE_CHANNEL ? CHANNEL_NUMBER : TIME_NUMBER;
}

static bool assign_axes(Writer *self, Error *err) {
    const Array *array = dataset_get_main(self->dataset);
    nifti_image *image = self->image;
    int64_t sizes[MAX_AXIS_COUNT + 1] = {0, 1, 1, 1, 1, 1, 1, 1};
    int number = 0;
    for (int index = array->shape.ndim - 1; index >= 0; index--) {
        number++;
        if (axes_get_family(&array->axes) == FAMILY_SPACE)
            number = (int)max64(number, get_min_number(array->axes.items[index].role));
        if (number > MAX_AXIS_COUNT)
            return fail(err, "NIfTI holds %d axes at most, not %s; use -o FILE.npy", MAX_AXIS_COUNT,
                        format_shape(&array->shape).text);
        self->axes[number] = &array->axes.items[index];
        sizes[number] = array->shape.size[index];
    }
    int64_t *const fields[] = {&image->nx, &image->ny, &image->nz, &image->nt,
                               &image->nu, &image->nv, &image->nw};
    for (int i = 1; i <= MAX_AXIS_COUNT; i++) {
        self->is_changed[i] = sizes[i] != (i <= image->ndim ? image->dim[i] : 1);
        self->is_version_2 |= sizes[i] > INT16_MAX;
        image->dim[i] = *fields[i - 1] = sizes[i];
    }
    image->ndim = image->dim[0] = max64(1, number);
    return true;
}

// A new image has 1 mm voxels, aligned with the world axes.
static void initialize_geometry(nifti_image *image) {
    image->xyz_units = NIFTI_UNITS_MM;
    image->sform_code = NIFTI_XFORM_ALIGNED_ANAT;
    image->qfac = 1;
    for (int i = 0; i <= NIFTI_SPACE_AXES; i++)
        image->sto_xyz.m[i][i] = image->pixdim[i + 1] = 1;
}

static Sampling get_space_sampling(const Writer *self, const Axis *source, int number) {
    const Axis *axis = self->axes[number];
    Axis dropped;
    if (!axis && dataset_get_dropped_axis(self->dataset, source->role, &dropped))
        axis = &dropped;
    if (!axis || (axis->role != ROLE_NONE && role_get_family(axis->role) != FAMILY_SPACE) ||
        (!self->is_new && !axis->unit[0]))
        return (Sampling){0, 1};
    return axis_get_sampling(axis, source);
}

static void resample_affines(nifti_image *image, int number, Sampling sampling, double step) {
    double *const offsets[] = {&image->qoffset_x, &image->qoffset_y, &image->qoffset_z};
    double *const steps[] = {&image->dx, &image->dy, &image->dz};
    const int column = number - 1;
    for (int row = 0; row < NIFTI_SPACE_AXES; row++) {
        image->sto_xyz.m[row][3] += sampling.first * image->sto_xyz.m[row][column];
        image->sto_xyz.m[row][column] *= sampling.stride;
        *offsets[row] += sampling.first * image->qto_xyz.m[row][column];
    }
    // pixdim is the scale of the qform, if there is one, and else follows the sform.
    *steps[column] = fabs(sampling.stride) * (image->qform_code > 0 ? image->pixdim[number] : step);
    // A quaternion cannot express the reversal of an axis.
    if (sampling.stride < 0)
        image->qform_code = NIFTI_XFORM_UNKNOWN;
}

static void clear_orientation(Writer *self) {
    nifti_image *image = self->image;
    image->sform_code = image->qform_code = NIFTI_XFORM_UNKNOWN;
    image->freq_dim = image->phase_dim = image->slice_dim = 0;
    for (int number = 1; number <= NIFTI_SPACE_AXES; number++)
        self->is_changed[number] = true;
    log_warning_on(self->gzip.output->name,
                   "omitted the affines, since --axes transposed the voxels");
}

// Both affines follow a crop, and a change of step.
static void update_geometry(Writer *self) {
    nifti_image *image = self->image;
    Axis sources[NIFTI_SPACE_AXES];
    for (int number = 1; number <= NIFTI_SPACE_AXES; number++) {
        sources[number - 1] = nifti_get_axis(image, number);
        sources[number - 1].start = nifti_get_start(image, &self->extensions.origin, number);
    }
    NiftiOrigin origin = {};
    for (int number = 1; number <= NIFTI_SPACE_AXES; number++) {
        const Axis *source = &sources[number - 1];
        const Sampling sampling = get_space_sampling(self, source, number);
        resample_affines(image, number, sampling, source->step);
        origin.start[number - 1] = axis_get_coordinate(source, sampling.first);
        self->is_changed[number] |= sampling.first != 0 || sampling.stride != 1;
    }
    if (!self->is_new && dataset_is_transposed(self->dataset))
        clear_orientation(self);
    nifti_get_translation(image, origin.translation);
    nifti_append_origin(&self->extensions, &origin);
}

static void update_time(Writer *self) {
    nifti_image *image = self->image;
    const Axis *axis = self->axes[TIME_NUMBER];
    if (!axis)
        return;
    const Axis source = nifti_get_axis(image, TIME_NUMBER);
    if (axis->role == ROLE_NONE && source.role == ROLE_NONE) {
        // A spectral axis is counted in elements, and the header retains its unit.
        const Sampling sampling = axis_get_sampling(axis, &source);
        image->toffset += sampling.first * image->dt;
        image->dt *= sampling.stride;
        return;
    }
    const double seconds = axis->role == ROLE_TIME ? unit_get_ratio(axis->unit, "s") : 0;
    if (seconds == 0) {
        image->dt = image->toffset = 0;
        return;
    }
    const double step = axis_get_spacing(axis) * seconds;
    if (step == source.step && axis->start == source.start &&
        axis->is_unit_assumed == source.is_unit_assumed)
        return;
    // slice_duration is in the unit of time too.
    if (image->time_units == NIFTI_UNITS_MSEC)
        image->slice_duration /= 1e3;
    if (image->time_units == NIFTI_UNITS_USEC)
        image->slice_duration /= 1e6;
    image->time_units = NIFTI_UNITS_SEC;
    image->dt = step;
    image->toffset = axis->start * seconds;
}

// Slice times count from the first slice acquired, in one of a few fixed orders. They cannot
// describe a subset of the slices, or volumes that were combined. Call this before update_time.
static void update_slice_timing(Writer *self) {
    nifti_image *image = self->image;
    const Axis *time = self->axes[TIME_NUMBER];
    const Axis source = nifti_get_axis(image, TIME_NUMBER);
    const bool is_time_resampled =
        time && time->role == ROLE_TIME && fabs(axis_get_sampling(time, &source).stride - 1) > 1e-9;
    const int slice_number = image->slice_dim ? image->slice_dim : NIFTI_SPACE_AXES;
    if (!self->is_changed[slice_number] && !is_time_resampled)
        return;
    if (image->slice_code != NIFTI_SLICE_UNKNOWN)
        log_warning_on(self->gzip.output->name,
                       "cleared the slice times, since its %s axis has changed",
                       is_time_resampled ? "time" : role_names[ROLE_X + 1 - slice_number]);
    image->slice_code = NIFTI_SLICE_UNKNOWN;
    image->slice_start = image->slice_end = 0;
    image->slice_duration = 0;
}

static void update_values(Writer *self) {
    nifti_image *image = self->image;
    const DType dtype = dataset_get_main(self->dataset)->dtype;
    const SourceBlur blur = dataset_get_source_blur(self->dataset);
    const bool is_rescaled =
        self->dataset->source.is_fractional || self->dataset->source.is_filtered;
    const bool is_filtered = blur.is_unknown || blur.x_variance > 0 || blur.y_variance > 0;
    const bool is_recomputed =
        is_rescaled || is_filtered || image->datatype != nifti_code_from_dtype(dtype);
    if (is_rescaled || image->datatype != nifti_code_from_dtype(dtype))
        image->cal_min = image->cal_max = 0;
    const bool is_label =
        image->intent_code == NIFTI_INTENT_LABEL || image->intent_code == NIFTI_INTENT_NEURONAME;
    const bool is_statistic =
        image->intent_code >= NIFTI_FIRST_STATCODE && image->intent_code <= NIFTI_LAST_STATCODE;
    if (self->is_changed[CHANNEL_NUMBER] || (is_label && is_recomputed) ||
        (is_statistic && (is_rescaled || is_filtered))) {
        image->intent_code = NIFTI_INTENT_NONE;
        image->intent_p1 = image->intent_p2 = image->intent_p3 = 0;
        memset(image->intent_name, 0, sizeof image->intent_name);
    }
    if (self->is_changed[CHANNEL_NUMBER] && image->dim[CHANNEL_NUMBER] > 1)
        image->intent_code = NIFTI_INTENT_VECTOR;
    image->datatype = nifti_code_from_dtype(dtype);
    image->nbyper = dtype_get_size(dtype);
    image->scl_slope = 1;
    image->scl_inter = 0;
}

static bool write_bytes(Writer *self, const void *bytes, int64_t count, Error *err) {
    return self->is_compressed ? gzip_write(&self->gzip, bytes, count, err)
                               : output_write(self->gzip.output, bytes, count, err);
}

static bool write_chunk(void *state, const Chunk *chunk, Error *err) {
    Writer *self = state;
    return write_bytes(self, chunk->data, chunk->count * self->image->nbyper, err);
}

static bool write_header(Writer *self, Error *err) {
    nifti_image *image = self->image;
    const int64_t size = self->is_version_2 ? NIFTI2_HEADER_BYTES : NIFTI1_HEADER_BYTES;
    const int64_t extended_size = size + (int64_t)sizeof(nifti1_extender);
    image->iname_offset = extended_size + self->extensions.size;
    image->nifti_type = self->is_version_2 ? NIFTI_FTYPE_NIFTI2_1 : NIFTI_FTYPE_NIFTI1_1;
    NiftiHeader header = {};
    if (self->is_version_2) {
        nifti.nifti_convert_nim2n2hdr(image, &header.v2);
        memcpy(header.v2.magic, "n+2\0\r\n\032\n", sizeof header.v2.magic);
    } else {
        nifti.nifti_convert_nim2n1hdr(image, &header.v1);
    }
    memset(header.bytes + size, 0, sizeof(nifti1_extender));
    header.bytes[size] = self->extensions.size > 0;
    if (!write_bytes(self, header.bytes, extended_size, err))
        return false;
    if (self->extensions.size == 0)
        return true;
    return write_bytes(self, self->extensions.bytes, self->extensions.size, err);
}

static bool load_source_header(Writer *self, Error *err) {
    NiftiHeader source = {};
    if (!self->dataset->transform &&
        axes_get_family(&dataset_get_main(self->dataset)->axes) == FAMILY_SPACE)
        nifti_get_retained_header(self->dataset, 0, source.bytes, sizeof source.bytes);
    self->is_new = !nifti_get_version(source.bytes);
    self->is_version_2 = nifti_get_version(source.bytes) == 2;
    if (!nifti_load_extensions(self->is_new ? &(Dataset){} : self->dataset, &self->extensions, err))
        return false;
    if (!self->is_new) {
        self->image = nifti_parse_header(source, err);
        return self->image != nullptr;
    }
    self->image = nifti.nifti_simple_init_nim();
    if (!self->image)
        return fail(err, "not enough memory");
    initialize_geometry(self->image);
    return true;
}

static bool write_image(Writer *self, Error *err) {
    if (!load_source_header(self, err))
        return false;
    if (!assign_axes(self, err))
        return false;
    update_geometry(self);
    update_slice_timing(self);
    update_time(self);
    update_values(self);
    if (!write_header(self, err))
        return false;
    if (!array_stream(dataset_get_main(self->dataset), write_chunk, self, err))
        return false;
    return self->is_compressed ? gzip_finish(&self->gzip, err) : true;
}

static bool write_file(Output *output, bool is_compressed, Dataset *dataset, Error *err) {
    if (!nifti_load(err))
        return false;
    Writer writer = {.gzip.output = output, .is_compressed = is_compressed, .dataset = dataset};
    const bool ok = write_image(&writer, err);
    nifti.nifti_image_free(writer.image);
    memory_free(writer.extensions.bytes);
    return ok;
}

bool nifti_write(Output *output, const WriteOptions *, Dataset *dataset, Error *err) {
    return write_file(output, false, dataset, err);
}

bool nifti_write_gz(Output *output, const WriteOptions *, Dataset *dataset, Error *err) {
    return write_file(output, true, dataset, err);
}
