/* One heap's collector, and the cycle that it runs: stop, mark, release, sweep.
 *
 * - The collector is a role, not a thread. Whoever holds it may stop the world, scavenge or fork.
 *   An allocating thread takes it for the first attempt, which saves two wake-ups; the background
 *   thread takes it for retries.
 * - A thread holds the role only while it is suspended, or outside every scope.
 * - started - finished is 1 from a successful stop to the end of its sweep, and otherwise 0.
 * - Unless noted, the atomics here are sequentially consistent. */
#ifndef WISP_COLLECT_COLLECTOR_H
#define WISP_COLLECT_COLLECTOR_H

#include <wisp/stats.h>

#include "collect/finalizer.h"
#include "collect/pacer.h"
#include "collect/sweep.h"
#include "collect/team.h"
#include "world/stop.h"

enum wisp__cause {
    WISP__CAUSE_NONE,
    WISP__CAUSE_GROWTH,
    WISP__CAUSE_LIMIT,
    WISP__CAUSE_REQUEST,
    WISP__CAUSE_IDLE,
    WISP__CAUSE_INSPECTION,
    WISP__CAUSE_TORTURE
};

struct wisp__collector {
    struct wisp__space *space;
    struct wisp__world *world;
    const wisp_config *config;
    void (*verify)(wisp_heap *heap); /* if set, runs in each pause, after the mark */

    _Atomic int wanted; /* an enum wisp__cause: why a collection should start */
    _Atomic bool role_taken;
    _Atomic uint32_t forks_waiting; /* they get the role first */
    _Atomic uint64_t retry_at;      /* zero unless the last attempt was postponed */
    _Atomic uint64_t started;
    _Atomic uint64_t finished;
    struct wisp__wakeup changed; /* the role was released, or a sweep ended */

    pthread_mutex_t stats_lock; /* held only to copy */
    wisp_stats stats;
    char late_thread[WISP__THREAD_NAME_BYTES];

    wisp_phase_event progress; /* of the current attempt: see phase.h */

    struct wisp__worker background;
    struct wisp__worker pressure;
    struct wisp__finalizer finalizer;
    struct wisp__team team;
    struct wisp__sweep sweep;
    struct wisp__pacer pacer;
};

/* A wish for one collection. */
struct wisp__collection {
    struct wisp__collector *collector;
    enum wisp__cause cause;
    uint64_t deadline;          /* for starting it */
    void (*inspect)(void *arg); /* if set, runs in the pause, after the mark */
    void *inspect_arg;
    bool done; /* a mark that began after the wish has run, and been swept */
};

int wisp__collector_init(struct wisp__collector *collector, struct wisp__world *world,
                         const wisp_config *config);
/* Finalizes all that is left and stops the threads. While suspended. */
int wisp__collector_shut_down(struct wisp__collector *collector);
void wisp__collector_destroy(struct wisp__collector *collector);
/* In the child, with the role held. */
void wisp__collector_after_fork(struct wisp__collector *collector);

bool wisp__role_try_take(struct wisp__collector *collector);
void wisp__role_take(struct wisp__collector *collector);
void wisp__role_release(struct wisp__collector *collector);

/* Has the background thread collect. Never waits. */
void wisp__request_collection(struct wisp__collector *collector, enum wisp__cause cause);

/* Tries once, now, if a collection is wanted and the role is free. While suspended. */
void wisp__collect_if_wanted(struct wisp__collector *collector);

/* Runs or waits for a struct wisp__collection. While suspended. */
void wisp__collect(void *arg);

/* Fails with EAGAIN, naming the thread that postponed the last attempt. */
int wisp__fail_postponed(struct wisp__collector *collector);

/* Stops the world, and revokes every cursor. With the role held and no sweep running. */
bool wisp__pause_begin(struct wisp__collector *collector);

/* The bodies of the heap's own threads. `arg` is the collector. */
void wisp__background_main(void *arg);
void wisp__pressure_main(void *arg);

/* Attaches a worker whose provision is a wisp_thread. It waits if the C library has no memory to
 * tell where the stack is, and gives NULL if it should stop meanwhile. */
wisp_thread *wisp__attach_worker(struct wisp__collector *collector, struct wisp__worker *worker);

#endif
