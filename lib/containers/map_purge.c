/* Purging is a chore of the table, so it ends when the map is dropped or emptied. A table whose
 * entries cannot die is purged only after removals, as an errand, which shrinks it.
 *
 * A flag says whether the table has its chore or errand. It changes under the table's lock, and
 * only once the work is on its list, so a child that is forked in between still gets that work
 * done. */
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
    wisp__object_lock_acquire(&table->lock);
    atomic_store(&table->is_to_shrink, false);
    wisp__object_lock_release(&table->lock);
    return purge_after_sweep(t, table);
}

/* Without memory, the next removal tries again. */
void wisp__map_shrink_later(wisp_thread *t, wisp__map_table *table)
{
    if (atomic_load(&table->is_to_shrink) || wisp__map_entries_can_die(table->map))
        return;
    wisp__object_lock_acquire(&table->lock);
    if (!atomic_load(&table->is_to_shrink) && wisp__by_next_sweep(t, table, shrink))
        atomic_store(&table->is_to_shrink, true);
    wisp__object_lock_release(&table->lock);
}

/* Without memory, the next store tries again. */
int wisp__map_start_purger(wisp_thread *t, wisp__map_table *table)
{
    wisp__object_lock_acquire(&table->lock);
    bool has_failed = atomic_load(&table->needs_purger) &&
                      wisp__after_each_sweep(t, table, purge_after_sweep) != 0;
    atomic_store(&table->needs_purger, has_failed);
    wisp__object_lock_release(&table->lock);
    return has_failed ? ENOMEM : 0;
}
