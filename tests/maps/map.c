/* The map's edges: odd keys, sets, reflection, bad input and lack of memory. */
#include "map_support.h"

typedef struct Special {
    Item item;
} Special;

WISP_STATIC_TYPE(Special, WISP_BASE(Special, item, Item));

typedef struct Holder {
    wisp_map *by_id, *tags, *paths, *plain;
} Holder;

WISP_STATIC_TYPE(Holder,
                 WISP_FIELDS(WISP_MAP(Holder, by_id, WISP_MAP_INT_KEYS, WISP_MAP_WEAK, Item),
                             WISP_SET(Holder, tags, WISP_MAP_BYTE_KEYS),
                             WISP_MAP(Holder, paths, WISP_MAP_BYTE_KEYS, WISP_MAP_SOFT, Special),
                             WISP_REF(Holder, plain, wisp_map)));

static wisp_thread *t;

static bool failed_with(int got, int want, const char *words)
{
    return got == want && errno == want && strstr(wisp_last_error(), words);
}

static void keys_are_any_bytes_and_are_copied(void)
{
    static char long_key[100000];
    char changing[] = "a\0b";
    wisp_key keys[] = {wisp_key_bytes(NULL, 0), wisp_key_bytes("\0", 1), wisp_key_text("a"),
                       wisp_key_bytes(long_key, sizeof long_key), wisp_key_bytes("a\0b", 3)};
    wisp_enter(t);
    wisp_map *map = wisp_map_new(t, NULL);
    for (size_t i = 0; i < 4; i++)
        CHECK_EQ(wisp_map_put(t, map, keys[i], new_item(t, i), NULL), 0);
    CHECK_EQ(wisp_map_put(t, map, wisp_key_bytes(changing, 3), new_item(t, 4), NULL), 0);
    changing[2] = 'c';
    CHECK_EQ(wisp_collect(t), 0);
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        CHECK_EQ(((Item *)wisp_map_get(t, map, keys[i]))->id, i);
    CHECK(!wisp_map_contains(t, map, wisp_key_bytes(changing, 3)));
    wisp_map_entry entry;
    for (wisp_map_cursor at = WISP_MAP_CURSOR_INIT; wisp_map_next(t, map, &at, &entry);)
        CHECK_EQ(((const char *)entry.key.bytes)[entry.key.length], 0);
    wisp_leave(t);
}

static void a_set_holds_keys_alone(void)
{
    wisp_map_options options = WISP_MAP_OPTIONS_INIT;
    options.keys = WISP_MAP_INT_KEYS;
    options.values = WISP_MAP_NO_VALUES;
    wisp_enter(t);
    wisp_map *set = wisp_map_new(t, &options);
    CHECK_EQ(wisp_map_add(t, set, wisp_key_int(0)), 0);
    CHECK_EQ(wisp_map_add(t, set, wisp_key_int(UINT64_MAX)), 0);
    CHECK_EQ(wisp_map_add(t, set, wisp_key_int(0)), EEXIST);
    CHECK(failed_with(wisp_map_put(t, set, wisp_key_int(1), new_item(t, 1), NULL), EINVAL, "set"));
    CHECK(failed_with(wisp_map_add(t, wisp_map_new(t, NULL), wisp_key_text("")), EINVAL, "set"));
    CHECK(wisp_map_remove(t, set, wisp_key_int(0)) == set);
    CHECK(!wisp_map_contains(t, set, wisp_key_int(0)));
    CHECK(wisp_map_contains(t, set, wisp_key_int(UINT64_MAX)));
    CHECK_EQ(wisp_map_count(t, set), 1);
    wisp_leave(t);
}

static void bad_stores_change_nothing(void)
{
    wisp_map_options options = WISP_MAP_OPTIONS_INIT;
    options.value_type = WISP_TYPEOF(Item);
    options.key_of = name_of;
    wisp_enter(t);
    wisp_map *map = wisp_map_new(t, &options);
    Item *item = new_item(t, 5);
    Item outside = *item;
    wisp_key key = name_of(item);
    wisp_key huge = wisp_key_bytes("", WISP_MAP_MAX_KEY_BYTES + 1);
    CHECK_EQ(wisp_map_put(t, map, key, item, NULL), 0);
    CHECK(failed_with(wisp_map_put(t, NULL, key, item, NULL), EINVAL, "map is NULL"));
    CHECK(failed_with(wisp_map_put(t, map, key, NULL, NULL), EINVAL, "value is NULL"));
    CHECK(failed_with(wisp_map_put(t, map, key, &outside, NULL), EINVAL, "this heap"));
    CHECK(failed_with(wisp_map_put(t, map, key, WISP_NEW(t, Holder), NULL), EINVAL, "Holder"));
    CHECK(failed_with(wisp_map_put(t, map, key, new_item(t, 6), NULL), EINVAL, "another key"));
    CHECK(failed_with(wisp_map_put(t, map, wisp_key_int(5), item, NULL), EINVAL, "byte-string"));
    CHECK(failed_with(wisp_map_put(t, map, huge, item, NULL), E2BIG, "limit"));
    CHECK(!wisp_map_get_or_put(t, map, key, NULL) && errno == EINVAL);
    CHECK_EQ(wisp_map_replace(t, map, key, item, NULL), EINVAL);
    CHECK(!wisp_map_get(t, map, huge) && !wisp_map_get(t, map, wisp_key_int(5)));
    CHECK(!wisp_map_remove(t, map, huge) && !wisp_map_remove(t, NULL, key));
    CHECK(!wisp_map_get(t, NULL, key) && !wisp_map_count(t, NULL) && !count_by_iterating(t, NULL));
    CHECK(wisp_map_get(t, map, key) == item && wisp_map_count(t, map) == 1);
    CHECK_EQ(wisp_map_put(t, map, wisp_key_text(""), WISP_NEW(t, Special), NULL), 0);
    wisp_leave(t);
}

static void bad_options_are_refused(void)
{
    const size_t size = sizeof(wisp_map_options);
    const wisp_map_options bad[] = {
        {.size = 0},
        {.size = size, .keys = (wisp_map_keys)2},
        {.size = size, .values = (wisp_map_values)5},
        {.size = size, .keys = WISP_MAP_INT_KEYS, .key_of = name_of},
        {.size = size, .values = WISP_MAP_NO_VALUES, .value_type = WISP_TYPEOF(Item)}};
    wisp_enter(t);
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        CHECK(!wisp_map_new(t, &bad[i]) && errno == EINVAL);
    wisp_leave(t);
}

static void a_field_describes_its_map(void)
{
    const wisp_field *fields = WISP_TYPEOF(Holder)->fields;
    const wisp_map_options wanted[] = {
        {.keys = WISP_MAP_INT_KEYS, .values = WISP_MAP_WEAK, .value_type = WISP_TYPEOF(Item)},
        {.values = WISP_MAP_NO_VALUES},
        {.values = WISP_MAP_SOFT, .value_type = WISP_TYPEOF(Special)}};
    wisp_map_options of_field = WISP_MAP_OPTIONS_INIT;
    wisp_map_options of_map = WISP_MAP_OPTIONS_INIT;
    wisp_map *map = NULL;
    wisp_enter(t);
    for (size_t i = 0; i < COUNT_OF(wanted); i++) {
        CHECK_EQ(wisp_map_describe_field(&fields[i], &of_field), 0);
        map = wisp_map_new(t, &of_field);
        CHECK_EQ(wisp_map_describe(t, map, &of_map), 0);
        CHECK(of_map.keys == wanted[i].keys && of_map.values == wanted[i].values &&
              of_map.value_type == wanted[i].value_type);
    }
    /* A soft map's type is that of the target, not of the path object that it stores. */
    wisp_soft soft;
    CHECK_EQ(wisp_soft_from_path(t, "a/path", &soft), 0);
    CHECK_EQ(wisp_map_put(t, map, wisp_key_text("k"), soft.entry, NULL), 0);
    CHECK(failed_with(wisp_map_put(t, map, wisp_key_text("k"), WISP_NEW(t, Special), NULL), EINVAL,
                      "soft pointer"));
    CHECK(wisp_map_get(t, map, wisp_key_text("k")) == soft.entry);
    CHECK(failed_with(wisp_map_describe_field(&fields[3], &of_field), EINVAL, "plain"));
    wisp_leave(t);
}

static int set_by_id(Holder *holder, wisp_map_keys keys, wisp_map_values values,
                     const wisp_type *value_type)
{
    wisp_map_options options = {sizeof options, keys, values, value_type, NULL};
    return wisp_field_set(t, holder, "by_id", wisp_value_ref(wisp_map_new(t, &options)));
}

static void a_field_takes_only_the_map_that_it_describes(void)
{
    const wisp_type *item = WISP_TYPEOF(Item);
    wisp_enter(t);
    Holder *holder = WISP_NEW(t, Holder);
    CHECK(failed_with(set_by_id(holder, WISP_MAP_BYTE_KEYS, WISP_MAP_WEAK, item), EINVAL, "by_id"));
    CHECK_EQ(set_by_id(holder, WISP_MAP_INT_KEYS, WISP_MAP_STRONG, item), EINVAL);
    CHECK_EQ(set_by_id(holder, WISP_MAP_INT_KEYS, WISP_MAP_WEAK, NULL), EINVAL);
    CHECK_EQ(set_by_id(holder, WISP_MAP_INT_KEYS, WISP_MAP_WEAK, WISP_TYPEOF(Holder)), EINVAL);
    CHECK(!holder->by_id);
    CHECK_EQ(set_by_id(holder, WISP_MAP_INT_KEYS, WISP_MAP_WEAK, item), 0);
    CHECK_EQ(set_by_id(holder, WISP_MAP_INT_KEYS, WISP_MAP_WEAK, WISP_TYPEOF(Special)), 0);
    CHECK_EQ(wisp_field_set(t, holder, "plain", wisp_value_ref(holder->by_id)), 0);
    wisp_leave(t);
}

static void remove_outside_a_scope(void)
{
    t = open_heap(NULL);
    fixture f = open_fixture(t, &layouts[0], 0);
    wisp_leave(t);
    remove_id(t, &f, 0);
}

static void a_write_needs_a_scope(void)
{
    CHECK(aborts_saying(remove_outside_a_scope, "wisp_map_remove"));
}

static void each_map_has_its_own_order(void)
{
    uint64_t orders[2] = {0, 0};
    for (size_t i = 0; i < 2; i++) {
        fixture f = open_fixture(t, &layouts[0], 100);
        put_ids(t, &f, 0, 100);
        wisp_map_entry entry;
        for (wisp_map_cursor at = WISP_MAP_CURSOR_INIT; wisp_map_next(t, f.map, &at, &entry);)
            orders[i] = orders[i] * 101 + entry.key.number;
        close_fixture(t, &f);
    }
    CHECK(orders[0] != orders[1]);
}

static void removed_values_are_collected(void)
{
    for (size_t i = 0; i < 3; i++) {
        fixture f = open_fixture(t, &layouts[i], 4);
        put_ids(t, &f, 0, 4);
        wisp_weak weak[4];
        for (size_t id = 0; id < 4; id++)
            weak[id] = wisp_weak_of(t, WISP_EXCHANGE(t, f.shelf->items[id], NULL));
        remove_id(t, &f, 0);
        put_ids(t, &f, 1, 2);
        collect_and_purge(t);
        CHECK(!is_alive(t, weak[0]) && !is_alive(t, weak[1]) && is_alive(t, weak[2]));
        wisp_map_clear(t, f.map);
        collect_and_purge(t);
        CHECK(!is_alive(t, weak[2]) && !is_alive(t, weak[3]));
        close_fixture(t, &f);
    }
}

static void a_full_heap_fails_a_store_and_loses_nothing(void)
{
    wisp_config config = WISP_CONFIG_INIT;
    config.max_bytes = MIB;
    config.alloc_wait_ms = 1;
    for (const layout *shape = layouts; shape < layouts_end; shape++) {
        if (shape->key_in_value)
            continue;
        wisp_thread *small = open_heap(&config);
        fixture f = open_fixture(small, shape, 1);
        put_ids(small, &f, 0, 1);
        uint64_t stored = 1;
        int error = 0;
        for (; !error; stored += !error) {
            Item probe = probe_for(stored);
            error = wisp_map_put(small, f.map, key_of(shape, &probe), f.shelf->items[0], NULL);
        }
        CHECK(error == ENOMEM && errno == ENOMEM);
        CHECK_EQ(wisp_map_count(small, f.map), stored);
        CHECK(!get_id(small, &f, stored));
        for (uint64_t id = 0; id < stored; id++)
            CHECK(remove_id(small, &f, id) == f.shelf->items[0]);
        CHECK_EQ(wisp_map_count(small, f.map), 0);
        close_fixture(small, &f);
        close_heap(small);
    }
}

int main(void)
{
    TAP_RUN(a_write_needs_a_scope);
    t = open_heap(NULL);
    TAP_RUN(keys_are_any_bytes_and_are_copied);
    TAP_RUN(a_set_holds_keys_alone);
    TAP_RUN(bad_stores_change_nothing);
    TAP_RUN(bad_options_are_refused);
    TAP_RUN(a_field_describes_its_map);
    TAP_RUN(a_field_takes_only_the_map_that_it_describes);
    TAP_RUN(each_map_has_its_own_order);
    TAP_RUN(removed_values_are_collected);
    close_heap(t);
    TAP_RUN(a_full_heap_fails_a_store_and_loses_nothing);
    return tap_done();
}
