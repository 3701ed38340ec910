/* Every change reads an item, builds its successor, and swaps the two if the key still has the
 * first. An address cannot be reused while a local holds it, so the swap has no ABA problem. */
#include "cache.h"

#include <errno.h>

#include "evict.h"

WISP_TYPE(Cache, WISP_FIELDS(WISP_MAP(Cache, items, WISP_MAP_BYTE_KEYS, WISP_MAP_STRONG, Item)),
          .guarded = true);

static wisp_key key_of_item(const void *item)
{
    return map_key(item_key(item));
}

Cache *cache_new(wisp_thread *t, size_t limit_bytes)
{
    wisp_map_options options = WISP_MAP_OPTIONS_INIT;
    options.value_type = WISP_TYPEOF(Item);
    options.key_of = key_of_item;
    Cache *cache = WISP_NEW(t, Cache);
    if (!cache)
        return NULL;
    cache->limit_bytes = limit_bytes;
    cache->flush_at = NEVER;
    WISP_STORE(t, cache->items, wisp_map_new(t, &options));
    return cache->items ? cache : NULL;
}

static Item *unless_expired(wisp_thread *t, Cache *cache, Item *item)
{
    if (!item || item->expires == NEVER || item->expires > time_now())
        return item;
    evict_item(t, cache, item, &cache->reclaimed);
    return NULL;
}

static Item *find(wisp_thread *t, Cache *cache, Text key)
{
    return unless_expired(t, cache, wisp_map_get(t, cache->items, map_key(key)));
}

void cache_get_many(wisp_thread *t, Cache *cache, const wisp_key *keys, size_t count, Item **items)
{
    void *found[LOOKUP_BATCH];
    wisp_map_get_many(t, cache->items, keys, count, found);
    uint32_t clock = cache_clock(cache);
    for (size_t i = 0; i < count; i++) {
        Item *item = items[i] = unless_expired(t, cache, found[i]);
        if (!item)
            continue;
        /* The lookup has loaded only the header and the key. */
        Text value = item_value(item);
        __builtin_prefetch(value.bytes + value.length / 2);
        __builtin_prefetch(value.bytes + value.length);
        if (atomic_load_explicit(&item->used_at, memory_order_relaxed) != clock)
            atomic_store_explicit(&item->used_at, clock, memory_order_relaxed);
    }
}

/* An item to be built. Its texts may point into an older item, which keeps that one alive. */
typedef struct Draft {
    Text key;
    Text head;
    Text tail;
    uint32_t flags;
    Time expires;
    uint64_t version; /* zero for a new one */
    bool unconditional;
    const Item *replaces; /* otherwise: what the key must still have */
} Draft;

static Draft successor_of(const Item *old)
{
    return (Draft){.key = item_key(old),
                   .head = item_value(old),
                   .tail = TEXT(""),
                   .flags = old->flags,
                   .expires = old->expires,
                   .replaces = old};
}

static int try_publish(wisp_thread *t, Cache *cache, const Draft *draft)
{
    Item *item = item_new(t, draft->key, draft->head, draft->tail);
    if (!item)
        return ENOMEM;
    item->flags = draft->flags;
    item->expires = draft->expires;
    item->version = draft->version;
    if (!item->version)
        item->version =
            atomic_fetch_add_explicit(&cache->last_version, 1, memory_order_relaxed) + 1;
    atomic_init(&item->used_at, cache_clock(cache));
    wisp_key key = key_of_item(item);
    return draft->unconditional ? wisp_map_put(t, cache->items, key, item, NULL)
                                : wisp_map_replace(t, cache->items, key, draft->replaces, item);
}

static Outcome publish(wisp_thread *t, Cache *cache, const Draft *draft)
{
    if (draft->head.length + draft->tail.length > MAX_VALUE_BYTES)
        return TOO_LARGE;
    int error;
    int failures = 0;
    while ((error = try_publish(t, cache, draft)) == ENOMEM)
        if (!evict_for_retry(t, cache, &failures))
            return NO_MEMORY;
    return error ? RACED : DONE;
}

static Outcome try_store(wisp_thread *t, Cache *cache, const Store *store)
{
    const Item *old = store->mode == STORE_SET ? NULL : find(t, cache, store->key);
    Draft draft = {.key = store->key,
                   .head = store->value,
                   .tail = TEXT(""),
                   .flags = store->flags,
                   .expires = store->expires,
                   .unconditional = store->mode == STORE_SET,
                   .replaces = old};
    switch (store->mode) {
    case STORE_SET:
        break;
    case STORE_ADD:
        if (old)
            return NOT_STORED;
        break;
    case STORE_REPLACE:
        if (!old)
            return NOT_STORED;
        break;
    case STORE_APPEND:
    case STORE_PREPEND:
        if (!old)
            return NOT_STORED;
        draft = successor_of(old);
        draft.head = store->mode == STORE_APPEND ? item_value(old) : store->value;
        draft.tail = store->mode == STORE_APPEND ? store->value : item_value(old);
        break;
    case STORE_CAS:
        if (!old || old->version != store->version)
            return old ? EXISTS : NOT_FOUND;
        break;
    }
    return publish(t, cache, &draft);
}

Outcome cache_store(wisp_thread *t, Cache *cache, const Store *store)
{
    Outcome outcome;
    do
        outcome = try_store(t, cache, store);
    while (outcome == RACED);
    return outcome;
}

Outcome cache_touch(wisp_thread *t, Cache *cache, Text key, Time expires, Item **touched)
{
    for (Item *old; (old = find(t, cache, key));) {
        *touched = old;
        Draft draft = successor_of(old);
        draft.expires = expires;
        draft.version = old->version;
        Outcome outcome = old->expires == expires ? DONE : publish(t, cache, &draft);
        if (outcome != RACED)
            return outcome;
    }
    return NOT_FOUND;
}

Outcome cache_count(wisp_thread *t, Cache *cache, Text key, bool up, uint64_t delta,
                    uint64_t *result)
{
    for (const Item *old; (old = find(t, cache, key));) {
        uint64_t number;
        if (!text_to_unsigned(item_value(old), UINT64_MAX, &number))
            return NOT_A_NUMBER;
        *result = up ? number + delta : number - (delta < number ? delta : number);
        char digits[MAX_DIGITS];
        Draft draft = successor_of(old);
        draft.head = (Text){digits, (size_t)(put_number(digits, *result) - digits)};
        Outcome outcome = publish(t, cache, &draft);
        if (outcome != RACED)
            return outcome;
    }
    return NOT_FOUND;
}

Outcome cache_delete(wisp_thread *t, Cache *cache, Text key)
{
    const Item *old = wisp_map_remove(t, cache->items, map_key(key));
    return old && old->expires > time_now() ? DONE : NOT_FOUND;
}

void cache_flush(wisp_thread *t, Cache *cache, Time when)
{
    bool due = when <= time_now();
    atomic_store(&cache->flush_at, due ? NEVER : when);
    if (due)
        wisp_map_clear(t, cache->items);
}

void cache_tick(wisp_thread *t, Cache *cache)
{
    Time when = atomic_load(&cache->flush_at);
    if (when <= time_now() && atomic_compare_exchange_strong(&cache->flush_at, &when, NEVER))
        wisp_map_clear(t, cache->items);
    evict_expired(t, cache);
}
