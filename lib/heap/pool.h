/* A pool is one heap's pages of one type and slot size.
 *
 * Its stack holds swept pages that have slots not yet handed out. The pause empties every stack,
 * and the sweep fills them again. Pools are made on demand, and last as long as the heap. */
#ifndef WISP_HEAP_POOL_H
#define WISP_HEAP_POOL_H

#include "heap/space.h"

#define WISP__LARGEST_SLOT ((size_t)WISP__LARGEST_CLASS_BYTES)
/* In wisp__pool.scan: the marker must follow the layout's ops. */
#define WISP__SCAN_BY_OPS ((uint64_t)1 << 63)

struct wisp__pool {
    const struct wisp__layout *layout;
    struct wisp__pool *next;
    size_t slot_bytes; /* zero for large objects, which take whole pages */
    uint64_t scan;     /* one bit per word that is a strong pointer, or WISP__SCAN_BY_OPS */
    uint16_t slots_per_page;
    uint16_t slots_per_run; /* at most */
    bool finalizable;
    bool is_unzeroed; /* see wisp__init_by_zeroing */
    _Alignas(WISP__CACHE_LINE) struct wisp__stack pages;
    bool has_reported_plain_pointer; /* verify's, in a pause */
};

/* Where an object of some size goes. */
struct wisp__placement {
    uint32_t pool_number;
    size_t slot_bytes; /* a large object if over WISP__LARGEST_SLOT */
};

static inline struct wisp__placement wisp__place(const struct wisp__layout *layout, size_t bytes)
{
    size_t align = wisp__max(layout->type->align, WISP__GRANULE_BYTES);
    bytes = wisp__round_up(bytes, align);
    if (!layout->flex)
        return (struct wisp__placement){layout->first_pool, bytes};
    if (bytes > WISP__LARGEST_SLOT)
        return (struct wisp__placement){layout->first_pool + WISP__POOLS_PER_FLEX_TYPE - 1, bytes};
    struct wisp__size_class slots = wisp__size_class_of(bytes);
    while (slots.slot_bytes & (align - 1))
        slots = wisp__size_class_of(slots.slot_bytes + 1U);
    return (struct wisp__placement){layout->first_pool + slots.cursor_offset / WISP__CURSOR_BYTES,
                                    slots.slot_bytes};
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
