/* How a map lies in memory, and how to read it without a lock.
 *
 * A map is an extendible hash table: map -> table -> directory -> segment. The top bits of a hash
 * pick a directory entry, and the next bits a home slot in that segment, which is probed linearly.
 * So slots are nearly in hash order, and a cursor is just a hash. All parts are managed objects:
 * one that a reader still holds stays valid after it has been replaced.
 *
 * Invariants
 * 1. A segment is written under its lock, and the directory under the table's, taken second.
 * 2. A slot is empty, occupied or vacated. No empty slot lies between an entry and its home, an
 *    entry never moves within a segment, and a segment always has an empty slot.
 * 3. A slot's word is written before its payload. With integer keys the word is the key, and never
 *    changes. With byte keys it is the hash and may, so readers check the payload's own key.
 * 4. Growth copies a segment to one or two successors, retires it, then points the directory at
 *    them. A retired segment's slots never change. A writer that meets one finishes the directory
 *    update and starts again; it never reaches a successor except through the directory.
 * 5. Every count rises before its slot is filled and falls after it is vacated. With 3 and 4, a
 *    writer that vanishes at any instruction, as in fork, leaves a valid map.
 * 6. Once the directory is updated, a retired segment forgets its successors. Otherwise one stale
 *    stack word that names it would keep every later segment alive.
 * 7. A table is closed by a CAS on its count, and only from zero. By 5 it is empty then, and stays
 *    so: a store that finds the count closed takes the table off its map, and starts again.
 *
 * models/map_growth.pml checks the protocol of growth. */
#ifndef WISP_CONTAINERS_MAP_LAYOUT_H
#define WISP_CONTAINERS_MAP_LAYOUT_H

#include <stdatomic.h>

#include <wisp.h>

#include "base/object_lock.h"
#include "containers/bulk.h"
#include "containers/siphash.h"

/* The payload is zero when empty. Otherwise it is a cell, or with copied keys a wisp__map_node
 * that has one. A cell is the value's address, or in a weak map its weak pointer. */
typedef struct wisp__map_slot {
    uint64_t word;
    union {
        WISP_GUARDED(uint64_t) payload;
        WISP_GUARDED(void *) traced;
    };
} wisp__map_slot;

typedef struct wisp__map_node {
    union {
        WISP_GUARDED(uint64_t) cell;
        WISP_GUARDED(void *) traced;
    };
    uint32_t length;
    char key[];
} wisp__map_node;

typedef struct wisp__map_segment {
    wisp__object_lock lock;
    _Atomic uint32_t used;     /* slots that are not empty */
    _Atomic uint32_t occupied; /* at most `used` */
    uint16_t capacity, depth;
    /* Its successors for the lower and the upper half of its hashes, which may be one segment.
     * Setting `lower` retires it. Both point to this segment once it has forgotten them. */
    WISP_GUARDED(struct wisp__map_segment *) lower;
    WISP_GUARDED(struct wisp__map_segment *) upper;
    wisp__map_slot slots[];
} wisp__map_segment;

typedef struct wisp__map_directory {
    uint32_t depth;
    uint32_t length;                /* 2^depth */
    WISP_GUARDED(void *) entries[]; /* each a packed wisp__map_view */
} wisp__map_directory;

/* All that wisp_map_clear drops. What writers change is off the readers' cache line. */
typedef struct wisp__map_table {
    _Alignas(64) WISP_GUARDED(wisp__map_directory *) directory;
    WISP_GUARDED(wisp_map *) map;
    atomic_bool needs_purger;
    _Alignas(64) atomic_size_t count;
    wisp__object_lock lock;
    atomic_bool is_to_shrink; /* an errand will do that */
} wisp__map_table;

/* A flag in a table's count, whose other bits then mean nothing. */
#define WISP__MAP_CLOSED (SIZE_MAX / 2 + 1)

enum wisp__map_keying {
    WISP__KEYS_COPIED,
    WISP__KEYS_IN_VALUES,
    WISP__KEYS_INT
};

/* Only `table` changes once the map is shared. */
struct wisp_map {
    WISP_GUARDED(wisp__map_table *) table; /* NULL until the first store, or once emptied */
    struct wisp__sip_key seed;
    enum wisp__map_keying keying;
    wisp_map_values values;
    wisp_map_key_fn *key_of;
    const wisp_type *value_type;
    bool (*is_stale)(const void *value); /* optional: such an entry is purged like a dead one */
};

/* A segment with its geometry. A directory entry holds all three, the geometry in the pointer's tag
 * bits. So one store changes it, and readers are spared the cache miss on the segment's header. */
typedef struct wisp__map_view {
    wisp__map_segment *segment;
    uint32_t capacity;
    uint32_t depth; /* how many top bits its hashes share */
} wisp__map_view;

/* Segments take a power of two of bytes, header included, so that they fill their pages. */
enum {
    WISP__MAP_MIN_SEGMENT_BYTES = 128,
    WISP__MAP_MAX_SEGMENT_BYTES = 16384
};

/* The tag of a directory entry. Hashes spread so evenly that a segment is nearly always as deep as
 * the directory, or one level less. */
enum {
    WISP__MAP_TAG_DOUBLINGS = 7, /* of the least size */
    WISP__MAP_TAG_SHALLOWER = 8,
    WISP__MAP_TAG_BITS = 15,
    /* For any other depth. A shallower segment of the least size gives up its tag for this. */
    WISP__MAP_TAG_SEE_HEADER = WISP__MAP_TAG_SHALLOWER
};

_Static_assert(WISP__MAP_MIN_SEGMENT_BYTES << WISP__MAP_TAG_DOUBLINGS ==
                       WISP__MAP_MAX_SEGMENT_BYTES &&
                   WISP__MAP_TAG_BITS < 1 << WISP__GRANULE_SHIFT,
               "every size must fit the tag, and the tag the bits that the marker ignores");

#ifdef WISP_TESTING
/* Hash bits that tests clear to force collisions. */
extern uint64_t wisp__test_map_ignored_bits;
#else
static const uint64_t wisp__test_map_ignored_bits = 0;
#endif

WISP__INLINE void *wisp__map_pointer(uint64_t bits)
{
    return wisp__materialize((void *)(uintptr_t)bits);
}

WISP__INLINE uint32_t wisp__map_capacity_of(size_t segment_bytes)
{
    return (uint32_t)((segment_bytes - sizeof(wisp__map_segment)) / sizeof(wisp__map_slot));
}

WISP__INLINE wisp__map_view wisp__map_view_from_header(wisp__map_segment *segment)
{
    return (wisp__map_view){segment, segment->capacity, segment->depth};
}

WISP__INLINE void *wisp__map_pack(wisp__map_view view, uint32_t directory_depth)
{
    size_t bytes = sizeof(wisp__map_segment) + view.capacity * sizeof(wisp__map_slot);
    size_t doublings = (size_t)__builtin_ctzl(bytes / WISP__MAP_MIN_SEGMENT_BYTES);
    size_t levels = directory_depth - view.depth;
    return (char *)view.segment +
           (levels > 1 ? WISP__MAP_TAG_SEE_HEADER : levels * WISP__MAP_TAG_SHALLOWER + doublings);
}

WISP__INLINE wisp__map_view wisp__map_unpack(const void *entry, uint32_t directory_depth)
{
    uint32_t tag = (uintptr_t)entry & WISP__MAP_TAG_BITS;
    wisp__map_segment *segment = wisp__map_pointer((uintptr_t)entry - tag);
    if (WISP__UNLIKELY(tag == WISP__MAP_TAG_SEE_HEADER))
        return wisp__map_view_from_header(segment);
    size_t bytes = (size_t)WISP__MAP_MIN_SEGMENT_BYTES << (tag & WISP__MAP_TAG_DOUBLINGS);
    return (wisp__map_view){segment, wisp__map_capacity_of(bytes),
                            directory_depth - tag / WISP__MAP_TAG_SHALLOWER};
}

WISP__INLINE size_t wisp__map_prefix(uint64_t hash, uint32_t depth)
{
    return hash >> 1 >> (63 - depth);
}

/* Both loads pair with the stores in map_growth.c, so the segment is seen as it was built. */
WISP__INLINE wisp__map_view wisp__map_view_of(const wisp__map_table *table, uint64_t hash)
{
    const wisp__map_directory *directory = WISP_LOAD(table->directory);
    return wisp__map_unpack(WISP_LOAD(directory->entries[wisp__map_prefix(hash, directory->depth)]),
                            directory->depth);
}

/* The greatest hash in the segment that has `hash`. */
WISP__INLINE uint64_t wisp__map_last_hash(wisp__map_view view, uint64_t hash)
{
    return hash | UINT64_MAX >> view.depth;
}

WISP__INLINE uint32_t wisp__map_home(wisp__map_view view, uint64_t hash)
{
    return (uint32_t)((hash << view.depth >> 32) * view.capacity >> 32);
}

WISP__INLINE uint32_t wisp__map_after(wisp__map_view view, uint32_t index)
{
    return index + 1 == view.capacity ? 0 : index + 1;
}

/* A probe that starts late in a cache line often goes on into the next. */
WISP__INLINE void wisp__map_prefetch_run(const wisp__map_slot *home)
{
    __builtin_prefetch(wisp__map_pointer((uintptr_t)home + 2 * sizeof *home));
}

WISP__INLINE bool wisp__map_traces_payloads(const wisp_map *map)
{
    return map->values != WISP_MAP_WEAK || map->keying == WISP__KEYS_COPIED;
}

WISP__INLINE bool wisp__map_entries_can_die(const wisp_map *map)
{
    return map->values == WISP_MAP_WEAK || map->is_stale;
}

/* The payload of a vacated slot: a pointer that is safe to trace and never a value, or else a weak
 * pointer without a serial. */
WISP__INLINE uint64_t wisp__map_vacated(const wisp_map *map, wisp__map_view view)
{
    return wisp__map_traces_payloads(map) ? (uintptr_t)view.segment : 1;
}

WISP__INLINE bool wisp__map_accepts(const wisp_map *map, wisp_key key)
{
    if (map->keying == WISP__KEYS_INT)
        return !key.bytes;
    return key.bytes && key.length <= WISP_MAP_MAX_KEY_BYTES;
}

WISP__INLINE uint64_t wisp__map_hash(const wisp_map *map, wisp_key key)
{
    uint64_t hash = key.bytes ? wisp__siphash(map->seed, key.bytes, key.length)
                              : wisp__siphash_word(map->seed, key.number);
    return hash & ~wisp__test_map_ignored_bits;
}

/* The same, for a call that may park. */
WISP__INLINE uint64_t wisp__map_hash_or_park(wisp_thread *t, const wisp_map *map, wisp_key key)
{
    bool in_bulk = wisp__bulk_begin(t, key.bytes ? key.length : 0);
    uint64_t hash = wisp__map_hash(map, key);
    wisp__bulk_end(t, in_bulk);
    return hash;
}

/* Relaxed: the acquire load of the payload comes first. */
WISP__INLINE uint64_t wisp__map_word(const wisp__map_slot *slot)
{
    return __atomic_load_n(&slot->word, __ATOMIC_RELAXED);
}

WISP__INLINE uint64_t wisp__map_word_for(wisp_key key, uint64_t hash)
{
    return key.bytes ? hash : key.number;
}

WISP__INLINE uint64_t wisp__map_hash_of_word(const wisp_map *map, uint64_t word)
{
    return map->keying == WISP__KEYS_INT ? wisp__map_hash(map, wisp_key_int(word)) : word;
}

/* The value of an occupied slot, or NULL if it is dead. */
WISP__INLINE void *wisp__map_value(wisp_thread *t, const wisp_map *map, uint64_t payload)
{
    uint64_t cell = payload;
    if (map->keying == WISP__KEYS_COPIED) {
        const wisp__map_node *node = wisp__map_pointer(payload);
        cell = WISP_LOAD(node->cell);
    }
    return map->values == WISP_MAP_WEAK ? wisp_weak_get(t, (wisp_weak){cell})
                                        : wisp__map_pointer(cell);
}

/* The key of an occupied slot whose value is not dead. */
WISP__INLINE wisp_key wisp__map_key(const wisp_map *map, uint64_t word, uint64_t payload,
                                    const void *value)
{
    if (map->keying == WISP__KEYS_INT)
        return wisp_key_int(word);
    if (map->keying == WISP__KEYS_IN_VALUES)
        return map->key_of(value);
    const wisp__map_node *node = wisp__map_pointer(payload);
    return (wisp_key){node->key, {node->length}};
}

WISP__INLINE bool wisp__map_same_bytes(wisp_key a, wisp_key b)
{
    return a.length == b.length && b.bytes &&
           (a.bytes == b.bytes || memcmp(a.bytes, b.bytes, a.length) == 0);
}

/* The value of `key` in its segment, or NULL. */
WISP__INLINE void *wisp__map_find(wisp_thread *t, const wisp_map *map, wisp__map_view view,
                                  wisp_key key, uint64_t hash)
{
    uint64_t word = wisp__map_word_for(key, hash);
    for (uint32_t i = wisp__map_home(view, hash);; i = wisp__map_after(view, i)) {
        const wisp__map_slot *slot = &view.segment->slots[i];
        /* Pairs with the writer's store: the word, and the node or value, are seen complete. */
        uint64_t payload = WISP_LOAD(slot->payload);
        if (!payload)
            return NULL;
        if (wisp__map_word(slot) != word || payload == wisp__map_vacated(map, view))
            continue;
        void *value = wisp__map_value(t, map, payload);
        if (!key.bytes ||
            (value && wisp__map_same_bytes(key, wisp__map_key(map, word, payload, value))))
            return value;
    }
}

/* Unpredictable bits, without a system call each time. */
uint64_t wisp__map_random(void);

#endif
