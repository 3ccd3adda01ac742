#include "pipeline/run/device.h"

#include <limits.h>
#include <math.h>
#include <omp.h>
#include <string.h>
#include <time.h>

#include "core/base/log.h"
#include "core/cpu/simd.h"
#include "core/cuda/gpu.h"
#include "core/machine.h"

const char *const device_request_names[] = {"auto", "cpu", "cuda", nullptr};

bool parse_device(const Option *option, const char *text, void *field, Error *err) {
    (void)option;
    DeviceRequest *request = field;
    const char *cuda_prefix = "cuda:";
    if (strncmp(text, cuda_prefix, strlen(cuda_prefix)) == 0) {
        const char *cursor = text + strlen(cuda_prefix);
        int64_t index = 0;
        if (!scan_unsigned_integer(&cursor, &index) || *cursor || index > INT_MAX)
            return fail_expected("a GPU's number such as cuda:0", text, err);
        *request = (DeviceRequest){REQUEST_CUDA, (int)index, true};
        return true;
    }
    const Option kind_option = {.choices = device_request_names};
    int kind = 0;
    if (!parse_choice(&kind_option, text, &kind, err))
        return false;
    *request = (DeviceRequest){.kind = REQUEST_AUTO + kind};
    return true;
}

static void select_device(DeviceChoice *choice, Device device, const char *reason) {
    choice->is_selected = true;
    choice->device = device;
    if (device == DEVICE_CUDA)
        log_debug("device: cuda:%d (%s)", choice->request.index, reason);
    else
        log_debug("device: cpu, %s, threads: %d (%s)", simd_names[simd_get_level()],
                  omp_get_max_threads(), reason);
}

static bool open_gpu(DeviceChoice *choice, Error *err) {
    const int count = gpu_get_device_count(err);
    if (count && choice->local_rank >= 0 && !choice->request.has_index)
        choice->request.index = choice->local_rank % count;
    return count && gpu_open(choice->request.index, err);
}

// Ignores errors: open_gpu is called again later, and reports the failure then.
static void start_gpu(void *choice) {
    Error ignored;
    open_gpu(choice, &ignored);
}

static void start_in_background(DeviceChoice *choice) {
    if (!gpu_is_started(choice->request.index))
        choice->is_starting = thread_start(&choice->startup_thread, start_gpu, choice) == 0;
}

void device_begin(DeviceChoice *choice, DeviceRequest request, int local_rank) {
    *choice =
        (DeviceChoice){.request = request, .local_rank = local_rank, .concurrent_job_count = 1};
    if (request.kind == REQUEST_CUDA)
        start_in_background(choice);
}

void device_end(DeviceChoice *choice) {
    if (choice->is_starting)
        pthread_join(choice->startup_thread.handle, nullptr);
    choice->is_starting = false;
}

bool device_is_starting(DeviceChoice *choice) {
    enum { NANOSECONDS_PER_SECOND = 1000000000, DETECTION_TIMEOUT = NANOSECONDS_PER_SECOND / 500 };
    struct timespec deadline;
    clock_gettime(CLOCK_REALTIME, &deadline);
    deadline.tv_sec += (deadline.tv_nsec + DETECTION_TIMEOUT) / NANOSECONDS_PER_SECOND;
    deadline.tv_nsec = (deadline.tv_nsec + DETECTION_TIMEOUT) % NANOSECONDS_PER_SECOND;
    if (choice->is_starting &&
        pthread_timedjoin_np(choice->startup_thread.handle, nullptr, &deadline) == 0)
        choice->is_starting = false;
    return choice->is_starting;
}

// Returns whether the request is `auto` and no device is selected yet.
static bool is_auto_pending(const DeviceChoice *choice) {
    return !choice->is_selected && choice->request.kind <= REQUEST_AUTO;
}

bool device_wait_for_requested(DeviceChoice *choice, Error *err) {
    const RequestKind kind = choice->request.kind;
    if (choice->is_selected || is_auto_pending(choice))
        return true;
    device_end(choice);
    if (kind == REQUEST_CUDA && !open_gpu(choice, err)) {
        const Error cause = *err;
        error_set(err, ERROR_FAILURE, "cannot use cuda:%d: %s; --device cpu needs no GPU",
                  choice->request.index, cause.message);
        err->has_location = true; // No input file caused this error.
        return false;
    }
    select_device(choice, kind == REQUEST_CUDA ? DEVICE_CUDA : DEVICE_CPU, "as asked");
    return true;
}

bool device_can_fall_back_to_cpu(const DeviceChoice *choice) {
    return choice->device == DEVICE_CUDA && choice->request.kind != REQUEST_CUDA;
}

void device_select_default(DeviceChoice *choice, const char *reason) {
    if (!choice->is_selected)
        select_device(choice, DEVICE_CPU, reason);
}

// In a batch, the jobs' transfers and synchronizations overlap, but the driver serializes their
// calls.
static double estimate_gpu_seconds(const DeviceChoice *choice, Cost cost, double job_count,
                                   double slowdown) {
    const double overlap = fmin(choice->concurrent_job_count, machine.max_overlap_factor);
    return cost.cuda_setup +
           (cost.cuda * slowdown + cost.cuda_transfer / overlap + machine.cuda_wait_seconds) *
               job_count;
}

void device_initialize_early(DeviceChoice *choice, Cost cost) {
    if (!is_auto_pending(choice) || choice->was_started_early ||
        cost.cpu <= estimate_gpu_seconds(choice, cost, 1, 1) + machine.cuda_start_seconds)
        return;
    log_debug("looking for a GPU while the input is read");
    choice->was_started_early = true;
    start_in_background(choice);
}

// Repeats the estimate with the GPU's peak rates, which are available only after initialization.
// That time is then a sunk cost, and is excluded.
static void select_by_gpu_speed(DeviceChoice *choice, Cost cost, double job_count,
                                Precision precision) {
    double bytes_per_second = 0, flops[2] = {};
    gpu_get_peak_rates(choice->request.index, &bytes_per_second, flops);
    const double slowdown = bytes_per_second > 0 && flops[0] > 0
                                ? get_gpu_slowdown(bytes_per_second, flops, precision)
                                : 1;
    const double seconds = estimate_gpu_seconds(choice, cost, job_count, slowdown);
    log_debug("estimate: %.3g s on this GPU, whose kernels take %.2g times an H100's", seconds,
              slowdown);
    if (seconds < cost.cpu * job_count / choice->concurrent_job_count)
        select_device(choice, DEVICE_CUDA, "the work repays starting it");
    else
        select_device(choice, DEVICE_CPU, "it is quicker at this work than the GPU");
}

void device_select_by_cost(DeviceChoice *choice, Cost cost, double job_count, Precision precision,
                           bool is_final) {
    if (choice->is_selected)
        return;
    device_end(choice);
    const double cpu_seconds = cost.cpu * job_count / choice->concurrent_job_count;
    const double gpu_time = estimate_gpu_seconds(choice, cost, job_count, 1);
    log_debug("estimate: %.3g s on the CPU, %.3g s on a GPU after %.3g s to start it", cpu_seconds,
              gpu_time, machine.cuda_start_seconds);
    Error gpu_error;
    if (cpu_seconds <= gpu_time + machine.cuda_start_seconds) {
        if (is_final)
            select_device(choice, DEVICE_CPU, "too little work to repay starting a GPU");
    } else if (gpu_get_device_count(&gpu_error) == 0 && !gpu_is_installed()) {
        select_device(choice, DEVICE_CPU, gpu_error.message);
    } else if (open_gpu(choice, &gpu_error)) {
        select_by_gpu_speed(choice, cost, job_count, precision);
    } else {
        // A trial's other warnings are repeated by the real job, but this one is not.
        log_suppress_warnings(false);
        log_warning("using the CPU: %s", gpu_error.message);
        select_device(choice, DEVICE_CPU, "the GPU did not start");
    }
}
