/* Taking and returning pages, through the free bitmap, without a lock. The lowest free page is
 * taken first, which keeps the heap dense and lets the top of it go back to the system. */
#ifndef WISP_HEAP_PAGES_H
#define WISP_HEAP_PAGES_H

#include "heap/space.h"

/* Takes `count` consecutive pages. WISP__NO_PAGE at the limit, or if there is no such run and the
 * space cannot grow. */
size_t wisp__pages_take(struct wisp__space *space, size_t count);

/* Notes that a taken page will be written. True if it is still all zero. */
bool wisp__page_make_resident(struct wisp__space *space, size_t index);

/* Gives taken pages to `pool`: one page of slots, or one large object. Writes no mark. */
struct wisp__page *wisp__pages_assign(struct wisp__space *space, size_t first,
                                      struct wisp__pool *pool, size_t slot_bytes);

/* Frees the pages that `page` heads, once their marks and serials are clear. */
void wisp__pages_release(struct wisp__space *space, struct wisp__page *page);

/* Sets bits in the free bitmap: a run, or some pages of one chunk. */
void wisp__pages_offer(struct wisp__space *space, size_t first, size_t count);
void wisp__chunk_offer(struct wisp__space *space, size_t chunk, uint64_t pages);

/* `count` bits from `first` on, within one word. */
static inline uint64_t wisp__bit_run(size_t first, size_t count)
{
    return (count >= 64 ? UINT64_MAX : ((uint64_t)1 << count) - 1) << first;
}

/* In the child: frees the pages that lost threads had taken but not yet assigned, and recounts. */
void wisp__pages_after_fork(struct wisp__space *space);

#endif
