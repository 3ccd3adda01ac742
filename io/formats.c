#include "io/formats.h"

#include <string.h>
#include <strings.h>

#include "core/base/numbers.h"
#include "io/file/input.h"
#include "io/file/path.h"
#include "io/file/unsupported.h"
#include "io/fits/fits.h"

// Text has no signature, so CSV is probed last.
const Format *const formats[] = {
    &npz_format,     &npy_format,    &mat_format,   &raw_format,      &wav_format,
    &flac_format,    &aiff_format,   &w64_format,   &caf_format,      &au_format,
    &ogg_format,     &mp3_format,    &png_format,   &jpeg_format,     &bmp_format,
    &pnm_format,     &tiff_format,   &nifti_format, &nifti_gz_format, &fits_format,
    &fits_gz_format, &netcdf_format, &hdf5_format,  &edf_format,      &mseed_format,
    &market_format,  &csv_format,    &raven_format, &audacity_format, nullptr};

const Format *format_find_by_name(const char *name) {
    for (const Format *const *format = formats; *format; format++) {
        if (strcasecmp(name, (*format)->name) == 0)
            return *format;
        for (const char *const *extension = (*format)->extensions; *extension; extension++)
            if (strcasecmp(name, *extension) == 0)
                return *format;
    }
    return nullptr;
}

const Format *format_find_by_extension(const char *path) {
    const char *dot = path_get_extension(path);
    return *dot ? format_find_by_name(dot + 1) : nullptr;
}

const Format *format_detect(const Input *input, Error *err) {
    const Format *const *format = formats;
    while (*format && !((*format)->probe && (*format)->probe(input)))
        format++;
    // Some unsupported file types match the CSV or npz probe.
    if ((!*format || *format == &csv_format || *format == &npz_format) &&
        !check_supported_file_type(input, err))
        return nullptr;
    if (!*format)
        error_set(err, ERROR_FAILURE,
                  "is not audio, an image, CSV or another format that gsig reads; for bare numbers "
                  "use --from raw --dtype TYPE");
    return *format;
}
