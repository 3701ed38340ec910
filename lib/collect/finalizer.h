/* The finalizer thread. Its queue is the PENDING flag of the mark bytes, so queueing cannot fail.
 *
 * - A PENDING object is a root. The thread clears the flag inside a scope, and from then on its own
 *   local keeps the object alive.
 * - A page's count of pending objects is raised before their flags are set, and lowered after.
 * - A pass runs every finalizer that was queued before it began, and ends outside any scope.
 * - The counters are sequentially consistent. */
#ifndef WISP_COLLECT_FINALIZER_H
#define WISP_COLLECT_FINALIZER_H

#include "base/worker.h"
#include "world/world.h"

struct wisp__collector;

struct wisp__finalizer {
    struct wisp__worker worker;
    struct wisp__wakeup pass_ended;
    _Atomic uint64_t passes_asked;
    _Atomic uint64_t passes_done;
    _Atomic uint64_t queued;
    _Atomic uint64_t last_queued_cycle;
    _Atomic uint64_t stalled_at;    /* 1 + `run`, when a slowed thread saw the finalizers block */
    _Atomic uint64_t backlog_until; /* slow allocation until `run` gets here */
    _Atomic bool closing;           /* wisp_heap_destroy has begun */
    _Atomic bool refusing;          /* and takes no more objects that need finalizing */
    _Alignas(WISP__CACHE_LINE) _Atomic uint64_t run;
    _Atomic bool in_hook; /* a relaxed hint */
};

void wisp__finalizer_main(void *arg);

/* At the end of a sweep. */
void wisp__finalizers_queue_due(struct wisp__collector *collector);

/* In the child: counts the queue afresh, without the finalizer that the lost thread had taken. */
void wisp__finalizers_after_fork(struct wisp__collector *collector);

/* After fork there is no thread until one is needed. */
int wisp__finalizer_start_if_needed(struct wisp__collector *collector);

/* Waits, until `deadline` at most, for all that is queued. Does nothing on the finalizer thread.
 * While suspended. */
void wisp__finalizers_await(struct wisp__collector *collector, uint64_t deadline);

/* Whether objects from before the last collection are still queued. */
static inline bool wisp__finalizers_are_behind(struct wisp__finalizer *finalizer)
{
    uint64_t until = atomic_load(&finalizer->backlog_until);
    return until != 0 && atomic_load(&finalizer->run) < until;
}

/* Waits for `objects` finalizers to run, unless they seem to be blocked. May park. */
void wisp__finalizers_keep_pace(struct wisp__collector *collector, wisp_thread *t, size_t objects);

/* For wisp_heap_destroy: reachable objects too, and those that finalizers make. While suspended. */
void wisp__finalize_everything(struct wisp__collector *collector);

#endif
