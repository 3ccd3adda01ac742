// The two back ends.
#pragma once

typedef enum { DEVICE_CPU, DEVICE_CUDA } Device;

// Selects `cpu` or `cuda` by `device`. A build without CUDA does not compile `cuda`.
#ifdef GSIG_CUDA
#define FOR_DEVICE(device, cpu, cuda) ((device) == DEVICE_CUDA ? (cuda) : (cpu))
#else
#define FOR_DEVICE(device, cpu, cuda) ((void)(device), (cpu))
#endif
