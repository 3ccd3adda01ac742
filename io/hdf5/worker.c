#include "io/hdf5/worker.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include "core/base/numbers.h"
#include "core/base/runtime.h"

enum {
    // The timeout counts CPU time, so a slow disk, a busy machine or Ctrl-Z cannot trigger it.
    TIMEOUT_SECONDS = 5,
    MIN_DECODED_BYTES_PER_SECOND = 2 << 20, // well below bzip2, the slowest filter
    SHARED_BYTES = WORKER_SLOT_COUNT * WORKER_SLOT_BYTES,
    CHILD_SOCKET = 3,
    MAX_IDLE_WORKERS = 256, // an input and an operand for each job of a batch on 128 cores
};

typedef struct {
    pthread_mutex_t lock;
    Worker *idle_workers;
    int idle_count;
} WorkerPool;

struct Worker {
    WorkerPool *pool;
    pid_t pid; // 0 once it has been reaped
    pid_t parent_pid;
    struct stat directory; // the working directory at the fork
    int socket;
    int level;
    bool may_become_idle;
    char *shared;
    Worker *next_idle;
};

typedef struct {
    WorkerTask *task; // has the same address in the child
    size_t size;
} RequestHeader;

typedef struct {
    size_t succeeded; // if not, the payload is the error message
    size_t size;
} ReplyHeader;

// One system call for both parts wakes the peer once.
static bool send_message(int socket, const void *header, size_t header_size, const void *payload,
                         size_t payload_size) {
    struct iovec parts[] = {{(void *)header, header_size}, {(void *)payload, payload_size}};
    while (parts[0].iov_len + parts[1].iov_len > 0) {
        const struct msghdr message = {.msg_iov = parts, .msg_iovlen = COUNT_OF(parts)};
        ssize_t count = sendmsg(socket, &message, MSG_NOSIGNAL);
        if (count < 0 && errno != EINTR)
            return false;
        for (struct iovec *part = parts; count > 0 && part < parts + COUNT_OF(parts); part++) {
            const int64_t sent_bytes = min64(count, (int64_t)part->iov_len);
            part->iov_base = (char *)part->iov_base + sent_bytes;
            part->iov_len -= sent_bytes;
            count -= sent_bytes;
        }
    }
    return true;
}

static bool receive_bytes(int socket, void *bytes, size_t size) {
    for (size_t received_bytes = 0; received_bytes < size;) {
        const ssize_t count =
            recv(socket, (char *)bytes + received_bytes, size - received_bytes, MSG_WAITALL);
        if (count == 0 || (count < 0 && errno != EINTR))
            return false;
        received_bytes += max64(count, 0);
    }
    return true;
}

void worker_report_progress(int64_t pending_bytes) {
    const struct itimerval timer = {
        .it_value.tv_sec = TIMEOUT_SECONDS + pending_bytes / MIN_DECODED_BYTES_PER_SECOND};
    setitimer(ITIMER_PROF, &timer, nullptr);
}

// If a pipe stayed open in the child, its reader would never see end of file.
static void close_inherited_files(int socket) {
    dup2(socket, CHILD_SOCKET);
    const int null_device = open("/dev/null", O_RDWR);
    for (int fd = 0; fd < CHILD_SOCKET; fd++) {
        if (null_device >= 0)
            dup2(null_device, fd);
        else
            close(fd);
    }
#ifdef SYS_close_range
    if (syscall(SYS_close_range, CHILD_SOCKET + 1, ~0U, 0) == 0)
        return;
#endif
    const int64_t fd_limit = min64(sysconf(_SC_OPEN_MAX), 1 << 16);
    for (int fd = CHILD_SOCKET + 1; fd < fd_limit; fd++)
        close(fd);
}

// Only the timeout and a crash end the child. It exits when the parent's socket closes.
static void reset_signals(void) {
    static const int fatal_signals[] = {SIGPROF, SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT};
    sigset_t blocked;
    sigfillset(&blocked);
    for (int i = 0; i < COUNT_OF(fatal_signals); i++) {
        signal(fatal_signals[i], SIG_DFL);
        sigdelset(&blocked, fatal_signals[i]);
    }
    pthread_sigmask(SIG_SETMASK, &blocked, nullptr);
    setrlimit(RLIMIT_CORE, &(struct rlimit){});
}

static bool serve_request(void) {
    RequestHeader header;
    alignas(max_align_t) char request[WORKER_MAX_REQUEST_BYTES];
    if (!receive_bytes(CHILD_SOCKET, &header, sizeof header))
        return false;
    if (!receive_bytes(CHILD_SOCKET, request, header.size))
        return false;
    worker_report_progress(0);
    WorkerReply reply = {};
    FILE *stream = open_memstream(&reply.bytes, &reply.size);
    if (!stream)
        return false;
    Error err = {};
    bool succeeded = header.task(request, stream, &err);
    const bool is_truncated = ferror(stream);
    if (fclose(stream) != 0 || is_truncated)
        succeeded = fail(&err, "not enough memory");
    const ReplyHeader result = {succeeded, succeeded ? reply.size : strlen(err.message)};
    const bool was_sent = send_message(CHILD_SOCKET, &result, sizeof result,
                                       succeeded ? reply.bytes : err.message, result.size);
    free(reply.bytes);
    return was_sent;
}

[[noreturn]] static void run_child(int socket) {
    reset_signals();
    close_inherited_files(socket);
    while (serve_request()) {
    }
    _exit(0);
}

// Returns the child's wait status.
static int terminate_child(Worker *worker) {
    int status = 0;
    if (worker->pid > 0 && worker->parent_pid == getpid()) {
        kill(worker->pid, SIGKILL);
        TEMP_FAILURE_RETRY(waitpid(worker->pid, &status, 0));
    }
    worker->pid = 0;
    worker->may_become_idle = false;
    return status;
}

void worker_terminate(Worker *worker) {
    terminate_child(worker);
}

static void destroy_worker(Worker *worker) {
    terminate_child(worker);
    if (worker->socket >= 0)
        close(worker->socket);
    if (worker->shared != MAP_FAILED)
        munmap(worker->shared, SHARED_BYTES);
    free(worker);
}

static Worker *pop_idle_worker(WorkerPool *pool, int level) {
    pthread_mutex_lock(&pool->lock);
    Worker **link = &pool->idle_workers;
    while (*link && (*link)->level < level)
        link = &(*link)->next_idle;
    Worker *worker = *link;
    if (worker) {
        *link = worker->next_idle;
        pool->idle_count--;
    }
    pthread_mutex_unlock(&pool->lock);
    return worker;
}

static void release_pool(void *pool) {
    for (Worker *worker = pop_idle_worker(pool, 0); worker; worker = pop_idle_worker(pool, 0))
        destroy_worker(worker);
}

static const StateKind pool_kind = {SCOPE_RUNTIME, sizeof(WorkerPool), release_pool};

void worker_terminate_idle(Runtime *runtime) {
    WorkerPool *pool = runtime_find_state(runtime, &pool_kind);
    if (pool)
        release_pool(pool);
}

// The host may have forked or changed its working directory while the worker was idle. An idle
// worker sends nothing, so a readable socket means that it was killed.
static bool is_reusable(const Worker *worker) {
    struct stat directory = {};
    stat(".", &directory);
    return worker->parent_pid == getpid() && directory.st_dev == worker->directory.st_dev &&
           directory.st_ino == worker->directory.st_ino &&
           poll(&(struct pollfd){.fd = worker->socket, .events = POLLIN}, 1, 0) == 0;
}

Worker *worker_acquire_idle(int level) {
    WorkerPool *pool = runtime_get_state(&pool_kind);
    for (;;) {
        Worker *worker = pop_idle_worker(pool, level);
        if (!worker || is_reusable(worker))
            return worker;
        destroy_worker(worker);
    }
}

// Sets errno on failure.
static bool fork_child(Worker *worker) {
    worker->shared = mmap(nullptr, SHARED_BYTES, PROT_READ | PROT_WRITE,
                          MAP_SHARED | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    int sockets[2];
    if (worker->shared == MAP_FAILED ||
        socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, sockets) != 0)
        return false;
    worker->socket = sockets[0];
    // The parent's handlers must not run in the child before it has reset them.
    sigset_t all_signals;
    sigset_t previous_mask;
    sigfillset(&all_signals);
    pthread_sigmask(SIG_BLOCK, &all_signals, &previous_mask);
    worker->pid = fork();
    if (worker->pid == 0)
        run_child(sockets[1]);
    pthread_sigmask(SIG_SETMASK, &previous_mask, nullptr);
    close(sockets[1]);
    return worker->pid > 0;
}

Worker *worker_spawn(int level, bool is_single_use, Error *err) {
    Worker *worker = malloc(sizeof *worker);
    if (!worker) {
        error_set(err, ERROR_FAILURE, "not enough memory");
        return nullptr;
    }
    *worker = (Worker){runtime_get_state(&pool_kind), .parent_pid = getpid(), .socket = -1,
                       .level = level, .may_become_idle = !is_single_use};
    stat(".", &worker->directory);
    if (fork_child(worker))
        return worker;
    error_set(err, ERROR_FAILURE, "cannot start a process to read it: %s", strerror(errno));
    destroy_worker(worker);
    return nullptr;
}

void worker_release(Worker *worker) {
    WorkerPool *pool = worker->pool;
    pthread_mutex_lock(&pool->lock);
    const bool is_retained = worker->may_become_idle && pool->idle_count < MAX_IDLE_WORKERS;
    if (is_retained) {
        worker->next_idle = pool->idle_workers;
        pool->idle_workers = worker;
        pool->idle_count++;
    }
    pthread_mutex_unlock(&pool->lock);
    if (!is_retained)
        destroy_worker(worker);
}

static bool fail_terminated(Worker *worker, Error *err) {
    const int status = terminate_child(worker);
    if (!WIFSIGNALED(status))
        return fail(err, "is damaged: the library stopped while reading it");
    if (WTERMSIG(status) == SIGPROF)
        return fail(err, "is damaged: the library made no progress in reading it for %d s",
                    TIMEOUT_SECONDS);
    if (WTERMSIG(status) == SIGKILL)
        return fail(err, "the process that read it was killed, perhaps for lack of memory");
    return fail(err, "is damaged: the library crashed while reading it (%s)",
                strsignal(WTERMSIG(status)));
}

bool worker_send(Worker *worker, WorkerTask *task, const void *request, size_t size, Error *err) {
    const RequestHeader header = {task, size};
    if (!send_message(worker->socket, &header, sizeof header, request, size))
        return fail_terminated(worker, err);
    return true;
}

bool worker_receive(Worker *worker, WorkerReply *reply, Error *err) {
    ReplyHeader header;
    if (!receive_bytes(worker->socket, &header, sizeof header))
        return fail_terminated(worker, err);
    char *bytes = malloc(header.size + 1);
    if (!bytes) {
        terminate_child(worker);
        return fail(err, "not enough memory");
    }
    if (!receive_bytes(worker->socket, bytes, header.size)) {
        free(bytes);
        return fail_terminated(worker, err);
    }
    bytes[header.size] = '\0';
    if (!header.succeeded) {
        error_set(err, ERROR_FAILURE, "%s", bytes);
        // This also discards the replies to any pipelined tasks.
        terminate_child(worker);
    }
    if (header.succeeded && reply)
        *reply = (WorkerReply){bytes, header.size};
    else
        free(bytes);
    return header.succeeded;
}

void *worker_get_slot(const Worker *worker, int index) {
    return worker->shared + (ptrdiff_t)index * WORKER_SLOT_BYTES;
}
