/* The concurrent sweep. Any thread may help, a chunk of pages at a time.
 *
 * - A page is unswept while it has the old colour. It is in no pool's stack, so nobody allocates
 *   from it, and only the thread that claimed its chunk writes its serials to zero.
 * - For each dead slot the serial is cleared before the mark changes. Weak get's slow path reads
 *   them in the other order, and every thread takes that path until `active` is false.
 * - Whoever finishes the last chunk ends the sweep, and only then queues the finalizers. */
#ifndef WISP_COLLECT_SWEEP_H
#define WISP_COLLECT_SWEEP_H

#include "heap/space.h"

struct wisp__collector;

struct wisp__sweep_tally {
    uint64_t live_objects;
    uint64_t live_bytes;
    uint64_t doomed_bytes;
    uint64_t freed_objects;
    uint64_t freed_bytes;
    uint64_t fragmented_bytes;
};

/* The counters are sequentially consistent: a claim acquires what the pause wrote, and the last
 * finisher acquires what every helper wrote. */
struct wisp__sweep {
    _Alignas(WISP__CACHE_LINE) _Atomic bool active;
    _Atomic uint64_t freed_bytes; /* by the last finished sweep */
    _Atomic uint64_t doomed_bytes;
    _Atomic uint64_t kept_bytes; /* of the pages that it could not free */
    _Alignas(WISP__CACHE_LINE) _Atomic size_t unclaimed;
    _Atomic size_t unfinished;
    size_t chunk_count;
    _Atomic uint64_t totals[sizeof(struct wisp__sweep_tally) / sizeof(uint64_t)];
};

/* At the end of the pause. */
void wisp__sweep_begin(struct wisp__collector *collector);

/* Sweeps one chunk. False if none is left to claim. Never waits. */
bool wisp__sweep_help(struct wisp__collector *collector);

/* Helps, then waits until that many collections, or all that have started, have finished.
 * While suspended. */
void wisp__sweep_finish_through(struct wisp__collector *collector, uint64_t collections);
void wisp__sweep_finish(struct wisp__collector *collector);

/* Seeing false acquires every cleared serial. */
static inline bool wisp__is_sweeping(struct wisp__sweep *sweep)
{
    return atomic_load(&sweep->active);
}

/* Frees one page's dead objects, and hands it to its pool or to the free bitmap. */
void wisp__sweep_page(struct wisp__space *space, struct wisp__page *page,
                      struct wisp__sweep_tally *tally);

#endif
