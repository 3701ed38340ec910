/* A background thread that starts on demand, with signals blocked, and again after fork. */
#ifndef WISP_BASE_WORKER_H
#define WISP_BASE_WORKER_H

#include "base/own_thread.h"
#include "base/wakeup.h"

/* Set name, run and arg in a zeroed struct. `run` loops until wisp__worker_should_stop. */
struct wisp__worker {
    const char *name; /* at most 15 bytes */
    void (*run)(void *arg);
    void *arg;
    /* Optional. Starting allocates this many zeroed bytes, aligned to a cache line, so that it is
     * the starter who hears of a lack of memory. The thread may take them out of `provision`. */
    size_t provision_bytes;
    void *provision;
    /* Optional. The thread gets this one's CPU affinity, not that of whoever starts it. */
    struct wisp__worker *runs_beside;
    struct wisp__wakeup wakeup;
    _Atomic int state;
    _Atomic bool stopping;
    struct wisp__own_thread thread;
};

/* Starts the thread unless it runs or was stopped. 0, or the error of pthread_create. */
int wisp__worker_start(struct wisp__worker *worker);
/* Starts the thread if need be, and notifies its wakeup. */
int wisp__worker_wake(struct wisp__worker *worker);
bool wisp__worker_should_stop(struct wisp__worker *worker);
/* Tells the thread to stop, notifies `sleeps_on`, and joins it. It never starts again. */
void wisp__worker_stop(struct wisp__worker *worker, struct wisp__wakeup *sleeps_on);
bool wisp__worker_is_caller(const struct wisp__worker *worker);
/* In the child: forgets the parent's thread, unless that is the one that forked. */
void wisp__worker_after_fork(struct wisp__worker *worker);

#endif
