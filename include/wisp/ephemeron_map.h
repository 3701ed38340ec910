/* A concurrent map from objects to objects, for attaching data to objects that others own.
 *
 * Keys are compared by identity and held weakly. A value lives only while the map does and its key
 * is alive by other means, so it may refer to its own key, or to the map, without a leak. An entry
 * lasts until its key is freed: the key's dispose and finalize hooks can still look it up.
 *
 * The map is a managed object. Every call needs a scope, and each call on one key is atomic.
 * A NULL map or key is EINVAL to a call that can fail, and simply absent to the others. */
#ifndef WISP_EPHEMERON_MAP_H
#define WISP_EPHEMERON_MAP_H

#include <wisp/map.h>

WISP__BEGIN

typedef struct wisp_ephemeron_map wisp_ephemeron_map;
WISP_EXPORT_DECLARE(wisp_ephemeron_map);

/* Makes an empty map. With a type, each value must be of it or a subtype.
 * May park and block as wisp_new. Fails with ENOMEM. */
WISP__API wisp_ephemeron_map *wisp_ephemeron_map_new(wisp_thread *t,
                                                     const wisp_type *value_type_or_null);

/* The value of `key`, or NULL. Takes no lock, never parks or blocks, cannot fail. */
WISP__API void *wisp_ephemeron_map_get(wisp_thread *t, const wisp_ephemeron_map *map,
                                       const void *key);

/* Sets the value of `key`. May park and block as wisp_new. Fails, leaving the map as it was, with
 * ENOMEM, or EINVAL for a key or value that is not an object of this heap, or of the wrong type. */
WISP__API int wisp_ephemeron_map_put(wisp_thread *t, wisp_ephemeron_map *map, void *key,
                                     void *value);

/* Stores `value` if `key` is absent. Returns the winner: `value`, or what was there.
 * Parks, blocks and fails as wisp_ephemeron_map_put. */
WISP__API void *wisp_ephemeron_map_get_or_put(wisp_thread *t, wisp_ephemeron_map *map, void *key,
                                              void *value);

/* Removes `key`, and returns the value that it had, or NULL.
 * Never parks, may wait briefly for another writer, cannot fail. */
WISP__API void *wisp_ephemeron_map_remove(wisp_thread *t, wisp_ephemeron_map *map, const void *key);

/* The number of entries. Those of freed keys count until they are purged, soon after the
 * collection. Needs a scope (unchecked), never parks or blocks, cannot fail. */
WISP__API size_t wisp_ephemeron_map_count(wisp_thread *t, const wisp_ephemeron_map *map);

/* Gives the next key and value, or false at the end, with the guarantees of wisp_map_next. It skips
 * keys that are killed or await a finalizer. Needs a scope (unchecked), may park, cannot fail. */
WISP__API bool wisp_ephemeron_map_next(wisp_thread *t, const wisp_ephemeron_map *map,
                                       wisp_map_cursor *cursor, void **key, void **value);

WISP__END

#endif
