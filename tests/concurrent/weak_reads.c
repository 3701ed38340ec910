/* Each way to read an object weakly, and ephemerons, beside a mark. */
#include "fixture.h"

typedef enum Way {
    WEAK_POINTER,
    WEAK_MAP,
    WEAK_MAP_WALK,
    EVENT,
    SOFT_POINTER,
    PATH,
    EPHEMERON_KEY,
    EPHEMERON_VALUE,
    WAYS
} Way;

static struct {
    wisp_weak weak;
    wisp_map *map;
    wisp_event *event;
    wisp_soft soft;
    wisp_ephemeron_map *ephemerons;
} holders;

static void pass_target(wisp_thread *t, void *target, void *payload)
{
    (void)t;
    *(void **)payload = target;
}

static NOINLINE void hold_weakly(wisp_thread *t, Way way, Prize prize)
{
    wisp_map_options options = WISP_MAP_OPTIONS_INIT;
    options.keys = WISP_MAP_INT_KEYS;
    options.values = WISP_MAP_WEAK;
    wisp_enter(t);
    void *obj = take(t, prize);
    holders.weak = prize.self;
    holders.map = keep(t, need(wisp_map_new(t, &options)));
    CHECK_EQ(wisp_map_put(t, holders.map, wisp_key_int(1), obj, NULL), 0);
    holders.event = keep(t, need(wisp_event_new(t)));
    CHECK_EQ(wisp_event_bind(t, holders.event, obj, pass_target, NULL), 0);
    CHECK_EQ(wisp_path_publish(t, "/prize", obj, 0), 0);
    CHECK_EQ(wisp_soft_from_path(t, "/prize", &holders.soft), 0);
    keep(t, holders.soft.entry);
    holders.ephemerons = keep(t, need(wisp_ephemeron_map_new(t, NULL)));
    void *key = way == EPHEMERON_VALUE ? NEW(t, Cell) : obj;
    CHECK_EQ(wisp_ephemeron_map_put(t, holders.ephemerons, key, obj), 0);
    wisp_leave(t);
}

static NOINLINE void *read_weakly(wisp_thread *t, Way way)
{
    wisp_map_cursor cursor = WISP_MAP_CURSOR_INIT;
    wisp_map_entry entry;
    void *key = NULL, *found = NULL;
    switch (way) {
    case WEAK_POINTER:
        return wisp_weak_get(t, holders.weak);
    case WEAK_MAP:
        return wisp_map_get(t, holders.map, wisp_key_int(1));
    case WEAK_MAP_WALK:
        return wisp_map_next(t, holders.map, &cursor, &entry) ? entry.value : NULL;
    case EVENT:
        wisp_event_emit(t, holders.event, (void *)&found);
        return found;
    case SOFT_POINTER:
        return wisp_soft_get(t, holders.soft, NULL);
    case PATH:
        return wisp_path_find(t, "/prize", NULL);
    default:
        if (!wisp_ephemeron_map_next(t, holders.ephemerons, &cursor, &key, &found))
            return NULL;
        return way == EPHEMERON_KEY ? key : found;
    }
}

static void what_is_read_before_the_last_pause_lasts_for_its_scope(void)
{
    for (Way way = 0; way < WAYS; way++) {
        wisp_thread *t = open_concurrent_heap();
        Prize prize = new_long_prize(t, 5000);
        hold_weakly(t, way, prize);
        hold_when_scanned(t);
        wisp_enter(t);
        void *volatile obj = read_weakly(t, way);
        CHECK(obj && !is_marked(t, obj));
        wisp_blocking_begin(t);
        finish_mark(t);
        wisp_blocking_end(t);
        CHECK(has_survived(t, prize) && wisp_weak_get(t, prize.self) == obj);
        wisp_leave(t);
        close_heap(t);
    }
}

static void nothing_dead_or_doomed_is_read_after_the_last_pause(void)
{
    static const char *const steps[] = {"cycle.released", "mark.ran_out", "sweep.claimed",
                                        "sweep.finishing"};
    for (int i = 0; i < 2 * WAYS; i++) {
        Way way = (Way)(i / 2);
        wisp_thread *t = open_concurrent_heap();
        Prize prize = new_prize(t);
        hold_weakly(t, way, prize);
        wisp_enter(t);
        new_mortal(t, i % 2 ? take(t, prize) : NULL);
        wisp_leave(t);
        hold_a_collection_at(t, "mark.traced");
        for (size_t step = 0; step < COUNT_OF(steps); step++) {
            run_to(steps[step]);
            wisp_enter(t);
            if (!CHECK(!read_weakly(t, way)))
                printf("# way %d, at %s\n", way, steps[step]);
            wisp_leave(t);
        }
        finish_mark(t);
        close_heap(t);
    }
}

static void a_value_put_into_a_scanned_ephemeron_lives_as_long_as_its_key(void)
{
    for (int i = 0; i < 4; i++) {
        bool replaces = i % 2, is_key_marked = i / 2;
        wisp_thread *t = open_concurrent_heap();
        Prize key = new_prize(t), value = new_prize(t);
        add_ballast(t);
        wisp_enter(t);
        wisp_ephemeron_map *map = keep(t, need(wisp_ephemeron_map_new(t, NULL)));
        Plain *holder = keep(t, new_plain(t, is_key_marked ? take(t, key) : NULL));
        if (replaces)
            CHECK_EQ(wisp_ephemeron_map_put(t, map, take(t, key), NEW(t, Cell)), 0);
        wisp_leave(t);
        hold_when_scanned(t);
        run_to("cycle.released");
        run_to("mark.ran_out");
        wisp_enter(t);
        holder->item = take(t, key);
        CHECK_EQ(is_marked(t, holder->item), is_key_marked);
        CHECK_EQ(wisp_ephemeron_map_put(t, map, holder->item, take_unmarked(t, value)), 0);
        wisp_leave(t);
        finish_mark(t);
        CHECK_EQ(wisp_collect(t), 0);
        wisp_enter(t);
        CHECK(has_survived(t, value));
        CHECK(wisp_ephemeron_map_get(t, map, holder->item) == wisp_weak_get(t, value.self));
        holder->item = NULL;
        wisp_leave(t);
        CHECK_EQ(wisp_collect(t), 0);
        CHECK(!is_alive(t, value.self));
        close_heap(t);
    }
}

static void the_barrier_marks_a_key_that_an_ephemeron_awaits(void)
{
    wisp_thread *t = open_concurrent_heap();
    Prize key = new_prize(t), value = new_prize(t);
    add_ballast(t);
    wisp_enter(t);
    wisp_ephemeron_map *map = keep(t, need(wisp_ephemeron_map_new(t, NULL)));
    CHECK_EQ(wisp_ephemeron_map_put(t, map, take(t, key), take(t, value)), 0);
    wisp_leave(t);
    hold_when_scanned(t);
    run_to("cycle.released");
    wisp_enter(t);
    keep(t, take_unmarked(t, key));
    wisp_leave(t);
    finish_mark(t);
    CHECK(has_survived(t, key) && has_survived(t, value));
    close_heap(t);
}

int main(void)
{
    begin_tests();
    TAP_RUN(what_is_read_before_the_last_pause_lasts_for_its_scope);
    TAP_RUN(nothing_dead_or_doomed_is_read_after_the_last_pause);
    TAP_RUN(a_value_put_into_a_scanned_ephemeron_lives_as_long_as_its_key);
    TAP_RUN(the_barrier_marks_a_key_that_an_ephemeron_awaits);
    return tap_done();
}
