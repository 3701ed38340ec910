/* Making, growing and shrinking a map's table, one segment at a time. */
#ifndef WISP_CONTAINERS_MAP_GROWTH_H
#define WISP_CONTAINERS_MAP_GROWTH_H

#include "containers/map_segment.h"

/* Gives `map` a table, unless another thread is first. May park. Fails with ENOMEM. */
int wisp__map_add_table(wisp_thread *t, wisp_map *map);

/* Takes a closed table off its map, unless another thread is first. Never parks. */
void wisp__map_drop_table(wisp_thread *t, wisp__map_table *table);

/* Closes and drops the table if it is empty, and says whether it did. A small one is kept for the
 * next store. Never parks. */
bool wisp__map_drop_if_empty(wisp_thread *t, wisp__map_table *table);

/* Locks the current segment for `hash`. Never parks. */
wisp__map_view wisp__map_lock_segment(wisp_thread *t, wisp__map_table *table, uint64_t hash);

/* Replaces the locked segment of `hash` with one or two that suit its entries and have room,
 * unless another thread gets in the way. Unlocks it. May park. Fails with ENOMEM. */
int wisp__map_rebuild(wisp_thread *t, wisp__map_table *table, wisp__map_view view, uint64_t hash);

/* Linear probing slows sharply past about four fifths. */
WISP__INLINE uint32_t wisp__map_most_used(uint32_t capacity)
{
    return capacity * 13 / 16;
}

WISP__INLINE bool wisp__map_is_full(wisp__map_view view)
{
    return wisp__map_tally(&view.segment->used) >= wisp__map_most_used(view.capacity);
}

/* Shrinking a small segment saves less than it costs, unless the table has many of them. */
WISP__INLINE bool wisp__map_is_small(wisp__map_view view)
{
    return view.capacity <= 64;
}

/* A segment is rebuilt at least a fifth full, so it takes many removals to make it sparse again. */
WISP__INLINE bool wisp__map_is_sparse(wisp__map_view view)
{
    return wisp__map_tally(&view.segment->occupied) < view.capacity / 8 &&
           (view.depth != 0 || !wisp__map_is_small(view));
}

#endif
