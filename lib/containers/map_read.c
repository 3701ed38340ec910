/* Lookups. A reader may be in a retired segment or a cleared table. What it finds there was current
 * when that was replaced, which is a moment within the call. */
#include "base/testing.h"
#include "containers/map_layout.h"
#include "world/require.h"

enum {
    BATCH = 16 /* about as many cache misses as a core keeps in flight */
};

WISP__INLINE void *get(wisp_thread *t, const wisp_map *map, wisp_key key)
{
    const wisp__map_table *table = WISP_LOAD(map->table);
    if (!table || !wisp__map_accepts(map, key))
        return NULL;
    uint64_t hash = wisp__map_hash(map, key);
    wisp__map_view view = wisp__map_view_of(table, hash);
    wisp__map_prefetch_run(&view.segment->slots[wisp__map_home(view, hash)]);
    wisp__step("map.reading");
    return wisp__map_find(t, map, view, key, hash);
}

/* Each kind of key has its own copy of the code, without the other's branches and spills. */
static __attribute__((noinline)) void *get_bytes(wisp_thread *t, const wisp_map *map, wisp_key key)
{
    return key.bytes ? get(t, map, key) : NULL;
}

void *wisp_map_get(wisp_thread *t, const wisp_map *map, wisp_key key)
{
    wisp__require_scope(t, __func__);
    if (!map)
        return NULL;
    return key.bytes ? get_bytes(t, map, key) : get(t, map, wisp_key_int(key.number));
}

/* Starts loading the node or value that most likely holds the key. */
static void prefetch_payload(wisp__map_view view, uint64_t hash)
{
    for (uint32_t i = wisp__map_home(view, hash);; i = wisp__map_after(view, i)) {
        uint64_t payload = WISP_LOAD(view.segment->slots[i].payload);
        if (!payload)
            return;
        if (wisp__map_word(&view.segment->slots[i]) == hash) {
            __builtin_prefetch(wisp__map_pointer(payload));
            __builtin_prefetch(wisp__map_pointer(payload + 48)); /* it may straddle two lines */
            return;
        }
    }
}

static size_t get_batch(wisp_thread *t, const wisp_map *map, const wisp__map_table *table,
                        const wisp_key *keys, size_t count, void **values)
{
    uint64_t hashes[BATCH];
    wisp__map_view views[BATCH];
    for (size_t i = 0; i < count; i++) {
        views[i].segment = NULL;
        if (!table || !wisp__map_accepts(map, keys[i]))
            continue;
        hashes[i] = wisp__map_hash(map, keys[i]);
        views[i] = wisp__map_view_of(table, hashes[i]);
        const wisp__map_slot *home = &views[i].segment->slots[wisp__map_home(views[i], hashes[i])];
        __builtin_prefetch(home);
        wisp__map_prefetch_run(home);
    }
    for (size_t i = 0; i < count; i++)
        if (views[i].segment && keys[i].bytes && wisp__map_traces_payloads(map))
            prefetch_payload(views[i], hashes[i]);
    size_t found = 0;
    for (size_t i = 0; i < count; i++) {
        values[i] = views[i].segment ? wisp__map_find(t, map, views[i], keys[i], hashes[i]) : NULL;
        __builtin_prefetch(values[i]);
        found += values[i] != NULL;
    }
    return found;
}

size_t wisp_map_get_many(wisp_thread *t, const wisp_map *map, const wisp_key *keys, size_t count,
                         void **values)
{
    wisp__require_scope(t, __func__);
    const wisp__map_table *table = map ? WISP_LOAD(map->table) : NULL;
    size_t found = 0;
    for (size_t done = 0; done < count; done += BATCH)
        found += get_batch(t, map, table, keys + done, count - done < BATCH ? count - done : BATCH,
                           values + done);
    return found;
}

size_t wisp_map_count(wisp_thread *t, const wisp_map *map)
{
    (void)t;
    const wisp__map_table *table = map ? WISP_LOAD(map->table) : NULL;
    /* Relaxed: no other read depends on the count. */
    size_t count = table ? atomic_load_explicit(&table->count, memory_order_relaxed) : 0;
    return count & WISP__MAP_CLOSED ? 0 : count;
}
