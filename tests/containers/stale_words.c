/* A stale stack word may name any part that a structure has ever had. Each case here runs a
 * structure at a steady size, pins every object of the heap at one moment, and checks that the live
 * objects then stop growing. */
#include "../assets/fixture.h"

enum {
    WINDOW = 50,
    ROUNDS = 2000
};

static wisp_thread *t;
static wisp_root *pins[1 << 14];
static size_t pin_count;

static struct {
    void *structure;
    Item *items[WINDOW];
} held;
static wisp_binding bindings[WINDOW];
static wisp_request *requests[WINDOW];
static wisp_completions *queues[2];

static bool pin(wisp_thread *caller, void *obj, void *arg)
{
    (void)arg;
    REQUIRE(pin_count < COUNT_OF(pins));
    pins[pin_count++] = wisp_root_new(caller, obj);
    return true;
}

static void pin_every_object(void)
{
    wisp_census *census = wisp_census_take(t);
    REQUIRE(census);
    const wisp_census_row *row;
    for (size_t i = 0; (row = wisp_census_at(census, i)); i++)
        CHECK_EQ(wisp_visit_objects(t, row->type, pin, NULL), 0);
    wisp_census_free(census);
    CHECK(pin_count > 0);
}

static uint64_t live_after(void (*step)(size_t round), size_t from, size_t to)
{
    for (size_t round = from; round < to; round++) {
        wisp_enter(t);
        step(round);
        wisp_leave(t);
    }
    collect_fully(t);
    return stats_of(t).live_objects;
}

/* `step` makes the structure in round zero. A leak of one object a round is 18,000 objects. */
static void check_bounded(void (*step)(size_t round))
{
    t = open_assets(1);
    memset(&held, 0, sizeof held);
    memset(bindings, 0, sizeof bindings);
    memset((void *)requests, 0, sizeof requests);
    wisp_root_source *source =
        wisp_root_source_range(wisp_thread_heap(t), "held", &held, sizeof held / sizeof(void *));
    live_after(step, 0, (size_t)2 * WINDOW);
    pin_every_object();
    uint64_t early = live_after(step, (size_t)2 * WINDOW, ROUNDS);
    uint64_t late = live_after(step, ROUNDS, (size_t)10 * ROUNDS);
    if (!CHECK(late < early + ROUNDS / 2))
        printf("# %" PRIu64 " live objects became %" PRIu64 "\n", early, late);
    while (pin_count)
        wisp_root_free(pins[--pin_count]);
    for (size_t i = 0; i < WINDOW; i++)
        wisp_request_release(requests[i]);
    wisp_root_source_free(source);
    close_heap(t);
}

static Item *next_item(size_t round)
{
    Item *item = held.items[round % WINDOW] = WISP_NEW(t, Item);
    REQUIRE(item);
    return item;
}

static const char *name_of(char name[32], const char *prefix, size_t number)
{
    snprintf(name, 32, "%s%zu", prefix, number);
    return name;
}

static wisp_map_options map_options;

/* The map grows and shrinks again, so that every kind of key goes through many segments. */
static void map_step(size_t round)
{
    char name[32];
    if (round == 0)
        held.structure = wisp_map_new(t, &map_options);
    bool by_number = map_options.keys == WISP_MAP_INT_KEYS;
    size_t place = round % 1000;
    wisp_key key = by_number ? wisp_key_int(round) : wisp_key_text(name_of(name, "", round));
    CHECK_EQ(wisp_map_put(t, held.structure, key, next_item(round), NULL), 0);
    for (size_t old = round - place; place == 999 && old <= round; old++)
        wisp_map_remove(t, held.structure,
                        by_number ? wisp_key_int(old) : wisp_key_text(name_of(name, "", old)));
}

static void maps(void)
{
    for (unsigned variant = 0; variant < 4; variant++) {
        map_options = (wisp_map_options)WISP_MAP_OPTIONS_INIT;
        map_options.keys = variant == 0 || variant == 3 ? WISP_MAP_INT_KEYS : WISP_MAP_BYTE_KEYS;
        map_options.values = variant >= 2 ? WISP_MAP_WEAK : WISP_MAP_STRONG;
        check_bounded(map_step);
    }
}

static void ephemeron_step(size_t round)
{
    if (round == 0)
        held.structure = wisp_ephemeron_map_new(t, NULL);
    wisp_ephemeron_map_remove(t, held.structure, held.items[round % WINDOW]);
    CHECK_EQ(wisp_ephemeron_map_put(t, held.structure, next_item(round), WISP_NEW(t, Other)), 0);
}

static void ephemeron_maps(void)
{
    check_bounded(ephemeron_step);
}

static void ignore(wisp_thread *caller, void *target, void *payload)
{
    (void)caller, (void)target, (void)payload;
}

static void event_step(size_t round)
{
    if (round == 0)
        held.structure = wisp_event_new(t);
    wisp_binding *binding = &bindings[round % WINDOW];
    wisp_event_unbind(t, *binding);
    CHECK_EQ(wisp_event_bind(t, held.structure, held.structure, ignore, binding), 0);
}

static void emitted_event_step(size_t round)
{
    event_step(round);
    wisp_event_emit(t, held.structure, NULL);
}

static void cleared_event_step(size_t round)
{
    event_step(round);
    if (round % 70 == 69)
        wisp_event_clear(t, held.structure);
}

static void single_event_step(size_t round)
{
    if (round == 0)
        held.structure = wisp_event_new_single(t);
    CHECK_EQ(wisp_event_bind(t, held.structure, held.structure, ignore, NULL), 0);
}

static void events(void)
{
    check_bounded(event_step);
    check_bounded(emitted_event_step);
    check_bounded(cleared_event_step);
    check_bounded(single_event_step);
}

static void array_step(size_t round)
{
    if (round == 0)
        held.structure = wisp_array_new(t, WISP_OF_REFS_ANY);
    CHECK_EQ(wisp_array_push_ref(t, held.structure, wisp_string_format(t, "%zu", round)), 0);
    if (wisp_array_length(held.structure) > WINDOW)
        CHECK_EQ(wisp_array_remove(t, held.structure, 0, NULL, NULL), 0);
    if (round % 250 == 249)
        wisp_array_clear(t, held.structure);
}

static void arrays_of_strings(void)
{
    check_bounded(array_step);
}

static void buffer_step(size_t round)
{
    char bytes[300] = "";
    if (round == 0)
        held.structure = wisp_buffer_new(t);
    CHECK_EQ(wisp_buffer_append(t, held.structure, bytes, round % sizeof bytes), 0);
    wisp_buffer_peek(t, held.structure, NULL);
    if (round % 20 == 19)
        wisp_buffer_clear(t, held.structure);
    CHECK(stats_of(t).external_bytes < 64 * KIB);
}

static void buffers(void)
{
    check_bounded(buffer_step);
}

static void alias_step(size_t round)
{
    char from[32], to[32];
    if (round >= WINDOW) {
        CHECK_EQ(wisp_path_unalias(t, name_of(from, "alias", round - WINDOW)), 0);
        CHECK(wisp_path_withdraw(t, name_of(to, "path", round - WINDOW)));
    }
    CHECK_EQ(wisp_path_publish(t, name_of(from, "alias", round), next_item(round), 0), 0);
    CHECK_EQ(wisp_path_rename(t, from, name_of(to, "path", round), WISP_PATH_LEAVE_ALIAS), 0);
}

static void mount_step(size_t round)
{
    char prefix[32];
    wisp_loader loader = WISP_LOADER_INIT;
    loader.load = load_item;
    CHECK_EQ(wisp_mount(t, name_of(prefix, "m", round), &loader), 0);
    if (round >= 3)
        CHECK_EQ(wisp_unmount(t, name_of(prefix, "m", round - 3)), 0);
}

static void paths_aliases_and_mounts(void)
{
    check_bounded(alias_step);
    check_bounded(mount_step);
}

static void request_next(size_t round, const char *path, const wisp_request_options *options)
{
    wisp_request_release(requests[round % WINDOW]);
    requests[round % WINDOW] = ask(t, path, options);
}

static void publish_and_request(size_t round, const char *path)
{
    CHECK_EQ(wisp_path_publish(t, path, next_item(round), 0), 0);
    request_next(round, path, NULL);
}

/* One object moves on from one requested path to the next. */
static void moving_step(size_t round)
{
    char from[32], to[32];
    publish_and_request(round, name_of(to, "p", round));
    if (round > 0)
        CHECK_EQ(wisp_path_rename(t, name_of(from, "p", round - 1), to, WISP_PATH_REPLACE), 0);
}

/* One path is replaced again and again from a requested draft. */
static void replacing_step(size_t round)
{
    publish_and_request(round, "draft");
    CHECK_EQ(wisp_path_rename(t, "draft", "live", WISP_PATH_REPLACE), 0);
}

static void renames_of_requested_paths(void)
{
    check_bounded(moving_step);
    check_bounded(replacing_step);
}

static void on_done(wisp_thread *caller, wisp_request *request, void *owner, void *arg)
{
    (void)caller, (void)request, (void)owner, (void)arg;
}

/* The gate is shut at first, so the pins catch loads that are running, queued and held. */
static void load_step(size_t round)
{
    char path[32];
    if (round == 0)
        queues[0] = queues[1] = NULL;
    if (round % 40 == 0) {
        wisp_completions_free(t, queues[1]);
        queues[1] = queues[0];
        queues[0] = wisp_completions_new(t);
    }
    wisp_request_options options = WISP_REQUEST_OPTIONS_INIT;
    options.reload = true;
    options.on_done = on_done;
    options.completions = queues[0];
    const char *const kinds[] = {"a/slow", "a/ring3/", "a/chain/", "a/bad"};
    request_next(round, name_of(path, kinds[round % 4], round % 3), &options);
    if (round % 7 == 6)
        wisp_request_cancel(t, requests[round % WINDOW]);
    if (round == (size_t)2 * WINDOW)
        atomic_store(&assets.gate_is_open, true);
    if (round >= (size_t)2 * WINDOW && round % WINDOW == WINDOW - 1) {
        for (size_t i = 0; i < WINDOW; i++)
            wait_for(t, requests[i]);
        wisp_completions_drain(t, queues[0]);
    }
}

static void requests_loads_and_completions(void)
{
    check_bounded(load_step);
}

int main(void)
{
    ignore_verify_and_torture();
    TAP_RUN(maps);
    TAP_RUN(ephemeron_maps);
    TAP_RUN(events);
    TAP_RUN(arrays_of_strings);
    TAP_RUN(buffers);
    TAP_RUN(paths_aliases_and_mounts);
    TAP_RUN(renames_of_requested_paths);
    TAP_RUN(requests_loads_and_completions);
    return tap_done();
}
