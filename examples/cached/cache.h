/* The items, and every operation on them. Any thread may call these, inside a scope. */
#ifndef CACHED_CACHE_H
#define CACHED_CACHE_H

#include "item.h"

enum {
    LOOKUP_BATCH = 32
};

/* The counters are relaxed: nothing else is read on the strength of them. */
typedef struct Cache {
    WISP_GUARDED(wisp_map *) items;
    size_t limit_bytes;
    _Atomic Time flush_at;
    _Alignas(64) _Atomic uint64_t last_version;
    _Atomic uint64_t evictions;
    _Atomic uint64_t reclaimed;
} Cache;
WISP_DECLARE(Cache);

typedef enum StoreMode {
    STORE_SET,
    STORE_ADD,
    STORE_REPLACE,
    STORE_APPEND,
    STORE_PREPEND,
    STORE_CAS
} StoreMode;

typedef struct Store {
    StoreMode mode;
    Text key;
    Text value;
    uint32_t flags;
    Time expires;
    uint64_t version; /* what STORE_CAS expects */
} Store;

typedef enum Outcome {
    DONE,
    NOT_STORED,
    EXISTS,
    NOT_FOUND,
    NOT_A_NUMBER,
    TOO_LARGE,
    NO_MEMORY,
    RACED /* another thread changed the key first; never returned to callers */
} Outcome;

/* Recency is counted in stores, and coarsely, so that readers seldom write to a popular item. */
static inline uint32_t cache_clock(const Cache *cache)
{
    return (uint32_t)(atomic_load_explicit(&cache->last_version, memory_order_relaxed) / 64);
}

/* NULL if there is no memory. */
Cache *cache_new(wisp_thread *t, size_t limit_bytes);

/* Looks up at most LOOKUP_BATCH keys. A missing or expired one gives NULL. */
void cache_get_many(wisp_thread *t, Cache *cache, const wisp_key *keys, size_t count, Item **items);

Outcome cache_store(wisp_thread *t, Cache *cache, const Store *store);
Outcome cache_delete(wisp_thread *t, Cache *cache, Text key);

/* When it is DONE, `*touched` is the item as it was just before. */
Outcome cache_touch(wisp_thread *t, Cache *cache, Text key, Time expires, Item **touched);

/* An increment wraps at 64 bits, and a decrement stops at zero. */
Outcome cache_count(wisp_thread *t, Cache *cache, Text key, bool up, uint64_t delta,
                    uint64_t *result);

/* Drops every item, now or in the first cache_tick from `when`. It replaces a pending flush. */
void cache_flush(wisp_thread *t, Cache *cache, Time when);

/* For a timer: runs a flush that is due, and drops some expired items. */
void cache_tick(wisp_thread *t, Cache *cache);

#endif
