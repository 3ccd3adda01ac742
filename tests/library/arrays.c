#include "arrays.h"

#include <math.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/mman.h>

#include "check.h"
#include "gpu.h"

typedef struct {
    size_t size;
    void *host_copy;
    void *gpu_copy; // or nullptr
} ImportedCopy;

static atomic_int imported_count;

size_t get_array_bytes(const GsigArray *array) {
    static const size_t element_sizes[] = {1, 1, 2, 2, 4, 4, 8, 8, 4, 8, 8, 16};
    size_t size = element_sizes[array->dtype];
    for (int axis = 0; axis < array->ndim; axis++)
        size *= array->shape[axis];
    return size;
}

static void release_copy(void *owner) {
    ImportedCopy *copy = owner;
    if (copy->gpu_copy) {
        void *contents = malloc(copy->size + 1);
        CHECK(contents, "size=%zu", copy->size);
        gpu_download(contents, copy->gpu_copy, copy->size);
        CHECK(memcmp(contents, copy->host_copy, copy->size) == 0, "wrapped GPU memory has changed");
        free(contents);
        gpu_free(copy->gpu_copy);
    }
    munmap(copy->host_copy, copy->size + 1);
    free(copy);
    imported_count--;
}

const void *import_copy(GsigDataset *dataset, const char *name, const GsigArray *source,
                        GsigDeviceType device) {
    const size_t size = get_array_bytes(source);
    ImportedCopy *copy = malloc(sizeof *copy);
    // The extra byte gives an empty array an address.
    void *pages =
        mmap(nullptr, size + 1, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(copy && pages != MAP_FAILED, "size=%zu", size);
    if (size > 0)
        memcpy(pages, source->data, size);
    CHECK(mprotect(pages, size + 1, PROT_READ) == 0, "size=%zu", size);
    *copy = (ImportedCopy){size, pages, nullptr};

    GsigArray array = *source;
    array.data = pages;
    array.device = device;
    array.release = release_copy;
    array.owner = copy;
    if (device == GSIG_DEVICE_CUDA) {
        copy->gpu_copy = gpu_upload(pages, size);
        array.data = copy->gpu_copy;
    }
    imported_count++;
    CHECK_OK(gsig_dataset_import_array, dataset, name, &array);
    return array.data;
}

int get_imported_count(void) {
    return imported_count;
}

GsigDataset *create_input(GsigContext *context, InputKind kind, GsigDeviceType device) {
    enum { LENGTH = 256, IMAGE_SIZE = 16, MATRIX_SIZE = 6 };
    if (kind == INPUT_NONE)
        return nullptr;
    float floats[2 * LENGTH];
    int16_t integers[LENGTH];
    double matrix[MATRIX_SIZE][MATRIX_SIZE];
    for (int i = 0; i < COUNT_OF(floats); i++)
        floats[i] = (float)(sin(0.3 * i + 0.001 * i * i) * (kind == INPUT_HUGE_SIGNAL ? 1e37 : 1));
    if (kind == INPUT_NAN_SIGNAL)
        floats[LENGTH / 2] = NAN;
    for (int i = 0; i < LENGTH; i++)
        integers[i] = (int16_t)(1000 * sin(0.3 * i));
    for (int row = 0; row < MATRIX_SIZE; row++)
        for (int column = 0; column < MATRIX_SIZE; column++)
            matrix[row][column] = 1.0 / (1 + abs(row - column));

    GsigArray array = {floats, GSIG_FLOAT32, .ndim = 1, .shape = {LENGTH}};
    if (kind == INPUT_INTEGER_SIGNAL)
        array = (GsigArray){integers, GSIG_INT16, .ndim = 1, .shape = {LENGTH}};
    else if (kind == INPUT_CHANNELS)
        array = (GsigArray){floats, GSIG_FLOAT32, .ndim = 2, .shape = {2, LENGTH}};
    else if (kind == INPUT_IMAGE)
        array = (GsigArray){floats, GSIG_FLOAT32, .ndim = 2, .shape = {IMAGE_SIZE, IMAGE_SIZE}};
    else if (kind == INPUT_MATRIX)
        array = (GsigArray){matrix, GSIG_FLOAT64, .ndim = 2, .shape = {MATRIX_SIZE, MATRIX_SIZE}};
    GsigDataset *dataset = nullptr;
    CHECK_OK(gsig_dataset_create, context, &dataset);
    import_copy(dataset, nullptr, &array, device);
    return dataset;
}

GsigDataset *create_wrapped_copy(GsigContext *context, GsigDataset *source, GsigDeviceType device) {
    GsigDataset *dataset = nullptr;
    CHECK_OK(gsig_dataset_create, context, &dataset);
    GsigArrayInfo info;
    for (int i = 0; gsig_dataset_get_array_info(source, i, &info); i++) {
        GsigArray array;
        CHECK_OK(gsig_dataset_export_array, source, info.name, GSIG_DEVICE_CPU, &array);
        import_copy(dataset, info.name, &array, device);
        array.release(array.owner);
    }
    char *metadata = nullptr;
    CHECK_OK(gsig_dataset_get_metadata, source, &metadata);
    CHECK_OK(gsig_dataset_set_metadata, dataset, metadata);
    free(metadata);
    return dataset;
}
