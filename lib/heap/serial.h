/* The serial of each slot: the half of a weak pointer that tells its object from later ones.
 *
 *   0 -> serial        the first wisp_weak_of, with a number drawn from the page's counter
 *   any -> TOMBSTONE   the winning kill
 *   any -> 0           the sweeper, once the object is dead (a doomed one keeps its tombstone)
 *
 * A counter belongs to a page address for the life of the heap. It never wraps, so no slot ever
 * has the same serial twice. */
#ifndef WISP_HEAP_SERIAL_H
#define WISP_HEAP_SERIAL_H

#include "heap/space.h"

#define WISP__TOMBSTONE UINT32_MAX
#define WISP__LAST_SERIAL ((uint32_t)INT32_MAX)
/* Far more than the objects of a page can draw between two sweeps. */
#define WISP__RETIRING_SERIAL (WISP__LAST_SERIAL - (1U << 22))

/* A random start makes another heap's weak pointer almost surely miss. */
static inline void wisp__serial_counter_init(struct wisp__space *space, size_t page_index)
{
    uint32_t start = 1 + (uint32_t)(wisp__mix(space->serial_seed + page_index) >> 34);
    atomic_store_explicit(&space->pages[page_index].next_serial, start, memory_order_relaxed);
}

/* Such a page takes no new objects. */
static inline bool wisp__page_is_retired(const struct wisp__page *page)
{
    return atomic_load_explicit(&page->next_serial, memory_order_relaxed) >= WISP__RETIRING_SERIAL;
}

/* Acquire pairs with the release that installed the serial or the tombstone. */
static inline uint32_t wisp__serial(const struct wisp__space *space, size_t granule)
{
    return atomic_load_explicit(&space->serials[granule], memory_order_acquire);
}

/* Leaves the serial table untouched for a page that never used it. */
static inline bool wisp__is_killed(const struct wisp__space *space, size_t granule)
{
    return atomic_load_explicit(&wisp__page_of(space, granule)->has_serials,
                                memory_order_relaxed) &&
           wisp__serial(space, granule) == WISP__TOMBSTONE;
}

/* The slot's serial, drawn now if it had none. TOMBSTONE if it is killed, and zero if the page's
 * counter is used up. */
uint32_t wisp__serial_assign(struct wisp__space *space, size_t granule);

/* True for the one call that swaps the tombstone in. */
bool wisp__serial_kill(struct wisp__space *space, size_t granule);

#endif
