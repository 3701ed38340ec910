/* Narrow windows of the protocols, held open through the seams of base/testing.h. */
#include "heap/serial.h"
#include "runtime/heap.h"

#include "gates.h"
#include "reuse.h"

static void the_dead_are_null_while_the_sweep_is_held_at(const char *step)
{
    enum {
        COUNT = 3000
    };
    static wisp_weak weaks[COUNT];
    Fate fate = {0};
    wisp_thread *t = open_manual_heap();
    wisp_enter(t);
    Vector *kept = new_vector(t, COUNT);
    new_root(t, kept);
    for (size_t i = 0; i < COUNT; i++) {
        void *obj = new_node(t, i);
        if (i % 5 == 0)
            kept->items[i] = obj;
        else if (i % 5 == 1)
            new_resource(t, &fate, NULL)->child = obj;
        else if (i % 5 == 2)
            obj = new_resource(t, &fate, NULL);
        weaks[i] = wisp_weak_of(t, obj);
        CHECK(wisp_weak_get(t, weaks[i]) == obj);
    }
    wisp_leave(t);

    hold_a_collection_at(t, step);
    wisp_enter(t);
    for (size_t i = 0; i < COUNT; i++)
        CHECK(wisp_weak_get(t, weaks[i]) == kept->items[i]);
    Node *fresh = new_list(t, COUNT);
    wisp_weak fresh_weak = wisp_weak_of(t, fresh);
    CHECK(wisp_weak_get(t, fresh_weak) == fresh);
    finish_the_collection(t);

    churn(t, COUNT);
    for (size_t i = 0; i < COUNT; i++)
        CHECK(wisp_weak_get(t, weaks[i]) == kept->items[i]);
    CHECK(wisp_weak_get(t, fresh_weak) == fresh && is_list(fresh, COUNT));
    wisp_leave(t);
    close_heap(t);
}

static void lookups_miss_the_dead_while_the_sweep_is_held_at(const char *step)
{
    wisp_thread *t = open_manual_heap();
    wisp_map_options options = WISP_MAP_OPTIONS_INIT;
    options.values = WISP_MAP_WEAK;
    wisp_soft soft;
    wisp_enter(t);
    wisp_map *map = wisp_map_new(t, &options);
    new_root(t, map);
    Node *dead = new_node(t, 1);
    CHECK_EQ(wisp_map_put(t, map, wisp_key_text("dead"), dead, NULL), 0);
    CHECK_EQ(wisp_path_publish(t, "dead", dead, 0), 0);
    CHECK_EQ(wisp_soft_from_path(t, "dead", &soft), 0);
    new_root(t, soft.entry);
    CHECK(WISP_SOFT_GET(t, Node, soft) == dead);
    wisp_leave(t);

    hold_a_collection_at(t, step);
    wisp_enter(t);
    CHECK(!wisp_map_get(t, map, wisp_key_text("dead")));
    CHECK(!wisp_map_next(t, map, &(wisp_map_cursor){0}, &(wisp_map_entry){0}));
    CHECK(!wisp_path_find(t, "dead", NULL));
    CHECK(!WISP_SOFT_GET(t, Node, soft));
    wisp_leave(t);
    finish_the_collection(t);
    close_heap(t);
}

static void the_dead_are_null_at_each_step_of_the_sweep(void)
{
    static const char *const steps[] = {"cycle.dead_found", "sweep.claimed",
                                        "sweep.serials_cleared", "sweep.publishing",
                                        "sweep.ending"};
    for (size_t i = 0; i < COUNT_OF(steps); i++) {
        the_dead_are_null_while_the_sweep_is_held_at(steps[i]);
        lookups_miss_the_dead_while_the_sweep_is_held_at(steps[i]);
    }
}

static void resolve(wisp_thread *t, Errand *errand)
{
    errand->obj = wisp_weak_get(t, errand->weak);
}

static void make_weak(wisp_thread *t, Errand *errand)
{
    errand->weak = wisp_weak_of(t, errand->obj);
}

static void kill_it(wisp_thread *t, Errand *errand)
{
    CHECK(wisp_kill(t, errand->obj));
}

static void a_suspended_reader_never_gets_the_next_occupant(void)
{
    wisp_thread *t = open_manual_heap();
    skip_quarantine(t);
    wisp_enter(t);
    new_root(t, new_node(t, 1));
    Node *dead = new_node(t, 2);
    Errand reader = {.call = resolve, .weak = wisp_weak_of(t, dead)};
    wisp_leave(t);
    prepare_errand(t, &reader);

    hold_a_collection_at(t, "cycle.dead_found");
    hold_errand_at(&reader, "weak.between_loads");
    finish_the_collection(t);
    wisp_enter(t);
    Node *occupant = NULL;
    for (int i = 0; i < 100000 && occupant != dead; i++)
        occupant = new_node(t, 3);
    CHECK(occupant == dead && wisp_weak_of(t, occupant).bits != reader.weak.bits);
    finish_errand(&reader);
    CHECK(reader.obj == NULL);
    wisp_leave(t);
    close_heap(t);
}

static void a_kill_overtakes_the_first_weak_pointer(void)
{
    wisp_thread *t = open_manual_heap();
    wisp_enter(t);
    Errand maker = {.call = make_weak, .obj = new_node(t, 1)};
    prepare_errand(t, &maker);
    hold_errand_at(&maker, "serial.drawn");
    CHECK(wisp_kill(t, maker.obj));
    finish_errand(&maker);
    CHECK(maker.weak.bits == 0 && wisp_is_killed(t, maker.obj));
    wisp_leave(t);
    close_heap(t);
}

static void the_first_weak_pointer_overtakes_a_kill(void)
{
    wisp_thread *t = open_manual_heap();
    wisp_enter(t);
    Errand killer = {.call = kill_it, .obj = new_node(t, 1)};
    prepare_errand(t, &killer);
    hold_errand_at(&killer, "serial.killing");
    wisp_weak weak = wisp_weak_of(t, killer.obj);
    CHECK(wisp_weak_get(t, weak) == killer.obj);
    finish_errand(&killer);
    CHECK(!wisp_weak_get(t, weak));
    wisp_leave(t);
    close_heap(t);
}

static void no_scope_opens_during_a_pause(void)
{
    wisp_thread *t = open_manual_heap();
    wisp_enter(t);
    Errand reader = {.call = resolve, .weak = wisp_weak_of(t, new_node(t, 1))};
    wisp_leave(t);
    prepare_errand(t, &reader);

    hold_a_collection_at(t, "stop.stopped");
    hold_errand_at(&reader, "scope.entering");
    open_gate(&gates[1]);
    sleep_us(20000);
    CHECK(!atomic_load(&reader.done));
    finish_the_collection(t);
    finish_errand(&reader);
    /* After the first pause of a concurrent mark, the object is not dead yet. */
    CHECK(reader.obj == NULL || marks_concurrently());
    close_heap(t);
}

static struct wisp__page *page_holding(wisp_thread *t, const void *obj)
{
    struct wisp__space *space = &wisp_thread_heap(t)->space;
    return wisp__page_of(space, wisp__granule_of(space, obj));
}

static void a_page_retires_before_its_serials_wrap(void)
{
    enum {
        ROUNDS = 6,
        EACH = 2000
    };
    static wisp_weak old[ROUNDS * EACH];
    size_t made = 0;
    size_t in_page = 0;
    wisp_thread *t = open_manual_heap();
    wisp_enter(t);
    struct wisp__page *page = page_holding(t, new_node(t, 0));
    atomic_store(&page->next_serial, WISP__RETIRING_SERIAL - 5);
    wisp_leave(t);

    for (int round = 0; round < ROUNDS; round++) {
        wisp_enter(t);
        size_t dead = made;
        for (int i = 0; i < EACH; i++) {
            Node *node = new_node(t, 1);
            old[made] = wisp_weak_of(t, node);
            CHECK(wisp_weak_get(t, old[made++]) == node);
            in_page += page_holding(t, node) == page;
            CHECK(round == 0 || page_holding(t, node) != page);
        }
        for (size_t i = 0; i < dead; i++)
            CHECK(!wisp_weak_get(t, old[i]));
        wisp_leave(t);
        CHECK_EQ(wisp_collect(t), 0);
    }
    CHECK(in_page > 5);
    close_heap(t);
}

static void a_counter_at_its_end_saturates(void)
{
    wisp_thread *t = open_manual_heap();
    wisp_enter(t);
    Node *last = new_list(t, 4);
    struct wisp__page *page = page_holding(t, last);
    atomic_store(&page->next_serial, WISP__LAST_SERIAL);
    wisp_weak weak = wisp_weak_of(t, last);
    for (Node *node = last->left; node; node = node->left)
        CHECK(wisp_weak_of(t, node).bits == 0 && errno == EOVERFLOW && !wisp_is_killed(t, node));
    CHECK(wisp_weak_get(t, weak) == last);
    CHECK_EQ(atomic_load(&page->next_serial), WISP__LAST_SERIAL + 1);
    wisp_leave(t);
    close_heap(t);
}

int main(void)
{
    verify_without_torture();
    install_gates();
    TAP_RUN(the_dead_are_null_at_each_step_of_the_sweep);
    TAP_RUN(a_suspended_reader_never_gets_the_next_occupant);
    TAP_RUN(a_kill_overtakes_the_first_weak_pointer);
    TAP_RUN(the_first_weak_pointer_overtakes_a_kill);
    TAP_RUN(no_scope_opens_during_a_pause);
    TAP_RUN(a_page_retires_before_its_serials_wrap);
    TAP_RUN(a_counter_at_its_end_saturates);
    return tap_done();
}
