#include <stdlib.h>

#include "io/hdf5/format.h"
#include "io/hdf5/library.h"
#include "io/hdf5/remote.h"

// Returns 1, which stops the traversal, at an object with dimension scales.
static herr_t find_dimensions(hid_t group, const char *path, const H5L_info_t *link, void *) {
    if (link->type != H5L_TYPE_HARD)
        return 0;
    worker_report_progress(0);
    return hdf5_has_attribute(group, path, "_Netcdf4Dimid") ||
           hdf5_has_attribute(group, path, "DIMENSION_LIST");
}

// Replies with one byte for a NetCDF-4 file, and otherwise with none.
static bool serve_recognition(const void *request, FILE *reply, Error *) {
    const hid_t file = hdf5_open_file(((const OpenRequest *)request)->path);
    if (file < 0)
        return true;
    if (hdf5_has_attribute(file, ".", "_NCProperties") ||
        hdf5.H5Lvisit(file, H5_INDEX_NAME, H5_ITER_INC, find_dimensions, nullptr) > 0)
        fputc(1, reply);
    hdf5_close(file);
    return true;
}

bool hdf5_is_netcdf(const Input *input) {
    static const RemoteDriver driver = {.open = serve_recognition};
    Error ignored;
    // A pipe must be read to its end in any case, so spool it now.
    if (!hdf5_load(&ignored) || !input_spool((Input *)input, INT64_MAX, &ignored))
        return false;
    WorkerReply reply = {};
    remote_release(remote_open(&driver, input, &reply, &ignored));
    free(reply.bytes);
    return reply.size > 0;
}
