/* Purging is a chore of the table, so it ends when the map is dropped or emptied. A table whose
 * entries cannot die is purged only after removals, as an errand, which shrinks it. */
#include "containers/map_purge.h"

#include <errno.h>

#include "base/testing.h"
#include "runtime/heap.h"

/* Whether it dropped an entry or a segment. */
static bool purge(wisp_thread *t, wisp__map_table *table)
{
    bool dropped = false;
    bool may_shrink = true;
    bool can_die = wisp__map_entries_can_die(table->map);
    uint64_t hash = 0;
    do {
        wisp__map_view view = wisp__map_view_of(table, hash);
        if ((can_die && wisp__map_has_dead(t, table->map, view)) ||
            (may_shrink && wisp__map_is_sparse(view))) {
            size_t count = atomic_load(&table->count);
            view = wisp__map_lock_segment(t, table, hash);
            if (can_die)
                wisp__map_vacate_dead(t, table, view);
            if (may_shrink && wisp__map_is_sparse(view))
                may_shrink = wisp__map_rebuild(t, table, view, hash) == 0;
            else
                wisp__object_lock_release(&view.segment->lock);
            dropped |= atomic_load(&table->count) != count ||
                       wisp__map_view_of(table, hash).segment != view.segment;
        }
        hash = wisp__map_last_hash(view, hash) + 1;
        wisp__step("map.purging");
        wisp_poll(t);
    } while (hash != 0);
    return wisp__map_drop_if_empty(t, table) || dropped;
}

static enum wisp__chore_result purge_after_sweep(wisp_thread *t, void *obj)
{
    wisp__map_table *table = obj;
    if (WISP_LOAD(table->map->table) != table)
        return WISP__CHORE_IS_OVER;
    return purge(t, table) ? WISP__CHORE_DROPPED_DATA : WISP__CHORE_FOUND_NOTHING;
}

static enum wisp__chore_result shrink(wisp_thread *t, void *obj)
{
    wisp__map_table *table = obj;
    /* First, so that a removal behind the purge asks for another. */
    atomic_store(&table->is_to_shrink, false);
    return purge_after_sweep(t, table);
}

/* Without memory, the next removal tries again. */
void wisp__map_shrink_later(wisp_thread *t, wisp__map_table *table)
{
    if (!atomic_load(&table->is_to_shrink) && !wisp__map_entries_can_die(table->map) &&
        !atomic_exchange(&table->is_to_shrink, true) && !wisp__by_next_sweep(t, table, shrink))
        atomic_store(&table->is_to_shrink, false);
}

int wisp__map_start_purger(wisp_thread *t, wisp__map_table *table)
{
    /* Relaxed: the flag only picks one winner. Without memory, the next store tries again. */
    if (!atomic_exchange_explicit(&table->needs_purger, false, memory_order_relaxed) ||
        wisp__after_each_sweep(t, table, purge_after_sweep) == 0)
        return 0;
    atomic_store_explicit(&table->needs_purger, true, memory_order_relaxed);
    return ENOMEM;
}
