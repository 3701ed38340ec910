/* A strong pointer may point anywhere inside its object. Every heap here verifies itself. */
#include "../concurrent/fixture.h"

typedef struct Link {
    WISP_GUARDED(struct Link *) next;
} Link;
WISP_STATIC_TYPE(Link, WISP_FIELDS(WISP_REF(Link, next, Link)), .guarded = true);

/* Its links lie at the start, in the first granule, in a later one, and on a later page. */
typedef struct Member {
    Link first, second;
    uint64_t id;
    Link third;
    Link rest[];
} Member;
WISP_STATIC_TYPE(Member,
                 WISP_FIELDS(WISP_STRUCT(Member, first, Link), WISP_STRUCT(Member, second, Link),
                             WISP_STRUCT(Member, third, Link),
                             WISP_FLEX_STRUCTS(Member, rest, Link)),
                 .guarded = true);

typedef struct Watcher {
    Link *watched;
} Watcher;
WISP_STATIC_TYPE(Watcher, WISP_FIELDS(WISP_REF_UNTIL_KILLED(Watcher, watched, Link)));

static wisp_thread *open_verified_heap(void)
{
    wisp_config config = WISP_CONFIG_INIT;
    config.verify = 1;
    return open_heap(&config);
}

static Member *new_member(wisp_thread *t, size_t rest)
{
    return need(WISP_NEW_FLEX(t, Member, rest));
}

static void an_intrusive_list_keeps_its_members(void)
{
    enum {
        COUNT = 3000
    };
    static wisp_weak members[COUNT];
    wisp_thread *t = open_verified_heap();
    uint64_t random = tap_seed();
    wisp_enter(t);
    Link *head = keep(t, NEW(t, Link));
    for (size_t i = 0; i < COUNT; i++) {
        size_t rest = 1 + tap_random(&random) % (i % 100 ? 8 : 10000);
        Member *member = new_member(t, rest);
        Link *links[] = {&member->first, &member->second, &member->third, &member->rest[rest - 1]};
        Link *link = links[tap_random(&random) % COUNT_OF(links)];
        WISP_STORE(t, link->next, head->next);
        WISP_STORE(t, head->next, link);
        members[i] = wisp_weak_of(t, member);
        new_member(t, rest);
    }
    wisp_leave(t);
    CHECK_EQ(wisp_collect(t), 0);
    CHECK_EQ(stats_of(t).live_objects, 1 + COUNT);
    for (size_t i = 0; i < COUNT; i++)
        REQUIRE(is_alive(t, members[i]));
    close_heap(t);
}

static void *last_byte_of_new(wisp_thread *t, size_t rest, wisp_weak *weak)
{
    Member *member = new_member(t, rest);
    *weak = wisp_weak_of(t, member);
    return (char *)&member->rest[rest] - 1;
}

static void every_kind_of_holder_takes_one(void)
{
    for (size_t rest = 4; rest < 100000; rest *= 8) {
        wisp_thread *t = open_verified_heap();
        wisp_weak weaks[7];
        Table table = {0};
        void *range[1] = {0};
        wisp_root_source *source = need(wisp_root_source_range(t->heap, "range", range, 1));
        wisp_enter(t);
        keep(t, new_hooked(t, &table));
        keep(t, new_plain(t, last_byte_of_new(t, rest, &weaks[0])));
        keep(t, new_cell(t, NULL, last_byte_of_new(t, rest, &weaks[1])));
        Vector *vector = keep(t, new_vector(t, 5000));
        vector->items[4000] = last_byte_of_new(t, rest, &weaks[2]);
        range[0] = last_byte_of_new(t, rest, &weaks[3]);
        table.item = last_byte_of_new(t, rest, &weaks[4]);
        table.key = last_byte_of_new(t, rest, &weaks[5]);
        vector->items[0] = table.key;
        table.value = last_byte_of_new(t, rest, &weaks[6]);
        wisp_leave(t);
        CHECK_EQ(wisp_collect(t), 0);
        for (size_t i = 0; i < COUNT_OF(weaks); i++)
            CHECK(is_alive(t, weaks[i]));

        wisp_enter(t);
        vector->items[0] = NULL;
        wisp_leave(t);
        CHECK_EQ(wisp_collect(t), 0);
        CHECK(!table.key && !table.value && !is_alive(t, weaks[5]) && !is_alive(t, weaks[6]));
        wisp_root_source_free(source);
        close_heap(t);
    }
}

static void a_kill_clears_a_field_that_points_inside(void)
{
    wisp_thread *t = open_verified_heap();
    wisp_enter(t);
    Watcher *watcher = keep(t, NEW(t, Watcher));
    Member *member = new_member(t, 0);
    watcher->watched = &member->third;
    wisp_leave(t);
    CHECK_EQ(wisp_collect(t), 0);
    CHECK(watcher->watched == &member->third && wisp_kill(t, member));
    CHECK_EQ(wisp_collect(t), 0);
    CHECK(!watcher->watched);
    CHECK_EQ(stats_of(t).live_objects, 1);
    close_heap(t);
}

static void the_barrier_finds_the_object(void)
{
    for (size_t rest = 4; rest < 100000; rest *= 8) {
        wisp_thread *t = open_concurrent_heap();
        wisp_weak weak;
        wisp_enter(t);
        Cell *holder = keep(t, NEW(t, Cell));
        last_byte_of_new(t, rest, &weak);
        wisp_leave(t);
        hold_when_scanned(t);
        wisp_enter(t);
        Member *member = need(wisp_weak_get(t, weak));
        CHECK(!is_marked(t, member));
        WISP_STORE(t, holder->item, &member->rest[rest - 1]);
        wisp_leave(t);
        finish_mark(t);
        CHECK(is_alive(t, weak));
        close_heap(t);
    }
}

static void point_at_a_type_without_a_link(void)
{
    wisp_thread *t = open_verified_heap();
    wisp_enter(t);
    Link *link = keep(t, NEW(t, Link));
    WISP_STORE(t, link->next, (Link *)(void *)new_node(t, 1));
    wisp_leave(t);
    wisp_collect(t);
}

static void verify_still_sees_a_wrong_type(void)
{
    CHECK(aborts_saying(point_at_a_type_without_a_link, "the wrong type, Node instead of Link"));
}

int main(void)
{
    begin_tests();
    TAP_RUN(an_intrusive_list_keeps_its_members);
    TAP_RUN(every_kind_of_holder_takes_one);
    TAP_RUN(a_kill_clears_a_field_that_points_inside);
    TAP_RUN(the_barrier_finds_the_object);
    TAP_RUN(verify_still_sees_a_wrong_type);
    return tap_done();
}
