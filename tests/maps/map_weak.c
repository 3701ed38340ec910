/* Weak values: they vanish at once, and their entries are purged without a call. */
#include "base/testing.h"
#include "map_support.h"

enum {
    IDS = 20000
};

static wisp_thread *t;

static void killed_values_vanish_at_once(void)
{
    for (const layout *shape = weak_layouts; shape < layouts_end; shape++) {
        fixture f = open_fixture(t, shape, 2);
        put_ids(t, &f, 0, 2);
        Item *killed = f.shelf->items[1];
        wisp_kill(t, killed);
        wisp_map_entry entries[2];
        CHECK(!get_id(t, &f, 1));
        CHECK_EQ(count_by_iterating(t, f.map), 1);
        CHECK_EQ(wisp_map_sample(t, f.map, entries, 2), 1);
        Item *next = new_item(t, 1);
        CHECK(wisp_map_get_or_put(t, f.map, key_of(shape, next), next) == next);
        CHECK_EQ(wisp_map_count(t, f.map), 2);
        CHECK_EQ(wisp_map_put(t, f.map, key_of(shape, killed), killed, NULL), 0);
        CHECK(!get_id(t, &f, 1));
        close_fixture(t, &f);
    }
}

static void dead_entries_and_their_memory_go_without_a_call(void)
{
    for (const layout *shape = weak_layouts; shape < layouts_end; shape++) {
        fixture f = open_fixture(t, shape, IDS);
        put_ids(t, &f, 0, 1);
        collect_and_purge(t);
        collect_and_purge(t);
        uint64_t baseline = stats_of(t).live_bytes;
        for (int round = 0; round < 2; round++) {
            put_ids(t, &f, 1, IDS);
            collect_and_purge(t);
            CHECK_EQ(wisp_map_count(t, f.map), IDS);
            memset((void *)&f.shelf->items[1], 0, (IDS - 1) * sizeof(Item *));
            collect_and_purge(t);
            CHECK_EQ(wisp_map_count(t, f.map), 1);
            CHECK(get_id(t, &f, 0) == f.shelf->items[0]);
            collect_and_purge(t);
            CHECK(stats_of(t).live_bytes < baseline + 16 * KIB);
            wisp_map_clear(t, f.map);
            put_ids(t, &f, 0, 1);
        }
        close_fixture(t, &f);
    }
}

static void a_dropped_map_leaves_nothing_running(void)
{
    for (int i = 0; i < 3; i++)
        collect_fully(t);
    uint64_t baseline = stats_of(t).live_objects;
    fixture f = open_fixture(t, &layouts[3], 10);
    put_ids(t, &f, 0, 10);
    close_fixture(t, &f);
    collect_fully(t);
    collect_fully(t);
    wisp_stats settled = stats_of(t);
    collect_fully(t);
    CHECK_EQ(settled.live_objects, baseline);
    CHECK_EQ(stats_of(t).finalized_objects, settled.finalized_objects);
}

/* Purging allocates, which must not count as the use that brings the next idle collection. The
 * heap is destroyed with the map still rooted. */
static void an_idle_map_lets_the_heap_rest(void)
{
    wisp_config config = WISP_CONFIG_INIT;
    config.idle_collect_ms = 5;
    wisp_thread *idle = open_heap(&config);
    fixture f = open_fixture(idle, &layouts[3], 10);
    put_ids(idle, &f, 0, 10);
    wisp_leave(idle);
    WAIT_UNTIL(stats_of(idle).collections > 0);
    uint64_t before = stats_of(idle).collections;
    sleep_us(600000);
    CHECK(stats_of(idle).collections <= before + 2);
    close_heap(idle);
}

static void a_full_heap_with_a_weak_map_rests_too(void)
{
    wisp_config config = WISP_CONFIG_INIT;
    config.max_bytes = MIB;
    config.alloc_wait_ms = 1;
    wisp_thread *full = open_heap(&config);
    fixture f = open_fixture(full, &layouts[3], 2);
    put_ids(full, &f, 0, 1);
    for (Shelf *filler; (filler = WISP_NEW_FLEX(full, Shelf, 100));)
        REQUIRE(wisp_root_new(full, filler));
    wisp_leave(full);
    CHECK_EQ(wisp_collect(full), 0);
    uint64_t before = stats_of(full).collections;
    sleep_us(200000);
    CHECK(stats_of(full).collections <= before + 3);
    close_heap(full);
}

static void collect_where_a_sample_polls(const char *step)
{
    if (strcmp(step, "map.sample_polls") == 0)
        CHECK_EQ(wisp_collect(t), 0);
}

static void a_sample_off_the_stack_holds_no_freed_value(void)
{
    static wisp_map_entry entries[2000];
    fixture f = open_fixture(t, weak_layouts, COUNT_OF(entries));
    put_ids(t, &f, 0, COUNT_OF(entries));
    for (size_t id = 0; id < COUNT_OF(entries); id++)
        f.shelf->items[id] = NULL;
    wisp__test_on_step = collect_where_a_sample_polls;
    size_t taken = wisp_map_sample(t, f.map, entries, COUNT_OF(entries));
    wisp__test_on_step = (void (*)(const char *))0;
    size_t freed = 0;
    for (size_t i = 0; i < taken; i++)
        freed += wisp_map_get(t, f.map, entries[i].key) != entries[i].value;
    CHECK_EQ(freed, 0);
    close_fixture(t, &f);
}

int main(void)
{
    t = open_heap(NULL);
    TAP_RUN(killed_values_vanish_at_once);
    TAP_RUN(dead_entries_and_their_memory_go_without_a_call);
    TAP_RUN(a_dropped_map_leaves_nothing_running);
    TAP_RUN(a_sample_off_the_stack_holds_no_freed_value);
    close_heap(t);
    TAP_RUN(an_idle_map_lets_the_heap_rest);
    TAP_RUN(a_full_heap_with_a_weak_map_rests_too);
    return tap_done();
}
