/* Only the thread that moves `state` from ABSENT to STARTING creates the thread, and its store of
 * RUNNING publishes `thread`. All accesses are sequentially consistent. */
#include "base/worker.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/offheap.h"
#include "base/testing.h"

enum {
    ABSENT,
    STARTING,
    RUNNING,
    STOPPED
};

static _Thread_local const struct wisp__worker *this_worker;

static void *worker_main(void *arg)
{
    struct wisp__worker *worker = arg;
    this_worker = worker;
    atomic_store(&worker->system_id, (pid_t)syscall(SYS_gettid));
    prctl(PR_SET_NAME, worker->name);
    worker->run(worker->arg);
    return NULL;
}

static void copy_affinity(struct wisp__worker *from, pthread_t to)
{
    cpu_set_t allowed[8];
    if (atomic_load(&from->state) == RUNNING &&
        pthread_getaffinity_np(from->thread, sizeof allowed, allowed) == 0)
        pthread_setaffinity_np(to, sizeof allowed, allowed);
}

static int create_thread(struct wisp__worker *worker)
{
    if (worker->provision_bytes && !worker->provision &&
        !(worker->provision = wisp__calloc_aligned(WISP__CACHE_LINE, worker->provision_bytes)))
        return EAGAIN;
    if (wisp__injected_failure("thread"))
        return EAGAIN;
    /* A fault in a user's hook must still reach the program's crash handler. */
    static const int faults[] = {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGTRAP, SIGSYS};
    sigset_t blocked;
    sigset_t before;
    sigfillset(&blocked);
    for (size_t i = 0; i < sizeof faults / sizeof *faults; i++)
        sigdelset(&blocked, faults[i]);
    int saved = errno;
    pthread_sigmask(SIG_SETMASK, &blocked, &before);
    int error = pthread_create(&worker->thread, NULL, worker_main, worker);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (!error && worker->runs_beside)
        copy_affinity(worker->runs_beside, worker->thread);
    errno = saved;
    return error;
}

/* Moves ABSENT to `next`, and gives the state that it found, which is never STARTING. */
static int claim(struct wisp__worker *worker, int next)
{
    for (;; sched_yield()) {
        int state = atomic_load(&worker->state);
        if (state == ABSENT ? atomic_compare_exchange_strong(&worker->state, &state, next)
                            : state != STARTING)
            return state;
    }
}

int wisp__worker_start(struct wisp__worker *worker)
{
    if (claim(worker, STARTING) != ABSENT)
        return 0;
    int error = create_thread(worker);
    wisp__step("worker.created");
    atomic_store(&worker->state, error ? ABSENT : RUNNING);
    return error;
}

int wisp__worker_wake(struct wisp__worker *worker)
{
    int error = wisp__worker_start(worker);
    wisp__wakeup_notify(&worker->wakeup);
    return error;
}

bool wisp__worker_should_stop(struct wisp__worker *worker)
{
    return atomic_load(&worker->stopping);
}

void wisp__worker_stop(struct wisp__worker *worker, struct wisp__wakeup *sleeps_on)
{
    atomic_store(&worker->stopping, true);
    if (claim(worker, STOPPED) == RUNNING) {
        wisp__wakeup_notify(sleeps_on);
        int cancel_state;
        pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
        pthread_join(worker->thread, NULL);
        pthread_setcancelstate(cancel_state, NULL);
        atomic_store(&worker->state, STOPPED);
    }
    wisp__free(worker->provision);
    worker->provision = NULL;
}

bool wisp__worker_is_caller(const struct wisp__worker *worker)
{
    return this_worker == worker;
}

/* Raw calls, because the C library's are cancellation points. */
static void read_stat_file(pid_t thread, char *text, size_t capacity)
{
    int saved = errno;
    (void)snprintf(text, capacity, "/proc/self/task/%d/stat", thread);
    long fd = syscall(SYS_openat, AT_FDCWD, text, O_RDONLY | O_CLOEXEC);
    long length = fd < 0 ? 0 : syscall(SYS_read, fd, text, capacity - 1);
    text[length < 0 ? 0 : length] = '\0';
    if (fd >= 0)
        syscall(SYS_close, fd);
    errno = saved;
}

struct wisp__activity wisp__worker_activity(struct wisp__worker *worker)
{
    enum {
        STATE_FIELD = 3,
        USER_TICKS_FIELD = 14,
        SYSTEM_TICKS_FIELD = 15
    };
    char text[512];
    read_stat_file(atomic_load(&worker->system_id), text, sizeof text);
    struct wisp__activity activity = {0};
    /* The second field is the name, in parentheses, and may hold anything. */
    const char *at = strrchr(text, ')');
    for (int field = STATE_FIELD; field <= SYSTEM_TICKS_FIELD && at && (at = strchr(at, ' '));
         field++) {
        at++;
        if (field == STATE_FIELD)
            activity.runnable = *at == 'R';
        else if (field >= USER_TICKS_FIELD)
            activity.cpu_ns +=
                strtoull(at, NULL, 10) * (WISP__SECOND / (uint64_t)sysconf(_SC_CLK_TCK));
    }
    return activity;
}

void wisp__worker_after_fork(struct wisp__worker *worker)
{
    bool survived = wisp__worker_is_caller(worker);
    atomic_store(&worker->system_id, survived ? getpid() : 0);
    if (survived) {
        /* The thread that started it may have been lost before it could say so. */
        worker->thread = pthread_self();
        atomic_store(&worker->state, RUNNING);
    } else if (atomic_load(&worker->state) != STOPPED) {
        atomic_store(&worker->state, ABSENT);
        /* The lost thread may have begun to use it. */
        worker->provision = NULL;
    }
}
