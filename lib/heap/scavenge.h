/* Giving memory that stays free back to the system. */
#ifndef WISP_HEAP_SCAVENGE_H
#define WISP_HEAP_SCAVENGE_H

#include "heap/space.h"

/* Ages the free pages of one chunk by a tick, and gives back those older than `keep_ticks`, with
 * their side tables. Gives how many. It needs the collector's role; allocation may go on. */
size_t wisp__scavenge_chunk(struct wisp__space *space, size_t chunk, unsigned keep_ticks);

#endif
