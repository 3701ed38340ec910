/* Removing dead entries, and giving back spare memory, without a call from the program. */
#ifndef WISP_CONTAINERS_MAP_PURGE_H
#define WISP_CONTAINERS_MAP_PURGE_H

#include "containers/map_growth.h"

/* Starts the purging of a table whose needs_purger is set. Never parks. Fails with ENOMEM. */
int wisp__map_start_purger(wisp_thread *t, wisp__map_table *table);

/* Has the table shrunk soon, since a removal cannot allocate. Never parks. */
void wisp__map_shrink_later(wisp_thread *t, wisp__map_table *table);

/* After a removal from `view`, without its lock. Never parks. */
WISP__INLINE void wisp__map_note_removal(wisp_thread *t, wisp__map_table *table,
                                         wisp__map_view view)
{
    if (wisp__map_tally(&view.segment->occupied) == 0 && wisp__map_drop_if_empty(t, table))
        return;
    if (wisp__map_is_sparse(view))
        wisp__map_shrink_later(t, table);
}

#endif
