/* The concurrent sweep. Any thread may help, a chunk of pages at a time.
 *
 * - A page is unswept while it has the old colour. It is in no pool's stack, so nobody allocates
 *   from it, and only the thread that claimed its chunk writes its serials to zero.
 * - For each dead slot the serial is cleared before the mark changes. Weak get's slow path reads
 *   them in the other order, and every thread takes that path until the sweep has ended. */
#ifndef WISP_COLLECT_SWEEP_H
#define WISP_COLLECT_SWEEP_H

#include "heap/space.h"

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
    struct wisp__space *space;
    struct wisp__timeline *timeline;
    _Alignas(WISP__CACHE_LINE) _Atomic size_t unclaimed;
    _Atomic size_t unfinished;
    size_t chunk_count;
    _Atomic uint64_t totals[sizeof(struct wisp__sweep_tally) / sizeof(uint64_t)];
};

enum wisp__swept {
    WISP__SWEPT_NOTHING, /* no chunk is left to claim */
    WISP__SWEPT_A_CHUNK,
    WISP__SWEPT_THE_LAST /* every chunk is done, and the caller must end the sweep */
};

/* Offers every chunk to be claimed. */
void wisp__sweep_open(struct wisp__sweep *sweep);

/* Claims a chunk and sweeps it. Never waits. */
enum wisp__swept wisp__sweep_chunk(struct wisp__sweep *sweep);

/* For the thread that swept the last chunk. */
struct wisp__sweep_tally wisp__sweep_take_tally(struct wisp__sweep *sweep);

/* Frees one page's dead objects, and hands it to its pool or to the free bitmap. */
void wisp__sweep_page(struct wisp__space *space, struct wisp__page *page,
                      struct wisp__sweep_tally *tally);

#endif
