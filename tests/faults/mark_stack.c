/* Marking with stacks that overflow, while the off-heap memory to spill them into is refused. */
#include "collect/marker.h"
#include "process.h"

enum {
    WIDTH = 5 * WISP__MARK_STACK_ITEMS,
    COMB_TEETH = 60,
    COMB_LEVELS = 400
};

static atomic_uint refusals;
static atomic_uint requests;
static unsigned grant_one_in; /* zero grants none */

static bool refuse_memory(const char *resource)
{
    if (strcmp(resource, "malloc") != 0 ||
        (grant_one_in && atomic_fetch_add(&requests, 1) % grant_one_in == 0))
        return false;
    atomic_fetch_add(&refusals, 1);
    return true;
}

/* A new heap has no spare batches, and this one collects only here. */
static void collect_without_memory(wisp_thread *t)
{
    atomic_store(&refusals, 0);
    atomic_store(&wisp__test_should_fail, refuse_memory);
    CHECK_EQ(wisp_collect(t), 0);
    atomic_store(&wisp__test_should_fail, (bool (*)(const char *))NULL);
    CHECK(atomic_load(&refusals) != 0);
}

/* Deep and wide at once: whichever end a marker starts from, the teeth pile up on its stack. */
static Vector *new_comb(wisp_thread *t)
{
    Vector *top = NULL;
    for (int level = 0; level < COMB_LEVELS; level++) {
        Vector *vector = new_vector(t, COMB_TEETH + 1);
        for (size_t i = 0; i <= COMB_TEETH; i++)
            vector->items[i] = i == COMB_TEETH / 2 ? (void *)top : new_list(t, 2);
        top = vector;
    }
    return top;
}

static bool is_comb(const Vector *vector)
{
    int levels = 0;
    for (; vector && levels <= COMB_LEVELS; vector = vector->items[COMB_TEETH / 2], levels++)
        for (size_t i = 0; i <= COMB_TEETH; i++)
            if (i != COMB_TEETH / 2 && !is_list(vector->items[i], 2))
                return false;
    return levels == COMB_LEVELS;
}

static void large_arrays_and_deep_graphs(wisp_thread *t)
{
    wisp_enter(t);
    Vector *wide = new_vector(t, WIDTH);
    wisp_root *root = new_root(t, wide);
    for (size_t i = 0; i < WIDTH; i++)
        wide->items[i] = i % (WIDTH / 2) == 0 ? (void *)new_comb(t) : new_list(t, 2);
    wisp_weak garbage = wisp_weak_of(t, new_comb(t));
    wisp_leave(t);
    collect_without_memory(t);
    uint64_t live = stats_of(t).live_objects;
    CHECK_EQ(live, 1 + 2 * (WIDTH - 2) + 2 * COMB_LEVELS * (1 + 2 * COMB_TEETH));
    CHECK(!is_alive(t, garbage));
    CHECK_EQ(wisp_collect(t), 0);
    CHECK_EQ(stats_of(t).live_objects, live);
    wisp_root_free(root);
}

static void ephemerons(wisp_thread *t)
{
    wisp_enter(t);
    wisp_ephemeron_map *map = wisp_ephemeron_map_new(t, NULL);
    REQUIRE(map);
    wisp_root *map_root = new_root(t, map);
    Node *first_key = new_node(t, 1);
    wisp_root *key_root = new_root(t, first_key);
    /* The keys become reachable all at once, and only through another entry. */
    Vector *keys = new_vector(t, WIDTH);
    REQUIRE(wisp_ephemeron_map_put(t, map, first_key, keys) == 0);
    for (size_t i = 0; i < WIDTH; i++) {
        keys->items[i] = new_node(t, 1);
        void *value = i == 0 ? (void *)new_comb(t) : new_list(t, 2);
        REQUIRE(wisp_ephemeron_map_put(t, map, keys->items[i], value) == 0);
    }
    Node *lost_key = new_node(t, 1);
    wisp_weak lost = wisp_weak_of(t, lost_key);
    REQUIRE(wisp_ephemeron_map_put(t, map, lost_key, new_node(t, 1)) == 0);
    wisp_leave(t);

    collect_without_memory(t);
    churn(t, 2 * (size_t)WIDTH);
    wisp_enter(t);
    CHECK(wisp_ephemeron_map_get(t, map, first_key) == keys);
    CHECK(is_comb(wisp_ephemeron_map_get(t, map, keys->items[0])));
    for (size_t i = 1; i < WIDTH; i++)
        CHECK(is_list(wisp_ephemeron_map_get(t, map, keys->items[i]), 2));
    wisp_leave(t);
    /* Without memory an entry may count as strong, but only for that collection. */
    collect_fully(t);
    CHECK(!is_alive(t, lost));
    wisp_root_free(map_root);
    wisp_root_free(key_root);
}

static void check_list(wisp_thread *t, Resource *self)
{
    const Node *list = self->child;
    CHECK(is_list(list, 2) && !wisp_weak_get(t, list->weak));
}

static void check_comb(wisp_thread *t, Resource *self)
{
    (void)t;
    CHECK(is_comb(self->child));
}

static void finalizers(wisp_thread *t)
{
    Fate fate = {0};
    wisp_enter(t);
    new_resource(t, &fate, check_comb)->child = new_comb(t);
    for (int i = 1; i < WIDTH; i++) {
        Node *list = new_list(t, 2);
        list->weak = wisp_weak_of(t, list->left);
        new_resource(t, &fate, check_list)->child = list;
    }
    wisp_root *keep = new_root(t, new_list(t, 2));
    wisp_leave(t);
    collect_without_memory(t);
    CHECK_EQ(wisp_await_finalizers(t), 0);
    CHECK_EQ(fate.finalized, WIDTH);
    CHECK_EQ(wisp_collect(t), 0);
    CHECK_EQ(stats_of(t).live_objects, 2);
    wisp_root_free(keep);
}

static void in_every_setting(void (*scenario)(wisp_thread *t))
{
    for (uint32_t markers = 1; markers <= 3; markers += 2) {
        for (grant_one_in = 0; grant_one_in <= 2; grant_one_in += 2) {
            wisp_config config = WISP_CONFIG_INIT;
            config.markers = markers;
            config.min_growth_bytes = 1024 * MIB;
            config.idle_collect_ms = WISP_OFF;
            wisp_thread *t = open_heap(&config);
            scenario(t);
            close_heap(t);
        }
    }
}

static void large_arrays_and_deep_graphs_are_marked_exactly(void)
{
    in_every_setting(large_arrays_and_deep_graphs);
}

static void ephemerons_keep_their_values(void)
{
    in_every_setting(ephemerons);
}

static void finalizers_find_all_that_they_refer_to(void)
{
    in_every_setting(finalizers);
}

int main(void)
{
    ignore_verify_and_torture();
    TAP_RUN(large_arrays_and_deep_graphs_are_marked_exactly);
    TAP_RUN(ephemerons_keep_their_values);
    TAP_RUN(finalizers_find_all_that_they_refer_to);
    return tap_done();
}
