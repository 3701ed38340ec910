/* A purger is an object that nothing refers to, so the next collection finalizes it. Its finalizer
 * purges the table and makes the next purger. It holds the table weakly, so the chain ends when
 * the map is dropped or cleared, and the pause does no work for it. */
#include "containers/map_purge.h"

#include <errno.h>

#include "containers/map_growth.h"
#include "runtime/heap.h"

typedef struct wisp__map_purger {
    wisp_weak table;
} wisp__map_purger;

/* Whether it found anything to do. */
static bool purge(wisp_thread *t, wisp__map_table *table)
{
    bool found = false;
    bool may_shrink = true;
    uint64_t hash = 0;
    do {
        wisp__map_view view = wisp__map_view_of(table, hash);
        if (wisp__map_has_dead(t, table->map, view) || (may_shrink && wisp__map_is_sparse(view))) {
            found = true;
            view = wisp__map_lock_segment(t, table, hash);
            wisp__map_vacate_dead(t, table, view);
            if (may_shrink && wisp__map_is_sparse(view))
                may_shrink = wisp__map_rebuild(t, table, view, hash) == 0;
            else
                wisp__object_lock_release(&view.segment->lock);
        }
        hash = wisp__map_last_hash(view, hash) + 1;
        wisp_poll(t);
    } while (hash != 0);
    return found;
}

static void finalize_purger(wisp_thread *t, void *self)
{
    const wisp__map_purger *purger = self;
    wisp__map_table *table = wisp_weak_get(t, purger->table);
    if (!table || WISP_LOAD(table->map->table) != table || wisp__heap_is_closing(t))
        return;
    /* The next purger comes first, so that a collection during this purge is followed by another.
     * Without memory for it, the flag stays set and the next store tries again. */
    atomic_store_explicit(&table->needs_purger, true, memory_order_relaxed);
    (void)wisp__map_start_purger(t, table);
    if (!purge(t, table))
        wisp__finalizer_was_idle(t);
}

WISP_STATIC_TYPE(wisp__map_purger, WISP_FIELDS(WISP_WEAK(wisp__map_purger, table)),
                 .finalize = finalize_purger);

int wisp__map_start_purger(wisp_thread *t, wisp__map_table *table)
{
    wisp__map_purger *purger = WISP_NEW(t, wisp__map_purger);
    if (!purger)
        return ENOMEM;
    /* Relaxed: the flag only picks one winner, and a purger without a table does nothing. */
    if (atomic_exchange_explicit(&table->needs_purger, false, memory_order_relaxed))
        WISP_STORE(t, purger->table, wisp_weak_of(t, table));
    return 0;
}
