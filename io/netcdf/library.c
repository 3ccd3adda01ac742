#include "io/netcdf/netcdf.h"

#define SYMBOL(name) FUNCTION_SYMBOL(netcdf, name)

Netcdf netcdf;

static Library library = {.id = LIBRARY_NETCDF,
                          .symbols = (const Symbol[]){NETCDF_FUNCTIONS(SYMBOL){}}};

bool netcdf_load(Error *err) {
    return hdf5_load(err) && library_load(&library, err);
}

static const nc_type types[] = {NC_UBYTE,  NC_BYTE,  NC_USHORT, NC_SHORT,  NC_UINT,  NC_INT,
                                NC_UINT64, NC_INT64, NC_FLOAT,  NC_DOUBLE, NC_FLOAT, NC_DOUBLE};

DType netcdf_type_to_dtype(nc_type type) {
    DType dtype = 0;
    while (dtype < DTYPE_COUNT && types[dtype] != type)
        dtype++;
    return dtype;
}

nc_type netcdf_type_from_dtype(DType dtype) {
    return types[dtype];
}
