#include "core/base/overlap.h"

#include <string.h>

#include "core/base/thread.h"

typedef struct {
    OverlapTask task;
    bool ok;
    Error err;
} Writer;

static void run_writer(void *argument) {
    Writer *writer = argument;
    writer->ok = writer->task.run(writer->task.state, &writer->err);
}

bool run_overlapped(OverlapTask write, OverlapTask produce, Error *err) {
    Writer writer = {.task = write};
    Thread thread;
    const int status = thread_start(&thread, run_writer, &writer);
    if (status != 0)
        return fail(err, "cannot start a thread: %s", strerror(status));
    const bool is_produced = produce.run(produce.state, err);
    pthread_join(thread.handle, nullptr);
    if (!writer.ok)
        *err = writer.err;
    return writer.ok && is_produced;
}
