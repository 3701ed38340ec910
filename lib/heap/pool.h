/* A pool is one heap's pages of one type and slot size.
 *
 * Its stack holds swept pages that have slots not yet handed out. The pause empties every stack,
 * and the sweep fills them again. Pools are made on demand, and last as long as the heap. */
#ifndef WISP_HEAP_POOL_H
#define WISP_HEAP_POOL_H

#include "heap/space.h"

#define WISP__LARGEST_SLOT (WISP__PAGE_BYTES / 2)
/* In wisp__pool.scan: the marker must follow the layout's ops. */
#define WISP__SCAN_BY_OPS ((uint64_t)1 << 63)

struct wisp__pool {
    const struct wisp__layout *layout;
    struct wisp__pool *next;
    size_t slot_bytes; /* zero for large objects, which take whole pages */
    uint64_t scan;     /* one bit per word that is a strong pointer, or WISP__SCAN_BY_OPS */
    uint16_t slots_per_page;
    bool finalizable;
    _Alignas(WISP__CACHE_LINE) struct wisp__stack pages;
};

/* Where an object of some size goes. */
struct wisp__placement {
    uint32_t pool_number;
    size_t slot_bytes; /* a large object if over WISP__LARGEST_SLOT */
};

extern const uint16_t wisp__flex_slot_sizes[WISP__POOLS_PER_FLEX_TYPE - 1];

static inline struct wisp__placement wisp__place(const struct wisp__layout *layout, size_t bytes)
{
    size_t align = wisp__max(layout->type->align, WISP__GRANULE_BYTES);
    bytes = wisp__round_up(bytes, align);
    if (!layout->flex)
        return (struct wisp__placement){layout->first_pool, bytes};
    if (bytes > WISP__LARGEST_SLOT)
        return (struct wisp__placement){layout->first_pool + WISP__POOLS_PER_FLEX_TYPE - 1, bytes};
    size_t index = bytes / WISP__GRANULE_BYTES - 1;
    if (bytes > 128) {
        /* Four sizes per doubling. The table's are at least those, so at most step down. */
        size_t log = 63 - (size_t)__builtin_clzll(bytes - 1);
        index =
            wisp__min(4 * (log - 6) + ((bytes - 1) >> (log - 2)), WISP__POOLS_PER_FLEX_TYPE - 2);
        while (wisp__flex_slot_sizes[index - 1] >= bytes)
            index--;
        while (wisp__flex_slot_sizes[index] & (align - 1))
            index++;
    }
    return (struct wisp__placement){layout->first_pool + (uint32_t)index,
                                    wisp__flex_slot_sizes[index]};
}

/* Finds or makes the pool, without a lock. NULL without memory. */
struct wisp__pool *wisp__pool_for(struct wisp__space *space, const struct wisp__layout *layout,
                                  struct wisp__placement placement);

static inline void wisp__pool_push(struct wisp__pool *pool, struct wisp__page *page)
{
    wisp__stack_push(&pool->pages, &page->link);
}

static inline struct wisp__page *wisp__pool_pop(struct wisp__pool *pool)
{
    return (struct wisp__page *)wisp__stack_pop(&pool->pages);
}

/* Only with the world stopped. */
void wisp__pools_empty(struct wisp__space *space);
void wisp__pools_destroy(struct wisp__space *space);

#endif
