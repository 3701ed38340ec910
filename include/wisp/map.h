/* A concurrent hash map, itself a managed object: keep it in a root or a strong field.
 *
 * Keys are byte strings or 64-bit integers. Values are managed objects, never NULL, held strongly
 * or weakly. Any number of threads may read and write at once, and each call on one key is atomic.
 * Every call needs a scope unless it says otherwise. A NULL map, or a key of the other kind, is
 * EINVAL to a call that can fail, and simply absent to the others. */
#ifndef WISP_MAP_H
#define WISP_MAP_H

#include <string.h>

#include <wisp/config.h>
#include <wisp/type.h>

WISP__BEGIN

typedef struct wisp_map wisp_map;
WISP_EXPORT_DECLARE(wisp_map);

/* The longest byte-string key. */
#define WISP_MAP_MAX_KEY_BYTES ((size_t)1 << 30)

/* A key of either kind. Make one with the three functions below, which need no scope. */
typedef struct wisp_key {
    const void *bytes; /* NULL for an integer key */
    union {
        size_t length;
        uint64_t number;
    };
} wisp_key;

/* A key of any `length` bytes. They are read during the call that takes the key, and not later.
 * The makers of keys need no scope, never park or block, and cannot fail. */
WISP__INLINE wisp_key wisp_key_bytes(const void *bytes, size_t length)
{
    wisp_key key = {bytes || length ? bytes : "", {length}};
    return key;
}

/* The bytes of a C string, without its terminator. */
WISP__INLINE wisp_key wisp_key_text(const char *text)
{
    return wisp_key_bytes(text, strlen(text));
}

/* An integer key. */
WISP__INLINE wisp_key wisp_key_int(uint64_t number)
{
    wisp_key key = {NULL, {number}};
    return key;
}

typedef enum wisp_map_keys {
    WISP_MAP_BYTE_KEYS,
    WISP_MAP_INT_KEYS
} wisp_map_keys;

typedef enum wisp_map_values {
    WISP_MAP_STRONG,
    WISP_MAP_WEAK,      /* an entry is gone once its value is dead or killed */
    WISP_MAP_NO_VALUES, /* a set: where a call takes or gives a value, that is the map itself */
    WISP_MAP_SOFT,      /* strong; each value is the path object of a soft pointer */
    WISP_MAP_SOFT_CLASS /* the same, of a soft class pointer */
} wisp_map_values;

/* Gives the byte-string key that `value` holds, which must never change once it is in a map. It
 * runs on any thread that uses the map, at times under a lock, and may only read the value. */
typedef wisp_key wisp_map_key_fn(const void *value);

/* Start from WISP_MAP_OPTIONS_INIT: byte-string keys, and strong values of any type. */
typedef struct wisp_map_options {
    size_t size; /* set by WISP_MAP_OPTIONS_INIT, so that later versions can add fields */
    wisp_map_keys keys;
    wisp_map_values values;
    /* If set, a value must be of this type or a subtype. For soft values it is only recorded: it
     * is the type that the path should lead to. */
    const wisp_type *value_type;
    /* For values that hold their own byte-string key. The map then copies no keys, which saves an
     * object per entry and a cache miss per lookup. */
    wisp_map_key_fn *key_of;
} wisp_map_options;

#define WISP_MAP_OPTIONS_INIT WISP__SIZED_INIT(wisp_map_options)

/* Makes an empty map with a random hash seed of its own. May park and block as wisp_new.
 * Fails with ENOMEM, or EINVAL for bad options. */
WISP__API wisp_map *wisp_map_new(wisp_thread *t, const wisp_map_options *options_or_null);

/* ---- Reading: no lock, no allocation, no shared write. These never park or block, and cannot
 * fail. */

/* The value of `key`, or NULL. */
WISP__API void *wisp_map_get(wisp_thread *t, const wisp_map *map, wisp_key key);

/* Sets values[i] to the value of keys[i], or NULL, and returns how many it found. It is faster
 * than a loop because the cache misses overlap. Each lookup is atomic; the batch is not. */
WISP__API size_t wisp_map_get_many(wisp_thread *t, const wisp_map *map, const wisp_key *keys,
                                   size_t count, void **values);

/* Whether `key` is present. */
WISP__INLINE bool wisp_map_contains(wisp_thread *t, const wisp_map *map, wisp_key key)
{
    return wisp_map_get(t, map, key) != NULL;
}

/* The number of entries, in constant time. Dead weak entries count until they are purged. Needs a
 * scope (unchecked). */
WISP__API size_t wisp_map_count(wisp_thread *t, const wisp_map *map);

/* ---- Storing. These may park and block as wisp_new. They fail, leaving the map as it was, with
 * ENOMEM, with E2BIG for too long a key, or with EINVAL for a value that is NULL, of another heap,
 * of the wrong type, or whose key_of is not `key`. Storing a killed object in a weak map succeeds,
 * and leaves the key absent. */

/* Sets the value of `key`. On success *old_or_null is the value that it replaced, or NULL. */
WISP__API int wisp_map_put(wisp_thread *t, wisp_map *map, wisp_key key, void *value,
                           void **old_or_null);

/* Stores `value` if `key` is absent. Returns the winner: `value`, or what was there. */
WISP__API void *wisp_map_get_or_put(wisp_thread *t, wisp_map *map, wisp_key key, void *value);

/* Stores `value` if the value of `key` is `expected`, where NULL expects it to be absent.
 * Otherwise it fails with ESRCH. */
WISP__API int wisp_map_replace(wisp_thread *t, wisp_map *map, wisp_key key, const void *expected,
                               void *value);

/* Adds `key` to a set. Fails with EEXIST if it is there, and EINVAL if the map is not a set. */
WISP__API int wisp_map_add(wisp_thread *t, wisp_map *set, wisp_key key);

/* ---- Removing. These never allocate an object or park, and cannot fail. They may wait briefly for
 * another writer. Collections free the memory that removals leave spare. */

/* Removes `key`, and returns the value that it had, or NULL. */
WISP__API void *wisp_map_remove(wisp_thread *t, wisp_map *map, wisp_key key);

/* Removes `key` if its value is `expected`, and says whether it did. */
WISP__API bool wisp_map_remove_if(wisp_thread *t, wisp_map *map, wisp_key key,
                                  const void *expected);

/* Removes every entry, atomically and in constant time. */
WISP__API void wisp_map_clear(wisp_thread *t, wisp_map *map);

/* ---- Visiting. These take no lock, allocate nothing and cannot fail. They may park. They need a
 * scope (unchecked). */

/* An entry as it was at some moment of the call. The key's bytes are in a managed object, so they
 * last as a local does. A key that the map copied is followed by a zero byte. */
typedef struct wisp_map_entry {
    wisp_key key;
    void *value;
} wisp_map_entry;

/* Fills in up to `count` different entries, chosen at random, and returns how many: fewer only if
 * the map has no more. The choice is even enough for eviction, but not exactly uniform. A key that
 * is removed and put back during the call may come twice. If `entries` is not on the stack, it
 * keeps nothing alive once the thread next parks. */
WISP__API size_t wisp_map_sample(wisp_thread *t, const wisp_map *map, wisp_map_entry *entries,
                                 size_t count);

/* A place in one map: a plain value that holds nothing alive, and may be copied, dropped, or kept
 * outside a scope. Start from WISP_MAP_CURSOR_INIT, which is all zero. */
typedef struct wisp_map_cursor {
    uint64_t opaque[2];
} wisp_map_cursor;

/* clang-format off */
#define WISP_MAP_CURSOR_INIT {{0, 0}}
/* clang-format on */

/* Gives the next entry, or false at the end. Whatever happens to the map between calls, a key that
 * is present all along comes exactly once, and any other key at most once. */
WISP__API bool wisp_map_next(wisp_thread *t, const wisp_map *map, wisp_map_cursor *cursor,
                             wisp_map_entry *entry);

/* ---- Reflection. */

/* Fills in the options that `map` was made with. Needs a scope (unchecked), never parks or blocks.
 * Fails with EINVAL for a NULL map, or options that did not come from WISP_MAP_OPTIONS_INIT. */
WISP__API int wisp_map_describe(wisp_thread *t, const wisp_map *map, wisp_map_options *options);

/* Fills in the options of a map that suits `field`. Needs no scope, never parks or blocks. Fails
 * as wisp_map_describe, and with EINVAL for a field that the macros below did not make. */
WISP__API int wisp_map_describe_field(const wisp_field *field, wisp_map_options *options);

/* In the flags of a map field's `element`: the keys are integers. The element's kind is REF, WEAK,
 * SOFT or SOFT_CLASS, or BYTES of size zero for a set; its target is the value type. */
enum {
    WISP_FIELD_INT_KEYS = 0x100
};

#define WISP__MAP_KIND(values)                                                                     \
    ((values) == WISP_MAP_STRONG       ? WISP_KIND_REF                                             \
     : (values) == WISP_MAP_WEAK       ? WISP_KIND_WEAK                                            \
     : (values) == WISP_MAP_SOFT       ? WISP_KIND_SOFT                                            \
     : (values) == WISP_MAP_SOFT_CLASS ? WISP_KIND_SOFT_CLASS                                      \
                                       : WISP_KIND_BYTES)

#define WISP__MAP_FIELD(T, f, keys, values, value_type)                                            \
    WISP__ONE(                                                                                     \
        T, f, WISP__POINTS_TO(WISP__MEMBER(T, f), wisp_map), "a map field needs a wisp_map *",     \
        .kind = WISP_KIND_REF, .target = &wisp_typeof_wisp_map,                                    \
        .element = WISP__ADDRESS(                                                                  \
            wisp_field, .name = #f, .kind = WISP__MAP_KIND(values),                                \
            .flags = WISP__FLAG_IF((keys) == WISP_MAP_INT_KEYS, WISP_FIELD_INT_KEYS),              \
            .size = (values) == WISP_MAP_NO_VALUES ? 0 : 8, .count = 1, .target = (value_type)))

/* For WISP_FIELDS: a strong pointer to a map, as in
 * WISP_MAP(Server, rooms, WISP_MAP_BYTE_KEYS, WISP_MAP_STRONG, Room). */
#define WISP_MAP(T, f, keys, values, Target)                                                       \
    WISP__MAP_FIELD(T, f, keys, values, &wisp_typeof_##Target)

/* As WISP_MAP, with values of any type. */
#define WISP_MAP_ANY(T, f, keys, values) WISP__MAP_FIELD(T, f, keys, values, NULL)

/* A strong pointer to a set. */
#define WISP_SET(T, f, keys) WISP__MAP_FIELD(T, f, keys, WISP_MAP_NO_VALUES, NULL)

WISP__END

#endif
