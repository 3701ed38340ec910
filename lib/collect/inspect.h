/* Looking at the heap in a pause, when the marks say exactly what is alive. */
#ifndef WISP_COLLECT_INSPECT_H
#define WISP_COLLECT_INSPECT_H

#include "heap/pool.h"

/* After a mark (see wisp__collect_and_inspect): visits, in address order, each live object of
 * `type` or a subtype, or of any type if that is NULL, until `visit` gives false. Killed objects
 * are visited too. */
void wisp__each_live_object(const struct wisp__space *space, const wisp_type *type,
                            bool (*visit)(void *obj, const struct wisp__page *page, void *arg),
                            void *arg);

#endif
