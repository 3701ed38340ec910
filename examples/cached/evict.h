/* Choosing items to drop. There is no list in order of use, which every reader would have to
 * write: the least recently used items of a random sample go. All of these need a scope. */
#ifndef CACHED_EVICT_H
#define CACHED_EVICT_H

#include "cache.h"

/* Removes `item` if its key still has it, adds one to `counter`, and gives its size; else zero. */
size_t evict_item(wisp_thread *t, Cache *cache, const Item *item, _Atomic uint64_t *counter);

/* Drops about `bytes` of items, or all if there are fewer. */
void evict_bytes(wisp_thread *t, Cache *cache, size_t bytes);

/* For an allocation that failed: drops items, and says whether to try again. Start `failures` at
 * zero. */
bool evict_for_retry(wisp_thread *t, Cache *cache, int *failures);

/* Drops expired items for as long as they are easy to find. */
void evict_expired(wisp_thread *t, Cache *cache);

#endif
