#include "evict.h"

enum {
    SAMPLE = 32,
    VICTIMS_PER_SAMPLE = 8,
    MOST_EXPIRY_SAMPLES = 1000,
    MOST_RETRIES = 6
};

size_t evict_item(wisp_thread *t, Cache *cache, const Item *item, _Atomic uint64_t *counter)
{
    if (!wisp_map_remove_if(t, cache->items, map_key(item_key(item)), item))
        return 0;
    atomic_fetch_add_explicit(counter, 1, memory_order_relaxed);
    return wisp_size_of(t, item);
}

/* Drops the stalest items of one sample, until `*bytes` is used up. False if the cache is empty. */
static bool evict_from_sample(wisp_thread *t, Cache *cache, size_t *bytes)
{
    wisp_map_entry sample[SAMPLE];
    size_t count = wisp_map_sample(t, cache->items, sample, SAMPLE);
    Time now = time_now();
    uint32_t clock = cache_clock(cache);
    int32_t ages[SAMPLE]; /* signed, since an item may have been used after `clock` was read */
    for (size_t i = 0; i < count; i++) {
        const Item *item = sample[i].value;
        uint32_t used_at = atomic_load_explicit(&item->used_at, memory_order_relaxed);
        ages[i] = item->expires <= now ? INT32_MAX : (int32_t)(clock - used_at);
    }
    for (size_t victims = 0; victims < VICTIMS_PER_SAMPLE && victims < count && *bytes; victims++) {
        size_t oldest = 0;
        for (size_t i = 1; i < count; i++)
            if (ages[i] > ages[oldest])
                oldest = i;
        ages[oldest] = INT32_MIN;
        const Item *item = sample[oldest].value;
        size_t size = evict_item(t, cache, item,
                                 item->expires <= now ? &cache->reclaimed : &cache->evictions);
        *bytes -= size < *bytes ? size : *bytes;
    }
    return count != 0;
}

void evict_bytes(wisp_thread *t, Cache *cache, size_t bytes)
{
    while (bytes && evict_from_sample(t, cache, &bytes))
        wisp_poll(t);
}

/* Only a page that empties can serve another size, so each round drops twice as much. */
bool evict_for_retry(wisp_thread *t, Cache *cache, int *failures)
{
    if (*failures == MOST_RETRIES)
        return false;
    evict_bytes(t, cache, cache->limit_bytes / 8 << (*failures)++);
    return true;
}

void evict_expired(wisp_thread *t, Cache *cache)
{
    Time now = time_now();
    for (int round = 0; round < MOST_EXPIRY_SAMPLES; round++) {
        wisp_map_entry sample[SAMPLE];
        size_t count = wisp_map_sample(t, cache->items, sample, SAMPLE);
        size_t expired = 0;
        for (size_t i = 0; i < count; i++) {
            const Item *item = sample[i].value;
            expired += item->expires <= now && evict_item(t, cache, item, &cache->reclaimed);
        }
        if (expired < SAMPLE / 8)
            return;
        wisp_poll(t);
    }
}
