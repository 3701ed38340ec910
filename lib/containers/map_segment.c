#include "containers/map_segment.h"

#include "base/testing.h"

/* Release keeps a decrement after the store that vacated the slot, for a forked child: see
 * invariant 5. */
static void adjust(_Atomic uint32_t *count, int by)
{
    atomic_store_explicit(count, wisp__map_tally(count) + (uint32_t)by, memory_order_release);
}

wisp__map_place wisp__map_locate(wisp_thread *t, wisp__map_table *table, wisp__map_view view,
                                 wisp_key key, uint64_t hash)
{
    WISP__CHECK(wisp__map_is_writable(view));
    const wisp_map *map = table->map;
    uint64_t word = wisp__map_word_for(key, hash);
    uint64_t vacated = wisp__map_vacated(map, view);
    wisp__map_slot *reusable = NULL;
    for (uint32_t i = wisp__map_home(view, hash);;) {
        wisp__map_slot *slot = &view.segment->slots[i];
        uint64_t payload = slot->payload;
        i = wisp__map_after(view, i);
        if (!payload)
            return (wisp__map_place){reusable ? reusable : slot, NULL};
        if (payload == vacated) {
            if (!reusable && (key.bytes || slot->word == word))
                reusable = slot;
        } else if (slot->word == word) {
            void *value = wisp__map_value(t, map, payload);
            if (!value) {
                /* This may empty slots that we have passed, so start again. */
                wisp__map_vacate(t, table, view, slot);
                reusable = NULL;
                i = wisp__map_home(view, hash);
            } else if (!key.bytes ||
                       wisp__map_same_bytes(key, wisp__map_key(map, word, payload, value))) {
                return (wisp__map_place){slot, value};
            }
        }
    }
}

bool wisp__map_occupy(wisp_thread *t, wisp__map_table *table, wisp__map_view view,
                      wisp__map_slot *slot, uint64_t word, uint64_t payload)
{
    WISP__CHECK(wisp__map_is_writable(view));
    /* Relaxed, here and for the word: the payload's release store follows. */
    if (atomic_fetch_add_explicit(&table->count, 1, memory_order_relaxed) & WISP__MAP_CLOSED)
        return false;
    if (!slot->payload)
        adjust(&view.segment->used, 1);
    adjust(&view.segment->occupied, 1);
    __atomic_store_n(&slot->word, word, __ATOMIC_RELAXED);
    wisp__step("map.word_written");
    WISP_STORE(t, slot->payload, payload);
    return true;
}

/* No probe needs to pass the vacated slots at the end of a run, so they can be empty again. That
 * lets a cache replace its keys with few rebuilds. */
static void trim_run(wisp_thread *t, wisp__map_view view, uint32_t last, uint64_t vacated)
{
    wisp__map_slot *slots = view.segment->slots;
    if (slots[wisp__map_after(view, last)].payload)
        return;
    for (uint32_t i = last; slots[i].payload == vacated; i = (i ? i : view.capacity) - 1) {
        WISP_STORE(t, slots[i].payload, (uint64_t)0);
        adjust(&view.segment->used, -1);
    }
}

void wisp__map_vacate(wisp_thread *t, wisp__map_table *table, wisp__map_view view,
                      wisp__map_slot *slot)
{
    WISP__CHECK(wisp__map_is_writable(view));
    uint64_t vacated = wisp__map_vacated(table->map, view);
    WISP_STORE(t, slot->payload, vacated);
    wisp__step("map.vacated");
    adjust(&view.segment->occupied, -1);
    atomic_fetch_sub_explicit(&table->count, 1, memory_order_release); /* as in adjust */
    if (table->map->keying != WISP__KEYS_INT) /* an integer key keeps its slot: invariant 3 */
        trim_run(t, view, (uint32_t)(slot - view.segment->slots), vacated);
}

static bool is_dead(wisp_thread *t, const wisp_map *map, wisp__map_view view, uint32_t index)
{
    uint64_t payload = WISP_LOAD(view.segment->slots[index].payload);
    if (!payload || payload == wisp__map_vacated(map, view))
        return false;
    const void *value = wisp__map_value(t, map, payload);
    return !value || (map->is_stale && map->is_stale(value));
}

bool wisp__map_has_dead(wisp_thread *t, const wisp_map *map, wisp__map_view view)
{
    for (uint32_t i = 0; i < view.capacity; i++)
        if (is_dead(t, map, view, i))
            return true;
    return false;
}

void wisp__map_vacate_dead(wisp_thread *t, wisp__map_table *table, wisp__map_view view)
{
    for (uint32_t i = 0; i < view.capacity; i++)
        if (is_dead(t, table->map, view, i))
            wisp__map_vacate(t, table, view, &view.segment->slots[i]);
}

void wisp__map_copy(wisp_thread *t, const wisp_map *map, wisp__map_view from,
                    const wisp__map_view halves[2])
{
    WISP__CHECK(wisp__map_is_writable(from));
    uint64_t vacated = wisp__map_vacated(map, from);
    for (uint32_t i = 0; i < from.capacity; i++) {
        const wisp__map_slot *slot = &from.segment->slots[i];
        if (!slot->payload || slot->payload == vacated)
            continue;
        uint64_t hash = wisp__map_hash_of_word(map, slot->word);
        wisp__map_view to = halves[hash << from.depth >> 63];
        uint32_t at = wisp__map_home(to, hash);
        while (to.segment->slots[at].payload)
            at = wisp__map_after(to, at);
        to.segment->slots[at].word = slot->word;
        WISP_STORE(t, to.segment->slots[at].payload, slot->payload);
        adjust(&to.segment->used, 1);
        adjust(&to.segment->occupied, 1);
    }
}
