#include "io/image/pixels.h"

#include "core/cpu/simd.h"

SIMD_TABLES(PixelKernels, pixel_tables);

const PixelKernels *get_pixel_kernels(Precision precision) {
    return pixel_tables[simd_get_level()][precision];
}
