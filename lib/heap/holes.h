/* Holes: system pages inside a page in use that hold no object, and have been given back.
 *
 * A page's `hole_state` says who may look at its free slots:
 *
 *   IN_USE -> FRESH            the sweeper, as it puts the page in its pool
 *   FRESH, and older -> older  the background thread, once a tick
 *   old enough -> PUNCHING     the background thread, with the role held and no sweep running
 *   PUNCHING -> PUNCHED        the same thread
 *   any -> IN_USE              a thread that has popped the page from its pool
 *
 * If a thread pops a page that is PUNCHING, it leaves the page alone, and the background thread
 * puts it back. So nobody waits, and no slot is discarded after it has been handed out. These moves
 * are sequentially consistent. */
#ifndef WISP_HEAP_HOLES_H
#define WISP_HEAP_HOLES_H

#include "heap/space.h"

/* For the sweeper, before it pushes the page. The page grows no younger unless it has changed. */
void wisp__page_offer_holes(struct wisp__page *page, bool has_new_free_slots);

/* For a thread that has popped the page, or is about to free it. False if it must not use it. */
bool wisp__page_reclaim(struct wisp__space *space, struct wisp__page *page);

/* Ages a chunk's pooled pages by a tick, and punches holes in those older than `keep_ticks`. */
void wisp__punch_holes(struct wisp__space *space, size_t chunk, unsigned keep_ticks);

#endif
