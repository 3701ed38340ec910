/* A map from a key's address to a pair, which is one ephemeron.
 *
 * The address, unlike the weak pointer, is still known while the key is killed or finalized. The
 * marker empties the pair of a dead key before the sweep, so a later object at that address finds
 * no value. It may do so beside the program, but only once weak pointers to the key give NULL.
 * Pairs never change otherwise: a store makes a new one. */
#include <errno.h>

#include "base/report.h"
#include "containers/map_layout.h"
#include "reflect/layout.h"

typedef struct wisp__map_pair {
    WISP_GUARDED(void *) key;
    WISP_GUARDED(void *) value;
    wisp_weak weak_key; /* dies before `key` is cleared, so iteration can skip dying keys */
} wisp__map_pair;

struct wisp_ephemeron_map {
    WISP_GUARDED(wisp_map *) pairs;
    const wisp_type *value_type;
};

static bool is_emptied(const void *pair)
{
    return !WISP_LOAD(((const wisp__map_pair *)pair)->key);
}

static int init_map(wisp_thread *t, void *self)
{
    wisp_map_options options = WISP_MAP_OPTIONS_INIT;
    options.keys = WISP_MAP_INT_KEYS;
    wisp_map *pairs = wisp_map_new(t, &options);
    if (!pairs)
        return ENOMEM;
    pairs->is_stale = is_emptied;
    WISP_STORE(t, ((wisp_ephemeron_map *)self)->pairs, pairs);
    return 0;
}

WISP_STATIC_TYPE(wisp__map_pair, WISP_FIELDS(WISP_WEAK(wisp__map_pair, weak_key)),
                 .trace = wisp__trace_leading_ephemeron, .guarded = true);
WISP_EXPORT_TYPE(wisp_ephemeron_map, WISP_FIELDS(WISP_REF(wisp_ephemeron_map, pairs, wisp_map)),
                 .init = init_map, .guarded = true);

wisp_ephemeron_map *wisp_ephemeron_map_new(wisp_thread *t, const wisp_type *value_type_or_null)
{
    wisp_ephemeron_map *map = WISP_NEW(t, wisp_ephemeron_map);
    if (map)
        map->value_type = value_type_or_null;
    return map;
}

/* Without tag bits, which every call that takes an object ignores. */
static wisp_key address_of(const void *key)
{
    return wisp_key_int((uintptr_t)key >> WISP__GRANULE_SHIFT);
}

static wisp_map *pairs_of(const wisp_ephemeron_map *map)
{
    return map ? map->pairs : NULL;
}

static void *value_of(const wisp__map_pair *pair)
{
    return pair ? WISP_LOAD(pair->value) : NULL;
}

static wisp__map_pair *new_pair(wisp_thread *t, const char *call, const wisp_ephemeron_map *map,
                                void *key, void *value)
{
    const wisp_type *type = wisp_type_of(t, value);
    if (!map) {
        wisp__fail(EINVAL, "%s: the map is NULL", call);
    } else if (!type || !wisp_type_of(t, key)) {
        wisp__fail(EINVAL, "%s: the %s is not an object of this heap", call,
                   type ? "key" : "value");
    } else if (map->value_type && !wisp_type_is_a(type, map->value_type)) {
        wisp__fail(EINVAL, "%s: the value is a %s, and the map holds %s", call, type->name,
                   map->value_type->name);
    } else {
        wisp__map_pair *pair = WISP_NEW(t, wisp__map_pair);
        if (pair) {
            WISP_STORE(t, pair->key, key);
            WISP_STORE(t, pair->value, value);
            WISP_STORE(t, pair->weak_key, wisp_weak_of(t, key));
        }
        return pair;
    }
    return NULL;
}

void *wisp_ephemeron_map_get(wisp_thread *t, const wisp_ephemeron_map *map, const void *key)
{
    return value_of(wisp_map_get(t, pairs_of(map), address_of(key)));
}

int wisp_ephemeron_map_put(wisp_thread *t, wisp_ephemeron_map *map, void *key, void *value)
{
    wisp__map_pair *pair = new_pair(t, __func__, map, key, value);
    if (!pair)
        return errno;
    int error = wisp_map_put(t, map->pairs, address_of(key), pair, NULL);
    WISP_KEEP(key); /* so that its address is not reused before the pair is stored */
    return error;
}

void *wisp_ephemeron_map_get_or_put(wisp_thread *t, wisp_ephemeron_map *map, void *key, void *value)
{
    wisp__map_pair *pair = new_pair(t, __func__, map, key, value);
    if (!pair)
        return NULL;
    wisp__map_pair *winner;
    while ((winner = wisp_map_get_or_put(t, map->pairs, address_of(key), pair)) &&
           is_emptied(winner))
        wisp_map_remove_if(t, map->pairs, address_of(key), winner);
    WISP_KEEP(key);
    return value_of(winner);
}

void *wisp_ephemeron_map_remove(wisp_thread *t, wisp_ephemeron_map *map, const void *key)
{
    return value_of(wisp_map_remove(t, pairs_of(map), address_of(key)));
}

size_t wisp_ephemeron_map_count(wisp_thread *t, const wisp_ephemeron_map *map)
{
    return wisp_map_count(t, pairs_of(map));
}

bool wisp_ephemeron_map_next(wisp_thread *t, const wisp_ephemeron_map *map, wisp_map_cursor *cursor,
                             void **key, void **value)
{
    wisp_map_entry entry;
    while (wisp_map_next(t, pairs_of(map), cursor, &entry)) {
        const wisp__map_pair *pair = entry.value;
        void *alive = wisp_weak_get(t, pair->weak_key);
        if (alive) {
            *key = alive;
            *value = value_of(pair);
            return true;
        }
    }
    return false;
}
