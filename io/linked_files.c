#include "io/linked_files.h"

#include <pthread.h>
#include <string.h>

#include "core/base/runtime.h"
#include "io/resume.h"

// It outlives a job, because an operand is read once for all the jobs of a call.
typedef struct {
    pthread_mutex_t lock;
    json_t *inputs; // {input path: {path: version}}
} Registry;

static void release_registry(void *state) {
    json_decref(((Registry *)state)->inputs);
}

static const StateKind registry_kind = {SCOPE_CALL, sizeof(Registry), release_registry};

void linked_files_register(const char *input_path, const char *paths, size_t size) {
    if (size == 0)
        return;
    json_t *versions = json_object();
    for (const char *path = paths; path < paths + size; path += strlen(path) + 1)
        json_object_set_new_nocheck(versions, path,
                                    json_integer((json_int_t)resume_hash_file_version(1, path)));
    Registry *registry = runtime_get_state(&registry_kind);
    pthread_mutex_lock(&registry->lock);
    if (!registry->inputs)
        registry->inputs = json_object();
    // An earlier version stays, since what was read from it may still be in use.
    json_object_update(versions, json_object_get(registry->inputs, input_path));
    json_object_set_new_nocheck(registry->inputs, input_path, versions);
    pthread_mutex_unlock(&registry->lock);
}

void linked_files_collect(const char *input_path, json_t *versions) {
    Registry *registry = runtime_get_state(&registry_kind);
    pthread_mutex_lock(&registry->lock);
    json_object_update(versions, json_object_get(registry->inputs, input_path));
    pthread_mutex_unlock(&registry->lock);
}
