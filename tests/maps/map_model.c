/* Maps of every layout against a plain array, and iteration and sampling, on one thread. */
#include "containers/map_layout.h"
#include "map_support.h"

enum {
    MAX_IDS = 4000
};

static wisp_thread *t;
static uint64_t seed;

/* The model is the shelf: items[id] is what the map should give. */
static void check_whole(const fixture *f, size_t ids)
{
    bool seen[MAX_IDS] = {false};
    wisp_map_entry entry;
    for (wisp_map_cursor at = WISP_MAP_CURSOR_INIT; wisp_map_next(t, f->map, &at, &entry);) {
        const Item *item = entry.value;
        CHECK(item == f->shelf->items[item->id] && !seen[item->id]);
        CHECK(wisp_map_get(t, f->map, entry.key) == item);
        seen[item->id] = true;
    }
    size_t present = 0;
    for (size_t id = 0; id < ids; id++) {
        CHECK_EQ(seen[id], f->shelf->items[id] != NULL);
        present += seen[id];
    }
    if (f->shape->weak)
        collect_and_purge(t);
    CHECK_EQ(wisp_map_count(t, f->map), present);
}

static void check_batch(const fixture *f, size_t ids)
{
    Item probes[37];
    wisp_key keys[COUNT_OF(probes)];
    void *values[COUNT_OF(probes)];
    size_t present = 0;
    for (size_t i = 0; i < COUNT_OF(probes); i++) {
        probes[i] = probe_for(tap_random(&seed) % ids);
        keys[i] = key_of(f->shape, &probes[i]);
        present += f->shelf->items[probes[i].id] != NULL;
    }
    CHECK_EQ(wisp_map_get_many(t, f->map, keys, COUNT_OF(keys), values), present);
    for (size_t i = 0; i < COUNT_OF(probes); i++)
        CHECK(values[i] == f->shelf->items[probes[i].id]);
}

static void store_somehow(const fixture *f, Item *item, Item **model)
{
    wisp_key key = key_of(f->shape, item);
    void *old = item;
    switch (tap_random(&seed) % 4) {
    case 0:
        CHECK_EQ(wisp_map_put(t, f->map, key, item, &old), 0);
        CHECK(old == *model);
        *model = item;
        break;
    case 1:
        *model = *model ? *model : item;
        CHECK(wisp_map_get_or_put(t, f->map, key, item) == *model);
        break;
    case 2:
        CHECK_EQ(wisp_map_replace(t, f->map, key, *model, item), 0);
        *model = item;
        break;
    default:
        CHECK_EQ(wisp_map_replace(t, f->map, key, *model ? NULL : item, item), ESRCH);
        CHECK(!wisp_map_remove_if(t, f->map, key, item));
    }
}

static void remove_somehow(const fixture *f, wisp_key key, Item **model)
{
    uint64_t how = tap_random(&seed) % 3;
    if (how == 0 && f->shape->weak)
        wisp_kill(t, *model);
    else if (how == 1)
        CHECK_EQ(wisp_map_remove_if(t, f->map, key, *model), *model != NULL);
    else
        CHECK(wisp_map_remove(t, f->map, key) == *model);
    *model = NULL;
}

/* Phases fill and drain the map, so that segments grow, split, shrink and are rebuilt. */
static void run_model(const layout *shape, size_t ids)
{
    static const uint64_t store_percents[] = {90, 50, 1, 70, 60};
    fixture f = open_fixture(t, shape, ids);
    for (size_t phase = 0; phase < COUNT_OF(store_percents); phase++) {
        for (size_t step = 0; step < ids * 4; step++) {
            Item *item = new_item(t, tap_random(&seed) % ids);
            Item **model = &f.shelf->items[item->id];
            if (tap_random(&seed) % 100 < store_percents[phase])
                store_somehow(&f, item, model);
            else
                remove_somehow(&f, key_of(shape, item), model);
            CHECK(get_id(t, &f, item->id) == *model);
        }
        check_whole(&f, ids);
        check_batch(&f, ids);
        if (phase == 3) {
            wisp_map_clear(t, f.map);
            memset((void *)f.shelf->items, 0, ids * sizeof(Item *));
            check_whole(&f, ids);
            check_batch(&f, ids);
        }
    }
    close_fixture(t, &f);
}

static void maps_follow_the_model(void)
{
    for (const layout *shape = layouts; shape < layouts_end; shape++) {
        run_model(shape, 9);
        run_model(shape, MAX_IDS);
    }
}

static void keys_with_equal_hashes_follow_the_model(void)
{
    wisp__test_map_ignored_bits = UINT64_MAX >> 4;
    for (const layout *shape = layouts; shape < layouts_end; shape++)
        run_model(shape, 150);
    wisp__test_map_ignored_bits = 0;
}

static void a_cursor_survives_scopes_growth_and_collections(void)
{
    enum {
        STAYING = 500,
        PASSING = 8000
    };
    for (const layout *shape = layouts; shape < layouts_end; shape++) {
        fixture f = open_fixture(t, shape, STAYING + PASSING);
        put_ids(t, &f, 0, STAYING);
        unsigned char visits[STAYING + PASSING] = {0};
        uint64_t next_id = STAYING;
        wisp_map_cursor cursor = WISP_MAP_CURSOR_INIT;
        wisp_map_entry entry;
        for (int step = 0; wisp_map_next(t, f.map, &cursor, &entry); step++) {
            uint64_t id = ((Item *)entry.value)->id;
            visits[id]++;
            CHECK(remove_id(t, &f, id));
            put_ids(t, &f, id, id + 1);
            if (next_id < STAYING + PASSING) {
                put_ids(t, &f, next_id, next_id + 20);
                next_id += 20;
            }
            if (step % 2000 == 100)
                collect_and_purge(t);
        }
        CHECK(!wisp_map_next(t, f.map, &cursor, &entry));
        for (size_t id = 0; id < COUNT_OF(visits); id++)
            CHECK(id < STAYING ? visits[id] == 1 : visits[id] <= 1);
        close_fixture(t, &f);
    }
}

static void samples_are_distinct_and_reach_every_entry(void)
{
    enum {
        IDS = 3000,
        MEAN_HITS = 100
    };
    static wisp_map_entry entries[IDS + 1];
    for (const layout *shape = layouts; shape < layouts_end; shape++) {
        fixture f = open_fixture(t, shape, IDS);
        CHECK_EQ(wisp_map_sample(t, f.map, entries, 5), 0);
        put_ids(t, &f, 0, IDS);
        int hits[IDS] = {0};
        CHECK_EQ(wisp_map_sample(t, f.map, entries, IDS + 1), IDS);
        for (size_t i = 0; i < IDS; i++)
            CHECK_EQ(hits[((Item *)entries[i].value)->id]++, 0);
        for (int round = 0; round < IDS * MEAN_HITS / 5; round++) {
            CHECK_EQ(wisp_map_sample(t, f.map, entries, 5), 5);
            for (size_t i = 0; i < 5; i++)
                hits[((Item *)entries[i].value)->id]++;
        }
        for (size_t id = 0; id < IDS; id++)
            CHECK(hits[id] > MEAN_HITS / 5 && hits[id] < MEAN_HITS * 3);
        for (uint64_t id = 1; id < IDS; id++)
            remove_id(t, &f, id);
        CHECK_EQ(wisp_map_sample(t, f.map, entries, 5), 1);
        CHECK(wisp_map_get(t, f.map, entries[0].key) == f.shelf->items[0]);
        close_fixture(t, &f);
    }
}

int main(void)
{
    seed = tap_seed();
    t = open_heap(NULL);
    TAP_RUN(maps_follow_the_model);
    TAP_RUN(keys_with_equal_hashes_follow_the_model);
    TAP_RUN(a_cursor_survives_scopes_growth_and_collections);
    TAP_RUN(samples_are_distinct_and_reach_every_entry);
    close_heap(t);
    return tap_done();
}
