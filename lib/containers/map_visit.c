/* Iteration and sampling. Iteration goes in hash order, which no growth changes. Keys whose hashes
 * are equal go in the order of a second hash, their rank. */
#include "base/testing.h"
#include "containers/map_segment.h"
#include "world/scan.h"

/* A cursor is the least hash and rank still to come. */
enum {
    CURSOR_HASH,
    CURSOR_RANK
};

static const uint64_t finished = UINT64_MAX; /* as a rank */

enum {
    START_TRIES = 32
};

/* A rank has 63 bits, so neither it nor the one after it can equal `finished`. */
static uint64_t rank_of(wisp_thread *t, const wisp_map *map, wisp_key key)
{
    struct wisp__sip_key seed = {map->seed.high, map->seed.low};
    if (!key.bytes)
        return wisp__siphash_word(seed, key.number) >> 1;
    bool in_bulk = wisp__bulk_begin(t, key.length);
    uint64_t rank = wisp__siphash(seed, key.bytes, key.length) >> 1;
    wisp__bulk_end(t, in_bulk);
    return rank;
}

static bool read_entry(wisp_thread *t, const wisp_map *map, uint64_t word, uint64_t payload,
                       wisp_map_entry *entry)
{
    entry->value = wisp__map_value(t, map, payload);
    if (entry->value)
        entry->key = wisp__map_key(map, word, payload, entry->value);
    return entry->value != NULL;
}

struct least {
    wisp_map_entry entry; /* its value is NULL until one is found */
    uint64_t hash;
    bool tied;
};

static void consider(wisp_thread *t, const wisp_map *map, const wisp_map_cursor *cursor,
                     wisp_map_entry entry, uint64_t hash, struct least *least)
{
    /* A slot that was reused between our two loads pairs one key's hash with another's payload. */
    if (entry.key.bytes && wisp__map_hash_or_park(t, map, entry.key) != hash)
        return;
    if (hash == cursor->opaque[CURSOR_HASH] &&
        rank_of(t, map, entry.key) < cursor->opaque[CURSOR_RANK])
        return;
    least->tied = least->entry.value && hash == least->hash;
    if (least->tied && rank_of(t, map, entry.key) >= rank_of(t, map, least->entry.key))
        return;
    least->entry = entry;
    least->hash = hash;
}

/* The first entry of a segment at or after the cursor. On reaching an empty slot we have seen
 * every entry whose home is before it. `step` does not wrap as the index does. */
static struct least find_least(wisp_thread *t, const wisp_map *map, wisp__map_view view,
                               const wisp_map_cursor *cursor)
{
    uint64_t from = cursor->opaque[CURSOR_HASH];
    uint64_t vacated = wisp__map_vacated(map, view);
    struct least least = {.hash = UINT64_MAX};
    uint32_t step = wisp__map_home(view, from);
    for (uint32_t i = step;; i = wisp__map_after(view, i), step++) {
        uint64_t payload = WISP_LOAD(view.segment->slots[i].payload);
        if (!payload && (least.entry.value || step + 1 >= view.capacity))
            return least;
        if (!payload || payload == vacated)
            continue;
        uint64_t word = wisp__map_word(&view.segment->slots[i]);
        uint64_t hash = wisp__map_hash_of_word(map, word);
        wisp_map_entry entry;
        if (hash >= from && hash <= least.hash && wisp__map_home(view, hash) <= step &&
            read_entry(t, map, word, payload, &entry))
            consider(t, map, cursor, entry, hash, &least);
    }
}

static wisp_map_cursor cursor_after(uint64_t hash)
{
    return (wisp_map_cursor){{hash + 1, hash == UINT64_MAX ? finished : 0}};
}

bool wisp_map_next(wisp_thread *t, const wisp_map *map, wisp_map_cursor *cursor,
                   wisp_map_entry *entry)
{
    while (cursor->opaque[CURSOR_RANK] != finished) {
        wisp_poll(t);
        const wisp__map_table *table = map ? WISP_LOAD(map->table) : NULL;
        if (!table)
            break;
        wisp__map_view view = wisp__map_view_of(table, cursor->opaque[CURSOR_HASH]);
        struct least least = find_least(t, map, view, cursor);
        if (!least.entry.value) {
            *cursor = cursor_after(wisp__map_last_hash(view, cursor->opaque[CURSOR_HASH]));
            continue;
        }
        *cursor = least.tied ? (wisp_map_cursor){{least.hash, rank_of(t, map, least.entry.key) + 1}}
                             : cursor_after(least.hash);
        *entry = least.entry;
        return true;
    }
    *cursor = cursor_after(UINT64_MAX);
    return false;
}

static uint64_t random_hash(const wisp_map *map)
{
    static _Thread_local uint64_t draws;
    if (!draws)
        draws = wisp__map_random();
    return wisp__siphash_word(map->seed, draws++);
}

/* A hash whose home is occupied, if a few tries find one. Starting anywhere would favour the
 * entries that follow long gaps. */
static uint64_t random_start(const wisp_map *map, const wisp__map_table *table)
{
    for (int tries = 1;; tries++) {
        uint64_t hash = random_hash(map);
        wisp__map_view view = wisp__map_view_of(table, hash);
        uint64_t payload = WISP_LOAD(view.segment->slots[wisp__map_home(view, hash)].payload);
        if ((payload && payload != wisp__map_vacated(map, view)) || tries == START_TRIES)
            return hash;
    }
}

/* Leaves out hashes below `floor`. That is nonzero only when the segment is being split, and the
 * caller has already sampled its lower half through the successor for that half. */
static size_t sample_segment(wisp_thread *t, const wisp_map *map, wisp__map_view view,
                             uint64_t start, uint64_t floor, wisp_map_entry *entries, size_t count)
{
    uint64_t vacated = wisp__map_vacated(map, view);
    size_t taken = 0;
    uint32_t i = wisp__map_home(view, start);
    for (uint32_t left = view.capacity; left && taken < count; left--) {
        const wisp__map_slot *slot = &view.segment->slots[i];
        uint64_t payload = WISP_LOAD(slot->payload);
        uint64_t word = wisp__map_word(slot);
        if (payload && payload != vacated && (!floor || wisp__map_hash_of_word(map, word) >= floor))
            taken += read_entry(t, map, word, payload, &entries[taken]);
        i = wisp__map_after(view, i);
    }
    return taken;
}

/* Neighbouring slots are unrelated keys, and cost one cache miss between them. */
size_t wisp_map_sample(wisp_thread *t, const wisp_map *map, wisp_map_entry *entries, size_t count)
{
    const wisp__map_table *table = map ? WISP_LOAD(map->table) : NULL;
    if (!table || !count || !atomic_load_explicit(&table->count, memory_order_relaxed))
        return 0;
    uint64_t hash = random_start(map, table);
    wisp__map_view view = wisp__map_view_of(table, hash);
    /* Segments never merge, so this stays a boundary between two. */
    uint64_t first = hash & ~(UINT64_MAX >> view.depth);
    size_t taken = 0;
    for (uint64_t floor = 0;;) {
        taken += sample_segment(t, map, view, hash, floor, entries + taken, count - taken);
        hash = wisp__map_last_hash(view, hash) + 1;
        if (taken == count || hash == first)
            return taken;
        /* Parking is safe only if `entries` is empty or on the stack. Elsewhere it would not keep
         * the keys and values alive. */
        if (!taken || wisp__on_known_stack(t->host, (uintptr_t)entries)) {
            wisp__step("map.sample_polls");
            wisp_poll(t);
        }
        view = wisp__map_view_of(table, hash);
        floor = hash << view.depth ? hash : 0;
    }
}
