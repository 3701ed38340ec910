/* What the headers say of a call without a scope: it aborts, opens its own, or is unchecked. */
#include "../support.h"

typedef struct {
    int number;
} Item;
WISP_STATIC_TYPE(Item, WISP_FIELDS(WISP_VALUE(Item, number)));

static wisp_thread *t;
static struct {
    Item *item;
    wisp_map *map;
    wisp_ephemeron_map *notes;
    wisp_array *array;
    wisp_event *event;
    wisp_buffer *buffer;
    wisp_soft soft;
} held;

static void set_up(void)
{
    t = open_heap(NULL);
    memset(&held, 0, sizeof held);
    wisp_root_source_range(wisp_thread_heap(t), "held", &held, sizeof held / sizeof(void *));
    wisp_enter(t);
    held.item = WISP_NEW(t, Item);
    held.map = wisp_map_new(t, NULL);
    held.notes = wisp_ephemeron_map_new(t, NULL);
    held.array = wisp_array_new(t, WISP_OF_REFS(Item));
    held.event = wisp_event_new(t);
    held.buffer = wisp_buffer_new(t);
    CHECK_EQ(wisp_map_put(t, held.map, wisp_key_text("key"), held.item, NULL), 0);
    CHECK_EQ(wisp_ephemeron_map_put(t, held.notes, held.item, held.item), 0);
    CHECK_EQ(wisp_path_publish(t, "item", held.item, 0), 0);
    CHECK_EQ(wisp_soft_from_path(t, "item", &held.soft), 0);
    wisp_leave(t);
}

/* One call for each way in which the layers check. */
#define CHECKED_CALLS(CALL)                                                                        \
    CALL(wisp_map_new, NULL)                                                                       \
    CALL(wisp_map_get, held.map, wisp_key_text("key"))                                             \
    CALL(wisp_map_put, held.map, wisp_key_text("key"), held.item, NULL)                            \
    CALL(wisp_map_remove, held.map, wisp_key_text("key"))                                          \
    CALL(wisp_map_clear, held.map)                                                                 \
    CALL(wisp_ephemeron_map_get, held.notes, held.item)                                            \
    CALL(wisp_ephemeron_map_put, held.notes, held.item, held.item)                                 \
    CALL(wisp_array_get_ref, held.array, 0)                                                        \
    CALL(wisp_array_clear, held.array)                                                             \
    CALL(wisp_event_count, held.event)                                                             \
    CALL(wisp_event_unbind, (wisp_binding){0})                                                     \
    CALL(wisp_string_from, "text")                                                                 \
    CALL(wisp_path_find, "item", NULL)                                                             \
    CALL(wisp_soft_load, held.soft, NULL)                                                          \
    CALL(wisp_request_load, NULL, 0, NULL)                                                         \
    CALL(wisp_field_set, held.item, "number", wisp_value_int(1))

#define DEFINE_MISUSE(function, ...)                                                               \
    static void misuse_##function(void)                                                            \
    {                                                                                              \
        set_up();                                                                                  \
        (void)function(t, __VA_ARGS__);                                                            \
    }
CHECKED_CALLS(DEFINE_MISUSE)

static void checked_calls_abort(void)
{
#define CHECK_MISUSE(function, ...) CHECK(aborts_saying(misuse_##function, "outside a scope"));
    CHECKED_CALLS(CHECK_MISUSE)
}

static void unchecked_calls_go_ahead(void)
{
    set_up();
    wisp_map_cursor cursor = WISP_MAP_CURSOR_INIT, other_cursor = WISP_MAP_CURSOR_INIT;
    wisp_map_options options = WISP_MAP_OPTIONS_INIT;
    wisp_map_entry entry;
    void *key, *value;
    CHECK(wisp_type_of(t, held.item) == WISP_TYPEOF(Item) && WISP_CAST(t, Item, held.item));
    CHECK(wisp_size_of(t, held.item) && !wisp_is_killed(t, held.item));
    CHECK(wisp_map_count(t, held.map) == 1 && wisp_map_describe(t, held.map, &options) == 0);
    CHECK(wisp_map_next(t, held.map, &cursor, &entry) && wisp_map_sample(t, held.map, &entry, 1));
    CHECK(wisp_ephemeron_map_count(t, held.notes) == 1);
    CHECK(wisp_ephemeron_map_next(t, held.notes, &other_cursor, &key, &value));
    CHECK(wisp_array_element(held.array) && wisp_array_length(held.array) == 0);
    CHECK(wisp_soft_state_of(t, held.soft) == WISP_SOFT_LOADED);
    close_heap(t);
}

static void other_calls_open_their_own_scope(void)
{
    set_up();
    wisp_weak weak = wisp_weak_of(t, held.item);
    wisp_root *root = wisp_root_new(t, NULL);
    wisp_root_set(t, root, held.item);
    CHECK(is_alive(t, weak) && wisp_root_get(root) == held.item);
    CHECK(wisp_kill(t, held.item) && !is_alive(t, weak));
    CHECK_EQ(wisp_buffer_append(t, held.buffer, "text", 4), 0);
    CHECK_EQ(wisp_nesting_save(t).scopes, 0);
    wisp_root_free(root);
    close_heap(t);
}

int main(void)
{
    TAP_RUN(checked_calls_abort);
    TAP_RUN(unchecked_calls_go_ahead);
    TAP_RUN(other_calls_open_their_own_scope);
    return tap_done();
}
