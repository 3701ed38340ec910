/* Changing the slots of one segment. Every call needs the segment's lock, and none parks. */
#ifndef WISP_CONTAINERS_MAP_SEGMENT_H
#define WISP_CONTAINERS_MAP_SEGMENT_H

#include "base/check.h"
#include "containers/map_layout.h"

/* For checks: the segment is locked, and has not been retired. */
static inline bool wisp__map_is_writable(wisp__map_view view)
{
    return wisp__object_lock_is_held(&view.segment->lock) && !view.segment->lower;
}

/* Where a key is, or with a NULL value, where it would go. */
typedef struct wisp__map_place {
    wisp__map_slot *slot;
    void *value;
} wisp__map_place;

/* Finds the place of `key`, and vacates a dead entry that it had. */
wisp__map_place wisp__map_locate(wisp_thread *t, wisp__map_table *table, wisp__map_view view,
                                 wisp_key key, uint64_t hash);

/* False if the table is closed. */
bool wisp__map_occupy(wisp_thread *t, wisp__map_table *table, wisp__map_view view,
                      wisp__map_slot *slot, uint64_t word, uint64_t payload);
void wisp__map_vacate(wisp_thread *t, wisp__map_table *table, wisp__map_view view,
                      wisp__map_slot *slot);
void wisp__map_vacate_dead(wisp_thread *t, wisp__map_table *table, wisp__map_view view);

/* Copies the entries to fresh segments, by the first hash bit that they do not all share. */
void wisp__map_copy(wisp_thread *t, const wisp_map *map, wisp__map_view from,
                    const wisp__map_view halves[2]);

/* This one needs no lock. */
bool wisp__map_has_dead(wisp_thread *t, const wisp_map *map, wisp__map_view view);

/* Relaxed: exact under the lock, and a hint without it. */
WISP__INLINE uint32_t wisp__map_tally(const _Atomic uint32_t *count)
{
    return atomic_load_explicit(count, memory_order_relaxed);
}

#endif
