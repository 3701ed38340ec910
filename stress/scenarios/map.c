/* Workers share a map of each layout, and an ephemeron map. A key has one owner, who alone writes
 * it and so knows what it must hold. Everybody reads, samples and iterates. */
#include "stress/stress.h"

enum {
    MAPS = 6, /* three kinds of key, strong and then weak */
    KEYS = 8192,
    PINNED = 64, /* the first keys are replaced, but never absent */
    PHASE_STEPS = 4096
};

typedef struct MapValue {
    stress_canary canary;
    uint32_t key;
    WISP_GUARDED(struct MapValue *) about; /* for a value in the ephemeron map: its key */
} MapValue;

typedef struct MapSet {
    wisp_map *maps[MAPS];
    wisp_ephemeron_map *notes;
    MapValue *held[MAPS * KEYS]; /* what each key must give */
} MapSet;

WISP_STATIC_TYPE(MapValue, WISP_FIELDS(WISP_REF(MapValue, about, MapValue)), .guarded = true);
WISP_STATIC_TYPE(MapSet, WISP_FIELDS(WISP_REFS(MapSet, maps, wisp_map),
                                     WISP_REF(MapSet, notes, wisp_ephemeron_map),
                                     WISP_REFS(MapSet, held, MapValue)));

static MapSet *set;
static wisp_root *root;
static atomic_uint finished_scans;

/* The main thread iterates over each map in turn, a little in each scope. */
static struct {
    unsigned map;
    wisp_map_cursor cursor;
    bool seen[KEYS];
} scan;

static bool is_weak(unsigned map)
{
    return map >= MAPS / 2;
}

static wisp_key key_in(unsigned map, const uint32_t *key)
{
    return map % 3 == 0 ? wisp_key_int(*key) : wisp_key_bytes(key, sizeof *key);
}

static wisp_key key_of_value(const void *value)
{
    return key_in(1, &((const MapValue *)value)->key);
}

static MapValue *new_value(stress_worker *w, uint32_t key)
{
    MapValue *value = STRESS_NEW(w, MapValue);
    value->key = key;
    MapValue *note = STRESS_NEW(w, MapValue);
    WISP_STORE(w->t, note->about, value);
    STRESS_CHECK(wisp_ephemeron_map_get_or_put(w->t, set->notes, value, note) == note,
                 "a new object already had a note");
    return value;
}

static void check_value(wisp_thread *t, const MapValue *value, uint32_t key)
{
    stress_check_alive(t, value);
    STRESS_CHECK(value->key == key, "key %u gave the value of key %u", key, value->key);
    const MapValue *note = wisp_ephemeron_map_get(t, set->notes, value);
    STRESS_CHECK(note && note->about == value, "a live key lost its note");
    stress_check_alive(t, note);
}

static uint32_t check_entry(wisp_thread *t, const wisp_map_entry *entry)
{
    uint32_t key = (uint32_t)entry->key.number;
    if (entry->key.bytes)
        memcpy(&key, entry->key.bytes, sizeof key);
    check_value(t, entry->value, key);
    return key;
}

static void setup(stress_worker *w)
{
    wisp_enter(w->t);
    set = STRESS_NEED(WISP_NEW(w->t, MapSet));
    root = STRESS_NEED(wisp_root_new(w->t, set));
    set->notes = STRESS_NEED(wisp_ephemeron_map_new(w->t, WISP_TYPEOF(MapValue)));
    for (unsigned map = 0; map < MAPS; map++) {
        wisp_map_options options = WISP_MAP_OPTIONS_INIT;
        options.keys = map % 3 == 0 ? WISP_MAP_INT_KEYS : WISP_MAP_BYTE_KEYS;
        options.key_of = map % 3 == 2 ? key_of_value : NULL;
        options.values = is_weak(map) ? WISP_MAP_WEAK : WISP_MAP_STRONG;
        set->maps[map] = STRESS_NEED(wisp_map_new(w->t, &options));
        for (uint32_t key = 0; key < PINNED; key++)
            set->held[map * KEYS + key] = STRESS_NEED(
                wisp_map_get_or_put(w->t, set->maps[map], key_in(map, &key), new_value(w, key)));
    }
    wisp_leave(w->t);
}

/* Phases of mostly storing and mostly removing make the maps grow and shrink. */
static void write_own_key(stress_worker *w, unsigned map)
{
    uint32_t key = stress_below(w, KEYS / w->threads) * w->threads + w->index;
    wisp_map *target = set->maps[map];
    MapValue **held = &set->held[map * KEYS + key];
    MapValue *old = WISP_LOAD(*held);
    bool filling = w->steps * w->threads / PHASE_STEPS % 2 == 0;
    if (key < PINNED || stress_one_in(w, 16) != filling) {
        MapValue *value = new_value(w, key);
        STRESS_CHECK(wisp_map_replace(w->t, target, key_in(map, &key), old, value) == 0,
                     "key %u of map %u: %s", key, map, wisp_last_error());
        WISP_STORE(w->t, *held, value);
        return;
    }
    if (is_weak(map) && stress_one_in(w, 2))
        wisp_kill(w->t, old);
    else
        STRESS_CHECK(wisp_map_remove(w->t, target, key_in(map, &key)) == old,
                     "key %u of map %u lost its value", key, map);
    WISP_STORE(w->t, *held, NULL);
}

static void read_some(stress_worker *w, unsigned map)
{
    uint32_t numbers[8];
    wisp_key keys[COUNT_OF(numbers)];
    void *values[COUNT_OF(numbers)];
    for (size_t i = 0; i < COUNT_OF(numbers); i++) {
        numbers[i] = stress_below(w, i % 2 ? KEYS : PINNED);
        keys[i] = key_in(map, &numbers[i]);
    }
    wisp_map_get_many(w->t, set->maps[map], keys, COUNT_OF(keys), values);
    values[0] = wisp_map_get(w->t, set->maps[map], keys[0]);
    for (size_t i = 0; i < COUNT_OF(numbers); i++) {
        STRESS_CHECK(values[i] || numbers[i] >= PINNED, "a reader missed key %u", numbers[i]);
        if (values[i])
            check_value(w->t, values[i], numbers[i]);
    }
    wisp_map_entry sample[3];
    STRESS_CHECK(wisp_map_sample(w->t, set->maps[map], sample, 3) == 3, "a sample is short");
    for (size_t i = 0; i < COUNT_OF(sample); i++)
        check_entry(w->t, &sample[i]);
}

static void step(stress_worker *w)
{
    wisp_enter(w->t);
    for (unsigned i = 0; i < 6 * MAPS; i++)
        write_own_key(w, i % MAPS);
    read_some(w, stress_below(w, MAPS));
    wisp_leave(w->t);
}

static void tick(stress_worker *w)
{
    wisp_map_entry entry;
    wisp_enter(w->t);
    for (int i = 0; i < 2000; i++) {
        if (wisp_map_next(w->t, set->maps[scan.map], &scan.cursor, &entry)) {
            uint32_t key = check_entry(w->t, &entry);
            STRESS_CHECK(!scan.seen[key], "iteration gave key %u twice", key);
            scan.seen[key] = true;
            continue;
        }
        for (uint32_t key = 0; key < PINNED; key++)
            STRESS_CHECK(scan.seen[key], "iteration missed key %u", key);
        memset(&scan, 0, sizeof scan);
        scan.map = ++finished_scans % MAPS;
    }
    wisp_leave(w->t);
}

static bool has_shown_enough(void)
{
    return finished_scans >= MAPS;
}

static void finish(stress_worker *w)
{
    /* The first round drops the retired segments, which a purge in flight can still hold. */
    for (int round = 0; round < 2; round++) {
        stress_collect(w->t);
        STRESS_CHECK(wisp_await_finalizers(w->t) == 0, "%s", wisp_last_error());
    }
    wisp_enter(w->t);
    size_t total = 0;
    for (unsigned map = 0; map < MAPS; map++) {
        size_t present = 0;
        for (uint32_t key = 0; key < KEYS; key++) {
            const MapValue *held = set->held[map * KEYS + key];
            STRESS_CHECK(wisp_map_get(w->t, set->maps[map], key_in(map, &key)) == held,
                         "key %u of map %u has the wrong value", key, map);
            present += held != NULL;
        }
        size_t count = wisp_map_count(w->t, set->maps[map]);
        STRESS_CHECK(count == present, "map %u counts %zu of %zu entries", map, count, present);
        total += present;
    }
    size_t notes = wisp_ephemeron_map_count(w->t, set->notes);
    STRESS_CHECK(notes == total, "%zu notes are left for %zu live keys", notes, total);
    wisp_leave(w->t);
    wisp_root_free(root);
}

STRESS_SCENARIO(.name = "map", .summary = "maps grow, shrink and purge under readers and cursors",
                .setup = setup, .step = step, .tick = tick, .has_shown_enough = has_shown_enough,
                .finish = finish);
