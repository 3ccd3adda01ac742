#include "core/cuda/runtime.cuh"

#define STRINGIFY(token) #token
#define STRINGIFY_VALUE(macro) STRINGIFY(macro)

const char *gpu_get_build_version(void) {
    return STRINGIFY_VALUE(__CUDACC_VER_MAJOR__) "." STRINGIFY_VALUE(__CUDACC_VER_MINOR__);
}

int gpu_get_device_count(Error *error_reason) {
    int count = 0, driver_version = 0;
    const cudaError_t status = cudaGetDeviceCount(&count);
    if (status == cudaSuccess && count > 0)
        return count;
    cudaDriverGetVersion(&driver_version);
    if (driver_version == 0)
        error_set(error_reason, ERROR_FAILURE, "no NVIDIA driver is installed");
    else
        error_set(error_reason, ERROR_FAILURE, "%s", cudaGetErrorString(status));
    return 0;
}

bool gpu_is_installed(void) {
    int count = 0, driver_version = 0;
    cudaDriverGetVersion(&driver_version);
    return driver_version != 0 && cudaGetDeviceCount(&count) != cudaErrorNoDevice;
}

bool gpu_get_info(int index, GpuInfo *info, Error *err) {
    cudaDeviceProp properties;
    if (!cuda_check(cudaGetDeviceProperties(&properties, index), err))
        return false;
    snprintf(info->name, sizeof info->name, "%s", properties.name);
    info->major = properties.major;
    info->minor = properties.minor;
    info->multiprocessor_count = properties.multiProcessorCount;
    info->memory_bytes = (int64_t)properties.totalGlobalMem;
    return true;
}

void gpu_get_peak_rates(int index, double *bytes_per_second, double flops[2]) {
    const auto get_attribute = [=](cudaDeviceAttr attribute) {
        int value = 0;
        cudaDeviceGetAttribute(&value, attribute, index);
        return (double)value;
    };
    const double capability = 10 * get_attribute(cudaDevAttrComputeCapabilityMajor) +
                              get_attribute(cudaDevAttrComputeCapabilityMinor);
    const double lane_count =
        get_attribute(cudaDevAttrMultiProcessorCount) * (capability <= 80 ? 64 : 128);
    // Clock rates are in kHz. Memory transfers twice per cycle, and an FMA counts as two
    // operations.
    *bytes_per_second = 2e3 * get_attribute(cudaDevAttrMemoryClockRate) *
                        get_attribute(cudaDevAttrGlobalMemoryBusWidth) / 8;
    flops[0] = 2e3 * get_attribute(cudaDevAttrClockRate) * lane_count;
    flops[1] = flops[0] / fmax(1, get_attribute(cudaDevAttrSingleToDoublePrecisionPerfRatio));
}
