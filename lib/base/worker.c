/* Only the thread that moves `state` from ABSENT to STARTING creates the thread, and its store of
 * RUNNING publishes `thread`. All accesses are sequentially consistent. */
#include "base/worker.h"

#include <errno.h>
#include <sched.h>
#include <sys/prctl.h>

#include "base/offheap.h"
#include "base/testing.h"

enum {
    ABSENT,
    STARTING,
    RUNNING,
    STOPPED
};

static _Thread_local const struct wisp__worker *this_worker;

static void worker_main(void *arg)
{
    struct wisp__worker *worker = arg;
    this_worker = worker;
    prctl(PR_SET_NAME, worker->name);
    worker->run(worker->arg);
}

/* Sandboxes often forbid setting affinity, so it is set only where that changes it. */
static void copy_affinity(struct wisp__worker *from, pthread_t to)
{
    cpu_set_t wanted[8];
    cpu_set_t inherited[8];
    if (atomic_load(&from->state) == RUNNING &&
        pthread_getaffinity_np(from->thread.handle, sizeof wanted, wanted) == 0 &&
        pthread_getaffinity_np(to, sizeof inherited, inherited) == 0 &&
        !CPU_EQUAL_S(sizeof wanted, wanted, inherited))
        pthread_setaffinity_np(to, sizeof wanted, wanted);
}

static int create_thread(struct wisp__worker *worker)
{
    if (worker->provision_bytes && !worker->provision &&
        !(worker->provision = wisp__calloc_aligned(WISP__CACHE_LINE, worker->provision_bytes)))
        return EAGAIN;
    if (wisp__injected_failure("thread"))
        return EAGAIN;
    int saved = errno;
    int error = wisp__own_thread_start(&worker->thread, worker_main, worker);
    if (!error && worker->runs_beside)
        copy_affinity(worker->runs_beside, worker->thread.handle);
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
        wisp__own_thread_join(&worker->thread);
        atomic_store(&worker->state, STOPPED);
    }
    wisp__free(worker->provision);
    worker->provision = NULL;
}

bool wisp__worker_is_caller(const struct wisp__worker *worker)
{
    return this_worker == worker;
}

void wisp__worker_after_fork(struct wisp__worker *worker)
{
    if (wisp__worker_is_caller(worker)) {
        /* The thread that started it may have been lost before it could say so. */
        worker->thread.handle = pthread_self();
        atomic_store(&worker->state, RUNNING);
    } else if (atomic_load(&worker->state) != STOPPED) {
        atomic_store(&worker->state, ABSENT);
        /* The lost thread may have begun to use it. */
        worker->provision = NULL;
    }
}
