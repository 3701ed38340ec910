/* The ephemeron map: a value lives exactly as long as its key and the map both do. */
#include "map_support.h"

typedef struct Node {
    void *ref;
} Node;

WISP_STATIC_TYPE(Node, WISP_FIELDS(WISP_REF_ANY(Node, ref)));

static wisp_thread *t;
static wisp_ephemeron_map *map;
static wisp_root *map_root;

static Node *new_node(void *ref)
{
    Node *node = WISP_NEW(t, Node);
    REQUIRE(node);
    node->ref = ref;
    return node;
}

static void open_map(const wisp_type *value_type)
{
    wisp_enter(t);
    map = wisp_ephemeron_map_new(t, value_type);
    map_root = wisp_root_new(t, map);
    REQUIRE(map && map_root);
}

static void close_map(void)
{
    wisp_leave(t);
    wisp_root_free(map_root);
}

static size_t count_visible(wisp_thread *self)
{
    size_t count = 0;
    void *key, *value;
    wisp_map_cursor cursor = WISP_MAP_CURSOR_INIT;
    for (; wisp_ephemeron_map_next(self, map, &cursor, &key, &value); count++)
        CHECK(wisp_ephemeron_map_get(self, map, key) == value);
    return count;
}

static void a_value_that_refers_to_its_key_or_the_map_is_collected(void)
{
    open_map(NULL);
    Node *kept_key = new_node(NULL);
    Node *dropped_key = new_node(NULL);
    wisp_root *key_root = wisp_root_new(t, kept_key);
    Node *holds_map = new_node(map);
    Node *holds_key = new_node(dropped_key);
    CHECK_EQ(wisp_ephemeron_map_put(t, map, kept_key, holds_map), 0);
    CHECK_EQ(wisp_ephemeron_map_put(t, map, dropped_key, holds_key), 0);
    wisp_weak first[] = {wisp_weak_of(t, dropped_key), wisp_weak_of(t, holds_key)};
    wisp_weak later[] = {wisp_weak_of(t, map), wisp_weak_of(t, holds_map)};
    collect_and_purge(t);
    CHECK(!is_alive(t, first[0]) && !is_alive(t, first[1]));
    CHECK(is_alive(t, later[0]) && is_alive(t, later[1]));
    CHECK_EQ(wisp_ephemeron_map_count(t, map), 1);
    close_map();
    collect_fully(t);
    CHECK(!is_alive(t, later[0]) && !is_alive(t, later[1]));
    wisp_root_free(key_root);
}

/* Each value is the next key. A marker that rescanned the entries would take 10^10 steps. */
static void a_chain_lives_and_dies_in_one_collection(void)
{
    enum {
        LINKS = 150000
    };
    open_map(NULL);
    Node *link = new_node(NULL);
    wisp_root *head = wisp_root_new(t, link);
    for (int i = 0; i < LINKS; i++) {
        Node *next = new_node(NULL);
        CHECK_EQ(wisp_ephemeron_map_put(t, map, link, next), 0);
        link = next;
    }
    wisp_weak last = wisp_weak_of(t, link);
    collect_and_purge(t);
    CHECK(is_alive(t, last));
    CHECK_EQ(wisp_ephemeron_map_count(t, map), LINKS);
    wisp_root_free(head);
    collect_and_purge(t);
    CHECK(!is_alive(t, last));
    CHECK_EQ(wisp_ephemeron_map_count(t, map), 0);
    close_map();
}

static atomic_int lookups;

static void look_self_up(wisp_thread *self, void *key)
{
    const Item *value = wisp_ephemeron_map_get(self, map, key);
    CHECK(value && value->id == 77);
    CHECK_EQ(count_visible(self), 0);
    lookups++;
}

typedef Node Mortal;
WISP_STATIC_TYPE(Mortal, .dispose = look_self_up, .finalize = look_self_up);

static void a_dying_key_finds_itself_but_is_not_visited(void)
{
    for (int killed = 0; killed < 2; killed++) {
        lookups = 0;
        open_map(NULL);
        Mortal *key = WISP_NEW(t, Mortal);
        CHECK_EQ(wisp_ephemeron_map_put(t, map, key, new_item(t, 77)), 0);
        CHECK_EQ(count_visible(t), 1);
        if (killed)
            wisp_kill(t, key);
        collect_and_purge(t);
        CHECK_EQ(lookups, 2);
        collect_and_purge(t);
        CHECK_EQ(wisp_ephemeron_map_count(t, map), 0);
        close_map();
    }
}

static atomic_bool finalizers_held, finalizers_released;

static void hold_finalizers(wisp_thread *self, void *unused)
{
    (void)unused;
    wisp_blocking_begin(self);
    finalizers_held = true;
    WAIT_UNTIL(finalizers_released);
    wisp_blocking_end(self);
}

typedef Node Blocker;
WISP_STATIC_TYPE(Blocker, .finalize = hold_finalizers);

static void change_one(Item *key, Item **model, uint64_t choice)
{
    Item *value = new_item(t, choice);
    CHECK(wisp_ephemeron_map_get(t, map, key) == *model);
    if (choice == 0) {
        CHECK(wisp_ephemeron_map_remove(t, map, key) == *model);
        *model = NULL;
    } else if (choice == 1) {
        CHECK_EQ(wisp_ephemeron_map_put(t, map, key, value), 0);
        *model = value;
    } else {
        *model = *model ? *model : value;
        CHECK(wisp_ephemeron_map_get_or_put(t, map, key, value) == *model);
    }
}

/* With the purge held back, new keys land on addresses whose old entries are still there. */
static void it_follows_a_model_while_addresses_are_reused(void)
{
    enum {
        KEYS = 500
    };
    uint64_t seed = tap_seed();
    wisp_enter(t);
    REQUIRE(WISP_NEW(t, Blocker));
    wisp_leave(t);
    CHECK_EQ(wisp_collect(t), 0);
    WAIT_UNTIL(finalizers_held);
    open_map(WISP_TYPEOF(Item));
    Shelf *shelf = WISP_NEW_FLEX(t, Shelf, (size_t)2 * KEYS);
    wisp_root *root = wisp_root_new(t, shelf);
    Item **keys = shelf->items, **values = shelf->items + KEYS;
    size_t present = 0;
    for (int round = 0; round < 30; round++) {
        present = 0;
        for (size_t i = 0; i < KEYS; i++) {
            if (!keys[i] || tap_random(&seed) % 2) {
                keys[i] = new_item(t, i);
                values[i] = NULL;
            }
            change_one(keys[i], &values[i], tap_random(&seed) % 3);
            present += values[i] != NULL;
        }
        wisp_leave(t);
        CHECK_EQ(wisp_collect(t), 0);
        wisp_enter(t);
        /* The held finalizer has a scope open, so its stack may keep a dropped key. */
        CHECK(count_visible(t) >= present);
    }
    finalizers_released = true;
    collect_and_purge(t);
    CHECK_EQ(count_visible(t), present);
    CHECK_EQ(wisp_ephemeron_map_count(t, map), present);
    wisp_root_free(root);
    close_map();
}

static void bad_stores_are_refused(void)
{
    open_map(WISP_TYPEOF(Item));
    Item *item = new_item(t, 1);
    Item outside = *item;
    CHECK_EQ(wisp_ephemeron_map_put(t, NULL, item, item), EINVAL);
    CHECK_EQ(wisp_ephemeron_map_put(t, map, NULL, item), EINVAL);
    CHECK_EQ(wisp_ephemeron_map_put(t, map, &outside, item), EINVAL);
    CHECK_EQ(wisp_ephemeron_map_put(t, map, item, NULL), EINVAL);
    CHECK(!wisp_ephemeron_map_get_or_put(t, map, item, new_node(NULL)) && errno == EINVAL);
    CHECK(strstr(wisp_last_error(), "Node"));
    CHECK(!wisp_ephemeron_map_get(t, NULL, item) && !wisp_ephemeron_map_remove(t, map, NULL));
    CHECK_EQ(wisp_ephemeron_map_count(t, map), 0);
    close_map();
}

int main(void)
{
    t = open_heap(NULL);
    TAP_RUN(a_value_that_refers_to_its_key_or_the_map_is_collected);
    TAP_RUN(a_chain_lives_and_dies_in_one_collection);
    TAP_RUN(a_dying_key_finds_itself_but_is_not_visited);
    TAP_RUN(it_follows_a_model_while_addresses_are_reused);
    TAP_RUN(bad_stores_are_refused);
    close_heap(t);
    return tap_done();
}
