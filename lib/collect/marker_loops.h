/* The steps that the marker's loops inline. They work on addresses, as integers.
 * NOLINTBEGIN(performance-no-int-to-ptr) */
#ifndef WISP_COLLECT_MARKER_LOOPS_H
#define WISP_COLLECT_MARKER_LOOPS_H

#include "collect/marker.h"

#define ALWAYS_INLINE static inline __attribute__((always_inline))

enum {
    NEAR_MARK_BYTES = 256 * 1024 /* a target this near probably has its mark byte in cache */
};

/* Each of these three gives the new top of the stack. */

/* Moves the oldest items to the team. */
uintptr_t *wisp__marker_spill(struct wisp__marker *marker, uintptr_t *top);

/* For any mark, but needed only for one with flags, or FREE. */
uintptr_t *wisp__mark_slowly(struct wisp__marker *marker, uintptr_t *top, uintptr_t pointer);

/* Marks the edges in the marker's buffer. */
uintptr_t *wisp__flush_edges(struct wisp__marker *marker, uintptr_t *top);

ALWAYS_INLINE bool is_near(uintptr_t a, uintptr_t b, size_t distance)
{
    return a - b + distance <= 2 * distance;
}

/* Untagged and on the object's page, so of its layout. */
ALWAYS_INLINE bool is_neighbour(uintptr_t pointer, uintptr_t obj)
{
    return ((pointer ^ obj) & ~(WISP__PAGE_BYTES - WISP__GRANULE_BYTES)) == 0;
}

ALWAYS_INLINE uint8_t *mark_of(uintptr_t marks_by_address, uintptr_t pointer)
{
    return (uint8_t *)(marks_by_address + (pointer >> WISP__GRANULE_SHIFT));
}

/* Acquire pairs with the fence in the allocator's begin_stamping. Stray bits can lead a concurrent
 * marker to a page that is just being set up, and it must not scan that as the page's last type. */
ALWAYS_INLINE uint8_t read_mark(const uint8_t *mark)
{
    return __atomic_load_n(mark, __ATOMIC_ACQUIRE);
}

ALWAYS_INLINE uintptr_t *with_headroom(struct wisp__marker *marker, uintptr_t *top)
{
    return WISP__LIKELY(top <= marker->stack + WISP__MARK_STACK_ITEMS - WISP__MARK_STACK_HEADROOM)
               ? top
               : wisp__marker_spill(marker, top);
}

/* The part of a marker that a loop keeps in registers. `top` stands in for the marker's own. */
struct locals {
    struct wisp__marker *marker;
    uintptr_t marks;
    uintptr_t *top;
    uint8_t unmarked;
    uint8_t paint;
};

ALWAYS_INLINE struct locals locals_of(struct wisp__marker *marker, uintptr_t *top)
{
    return (struct locals){marker, marker->marks_by_address, top, marker->unmarked, marker->paint};
}

/* Does not branch on whether the target is marked. A marked object's byte is not written, so
 * markers can share its line. */
ALWAYS_INLINE void mark_edge(struct locals *locals, uintptr_t pointer)
{
    uint8_t *mark = mark_of(locals->marks, pointer);
    uint8_t found = read_mark(mark);
    if (WISP__UNLIKELY((uint8_t)(found - WISP__MARK_COLOUR_A) > 1)) {
        locals->top = wisp__mark_slowly(locals->marker, locals->top, pointer);
        return;
    }
    uintptr_t fresh = found == locals->unmarked;
    uintptr_t discard = (uintptr_t)locals->top; /* overwritten just below */
    __atomic_store_n((uint8_t *)(discard + (((uintptr_t)mark - discard) & -fresh)), locals->paint,
                     __ATOMIC_RELAXED);
    *locals->top = pointer & ~(WISP__GRANULE_BYTES - 1);
    locals->top += fresh;
}

/* Follows any pointer. Leaves the stack as much headroom as it had, less one item. */
ALWAYS_INLINE uintptr_t *follow(struct wisp__marker *marker, uintptr_t *top, uintptr_t pointer,
                                uintptr_t near)
{
    if (pointer - marker->base >= marker->heap_bytes)
        return top;
    uint8_t *mark = mark_of(marker->marks_by_address, pointer);
    if (is_near(pointer, near, NEAR_MARK_BYTES)) {
        uint8_t found = read_mark(mark);
        if (found != marker->unmarked)
            return found == marker->paint ? top : wisp__mark_slowly(marker, top, pointer);
        __atomic_store_n(mark, marker->paint, __ATOMIC_RELAXED);
        *top = pointer & ~(WISP__GRANULE_BYTES - 1);
        return top + 1;
    }
    __builtin_prefetch(mark, 1);
    marker->edges[marker->edge_count++] = pointer;
    return marker->edge_count < WISP__EDGE_BUFFER
               ? top
               : with_headroom(marker, wisp__flush_edges(marker, top));
}

#endif
/* NOLINTEND(performance-no-int-to-ptr) */
