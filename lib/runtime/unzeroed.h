/* Allocating wisp's own pointer-free objects without zeroing them: see wisp__init_by_zeroing. */
#ifndef WISP_RUNTIME_UNZEROED_H
#define WISP_RUNTIME_UNZEROED_H

#include "runtime/take.h"

/* As wisp_new, but only the first granule is zero. `type` is `header_bytes`, at most a granule, and
 * then a flexible member of `count` bytes. */
WISP__INLINE void *wisp__new_unzeroed(wisp_thread *t, const wisp_type *type, size_t header_bytes,
                                      size_t count)
{
    const struct wisp__layout *layout = wisp__layout_if_ready(type);
    if (WISP__LIKELY(layout && count <= WISP__LARGEST_SLOT - header_bytes && wisp__in_scope(t))) {
        struct wisp__size_class slots = wisp__size_class_of(header_bytes + count);
        struct wisp__pool_cursor *cursor = wisp__fast_cursor(
            t, (size_t)layout->first_pool * WISP__CURSOR_BYTES + slots.cursor_offset);
        if (WISP__LIKELY(cursor && wisp__has_slot(t, cursor)))
            return wisp__materialize(wisp__bump(cursor, slots.slot_bytes));
    }
    return wisp__new_without_init(t, type, count);
}

#endif
