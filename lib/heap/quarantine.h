/* Keeping freed slots poisoned for a while, so that a late use of one is seen. Only a heap that
 * poisons has a quarantine.
 *
 * - A page on which an object has died is kept from its pool, and from the free pages, by this
 *   sweep and the next few. Only the thread that sweeps the page touches its count.
 * - Each sweep keeps back a limited number of pages. If the last sweep had to let new ones go, this
 *   one renews none, so the room goes to what died last. */
#ifndef WISP_HEAP_QUARANTINE_H
#define WISP_HEAP_QUARANTINE_H

#include "heap/space.h"

/* Before each sweep. It may keep back an eighth of `limit_bytes`, up to a fixed size. */
void wisp__quarantine_open(struct wisp__space *space, uint64_t limit_bytes);

/* Whether the page, which has just been swept, is to stay unused until the next sweep. */
bool wisp__quarantine_keeps(struct wisp__space *space, struct wisp__page *page, bool has_new_dead);

#endif
