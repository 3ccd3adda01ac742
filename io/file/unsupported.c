#include "io/file/unsupported.h"

#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "core/base/numbers.h"
#include "io/file/bytes.h"
#include "io/file/path.h"

static const char video_remedy[] =
    "take its frames with 'ffmpeg -i FILE frames/%05d.png', or its sound "
    "with 'ffmpeg -i FILE sound.wav'";

static const struct {
    int offset;
    const char *magic, *kind, *remedy;
} signatures[] = {
    {0, "GIF8", "a GIF image", "convert it to PNG"},
    {0, "P2\n", "a text PNM image", "convert it to binary PGM or PNG"},
    {0, "P3\n", "a text PNM image", "convert it to binary PPM or PNG"},
    {0, "P4\n", "a PBM image", "convert it to PNG"},
    {0, "P7\nWIDTH", "a PAM image", "convert it to PNG"},
    {0, "%PDF", "a PDF document", "export the image as PNG"},
    {0, "\x1f\x8b", "a gzip file", "unpack it, or pipe it in from zcat"},

    {0, "# Created by Octave", "in Octave's text format", "save it with -v7"},
    {0, "<?xml", "XML", "save the numbers as CSV"},
    {0, "{", "JSON", "save the numbers as CSV"},
    {0, "[[", "JSON", "save the numbers as CSV"},
    {0, "[\n", "JSON", "save the numbers as CSV"},

    {0, "\xd0\xcf\x11\xe0", "an Excel workbook or another Office file", "save the sheet as CSV"},
    {0, "GRIB", "a GRIB file", "convert it with 'cdo -f nc4 copy'"},
    {0, "MS\3", "miniSEED 3",
     "convert it to version 2 with 'mseedconvert -F 2 -o OUT FILE', or in Python with "
     "pymseed.MS3TraceList.from_file(FILE, unpack_data=True).to_file(OUT, format_version=2), "
     "adding "
     "encoding=pymseed.DataEncoding.FLOAT32 or FLOAT64 for floats"},
    {0, "\x1a\x45\xdf\xa3", "a Matroska or WebM video", video_remedy},
    {4, "ftyp", "an MP4 or QuickTime video", video_remedy},
    {8, "AVI ", "an AVI video", video_remedy},
    {128, "DICM", "a DICOM file", "convert it to NIfTI with dcm2niix"},
    {344, "ni1", "the header of a NIfTI pair",
     "join it with its .img by 'nib-convert FILE.hdr FILE.nii'"},
};

static bool is_workbook(const Input *input) {
    return input_has_magic(input, 0, "PK\3\4") &&
           (input_has_magic(input, 30, "[Content_Types].xml") ||
            input_has_magic(input, 30, "docProps/") || input_has_magic(input, 30, "_rels/") ||
            input_has_magic(input, 30, "xl/") || input_has_magic(input, 30, "mimetype"));
}

// SAC has no signature, but has a version and a boolean at fixed offsets, in either byte order.
static bool is_sac(const Input *input) {
    enum { VERSION_OFFSET = 304, LEVEN_OFFSET = 420, HEADER_BYTES = 632 };
    const bool is_big_endian = input->head[VERSION_OFFSET] == 0;
    return input->size >= HEADER_BYTES &&
           load_32(input->head + VERSION_OFFSET, is_big_endian) / 2 == 3 &&
           load_32(input->head + LEVEN_OFFSET, is_big_endian) <= 1;
}

// WFDB samples have no signature, so this looks for a .hea file with the same stem.
static bool is_wfdb(const Input *input) {
    const char *extension = path_get_extension(input->name);
    char header[PATH_MAX];
    snprintf(header, sizeof header, "%.*s.hea", (int)(extension - input->name), input->name);
    return (strcmp(extension, ".hea") == 0 || strcmp(extension, ".dat") == 0) &&
           access(header, F_OK) == 0;
}

bool check_supported_file_type(const Input *input, Error *err) {
    for (int i = 0; i < COUNT_OF(signatures); i++)
        if (input_has_magic(input, signatures[i].offset, signatures[i].magic))
            return fail(err, "is %s; %s", signatures[i].kind, signatures[i].remedy);
    if (is_workbook(input))
        return fail(err,
                    "is an Excel workbook (xlsx) or another Office file; save the sheet as CSV");
    if (is_sac(input))
        return fail(err, "is a SAC file; convert it to miniSEED with sac2mseed or ObsPy");
    return !is_wfdb(input) ||
           fail(err,
                "is part of a WFDB record; convert it with mit2edf, or to CSV with 'rdsamp -c -p'");
}
