#include "cli/shard.h"

#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli/error.h"

// The names of the environment variables in which a launcher passes each process its rank.
typedef struct {
    const char *rank, *size, *local_rank;
} Launcher;

static const Launcher open_mpi = {"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE",
                                  "OMPI_COMM_WORLD_LOCAL_RANK"};
static const Launcher mpich = {"PMI_RANK", "PMI_SIZE", "MPI_LOCALRANKID"};
static const Launcher slurm_step = {"SLURM_PROCID", "SLURM_STEP_NUM_TASKS", "SLURM_LOCALID"};
static const Launcher slurm_tasks = {"SLURM_PROCID", "SLURM_NTASKS", "SLURM_LOCALID"};

// Parses variable `name` as an integer from `min_value` to INT_MAX, so that the product of two
// values fits in 64 bits.
static bool read_variable(const char *name, int64_t min_value, int64_t *value, GsigError *error) {
    const char *text = getenv(name);
    if (!text)
        return fail_usage(error, "auto needs %s, which is not set; use I/N", name);
    *value = strtoll(text, nullptr, 10);
    const bool is_number = *text && !text[strspn(text, "0123456789")];
    if (is_number && *value >= min_value && *value <= INT_MAX)
        return true;
    return fail_usage(error, "%s is '%s', not a whole number from %" PRId64 "; use I/N", name, text,
                      min_value);
}

// Reads up to `capacity` - 1 bytes of /proc/`pid`/`name`, and appends NUL. Returns the length, or 0
// on failure.
static size_t read_process_file(long pid, const char *name, char *text, size_t capacity) {
    char path[64];
    snprintf(path, sizeof path, "/proc/%ld/%s", pid, name);
    const int fd = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t length = 0;
    if (fd >= 0) {
        length = read(fd, text, capacity - 1);
        close(fd);
    }
    length = length > 0 ? length : 0;
    text[length] = '\0';
    return length;
}

// Returns 0 outside Slurm.
static long get_task_pid(void) {
    const char *pid = getenv("SLURM_TASK_PID");
    return pid ? strtol(pid, nullptr, 10) : 0;
}

static bool is_in_batch_job(void) {
    const char *environment = getenv("ENVIRONMENT");
    return environment && strcmp(environment, "BATCH") == 0;
}

// A batch script inherits the variables of the step or mpirun that submitted it, so only the name
// of its parent daemon shows that srun did not start this process.
static bool runs_in_batch_script(void) {
    char text[512];
    read_process_file(get_task_pid(), "stat", text, sizeof text);
    const char *name_end = strrchr(text, ')');
    if (!name_end || strlen(name_end) <= strlen(") S "))
        return false;
    const long parent_pid = strtol(name_end + strlen(") S "), nullptr, 10);
    read_process_file(parent_pid, "cmdline", text, sizeof text);
    return strstr(text, ".batch]") != nullptr;
}

// Returns whether variable `name` was in the batch script's initial environment.
static bool is_inherited(const char *name) {
    char variables[1 << 17];
    const size_t length = read_process_file(get_task_pid(), "environ", variables, sizeof variables);
    for (const char *entry = variables; entry < variables + length; entry += strlen(entry) + 1)
        if (strncmp(entry, name, strlen(name)) == 0 && entry[strlen(name)] == '=')
            return true;
    return false;
}

// mpirun comes first: its processes inherit the Slurm rank of the daemon that starts them.
static const Launcher *find_launcher(bool is_in_script) {
    if (getenv(open_mpi.rank))
        return &open_mpi;
    if (getenv(mpich.rank))
        return &mpich;
    if (is_in_script)
        return nullptr;
    if (getenv(slurm_step.size))
        return &slurm_step;
    // A batch script has rank 0 of SLURM_NTASKS, but it is the only process that runs.
    return getenv(slurm_tasks.rank) && !is_in_batch_job() ? &slurm_tasks : nullptr;
}

static bool read_rank(const Launcher *launcher, Shard *shard, GsigError *error) {
    // srun --mpi=pmi2 sets MPICH's global rank, but only Slurm's local rank.
    const bool srun_uses_pmi =
        launcher == &mpich && !getenv(mpich.local_rank) && getenv(slurm_step.size);
    const char *local_name = srun_uses_pmi ? slurm_step.local_rank : launcher->local_rank;
    int64_t local_rank = -1;
    if (!read_variable(launcher->rank, 0, &shard->index, error) ||
        !read_variable(launcher->size, 1, &shard->count, error) ||
        (getenv(local_name) && !read_variable(local_name, 0, &local_rank, error)))
        return false;
    shard->local_rank = (int)local_rank;
    return shard->index < shard->count ||
           fail_usage(error, "%s is %" PRId64 ", but %s is only %" PRId64 "; use I/N",
                      launcher->rank, shard->index, launcher->size, shard->count);
}

// Gives each task of a job array a distinct range of `shard->count` shard indices.
static bool apply_job_array(Shard *shard, GsigError *error) {
    int64_t task_id = 0, min_task_id = 0, max_task_id = 0, step = 1, task_count = 0;
    if (!read_variable("SLURM_ARRAY_TASK_ID", 0, &task_id, error) ||
        !read_variable("SLURM_ARRAY_TASK_MIN", 0, &min_task_id, error) ||
        !read_variable("SLURM_ARRAY_TASK_MAX", 0, &max_task_id, error) ||
        !read_variable("SLURM_ARRAY_TASK_COUNT", 1, &task_count, error) ||
        (getenv("SLURM_ARRAY_TASK_STEP") &&
         !read_variable("SLURM_ARRAY_TASK_STEP", 1, &step, error)))
        return false;
    if (max_task_id != min_task_id + (task_count - 1) * step || task_id < min_task_id ||
        task_id > max_task_id || (task_id - min_task_id) % step)
        return fail_usage(error,
                          "auto needs an evenly spaced job array, such as --array=1-8; for a "
                          "list of tasks use \"$SLURM_ARRAY_TASK_ID/N\"");
    shard->index += (task_id - min_task_id) / step * shard->count;
    shard->count *= task_count;
    return true;
}

bool shard_detect(Shard *shard, GsigError *error) {
    *shard = (Shard){.count = 1, .local_rank = -1};
    const bool is_in_script = runs_in_batch_script();
    const Launcher *launcher = find_launcher(is_in_script);
    if (launcher && is_in_script && is_inherited(launcher->rank))
        return fail_usage(error,
                          "this job has %s from the shell that submitted it; unset that before "
                          "sbatch, or use I/N",
                          launcher->rank);
    const bool is_in_array = getenv("SLURM_ARRAY_TASK_ID") != nullptr;
    if (!launcher && !is_in_array)
        return getenv(slurm_tasks.rank)
                   ? fail_usage(error, "a batch script runs only once; start gsig with srun, or "
                                       "submit a job array")
                   : fail_usage(
                         error,
                         "auto needs mpirun, srun or a Slurm job array; use I/N, such as 1/4");
    if (launcher && !read_rank(launcher, shard, error))
        return false;
    return !is_in_array || apply_job_array(shard, error);
}

bool shard_apply(const Shard *shard, GsigContext *context, GsigPipeline *pipeline,
                 GsigError *error) {
    char value[48] = "unknown";
    if (shard->local_rank >= 0)
        snprintf(value, sizeof value, "%d", shard->local_rank);
    if (gsig_context_set_option(context, "local-rank", value, error) != GSIG_OK)
        return false;
    snprintf(value, sizeof value, "%" PRId64 "/%" PRId64, shard->index + 1, shard->count);
    return gsig_pipeline_set_option(pipeline, GSIG_SHARED_OPTIONS, "shard", value, error) ==
           GSIG_OK;
}
