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
    struct wisp__pool *pool;  /* NULL if the page is free, or continues a large object */
    size_t slot_bytes;        /* for a large object, its whole size */
    uint32_t pages_from_head; /* nonzero if it continues a large object */
    _Atomic uint32_t next_serial;
    uint16_t slot_count;
    uint16_t next_slot; /* slots before it have been handed to threads since the last sweep */
    _Atomic uint16_t due_finalizers;
    _Atomic uint16_t pending_finalizers;
    _Atomic uint8_t colour; /* of the last sweep or allocation; zero if `pool` is NULL */
    _Atomic bool has_serials;
    _Atomic bool needs_rescan; /* it holds marked objects that a full mark stack dropped */
    bool all_free;             /* from next_slot on */
    bool zeroed;               /* from next_slot on */
    uint8_t idle_ticks;        /* how long it has been free */
    bool chunk_is_split;       /* on a chunk's first page: huge pages are turned off for it */
};

struct wisp__space {
    char *base;
    _Atomic uint8_t *marks;    /* per granule */
    _Atomic uint32_t *serials; /* per granule */
    struct wisp__page *pages;
    const wisp_type **page_types;
    uint64_t *page_scans;          /* each page's wisp__pool.scan, dense for the marker */
    _Atomic uint64_t *free;        /* one bit per page */
    _Atomic uint64_t *resident;    /* the page has been written since it was last given back */
    _Atomic uint64_t *finalizable; /* the page's type has dispose or finalize */
    _Atomic size_t page_count;
    size_t reserved_pages;
    size_t max_pages;
    size_t first_huge_chunk; /* SIZE_MAX without huge pages */
    uint8_t colour;          /* of live objects; changed only in the pause */
    bool poisons;            /* see poison.h */
    bool poison_fills;
    uint64_t serial_seed;
    void *mapping;
    size_t mapping_bytes;
    pthread_mutex_t grow_lock;
    struct wisp__pool *_Atomic all_pools;
    struct wisp__pool *_Atomic *_Atomic pool_table[WISP__MAX_POOLS / WISP__POOL_TABLE_WIDTH];

    _Alignas(WISP__CACHE_LINE) _Atomic size_t used_pages;
    _Atomic size_t resident_pages;
    _Atomic size_t scavenger_steps;  /* odd while the scavenger holds free pages */
    _Atomic size_t first_free_chunk; /* a hint: no earlier chunk has a free page */
};

/* `config` has its defaults filled in, but for reserve_bytes and max_bytes. */
int wisp__space_init(struct wisp__space *space, const wisp_config *config);
void wisp__space_destroy(struct wisp__space *space);

/* Adds free pages, `wanted` if there is room, unless the count is no longer `seen_count`.
 * False if the space is full or the system refuses. */
bool wisp__space_grow(struct wisp__space *space, size_t seen_count, size_t wanted);

/* The first granule of the object that holds the byte at `offset`, or WISP__NO_GRANULE.
 * Only with the world stopped and the cursors revoked. */
size_t wisp__space_object_at(const struct wisp__space *space, size_t offset);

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
