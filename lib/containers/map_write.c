/* Stores and removals. Each takes effect with one store under its segment's lock. One that reaches
 * a cleared table counts as having come just before the clear. */
#include <errno.h>

#include "base/report.h"
#include "containers/map_growth.h"
#include "containers/map_purge.h"
#include "containers/target.h"
#include "world/require.h"

typedef wisp__map_node wisp__map_weak_node;

WISP_STATIC_TYPE(wisp__map_node,
                 WISP_FIELDS(WISP_REF_ANY(wisp__map_node, traced),
                             WISP_FLEX_VALUES(wisp__map_node, key)),
                 .guarded = true);
WISP_STATIC_TYPE(wisp__map_weak_node, WISP_FIELDS(WISP_FLEX_VALUES(wisp__map_node, key)));

struct change {
    wisp_key key;
    void *value; /* NULL removes */
    bool conditional;
    const void *expected;
    void *found; /* the result: what the key had */
};

static wisp__map_node *new_node(wisp_thread *t, const wisp_map *map, wisp_key key, uint64_t cell)
{
    const wisp_type *type = map->values == WISP_MAP_WEAK ? WISP_TYPEOF(wisp__map_weak_node)
                                                         : WISP_TYPEOF(wisp__map_node);
    wisp__map_node *node = wisp_new(t, type, key.length + 1);
    if (node) {
        WISP_STORE(t, node->cell, cell);
        node->length = (uint32_t)key.length;
        wisp__bulk_copy(t, node->key, key.bytes, key.length);
    }
    return node;
}

/* Gives an occupied slot another cell, or vacates it for a zero one. */
static void overwrite(wisp_thread *t, wisp__map_table *table, wisp__map_view view,
                      wisp__map_slot *slot, uint64_t cell)
{
    if (!cell) {
        wisp__map_vacate(t, table, view, slot);
    } else if (table->map->keying == WISP__KEYS_COPIED) {
        wisp__map_node *node = wisp__map_pointer(slot->payload);
        WISP_STORE(t, node->cell, cell);
    } else {
        WISP_STORE(t, slot->payload, cell);
    }
}

/* The table for a store to go to, with its purger running. */
static wisp__map_table *ready_table(wisp_thread *t, wisp_map *map)
{
    wisp__map_table *table;
    while (!(table = WISP_LOAD(map->table)))
        if (wisp__map_add_table(t, map))
            return NULL;
    /* Relaxed: wisp__map_start_purger decides. */
    if (atomic_load_explicit(&table->needs_purger, memory_order_relaxed) &&
        wisp__map_start_purger(t, table))
        return NULL;
    return table;
}

/* Whenever it needs memory it unlocks, allocates and starts again. */
static int apply(wisp_thread *t, wisp_map *map, struct change *change)
{
    wisp_key key = change->key;
    /* A removal never parks. */
    uint64_t hash = change->value ? wisp__map_hash_or_park(t, map, key) : wisp__map_hash(map, key);
    uint64_t cell = (uintptr_t)change->value;
    if (cell && map->values == WISP_MAP_WEAK)
        cell = wisp_weak_of(t, change->value).bits;
    wisp__map_node *node = NULL;
    bool may_shrink = true;
    for (;;) {
        wisp__map_table *table = cell ? ready_table(t, map) : WISP_LOAD(map->table);
        if (!table)
            return cell ? ENOMEM : 0;
        wisp__map_view view = wisp__map_lock_segment(t, table, hash);
        wisp__map_place place = wisp__map_locate(t, table, view, key, hash);
        bool wanted = !change->conditional || place.value == change->expected;
        if (wanted && place.value) {
            overwrite(t, table, view, place.slot, cell);
        } else if (wanted && cell) {
            if (map->keying == WISP__KEYS_COPIED && !node) {
                wisp__object_lock_release(&view.segment->lock);
                node = new_node(t, map, key, cell);
                if (!node)
                    return ENOMEM;
                continue;
            }
            bool full = !place.slot->payload && wisp__map_is_full(view);
            if (full || (may_shrink && !wisp__map_is_small(view) && wisp__map_is_sparse(view))) {
                may_shrink = false;
                if (wisp__map_rebuild(t, table, view, hash) && full)
                    return ENOMEM;
                continue;
            }
            if (!wisp__map_occupy(t, table, view, place.slot, wisp__map_word_for(key, hash),
                                  node ? (uintptr_t)node : cell)) {
                wisp__object_lock_release(&view.segment->lock);
                wisp__map_drop_table(t, table);
                continue;
            }
        }
        wisp__object_lock_release(&view.segment->lock);
        if (!cell)
            wisp__map_note_removal(t, table, view);
        change->found = place.value;
        WISP_KEEP(change->value);
        return 0;
    }
}

static int check_store(wisp_thread *t, const char *call, const wisp_map *map, wisp_key key,
                       const void *value)
{
    if (!wisp__map_accepts(map, key)) {
        if (map->keying == WISP__KEYS_INT)
            return wisp__fail(EINVAL, "%s: the map has integer keys", call);
        if (!key.bytes)
            return wisp__fail(EINVAL, "%s: the map has byte-string keys", call);
        return wisp__fail(E2BIG, "%s: a key of %zu bytes is over the limit of %zu", call,
                          key.length, WISP_MAP_MAX_KEY_BYTES);
    }
    if (map->values == WISP_MAP_NO_VALUES && value != map)
        return wisp__fail(EINVAL, "%s: a set has no values: use wisp_map_add", call);
    const wisp_type *type = wisp_type_of(t, value);
    if (!type)
        return wisp__fail(EINVAL, "%s: the value is %s", call,
                          value ? "not an object of this heap" : "NULL");
    bool soft = map->values == WISP_MAP_SOFT || map->values == WISP_MAP_SOFT_CLASS;
    if (soft && !wisp__is_path_entry(type))
        return wisp__fail(EINVAL, "%s: the value is a %s, not the entry of a soft pointer", call,
                          type->name);
    if (!soft && map->value_type && type != map->value_type &&
        !wisp_type_is_a(type, map->value_type))
        return wisp__fail(EINVAL, "%s: the value is a %s, and the map holds %s", call, type->name,
                          map->value_type->name);
    if (map->key_of && !wisp__map_same_bytes(key, map->key_of(value)))
        return wisp__fail(EINVAL, "%s: the value holds another key", call);
    return 0;
}

static int store(wisp_thread *t, const char *call, wisp_map *map, struct change *change)
{
    wisp__require_scope(t, call);
    if (!map)
        return wisp__fail(EINVAL, "%s: the map is NULL", call);
    if (wisp__check_own(t, call, map))
        return EINVAL;
    int error = check_store(t, call, map, change->key, change->value);
    return error ? error : apply(t, map, change);
}

int wisp_map_put(wisp_thread *t, wisp_map *map, wisp_key key, void *value, void **old_or_null)
{
    struct change change = {.key = key, .value = value};
    int error = store(t, __func__, map, &change);
    if (!error && old_or_null)
        *old_or_null = change.found;
    return error;
}

void *wisp_map_get_or_put(wisp_thread *t, wisp_map *map, wisp_key key, void *value)
{
    struct change change = {.key = key, .value = value, .conditional = true};
    if (store(t, __func__, map, &change))
        return NULL;
    return change.found ? change.found : value;
}

int wisp_map_replace(wisp_thread *t, wisp_map *map, wisp_key key, const void *expected, void *value)
{
    struct change change = {.key = key, .value = value, .conditional = true, .expected = expected};
    int error = store(t, __func__, map, &change);
    if (!error && change.found != expected)
        return wisp__fail(ESRCH, "wisp_map_replace: the key does not have the expected value");
    return error;
}

int wisp_map_add(wisp_thread *t, wisp_map *set, wisp_key key)
{
    if (set && set->values != WISP_MAP_NO_VALUES)
        return wisp__fail(EINVAL, "wisp_map_add: the map is not a set");
    struct change change = {.key = key, .value = set, .conditional = true};
    int error = store(t, __func__, set, &change);
    if (!error && change.found)
        return wisp__fail(EEXIST, "wisp_map_add: the key is in the set");
    return error;
}

static void *take_out(wisp_thread *t, const char *call, wisp_map *map, struct change *change)
{
    wisp__require_own(t, call, map);
    if (map && wisp__map_accepts(map, change->key))
        (void)apply(t, map, change); /* without a value it cannot fail */
    return change->found;
}

void *wisp_map_remove(wisp_thread *t, wisp_map *map, wisp_key key)
{
    return take_out(t, __func__, map, &(struct change){.key = key});
}

bool wisp_map_remove_if(wisp_thread *t, wisp_map *map, wisp_key key, const void *expected)
{
    struct change change = {.key = key, .conditional = true, .expected = expected};
    return expected && take_out(t, __func__, map, &change) == expected;
}

void wisp_map_clear(wisp_thread *t, wisp_map *map)
{
    wisp__require_own(t, __func__, map);
    if (map)
        WISP_STORE(t, map->table, NULL);
}
