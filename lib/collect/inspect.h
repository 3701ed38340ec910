/* Looking at the heap in a pause, when the marks say exactly what is alive. */
#ifndef WISP_COLLECT_INSPECT_H
#define WISP_COLLECT_INSPECT_H

#include "heap/marks.h"
#include "heap/pool.h"

/* After a mark (see wisp__collect_and_inspect): visits, in address order, each live object of
 * `type` or a subtype, or of any type if that is NULL, until `visit` gives false. Killed objects
 * are visited too. */
void wisp__each_live_object(const struct wisp__space *space, const wisp_type *type,
                            bool (*visit)(void *obj, const struct wisp__page *page, void *arg),
                            void *arg);

static inline bool wisp__is_live(const struct wisp__space *space, size_t granule)
{
    return wisp__mark_is_live(space, wisp__mark(space, granule));
}

static inline const wisp_type *wisp__type_at(const struct wisp__space *space, size_t granule)
{
    return space->page_types[granule / WISP__PAGE_GRANULES];
}

#endif
