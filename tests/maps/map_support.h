/* For the tests of maps: values that know their key, and each layout that a map can have. */
#ifndef WISP_TESTS_MAP_SUPPORT_H
#define WISP_TESTS_MAP_SUPPORT_H

#include "../support.h"

typedef struct Item {
    uint64_t id;
    uint64_t version;
    char name[24];
} Item;

WISP_STATIC_TYPE(Item);

/* Keeps items alive for weak maps. */
typedef struct Shelf {
    size_t count;
    Item *items[];
} Shelf;

WISP_STATIC_TYPE(Shelf, WISP_FIELDS(WISP_FLEX_REFS(Shelf, items, Item)));

typedef struct layout {
    bool int_keys;
    bool key_in_value;
    bool weak;
} layout;

static const layout layouts[] = {{true, false, false}, {false, false, false}, {false, true, false},
                                 {true, false, true},  {false, false, true},  {false, true, true}};

static const layout *const weak_layouts = layouts + 3;
static const layout *const layouts_end = layouts + COUNT_OF(layouts);

static inline wisp_key name_of(const void *item)
{
    return wisp_key_text(((const Item *)item)->name);
}

static inline wisp_key key_of(const layout *shape, const Item *item)
{
    return shape->int_keys ? wisp_key_int(item->id) : name_of(item);
}

/* An item outside the heap, whose key is that of `id`. Zero has the empty name. */
static inline Item probe_for(uint64_t id)
{
    Item probe = {.id = id};
    for (char *at = probe.name; id; id /= 7)
        *at++ = (char)('a' + id % 7);
    return probe;
}

static inline Item *new_item(wisp_thread *t, uint64_t id)
{
    Item *item = WISP_NEW(t, Item);
    REQUIRE(item);
    *item = probe_for(id);
    return item;
}

/* A map and a shelf, both rooted. */
typedef struct fixture {
    const layout *shape;
    wisp_map *map;
    Shelf *shelf;
    wisp_root *roots[2];
} fixture;

/* Opens a scope too. */
static inline fixture open_fixture(wisp_thread *t, const layout *shape, size_t shelved)
{
    wisp_map_options options = WISP_MAP_OPTIONS_INIT;
    options.keys = shape->int_keys ? WISP_MAP_INT_KEYS : WISP_MAP_BYTE_KEYS;
    options.values = shape->weak ? WISP_MAP_WEAK : WISP_MAP_STRONG;
    options.key_of = shape->key_in_value ? name_of : NULL;
    wisp_enter(t);
    fixture f = {shape, wisp_map_new(t, &options), WISP_NEW_FLEX(t, Shelf, shelved), {NULL}};
    f.roots[0] = wisp_root_new(t, f.map);
    f.roots[1] = wisp_root_new(t, f.shelf);
    REQUIRE(f.map && f.shelf && f.roots[0] && f.roots[1]);
    return f;
}

static inline void close_fixture(wisp_thread *t, const fixture *f)
{
    wisp_leave(t);
    wisp_root_free(f->roots[0]);
    wisp_root_free(f->roots[1]);
}

static inline Item *get_id(wisp_thread *t, const fixture *f, uint64_t id)
{
    Item probe = probe_for(id);
    return wisp_map_get(t, f->map, key_of(f->shape, &probe));
}

static inline Item *remove_id(wisp_thread *t, const fixture *f, uint64_t id)
{
    Item probe = probe_for(id);
    return wisp_map_remove(t, f->map, key_of(f->shape, &probe));
}

/* Shelves and stores new items with ids in [from, to). */
static inline void put_ids(wisp_thread *t, const fixture *f, uint64_t from, uint64_t to)
{
    for (uint64_t id = from; id < to; id++) {
        Item *item = new_item(t, id);
        WISP_STORE(t, f->shelf->items[id], item);
        CHECK_EQ(wisp_map_put(t, f->map, key_of(f->shape, item), item, NULL), 0);
    }
}

static inline size_t count_by_iterating(wisp_thread *t, const wisp_map *map)
{
    size_t count = 0;
    wisp_map_entry entry;
    for (wisp_map_cursor cursor = WISP_MAP_CURSOR_INIT; wisp_map_next(t, map, &cursor, &entry);)
        count++;
    return count;
}

/* From inside one scope: an exact collection, and the purge that follows it. */
static inline void collect_and_purge(wisp_thread *t)
{
    wisp_leave(t);
    CHECK_EQ(wisp_await_finalizers(t), 0);
    CHECK_EQ(wisp_collect(t), 0);
    CHECK_EQ(wisp_await_finalizers(t), 0);
    wisp_enter(t);
}

#endif
