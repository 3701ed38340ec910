/* A thread's side of stopping: giving up its scopes, on every heap at once, and taking them back.
 */
#ifndef WISP_WORLD_SUSPEND_H
#define WISP_WORLD_SUSPEND_H

#include "world/world.h"

/* Runs `work` while no collection waits for this thread. Its locals stay roots, with no copy: the
 * caller's frames do not change meanwhile. `work` may not touch the heap or open a scope.
 * May park afterwards. Keeps errno. */
void wisp__run_suspended(struct wisp__host *host, void (*work)(void *arg), void *arg);

/* The same for taking a lock. `acquire` says whether it took one that may be given up again. If a
 * collection then needs this thread to park, it calls `release` first and `acquire` afterwards. */
void wisp__acquire_suspended(struct wisp__host *host, bool (*acquire)(void *arg),
                             void (*release)(void *arg), void *arg);

/* Gives each attachment its resume_depth, parking first while any of their heaps is stopping. */
void wisp__resume(struct wisp__host *host);

/* Ends the scope as far as the collector is concerned. The roots must already be in place. */
void wisp__stop_running(wisp_thread *t);

void wisp__park(wisp_thread *t);

/* For a straggler that has left its scope: waits a moment for the collector to try again. */
void wisp__let_retry_begin(wisp_thread *t);

/* Sleeps for `ns`, or less if a stop is requested. In a scope; may park. */
void wisp__nap(wisp_thread *t, uint64_t ns);

/* Whether a thread may go on without paying what it owes. While a retry lets allocation go on, a
 * debtor may hurry, so that it can release a plain mutex that others wait for. If the retry fails
 * anyway, none may hurry again for as long as the debts that it forgave would have taken, or a
 * second. */
bool wisp__may_hurry_to_safepoint(wisp_thread *t, uint64_t owed_ns);

static inline void wisp__note_progress(wisp_thread *t)
{
    /* Relaxed: it only steers the collector's patience. */
    atomic_store_explicit(&t->progress,
                          atomic_load_explicit(&t->progress, memory_order_relaxed) + 1,
                          memory_order_relaxed);
}

/* A safepoint inside the library, where the caller may hold a plain mutex without knowing it. */
static inline void wisp__safepoint(wisp_thread *t)
{
    wisp__note_progress(t);
    /* Relaxed: parking checks again. */
    if (atomic_load_explicit(&t->world->request, memory_order_relaxed) == WISP__STOP_ANYWHERE)
        wisp__park(t);
}

#endif
