/* A heap's address range, cut into pages, and the tables that describe it.
 *
 * - Pages [0, page_count) and their table entries are accessible. The count only grows.
 * - A page is owned by whoever cleared its bit in `free`, until the sweeper sets the bit again.
 * - A free page has only FREE marks and zero serials. Its data is zero unless it is `resident`.
 * - `used_pages` is raised before a page is taken, so it never passes `max_pages`. */
#ifndef WISP_HEAP_SPACE_H
#define WISP_HEAP_SPACE_H

#include <pthread.h>

#include <wisp/config.h>

#include "base/os.h"
#include "base/stack.h"
#include "base/wakeup.h"
#include "reflect/layout.h"

#define WISP__GRANULE_BYTES ((size_t)1 << WISP__GRANULE_SHIFT)
#define WISP__PAGE_BYTES ((size_t)1 << WISP__PAGE_SHIFT)
#define WISP__PAGE_GRANULES (WISP__PAGE_BYTES / WISP__GRANULE_BYTES)
/* A chunk is the pages of one bitmap word, and the size of a huge page on x86-64. */
#define WISP__CHUNK_PAGES ((size_t)64)
#define WISP__CHUNK_BYTES (WISP__CHUNK_PAGES * WISP__PAGE_BYTES)
#define WISP__MAX_SPACE_BYTES (64 * WISP__GIB) /* what a 32-bit granule index reaches */
#define WISP__NO_PAGE SIZE_MAX
#define WISP__NO_GRANULE SIZE_MAX
#define WISP__POOL_TABLE_WIDTH 1024

struct wisp__page {
    _Alignas(WISP__CACHE_LINE) struct wisp__stack_entry link; /* in its pool's stack */
    struct wisp__pool *_Atomic pool;  /* NULL if the page is free, or continues a large object */
    size_t slot_bytes;                /* for a large object, its whole size */
    _Atomic uint32_t pages_from_head; /* nonzero if it continues a large object */
    _Atomic uint32_t next_serial;
    uint16_t slot_count;
    uint16_t next_slot; /* slots before it have been handed to threads since the last sweep */
    _Atomic uint16_t due_finalizers;
    _Atomic uint16_t pending_finalizers;
    _Atomic uint8_t colour; /* of the last sweep or allocation; zero if `pool` is NULL */
    _Atomic bool has_serials;
    _Atomic bool needs_rescan;  /* it holds marked objects that a full mark stack dropped */
    bool all_free;              /* from next_slot on */
    bool zeroed;                /* from next_slot on */
    uint8_t idle_ticks;         /* how long it has been free */
    _Atomic uint8_t hole_state; /* see holes.h */
    uint8_t holes;              /* one bit for each eighth that has been given back */
    uint8_t huge_page_changes;  /* see huge.c, for this and the next */
    bool chunk_has_had_holes;
    uint8_t quarantine; /* for how many more sweeps */
    bool holds_up_pass; /* the finalizer thread's own, like the next */
    uint16_t finalizer_resumes_at;
};

_Static_assert(sizeof(struct wisp__page) == WISP__CACHE_LINE, "a page descriptor is one line");

/* See quarantine.h. */
struct wisp__quarantine {
    atomic_bool is_off; /* set by tests of what happens to freed memory */
    size_t most_pages;
    _Atomic size_t pages_asked; /* in this sweep */
    bool renews;
};

struct wisp__space {
    char *base;
    _Atomic uint8_t *marks;    /* per granule */
    _Atomic uint32_t *serials; /* per granule */
    struct wisp__page *pages;
    const wisp_type **page_types;
    struct wisp__lineages *lineages;
    uint64_t *page_scans;              /* each page's wisp__pool.scan, dense for the marker */
    uint64_t *guarded_scans;           /* the same, but WISP__SCAN_BY_OPS for an unguarded type */
    _Atomic uint16_t *shadow;          /* see shadow.h; NULL without verify */
    _Atomic uint64_t *free;            /* one bit per page */
    _Atomic uint64_t *resident;        /* the page has been written since it was last given back */
    _Atomic uint64_t *serials_touched; /* the same for its part of the serials */
    _Atomic uint64_t *finalizable;     /* the page's type has dispose or finalize */
    _Atomic size_t page_count;
    size_t reserved_pages;
    size_t max_pages;
    size_t first_huge_chunk; /* SIZE_MAX without huge pages */
    /* See marks.h. Only a pause changes these four. */
    uint8_t marked_colour; /* what the marker paints */
    uint8_t fresh_colour;  /* what a new object gets, if it is born marked */
    uint8_t live_colours;  /* what a weak pointer's target must have */
    uint8_t page_colour;   /* what a page gets when it is swept or assigned */
    _Atomic bool is_stopped;
    _Atomic bool needs_rescan; /* some page does */
    bool shadow_is_stale; /* a thread vanished in a fork, perhaps between a store and its note */
    bool poisons;         /* see poison.h */
    bool poison_fills;
    struct wisp__quarantine quarantine;
    uint64_t serial_seed;
    void *mapping;
    size_t mapping_bytes;
    struct wisp__wakeup *housekeeper; /* wakes the background thread */
    _Atomic bool serials_have_spread; /* so that it may make more of them huge */
    pthread_mutex_t grow_lock;
    struct wisp__pool *_Atomic all_pools;
    struct wisp__pool *_Atomic *_Atomic pool_table[WISP__MAX_POOLS / WISP__POOL_TABLE_WIDTH];

    _Alignas(WISP__CACHE_LINE) _Atomic size_t used_pages;
    _Atomic size_t resident_pages;
    _Atomic size_t serial_pages; /* bits in serials_touched */
    _Atomic size_t hole_bytes;
    _Atomic size_t scavenger_steps;  /* odd while the scavenger holds free pages */
    _Atomic size_t first_free_chunk; /* a hint: no earlier chunk has a free page */
    /* See pages.c, for these two. */
    _Atomic size_t lowest_offer; /* a chunk, or SIZE_MAX */
    _Atomic size_t run_hints[WISP__CHUNK_PAGES + 1];
};

/* `config` has its defaults filled in, but for reserve_bytes and max_bytes. */
int wisp__space_init(struct wisp__space *space, const wisp_config *config);
void wisp__space_destroy(struct wisp__space *space);

/* Adds free pages, `wanted` if there is room, unless the count is no longer `seen_count`.
 * False if the space is full or the system refuses. */
bool wisp__space_grow(struct wisp__space *space, size_t seen_count, size_t wanted);

/* The first granule of the object that holds the byte at `offset`, or WISP__NO_GRANULE.
 * Not during a sweep. Unless the cursors are revoked, it may give a slot that holds no object yet.
 */
size_t wisp__space_object_at(const struct wisp__space *space, size_t offset);

/* Notes that the serials of some `pages` of a chunk take up memory. */
void wisp__touch_serials(struct wisp__space *space, size_t chunk, uint64_t pages);

/* Whether every thread is stopped. For checks, and for a child that is forked in a pause. */
static inline bool wisp__is_stopped(const struct wisp__space *space)
{
    return atomic_load_explicit(&space->is_stopped, memory_order_relaxed);
}

/* Relaxed, here and below: the counts only steer. */
static inline size_t wisp__free_resident_pages(const struct wisp__space *space)
{
    return wisp__less(atomic_load_explicit(&space->resident_pages, memory_order_relaxed),
                      atomic_load_explicit(&space->used_pages, memory_order_relaxed));
}

/* What the kernel charges for so many of the space's pages, with their side tables. */
static inline uint64_t wisp__space_footprint(const struct wisp__space *space, size_t pages)
{
    size_t with_serials =
        wisp__min(atomic_load_explicit(&space->serial_pages, memory_order_relaxed), pages);
    size_t bytes_each = WISP__PAGE_BYTES + WISP__PAGE_GRANULES + sizeof(struct wisp__page) +
                        sizeof *space->page_types + sizeof *space->lineages->of_page +
                        2 * sizeof *space->page_scans;
    return wisp__less(pages * bytes_each + with_serials * WISP__PAGE_GRANULES * sizeof(uint32_t),
                      atomic_load_explicit(&space->hole_bytes, memory_order_relaxed));
}

static inline size_t wisp__page_count(const struct wisp__space *space)
{
    /* Acquire pairs with the release in wisp__space_grow: the pages are accessible. */
    return atomic_load_explicit(&space->page_count, memory_order_acquire);
}

static inline size_t wisp__granule_count(const struct wisp__space *space)
{
    return wisp__page_count(space) * WISP__PAGE_GRANULES;
}

/* Drops tag bits. The result is out of range for a pointer that is not into the space. */
static inline size_t wisp__granule_of(const struct wisp__space *space, const void *pointer)
{
    return ((uintptr_t)pointer - (uintptr_t)space->base) >> WISP__GRANULE_SHIFT;
}

static inline char *wisp__address_of(const struct wisp__space *space, size_t granule)
{
    return space->base + (granule << WISP__GRANULE_SHIFT);
}

static inline struct wisp__page *wisp__page_of(const struct wisp__space *space, size_t granule)
{
    return &space->pages[granule / WISP__PAGE_GRANULES];
}

static inline size_t wisp__page_index(const struct wisp__space *space,
                                      const struct wisp__page *page)
{
    return (size_t)(page - space->pages);
}

/* The first granule of a slot. */
static inline size_t wisp__slot_granule(const struct wisp__space *space,
                                        const struct wisp__page *page, size_t slot)
{
    return wisp__page_index(space, page) * WISP__PAGE_GRANULES +
           slot * (page->slot_bytes / WISP__GRANULE_BYTES);
}

static inline size_t wisp__pages_for(size_t bytes)
{
    return (bytes + WISP__PAGE_BYTES - 1) / WISP__PAGE_BYTES;
}

#endif
