/* The step after the sweep: work that an object needs after each collection for as long as it
 * lives, such as purging a weak map. The finalizer thread does it, at the end of a pass.
 *
 * - Any thread may add a chore, at the head of the list. Only the finalizer thread unlinks one.
 * - Each change to the list is one sequentially consistent store, so a forked child finds it whole.
 * - A chore holds its object weakly, and costs the pause nothing.
 * - An errand is a chore that is over when it has run, and is unlinked under `runs_errands`. It
 *   keeps its object alive while it runs. So a collection that is to be exact first runs the
 *   errands itself, or waits for the thread that does. */
#ifndef WISP_COLLECT_CHORES_H
#define WISP_COLLECT_CHORES_H

#include <wisp/weak.h>

#include "base/object_lock.h"
#include "world/world.h"

enum wisp__chore_result {
    WISP__CHORE_FOUND_NOTHING,
    WISP__CHORE_DROPPED_DATA, /* another collection would free something */
    WISP__CHORE_IS_OVER
};

/* Runs in a scope. It may allocate, but that fails at once at max_bytes. */
typedef enum wisp__chore_result wisp__chore_fn(wisp_thread *t, void *obj);

struct wisp__chores {
    struct wisp__chore *_Atomic first;
    struct wisp__chore *_Atomic errands;
    wisp__object_lock runs_errands; /* its holder may park, so waiters are suspended */
};

/* Never parks. False without memory. */
bool wisp__chores_add(struct wisp__chores *chores, wisp_weak obj, wisp__chore_fn *run);
bool wisp__errands_add(struct wisp__chores *chores, wisp_weak obj, wisp__chore_fn *run);

static inline bool wisp__chores_exist(const struct wisp__chores *chores)
{
    return atomic_load(&chores->first) || atomic_load(&chores->errands);
}

/* Runs each chore and errand, from outside any scope. Whether one dropped data. */
bool wisp__chores_run(struct wisp__chores *chores, wisp_thread *t);
/* The same for the errands alone, on any thread. May park and block. */
bool wisp__errands_run(struct wisp__chores *chores, wisp_thread *t);

void wisp__chores_destroy(struct wisp__chores *chores);

#endif
