#include <fitsio.h>
#include <math.h>
#include <pthread.h>
#include <string.h>

#include "core/base/library.h"
#include "core/base/memory.h"
#include "core/base/numbers.h"
#include "io/file/box_source.h"
#include "io/file/bytes.h"
#include "io/file/encoding.h"
#include "io/file/fd_path.h"
#include "io/file/gzip.h"
#include "io/file/memory_input.h"
#include "io/fits/axes.h"
#include "io/fits/cards.h"
#include "io/fits/datasum.h"
#include "io/fits/fits.h"
#include "io/fits/hdu.h"
#include "io/fits/header.h"
#include "io/image/image.h"

// clang-format off
#define FUNCTIONS(X) \
    X(fits_open_diskfile) X(fits_close_file) X(fits_movabs_hdu) X(fits_get_hdu_type) \
    X(fits_get_img_paramll) X(fits_get_img_equivtype) X(fits_get_hduaddrll) \
    X(fits_is_compressed_image) X(fits_set_bscale) \
    X(fits_read_img) X(fits_read_subset) X(fits_get_errstatus) X(fits_clear_errmsg)
// clang-format on
#define SYMBOL(name) FUNCTION_SYMBOL(cfitsio, name)

static struct {
    FUNCTIONS(FUNCTION_MEMBER)
} cfitsio;
static Library library = {.id = LIBRARY_CFITSIO, .symbols = (const Symbol[]){FUNCTIONS(SYMBOL){}}};

// CFITSIO has one table of open files.
static pthread_mutex_t table_lock = PTHREAD_MUTEX_INITIALIZER;

static const struct {
    int bitpix, code;
} types[] = {[DTYPE_U8] = {BYTE_IMG, TBYTE},           [DTYPE_I8] = {SBYTE_IMG, TSBYTE},
             [DTYPE_U16] = {USHORT_IMG, TUSHORT},      [DTYPE_I16] = {SHORT_IMG, TSHORT},
             [DTYPE_U32] = {ULONG_IMG, TUINT},         [DTYPE_I32] = {LONG_IMG, TINT},
             [DTYPE_U64] = {ULONGLONG_IMG, TLONGLONG}, [DTYPE_I64] = {LONGLONG_IMG, TLONGLONG},
             [DTYPE_F32] = {FLOAT_IMG, TFLOAT},        [DTYPE_F64] = {DOUBLE_IMG, TDOUBLE}};

typedef struct {
    BoxSource source;
    fitsfile *file;
    int64_t plain_offset; // of the pixels, if they need only their bytes swapped; else 0
    bool converts_blanks; // BLANK values or compressed floats: CFITSIO must substitute NaN
    Datasum datasum;
    int64_t unread_count; // of pixels; DATASUM is verified when it reaches 0
} Reader;

static bool check_status(int status, Error *err) {
    if (status == 0)
        return true;
    char cause[FLEN_STATUS];
    cfitsio.fits_get_errstatus(status, cause);
    cfitsio.fits_clear_errmsg();
    return status == END_OF_FILE || status == READ_ERROR
               ? fail(err, "is truncated")
               : fail(err, "is a damaged FITS file: %s", cause);
}

// Byte-swapping in cache-sized blocks is twice as fast as CFITSIO.
static bool read_plain_pixels(Reader *self, int64_t first, int64_t count, void *out, Error *err) {
    enum { BLOCK_BYTES = 1 << 17 };
    const int size = dtype_get_size(self->source.array.dtype);
    for (int64_t byte_offset = 0; byte_offset < count * size; byte_offset += BLOCK_BYTES) {
        const int64_t bytes = min64(BLOCK_BYTES, count * size - byte_offset);
        const int64_t offset = self->plain_offset + first * size + byte_offset;
        char *block = (char *)out + byte_offset;
        if (!input_read(&self->source.input, offset, block, bytes, err))
            return false;
        datasum_add(&self->datasum, offset, block, bytes);
        swap_bytes(block, bytes, size);
    }
    return true;
}

static bool read_pixels(Reader *self, const Box *box, void *out, Error *err) {
    const Array *array = &self->source.array;
    long low[MAX_DIMS], high[MAX_DIMS], steps[MAX_DIMS];
    int64_t first = 0, last = 0;
    for (int axis = 0; axis < box->shape.ndim; axis++) {
        const int reverse_index = box->shape.ndim - 1 - axis;
        low[reverse_index] = box->first[axis] + 1;
        high[reverse_index] = box->first[axis] + box->shape.size[axis];
        steps[reverse_index] = 1;
        first = first * array->shape.size[axis] + low[reverse_index] - 1;
        last = last * array->shape.size[axis] + high[reverse_index] - 1;
    }
    const int64_t count = shape_get_element_count(&box->shape);
    const bool is_contiguous = last - first + 1 == count;
    if (is_contiguous && self->plain_offset)
        return read_plain_pixels(self, first, count, out, err);
    float single_blank = NAN;
    double double_blank = NAN;
    void *blank = nullptr;
    if (self->converts_blanks)
        blank = array->dtype == DTYPE_F32 ? (void *)&single_blank : &double_blank;
    const int code = types[array->dtype].code;
    int status = 0, has_nulls = 0;
    if (array->dtype == DTYPE_U64) // the library would add their offset in floating point
        cfitsio.fits_set_bscale(self->file, 1, 0, &status);
    if (is_contiguous)
        cfitsio.fits_read_img(self->file, code, first + 1, count, blank, out, &has_nulls, &status);
    else
        cfitsio.fits_read_subset(self->file, code, low, high, steps, blank, out, &has_nulls,
                                 &status);
    for (int64_t i = 0; array->dtype == DTYPE_U64 && i < count; i++)
        ((uint64_t *)out)[i] ^= (uint64_t)1 << 63;
    return check_status(status, err);
}

static bool read_box(BoxSource *source, const Box *box, void *out, Error *err) {
    Reader *self = (Reader *)source;
    if (!read_pixels(self, box, out, err))
        return false;
    self->unread_count -= shape_get_element_count(&box->shape);
    return self->unread_count > 0 ? true : datasum_verify(&self->datasum, &source->input, err);
}

static bool open_file(Reader *self, Error *err) {
    int status = 0;
    pthread_mutex_lock(&table_lock);
    cfitsio.fits_open_diskfile(&self->file, get_fd_path(self->source.input.fd).text, READONLY,
                               &status);
    pthread_mutex_unlock(&table_lock);
    return check_status(status, err);
}

static void close_file(BoxSource *source) {
    Reader *self = (Reader *)source;
    pthread_mutex_lock(&table_lock);
    if (self->file)
        cfitsio.fits_close_file(self->file, &(int){0});
    pthread_mutex_unlock(&table_lock);
    self->file = nullptr;
}

// The library reads whole blocks, so a file that lacks its last padding is read from a padded copy.
static bool reopen_padded(Reader *self, const Hdu *hdu, Error *err) {
    close_file(&self->source);
    if (!input_pad_in_memory(&self->source.input, hdu->data_end, err))
        return false;
    if (!open_file(self, err))
        return false;
    int status = 0;
    cfitsio.fits_movabs_hdu(self->file, hdu->number + 1, nullptr, &status);
    return check_status(status, err);
}

static bool read_shape(Reader *self, Shape *shape, Error *err) {
    LONGLONG sizes[MAX_DIMS];
    int status = 0, bitpix = 0;
    cfitsio.fits_get_img_paramll(self->file, MAX_DIMS, &bitpix, &shape->ndim, sizes, &status);
    if (!check_status(status, err))
        return false;
    if (shape->ndim > MAX_DIMS)
        return fail(err, "has an image of more than %d axes", MAX_DIMS);
    for (int axis = 0; axis < shape->ndim; axis++)
        shape->size[axis] = sizes[shape->ndim - 1 - axis];
    if (shape_get_element_count(shape) == 0)
        shape->ndim = 0;
    return true;
}

// Fills `hdu` from the current HDU. `hdu->number` must be set.
static bool read_hdu(Reader *self, Hdu *hdu, Error *err) {
    int status = 0, hdu_type = 0;
    LONGLONG header_start = 0, data_start = 0, data_end = 0;
    cfitsio.fits_get_hdu_type(self->file, &hdu_type, &status);
    cfitsio.fits_get_hduaddrll(self->file, &header_start, &data_start, &data_end, &status);
    hdu->is_compressed = cfitsio.fits_is_compressed_image(self->file, &status);
    if (!check_status(status, err))
        return false;
    if (hdu_type == IMAGE_HDU && !read_shape(self, &hdu->shape, err))
        return false;
    hdu->cards = fits_read_cards(&self->source.input, header_start, data_start, err);
    if (!hdu->cards)
        return false;
    hdu->data_start = data_start;
    hdu->data_end = data_end;
    hdu->datasum = datasum_create(hdu->cards, data_start, data_end);
    hdu->has_rows = hdu_type != IMAGE_HDU && data_end > data_start;
    if (hdu->is_compressed) {
        hdu->stored_bytes = cards_get_number(hdu->cards, "NAXIS", 1, 0) *
                                cards_get_number(hdu->cards, "NAXIS", 2, 0) +
                            cards_get_number(hdu->cards, "PCOUNT", 0, 0);
        fits_decompress_header(hdu->cards);
    } else {
        hdu->stored_bytes = (double)shape_get_element_count(&hdu->shape) *
                            fabs(cards_get_number(hdu->cards, "BITPIX", 0, 8)) / 8;
    }
    hdu_set_name(hdu);
    return true;
}

static bool choose_dtype(Reader *self, const Hdu *hdu, Array *array, Error *err) {
    int status = 0, bitpix = 0;
    cfitsio.fits_get_img_equivtype(self->file, &bitpix, &status);
    if (!check_status(status, err))
        return false;
    const double stored_bitpix = cards_get_number(hdu->cards, "BITPIX", 0, 0);
    const double zero = cards_get_number(hdu->cards, "BZERO", 0, 0);
    // CFITSIO does not recognise this BZERO as the convention for uint64.
    if (stored_bitpix == LONGLONG_IMG && zero == 0x1p63)
        bitpix = ULONGLONG_IMG;
    array->dtype = 0;
    while (array->dtype < DTYPE_F64 && types[array->dtype].bitpix != bitpix)
        array->dtype++;
    const bool has_blanks = self->converts_blanks && stored_bitpix > 0 &&
                            !isnan(cards_get_number(hdu->cards, "BLANK", 0, NAN));
    if (has_blanks)
        array->dtype = precision_get_real_dtype(dtype_get_precision(array->dtype));
    self->converts_blanks = has_blanks || (hdu->is_compressed && !dtype_is_integer(array->dtype));
    const bool is_scaled = cards_get_number(hdu->cards, "BSCALE", 0, 1) != 1 || zero != 0;
    self->plain_offset =
        hdu->is_compressed || is_scaled || self->converts_blanks ? 0 : hdu->data_start;
    return true;
}

static bool attach_image(Reader *self, const Hdu *hdu, Array *array, Dataset *dataset, Error *err) {
    const int64_t file_bytes = self->source.input.size;
    if (hdu->stored_bytes < 0 ||
        hdu->stored_bytes > (double)(min64(hdu->data_end, file_bytes) - hdu->data_start) ||
        hdu->data_end - file_bytes >= FITS_BLOCK_BYTES)
        return fail(err, "is truncated: too short for the %s pixels in its header",
                    format_shape(&array->shape).text);
    if (hdu->data_end > file_bytes && !reopen_padded(self, hdu, err))
        return false;
    if (!choose_dtype(self, hdu, array, err))
        return false;
    self->datasum = hdu->datasum;
    self->unread_count = array_get_element_count(array);

    array->axes = fits_get_axes(hdu->cards, array->shape.ndim);
    fits_mark_planes_as_batch(hdu->cards, array, dataset);
    const int64_t plane_count = array->shape.size[0];
    if (array->shape.ndim >= 3 && (plane_count == 3 || plane_count == 4) &&
        strcmp(cards_get_text(hdu->cards, "CTYPE", array->shape.ndim).text, "RGB") == 0)
        array->axes.items[0].labels =
            dataset_adopt_json(dataset, image_make_channel_names((int)plane_count));
    const CardText unit = cards_get_text(hdu->cards, "BUNIT", 0);
    unit_set_if_valid(array->axes.values.unit, unit.text, strlen(unit.text));
    dataset->source.header = dataset_adopt_json(dataset, json_pack("{sO}", "fits", hdu->cards));
    return true;
}

// Makes the selected image the only array of `dataset`. If none is selected, lists all images and
// sets dataset->main to -1.
static bool find_image(Reader *self, const char *requested, Dataset *dataset, Error *err) {
    HduSearch search = {.requested = requested};
    int status = 0;
    bool ok = true;
    dataset->count = 0;
    dataset->main_index = -1;
    for (int number = 0; ok && dataset->main_index < 0; number++) {
        if (cfitsio.fits_movabs_hdu(self->file, number + 1, nullptr, &status) != 0)
            break;
        Hdu hdu = {.number = number};
        ok = read_hdu(self, &hdu, err);
        if (ok)
            ok = hdu_search_visit(&search, &hdu, dataset, err);
        if (ok && dataset->main_index == 0)
            ok = attach_image(self, &hdu, dataset_get_main(dataset), dataset, err);
        json_decref(hdu.cards);
    }
    json_decref(search.primary_cards);
    if (!ok || dataset->main_index == 0 || (dataset->count > 0 && requested))
        return ok;
    if (dataset->count == 0 && status != END_OF_FILE)
        return check_status(status, err);
    return hdu_search_fail(&search, dataset, err);
}

static bool open_image(Reader *self, const Input *input, const ReadOptions *options,
                       Dataset *dataset, Error *err) {
    if (!input_copy(&self->source.input, input, err))
        return false;
    if (input_is_gzip(input) && !gzip_inflate_in_memory(&self->source.input, err))
        return false;
    if (!open_file(self, err))
        return false;
    if (!find_image(self, options->array, dataset, err))
        return false;
    if (dataset->main_index < 0 && options->is_operand)
        return find_image(self, nullptr, dataset, err);
    return true;
}

bool fits_read(Input *input, const ReadOptions *options, Dataset *dataset, Error *err) {
    if (!library_load(&library, err))
        return false;
    Reader *self = memory_alloc_zeroed(1, sizeof *self, err);
    if (!self)
        return false;
    self->source.read = read_box;
    self->source.close = close_file;
    self->converts_blanks = !options->ignores_fill;
    const bool ok = open_image(self, input, options, dataset, err);
    if (ok && dataset->main_index == 0)
        return box_source_attach(&self->source, dataset_get_main(dataset), err);
    box_source_free(&self->source);
    return ok;
}
