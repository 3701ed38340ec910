/* The pages whose type has dispose or finalize, and the queue of finalizers.
 *
 * The queue is the PENDING flag of the mark bytes, so queueing cannot fail. A page's count of
 * pending objects is raised before their flags are set, and lowered after one is cleared. */
#ifndef WISP_HEAP_FINALIZABLE_H
#define WISP_HEAP_FINALIZABLE_H

#include "heap/marks.h"
#include "heap/pool.h"

/* The first such page at or after the index `from`, or NULL. */
struct wisp__page *wisp__finalizable_page_from(const struct wisp__space *space, size_t from);

#define WISP__EACH_FINALIZABLE_PAGE(space, page)                                                   \
    for (struct wisp__page *page = wisp__finalizable_page_from((space), 0); page;                  \
         page = wisp__finalizable_page_from((space), wisp__page_index((space), page) + 1))

/* Queues each object that is DUE. It adds to `*total` first, and gives how many it added. */
uint64_t wisp__finalizable_queue_due(struct wisp__space *space, _Atomic uint64_t *total);

/* Takes a PENDING object off the queue. For the finalizer thread, in a scope. */
void wisp__finalizable_take(struct wisp__space *space, struct wisp__page *page, size_t granule);

/* In a forked child: mends the pages' counts, and gives the length of the queue. */
uint64_t wisp__finalizable_recount(struct wisp__space *space);

/* Makes every object DUE that has never been. Whether there was one. With the world stopped. */
bool wisp__make_everything_due(struct wisp__space *space);

#endif
