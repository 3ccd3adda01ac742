#include <jansson.h>
#include <stdio.h>

#include "cli/error.h"
#include "cli/parse.h"

static const char *const description[] = {
    "Lists what --device can name: the CPU, with its threads and vector instructions, and each "
    "GPU. Where there is no GPU it says why.",
    nullptr,
};

static const GsigExample examples[] = {
    {"See whether a GPU can be used", "gsig devices"},
    {"The same, for a script", "gsig devices --json"},
    {},
};

static json_t *encode_gpu(int index, const GsigDeviceInfo *gpu) {
    // clang-format off
    return json_pack("{si ss sI s[ii] si}",
        "index", index,
        "name", gpu->name,
        "memory_bytes", (json_int_t)gpu->memory_bytes,
        "compute_capability", gpu->compute_capability[0], gpu->compute_capability[1],
        "multiprocessors", gpu->processor_count);
    // clang-format on
}

static bool print_json(const GsigDeviceInfo *cpu, json_t *gpus, const char *no_gpu_reason,
                       GsigError *error) {
    // clang-format off
    json_t *devices = json_pack("{s{si ss} ss? sO ss?}",
        "cpu", "threads", cpu->processor_count, "simd", cpu->name,
        "cuda_version", gsig_get_build_info()->cuda_version,
        "gpus", gpus,
        "why_no_gpu", no_gpu_reason);
    // clang-format on
    if (!devices)
        return fail(error, "cannot be described in JSON");
    json_dumpf(devices, stdout, JSON_INDENT(2));
    putchar('\n');
    json_decref(devices);
    return true;
}

static bool print_report(const CommandLine *line, GsigError *error) {
    GsigDeviceInfo cpu, gpu;
    if (gsig_context_get_device_info(line->context, GSIG_DEVICE_CPU, 0, &cpu, error) != GSIG_OK)
        return false;
    if (!line->prints_json)
        printf("cpu        %s\n", cpu.description);
    json_t *gpus = json_array();
    int gpu_count = 0;
    while (gsig_context_get_device_info(line->context, GSIG_DEVICE_CUDA, gpu_count, &gpu, error) ==
           GSIG_OK) {
        if (!line->prints_json)
            printf("cuda:%-6d%s\n", gpu_count, gpu.description);
        json_array_append_new(gpus, encode_gpu(gpu_count++, &gpu));
    }
    bool ok = error->status == GSIG_ERROR_NOT_FOUND;
    if (ok && line->prints_json)
        ok = print_json(&cpu, gpus, gpu_count ? nullptr : error->message, error);
    else if (ok && gpu_count == 0)
        printf("cuda       none: %s\n", error->message);
    json_decref(gpus);
    return ok;
}

static const GsigOperator descriptor = {
    .name = "devices",
    .summary = "list the CPU and the GPUs",
    .description = description,
    .examples = examples,
    .options = json_options,
};

const Command devices_command = {&descriptor, .print_report = print_report};
