/* A heap's figures. */
#ifndef WISP_STATS_H
#define WISP_STATS_H

#include <wisp/config.h>

WISP__BEGIN

#define WISP_PAUSE_BUCKETS 24

/* Start from WISP_STATS_INIT. Byte counts are of slots, so they include rounding. */
typedef struct wisp_stats {
    size_t size; /* set by WISP_STATS_INIT, so that later versions can add fields */

    uint64_t collections; /* finished, sweep included */
    uint64_t postponed;   /* attempts to stop that gave up on a late thread */

    /* As of the last collection. */
    uint64_t live_objects;
    uint64_t live_bytes;
    uint64_t fragmented_bytes; /* free inside pages in use: only that type and size can have it */

    /* Now. */
    uint64_t committed_bytes; /* used_bytes + free_page_bytes */
    uint64_t used_bytes;      /* pages in use: what max_bytes limits */
    uint64_t free_page_bytes; /* empty pages not yet given back: any type can have them */
    uint64_t external_bytes;  /* off-heap memory counted with wisp_external_add */
    uint64_t soft_limit_bytes;
    uint64_t pending_finalizers;
    uint64_t threads; /* attached, not counting the heap's own */
    uint64_t markers;

    /* Since the heap was created. */
    uint64_t allocated_bytes; /* counted as threads take runs of slots, so slightly ahead */
    uint64_t freed_objects;
    uint64_t finalized_objects;

    /* A pause runs from the request to stop until the threads are released. */
    uint64_t last_pause_ns;
    uint64_t max_pause_ns;
    uint64_t total_pause_ns;
    /* Bucket i counts pauses of at most 2^i microseconds that fit no earlier bucket. The last
     * also counts all longer ones. */
    uint64_t pause_histogram[WISP_PAUSE_BUCKETS];

    /* Now: what the soft limit counts. That is committed_bytes, less what has been given back from
     * inside those pages, plus their side tables, wisp's off-heap memory and external_bytes. */
    uint64_t footprint_bytes;

    /* How long allocating threads have been made to wait, added up over the threads. */
    uint64_t slowed_by_late_thread_ns; /* a thread in a scope postponed a collection that was due */
    uint64_t slowed_by_limit_ns;       /* collections could not keep the heap under a limit */
    uint64_t slowed_by_finalizers_ns;  /* memory piled up behind the finalizers */
    uint64_t slowed_by_marking_ns;     /* a concurrent mark was behind: they helped it, or slept */

    /* With config.concurrent. */
    uint64_t concurrent_collections; /* that did not have to finish their mark in one long pause */
    uint64_t concurrent_mark_ns;     /* that the lead marker has run beside the program */
    uint64_t unguarded_objects;      /* that the last mark's last pause had to read */
    const char *unguarded_type;      /* the name of the type that cost it most, or NULL */
} wisp_stats;

/* Initializes a wisp_stats for wisp_heap_stats. */
#define WISP_STATS_INIT WISP__SIZED_INIT(wisp_stats)

/* Fills in `stats`, from any thread. Needs no scope, never parks, and does not wait for a
 * collection. A struct that did not come from WISP_STATS_INIT is misuse. */
WISP__API void wisp_heap_stats(wisp_heap *heap, wisp_stats *stats);

WISP__END

#endif
