// Fuzzes a command's auxiliary text inputs: an expression, and a table of events.
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "core/base/memory.h"
#include "core/ops/calc/calc.h"
#include "core/ops/cut/segments.h"
#include "io/csv/events/annotations.h"
#include "io/file/fd_path.h"
#include "tests/fuzz/fuzz.h"

static Dataset make_small_signal(DType dtype) {
    enum { LENGTH = 40 };
    Dataset dataset = {};
    Error err;
    Array *array = dataset_add(&dataset, "data", DTYPE_F32, (Shape){2, {2, LENGTH}}, &err);
    require(array && array_alloc(array, &err), "cannot make a signal");
    for (int i = 0; i < 2 * LENGTH; i++)
        ((float *)array->data)[i] = (float)(i - LENGTH);
    array->axes = make_signal_axes(2, make_time_axis(10, "s"));
    require(array_cast(array, dtype, &err), "cannot make a signal");
    return dataset;
}

void fuzz_expression(Bytes input) {
    char *text = strndup((const char *)input.data, input.size);
    Dataset a = make_small_signal(input.size % 2 ? DTYPE_F32 : DTYPE_C64),
            b = make_small_signal(DTYPE_F64);
    Error err;
    bool uses_b = false;
    if (text && calc_check(text, &uses_b, &err))
        (void)calc_run(text, uses_b ? &(CalcOperand){dataset_get_main(&b), &b} : nullptr, &a,
                       &(Context){}, &err);
    dataset_free(&a), dataset_free(&b);
    free(text);
}

void fuzz_events(Bytes input) {
    const int fd = memfd_create("events", 0);
    write_raw_bytes(input, fd);
    Error err;
    json_t *annotations = annotations_load(get_fd_path(fd).text, &(ReadOptions){}, &err);
    json_t *file_events = annotations ? annotations_get_for_file(annotations, "a.wav") : nullptr;
    Dataset signal = make_small_signal(DTYPE_F32);
    Segments segments = {};
    if (file_events && segments_find(&segments, &(SegmentParams){.events = file_events}, &signal,
                                     &(Context){}, &err))
        segments_stack(&segments, &signal, &err);
    memory_free(segments.items);
    dataset_free(&signal);
    json_decref(file_events), json_decref(annotations);
    close(fd);
}
