/* The finalizer thread. Its queue is in the mark bytes: see heap/finalizable.h.
 *
 * - The thread works in passes. A pass runs every finalizer that was queued before it began, then
 *   the chores, and ends outside any scope.
 * - A queued object is a root. The thread takes it off the queue inside a scope, and from then on
 *   its own local keeps the object alive.
 * - Only the thread that ends a sweep, or that destroys the heap, adds to the queue.
 * - The counters are sequentially consistent, except that `run` is stored with a release. */
#ifndef WISP_COLLECT_FINALIZER_H
#define WISP_COLLECT_FINALIZER_H

#include "base/worker.h"
#include "collect/account.h"
#include "collect/chores.h"
#include "heap/finalizable.h"

struct wisp__finalizers {
    struct wisp__world *world;
    struct wisp__account *account;
    struct wisp__worker worker;
    struct wisp__chores chores;
    struct wisp__wakeup pass_ended;
    _Atomic uint64_t passes_asked;
    _Atomic uint64_t passes_done;
    _Atomic uint64_t queued;
    _Atomic uint64_t bytes_each;  /* that a queued object keeps, on average */
    _Atomic uint64_t later_bytes; /* queued while an earlier collection's objects still waited */
    _Atomic uint64_t useful_chore_passes;
    _Atomic uint64_t work_at_pause; /* run + useful_chore_passes, at the last pause */
    _Atomic bool pause_is_unswept;  /* the last pause's dead are not in the queue yet */
    _Atomic bool closing;           /* wisp_heap_destroy has begun */
    _Atomic bool refusing;          /* and takes no more objects that need finalizing */
    _Alignas(WISP__CACHE_LINE) _Atomic uint64_t run;
};

/* Does not start the thread. */
void wisp__finalizers_init(struct wisp__finalizers *finalizers, struct wisp__world *world,
                           struct wisp__account *account);

void wisp__finalizers_note_pause(struct wisp__finalizers *finalizers);
/* Starts a pass if there is anything for it to do. */
void wisp__finalizers_after_sweep(struct wisp__finalizers *finalizers, uint64_t doomed_bytes);
/* Queues the objects that are due, which keep `bytes` of the heap, and starts a pass. */
void wisp__finalizers_queue_due(struct wisp__finalizers *finalizers, uint64_t bytes);

/* In the child: counts the queue afresh, without the finalizer that the lost thread had taken. */
void wisp__finalizers_after_fork(struct wisp__finalizers *finalizers);

/* After fork there is no thread until one is needed. */
int wisp__finalizers_start_if_needed(struct wisp__finalizers *finalizers);

#define WISP__LATEST_PASS UINT64_MAX

/* Waits for the end of a pass that has been asked for. False if `deadline` came first. It does not
 * wait on the finalizer thread, or if that cannot be started. While suspended. */
bool wisp__finalizers_await(struct wisp__finalizers *finalizers, uint64_t pass, uint64_t deadline);

static inline bool wisp__finalizers_are_idle(const struct wisp__finalizers *finalizers)
{
    return atomic_load(&finalizers->passes_done) == atomic_load(&finalizers->passes_asked);
}

static inline uint64_t wisp__finalizers_waiting(const struct wisp__finalizers *finalizers)
{
    uint64_t run = atomic_load(&finalizers->run);
    return atomic_load(&finalizers->queued) - run;
}

/* The memory that has piled up behind the finalizers, on the heap and off it. */
uint64_t wisp__finalizers_backlog(const struct wisp__finalizers *finalizers);

/* Whether finalizers or chores have let go of anything since the last pause, or are about to. */
bool wisp__finalizers_may_free_more(const struct wisp__finalizers *finalizers);

#endif
