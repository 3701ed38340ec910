/* A container takes nothing through a handle of another heap. */
#include "../support.h"

static void handler(wisp_thread *t, void *target, void *payload)
{
    (void)t, (void)target, (void)payload;
}

static void another_heaps_containers_refuse_stores(void)
{
    wisp_thread *owner = open_heap(NULL);
    wisp_thread *t = open_heap(NULL);
    wisp_enter(owner);
    wisp_enter(t);
    wisp_map *map = wisp_map_new(owner, NULL);
    wisp_ephemeron_map *ephemerons = wisp_ephemeron_map_new(owner, NULL);
    wisp_array *array = wisp_array_new(owner, WISP_OF_REFS_ANY);
    wisp_event *event = wisp_event_new(owner);
    wisp_buffer *buffer = wisp_buffer_new(owner);
    void *obj = wisp_buffer_new(t);

    CHECK_EQ(wisp_map_put(t, map, wisp_key_text("key"), obj, NULL), EINVAL);
    CHECK(strstr(wisp_last_error(), "wisp_map_put: the container is not of"));
    CHECK_EQ(wisp_ephemeron_map_put(t, ephemerons, obj, obj), EINVAL);
    CHECK_EQ(wisp_array_push_ref(t, array, obj), EINVAL);
    CHECK_EQ(wisp_event_bind(t, event, obj, handler, NULL), EINVAL);
    CHECK_EQ(wisp_buffer_append(t, buffer, "x", 1), EINVAL);
    CHECK_EQ(wisp_map_count(owner, map) + wisp_ephemeron_map_count(owner, ephemerons) +
                 wisp_array_length(array) + wisp_event_count(owner, event) +
                 wisp_buffer_length(buffer),
             0);
    wisp_leave(t);
    wisp_leave(owner);
    close_heap(t);
    close_heap(owner);
}

static void an_ephemeron_key_may_carry_a_tag(void)
{
    wisp_thread *t = open_heap(NULL);
    wisp_enter(t);
    wisp_ephemeron_map *map = wisp_ephemeron_map_new(t, NULL);
    char *key = (char *)wisp_event_new(t);
    CHECK_EQ(wisp_ephemeron_map_put(t, map, key + 3, map), 0);
    CHECK(wisp_ephemeron_map_get(t, map, key) == map);
    wisp_leave(t);
    close_heap(t);
}

int main(void)
{
    TAP_RUN(another_heaps_containers_refuse_stores);
    TAP_RUN(an_ephemeron_key_may_carry_a_tag);
    return tap_done();
}
