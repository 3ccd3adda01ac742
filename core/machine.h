// The reference machine of all time estimates: an H100 on PCIe, in a server.
#pragma once

#include <math.h>

static const struct {
    double transfer_bytes_per_second; // between pageable host memory and a GPU
    double memory_bytes_per_second;   // host bandwidth, with all threads
    double file_bytes_per_second;     // writes to the page cache
    double gpu_bytes_per_second;      // peak, from the clock rate and bus width
    double gpu_flops[2];              // peak, indexed by Precision
    double cuda_start_seconds;        // driver and context creation and teardown
    double cuda_wait_seconds;         // latency of one launch and synchronization
    double max_overlap_factor;        // concurrency of batch jobs' transfers and waits
} machine = {.transfer_bytes_per_second = 10e9,
             .memory_bytes_per_second = 60e9,
             .file_bytes_per_second = 2e9,
             .gpu_bytes_per_second = 3.35e12,
             .gpu_flops = {67e12, 33.5e12},
             .cuda_start_seconds = 0.25,
             .cuda_wait_seconds = 20e-6,
             .max_overlap_factor = 6};

static inline double estimate_transfer_seconds(double bytes) {
    return bytes / machine.transfer_bytes_per_second;
}

// Returns a kernel's time on a GPU with these peak rates, relative to an H100. It is the worse of
// the bandwidth ratio and the arithmetic ratio.
static inline double get_gpu_slowdown(double bytes_per_second, const double flops[2],
                                      int precision) {
    return fmax(machine.gpu_bytes_per_second / bytes_per_second,
                machine.gpu_flops[precision] / flops[precision]);
}
