// The entry points of the formats whose library the build omits. Each fails, and names the library.
// Signatures are still recognised, so no such file is mistaken for another format.
#include <build_config.h>

#include "core/base/library.h"
#include "io/audio/audio.h"
#include "io/audio/encoder.h"
#include "io/audio/mp3.h"
#include "io/fits/fits.h"
#include "io/hdf5/format.h"
#include "io/mat/mat.h"
#include "io/netcdf/format.h"
#include "io/nifti/format.h"
#include "io/recording/mseed.h"

// Defines `bool function(parameters..., Error *err)`.
#define DEFINE_OMITTED(library, function, ...)                                                     \
    bool function(__VA_ARGS__, Error *err) {                                                       \
        return library_fail_omitted(library, err);                                                 \
    }
#define READ_PARAMETERS Input *, const ReadOptions *, Dataset *
#define WRITE_PARAMETERS Output *, const WriteOptions *, Dataset *

#if !HAVE_SNDFILE
DEFINE_OMITTED(LIBRARY_SNDFILE, sndfile_read, Input *, Dataset *)
DEFINE_OMITTED(LIBRARY_SNDFILE, flac_encode, Output *, AudioEncoder *, Dataset *)
DEFINE_OMITTED(LIBRARY_SNDFILE, flac_is_complete, const Input *)
#endif

#if !HAVE_MPG123
DEFINE_OMITTED(LIBRARY_MPG123, mp3_read, const Input *, int64_t, int64_t, Dataset *)
#endif

#if !HAVE_MATIO
DEFINE_OMITTED(LIBRARY_MATIO, mat_read, READ_PARAMETERS)
DEFINE_OMITTED(LIBRARY_MATIO, mat_write, WRITE_PARAMETERS)
DEFINE_OMITTED(LIBRARY_MATIO, mat_is_complete, const Input *)
#endif

#if !HAVE_HDF5
DEFINE_OMITTED(LIBRARY_HDF5, hdf5_read, READ_PARAMETERS)

bool hdf5_is_netcdf(const Input *) {
    return false;
}
#endif

#if HAVE_MATIO && !HAVE_HDF5
#include "io/mat/file.h"

DEFINE_OMITTED(LIBRARY_HDF5, mat_list_hdf5, MatFile *)
DEFINE_OMITTED(LIBRARY_HDF5, mat_fetch_hdf5, const MatFile *, const Variable *, MatValues *)
DEFINE_OMITTED(LIBRARY_HDF5, mat_fetch_sparse_hdf5, const MatFile *, const Variable *, Array *,
               int64_t *)

void mat_close_hdf5(MatFile *) {}
#endif

#if !HAVE_NETCDF
DEFINE_OMITTED(LIBRARY_NETCDF, netcdf_read, READ_PARAMETERS)
DEFINE_OMITTED(LIBRARY_NETCDF, netcdf_write, WRITE_PARAMETERS)

bool netcdf_embed_auxiliary_coordinates(Dataset *, Error *) {
    return true;
}
#endif

#if !HAVE_CFITSIO
DEFINE_OMITTED(LIBRARY_CFITSIO, fits_read, READ_PARAMETERS)
#endif

#if !HAVE_NIFTI
DEFINE_OMITTED(LIBRARY_NIFTI, nifti_read, READ_PARAMETERS)
DEFINE_OMITTED(LIBRARY_NIFTI, nifti_write, WRITE_PARAMETERS)
DEFINE_OMITTED(LIBRARY_NIFTI, nifti_write_gz, WRITE_PARAMETERS)
DEFINE_OMITTED(LIBRARY_NIFTI, nifti_is_complete, const Input *)
#endif

#if !HAVE_MSEED
DEFINE_OMITTED(LIBRARY_MSEED, mseed_read, READ_PARAMETERS)
#endif
